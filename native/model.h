// A loaded model: its weights and its vocabulary.
#pragma once

#include <napi.h>

#include <mutex>
#include <optional>

#include "chat.h"
#include "interleavings.h"
#include "llama-cpp.h"

namespace molace {

struct Model {
  std::vector<ggml_backend_dev_t> devices;  // ends with null
  llama_model_ptr weights;
  std::optional<Interleavings> interleavings;  // if they are wanted
  llama_tokens endTokens;

  const llama_vocab* vocab() const { return llama_model_get_vocab(weights.get()); }
  int32_t vocabularySize() const { return llama_vocab_n_tokens(vocab()); }
  llama_token checked(int32_t token) const;

  // Parsed on first use, so that a model with a broken template still completes raw text.
  const common_chat_templates* templates();

 private:
  std::mutex parsing_;
  common_chat_templates_ptr templates_;
};

void exportModel(Napi::Env env, Napi::Object exports);

}  // namespace molace
