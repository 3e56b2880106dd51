// Attention for rows that share most of their history: each cache cell is read once for a block of them.
//
// A row's history is cut into tiles by position. Threads take the tiles in turn, keep a running softmax for
// every query, and merge at the end. So a row's rounding doesn't depend on what else is in the batch, and a
// quantised model, which would amplify any difference, gives a request the same reply in any company.
#include "kernels.h"

#ifdef MOLACE_X86_KERNELS

#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ggml-impl.h"
#include "isa.h"
#include "vec.h"

namespace molace {
namespace {

constexpr int kCells = 16;      // read together
constexpr int kRows = 32;       // in a block, whose softmaxes must stay in cache
constexpr int kFewQueries = 2;  // up to which each converts a head's numbers for itself
constexpr int kMaxHeadSize = 512;
constexpr ggml_fp16_t kMasked = 0xFC00;  // −∞

// Up to kCells consecutive cells of one row's history.
struct Tile {
  const int32_t* cells;
  int count;

  int32_t operator[](int i) const { return cells[std::min(i, count - 1)]; }
  bool startsWith(const Tile& other) const {
    return other.count <= count && std::equal(other.cells, other.cells + other.count, cells);
  }
};

// The cells that each row attends to.
struct Histories {
  int32_t* cells;
  int64_t stride;
  int lengths[kRows];

  Tile tile(int row, int start) const {
    return {cells + row * stride + start, std::clamp(lengths[row] - start, 0, kCells)};
  }
};

// One query's softmax so far is 8 lanes of the largest score, 8 lanes that add up to Σ exp(score − largest),
// and then Σ exp(score − largest) · value.
constexpr int kTotal = 8, kValues = 16;

// A node's block of rows from `first` on.
struct Attention {
  const ggml_tensor *q, *k, *v, *mask, *sinks, *cellLists;
  int first, rows, heads, keySize, valueSize;

  explicit Attention(const ggml_tensor* node, int first = 0)
      : q(node->src[0]),
        k(node->src[1]),
        v(node->src[2]),
        mask(node->src[3]),
        sinks(node->src[4]),
        cellLists(node->src[5]),
        first(first),
        rows(std::min<int>(kRows, q->ne[1] * q->ne[3] - first)),
        heads(q->ne[2]),
        keySize(k->ne[0]),
        valueSize(v->ne[0]) {}

  size_t stateSize() const { return kValues + valueSize; }
  size_t listsPerThread() const { return rows * cellLists->ne[0]; }
  size_t statesPerThread() const { return GGML_PAD(rows * heads * stateSize(), kCacheLine); }

  int sliceOf(int row) const { return (first + row) / q->ne[1]; }

