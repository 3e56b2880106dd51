// What the hook dispatches to. Each kernel is run by all of ggml's threads, and returns false to decline.
#pragma once

#include <cstdint>

#include "ggml-cpu-impl.h"
#include "ggml-cpu.h"
#include "ggml.h"
#include "molace-hook.h"

#if defined(__AVX2__) && (defined(_MSC_VER) || (defined(__FMA__) && defined(__F16C__)))
#define MOLACE_X86_KERNELS
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
#define MOLACE_NEON_KERNELS
#endif

namespace molace {

constexpr int kMaxSharedRows = 64;  // one bit each
constexpr size_t kCacheLine = 64;

// Takes aligned memory from the end of the work buffer. Every thread gets the same address.
template <class T>
T* takeScratch(ggml_compute_params& params, size_t count) {
  const auto begin = reinterpret_cast<uintptr_t>(params.wdata);
  const uintptr_t address = (begin + params.wsize - count * sizeof(T)) & ~(kCacheLine - 1);
  params.wsize = address - begin;
  return reinterpret_cast<T*>(address);
}

size_t trunkScratch(const ggml_tensor* node);
bool shareTrunk(ggml_compute_params params, ggml_tensor* node, molace_forward forward);

size_t productScratch(const ggml_tensor* node);
bool computeProduct(ggml_compute_params params, ggml_tensor* node);

bool computeFloatProduct(ggml_compute_params params, ggml_tensor* node);

size_t attentionScratch(int threads, const ggml_tensor* node);
bool computeAttention(ggml_compute_params params, ggml_tensor* node);

}  // namespace molace
