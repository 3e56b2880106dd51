// Unpacks each quantised type into the one form that the row loop multiplies: a lane for each row of weights,
// with four of its quants in the lane's bytes.
//
//   weight = scale · multiplier · (quant − zero) − minScale · min
//
// A group of 256 weights is cut into pieces of 16 or 32. A format calls visit(piece, quants, factor) for
// each, where quants(j) is the piece's j-th vector. The factor is its multiplier if the whole group has one
// scale, and otherwise its scale.
#pragma once

#include <cstddef>
#include <type_traits>

#include "ggml.h"
#include "isa.h"

#define GGML_COMMON_DECL_CPP
#include "ggml-common.h"

namespace molace {

constexpr int kBlock = 32;
constexpr int kBlocks = 8;
constexpr int kGroup = kBlock * kBlocks;
constexpr int32_t kNibbles = 0x0F0F0F0F;

// One group of each lane's row.
template <class Isa>
struct Column {
  using Int = typename Isa::Int;
  const char* first;   // in the matrix's first row
  const size_t* rows;  // bytes from there, for each lane
  int blocks;          // fewer than kBlocks at the end of a row that 256 doesn't divide

  // Reads 16 bytes for every four vectors.
  template <int kVectors>
  MOLACE_INLINE void read(size_t offset, Int (&out)[kVectors]) const {
    for (int i = 0; i < kVectors; i += 4)
      Isa::gather([&](int lane) { return first + offset + 4 * i + rows[lane]; }, out + i);
  }

