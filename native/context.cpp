#include "context.h"

#include <cmath>
#include <cstring>

#include "batch.h"
#include "fit.h"
#include "graph-cut.h"
#include "linear-head.h"
#include "llama-log.h"
#include "values.h"

// From vendor/llama.cpp.patch. Setting it also has the next graph built anew.
LLAMA_API void llama_set_graph_editor(llama_context* context, std::function<void(ggml_cgraph*)> editor);

namespace molace {
namespace {

Napi::Value createContext(const Napi::CallbackInfo& call) {
  const auto options = object(call[1]);
  auto params = llama_context_default_params();
  params.n_ctx = integer(options["cells"]);
  params.n_batch = params.n_ubatch = integer(options["batchRows"]);
  params.n_seq_max = integer(options["sequences"]);
  params.n_outputs_max = std::max<uint32_t>(params.n_seq_max, integer(options["outputRows"]));
  params.n_threads = params.n_threads_batch = integer(options["threads"]);
  params.kv_unified = true;  // so that sequences share cells
  params.swa_full = true;    // so that a sliding window can be rewound
  params.no_perf = true;
  return runTask(call,
                 [params, model = unwrap<Model>(call[0]), lifetime = lifetimeOf(call.Env())]() -> Result {
                   const ThrowOnAssert guard;
                   const auto context = std::make_shared<Context>(model, lifetime, params);
                   return [context](Napi::Env env) { return wrap(env, context); };
                 });
}

Napi::Value resize(const Napi::CallbackInfo& call) {
  return runTask(call, [context = Context::claim(call[0]), cells = integer(call[1])]() -> Result {
    context->resize(cells);
    return nothing;
  });
}

Napi::Value allocations(const Napi::CallbackInfo& call) {
  const auto env = call.Env();
  const auto context = Context::claim(call[0]);
  return arrayOf(env, common_memory_breakdown_rows(context->llama.get()), [env](const auto& row) {
    return record(env, {{"place", row.name},
                        {"weights", static_cast<double>(row.model)},
                        {"working", static_cast<double>(row.context + row.compute)}});
  });
}

// For each output its log-sum-exp, or 0 where no probabilities are wanted. NaN where its logits are unusable.
std::vector<float> finishOutputs(Context& context, const std::vector<Batch::Output>& outputs) {
  const int64_t length = context.model->vocabularySize();
  std::vector<float> logSums;
  std::vector<Cpu::Row> wanted;
  for (const auto& [row, probabilities] : outputs) {
    float* logits = llama_get_logits_ith(context.llama.get(), row);
    if (!logits) throw failure("it gives no logits");
    if (probabilities) wanted.push_back({logits, probabilities});
    const auto isUsable = [](float logit) { return logit < INFINITY; };
    logSums.push_back(probabilities || std::all_of(logits, logits + length, isUsable) ? 0 : NAN);
  }
  const auto found = context.cpu.softmax(wanted, length);
  for (size_t i = 0, next = 0; i < outputs.size(); i++) {
    if (outputs[i].probabilities) logSums[i] = found[next++];
  }
  return logSums;
}

Napi::Value decode(const Napi::CallbackInfo& call) {
  const auto context = Context::claim(call[0]);
  auto batch = std::make_shared<Batch>(*context, items(call[1]), object(call[2]));
  return runTask(call, [context, batch]() -> Result {
    context->tap = std::move(batch->tap);
    if (!context->decode(batch->rows(), batch->blocks, batch->activations))
      return [](Napi::Env env) { return env.Null(); };
    context->tap.verify();
    return
        [logSums = finishOutputs(*context, batch->outputs)](Napi::Env env) { return arrayOf(env, logSums); };
  });
}

void interrupt(const Napi::CallbackInfo& call) { unwrap<Context>(call[0])->interrupted = true; }

Napi::Value trimSequence(const Napi::CallbackInfo& call) {
  const auto context = Context::claim(call[0]);
  const auto memory = llama_get_memory(context->llama.get());
  return Napi::Boolean::New(call.Env(),
                            llama_memory_seq_rm(memory, sequenceId(*context, call[1]), integer(call[2]), -1));
}

void copySequence(const Napi::CallbackInfo& call) {
  const auto context = Context::claim(call[0]);
  llama_memory_seq_cp(llama_get_memory(context->llama.get()), sequenceId(*context, call[1]),
                      sequenceId(*context, call[2]), integer(call[3]), integer(call[4]));
}

Napi::Value firstPosition(const Napi::CallbackInfo& call) {
  const auto context = Context::claim(call[0]);
  const auto memory = llama_get_memory(context->llama.get());
  return Napi::Number::New(call.Env(), llama_memory_seq_pos_min(memory, sequenceId(*context, call[1])));
}

}  // namespace

Context::Context(std::shared_ptr<Model> model, std::shared_ptr<Lifetime> lifetime,
                 llama_context_params options)
    : model(std::move(model)), lifetime(std::move(lifetime)), params(options), cpu(options.n_threads) {
  params.cb_eval = Tap::callback;
  params.cb_eval_user_data = &tap;
  params.abort_callback_data = this;
  params.abort_callback = [](void* data) {
    const auto* context = static_cast<Context*>(data);
    return context->interrupted || context->lifetime->ending;
  };
  if (!open(params.n_ctx)) throw failure("Could not make a context");
  if (!llama_get_memory(llama.get())) throw failure("it is an encoder, which gives no logits");
}

bool Context::open(uint32_t cells) {
  llama.reset();
  auto wanted = params;
  wanted.n_ctx = cells;
  llama.reset(llama_init_from_model(model->weights.get(), wanted));
  if (!llama) return false;
  params = wanted;
  llama_attach_threadpool(llama.get(), cpu.pool, cpu.pool);
  rebuildGraph({});
  return true;
}

void Context::rebuildGraph(Blocks blocks) {
  llama_set_graph_editor(llama.get(), [this](ggml_cgraph* graph) { edit(graph); });
  blocks_ = blocks;
  cutFailed_ = false;
}

void Context::edit(ggml_cgraph* graph) {
  if (model->interleavings) model->interleavings->attach(graph);
  if (!headEpsilon) headEpsilon = linearHeadEpsilon(graph, llama_model_n_layer(model->weights.get()) - 1);
  if (blocks_.through != Blocks::kNone && !endGraphAt(graph, blocks_.through)) cutFailed_ = true;
  if (blocks_.after != Blocks::kNone && !startGraphAfter(graph, blocks_.after, given_.get(), givenCount_))
    cutFailed_ = true;
}

bool Context::decode(const llama_batch& rows, Blocks blocks, const std::vector<float>& activations) {
  if (cutFailed_ || blocks.after != blocks_.after || blocks.through != blocks_.through) rebuildGraph(blocks);
  givenCount_ = activations.size();
  if (givenCount_ > 0) {
    const size_t most = sizeof(float) * params.n_batch * tap.width;
    if (!given_) given_.reset(ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), most));
    if (!given_) throw std::bad_alloc();
    std::memcpy(ggml_backend_buffer_get_base(given_.get()), activations.data(), sizeof(float) * givenCount_);
  }
  const int status = llama_decode(llama.get(), rows);
  if (status != 0 && status != 1) throw failure("Decoding failed");
  if (cutFailed_) {
    throw std::runtime_error("the output of block " + std::to_string(std::max(blocks.after, blocks.through)) +
                             " is not exposed");
  }
  return status == 0;
}

