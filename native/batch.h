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
  Batch(const Context& context, const std::vector<Napi::Value>& spans, Napi::Object range);

  llama_batch rows();

  // A row with logits.
  struct Output {
    int row;
    float* probabilities;  // null where none are wanted
  };
  std::vector<Output> outputs;
  Blocks blocks;
  std::vector<float> activations;  // the output of the block that the rows start after
  Tap tap;

 private:
  void add(const Context& context, Napi::Object span);

  std::vector<llama_token> tokens_;
  std::vector<llama_pos> positions_;
  std::vector<llama_seq_id> sequences_;
  std::vector<llama_seq_id*> sequenceLists_;
  std::vector<int32_t> ones_;
  std::vector<int8_t> logits_;
};

}  // namespace molace
