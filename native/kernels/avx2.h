// The vector operations of the row loop on AVX2. Each 32-bit lane belongs to one row of weights.
#pragma once

#ifndef __aarch64__
#include <immintrin.h>
#endif

#include <cstdint>
#include <cstring>

namespace molace {

// How an instruction set multiplies weights that fill a whole byte.
enum class Bytes { kSigned, kUnsigned, kWidened };

inline int32_t wordAt(const void* words, int index) {
  int32_t word;
  std::memcpy(&word, static_cast<const char*>(words) + index * sizeof word, sizeof word);
  return word;
}

inline __m128i load16(const void* bytes) { return _mm_loadu_si128(static_cast<const __m128i*>(bytes)); }

// Hides a value from the compiler, which would regroup a chain of sums until it ran out of registers, or turn
// one product into many shifts.
inline __m256i opaque(__m256i x) {
#if defined(__GNUC__) && defined(__x86_64__)
  asm("" : "+x"(x));
#endif
  return x;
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
  static constexpr int kLanes = 8;
  static constexpr Bytes kBytes = Bytes::kWidened;  // as two products of whole bytes would saturate

  static Int spread(int32_t x) { return _mm256_set1_epi32(x); }
  static Float spread(float x) { return _mm256_set1_ps(x); }
  static Int add(Int a, Int b) { return _mm256_add_epi32(a, b); }
  static Int flip(Int a, Int b) { return _mm256_xor_si256(a, b); }
  static Int multiply(Int a, Int b) { return _mm256_mullo_epi32(a, opaque(b)); }
  static Int multiplyPairs(Int a, Int b) { return _mm256_madd_epi16(a, b); }
  static Float multiply(Float a, Float b) { return _mm256_mul_ps(a, b); }
  static Float multiplyAdd(Float a, Float b, Float c) { return _mm256_fmadd_ps(a, b, c); }
  static Float toFloat(Int x) { return _mm256_cvtepi32_ps(x); }

  // (x >> shift) & mask, where a negative shift is to the left.
  static Int bits(Int x, int shift, int32_t mask) {
    return _mm256_and_si256(shift < 0 ? _mm256_slli_epi32(x, -shift) : _mm256_srli_epi32(x, shift),
                            spread(mask));
  }

  // Lane i becomes the 16-bit float at address(i).
  template <class Address>
  static Float gatherHalves(Address address) {
    const auto h = [&](int lane) { return *reinterpret_cast<const int16_t*>(address(lane)); };
    return _mm256_cvtph_ps(_mm_setr_epi16(h(0), h(1), h(2), h(3), h(4), h(5), h(6), h(7)));
  }

  // Lane i of out[j] becomes word j of the 16 bytes at address(i).
  template <class Address>
  static void gather(Address address, Int* out) {
    const auto two = [&](int i) {
      return _mm256_inserti128_si256(_mm256_castsi128_si256(load16(address(i))), load16(address(i + 4)), 1);
    };
    const Int a = two(0), b = two(1), c = two(2), d = two(3);
    const Int ab0 = _mm256_unpacklo_epi32(a, b), ab1 = _mm256_unpackhi_epi32(a, b);
    const Int cd0 = _mm256_unpacklo_epi32(c, d), cd1 = _mm256_unpackhi_epi32(c, d);
    out[0] = _mm256_unpacklo_epi64(ab0, cd0);
    out[1] = _mm256_unpackhi_epi64(ab0, cd0);
    out[2] = _mm256_unpacklo_epi64(ab1, cd1);
    out[3] = _mm256_unpackhi_epi64(ab1, cd1);
  }

  // One signed byte of each lane, as scale() takes it.
  static Int multiplier(Int x, int byte) {
    const Int firsts = _mm256_broadcastsi128_si256(_mm_setr_epi32(0, 0x04040404, 0x08080808, 0x0C0C0C0C));
    return _mm256_srai_epi16(_mm256_shuffle_epi8(x, add(firsts, spread(0x01010101 * byte))), 8);
  }

  // A sum of products is two 16-bit sums in each lane, which may wrap on the way as long as the last ones
  // fit.
  static constexpr bool kSumsInHalves = true;
  static Int dot(Int sum, Int weights, Int activations) {
    return opaque(_mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, activations)));
  }
  // The same in 32 bits, for activations widened in the order 0, 2, 1, 3. The products are 256 times too
  // large.
  static Int dot(Int sum, Int weights, Int even, Int odd) {
    sum = opaque(add(sum, multiplyPairs(_mm256_slli_epi16(weights, 8), even)));
    return opaque(add(sum, multiplyPairs(bits(weights, 0, ~0x00FF00FF), odd)));
  }
  static Int scale(Int sum, Int multiplier) { return multiplyPairs(sum, multiplier); }
  static Int widen(Int sum) { return scale(sum, _mm256_set1_epi16(1)); }
};

}  // namespace molace
