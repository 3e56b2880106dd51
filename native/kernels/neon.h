// The row loop on ARM. SIMDe turns its in-lane shuffles into NEON's, and the products are NEON's own.
#pragma once

#include <arm_neon.h>

#include <cstring>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx2.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>

namespace molace {

// The same bits as another type, which costs nothing once inlined.
template <class To, class From>
inline To bitsAs(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline __m256 widenHalves(__m128i halves) {
  const auto eight = bitsAs<float16x8_t>(halves);
  return bitsAs<__m256>(float32x4x2_t{{vcvt_f32_f16(vget_low_f16(eight)), vcvt_high_f32_f16(eight)}});
}

}  // namespace molace

// SIMDe would convert halves one by one.
#undef _mm256_cvtph_ps
#define _mm256_cvtph_ps molace::widenHalves

#include "avx2.h"

namespace molace {

struct Neon : Avx2 {
  // Every type's quants fit a signed byte, which is what the instruction takes.
  template <int kBits>
  static Int dot(const Int* weights, const __m256i* activations) {
    int32x4x2_t total = {};
    for (int j = 0; j < 4; j++) {
      const auto w = bitsAs<int8x16x2_t>(weights[j]), x = bitsAs<int8x16x2_t>(activations[j]);
      for (int lane = 0; lane < 2; lane++)
        total.val[lane] = vdotq_s32(total.val[lane], w.val[lane], x.val[lane]);
    }
    return bitsAs<Int>(total);
  }

  template <int kBits>
  static Int dot(const Int* weights, const __m256i* activations, Int multiplier) {
    return _mm256_mullo_epi32(dot<kBits>(weights, activations), _mm256_srai_epi32(multiplier, 16));
  }
};

}  // namespace molace
