#include "sampler.h"

#include <cfloat>
#include <cmath>

#include "chat-session.h"
#include "context.h"
#include "sampling.h"
#include "values.h"

namespace molace {
namespace {

struct Sampler {
  common_params_sampling params;
  common_sampler_ptr chain;
};

void limitThinking(common_params_sampling& params, const llama_vocab* vocab,
                   const common_chat_session& session) {
  if (session.thinking_end_tags().empty()) return;
  params.reasoning_budget_start = common_tokenize(vocab, session.thinking_start_tag(), false, true);
  for (const auto& tag : session.thinking_end_tags()) {
    params.reasoning_budget_end.push_back(common_tokenize(vocab, tag, false, true));
  }
  // Models close their thinking on a line of its own. Cut off in mid-line, some start a new turn instead.
  params.reasoning_budget_forced =
      common_tokenize(vocab, "\n" + session.thinking_end_tags().front(), false, true);
}

Napi::Value createSampler(const Napi::CallbackInfo& call) {
  const auto model = unwrap<Model>(call[0]);
  const auto options = object(call[1]);
  auto sampler = std::make_shared<Sampler>();
  auto& params = sampler->params;
  params.no_perf = true;
  params.seed = options.Get("seed").As<Napi::Number>().Uint32Value();
  params.temp = real(options["temperature"]);
  params.top_k = integer(options["topK"]);
  params.top_p = real(options["topP"]);
  params.min_p = real(options["minP"]);
  params.penalty_repeat = real(options["repeatPenalty"]);
  params.penalty_freq = real(options["frequencyPenalty"]);
  params.penalty_present = real(options["presencePenalty"]);
  params.reasoning_budget_tokens = integer(options["thinkingBudget"]);
  for (const auto entry : items(options["logitBias"])) {
    params.logit_bias.push_back({model->checked(integer(items(entry).at(0))), real(items(entry).at(1))});
  }
  const auto chat = call[2].IsUndefined() ? nullptr : unwrap<Chat>(call[2]);
  const Napi::Value own = options["grammar"];
  const std::string grammar = own.IsUndefined() ? "" : text(object(own)["rules"]);
  const bool lazy = !grammar.empty() && flag(object(own)["lazy"]);

  return runTask(call, [=, ignoreEos = flag(options["ignoreEos"])]() -> Result {
    auto& params = sampler->params;
    for (const llama_token token : model->endTokens) {
      if (ignoreEos) params.logit_bias.push_back({token, -INFINITY});
    }
    if (chat) {
      chat->session.apply_sampling(params);
      limitThinking(params, model->vocab(), chat->session);
    }
    if (!grammar.empty()) {
      params.grammar = {COMMON_GRAMMAR_TYPE_TOOL_CALLS, grammar};
      params.grammar_lazy = lazy;
    }
    try {
      sampler->chain.reset(common_sampler_init(model->weights.get(), params));
    } catch (const std::exception& error) {
      // llama.cpp rethrows this one error as a copy that has lost its message.
      if (typeid(error) != typeid(std::exception)) throw;
      throw std::invalid_argument(
          "the assistant's last message does not begin as the schema or tools demand");
    }
    return [sampler](Napi::Env env) { return wrap(env, sampler); };
  });
}

Napi::Value sample(const Napi::CallbackInfo& call) {
  const auto context = Context::claim(call[0]);
  const int size = context->model->vocabularySize();
  const int row = integer(call[2]);
  const float* mixture = call[3].IsUndefined() ? nullptr : floats(call[3], size);
  return runTask(call, [=, sampler = unwrap<Sampler>(call[1]), shift = real(call[4])]() -> Result {
    float* logits = llama_get_logits_ith(context->llama.get(), row);
    if (!logits) throw std::out_of_range("That row has no logits");
    // The shift gives log P the level of real logits: the repeat penalty depends on a logit's sign.
    for (int i = 0; mixture && i < size; i++) logits[i] = std::log(std::max(mixture[i], FLT_MIN)) + shift;

    const llama_token token = common_sampler_sample(sampler->chain.get(), context->llama.get(), row);
    const llama_vocab* vocab = context->model->vocab();
    // A grammar that can't go on may leave only the end of the turn, and aborts if it is given that.
    const bool end = llama_vocab_is_eog(vocab, token);
    if (!end) common_sampler_accept(sampler->chain.get(), token, true);
    const std::string bytes =
        common_token_to_piece(vocab, token, sampler->params.preserved_tokens.count(token));
    return [token, bytes, end](Napi::Env env) {
      return record(env, {{"token", token},
                          {"bytes", Napi::Buffer<char>::Copy(env, bytes.data(), bytes.size())},
                          {"end", end}});
    };
  });
}

}  // namespace

void exportSampler(Napi::Env env, Napi::Object exports) {
  exports["createSampler"] = Napi::Function::New(env, createSampler);
  exports["sample"] = Napi::Function::New(env, sample);
}

}  // namespace molace
