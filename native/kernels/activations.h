// Quantises activations as ggml does for each type of weight, with the sums that the row loop needs.
// The loops are written so that compilers vectorise them.
#pragma once

#include <algorithm>

#include "formats.h"
#include "ggml-impl.h"

namespace molace {

// One row's group of activations.
template <class Format>
struct alignas(32) Packed {
  typename Format::Activation quants[kGroup];  // where widened, each four are in the order 0, 2, 1, 3
  float scales[kBlocks];
  // Where there are mins, each block's sum in 16 bits, in the order of GroupScales::mins.
  // Where there is a zero, −zero times each piece's sum, from which its products start.
  int32_t sums[Format::kHasMins ? kBlocks / 2 : Format::kPieces];
};

// Returns the scale.
template <int kCount>
float quantize(const float* __restrict x, int8_t* __restrict quants) {
  int32_t largest = 0;  // magnitudes are in the order of their bits
  for (int i = 0; i < kCount; i++) largest = std::max(largest, numberAt<int32_t>(x, i) & INT32_MAX);
  const float limit = numberAt<float>(&largest), inverse = limit == 0 ? 0 : 127 / limit;
  for (int i = 0; i < kCount; i++) {
    const float shifted = x[i] * inverse + 0x1.8p23f;  // whose last bits are the nearest whole number
    quants[i] = static_cast<int8_t>(numberAt<int32_t>(&shifted));
  }
  return limit / 127;
}

// The sums of the first two of every four quants, and of the last two.
struct HalfSums {
  int low, high;

  HalfSums(const int8_t* quants, int count) {
    uint32_t both = 0;
    for (int i = 0; i < count / 4; i++) {
      const uint32_t raised = numberAt<uint32_t>(quants, i) ^ 0x80808080;
      both += (raised & 0x00FF00FF) + (raised >> 8 & 0x00FF00FF);
    }
    low = static_cast<int>(both & 0xFFFF) - 64 * count;
    high = static_cast<int>(both >> 16) - 64 * count;
  }

  int whole() const { return low + high; }
};

inline int32_t inHalves(int low, int high) { return high * 0x10000 + (low & 0xFFFF); }

template <class Isa, class Format>
void pack(const float* x, int blocks, Packed<Format>& out) {
  int8_t quants[kGroup] = {};
  constexpr float kExcess = Format::kWidened ? 256 : 1;  // of the sums that dot() gives
  if constexpr (Format::kStoredAsOne) std::fill_n(out.scales, kBlocks, quantize<kGroup>(x, quants) / kExcess);
  for (int b = 0; !Format::kStoredAsOne && b < blocks; b++) {
    const float scale = quantize<kBlock>(x + kBlock * b, quants + kBlock * b);
    out.scales[b] = GGML_FP16_TO_FP32(GGML_FP32_TO_FP16(scale)) / kExcess;
  }
  for (int i = 0; i < kGroup; i += 4) {
    for (int k = 0; k < 4; k++) out.quants[i + k] = quants[i + (Format::kWidened ? k % 2 * 2 + k / 2 : k)];
  }

  if constexpr (Format::kHasMins) {
    const auto sum = [&](int block) { return HalfSums(quants + kBlock * block, kBlock).whole(); };
    for (int i = 0; i < kBlocks / 2; i++) out.sums[i] = inHalves(sum(i + i / 2 * 2), sum(i + i / 2 * 2 + 2));
  }
  for (int piece = 0; Format::kZero != 0 && piece < Format::kPieces; piece++) {
    const HalfSums sums(quants + piece * Format::kPiece, Format::kPiece);
    out.sums[piece] = Isa::kSumsInHalves ? inHalves(-Format::kZero * sums.low, -Format::kZero * sums.high)
                                         : -Format::kZero * sums.whole();
  }
}

}  // namespace molace
