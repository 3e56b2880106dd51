// Tokenises a rendered chat so that only the template, never a user's text, yields control tokens.
#pragma once

#include <string>

#include "chat.h"

namespace molace {

// Hides the control tokens that `text` spells out, in a way that survives whatever a template does to it.
std::string disarm(const llama_vocab* vocab, const std::string& text);

// For a prompt whose users' text was disarmed. Where that quoted no control token, this is llama.cpp's own
// result.
llama_tokens tokenizePrompt(const llama_vocab* vocab, const std::string& prompt);

}  // namespace molace
