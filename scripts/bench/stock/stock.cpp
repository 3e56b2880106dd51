// Times stock llama.cpp. Arguments: model, threads, context, sequences, repack (0 or 1), flash attention
// (0 or 1), GPU layers, and optionally a back end's module.
// Each line of input is a command, answered by one line with the milliseconds that it took:
//   prompt N     decodes N tokens into an empty cache, shared by all sequences
//   fill N       the same, but only takes their cells and computes nothing
//   steps N R    decodes N steps of R sequences after that prompt, and rewinds
// It does no softmax and no sampling, which favours it.
#include <chrono>
#include <iostream>
#include <string>

#include "llama-cpp.h"

namespace {

void add(llama_batch& batch, int position, int sequence, bool logits) {
  const int row = batch.n_tokens++;
  batch.token[row] = 300 + position * 7919 % 20000;
  batch.pos[row] = position;
  batch.n_seq_id[row] = 1;
  batch.seq_id[row][0] = sequence;
  batch.logits[row] = logits;
}

bool filling = false;

// Asking for the first node and then declining skips the rest of the graph.
bool skipWhileFilling(ggml_tensor*, bool ask, void*) { return filling && ask; }

void decode(llama_context* context, llama_batch& batch) {
  if (llama_decode(context, batch) != 0) throw std::runtime_error("llama_decode failed");
  llama_synchronize(context);
  batch.n_tokens = 0;
}

}  // namespace

int main(int argc, char** argv) {
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  if (argc > 8) ggml_backend_load(argv[8]);
  llama_backend_init();
  auto modelParams = llama_model_default_params();
  modelParams.use_extra_bufts = std::stoi(argv[5]);
  modelParams.n_gpu_layers = std::stoi(argv[7]);
  ggml_backend_dev_t none = nullptr;
  if (modelParams.n_gpu_layers == 0) modelParams.devices = &none;
  const llama_model_ptr model(llama_model_load_from_file(argv[1], modelParams));
  auto params = llama_context_default_params();
  params.n_threads = params.n_threads_batch = std::stoi(argv[2]);
  params.n_ctx = std::stoi(argv[3]);
  params.n_seq_max = std::stoi(argv[4]);
  params.kv_unified = params.n_seq_max > 1;
  params.flash_attn_type =
      std::stoi(argv[6]) ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  // On a GPU a callback would add a wait to each step.
  if (modelParams.n_gpu_layers == 0) params.cb_eval = skipWhileFilling;
  const llama_context_ptr context(llama_init_from_model(model.get(), params));
  if (!context) return 1;
  const auto memory = llama_get_memory(context.get());
  llama_batch batch = llama_batch_init(params.n_batch, 0, 1);

  int depth = 0, count;
  for (std::string command; std::cin >> command >> count;) {
    int rows = 1;
    const bool steps = command == "steps";
    filling = command == "fill";
    if (steps) std::cin >> rows;
    if (!steps) llama_memory_clear(memory, false);
    for (int row = 1; row < rows; row++) llama_memory_seq_cp(memory, 0, row, 0, depth);

    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) {
      if (!steps) {
        add(batch, i, 0, i == count - 1);
        if (i == count - 1 || batch.n_tokens == static_cast<int>(params.n_batch))
          decode(context.get(), batch);
      } else {
        for (int row = 0; row < rows; row++) add(batch, depth + i, row, true);
        decode(context.get(), batch);
      }
    }
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

    if (!steps) depth = count;
    for (int row = 0; row < rows; row++) llama_memory_seq_rm(memory, row, row == 0 ? depth : 0, -1);
    std::cout << elapsed.count() << std::endl;
  }
}
