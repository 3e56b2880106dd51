// Unpacks each quantised type into the one form that the row loop multiplies: a lane for each row of weights,
// with four of its quants in the lane's bytes.
//
//   weight = scale · multiplier · (quant − zero) − minScale · min
//
// A group of 256 weights is cut into pieces of 16 or 32. A format calls visit(piece, quants, factor) for
// each, where quants(j) is the piece's j-th vector. The factor is its multiplier where the format is
// kGrouped, and otherwise scale · multiplier.
#pragma once

#include <cstddef>
#include <type_traits>

#include "ggml.h"
#include "isa.h"

#define GGML_COMMON_DECL_CPP
#define GGML_COMMON_IMPL_CPP
#include "ggml-common.h"

namespace molace {

constexpr int kBlock = 32;
constexpr int kBlocks = 8;
constexpr int kGroup = kBlock * kBlocks;
constexpr int32_t kNibbles = 0x0F0F0F0F;
constexpr int32_t kSignBits = ~0x7F7F7F7F;

template <class Isa>
struct GroupScales {
  typename Isa::Float scale, minusMinScale;
  typename Isa::Int mins[kBlocks / 2];  // of blocks 0 and 2, 1 and 3, 4 and 6, 5 and 7, in 16 bits each
};

// A piece is as long as it can be while it has one factor, and while half of its products add up in 16 bits.
template <class Stored, int kZeroQuant, int kPieceLength, Bytes kQuantBytes = Bytes::kNarrow>
struct Layout {
  static constexpr bool kWidened = kQuantBytes == Bytes::kWidened;
  using Activation = std::conditional_t<kWidened, int16_t, int8_t>;
  static constexpr int kZero = kQuantBytes == Bytes::kUnsigned ? 128 : kZeroQuant;
  static constexpr int kPiece = kPieceLength;
  static constexpr int kPieces = kGroup / kPiece;
  static constexpr int kVectors = kPiece / 4;
  // A group that is stored as one also meets activations that have one scale.
  static constexpr bool kStoredAsOne = sizeof(Stored) > 2 * kBlock;
  // Whether factors are multipliers. Times a quant of a whole byte, those could overflow.
  static constexpr bool kGrouped = kStoredAsOne && kQuantBytes == Bytes::kNarrow;
  static constexpr bool kHasMins = kGrouped && kZero == 0;
  static constexpr size_t kGroupBytes = sizeof(Stored) * (kStoredAsOne ? 1 : kBlocks);
};

// Types that store each block apart, its scale first.
template <class Type, class Stored, int kZero, Bytes kBytes = Bytes::kNarrow>
struct SmallBlocks : Layout<Stored, kZero, kBlock, kBytes> {
  template <class Isa, template <class> class Column, class Visit>
  MOLACE_INLINE static void unpack(Column<Isa> column, Visit visit, GroupScales<Isa>&) {
    MOLACE_UNROLL
    for (int block = 0; block < kBlocks; block++, column.skip(sizeof(Stored))) {
      if (block == column.blocks) break;
      typename Isa::Int qs[sizeof(Stored::qs) / 4];
      column.read(offsetof(Stored, qs), qs);
      visit(block, Type::quants(column, qs), Type::scale(column));
    }
  }

  template <class Isa, template <class> class Column>
  MOLACE_INLINE static auto scale(Column<Isa> column) {
    return column.half(0);
  }
};

// Signed bytes as the instruction set multiplies them: raised by 128 where it takes only unsigned ones.
template <class Isa>
typename Isa::Int wholeBytes(typename Isa::Int bytes) {
  return Isa::kBytes == Bytes::kUnsigned ? Isa::flip(bytes, Isa::spread(kSignBits)) : bytes;
}

struct Q4_0 : SmallBlocks<Q4_0, block_q4_0, 8> {
  template <class Isa, template <class> class Column>
  static auto quants(Column<Isa>, const typename Isa::Int* qs) {
    return [qs](int j) { return Isa::bits(qs[j % 4], j / 4 * 4, kNibbles); };
  }
};

struct Q5_0 : SmallBlocks<Q5_0, block_q5_0, 16> {
  template <class Isa, template <class> class Column>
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
struct Q8_0 : SmallBlocks<Q8_0<kBytes>, block_q8_0, 0, kBytes> {
  template <class Isa, template <class> class Column>
  static auto quants(Column<Isa>, const typename Isa::Int* qs) {
    return [qs](int j) { return wholeBytes<Isa>(qs[j]); };
  }
};

// Each nibble picks one of sixteen values.
template <Bytes kBytes>
struct IQ4_NL : SmallBlocks<IQ4_NL<kBytes>, block_iq4_nl, 0, kBytes> {
  template <class Isa, template <class> class Column>
  static auto quants(Column<Isa> column, const typename Isa::Int* qs) {
    const auto values = wholeBytes<Isa>(Isa::table(kvalues_iq4nl));
    return [values, nibbles = Q4_0::quants(column, qs)](int j) { return Isa::lookUp(values, nibbles(j)); };
  }
};

// Eight blocks of IQ4_NL under one scale. Each has six bits of its own, of which scales_h holds the top two.
template <Bytes kBytes>
struct IQ4_XS : Layout<block_iq4_xs, 0, kBlock, kBytes> {
  template <class Isa, template <class> class Column, class Visit>
  MOLACE_INLINE static void unpack(Column<Isa> column, Visit visit, GroupScales<Isa>&) {
    typename Isa::Int head[4], qs[4];  // the head's first word is d and scales_h, and its second scales_l
    column.read(0, head);
    const auto scale = Isa::halves(head[0], 0);
    MOLACE_UNROLL
    for (int block = 0; block < kBlocks; block++) {
      column.read(offsetof(block_iq4_xs, qs) + 16 * block, qs);
      const auto sixBits =
          Isa::add(Isa::bits(head[1], 4 * block, 0xF), Isa::bits(head[0], 12 + 2 * block, 0x30));
      const auto multiplier = Isa::toFloat(Isa::add(sixBits, Isa::spread(-32)));
      visit(block, IQ4_NL<kBytes>::quants(column, qs), Isa::multiply(scale, multiplier));
    }
  }
};

// Each nibble is a 4-bit float, which doubled is a whole number from −12 to 12. The scale is a power of two.
struct MXFP4 : SmallBlocks<MXFP4, block_mxfp4, 12> {
  template <class Isa, template <class> class Column>
  static auto quants(Column<Isa> column, const typename Isa::Int* qs) {
    static constexpr int8_t kRaisedBy12[] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
    return [nibbles = Q4_0::quants(column, qs)](int j) {
      return Isa::lookUp(Isa::table(kRaisedBy12), nibbles(j));
    };
  }

