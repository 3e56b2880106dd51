// The CPU's threads, kept between decodes, and the softmax that runs on them.
#pragma once

#include <vector>

#include "ggml-cpp.h"
#include "ggml-cpu.h"

namespace molace {

ggml_backend_ptr cpuBackend(int threads);

class Cpu {
 public:
  explicit Cpu(int threads);
  ~Cpu();

  struct Row {
    float *logits, *probabilities;
  };
  // Fills each row's probabilities and returns its log-sum-exp, which is NaN if its logits are not finite.
  std::vector<float> softmax(const std::vector<Row>& rows, int64_t length);

  ggml_threadpool_t pool;

 private:
  ggml_backend_ptr backend_;
};

}  // namespace molace
