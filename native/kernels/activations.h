// Quantises activations as ggml does for each type of weight, with the sums that the row loop needs.
#pragma once

#include <algorithm>

#include "formats.h"

namespace molace {

// One row's group of activations.
template <class Format>
struct alignas(32) Packed {
  typename Format::Activation quants[kGroup];  // in the order of the format's vectors
  float scales[kBlocks];                       // only the first, where the group has one
  // Where there are mins, each block's sum in 16 bits, in the order of GroupScales::mins.
  // Where there is a zero, −zero times each piece's sum, from which its products start.
  int32_t sums[Format::kHasMins ? kBlocks / 2 : Format::kPieces];
};

// Returns the scale.
inline float quantize(const float* x, int count, int8_t* quants) {
  __m256 largest = _mm256_setzero_ps();
  for (int i = 0; i < count; i += 8)
    largest = _mm256_max_ps(largest, _mm256_andnot_ps(_mm256_set1_ps(-0.0f), _mm256_loadu_ps(x + i)));
  const float limit = _mm256_cvtss_f32(spreadMax(largest));
  const __m256 inverse = _mm256_set1_ps(limit == 0 ? 0 : 127 / limit);
  for (int i = 0; i < count; i += kBlock) {
    const auto eight = [&](int k) {
      return _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(x + i + 8 * k), inverse));
    };
    const __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(eight(0), eight(1)), _mm256_packs_epi32(eight(2), eight(3)));
    _mm256_store_si256(reinterpret_cast<__m256i*>(quants + i),
                       _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  return limit / 127;
}

// Eight runs of `length` quants, each summed into the two halves of a lane as Avx2::dot would.
inline __m256i sumRuns(const int8_t* quants, int length) {
  __m256i sum = _mm256_setzero_si256(), words[4];
  for (int at = 0; at < length; at += 16) {
    Avx2::gather([&](int run) { return quants + length * run + at; }, words);
    for (const __m256i word : words) sum = Avx2::dot(sum, _mm256_set1_epi8(1), word);
  }
  return sum;
}

template <class Isa, class Format>
void pack(const float* x, int blocks, Packed<Format>& out) {
  constexpr int kSpan = Format::kGrouped ? kGroup : kBlock;
  alignas(32) int8_t quants[kGroup] = {};
  alignas(32) float scales[kBlocks] = {};
  for (int at = 0; at < kBlock * blocks; at += kSpan)
    scales[at / kBlock] = quantize(x + at, kSpan, quants + at);
  __m256 scale = _mm256_load_ps(scales);
  if constexpr (!Format::kGrouped) scale = _mm256_cvtph_ps(_mm256_cvtps_ph(scale, 0));

  if constexpr (Format::kWidened) {
    const __m128i evenFirst = _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
    for (int i = 0; i < kGroup; i += 16) {
      _mm256_store_si256(reinterpret_cast<__m256i*>(out.quants + i),
                         _mm256_cvtepi8_epi16(_mm_shuffle_epi8(load16(quants + i), evenFirst)));
    }
    scale = _mm256_mul_ps(scale, _mm256_set1_ps(1.0f / 256));  // as the weights stand in high bytes
  } else {
    std::memcpy(out.quants, quants, kGroup);
  }
  _mm256_store_ps(out.scales, scale);

  if constexpr (Format::kHasMins) {
    const __m256i sums = Avx2::widen(sumRuns(quants, kBlock));
    const __m256i paired = _mm256_shuffle_epi8(sums, _mm256_set1_epi64x(0x0D0C050409080100));
    const __m128i all = _mm256_castsi256_si128(_mm256_permute4x64_epi64(paired, 0x08));
    std::memcpy(out.sums, &all, sizeof all);
  }
  for (int piece = 0; Format::kZero != 0 && piece < Format::kPieces; piece += 8) {
    const __m256i sums = sumRuns(quants + piece * Format::kPiece, Format::kPiece);
    const __m256i zero = _mm256_set1_epi16(-Format::kZero);
    const __m256i starts = Isa::kSumsInHalves ? _mm256_mullo_epi16(sums, zero) : Avx2::scale(sums, zero);
    std::memcpy(out.sums + piece, &starts, sizeof starts);
  }
}

}  // namespace molace
