// Runs the row loop on each instruction set, whatever the host has, against ggml's reference product.
#include <immintrin.h>

#include <string>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// Older releases of SIMDe lack these, or misname them.
using Lanes = int __attribute__((vector_size(64)));
#undef _mm512_cvtepi32_ps
#undef _mm512_srai_epi32
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_cvtepi32_ps(x) __builtin_convertvector((Lanes)(x), __m512)
#define _mm512_srai_epi32(x, count) (__m512i)((Lanes)(x) >> (count))
#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#undef _mm512_cvtepu8_epi32
using Bytes16 = unsigned char __attribute__((vector_size(16)));
#define _mm512_cvtepu8_epi32(x) (__m512i) __builtin_convertvector((Bytes16)(x), Lanes)
using Shorts = short __attribute__((vector_size(32)));
#undef _mm512_cvtepi32_epi16
#undef _mm512_cvtph_ps
#define _mm512_cvtepi32_epi16(x) (__m256i) __builtin_convertvector((Lanes)(x), Shorts)
#define _mm512_cvtph_ps(x)                                                               \
  _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_cvtph_ps(_mm256_castsi256_si128(x))), \
                     _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1)), 1)

#include "avx-vnni.h"
#include "avx512.h"
#include "graphs.h"
#include "interleaving.h"
#include "row-loop.h"

using namespace molace;

template <class Isa>
void check(const char* name, ggml_context* memory, ggml_tensor* weights, ggml_tensor* input) {
  const int width = weights->ne[0], height = weights->ne[1], rows = input->ne[1];
  std::vector<float> found(height * rows, NAN), alone(height, NAN), fromFile;
  std::vector<char> copy(Interleaving::bytesPerMatrix(weights));
  std::vector<float*> outputs;
  for (int row = 0; row < rows; row++) outputs.push_back(&found[row * height]);
  withFormat<Isa>(weights->type, [&](auto format) {
    std::vector<Packed<decltype(format)>> packed(groupCount(width) * rows);
    for (size_t i = 0; i < packed.size(); i++) {
      const float* group = static_cast<float*>(input->data) + i % rows * width + i / rows * kGroup;
      pack<Isa>(group, blocksIn(i / rows, width), packed[i]);
    }
    Product product = {
        static_cast<char*>(weights->data), false, weights->nb[1], width, 0, rows, outputs.data()};
    multiply<Isa, decltype(format)>(product, {packed.data(), rows}, 0, height);
    fromFile = found;

    for (int row = 0; row < height; row += Isa::kLanes) {
      const size_t offset = row * product.weightStride;
      interleave<Isa::kLanes>(weights->type, product.weights + offset, product.weightStride, height - row,
                              &copy[offset]);
    }
    product.weights = copy.data(), product.interleaved = true;
    std::fill(found.begin(), found.end(), NAN);
    multiply<Isa, decltype(format)>(product, {packed.data(), rows}, 0, height);

    float* const own = alone.data();
    product.firstRow = rows - 1, product.rows = 1, product.outputs = &own;
    multiply<Isa, decltype(format)>(product, {packed.data(), rows}, 0, height);
  });
  const std::string lone = name + std::string(", the last row alone"),
                    file = name + std::string(", from the file");
  report(lone.c_str(), weights->type, width, rows, alone, {found.end() - height, found.end()});
  report(file.c_str(), weights->type, width, rows, fromFile, found);
  report(name, weights->type, width, rows, found,
         compute(memory, ggml_mul_mat(memory, weights, input), 1, true));
}

int main() {
  forEachProduct([](ggml_context* memory, ggml_tensor* weights, ggml_tensor* input) {
    check<Avx2>("AVX2", memory, weights, input);
    check<AvxVnni>("AVX-VNNI", memory, weights, input);
    check<Avx512>("AVX-512", memory, weights, input);
  });
}
