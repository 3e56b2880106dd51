#include "chat-template.h"

#include <stdexcept>

namespace molace {
namespace {

// llama.cpp learns how a model calls tools from how its template writes past calls. Some templates ask for
// calls as JSON in <tool_call> tags, but expect past ones in the message's text. This puts them there.
const std::string kCallsAsText = R"(
{%- set molace_messages = [] -%}
{%- for molace_message in messages -%}
  {%- if molace_message.tool_calls -%}
    {%- set molace = namespace(text=molace_message.content or '') -%}
    {%- for molace_call in molace_message.tool_calls -%}
      {%- set molace.text = molace.text ~ ('\n' if molace.text else '') ~ '<tool_call>\n{"name": "'
          ~ molace_call.function.name ~ '", "arguments": ' ~ (molace_call.function.arguments | tojson)
          ~ '}\n</tool_call>' -%}
    {%- endfor -%}
    {%- set _ = molace_messages.append({'role': molace_message.role, 'content': molace.text}) -%}
  {%- else -%}
    {%- set _ = molace_messages.append(molace_message) -%}
  {%- endif -%}
{%- endfor -%}
{%- set messages = molace_messages -%}
{{- '' }})";

}  // namespace

common_chat_templates_ptr openTemplates(const llama_model* model, const std::string& source,
                                        const std::string& bos, const std::string& eos) {
  common_chat_templates_ptr templates;
  try {
    templates = common_chat_templates_init(model, model ? "" : source.empty() ? "chatml" : source, bos, eos);
  } catch (const std::exception&) {
    // llama.cpp rethrows a copy that has lost its message, so the cause takes a second parse.
    try {
      common_chat_template(source, bos, eos);
    } catch (const std::exception& cause) {
      throw std::runtime_error(std::string("The chat template can't be parsed: ") + cause.what());
    }
    throw;
  }
  if (callsTools(templates.get()) || source.find("<tool_call>") == std::string::npos) return templates;
  return common_chat_templates_init(model, kCallsAsText + source, bos, eos);
}

bool callsTools(const common_chat_templates* templates) {
  return common_chat_templates_get_caps(templates).at("supports_tool_calls").get<bool>();
}

}  // namespace molace
