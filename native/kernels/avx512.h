// The vector operations of the row loop on AVX-512 VNNI. Each half of a vector holds one weight row.
#pragma once

#include "avx2.h"

namespace molace {

struct Avx512 {
  using Int = __m512i;
  using Float = __m512;
  static constexpr int kWays = 2;
  static constexpr bool kUnsigned8 = true;

  static Int join(__m256i first, __m256i second) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(first), second, 1);
  }
  static Float join(__m256 first, __m256 second) {
    return _mm512_castsi512_ps(join(_mm256_castps_si256(first), _mm256_castps_si256(second)));
  }
  static __m256 way(Float x, int index) {
    if (index == 0) return _mm512_castps512_ps256(x);
    return _mm256_castsi256_ps(_mm512_extracti64x4_epi64(_mm512_castps_si512(x), 1));
  }
  static Float spread(__m256 x) { return _mm512_broadcast_f32x8(x); }
  static Int add(Int a, Int b) { return _mm512_add_epi32(a, b); }
  static Float toFloat(Int x) { return _mm512_cvtepi32_ps(x); }
  static Float multiply(Float a, Float b) { return _mm512_mul_ps(a, b); }
  static Float multiplyAdd(Float a, Float b, Float c) { return _mm512_fmadd_ps(a, b, c); }

  template <int kBits>
  static Int dot(const Int* weights, const __m256i* activations) {
    Int total = _mm512_setzero_si512();
    for (int j = 0; j < 4; j++) {
      total = _mm512_dpbusd_epi32(total, weights[j], _mm512_broadcast_i64x4(activations[j]));
    }
    return total;
  }

  template <int kBits>
  static Int dot(const Int* weights, const __m256i* activations, Int multiplier) {
    return _mm512_mullo_epi32(dot<kBits>(weights, activations), _mm512_srai_epi32(multiplier, 16));
  }
};

}  // namespace molace
