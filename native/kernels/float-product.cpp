// The product of 16-bit float weights and a few rows, at the speed of reading the weights once. ggml's own
// takes nearly twice as long for two rows as for one.
#include "kernels.h"

#ifdef MOLACE_X86_KERNELS

#include <algorithm>

#include "avx2.h"
#include "ggml-impl.h"

namespace molace {
namespace {

constexpr int kMostRows = 8;
constexpr int kOutputs = 4;            // weight rows that are read side by side
constexpr int kChunk = 128;            // outputs that a thread takes at a time
constexpr int kLine = kCacheLine / 2;  // weights

struct Half {
  static __m256 eight(const char* weights) { return _mm256_cvtph_ps(load16(weights)); }
};

// The upper 16 bits of a float.
struct Brain {
  static __m256 eight(const char* weights) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load16(weights)), 16));
  }
};

float total(__m256 x) {
  const __m128 four = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  const __m128 two = _mm_hadd_ps(four, four);
  return _mm_cvtss_f32(_mm_hadd_ps(two, two));
}

// Computes kOutputs outputs from `first` on, for kRows rows from `row` on, and fetches the next outputs'
// weights.
template <class Type, int kRows>
void multiplyBlock(ggml_tensor* node, int64_t first, int64_t row) {
  const ggml_tensor *weights = node->src[0], *input = node->src[1];
  const size_t stride = weights->nb[1];
  const char* block = static_cast<const char*>(weights->data) + first * stride;
  const float* x[kRows];
  for (int r = 0; r < kRows; r++)
    x[r] = reinterpret_cast<const float*>(static_cast<const char*>(input->data) + (row + r) * input->nb[1]);

  __m256 sums[kOutputs][kRows] = {};
  for (int64_t line = 0; line < weights->ne[0]; line += kLine) {
    for (int o = 0; o < kOutputs; o++)
      Hints::prefetch(block + kOutputs * (stride + 2 * line) + o * kCacheLine);
    MOLACE_UNROLL
    for (int i = 0; i < kLine; i += 8) {
      MOLACE_UNROLL
      for (int o = 0; o < kOutputs; o++) {
        const __m256 w = Type::eight(block + o * stride + 2 * (line + i));
        for (int r = 0; r < kRows; r++)
          sums[o][r] = _mm256_fmadd_ps(w, _mm256_loadu_ps(x[r] + line + i), sums[o][r]);
      }
    }
  }
  for (int r = 0; r < kRows; r++) {
    auto* outputs = reinterpret_cast<float*>(static_cast<char*>(node->data) + (row + r) * node->nb[1]);
    for (int o = 0; o < kOutputs; o++) outputs[first + o] = total(sums[o][r]);
  }
}

template <class Type>
void compute(const ggml_compute_params& params, ggml_tensor* node) {
  if (params.ith == 0) ggml_threadpool_chunk_set(params.threadpool, params.nth);
  ggml_barrier(params.threadpool);
  const int64_t height = node->ne[0], rows = node->ne[1];
  for (int64_t chunk = params.ith; chunk * kChunk < height;
       chunk = ggml_threadpool_chunk_add(params.threadpool, 1)) {
    for (int64_t first = chunk * kChunk; first < std::min(height, (chunk + 1) * kChunk); first += kOutputs) {
      for (int64_t row = 0; row + 1 < rows; row += 2) multiplyBlock<Type, 2>(node, first, row);
      if (rows % 2) multiplyBlock<Type, 1>(node, first, rows - 1);
    }
  }
}

bool supports(const ggml_tensor* node) {
  if (node->op != GGML_OP_MUL_MAT) return false;
  const ggml_tensor *weights = node->src[0], *input = node->src[1];
  return (weights->type == GGML_TYPE_F16 || weights->type == GGML_TYPE_BF16) && !weights->extra &&
         ggml_is_matrix(weights) && ggml_is_contiguous(weights) && weights->ne[0] % kLine == 0 &&
         weights->ne[1] % kOutputs == 0 && ggml_is_matrix(input) && input->ne[1] <= kMostRows &&
         input->type == GGML_TYPE_F32 && input->nb[0] == sizeof(float) &&
         ggml_get_op_params_i32(node, 1) == GGML_HINT_NONE;
}

}  // namespace

bool computeFloatProduct(ggml_compute_params params, ggml_tensor* node) {
  if (!supports(node)) return false;
  (node->src[0]->type == GGML_TYPE_F16 ? compute<Half> : compute<Brain>)(params, node);
  return true;
}

}  // namespace molace

#else

bool molace::computeFloatProduct(ggml_compute_params, ggml_tensor*) { return false; }

#endif
