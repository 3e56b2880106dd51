#include "model.h"

#include "backends.h"
#include "chat-template.h"
#include "llama-log.h"
#include "task.h"
#include "values.h"

namespace molace {
namespace {

Napi::Value describe(Napi::Env env, const std::shared_ptr<Model>& model) {
  const llama_model* m = model->weights.get();
  int32_t suppressedCount = 0;
  const llama_token* suppressed = llama_vocab_get_suppress_tokens(model->vocab(), &suppressedCount);
  const bool generates =
      llama_model_has_decoder(m) && !llama_model_has_encoder(m) && !llama_model_is_diffusion(m);
  return record(env,
                {{"handle", wrap(env, model)},
                 {"width", llama_model_n_embd(m)},
                 {"layers", llama_model_n_layer(m)},
                 {"vocabularySize", model->vocabularySize()},
                 {"endTokens", arrayOf(env, model->endTokens)},
                 {"suppressedTokens", arrayOf(env, llama_tokens(suppressed, suppressed + suppressedCount))},
                 {"generates", generates},
                 {"recurrent", llama_model_is_recurrent(m) || llama_model_is_hybrid(m)}});
}

Napi::Value loadModel(const Napi::CallbackInfo& call) {
  auto params = llama_model_default_params();
  const auto options = object(call[1]);
  params.use_extra_bufts = flag(options["repack"]);
  params.n_gpu_layers = integer(options["gpuLayers"]);
  params.no_alloc = flag(options["dry"]);
  if (params.no_alloc) params.load_mode = LLAMA_LOAD_MODE_NONE;
  auto model = std::make_shared<Model>();
  if (flag(options["interleave"])) model->interleavings.emplace();
  model->devices = devicesNamed(options["devices"]);
  model->devices.push_back(nullptr);
  params.devices = model->devices.data();
  return runTask(call, [params, model, path = text(call[0]), control = Control(call[2])]() mutable -> Result {
    params.progress_callback_user_data = &control;
    params.progress_callback = [](float share, void* data) {
      return static_cast<Control*>(data)->report(share);
    };
    const ThrowOnAssert guard;
    model->weights.reset(llama_model_load_from_file(path.c_str(), params));
    if (!model->weights) throw failure("llama.cpp could not load " + path);
    if (llama_vocab_type(model->vocab()) == LLAMA_VOCAB_TYPE_NONE) throw failure(path + " has no tokenizer");
    for (llama_token token = 0; token < model->vocabularySize(); token++) {
      if (llama_vocab_is_eog(model->vocab(), token)) model->endTokens.push_back(token);
    }
    return [model](Napi::Env env) { return describe(env, model); };
  });
}

// Raw text is the caller's own template, so the control tokens that it spells out count.
Napi::Value tokenize(const Napi::CallbackInfo& call) {
  return runTask(call,
                 [model = unwrap<Model>(call[0]), source = text(call[1]), raw = flag(call[2])]() -> Result {
                   auto tokens = common_tokenize(model->vocab(), source, raw, raw);
                   const llama_token bos = llama_vocab_bos(model->vocab());
                   if (llama_vocab_get_add_bos(model->vocab()) && tokens.size() > 1 && tokens[0] == bos &&
                       tokens[1] == bos) {
                     tokens.erase(tokens.begin());
                   }
                   return [tokens](Napi::Env env) { return arrayOf(env, tokens); };
                 });
}

Napi::Value piece(const Napi::CallbackInfo& call) {
  const auto model = unwrap<Model>(call[0]);
  const std::string bytes = common_token_to_piece(model->vocab(), model->checked(integer(call[1])), true);
  return Napi::Buffer<char>::Copy(call.Env(), bytes.data(), bytes.size());
}

}  // namespace

llama_token Model::checked(int32_t token) const {
  if (token < 0 || token >= vocabularySize()) {
    throw std::invalid_argument("Token " + std::to_string(token) + " is outside the vocabulary of " +
                                std::to_string(vocabularySize()));
  }
  return token;
}

const common_chat_templates* Model::templates() {
  const std::lock_guard lock(parsing_);
  const char* source = llama_model_chat_template(weights.get(), nullptr);
  if (!templates_) templates_ = openTemplates(weights.get(), source ? source : "");
  return templates_.get();
}

void exportModel(Napi::Env env, Napi::Object exports) {
  exports["loadModel"] = Napi::Function::New(env, loadModel);
  exports["tokenize"] = Napi::Function::New(env, tokenize);
  exports["piece"] = Napi::Function::New(env, piece);
}

}  // namespace molace