  template <class T>
  const T* rowOf(const ggml_tensor* tensor, int row) const {
    const size_t offset = (first + row) % q->ne[1] * tensor->nb[1] + sliceOf(row) * tensor->nb[3];
    return reinterpret_cast<const T*>(static_cast<const char*>(tensor->data) + offset);
  }
};

bool supports(const ggml_tensor* node) {
  if (node->op != GGML_OP_FLASH_ATTN_EXT) return false;
  const Attention a(node);
  const bool hasBiasOrCap = ggml_get_op_params_f32(node, 1) != 0 || ggml_get_op_params_f32(node, 2) != 0;
  return a.cellLists && a.mask && !a.sinks && !hasBiasOrCap && a.mask->ne[2] == 1 &&
         a.mask->ne[3] == a.q->ne[3] && a.q->type == GGML_TYPE_F32 && a.k->type == GGML_TYPE_F16 &&
         a.v->type == GGML_TYPE_F16 && a.k->ne[2] == a.v->ne[2] && a.keySize % 8 == 0 &&
         a.valueSize % 8 == 0 && std::max(a.keySize, a.valueSize) <= kMaxHeadSize;
}

// Returns false if the mask holds a bias.
bool listCells(const Attention& a, Histories& histories) {
  for (int row = 0; row < a.rows; row++) {
    const auto* mask = a.rowOf<ggml_fp16_t>(a.mask, row);
    const auto* list =
        static_cast<const int32_t*>(a.cellLists->data) + a.sliceOf(row) * a.cellLists->nb[1] / 4;
    int length = 0;
    for (int64_t i = 0; i < histories.stride; i++) {
      if (mask[i] == kMasked) continue;
      if (mask[i] != 0) return false;
      histories.cells[row * histories.stride + length++] = list[i];
    }
    histories.lengths[row] = length;
  }
  return true;
}

const char* headOf(const ggml_tensor* cache, int64_t cell, int head) {
  return static_cast<const char*>(cache->data) + cell * cache->nb[1] + head * cache->nb[2];
}

// Brings a tile into the CPU's cache in memory order, which is several times quicker than head by head. Hints
// to fetch it are not enough: a first tile has had none, and some CPUs drop them.
void touch(const ggml_tensor* cache, Tile tile) {
  for (int c = 0; c < tile.count; c++) {
    for (int head = 0; head < cache->ne[2]; head++) {
      const volatile char* bytes = headOf(cache, tile[c], head);
      for (int line = 0; line < 2 * cache->ne[0]; line += kCacheLine) (void)+bytes[line];
    }
  }
}

// Fetches one head's share of the next tile, in memory order.
MOLACE_INLINE inline void fetchShare(const ggml_tensor* cache, Tile next, int head) {
  const int size = cache->ne[0], heads = cache->ne[2];
  int aheadCell = head * kCells / heads, aheadHead = head * kCells % heads;
  for (int c = 0; c < kCells; c++) {
    const char* ahead = headOf(cache, next[aheadCell], aheadHead);
    if (++aheadHead == heads) aheadHead = 0, aheadCell++;
    for (int line = 0; line < 2 * size; line += kCacheLine) _mm_prefetch(ahead + line, _MM_HINT_T1);
  }
}

// One head of a tile, as the cache has it. at(c, i) is eight of cell c's numbers, from the i-th on.
struct Stored {
  const char* cells[kCells];

  Stored(const ggml_tensor* cache, Tile tile, int head) {
    for (int c = 0; c < kCells; c++) cells[c] = headOf(cache, tile[c], head);
  }
  __m256 at(int c, int i) const {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(cells[c] + 2 * i)));
  }
};

// The same in floats, which pays where several queries read it.
struct Widened {
  alignas(32) float numbers[kCells * kMaxHeadSize];
  int size;

  Widened(const Stored& stored, int size) : size(size) {
    for (int c = 0; c < kCells; c++) {
      for (int i = 0; i < size; i += 8) _mm256_store_ps(numbers + c * size + i, stored.at(c, i));
    }
  }
  __m256 at(int c, int i) const { return _mm256_load_ps(numbers + c * size + i); }
};

// Every lane becomes the largest.
__m256 spreadMax(__m256 x) {
  x = _mm256_max_ps(x, _mm256_permute2f128_ps(x, x, 1));
  x = _mm256_max_ps(x, _mm256_permute_ps(x, 0x4E));
  return _mm256_max_ps(x, _mm256_permute_ps(x, 0xB1));
}

// Lane i of the result is the sum of vector(i)'s lanes.
template <class Vector>
__m256 sumEach(Vector vector) {
  const auto four = [&](int i) {
    return _mm256_hadd_ps(_mm256_hadd_ps(vector(i), vector(i + 1)),
                          _mm256_hadd_ps(vector(i + 2), vector(i + 3)));
  };
  const __m256 low = four(0), high = four(4);
  return _mm256_add_ps(_mm256_permute2f128_ps(low, high, 0x20), _mm256_permute2f128_ps(low, high, 0x31));
}

template <class Head>
__m256 scoreEight(const float* query, const Head& keys, int firstCell, int size) {
  __m256 sums[8] = {};
  for (int i = 0; i < size; i += 8) {
    const __m256 x = _mm256_loadu_ps(query + i);
    for (int c = 0; c < 8; c++) sums[c] = _mm256_fmadd_ps(x, keys.at(firstCell + c, i), sums[c]);
  }
  return sumEach([&](int c) { return sums[c]; });
}