  template <class Isa, template <class> class Column>
  MOLACE_INLINE static auto scale(Column<Isa> column) {
    const auto exponent = Isa::bits(column.byte(0), -23, 0xFF << 23);  // where a float has it
    return Isa::multiply(numberAt<typename Isa::Float>(&exponent), Isa::spread(0.5f));
  }
};

// In each half of the group, 32 bytes of qs hold two bits of four blocks. Bit b of hmask is block b's third.
struct Q3_K : Layout<block_q3_K, 4, 16> {
  template <class Isa, template <class> class Column, class Visit>
  MOLACE_INLINE static void unpack(Column<Isa> column, Visit visit, GroupScales<Isa>& group) {
    typename Isa::Int scales[4], multipliers[4], qs[4], hmask[4];
    // The twelve bytes of scales land in words 1 to 3: sixteen low nibbles, and then their top two bits.
    column.read(offsetof(block_q3_K, scales) - 4, scales);
    MOLACE_UNROLL
    for (int i = 0; i < 4; i++) {
      const auto low = Isa::bits(scales[1 + i % 2], i / 2 * 4, kNibbles);
      const auto sixBits = Isa::add(low, Isa::bits(scales[3], 2 * i - 4, 0x30303030));
      // Adding 96 and flipping the sign bit takes 32 from each byte, with no borrow from the next.
      multipliers[i] = Isa::flip(Isa::add(sixBits, Isa::spread(0x60606060)), Isa::spread(kSignBits));
    }
    group.scale = column.half(offsetof(block_q3_K, d));

    MOLACE_UNROLL
    for (int i = 0; i < kPieces; i++) {
      const int block = i % kBlocks, at = i / kBlocks * kPiece;
      if (block == 0) column.read(offsetof(block_q3_K, hmask) + at, hmask);
      if (block % 4 == 0) column.read(offsetof(block_q3_K, qs) + 8 * block + at, qs);
      const auto quants = [&](int j) {
        return Isa::add(Isa::bits(qs[j], block % 4 * 2, 0x03030303),
                        Isa::bits(hmask[j], block - 2, 0x04040404));
      };
      const int piece = (kBlock * block + at) / kPiece;
      visit(piece, quants, Isa::multiplier(multipliers[piece / 4], piece % 4));
    }
  }
};

// Q4_K and Q5_K. Each 32 bytes of qs hold two blocks, and bit b of qh's bytes is the fifth bit in block b.
template <class Stored, int kPiece>
struct WithMins : Layout<Stored, 0, kPiece> {
  template <class Isa, template <class> class Column, class Visit>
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
    group.scale = Isa::halves(head[0], 0);
    group.minusMinScale = Isa::multiply(Isa::halves(head[0], 16), Isa::spread(-1.0f));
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
  template <class Isa, template <class> class Column, class Visit>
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
    case GGML_TYPE_IQ4_NL:
      return visit(IQ4_NL<Isa::kBytes>{}), true;
    case GGML_TYPE_IQ4_XS:
      return visit(IQ4_XS<Isa::kBytes>{}), true;
    case GGML_TYPE_MXFP4:
      return visit(MXFP4{}), true;
    case GGML_TYPE_Q3_K:
      return visit(Q3_K{}), true;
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
