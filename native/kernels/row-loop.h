// The few-row product: each group of weights is read and unpacked once, then met by every activation row.
//
// A lane adds up its row's products in whole numbers, and scales them in one fixed order. So an output
// doesn't depend on how many rows are multiplied at once.
#pragma once

#include "activations.h"

namespace molace {

constexpr int kRowBlock = 64;  // activation rows that share one unpacking
constexpr int kInStep = 8;     // of those, how many have their sums in registers at once

inline int64_t dividedUp(int64_t count, int64_t size) { return (count + size - 1) / size; }
inline int64_t groupCount(int64_t width) { return dividedUp(width, kGroup); }
inline int blocksIn(int64_t group, int64_t width) {
  return static_cast<int>(std::min<int64_t>(kBlocks, width / kBlock - group * kBlocks));
}

struct Product {
  const char* weights;
  size_t weightStride;  // bytes from one weight row to the next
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

  // Has the sums so far computed here. GCC would put them all off, and issue a group's prefetches in one burst.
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

// Adjacent outputs make the next tile one stretch of memory. `share` is one group's part of that, and each
// piece fetches some.
template <class Isa, class Format>
MOLACE_INLINE inline void fetchNextTile(const char* share, int piece) {
  constexpr size_t kBytes = Isa::kLanes * Format::kGroupBytes / Format::kPieces;
  MOLACE_UNROLL
  for (size_t line = 0; line < kBytes; line += 64) Isa::prefetchFar(share + piece * kBytes + line);
}

// Where each lane reads a long stretch of its own, each piece of a group fetches ahead for some of the lanes.
// The hardware would follow them by itself, but stalls wherever finding a page is slow.
template <class Isa, class Format>
MOLACE_INLINE inline void fetchAlongLanes(Column<Isa> column, int piece) {
  constexpr size_t kGroupsInFlight = 48, kMostBytes = 768;
  constexpr size_t kAhead = std::min(kMostBytes, kGroupsInFlight / Isa::kLanes * Format::kGroupBytes);
  const auto firstLaneOf = [](int piece) { return piece * Isa::kLanes / Format::kPieces; };
  for (int lane = firstLaneOf(piece); lane < firstLaneOf(piece + 1); lane++) {
    for (size_t line = 0; line < Format::kGroupBytes; line += 64)
      Isa::prefetch(column.first + column.rows[lane] + kAhead + line);
  }
}

// A group of weights, unpacked for several rows to meet.
template <class Isa, class Format>
struct Unpacked {
  typename Isa::Int quants[Format::kPieces][Format::kVectors];
  using FactorLane = std::conditional_t<Format::kGrouped, int32_t, float>;
  decltype(Isa::spread(FactorLane{})) factors[Format::kPieces];
  GroupScales<Isa> scales;
  int blocks;
  const char* ahead;  // a share of the next tile, to fetch meanwhile

  MOLACE_INLINE Unpacked(Column<Isa> column, const char* ahead) : blocks(column.blocks), ahead(ahead) {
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
      fetchNextTile<Isa, Format>(ahead, piece);
      sums.add(piece, [&](int j) { return quants[piece][j]; }, factors[piece]);
    }
    sums.finish(scales);
  }

  // Takes the rows in as few turns as kInStep allows, and those of nearly equal size: 9 are 5 and 4.
  template <int kRows = kInStep>
  void meetAll(const Packed<Format>* x, int rows, typename Isa::Float* totals) const {
    while (rows > 0 && dividedUp(rows, dividedUp(rows, kInStep)) == kRows) {
      meet<kRows>(x, totals);
      rows -= kRows, x += kRows, totals += kRows;
    }
    constexpr int kFewest = std::min(Isa::kMostStreamed + 1, kInStep / 2);
    if constexpr (kRows > kFewest) meetAll<kRows - 1>(x, rows, totals);
  }
};

// Lane i computes output `first + i · apart`. Lanes that would pass `end` repeat the last output.
struct Tile {
  int64_t first, apart, end;

  int64_t output(int lane) const { return std::min(first + lane * apart, end - 1); }
};

// A tile against a block of activation rows. kStreamed rows meet each piece as it is unpacked; where that is
// 0, any number of them meet a group once it has been.
template <class Isa, class Format, int kStreamed>
[[gnu::flatten]] void multiplyTile(const Product& p, Activations<Format> x, Tile tile, int64_t row,
                                   int rows) {
  size_t lanes[Isa::kLanes];
  for (int lane = 0; lane < Isa::kLanes; lane++) lanes[lane] = tile.output(lane) * p.weightStride;
  typename Isa::Float totals[kStreamed ? kStreamed : kRowBlock];
  if (kStreamed) rows = kStreamed;
  std::fill_n(totals, rows, Isa::spread(0.0f));

  for (int64_t group = 0; group < groupCount(p.width); group++) {
    const Column<Isa> column = {p.weights + group * Format::kGroupBytes, lanes, blocksIn(group, p.width)};
    const Packed<Format>* first = x.groups + group * x.rows + p.firstRow + row;
    const char* nextTile = p.weights + lanes[0] + Isa::kLanes * p.weightStride;
    const char* ahead = nextTile + group * Isa::kLanes * Format::kGroupBytes;
    if constexpr (kStreamed > 0) {
      Sums<Isa, Format, kStreamed> sums(first, totals);
      GroupScales<Isa> scales;
      int done = 0;  // as pieces don't come in order
      const auto add = [&](int piece, auto quants, auto factor) MOLACE_INLINE {
        Isa::kLanesApart ? fetchAlongLanes<Isa, Format>(column, done++) : fetchNextTile<Isa, Format>(ahead, done++);
        sums.add(piece, quants, factor);
        sums.catchUp();
      };
      Format::unpack(column, add, scales);
      sums.finish(scales);
    } else {
      Unpacked<Isa, Format>(column, ahead).meetAll(first, rows, totals);
    }
  }

  for (int r = 0; r < rows; r++) {
    float values[Isa::kLanes], *outputs = p.outputs[row + r];
    std::memcpy(values, totals + r, sizeof values);
    if (tile.apart == 1 && tile.first + Isa::kLanes <= tile.end) {
      std::memcpy(outputs + tile.first, values, sizeof values);
    } else {
      for (int lane = 0; lane < Isa::kLanes; lane++) outputs[tile.output(lane)] = values[lane];
    }
  }
}

// Computes outputs [begin, end) of a block of activation rows.
template <class Isa, class Format, int kStreamed = Isa::kMostStreamed>
void multiplyBlock(const Product& p, Activations<Format> x, int64_t begin, int64_t end, int64_t row, int rows) {
  if constexpr (kStreamed > 0) {
    if (rows != kStreamed) return multiplyBlock<Isa, Format, kStreamed - 1>(p, x, begin, end, row, rows);
  }
  const int64_t tiles = dividedUp(end - begin, Isa::kLanes);
  for (int64_t i = 0; i < tiles; i++) {
    const Tile apart = {begin + i, tiles, end}, adjacent = {begin + i * Isa::kLanes, 1, end};
    multiplyTile<Isa, Format, kStreamed>(p, x, kStreamed && Isa::kLanesApart ? apart : adjacent, row, rows);
  }
}

// The same for every activation row.
template <class Isa, class Format>
void multiply(const Product& p, Activations<Format> x, int64_t begin, int64_t end) {
  for (int64_t row = 0; row < p.rows; row += kRowBlock)
    multiplyBlock<Isa>(p, x, begin, end, row, static_cast<int>(std::min<int64_t>(kRowBlock, p.rows - row)));
}

}  // namespace molace