  MOLACE_INLINE typename Isa::Float half(size_t offset) const {
    return Isa::gatherHalves([&](int lane) { return first + offset + rows[lane]; });
  }
};

template <class Isa>
struct GroupScales {
  typename Isa::Float scale, minusMinScale;
  typename Isa::Int mins[kBlocks / 2];  // of blocks 0 and 2, 1 and 3, 4 and 6, 5 and 7, in 16 bits each
};

// A piece is as long as it can be while it has one factor, and while half of its products add up in 16 bits.
template <class Stored, int kZeroQuant, int kPieceLength, class ActivationType = int8_t>
struct Layout {
  using Activation = ActivationType;
  static constexpr int kZero = kZeroQuant;
  static constexpr int kPiece = kPieceLength;
  static constexpr int kPieces = kGroup / kPiece;
  static constexpr int kVectors = kPiece / 4;
  static constexpr bool kWidened = sizeof(Activation) == 2;
  static constexpr bool kGrouped = sizeof(Stored) > 2 * kBlock;  // whether a group has one scale
  static constexpr bool kHasMins = kGrouped && kZero == 0;
  static constexpr size_t kGroupBytes = sizeof(Stored) * (kGrouped ? 1 : kBlocks);
};

// Types that store each block apart, its scale first.
template <class Type, class Stored, int kZero, class Activation = int8_t>
struct SmallBlocks : Layout<Stored, kZero, kBlock, Activation> {
  template <class Isa, class Visit>
  MOLACE_INLINE static void unpack(Column<Isa> column, Visit visit, GroupScales<Isa>&) {
    MOLACE_UNROLL
    for (int block = 0; block < kBlocks; block++, column.first += sizeof(Stored)) {
      if (block == column.blocks) break;
      typename Isa::Int qs[sizeof(Stored::qs) / 4];
      column.read(offsetof(Stored, qs), qs);
      visit(block, Type::quants(column, qs), column.half(offsetof(Stored, d)));
    }
  }
};

struct Q4_0 : SmallBlocks<Q4_0, block_q4_0, 8> {
  template <class Isa>
  static auto quants(Column<Isa>, const typename Isa::Int* qs) {
    return [qs](int j) { return Isa::bits(qs[j % 4], j / 4 * 4, kNibbles); };
  }
};

struct Q5_0 : SmallBlocks<Q5_0, block_q5_0, 16> {
  template <class Isa>
  static auto quants(Column<Isa> column, const typename Isa::Int* qs) {
    typename Isa::Int words[4];
    column.read(offsetof(block_q5_0, qh), words);
    return [low = Q4_0::quants(column, qs), qh = words[0]](int j) {
      // The product moves each of four bits into a byte of its own.
      const auto apart = Isa::multiply(Isa::bits(qh, 4 * j, 0xF), Isa::spread(0x02040810));
      return Isa::add(low(j), Isa::bits(apart, 0, 0x10101010));
    };
  }
};

template <Bytes kBytes>
struct Q8_0 : SmallBlocks<Q8_0<kBytes>, block_q8_0, kBytes == Bytes::kUnsigned ? 128 : 0,
                          std::conditional_t<kBytes == Bytes::kWidened, int16_t, int8_t>> {
  template <class Isa>
  static auto quants(Column<Isa>, const typename Isa::Int* qs) {
    return [qs](int j) {
      if constexpr (kBytes == Bytes::kUnsigned) return Isa::flip(qs[j], Isa::spread(~0x7F7F7F7F));
      return qs[j];
    };
  }
};

// Q4_K and Q5_K. Each 32 bytes of qs hold two blocks, and bit b of qh's bytes is the fifth bit in block b.
template <class Stored, int kPiece>
struct WithMins : Layout<Stored, 0, kPiece> {
  template <class Isa, class Visit>
  MOLACE_INLINE static void unpack(Column<Isa> column, Visit visit, GroupScales<Isa>& group) {
    using Int = typename Isa::Int;
    constexpr bool kFifthBit = std::is_same_v<Stored, block_q5_K>;
    // d and dmin come first, then three words that hold eight 6-bit multipliers and eight mins.
    Int head[4], qh[4], qs[kPiece / 4];
    column.read(0, head);
    const auto sixBits = [&](int kind, int half) {
      if (half == 0) return Isa::bits(head[1 + kind], 0, 0x3F3F3F3F);
      return Isa::add(Isa::bits(head[3], 4 * kind, kNibbles), Isa::bits(head[1 + kind], 2, 0x30303030));
    };
    group.scale = column.half(0);
    group.minusMinScale = Isa::multiply(column.half(2), Isa::spread(-1.0f));
    for (int i = 0; i < 4; i++) group.mins[i] = Isa::bits(sixBits(1, i / 2), i % 2 * 8, 0x00FF00FF);
    const Int multipliers[] = {sixBits(0, 0), sixBits(0, 1)};

    MOLACE_UNROLL
    for (int i = 0; i < kGroup / kPiece; i++) {
      const int block = i % kBlocks, at = i / kBlocks * kPiece;
      if constexpr (kFifthBit) {
        if (block == 0) column.read(offsetof(Stored, qh) + at, qh);
      }
      if (block % 2 == 0) column.read(offsetof(Stored, qs) + 16 * block + at, qs);
      const auto quants = [&](int j) {
        const Int low = Isa::bits(qs[j], block % 2 * 4, kNibbles);
        return kFifthBit ? Isa::add(low, Isa::bits(qh[j], block - 4, 0x10101010)) : low;
      };
      visit((kBlock * block + at) / kPiece, quants, Isa::multiplier(multipliers[block / 4], block % 4));
    }
  }
};

// In each half of the group, 64 bytes of ql hold the nibbles of four blocks, and 32 of qh their top bits.
struct Q6_K : Layout<block_q6_K, 32, 16> {
  template <class Isa, class Visit>
  MOLACE_INLINE static void unpack(Column<Isa> column, Visit visit, GroupScales<Isa>& group) {
    typename Isa::Int multipliers[4], ql[4], qh[4];
    column.read(offsetof(block_q6_K, scales), multipliers);
    group.scale = column.half(offsetof(block_q6_K, d));

    MOLACE_UNROLL
    for (int i = 0; i < kPieces; i++) {
      const int half = i / 8, at = i / 4 % 2 * kPiece, odd = i / 2 % 2, high = i % 2, block = odd + 2 * high;
      if (block == 0) column.read(offsetof(block_q6_K, qh) + 32 * half + at, qh);
      if (!high) column.read(offsetof(block_q6_K, ql) + 64 * half + 32 * odd + at, ql);
      const auto quants = [&](int j) {
        return Isa::add(Isa::bits(ql[j], 4 * high, kNibbles), Isa::bits(qh[j], 2 * block - 4, 0x30303030));
      };
      const int piece = (kBlock * (4 * half + block) + at) / kPiece;
      visit(piece, quants, Isa::multiplier(multipliers[piece / 4], piece % 4));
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
      return visit(Q8_0<Isa::kBytes>{}), true;
    case GGML_TYPE_Q4_K:
      return visit(WithMins<block_q4_K, 32>{}), true;
    case GGML_TYPE_Q5_K:
      return visit(WithMins<block_q5_K, 16>{}), true;
    case GGML_TYPE_Q6_K:
      return visit(Q6_K{}), true;
    default:
      return false;
  }
}

}  // namespace molace
