#include "prompt-tokens.h"

#include <algorithm>

namespace molace {
namespace {

// U+FDD0, a noncharacter: Unicode reserves it for a program's internal use.
const std::string kBreak = "\xEF\xB7\x90";

struct Marker {
  size_t at, length;
  llama_token token;
};

// llama.cpp relabels the control tokens of gpt-oss as user-defined, and so finds them even in plain text.
bool isControl(const llama_vocab* vocab, llama_token token) {
  const auto attributes = llama_vocab_get_attr(vocab, token);
  if (attributes & LLAMA_TOKEN_ATTR_USER_DEFINED)
    return string_starts_with(llama_vocab_get_text(vocab, token), "<|");
  return attributes & (LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN);
}

// The control tokens that llama.cpp would find in `text`, in order.
std::vector<Marker> findMarkers(const llama_vocab* vocab, const std::string& text, bool special = true) {
  std::vector<Marker> markers;
  size_t from = 0;
  for (const llama_token token : common_tokenize(vocab, text, false, special)) {
    if (!isControl(vocab, token)) continue;
    const std::string spelling = llama_vocab_get_text(vocab, token);
    const size_t at = text.find(spelling, from);
    if (at == std::string::npos) continue;  // an unknown character, not a spelling
    markers.push_back({at, spelling.size(), token});
    from = at + spelling.size();
  }
  return markers;
}

}  // namespace

std::string disarm(const llama_vocab* vocab, const std::string& text) {
  std::string result;
  size_t from = 0;
  for (const Marker& marker : findMarkers(vocab, text)) {
    result.append(text, from, marker.at - from);
    // A break inside every pair of characters also hides a shorter marker within this one.
    for (from = marker.at; from < marker.at + marker.length; from++) {
      if (from > marker.at && (text[from] & 0xC0) != 0x80) result += kBreak;
      result += text[from];
    }
  }
  return result.append(text, from);
}

llama_tokens tokenizePrompt(const llama_vocab* vocab, const std::string& prompt) {
  llama_tokens tokens;
  if (llama_vocab_get_add_bos(vocab)) tokens.push_back(llama_vocab_bos(vocab));
  const auto append = [&](const std::string& text, bool control) {
    const llama_tokens more = common_tokenize(vocab, text, false, control);
    tokens.insert(tokens.end(), more.begin(), more.end());
  };
  if (prompt.find(kBreak) == std::string::npos) return append(prompt, true), tokens;

  const auto appendPlain = [&](std::string text) {
    string_replace_all(text, kBreak, "");
    size_t start = 0;
    for (const Marker& marker : findMarkers(vocab, text, false)) {
      append(text.substr(start, marker.at + 1 - start), false);
      start = marker.at + 1;
    }
    append(text.substr(start), false);
  };
  const auto strips = [&](const Marker& marker, llama_token_attr side) {
    return (llama_vocab_get_attr(vocab, marker.token) & side) != 0;
  };
  size_t from = 0;
  for (const Marker& marker : findMarkers(vocab, prompt)) {
    size_t end = std::max(from, marker.at);
    while (strips(marker, LLAMA_TOKEN_ATTR_LSTRIP) && end > from && std::isspace(prompt[end - 1] & 0xFF))
      end--;
    appendPlain(prompt.substr(from, end - from));
    tokens.push_back(marker.token);
    from = marker.at + marker.length;
    while (strips(marker, LLAMA_TOKEN_ATTR_RSTRIP) && std::isspace(prompt[from] & 0xFF)) from++;
  }
  appendPlain(prompt.substr(from));
  return tokens;
}

}  // namespace molace
