#include "kernels.h"

using namespace molace;

bool molace_compute(ggml_compute_params* params, ggml_tensor* node, molace_forward forward) {
  if (params->use_ref) return false;
  if (shareTrunk(*params, node, forward)) return true;
#ifdef MOLACE_X86_KERNELS
  return computeProduct(*params, node) || computeAttention(*params, node);
#else
  return false;
#endif
}

size_t molace_work_size([[maybe_unused]] int threads, const ggml_tensor* node) {
#ifdef MOLACE_X86_KERNELS
  return trunkScratch(node) + productScratch(node) + attentionScratch(threads, node);
#else
  return trunkScratch(node);
#endif
}