template <int kVectors, class Head>
void addValues(const float* shares, const Head& values, int first, float* totals) {
  __m256 sums[kVectors];
  for (int i = 0; i < kVectors; i++) sums[i] = _mm256_load_ps(totals + 8 * i);
  for (int c = 0; c < kCells; c++) {
    const __m256 share = _mm256_set1_ps(shares[c]);
    for (int i = 0; i < kVectors; i++) {
      sums[i] = _mm256_fmadd_ps(share, values.at(c, first + 8 * i), sums[i]);
    }
  }
  for (int i = 0; i < kVectors; i++) _mm256_store_ps(totals + 8 * i, sums[i]);
}

// ggml's vector exponential has the width of the build's instruction set.
void exponentiate(float* x) {
#if defined(__AVX512F__) && defined(__AVX512DQ__)
  _mm512_storeu_ps(x, ggml_v_expf(_mm512_loadu_ps(x)));
#else
  for (int i = 0; i < kCells; i += 8) _mm256_storeu_ps(x + i, ggml_v_expf(_mm256_loadu_ps(x + i)));
#endif
}

// Folds a tile of cells into one query's softmax. `hidden` is −∞ for the cells that it may not see.
template <class Head>
void attend(const Attention& a, float scale, const float* query, const float* hidden, const Head& keys,
            const Head& values, float* state) {
  __m256 scores[2];
  for (int i = 0; i < 2; i++) {
    scores[i] = _mm256_fmadd_ps(scoreEight(query, keys, 8 * i, a.keySize), _mm256_set1_ps(scale),
                                _mm256_load_ps(hidden + 8 * i));
  }
  __m256 largest = _mm256_load_ps(state);
  const __m256 highest = _mm256_max_ps(scores[0], scores[1]);
  if (_mm256_movemask_ps(_mm256_cmp_ps(highest, largest, _CMP_GT_OQ))) {
    largest = spreadMax(highest);
    ggml_vec_scale_f32(a.stateSize() - kTotal, state + kTotal,
                       std::exp(state[0] - _mm256_cvtss_f32(largest)));
    _mm256_store_ps(state, largest);
  }

  alignas(64) float shares[kCells];
  for (int i = 0; i < 2; i++) _mm256_store_ps(shares + 8 * i, _mm256_sub_ps(scores[i], largest));
  exponentiate(shares);
  for (int i = 0; i < 8; i++) state[kTotal + i] += shares[i] + shares[8 + i];
  int i = 0;
  for (; i + 64 <= a.valueSize; i += 64) addValues<8>(shares, values, i, state + kValues + i);
  for (; i < a.valueSize; i += 8) addValues<1>(shares, values, i, state + kValues + i);
}

// Folds one tile into the rows from `last` down for as long as they share it. Returns the row below those.
int attendTile(const Attention& a, float scale, const Histories& histories, int last, int start, int stride,
               float* states) {
  const Tile tile = histories.tile(last, start), following = histories.tile(last, start + stride);
  if (tile.count == 0) return last - 1;
  alignas(32) float hidden[kRows][kCells];
  struct {
    const char* query;
    float* state;
  } readers[kRows];
  int row = last, count = 0;
  for (; row >= 0 && tile.startsWith(histories.tile(row, start)); row--) {
    const int visible = histories.tile(row, start).count;
    for (int c = 0; c < kCells; c++) hidden[count][c] = c < visible ? 0 : -INFINITY;
    if (visible > 0) readers[count++] = {a.rowOf<char>(a.q, row), states + row * a.heads * a.stateSize()};
  }

  touch(a.k, tile);
  touch(a.v, tile);
  const int group = a.heads / a.k->ne[2];
  const Tile next = following.count > 0 ? following : tile;
  for (int cacheHead = 0; cacheHead < a.k->ne[2]; cacheHead++) {
    fetchShare(a.k, next, cacheHead);
    fetchShare(a.v, next, cacheHead);
    const auto attendAll = [&](const auto& keys, const auto& values) {
      for (int r = 0; r < count; r++) {
        for (int head = cacheHead * group; head < (cacheHead + 1) * group; head++) {
          attend(a, scale, reinterpret_cast<const float*>(readers[r].query + head * a.q->nb[2]), hidden[r],
                 keys, values, readers[r].state + head * a.stateSize());
        }
      }
    };
    const Stored keys(a.k, tile, cacheHead), values(a.v, tile, cacheHead);
    if (count * group <= kFewQueries) {
      attendAll(keys, values);
    } else {
      attendAll(Widened(keys, a.keySize), Widened(values, a.valueSize));
    }
  }
  return row;
}

