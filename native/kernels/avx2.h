// The vector operations of the row loop on AVX2.
#pragma once

#include <immintrin.h>

#include "isa.h"

namespace molace {

inline __m128i load16(const void* bytes) { return _mm_loadu_si128(static_cast<const __m128i*>(bytes)); }

inline __m256i loadTwo(const void* low, const void* high) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(load16(low)), load16(high), 1);
}

// Hides a value from the compiler, which would regroup a chain of sums until it ran out of registers, or turn
// one product into many shifts.
inline __m256i opaque(__m256i x) {
#ifdef __GNUC__
  asm("" : "+x"(x));
#endif
  return x;
}

struct Hints {
  // Into the second cache, which has room for a whole tile and keeps more fetches under way than the first.
  MOLACE_INLINE static void prefetch(const char* line) { _mm_prefetch(line, _MM_HINT_T1); }

  // Has x computed before any later prefetch.
  template <class Vector>
  MOLACE_INLINE static void keep([[maybe_unused]] Vector x) {
#if defined(__GNUC__) && defined(__AVX2__) && !defined(SIMDE_VERSION)
    asm volatile("" : : "v"(x));
#endif
  }
};

struct Avx2 : Hints {
  using Int = __m256i;
  using Float = __m256;
  static constexpr int kLanes = 8;
  static constexpr Bytes kBytes = Bytes::kWidened;  // as two products of whole bytes would saturate

  // Up to this many activation rows meet the weights as those are unpacked. More would run out of registers.
  static constexpr int kMostStreamed = 4;
  // Each turn of those unpacks them anew. Past this many, it is quicker to unpack them once into memory.
  static constexpr int kStreamedTurns = 1;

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

  // Each byte of `places` is replaced by that one of the table's sixteen.
  static Int table(const int8_t* values) { return _mm256_broadcastsi128_si256(load16(values)); }
  static Int lookUp(Int table, Int places) { return _mm256_shuffle_epi8(table, places); }

  // The 16-bit float that starts at bit `shift` of each lane.
  static Float halves(Int x, int shift) {
    const Int own = bits(x, shift, 0xFFFF);
    return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(own), _mm256_extracti128_si256(own, 1)));
  }

  // Lane i becomes the i-th byte, or 16-bit float, from `first` on.
  static Int loadBytes(const char* first) {
    return _mm256_cvtepu8_epi32(_mm_set1_epi64x(numberAt<int64_t>(first)));
  }
  static Float loadHalves(const char* first) { return _mm256_cvtph_ps(load16(first)); }

  // Lane i becomes the 16-bit float at address(i).
  template <class Address>
  static Float gatherHalves(Address address) {
    const auto h = [&](int lane) { return numberAt<int16_t>(address(lane)); };
    return _mm256_cvtph_ps(_mm_setr_epi16(h(0), h(1), h(2), h(3), h(4), h(5), h(6), h(7)));
  }

  // Lane i of out[j] becomes word j of the 16 bytes at address(i).
  template <class Address>
  static void gather(Address address, Int* out) {
    const auto two = [&](int i) { return loadTwo(address(i), address(i + 4)); };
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

  // Adds to each lane its four weights times the j-th four activations. The sum is two of 16 bits, which may
  // wrap on the way as long as the last ones fit.
  static constexpr bool kSumsInHalves = true;
  static Int dot(Int sum, Int weights, const int8_t* activations, int j) {
    const Int x = spread(numberAt<int32_t>(activations, j));
    return opaque(_mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, x)));
  }

  // Such a sum in 32 bits, with or without a multiplier.
  static Int scale(Int sum, Int multiplier) { return multiplyPairs(sum, multiplier); }
  static Int widen(Int sum) { return scale(sum, _mm256_set1_epi16(1)); }

  // For widened activations the sum has 32 bits already, and is 256 times too large.
  static Int dot(Int sum, Int weights, const int16_t* activations, int j) {
    const auto x = [&](int half) { return spread(numberAt<int32_t>(activations, 2 * j + half)); };
    sum = opaque(add(sum, multiplyPairs(_mm256_slli_epi16(weights, 8), x(0))));
    return opaque(add(sum, multiplyPairs(bits(weights, 0, ~0x00FF00FF), x(1))));
  }
};

}  // namespace molace
