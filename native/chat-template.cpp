#include "chat-template.h"

#include <stdexcept>

namespace molace {
namespace {

// llama.cpp learns how a model calls tools from how its template writes past calls. Some templates offer
// tools, but expect past calls in the message's text. Such a template is known by the marker that it names.
struct CallSyntax {
  const char* marker;
  const char* jinja;  // writes `calls`
};

const CallSyntax kCallSyntaxes[] = {
    {"<tool_call>", R"(
      {%- for each in calls -%}
        {{- '<tool_call>\n{"name": "' ~ each.function.name ~ '", "arguments": ' -}}
        {{- (each.function.arguments | tojson) ~ '}\n</tool_call>' ~ ('' if loop.last else '\n') -}}
      {%- endfor -%})"},
    {"<|tool_call|>", R"(
      {{- '<|tool_call|>[' -}}
      {%- for each in calls -%}
        {{- '{"name": "' ~ each.function.name ~ '", "arguments": ' ~ (each.function.arguments | tojson) -}}
        {{- '}]' if loop.last else '}, ' -}}
      {%- endfor -%})"},
    {"List of tools: ", R"(
      {{- '<|tool_call_start|>[' -}}
      {%- for each in calls -%}
        {{- each.function.name ~ '(' -}}
        {%- for name, value in each.function.arguments.items() -%}
          {{- name ~ '=' ~ (value | tojson) ~ ('' if loop.last else ', ') -}}
        {%- endfor -%}
        {{- ')]<|tool_call_end|>' if loop.last else '), ' -}}
      {%- endfor -%})"},
};

std::string withCallsInText(const CallSyntax& syntax, const std::string& source) {
  return std::string("{%- macro molace_write(calls) -%}") + syntax.jinja + R"({%- endmacro -%}
    {%- set molace_messages = [] -%}
    {%- for each in messages -%}
      {%- set _ = molace_messages.append(
        {'role': each.role, 'content': (each.content or '') ~ molace_write(each.tool_calls)}
        if each.tool_calls else each) -%}
    {%- endfor -%}
    {%- set messages = molace_messages -%}
    {{- '' }})" +
         source;
}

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
  for (const auto& syntax : kCallSyntaxes) {
    if (callsTools(templates.get()) || source.find(syntax.marker) == std::string::npos) continue;
    templates = common_chat_templates_init(model, withCallsInText(syntax, source), bos, eos);
  }
  return templates;
}

bool callsTools(const common_chat_templates* templates) {
  return common_chat_templates_get_caps(templates).at("supports_tool_calls").get<bool>();
}

}  // namespace molace
