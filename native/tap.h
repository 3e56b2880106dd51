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
    const float* direction;  // where null, the row `plus` less the row `minus`
    int plus = 0, minus = 0;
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
  int lastLayer = -1;  // where not −1, nothing after this layer is computed

  static bool callback(ggml_tensor* node, bool ask, void* tap);

  // Throws unless each layer was met exactly once, with the rows that were submitted.
  void verify() const;

 private:
  bool wants(ggml_tensor* node);
  void visit(ggml_tensor* node, int index);

  std::vector<float> stream_;
  bool stopped_ = false;
};

}  // namespace molace
