// The few-row product: each group of weights is read and unpacked once, then met by every activation row.
#pragma once

#include <algorithm>
#include <cstddef>

#include "formats.h"

namespace molace {

constexpr int kTile = 8;       // weight rows that share one visit to a group of activations
constexpr int kRowBlock = 32;  // activation rows that share one unpacking

// 256 activations, quantised as ggml does for this type of weight, in the lanes of `Unpacked`.
struct Packed {
  __m256i quants[8];
  __m256 scale;
  __m256 minusSum[2];  // of the activations that each offset meets
};

inline int64_t groupCount(int64_t width) { return (width + kGroup - 1) / kGroup; }

// Where the width is no multiple of 256, the last group overlaps the one before, and the overlap is zeroed.
inline int64_t groupStart(int64_t group, int64_t width) { return std::min(group * kGroup, width - kGroup); }

template <class Format>
void pack(const float* row, int64_t width, int64_t group, Packed& out) {
  const int64_t start = groupStart(group, width);
  alignas(32) int8_t quants[kGroup] = {};
  alignas(32) float scales[8] = {};
  __m256 sums[16] = {};  // whose lanes add up to each piece's quants
  for (int at = static_cast<int>(group * kGroup - start); at < kGroup; at += Format::kBlock) {
    const float* x = row + start + at;
    __m256 largest = _mm256_setzero_ps();
    for (int i = 0; i < Format::kBlock; i += 8) {
      largest = _mm256_max_ps(largest, _mm256_andnot_ps(_mm256_set1_ps(-0.0f), _mm256_loadu_ps(x + i)));
    }
    const float limit = _mm256_cvtss_f32(spreadMax(largest));
    const float inverse = limit == 0 ? 0 : 127 / limit;
    for (int i = 0; i < Format::kBlock; i += 32) {
      const auto eight = [&](int k) {
        return _mm256_cvtps_epi32(scaled(_mm256_loadu_ps(x + i + 8 * k), inverse));
      };
      const __m256i bytes =
          _mm256_packs_epi16(_mm256_packs_epi32(eight(0), eight(1)), _mm256_packs_epi32(eight(2), eight(3)));
      _mm256_store_si256(reinterpret_cast<__m256i*>(quants + at + i),
                         _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
      for (int k = 0; k < 2; k++)
        sums[(at + i) / 16 + k] = Avx2::toFloat(Avx2::add(eight(2 * k), eight(2 * k + 1)));
      scales[(at + i) / 32] = limit / 127;
    }
  }
  out.scale = _mm256_load_ps(scales);
  if constexpr (Format::kBlock == 32) out.scale = _mm256_cvtph_ps(_mm256_cvtps_ph(out.scale, 0));

  for (int half = 0; half < 2; half++) {
    gatherPieces([&](int lane) { return quants + 16 * Format::piece(half, lane); }, out.quants + 4 * half);
  }
  if constexpr (Format::kOffsets == 1) {
    out.minusSum[0] = _mm256_mul_ps(
        sumEach([&](int i) { return _mm256_add_ps(sums[2 * i], sums[2 * i + 1]); }), scaled(out.scale, -1));
  }
  for (int half = 0; Format::kOffsets == 2 && half < 2; half++) {
    out.minusSum[half] =
        _mm256_mul_ps(sumEach([&](int i) { return sums[8 * half + i]; }), scaled(out.scale, -1));
  }
}

struct Product {
  const char* weights;
  size_t weightStride;  // bytes from one weight row to the next
  int64_t width;
  const Packed* activations;  // group g of row r is at g · groupStride + r
  int64_t groupStride;
  int64_t rows;
  float* const* outputs;  // one for each activation row
};

// totals[r] += the weights at `first` (and `second`, for two ways) · activations[r].
template <class Isa, class Format>
inline void accumulate(const char* first, const char* second, const Packed* activations, int rows,
                       typename Isa::Float* totals) {
  Unpacked ways[Isa::kWays];
  for (int way = 0; way < Isa::kWays; way++) {
    Format::unpack(reinterpret_cast<const typename Format::Block*>(way == 0 ? first : second), ways[way]);
  }
  const Unpacked &a = ways[0], &b = ways[Isa::kWays - 1];
  typename Isa::Int quants[8], multiplier[2];
  typename Isa::Float offset[2];
  const auto scale = Isa::join(a.scale, b.scale);
  for (int j = 0; j < 8; j++) quants[j] = Isa::join(a.quants[j], b.quants[j]);
  for (int i = 0; Format::kBlock == kGroup && i < 2; i++)
    multiplier[i] = Isa::join(a.multiplier[i], b.multiplier[i]);
  for (int i = 0; i < Format::kOffsets; i++) offset[i] = Isa::join(a.offset[i], b.offset[i]);

  for (int r = 0; r < rows; r++) {
    const Packed& x = activations[r];
    const auto half = [&](int h) {
      if constexpr (Format::kBlock == kGroup) {
        return Isa::template dot<Format::kBits>(quants + 4 * h, x.quants + 4 * h, multiplier[h]);
      }
      return Isa::template dot<Format::kBits>(quants + 4 * h, x.quants + 4 * h);
    };
    const auto products = Isa::toFloat(Isa::add(half(0), half(1)));
    auto total = totals[r];
    for (int i = 0; i < Format::kOffsets; i++)
      total = Isa::multiplyAdd(offset[i], Isa::spread(x.minusSum[i]), total);
    totals[r] = Isa::multiplyAdd(Isa::multiply(products, scale), Isa::spread(x.scale), total);
  }
}

// One tile of weight rows against a block of activation rows. kRows fixes their number where it is not 0.
template <class Isa, class Format, int kRows>
void multiplyTile(const Product& p, int64_t tile, int height, int64_t firstRow, int rowCount) {
  constexpr size_t kBlockBytes = sizeof(typename Format::Block);
  constexpr size_t kStepBytes = Isa::kWays * kGroup / Format::kBlock * kBlockBytes;
  const int rows = kRows ? kRows : rowCount;
  typename Isa::Float totals[kTile / Isa::kWays][kRows ? kRows : kRowBlock];
  for (auto& perRow : totals) std::fill_n(perRow, rows, Isa::spread(_mm256_setzero_ps()));

  // A tile is walked column by column, which the hardware can't foresee, so the next is fetched in order.
  const char* ahead = p.weights + (tile + kTile) * p.weightStride;
  for (int64_t group = 0; group < groupCount(p.width); group++) {
    const char* column =
        p.weights + tile * p.weightStride + groupStart(group, p.width) / Format::kBlock * kBlockBytes;
    for (int t = 0; t < height; t += Isa::kWays, ahead += kStepBytes) {
      for (size_t line = 0; line < kStepBytes; line += 64) _mm_prefetch(ahead + line, _MM_HINT_T0);
      accumulate<Isa, Format>(column + t * p.weightStride,
                              column + std::min(t + 1, height - 1) * p.weightStride,
                              p.activations + group * p.groupStride + firstRow, rows, totals[t / Isa::kWays]);
    }
  }

  for (int r = 0; r < rows; r++) {
    const __m256 sums = sumEach([&](int t) { return Isa::way(totals[t / Isa::kWays][r], t % Isa::kWays); });
    float* output = p.outputs[firstRow + r] + tile;
    if (height == kTile) {
      _mm256_storeu_ps(output, sums);
    } else {
      std::memcpy(output, &sums, height * sizeof(float));
    }
  }
}

// Computes outputs [begin, end) of every activation row.
template <class Isa, class Format>
void multiply(const Product& p, int64_t begin, int64_t end) {
  for (int64_t row = 0; row < p.rows; row += kRowBlock) {
    const int rows = static_cast<int>(std::min<int64_t>(kRowBlock, p.rows - row));
    const auto kernel = rows == 1 ? multiplyTile<Isa, Format, 1> : multiplyTile<Isa, Format, 0>;
    for (int64_t tile = begin; tile < end; tile += kTile) {
      kernel(p, tile, static_cast<int>(std::min<int64_t>(kTile, end - tile)), row, rows);
    }
  }
}

}  // namespace molace
