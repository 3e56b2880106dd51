// The vector operations of the row loop on AVX2, and the shuffles that every kernel shares.
#pragma once

#ifndef __aarch64__
#include <immintrin.h>
#endif

#include <cstdint>

namespace molace {

inline __m256i load(const void* bytes) { return _mm256_loadu_si256(static_cast<const __m256i*>(bytes)); }

// Transposes 32-bit words within each 128-bit lane.
inline void transpose(__m256i a, __m256i b, __m256i c, __m256i d, __m256i* out) {
  const __m256i ab0 = _mm256_unpacklo_epi32(a, b), ab1 = _mm256_unpackhi_epi32(a, b);
  const __m256i cd0 = _mm256_unpacklo_epi32(c, d), cd1 = _mm256_unpackhi_epi32(c, d);
  out[0] = _mm256_unpacklo_epi64(ab0, cd0);
  out[1] = _mm256_unpackhi_epi64(ab0, cd0);
  out[2] = _mm256_unpacklo_epi64(ab1, cd1);
  out[3] = _mm256_unpackhi_epi64(ab1, cd1);
}

// Lane i of out[j] becomes word j of the 16 bytes at address(i).
template <class Address>
inline void gatherPieces(Address address, __m256i* out) {
  const auto pair = [&](int i) {
    return _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(address(i + 4)),
                               reinterpret_cast<const __m128i*>(address(i)));
  };
  transpose(pair(0), pair(1), pair(2), pair(3), out);
}

// Lane i of the result is the sum of vector(i)'s lanes.
template <class Vector>
inline __m256 sumEach(Vector vector) {
  const auto four = [&](int i) {
    return _mm256_hadd_ps(_mm256_hadd_ps(vector(i), vector(i + 1)),
                          _mm256_hadd_ps(vector(i + 2), vector(i + 3)));
  };
  const __m256 low = four(0), high = four(4);
  return _mm256_add_ps(_mm256_permute2f128_ps(low, high, 0x20), _mm256_permute2f128_ps(low, high, 0x31));
}

// Every lane becomes the largest.
inline __m256 spreadMax(__m256 x) {
  x = _mm256_max_ps(x, _mm256_permute2f128_ps(x, x, 1));
  x = _mm256_max_ps(x, _mm256_permute_ps(x, 0x4E));
  return _mm256_max_ps(x, _mm256_permute_ps(x, 0xB1));
}

struct Avx2 {
  using Int = __m256i;
  using Float = __m256;
  static constexpr int kWays = 1;            // weight rows in one vector
  static constexpr bool kUnsigned8 = false;  // whether dot() can take weights of up to 255

  static Int join(__m256i first, __m256i) { return first; }
  static Float join(__m256 first, __m256) { return first; }
  static __m256 way(Float x, int) { return x; }
  static Float spread(__m256 x) { return x; }
  static Int add(Int a, Int b) { return _mm256_add_epi32(a, b); }
  static Float toFloat(Int x) { return _mm256_cvtepi32_ps(x); }
  static Float multiply(Float a, Float b) { return _mm256_mul_ps(a, b); }
  static Float multiplyAdd(Float a, Float b, Float c) { return _mm256_fmadd_ps(a, b, c); }

  // Per lane, the sum of the 16 products in four vectors of weights and of activations, times a multiplier
  // that stands in both 16-bit halves of the lane. Narrow weights let products be added before they are
  // widened.
  template <int kBits>
  static Int dot(const Int* weights, const __m256i* activations, Int multiplier = _mm256_set1_epi16(1)) {
    const auto pairs = [&](int j) {
      if constexpr (kBits < 8) return _mm256_maddubs_epi16(weights[j], activations[j]);
      return _mm256_maddubs_epi16(_mm256_abs_epi8(weights[j]), _mm256_sign_epi8(activations[j], weights[j]));
    };
    const auto two = [&](int j) { return _mm256_add_epi16(pairs(j), pairs(j + 1)); };
    const auto widen = [&](Int x) { return _mm256_madd_epi16(x, multiplier); };
    if constexpr (kBits <= 5) return widen(_mm256_add_epi16(two(0), two(2)));  // 8 · 31 · 127 < 2^15
    if constexpr (kBits == 6) return add(widen(two(0)), widen(two(2)));
    return add(add(widen(pairs(0)), widen(pairs(1))), add(widen(pairs(2)), widen(pairs(3))));
  }
};

}  // namespace molace
