// The few-row product: each group of weights is read and unpacked once, then met by every activation row.
//
// A lane adds up its row's products in whole numbers, and scales them in one fixed order. So an output
// doesn't depend on how many rows are multiplied at once.
#pragma once

#include "activations.h"
#include "columns.h"

namespace molace {

constexpr int kRowBlock = 64;  // activation rows that share one unpacking
constexpr int kInStep = 8;     // of those, how many have their sums in registers at once
// How far ahead interleaved weights are fetched. The file's form is read across a tile, so a whole tile
// ahead.
constexpr size_t kBytesAhead = 8192;

inline int64_t dividedUp(int64_t count, int64_t size) { return (count + size - 1) / size; }
// Rows are taken in as few turns as `most` allows, and those of nearly equal size: 9 are 5 and 4.
inline int nextTurn(int rows, int most) {
  return rows > 0 ? static_cast<int>(dividedUp(rows, dividedUp(rows, most))) : 0;
}
inline int64_t groupCount(int64_t width) { return dividedUp(width, kGroup); }
inline int blocksIn(int64_t group, int64_t width) {
  return static_cast<int>(std::min<int64_t>(kBlocks, width / kBlock - group * kBlocks));
}

struct Product {
  const char* weights;
  bool interleaved;
  size_t weightStride;  // a weight row's bytes
  int64_t width;
  int64_t firstRow;  // among the packed activations
  int64_t rows;
  float* const* outputs;  // one for each of those rows
};

// Group g of row r is at g · rows + r.
template <class Format>
struct Activations {
  const Packed<Format>* groups;
  int64_t rows;
};

// Adds one group of weights · x[r] to totals[r]. The rows advance in step, so no product waits for another.
template <class Isa, class Format, int kRows>
class Sums {
  using Int = typename Isa::Int;
  using Float = typename Isa::Float;

 public:
  Sums(const Packed<Format>* x, Float* totals) : x_(x), totals_(totals) {
    eachRow([&](int r) { products_[r] = Isa::spread(0); });
  }

  template <class Quants, class Factor>
  MOLACE_INLINE void add(int piece, Quants quants, Factor factor) {
    Int sums[kRows];
    eachRow([&](int r) { sums[r] = Isa::spread(Format::kZero ? x_[r].sums[piece] : 0); });
    MOLACE_UNROLL
    for (int j = 0; j < Format::kVectors; j++) {
      const Int w = quants(j);
      eachRow([&](int r) { sums[r] = Isa::dot(sums[r], w, x_[r].quants + piece * Format::kPiece, j); });
    }
    eachRow([&](int r) {
      if constexpr (Format::kGrouped) {
        products_[r] = Isa::add(products_[r], Isa::scale(sums[r], factor));
      } else {
        const Float sum =
            Isa::multiply(Isa::toFloat(Format::kWidened ? sums[r] : Isa::widen(sums[r])), factor);
        totals_[r] = Isa::multiplyAdd(sum, Isa::spread(x_[r].scales[piece]), totals_[r]);
      }
    });
  }

  // Has the sums so far computed here. GCC would put them all off, and issue a group's prefetches in one
  // burst.
  MOLACE_INLINE void catchUp() {
    eachRow([&](int r) { Format::kGrouped ? Isa::keep(products_[r]) : Isa::keep(totals_[r]); });
  }

  void finish(const GroupScales<Isa>& group) {
    eachRow([&](int r) {
      if constexpr (Format::kGrouped) {
        Float sum = Isa::multiply(Isa::toFloat(products_[r]), group.scale);
        if constexpr (Format::kHasMins)
          sum = Isa::multiplyAdd(minsOf(group, x_[r]), group.minusMinScale, sum);
        totals_[r] = Isa::multiplyAdd(sum, Isa::spread(x_[r].scales[0]), totals_[r]);
      }
    });
  }

 private:
  template <class Work>
  MOLACE_INLINE static void eachRow(Work work) {
    MOLACE_UNROLL
    for (int r = 0; r < kRows; r++) work(r);
  }

  static Float minsOf(const GroupScales<Isa>& group, const Packed<Format>& x) {
    const auto pair = [&](int i) { return Isa::multiplyPairs(group.mins[i], Isa::spread(x.sums[i])); };
    return Isa::toFloat(Isa::add(Isa::add(pair(0), pair(1)), Isa::add(pair(2), pair(3))));
  }

  const Packed<Format>* x_;
  Float* totals_;
  Int products_[kRows];
};

// A tile is one stretch of memory, and `ahead` is a later part of that or the next, as long as a group of all
// lanes. Each piece of the group fetches its share.
template <class Isa, class Format>
MOLACE_INLINE inline void fetchShare(const char* ahead, int piece) {
  constexpr size_t kBytes = Isa::kLanes * Format::kGroupBytes / Format::kPieces;
  MOLACE_UNROLL
  for (size_t line = 0; line < kBytes; line += 64) Isa::prefetch(ahead + piece * kBytes + line);
}

// A group of weights, unpacked for several rows to meet.
template <class Isa, class Format>
struct Unpacked {
  typename Isa::Int quants[Format::kPieces][Format::kVectors];
  using FactorLane = std::conditional_t<Format::kGrouped, int32_t, float>;
  decltype(Isa::spread(FactorLane{})) factors[Format::kPieces];
  GroupScales<Isa> scales;
  int blocks;
  const char* ahead;  // to fetch meanwhile

