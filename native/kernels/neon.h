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
  static constexpr Bytes kBytes = Bytes::kSigned;  // and every narrower quant fits a signed byte too
  static constexpr bool kSumsInHalves = false;

  static Int multiplier(Int x, int byte) { return _mm256_srai_epi32(Avx2::multiplier(x, byte), 16); }
  static Int dot(Int sum, Int weights, Int activations) {
    const auto w = bitsAs<int8x16x2_t>(weights), x = bitsAs<int8x16x2_t>(activations);
    const auto s = bitsAs<int32x4x2_t>(sum);
    return bitsAs<Int>(
        int32x4x2_t{{vdotq_s32(s.val[0], w.val[0], x.val[0]), vdotq_s32(s.val[1], w.val[1], x.val[1])}});
  }
  static Int scale(Int sum, Int multiplier) { return multiply(sum, multiplier); }
  static Int widen(Int sum) { return sum; }
};

}  // namespace molace
