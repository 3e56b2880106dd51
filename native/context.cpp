#include "context.h"

#include "batch.h"
#include "llama-log.h"
#include "values.h"

namespace molace {
namespace {

Napi::Value createContext(const Napi::CallbackInfo& call) {
  const auto options = object(call[1]);
  auto params = llama_context_default_params();
  params.n_ctx = integer(options["cells"]);
  params.n_batch = params.n_ubatch = integer(options["batchRows"]);
  params.n_seq_max = params.n_outputs_max = integer(options["sequences"]);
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

Napi::Value decode(const Napi::CallbackInfo& call) {
  const auto context = Context::claim(call[0]);
  auto batch = std::make_shared<Batch>(*context, items(call[1]), integer(call[2]));
  return runTask(call, [context, batch]() -> Result {
    context->tap = std::move(batch->tap);
    const int status = llama_decode(context->llama.get(), batch->rows());
    if (status == 1) return [](Napi::Env env) { return env.Null(); };
    if (status != 0) throw failure("Decoding failed");
    context->tap.verify();

    std::vector<Cpu::Row> rows;
    for (const auto& [row, probabilities] : batch->distributions) {
      rows.push_back({llama_get_logits_ith(context->llama.get(), row), probabilities});
      if (!rows.back().logits) throw failure("it gives no logits");
    }
    const auto logSums = context->cpu.softmax(rows, context->model->vocabularySize());
    return [logSums](Napi::Env env) { return arrayOf(env, logSums); };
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
  return true;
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
  exports["resize"] = Napi::Function::New(env, resize);
  exports["decode"] = Napi::Function::New(env, decode);
  exports["interrupt"] = Napi::Function::New(env, interrupt);
  exports["trimSequence"] = Napi::Function::New(env, trimSequence);
  exports["copySequence"] = Napi::Function::New(env, copySequence);
  exports["firstPosition"] = Napi::Function::New(env, firstPosition);
}

}  // namespace molace