  template <class Column>
  MOLACE_INLINE Unpacked(Column column, const char* ahead) : blocks(column.blocks), ahead(ahead) {
    const auto keep = [&](int piece, auto vector, auto factor) {
      MOLACE_UNROLL
      for (int j = 0; j < Format::kVectors; j++) quants[piece][j] = vector(j);
      factors[piece] = factor;
    };
    Format::unpack(column, keep, scales);
  }

  template <int kRows>
  [[gnu::flatten, gnu::noinline]] void meet(const Packed<Format>* x, typename Isa::Float* totals) const {
    Sums<Isa, Format, kRows> sums(x, totals);
    MOLACE_ROLLED
    for (int piece = 0; piece < (Format::kGrouped ? Format::kPieces : blocks); piece++) {
      fetchShare<Isa, Format>(ahead, piece);
      sums.add(piece, [&](int j) { return quants[piece][j]; }, factors[piece]);
    }
    sums.finish(scales);
  }

  template <int kRows = kInStep>
  void meetAll(const Packed<Format>* x, int rows, typename Isa::Float* totals) const {
    while (nextTurn(rows, kInStep) == kRows) {
      meet<kRows>(x, totals);
      rows -= kRows, x += kRows, totals += kRows;
    }
    if constexpr (kRows > 1) meetAll<kRows - 1>(x, rows, totals);
  }
};

// The outputs from `first` on, one in each lane as far as `end`, for a block of activation rows.
struct Tile {
  int64_t first, end, firstRow;
  int rows;
};

// kStreamed rows meet each piece of interleaved weights as it is unpacked. Where that is 0, any number of
// rows meet a group of either form once it has been.
template <class Isa, class Format, int kStreamed>
[[gnu::flatten, gnu::noinline]] void multiplyTile(const Product& p, Activations<Format> x, Tile tile) {
  const int outputs = static_cast<int>(std::min<int64_t>(Isa::kLanes, tile.end - tile.first));
  const char* weights = p.weights + tile.first * p.weightStride;
  size_t lanes[Isa::kLanes];
  for (int lane = 0; lane < Isa::kLanes; lane++) lanes[lane] = std::min(lane, outputs - 1) * p.weightStride;
  typename Isa::Float totals[kStreamed ? kStreamed : kRowBlock];
  const int rows = kStreamed ? kStreamed : tile.rows;
  std::fill_n(totals, rows, Isa::spread(0.0f));

  for (int64_t group = 0; group < groupCount(p.width); group++) {
    const int blocks = blocksIn(group, p.width);
    const InterleavedColumn<Isa> interleaved = {weights + group * Isa::kLanes * Format::kGroupBytes, blocks};
    const char* ahead = interleaved.first + (p.interleaved ? kBytesAhead : Isa::kLanes * p.weightStride);
    const Packed<Format>* first = x.groups + group * x.rows + p.firstRow + tile.firstRow;
    if constexpr (kStreamed > 0) {
      Sums<Isa, Format, kStreamed> sums(first, totals);
      GroupScales<Isa> scales;
      int done = 0;  // as pieces don't come in order
      const auto add = [&](int piece, auto quants, auto factor) MOLACE_INLINE {
        fetchShare<Isa, Format>(ahead, done++);
        sums.add(piece, quants, factor);
        sums.catchUp();
      };
      Format::unpack(interleaved, add, scales);
      sums.finish(scales);
    } else if (p.interleaved) {
      Unpacked<Isa, Format>(interleaved, ahead).meetAll(first, rows, totals);
    } else {
      const FileColumn<Isa> column = {weights + group * Format::kGroupBytes, lanes, blocks};
      Unpacked<Isa, Format>(column, ahead).meetAll(first, rows, totals);
    }
  }

  for (int r = 0; r < rows; r++) {
    float* into = p.outputs[tile.firstRow + r] + tile.first;
    // A copy of known size is one instruction.
    if (outputs == Isa::kLanes) {
      std::memcpy(into, totals + r, sizeof totals[r]);
    } else {
      std::memcpy(into, totals + r, outputs * sizeof(float));
    }
  }
}

// Streams the tile's rows in turns.
template <class Isa, class Format, int kRows = Isa::kMostStreamed>
void streamTile(const Product& p, Activations<Format> x, Tile tile) {
  for (; nextTurn(tile.rows, Isa::kMostStreamed) == kRows; tile.rows -= kRows, tile.firstRow += kRows)
    multiplyTile<Isa, Format, kRows>(p, x, tile);
  if constexpr (kRows > 1) streamTile<Isa, Format, kRows - 1>(p, x, tile);
}

// Computes outputs [begin, end) of every activation row. A tile starts at `begin`.
template <class Isa, class Format>
void multiply(const Product& p, Activations<Format> x, int64_t begin, int64_t end) {
  for (int64_t row = 0; row < p.rows; row += kRowBlock) {
    const int rows = static_cast<int>(std::min<int64_t>(kRowBlock, p.rows - row));
    const bool streams = p.interleaved && rows <= Isa::kMostStreamed * Isa::kStreamedTurns;
    for (Tile tile = {begin, end, row, rows}; tile.first < end; tile.first += Isa::kLanes)
      streams ? streamTile<Isa>(p, x, tile) : multiplyTile<Isa, Format, 0>(p, x, tile);
  }
}

}  // namespace molace
