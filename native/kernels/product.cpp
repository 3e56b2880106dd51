// Runs the row loop for ggml's matrix products, over ggml's threads.
#include "kernels.h"

#if defined(MOLACE_X86_KERNELS) || defined(MOLACE_NEON_KERNELS)

#include "ggml-impl.h"

#ifdef MOLACE_NEON_KERNELS
#include "neon.h"
using Isa = molace::Neon;
#elif defined(__AVX512VNNI__) && defined(__AVX512DQ__)
#include "avx512.h"
using Isa = molace::Avx512;
#else
#include "avx2.h"
using Isa = molace::Avx2;
#endif

#include "row-loop.h"

namespace molace {
namespace {

bool supports(const ggml_tensor* node) {
  if (node->op != GGML_OP_MUL_MAT) return false;
  const ggml_tensor *weights = node->src[0], *input = node->src[1];
#ifdef MOLACE_NEON_KERNELS
  // Where ggml is tuned, for one row and for many, it stays.
  if (input->ne[1] == 1 || input->ne[1] > kMaxSharedRows) return false;
#endif
  const bool repacked = weights->extra != nullptr;
  return withFormat<Isa>(weights->type, [](auto) {}) && !repacked && weights->ne[0] >= kGroup &&
         ggml_n_dims(weights) <= 2 && ggml_n_dims(input) <= 2 && input->type == GGML_TYPE_F32 &&
         input->nb[0] == sizeof(float) && ggml_get_op_params_i32(node, 1) == GGML_HINT_NONE;
}

template <class Format>
void compute(ggml_compute_params& params, ggml_tensor* node) {
  const ggml_tensor *weights = node->src[0], *input = node->src[1];
  const int64_t width = weights->ne[0], height = weights->ne[1], rows = input->ne[1];
  const int64_t groups = groupCount(width);

  Packed* packed = takeScratch<Packed>(params, groups * rows);
  float** outputs = takeScratch<float*>(params, rows);
  for (int64_t i = groups * rows * params.ith / params.nth; i < groups * rows * (params.ith + 1) / params.nth;
       i++) {
    const char* row = static_cast<const char*>(input->data) + i % rows * input->nb[1];
    pack<Format>(reinterpret_cast<const float*>(row), width, i / rows, packed[i]);
  }
  if (params.ith == 0) {
    for (int64_t r = 0; r < rows; r++)
      outputs[r] = static_cast<float*>(node->data) + r * node->nb[1] / sizeof(float);
    ggml_threadpool_chunk_set(params.threadpool, params.nth);
  }
  ggml_barrier(params.threadpool);

  // Threads take chunks as they come free, since cores differ. Many rows revisit a chunk, so it must stay in
  // cache.
  const Product product = {
      static_cast<const char*>(weights->data), weights->nb[1], width, packed, rows, outputs};
  const int64_t share = GGML_PAD((height - 1) / (4 * params.nth) + 1, 2 * kTile);
  const int64_t chunk = rows > kRowBlock ? std::min<int64_t>(share, 8 * kTile) : share;
  for (int64_t i = params.ith; i * chunk < height; i = ggml_threadpool_chunk_add(params.threadpool, 1)) {
    multiply<Isa, Format>(product, i * chunk, std::min(height, (i + 1) * chunk));
  }
}

}  // namespace

size_t productScratch(const ggml_tensor* node) {
  if (!supports(node)) return 0;
  return node->ne[1] * (groupCount(node->src[0]->ne[0]) * sizeof(Packed) + sizeof(float*)) + 2 * kCacheLine;
}

bool computeProduct(ggml_compute_params params, ggml_tensor* node) {
  return supports(node) &&
         withFormat<Isa>(node->src[0]->type, [&](auto format) { compute<decltype(format)>(params, node); });
}

}  // namespace molace

#else

size_t molace::productScratch(const ggml_tensor*) { return 0; }
bool molace::computeProduct(ggml_compute_params, ggml_tensor*) { return false; }

#endif
