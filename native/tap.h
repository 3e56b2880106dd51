// Reads and steers the residual stream between blocks, from llama.cpp's evaluation callback.
#pragma once

#include <map>
#include <vector>

#include "ggml.h"
#include "kernels/twins.h"

namespace molace {

class Tap {
 public:
  struct Read {
    int row, count;
    float* into;
  };
  struct Addition {
    int row;
    float alpha;
    const float* direction;
  };
  struct Layer {
    std::vector<Read> reads;  // made before any addition
    std::vector<Addition> additions;
    int visits = 0;
  };

  int width = 0;
  std::map<int, Layer> layers;
  std::vector<int> outputOf;  // for each row, its place among the rows with logits, or −1
  Twins twins;

  static bool callback(ggml_tensor* node, bool ask, void* tap);

  // Throws unless each layer was met exactly once, with the rows that were submitted.
  void verify() const;

 private:
  bool wants(ggml_tensor* node);
  void visit(ggml_tensor* node, int index);

  std::vector<float> stream_;
};

}  // namespace molace
