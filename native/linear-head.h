// Most models turn the last block's output x into logits by W·x / rms(x). The logits of a weighted sum of two
// outputs are then a weighted sum of their logits, which takes no further pass through W.
#pragma once

#include <napi.h>

#include <optional>

#include "ggml.h"

namespace molace {

// The ε in rms(x) = √(mean(x²) + ε), if this graph's logits follow from the output of `lastBlock` in that
// way.
std::optional<float> linearHeadEpsilon(ggml_cgraph* graph, int lastBlock);

void exportLinearHead(Napi::Env env, Napi::Object exports);

}  // namespace molace
