// Unpacks 256 weights of each quantised type into the one form that the row loop multiplies.
//
// The 256 weights are 16 pieces of 16. A 32-bit lane keeps to one piece through four vectors, so a row's
// products are summed down the vectors and scaled once. Each type says which piece lands in which lane,
// and the activations are packed to match.
#pragma once

#include <cstring>

#include "avx2.h"
#include "ggml.h"

#define GGML_COMMON_DECL_CPP
#include "ggml-common.h"

namespace molace {

constexpr int kGroup = 256;

// weight = scale · multiplier · quant − offset
struct Unpacked {
  __m256i quants[8];      // half h is quants[4h … 4h + 3]
  __m256i multiplier[2];  // for each half, in types with kBlock = 256
  __m256 scale;
  __m256 offset[2];  // kOffsets vectors, whose lanes divide the 256 weights evenly and in order
};

inline __m256i bytesOf(int value) { return _mm256_set1_epi8(static_cast<char>(value)); }
inline __m256i lowNibbles(__m256i x) { return _mm256_and_si256(x, bytesOf(0x0F)); }
inline __m256i highNibbles(__m256i x) { return lowNibbles(_mm256_srli_epi16(x, 4)); }
inline __m256 scaled(__m256 x, float factor) { return _mm256_mul_ps(x, _mm256_set1_ps(factor)); }

inline void splitNibbles(__m256i* quants) {
  for (int j = 0; j < 4; j++) {
    quants[j + 4] = highNibbles(quants[j]);
    quants[j] = lowNibbles(quants[j]);
  }
}

// Types of 32 weights a block: lane i is block i, and both halves share its scale.
template <class BlockType, int kWidth>
struct SmallBlocks {
  using Block = BlockType;
  static constexpr int kBlock = 32;
  static constexpr int kBits = kWidth;
  static constexpr int kOffsets = 1;
  static constexpr int piece(int half, int lane) { return 2 * lane + half; }

  static void readScales(const Block* b, Unpacked& out) {
    out.scale =
        _mm256_cvtph_ps(_mm_setr_epi16(b[0].d, b[1].d, b[2].d, b[3].d, b[4].d, b[5].d, b[6].d, b[7].d));
    out.offset[0] = scaled(out.scale, 1 << (kBits - 1));
  }

  static void readNibbles(const Block* b, Unpacked& out) {
    gatherPieces([b](int i) { return b[i].qs; }, out.quants);
    splitNibbles(out.quants);
    readScales(b, out);
  }
};

struct Q4_0 : SmallBlocks<block_q4_0, 4> {
  static void unpack(const Block* b, Unpacked& out) { readNibbles(b, out); }
};

struct Q5_0 : SmallBlocks<block_q5_0, 5> {
  static void unpack(const Block* b, Unpacked& out) {
    readNibbles(b, out);
    const auto word = [b](int i) {
      int32_t bits;
      std::memcpy(&bits, b[i].qh, sizeof bits);
      return bits;
    };
    const __m256i high =
        _mm256_setr_epi32(word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7));
    const __m256i firstByte =
        _mm256_broadcastsi128_si256(_mm_setr_epi32(0, 0x04040404, 0x08080808, 0x0C0C0C0C));
    for (int j = 0; j < 8; j++) {
      const __m256i byte = _mm256_shuffle_epi8(high, _mm256_add_epi8(firstByte, bytesOf(j / 2)));
      const __m256i bit = _mm256_set1_epi32(static_cast<int>(0x08040201u << (4 * (j % 2))));
      const __m256i isSet = _mm256_cmpeq_epi8(_mm256_and_si256(byte, bit), bit);
      out.quants[j] = _mm256_or_si256(out.quants[j], _mm256_and_si256(isSet, bytesOf(0x10)));
    }
  }
};

template <bool kUnsigned>
struct Q8_0 : SmallBlocks<block_q8_0, 8> {
  static constexpr int kOffsets = kUnsigned ? 1 : 0;

  static void unpack(const Block* b, Unpacked& out) {
    gatherPieces([b](int i) { return b[i].qs; }, out.quants);
    gatherPieces([b](int i) { return b[i].qs + 16; }, out.quants + 4);
    if constexpr (kUnsigned) {
      for (__m256i& quants : out.quants) quants = _mm256_xor_si256(quants, bytesOf(0x80));
    }
    readScales(b, out);
  }
};

// Types of 256 weights a block, with a small whole multiplier for each piece.
template <class BlockType, int kWidth, int kOffsetVectors>
struct SuperBlock {
  using Block = BlockType;
  static constexpr int kBlock = 256;
  static constexpr int kBits = kWidth;
  static constexpr int kOffsets = kOffsetVectors;
};

// Q4_K and Q5_K: byte l of chunk c holds weight l of sub-blocks 2c and 2c + 1.
template <class Block, int kWidth>
struct NibbleChunks : SuperBlock<Block, kWidth, 1> {
  static constexpr int piece(int half, int lane) { return 4 * (lane % 4) + 2 * half + lane / 4; }