void Context::resize(uint32_t cells) {
  std::vector<uint8_t> state(llama_state_get_size(llama.get()));
  llama_state_get_data(llama.get(), state.data(), state.size());
  const bool resized = open(cells);
  if ((!resized && !open(params.n_ctx)) ||
      llama_state_set_data(llama.get(), state.data(), state.size()) == 0) {
    llama.reset();
  }
  if (!resized || !llama) throw failure("Could not enlarge the cache");
}

std::shared_ptr<Context> Context::claim(Napi::Value handle) {
  const auto context = unwrap<Context>(handle);
  if (context->busy.exchange(true)) throw std::logic_error("The context is busy");
  const std::shared_ptr<Context> claimed(context.get(), [context](Context*) { context->busy = false; });
  if (!context->llama)
    throw std::runtime_error("The cache was lost for lack of memory. Load the model again");
  return claimed;
}

void exportContext(Napi::Env env, Napi::Object exports) {
  exports["createContext"] = Napi::Function::New(env, createContext);
  exports["allocations"] = Napi::Function::New(env, allocations);
  exports["resize"] = Napi::Function::New(env, resize);
  exports["decode"] = Napi::Function::New(env, decode);
  exports["interrupt"] = Napi::Function::New(env, interrupt);
  exports["trimSequence"] = Napi::Function::New(env, trimSequence);
  exports["copySequence"] = Napi::Function::New(env, copySequence);
  exports["firstPosition"] = Napi::Function::New(env, firstPosition);
}

}  // namespace molace
