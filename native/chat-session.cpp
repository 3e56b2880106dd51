#include "chat-session.h"

#include "chat-template.h"
#include "model.h"
#include "prompt-tokens.h"
#include "task.h"
#include "values.h"

namespace molace {
namespace {

// llama.cpp marks users' text as it renders, but filters such as `split` and `tojson` lose the mark.
void disarmAll(const llama_vocab* vocab, common_chat_templates_inputs& inputs) {
  const auto fix = [vocab](auto&... texts) { ((texts = disarm(vocab, texts)), ...); };
  for (auto& message : inputs.messages) {
    fix(message.content, message.reasoning_content, message.tool_name, message.tool_call_id);
    for (auto& call : message.tool_calls) fix(call.name, call.arguments, call.id);
  }
  for (auto& tool : inputs.tools) fix(tool.name, tool.description, tool.parameters);
}

Napi::Value startChat(const Napi::CallbackInfo& call) {
  return runTask(call, [model = unwrap<Model>(call[0]), json = text(call[1])]() -> Result {
    const auto request = common_json::parse(json);
    common_chat_templates_inputs inputs;
    inputs.messages = common_chat_msgs_parse_oaicompat(request.at("messages"));
    inputs.enable_thinking = request.at("thinking").get<bool>();
    inputs.tools = common_chat_tools_parse_oaicompat(request.at("tools"));
    inputs.tool_choice = common_chat_tool_choice_parse_oaicompat(request.at("toolChoice").get<std::string>());
    inputs.parallel_tool_calls = request.at("parallelToolCalls").get<bool>();
    inputs.json_schema = request.at("schema").get<std::string>();
    if (!inputs.tools.empty() && !callsTools(model->templates())) {
      throw std::invalid_argument("it has no tool calls");
    }
    inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
    disarmAll(model->vocab(), inputs);

    auto chat = std::make_shared<Chat>();
    chat->session = common_chat_session(model->templates(), model->vocab(), inputs);
    const auto tokens = tokenizePrompt(model->vocab(), chat->session.prompt().str());
    return [chat, tokens](Napi::Env env) {
      const auto& session = chat->session;
      return record(env, {{"handle", wrap(env, chat)},
                          {"tokens", arrayOf(env, tokens)},
                          {"stops", arrayOf(env, session.additional_stops())},
                          {"reasons", !session.thinking_end_tags().empty()},
                          {"constrained", !session.grammar().empty()}});
    };
  });
}

Napi::Value templateAbilities(const Napi::CallbackInfo& call) {
  const auto tokens = object(call[1]);
  return runTask(
      call, [source = text(call[0]), bos = text(tokens["bos"]), eos = text(tokens["eos"])]() -> Result {
        const auto templates = openTemplates(nullptr, source, bos, eos);
        common_chat_templates_inputs inputs;
        inputs.messages.resize(1);
        inputs.messages[0].role = "user";
        inputs.messages[0].content = "Hello";
        inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
        const bool thinks = !common_chat_templates_apply(templates.get(), inputs).thinking_end_tags.empty();
        return [thinks, calls = callsTools(templates.get())](Napi::Env env) {
          return record(env, {{"thinks", thinks}, {"callsTools", calls}});
        };
      });
}

// Adds a piece of the reply, and returns the whole message as parsed so far.
Napi::Value parseReply(const Napi::CallbackInfo& call) {
  const auto chat = unwrap<Chat>(call[0]);
  if (chat->finished) throw std::logic_error("The reply is finished");
  common_chat_input input;
  input.append(text(call[1]), integer(call[2]));
  chat->finished = flag(call[3]);
  const auto& message = chat->finished ? chat->session.finish(input) : chat->session.feed(input);
  const auto env = call.Env();
  const auto describe = [env](const common_chat_tool_call& each) {
    return record(env, {{"id", each.id}, {"name", each.name}, {"arguments", each.arguments}});
  };
  return record(env, {{"text", message.content},
                      {"reasoning", message.reasoning_content},
                      {"toolCalls", arrayOf(env, message.tool_calls, describe)}});
}

}  // namespace

void exportChat(Napi::Env env, Napi::Object exports) {
  exports["startChat"] = Napi::Function::New(env, startChat);
  exports["templateAbilities"] = Napi::Function::New(env, templateAbilities);
  exports["parseReply"] = Napi::Function::New(env, parseReply);
}

}  // namespace molace
