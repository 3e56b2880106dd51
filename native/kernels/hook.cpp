#include "kernels.h"

using namespace molace;

bool molace_compute(ggml_compute_params* params, ggml_tensor* node, molace_forward forward) {
  if (params->use_ref) return false;
  return shareTrunk(*params, node, forward) || computeProduct(*params, node) ||
         computeFloatProduct(*params, node) || computeAttention(*params, node);
}

size_t molace_work_size(int threads, const ggml_tensor* node) {
  return trunkScratch(node) + productScratch(node) + attentionScratch(threads, node);
}