void merge(const Attention& a, const float* state, int threads, float* output) {
  float largest = -INFINITY, total = 0;
  for (int t = 0; t < threads; t++) largest = std::max(largest, state[t * a.statesPerThread()]);
  std::fill_n(output, a.valueSize, 0.0f);
  for (int t = 0; t < threads; t++, state += a.statesPerThread()) {
    if (state[0] == -INFINITY) continue;
    const float factor = std::exp(state[0] - largest);
    for (int i = 0; i < 8; i++) total += factor * state[kTotal + i];
    ggml_vec_mad_f32(a.valueSize, output, state + kValues, factor);
  }
  if (total > 0) ggml_vec_scale_f32(a.valueSize, output, 1 / total);
}

// Returns false, with nothing written, if the mask holds a bias.
bool attendBlock(ggml_compute_params params, ggml_tensor* node, int first) {
  const Attention a(node, first);
  float* allStates = takeScratch<float>(params, params.nth * a.statesPerThread());
  int32_t* allLists = takeScratch<int32_t>(params, params.nth * a.listsPerThread());
  Histories histories = {allLists + params.ith * a.listsPerThread(), a.cellLists->ne[0], {}};
  if (!listCells(a, histories)) return false;

  const int queries = a.rows * a.heads;
  float* states = allStates + params.ith * a.statesPerThread();
  std::memset(states, 0, a.statesPerThread() * sizeof(float));
  for (int i = 0; i < queries; i++) std::fill_n(states + i * a.stateSize(), kTotal, -INFINITY);

  const int longest = *std::max_element(histories.lengths, histories.lengths + a.rows);
  const int stride = params.nth * kCells;
  for (int start = params.ith * kCells; start < longest; start += stride) {
    for (int row = a.rows - 1; row >= 0;)
      row = attendTile(a, ggml_get_op_params_f32(node, 0), histories, row, start, stride, states);
  }
  ggml_barrier(params.threadpool);

  float* output = static_cast<float*>(node->data) + size_t{1} * first * a.heads * a.valueSize;
  for (int i = queries * params.ith / params.nth; i < queries * (params.ith + 1) / params.nth; i++)
    merge(a, allStates + i * a.stateSize(), params.nth, output + i * a.valueSize);
  return true;
}

}  // namespace

size_t attentionScratch(int threads, const ggml_tensor* node) {
  if (!supports(node)) return 0;
  const Attention a(node);
  return threads * (a.statesPerThread() * sizeof(float) + a.listsPerThread() * sizeof(int32_t)) +
         2 * kCacheLine;
}

bool computeAttention(ggml_compute_params params, ggml_tensor* node) {
  if (!supports(node)) return false;
  const int rows = node->src[0]->ne[1] * node->src[0]->ne[3];
  for (int first = 0; first < rows; first += kRows) {
    const bool done = attendBlock(params, node, first);
    // The next block reuses the work buffer, and so would ggml's own kernel.
    if (!done || first + kRows < rows) ggml_barrier(params.threadpool);
    if (!done) return false;
  }
  return true;
}

}  // namespace molace

#else

size_t molace::attentionScratch(int, const ggml_tensor*) { return 0; }
bool molace::computeAttention(ggml_compute_params, ggml_tensor*) { return false; }

#endif
