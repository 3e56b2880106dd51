// llama.cpp's samplers, over a row's own logits or over probabilities that JavaScript mixed.
#pragma once

#include <napi.h>

namespace molace {

void exportSampler(Napi::Env env, Napi::Object exports);

}  // namespace molace
