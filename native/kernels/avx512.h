// The vector operations of the row loop on AVX-512 VNNI.
#pragma once

#include "avx2.h"

namespace molace {

struct Avx512 : Hints {
  using Int = __m512i;
  using Float = __m512;
  static constexpr int kLanes = 16;
  static constexpr Bytes kBytes = Bytes::kUnsigned;
  static constexpr bool kSumsInHalves = false;
  static constexpr int kMostStreamed = 8;
  static constexpr int kStreamedTurns = 4;

  static Int spread(int32_t x) { return _mm512_set1_epi32(x); }
  static Float spread(float x) { return _mm512_set1_ps(x); }
  static Int add(Int a, Int b) { return _mm512_add_epi32(a, b); }
  static Int flip(Int a, Int b) { return _mm512_xor_si512(a, b); }
  static Int multiply(Int a, Int b) { return _mm512_mullo_epi32(a, b); }
  static Int multiplyPairs(Int a, Int b) { return _mm512_madd_epi16(a, b); }
  static Float multiply(Float a, Float b) { return _mm512_mul_ps(a, b); }
  static Float multiplyAdd(Float a, Float b, Float c) { return _mm512_fmadd_ps(a, b, c); }
  static Float toFloat(Int x) { return _mm512_cvtepi32_ps(x); }

  static Int bits(Int x, int shift, int32_t mask) {
    return _mm512_and_si512(shift < 0 ? _mm512_slli_epi32(x, -shift) : _mm512_srli_epi32(x, shift),
                            spread(mask));
  }

  static Int table(const int8_t* values) { return _mm512_broadcast_i32x4(load16(values)); }
  static Int lookUp(Int table, Int places) { return _mm512_shuffle_epi8(table, places); }

  static Float halves(Int x, int shift) {
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(_mm512_srli_epi32(x, shift)));
  }

  static Int loadBytes(const char* first) { return _mm512_cvtepu8_epi32(load16(first)); }
  static Float loadHalves(const char* first) { return _mm512_cvtph_ps(numberAt<__m256i>(first)); }

  template <class Address>
  static Float gatherHalves(Address address) {
    const __m256 high = Avx2::gatherHalves([&](int lane) { return address(lane + 8); });
    return _mm512_insertf32x8(_mm512_castps256_ps512(Avx2::gatherHalves(address)), high, 1);
  }

  template <class Address>
  static void gather(Address address, Int* out) {
    // Masked broadcasts would take as many instructions, but are slower on Zen 4.
    const auto four = [&](int i) {
      const __m256i low = loadTwo(address(i), address(i + 4)),
                    high = loadTwo(address(i + 8), address(i + 12));
      return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
    };
    const Int a = four(0), b = four(1), c = four(2), d = four(3);
    const Int ab0 = _mm512_unpacklo_epi32(a, b), ab1 = _mm512_unpackhi_epi32(a, b);
    const Int cd0 = _mm512_unpacklo_epi32(c, d), cd1 = _mm512_unpackhi_epi32(c, d);
    out[0] = _mm512_unpacklo_epi64(ab0, cd0);
    out[1] = _mm512_unpackhi_epi64(ab0, cd0);
    out[2] = _mm512_unpacklo_epi64(ab1, cd1);
    out[3] = _mm512_unpackhi_epi64(ab1, cd1);
  }

  static Int multiplier(Int x, int byte) {
    return _mm512_srai_epi32(_mm512_slli_epi32(x, 24 - 8 * byte), 24);
  }
  static Int dot(Int sum, Int weights, const int8_t* activations, int j) {
    return _mm512_dpbusd_epi32(sum, weights, spread(numberAt<int32_t>(activations, j)));
  }
  static Int scale(Int sum, Int multiplier) { return multiply(sum, multiplier); }
  static Int widen(Int sum) { return sum; }
};

}  // namespace molace
