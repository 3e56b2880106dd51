// The vector operations of the row loop on ARM with dot products.
#pragma once

#include <arm_neon.h>

#include "isa.h"

namespace molace {

struct Neon {
  using Int = int32x4_t;
  using Float = float32x4_t;
  static constexpr int kLanes = 4;
  static constexpr Bytes kBytes = Bytes::kSigned;  // which every narrower quant fits too
  static constexpr bool kSumsInHalves = false;
  static constexpr int kMostStreamed = 2;
  static constexpr int kStreamedTurns = 1;

  MOLACE_INLINE static void prefetch(const char* line) { __builtin_prefetch(line); }
  template <class Vector>
  static void keep(Vector) {}

  static Int spread(int32_t x) { return vdupq_n_s32(x); }
  static Float spread(float x) { return vdupq_n_f32(x); }
  static Int add(Int a, Int b) { return vaddq_s32(a, b); }
  static Int flip(Int a, Int b) { return veorq_s32(a, b); }
  static Int multiply(Int a, Int b) { return vmulq_s32(a, b); }
  static Float multiply(Float a, Float b) { return vmulq_f32(a, b); }
  static Float multiplyAdd(Float a, Float b, Float c) { return vfmaq_f32(c, a, b); }
  static Float toFloat(Int x) { return vcvtq_f32_s32(x); }

  static Int multiplyPairs(Int a, Int b) {
    const int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
    return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
  }

  static Int bits(Int x, int shift, int32_t mask) {
    const uint32x4_t words = vreinterpretq_u32_s32(x);
    return vandq_s32(vreinterpretq_s32_u32(shift < 0 ? words << -shift : words >> shift), spread(mask));
  }

  static Int table(const int8_t* values) { return vreinterpretq_s32_s8(vld1q_s8(values)); }
  static Int lookUp(Int table, Int places) {
    return vreinterpretq_s32_s8(vqtbl1q_s8(vreinterpretq_s8_s32(table), vreinterpretq_u8_s32(places)));
  }

  static Float halves(Int x, int shift) {
    return vcvt_f32_f16(vreinterpret_f16_s16(vmovn_s32(bits(x, shift, 0xFFFF))));
  }

  static Int loadBytes(const char* first) { return Int{first[0], first[1], first[2], first[3]}; }
  static Float loadHalves(const char* first) { return vcvt_f32_f16(numberAt<float16x4_t>(first)); }

  template <class Address>
  static Float gatherHalves(Address address) {
    const auto h = [&](int lane) { return numberAt<int16_t>(address(lane)); };
    return vcvt_f32_f16(vreinterpret_f16_s16(int16x4_t{h(0), h(1), h(2), h(3)}));
  }

  template <class Address>
  static void gather(Address address, Int* out) {
    const auto row = [&](int lane) { return numberAt<Int>(address(lane)); };
    const int32x4x2_t ac = vzipq_s32(row(0), row(2)), bd = vzipq_s32(row(1), row(3));
    for (int half = 0; half < 2; half++) {
      out[2 * half] = vzip1q_s32(ac.val[half], bd.val[half]);
      out[2 * half + 1] = vzip2q_s32(ac.val[half], bd.val[half]);
    }
  }

  static Int multiplier(Int x, int byte) { return vshrq_n_s32(bits(x, 8 * byte - 24, -1), 24); }

  // One load of activations serves four vectors. The instruction takes its word as a literal.
  static Int dot(Int sum, Int weights, const int8_t* activations, int j) {
    const int8x16_t w = vreinterpretq_s8_s32(weights), x = vld1q_s8(activations + j / 4 * 16);
    return j % 4 == 0   ? vdotq_laneq_s32(sum, w, x, 0)
           : j % 4 == 1 ? vdotq_laneq_s32(sum, w, x, 1)
           : j % 4 == 2 ? vdotq_laneq_s32(sum, w, x, 2)
                        : vdotq_laneq_s32(sum, w, x, 3);
  }
  static Int scale(Int sum, Int multiplier) { return multiply(sum, multiplier); }
  static Int widen(Int sum) { return sum; }
};

}  // namespace molace