  static void readNibbles(const Block* b, Unpacked& out) {
    transpose(load(b->qs), load(b->qs + 32), load(b->qs + 64), load(b->qs + 96), out.quants);
    splitNibbles(out.quants);

    // The block starts with d and dmin, then three words that hold eight 6-bit scales and eight mins.
    const __m256i head = _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(b)));
    const auto words = [](int a, int b, int c, int d) { return _mm256_setr_epi32(a, b, c, d, a, b, c, d); };
    const __m256i low =
        _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi32(head, 0xED), words(0, 0, 0, 4)),
                         words(0x3F3F3F3F, 0x0F0F0F0F, 0x3F3F3F3F, 0x0F0F0F0F));
    const __m256i high = _mm256_and_si256(_mm256_srli_epi32(_mm256_shuffle_epi32(head, 0xA5), 2),
                                          words(0, 0x30303030, 0, 0x30303030));
    const __m256i sixBits = _mm256_or_si256(low, high);
    for (int half = 0; half < 2; half++) {
      const auto twice = [half](int chunk) {
        return static_cast<int>(0x80008000u + 0x10001u * (2 * chunk + half));
      };
      out.multiplier[half] = _mm256_shuffle_epi8(sixBits, words(twice(0), twice(1), twice(2), twice(3)));
    }
    // An index byte with its top bit set gives zero.
    const __m256i mins = _mm256_shuffle_epi8(
        sixBits, _mm256_add_epi32(_mm256_set1_epi32(-256), _mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15)));
    const __m256 factors = _mm256_cvtph_ps(_mm_shuffle_epi32(_mm256_castsi256_si128(head), 0));
    out.scale = _mm256_moveldup_ps(factors);
    out.offset[0] = _mm256_mul_ps(_mm256_cvtepi32_ps(mins), _mm256_movehdup_ps(factors));
  }
};

struct Q4_K : NibbleChunks<block_q4_K, 4> {
  static void unpack(const Block* b, Unpacked& out) { readNibbles(b, out); }
};

struct Q5_K : NibbleChunks<block_q5_K, 5> {
  static void unpack(const Block* b, Unpacked& out) {
    readNibbles(b, out);
    // Bit s of qh[l] is the fifth bit of weight l of sub-block s.
    const __m256i qh = load(b->qh);
    __m256i high[4];
    transpose(qh, _mm256_srli_epi16(qh, 2), _mm256_srli_epi16(qh, 4), _mm256_srli_epi16(qh, 6), high);
    const auto setFifth = [](__m256i& quants, __m256i bits) {
      quants = _mm256_or_si256(quants, _mm256_and_si256(bits, bytesOf(0x10)));
    };
    for (int j = 0; j < 4; j++) {
      setFifth(out.quants[j], _mm256_slli_epi16(high[j], 4));
      setFifth(out.quants[j + 4], _mm256_slli_epi16(high[j], 3));
    }
  }
};

struct Q6_K : SuperBlock<block_q6_K, 6, 2> {
  static constexpr int piece(int half, int lane) { return 8 * half + 2 * (lane % 4) + lane / 4; }

  static void unpack(const Block* b, Unpacked& out) {
    out.scale = _mm256_cvtph_ps(_mm_set1_epi16(b->d));
    for (int half = 0; half < 2; half++) {
      const __m256i first = load(b->ql + 64 * half), second = load(b->ql + 64 * half + 32);
      const __m256i qh = load(b->qh + 32 * half);
      const auto six = [](__m256i low, __m256i high) {
        return _mm256_or_si256(low, _mm256_and_si256(high, bytesOf(0x30)));
      };
      transpose(six(lowNibbles(first), _mm256_slli_epi16(qh, 4)),
                six(lowNibbles(second), _mm256_slli_epi16(qh, 2)), six(highNibbles(first), qh),
                six(highNibbles(second), _mm256_srli_epi16(qh, 2)), out.quants + 4 * half);
      const __m128i scales = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(b->scales + 8 * half));
      const __m128i byLane = _mm_setr_epi8(0, 0, 2, 2, 4, 4, 6, 6, 1, 1, 3, 3, 5, 5, 7, 7);
      out.multiplier[half] = _mm256_cvtepi8_epi16(_mm_shuffle_epi8(scales, byLane));
      out.offset[half] =
          _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(scales)), scaled(out.scale, 32));
    }
  }
};

// Calls visit(format) if `type` has a kernel.
template <class Isa, class Visit>
bool withFormat(ggml_type type, Visit visit) {
  switch (type) {
    case GGML_TYPE_Q4_0:
      return visit(Q4_0{}), true;
    case GGML_TYPE_Q5_0:
      return visit(Q5_0{}), true;
    case GGML_TYPE_Q8_0:
      return visit(Q8_0<Isa::kUnsigned8>{}), true;
    case GGML_TYPE_Q4_K:
      return visit(Q4_K{}), true;
    case GGML_TYPE_Q5_K:
      return visit(Q5_K{}), true;
    case GGML_TYPE_Q6_K:
      return visit(Q6_K{}), true;
    default:
      return false;
  }
}

}  // namespace molace
