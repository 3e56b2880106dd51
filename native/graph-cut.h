// Cuts llama.cpp's graph down to a range of blocks before it is allocated, so every back end does less.
#pragma once

#include "ggml-backend.h"

namespace molace {

bool isWeight(const ggml_tensor* tensor);

// L for the tensor "l_out-L", which is block L's output, and −1 for any other, views of it included.
int blockOf(const ggml_tensor* node);

// Computes nothing after this block. Returns false if the graph doesn't expose its output.
bool endGraphAt(ggml_cgraph* graph, int block);

// Takes this block's output, `count` floats, from the start of `given` instead of computing it.
// Returns false if the graph doesn't expose it in that size.
bool startGraphAfter(ggml_cgraph* graph, int block, ggml_backend_buffer_t given, int64_t count);

}  // namespace molace
