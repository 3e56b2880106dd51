// Opens a chat template, and tells what a model that has it can do.
#pragma once

#include <string>

#include "chat.h"

namespace molace {

// The templates of `model`. Without a model, the one in `source`, with these spellings of its special tokens.
common_chat_templates_ptr openTemplates(const llama_model* model, const std::string& source,
                                        const std::string& bos = "", const std::string& eos = "");

bool callsTools(const common_chat_templates* templates);

}  // namespace molace
