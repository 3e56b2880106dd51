// The row loop takes a tile of weight rows at a time, one in each lane. A column reads one group of every
// lane's row, by offsets into the blocks as a model's file stores them.
#pragma once

#include <algorithm>
#include <cstddef>

#include "ggml.h"
#include "isa.h"

namespace molace {

// Reads the rows as they lie in the file. Gathering them into lanes is half of the work for a single token.
template <class Isa>
struct FileColumn {
  const char* first;   // in the tile's first row
  const size_t* rows;  // bytes from there, for each lane
  int blocks;          // fewer than a group has, at the end of a row that groups don't divide

  void skip(size_t bytes) { first += bytes; }

  // Lane i of out[j] becomes the j-th 32-bit word from `offset` on, in row i. They come in fours.
  template <int kVectors>
  MOLACE_INLINE void read(size_t offset, typename Isa::Int (&out)[kVectors]) const {
    for (int i = 0; i < kVectors; i += 4)
      Isa::gather([&](int lane) { return first + offset + 4 * i + rows[lane]; }, out + i);
  }

  // A 16-bit float.
  MOLACE_INLINE typename Isa::Float half(size_t offset) const {
    return Isa::gatherHalves([&](int lane) { return first + offset + rows[lane]; });
  }

  // In each lane's lowest byte. The others hold anything.
  MOLACE_INLINE typename Isa::Int byte(size_t offset) const {
    typename Isa::Int words[4];
    read(offset, words);
    return words[0];
  }
};

// Reads the same from a copy made by interleave().
template <class Isa>
struct InterleavedColumn {
  const char* first;
  int blocks;

  void skip(size_t bytes) { first = at(bytes); }

  template <int kVectors>
  MOLACE_INLINE void read(size_t offset, typename Isa::Int (&out)[kVectors]) const {
    MOLACE_UNROLL
    for (int i = 0; i < kVectors; i++) out[i] = numberAt<typename Isa::Int>(at(offset), i);
  }

  MOLACE_INLINE typename Isa::Float half(size_t offset) const { return Isa::loadHalves(at(offset)); }
  MOLACE_INLINE typename Isa::Int byte(size_t offset) const { return Isa::loadBytes(at(offset)); }

 private:
  const char* at(size_t offset) const { return first + offset * Isa::kLanes; }
};

// Copies a tile so that each field of a block lies beside the same field of the other rows. The fields are
// 32-bit words, and a scale of one or two bytes, which small blocks have first and large ones last. Lanes
// past `rowCount` repeat a row.
template <int kLanes>
void interleave(ggml_type type, const char* rows, size_t rowBytes, int64_t rowCount, char* tile) {
  const size_t blockBytes = ggml_type_size(type), wordBytes = blockBytes / 4 * 4, scaleBytes = blockBytes % 4;
  const bool scaleFirst = ggml_blck_size(type) == 32;
  const size_t firstWord = scaleFirst ? scaleBytes : 0, scale = scaleFirst ? 0 : wordBytes;
  for (int lane = 0; lane < kLanes; lane++) {
    const char* row = rows + std::min<int64_t>(lane, rowCount - 1) * rowBytes;
    const auto copy = [&](size_t offset, size_t size) {
      std::memcpy(tile + offset * kLanes + lane * size, row + offset, size);
    };
    for (size_t block = 0; block < rowBytes; block += blockBytes) {
      if (scaleBytes == 1) copy(block + scale, 1);
      if (scaleBytes == 2) copy(block + scale, 2);
      for (size_t word = 0; word < wordBytes; word += 4) copy(block + firstWord + word, 4);
    }
  }
}

}  // namespace molace
