// The vector operations of the row loop on AVX-VNNI, which Intel's laptops have in place of AVX-512.
#pragma once

#include "avx2.h"

namespace molace {

struct AvxVnni : Avx2 {
  static constexpr Bytes kBytes = Bytes::kUnsigned;
  static constexpr bool kSumsInHalves = false;

  static Int multiplier(Int x, int byte) {
    return _mm256_srai_epi32(_mm256_slli_epi32(x, 24 - 8 * byte), 24);
  }
  static Int dot(Int sum, Int weights, const int8_t* activations, int j) {
    return _mm256_dpbusd_avx_epi32(sum, weights, spread(numberAt<int32_t>(activations, j)));
  }
  static Int scale(Int sum, Int multiplier) { return multiply(sum, multiplier); }
  static Int widen(Int sum) { return sum; }
};

}  // namespace molace
