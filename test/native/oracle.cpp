// llama.cpp's own way to steer, with nothing of ours: its control-vector loader and llama_set_adapter_cvec,
// one sequence, no flash attention, and an empty cache for every question.
//
// Arguments: a model and, for `predict`, a vector file. Each line of input gets one line of JSON:
//   predict LAYER ALPHA FROM TOKEN…   steers from position FROM on; gives the last logits and block output
//   chat JSON                         the tokens of a list of messages
#include <iostream>
#include <sstream>

#include "chat.h"
#include "common.h"
#include "llama-cpp.h"
#include "log.h"

namespace {

std::string watched;
std::vector<float> output;

bool watch(ggml_tensor* node, bool ask, void*) {
  if (ask || watched != node->name || ggml_is_empty(node)) return !ask || watched == node->name;
  output.resize(node->ne[0]);
  ggml_backend_tensor_get(node, output.data(), (ggml_nrows(node) - 1) * node->nb[1], node->nb[1]);
  return true;
}

template <class T>
std::string list(const T* values, size_t count) {
  std::ostringstream text;
  text.precision(9);
  for (size_t i = 0; i < count; i++) text << (i ? "," : "") << values[i];
  return "[" + text.str() + "]";
}

std::string predict(llama_context* context, const char* vector, std::istream& line) {
  int layer, from;
  float alpha;
  line >> layer >> alpha >> from;
  llama_tokens tokens{std::istream_iterator<llama_token>(line), {}};
  watched = "l_out-" + std::to_string(layer);
  const auto control =
      common_control_vector_load({{alpha, vector}}, llama_model_n_layer(llama_get_model(context)));

  llama_memory_clear(llama_get_memory(context), true);
  llama_set_adapter_cvec(context, nullptr, 0, control.n_embd, -1, -1);
  if (from > 0 && llama_decode(context, llama_batch_get_one(tokens.data(), from)))
    throw std::runtime_error("decode");
  if (llama_set_adapter_cvec(context, control.data.data(), control.data.size(), control.n_embd, layer,
                             layer) ||
      llama_decode(context, llama_batch_get_one(tokens.data() + from, tokens.size() - from))) {
    throw std::runtime_error("steered decode");
  }
  const int size = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  return "{\"logits\":" + list(llama_get_logits_ith(context, -1), size) +
         ",\"h\":" + list(output.data(), output.size()) + "}";
}

std::string chat(const llama_model* model, std::istream& line) {
  common_chat_templates_inputs inputs;
  inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
  inputs.messages =
      common_chat_msgs_parse_oaicompat(common_json::parse({std::istreambuf_iterator<char>(line), {}}));
  const auto rendered = common_chat_templates_apply(common_chat_templates_init(model, "").get(), inputs);
  const auto tokens = common_tokenize(llama_model_get_vocab(model), rendered.prompt.str(), true, true);
  return list(tokens.data(), tokens.size());
}

}  // namespace

int main(int, char** argv) {
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  common_log_set_verbosity_thold(-1);
  ggml_backend_load_all_from_path(BACKENDS);
  const llama_model_ptr model(llama_model_load_from_file(argv[1], llama_model_default_params()));
  auto params = llama_context_default_params();
  params.n_ctx = params.n_batch = 2048;
  params.n_threads = params.n_threads_batch = 1;
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  params.cb_eval = watch;
  const llama_context_ptr context(llama_init_from_model(model.get(), params));

  for (std::string text, command; std::getline(std::cin, text);) {
    std::istringstream line(text);
    line >> command;
    try {
      std::cout << (command == "chat" ? chat(model.get(), line) : predict(context.get(), argv[2], line))
                << std::endl;
    } catch (const std::exception&) {
      std::cout << "null" << std::endl;
    }
  }
}
