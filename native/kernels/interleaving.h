// What the addon gives the CPU back end for a matrix of weights, through the tensor's `extra` field: room for
// a copy that is quicker to multiply. The back end fills it on first use. Both forms give exactly the same
// products.
#pragma once

#include "ggml.h"

namespace molace {

struct Interleaving {
  char* copy;
  void (*release)(const ggml_tensor* weights);  // says that the original is no longer read often
  bool filled = false;

  // Of each matrix in the tensor. Its rows are padded to whole tiles, of any instruction set's size.
  static size_t bytesPerMatrix(const ggml_tensor* weights) {
    return GGML_PAD(GGML_PAD(weights->ne[1], 16) * weights->nb[1], 64);
  }
};

}  // namespace molace
