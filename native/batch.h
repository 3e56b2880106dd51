// Turns JavaScript's spans into llama.cpp's rows and the tap's plan, checking all that llama.cpp would
// assert.
#pragma once

#include <napi.h>

#include <vector>

#include "context.h"

namespace molace {

llama_seq_id sequenceId(const Context& context, Napi::Value value);

class Batch {
 public:
  Batch(const Context& context, const std::vector<Napi::Value>& spans, int lastLayer);

  llama_batch rows();

  struct Distribution {
    int row;
    float* probabilities;
  };
  std::vector<Distribution> distributions;
  Tap tap;

 private:
  void add(const Context& context, Napi::Object span);

  std::vector<llama_token> tokens_;
  std::vector<llama_pos> positions_;
  std::vector<llama_seq_id> sequences_;
  std::vector<llama_seq_id*> sequenceLists_;
  std::vector<int32_t> ones_;
  std::vector<int8_t> logits_;
  uint32_t outputs_ = 0;
};

}  // namespace molace
