// Up to the steered layer a request's experts are the same row. This computes each such row once, with
// whichever kernel ggml would use, so it serves every CPU and every type of weight.
#include <algorithm>
#include <cstring>

#include "kernels.h"
#include "twins.h"

namespace molace {
namespace {

// Which sources of a node have a slice per token, and along which dimension. The first decides sameness.
struct TokenAxes {
  struct {
    int source, dimension;
  } inputs[3];
  int inputCount;
  int output;
};

constexpr TokenAxes kProductAxes = {{{1, 1}}, 1, 1};
constexpr TokenAxes kRoutedAxes = {{{1, 2}, {2, 1}}, 2, 2};
constexpr TokenAxes kAttentionAxes = {{{0, 3}, {3, 3}, {5, 1}}, 3, 3};

bool endsAt(const ggml_tensor* tensor, int dimension, int64_t rows) {
  return tensor && tensor->ne[dimension] == rows && ggml_n_dims(tensor) == dimension + 1;
}

const TokenAxes* axesOf(const ggml_tensor* node) {
  const TokenAxes* axes = node->op == GGML_OP_MUL_MAT          ? &kProductAxes
                          : node->op == GGML_OP_MUL_MAT_ID     ? &kRoutedAxes
                          : node->op == GGML_OP_FLASH_ATTN_EXT ? &kAttentionAxes
                                                               : nullptr;
  if (!axes) return nullptr;
  const int64_t rows = node->ne[axes->output];
  if (rows < 2 || rows > kMaxSharedRows || !endsAt(node, axes->output, rows) || !ggml_is_contiguous(node)) {
    return nullptr;
  }
  for (int i = 0; i < axes->inputCount; i++) {
    if (!endsAt(node->src[axes->inputs[i].source], axes->inputs[i].dimension, rows)) return nullptr;
  }
  return axes;
}

ggml_tensor resized(ggml_tensor tensor, int dimension, int64_t rows, size_t stride) {
  tensor.ne[dimension] = rows;
  tensor.nb[dimension] = stride;
  for (int d = dimension + 1; d < GGML_MAX_DIMS; d++) tensor.nb[d] = rows * stride;
  return tensor;
}

size_t sliceBytes(const ggml_tensor* tensor, int dimension) {
  const ggml_tensor slice = resized(*tensor, dimension, 1, tensor->nb[dimension]);
  return ggml_nbytes(&slice);
}

char* slice(const ggml_tensor* tensor, int dimension, int row) {
  return static_cast<char*>(tensor->data) + row * tensor->nb[dimension];
}

bool repeatsPrevious(const ggml_tensor* node, const TokenAxes& axes, int row) {
  int compared = axes.inputCount;
  if (node->op == GGML_OP_FLASH_ATTN_EXT) {
    const auto* twins = static_cast<const Twins*>(node->extra);
    if (!twins || static_cast<int64_t>(twins->leader.size()) != node->ne[axes.output]) return false;
    if (twins->leader[row] != twins->leader[row - 1]) return false;
    compared = 1;
  }
  return std::all_of(axes.inputs, axes.inputs + compared, [&](auto input) {
    const ggml_tensor* source = node->src[input.source];
    return std::memcmp(slice(source, input.dimension, row), slice(source, input.dimension, row - 1),
                       sliceBytes(source, input.dimension)) == 0;
  });
}

}  // namespace

size_t trunkScratch(const ggml_tensor* node) {
  const TokenAxes* axes = axesOf(node);
  size_t bytes = 0;
  for (int i = 0; axes && i < axes->inputCount; i++) {
    bytes +=
        node->ne[axes->output] * sliceBytes(node->src[axes->inputs[i].source], axes->inputs[i].dimension);
    bytes += kCacheLine;
  }
  return bytes;
}

bool shareTrunk(ggml_compute_params params, ggml_tensor* node, molace_forward forward) {
  const TokenAxes* axes = axesOf(node);
  if (!axes) return false;

  const int rows = static_cast<int>(node->ne[axes->output]);
  int distinctRow[kMaxSharedRows], slotOf[kMaxSharedRows], distinct = 0;
  for (int row = 0; row < rows; row++) {
    if (row == 0 || !repeatsPrevious(node, *axes, row)) distinctRow[distinct++] = row;
    slotOf[row] = distinct - 1;
  }
  if (distinct == rows) return false;

  ggml_tensor compact = resized(*node, axes->output, distinct, node->nb[axes->output]);
  compact.extra = nullptr;
  ggml_tensor sources[3];
  for (int i = 0; i < axes->inputCount; i++) {
    const auto [source, dimension] = axes->inputs[i];
    const size_t bytes = sliceBytes(node->src[source], dimension);
    sources[i] = resized(*node->src[source], dimension, distinct, bytes);
    compact.src[source] = &sources[i];
    if (distinct == 1) continue;
    sources[i].data = takeScratch<char>(params, distinct * bytes);
    for (int slot = params.ith; slot < distinct; slot += params.nth) {
      std::memcpy(slice(&sources[i], dimension, slot), slice(node->src[source], dimension, distinctRow[slot]),
                  bytes);
    }
  }
  if (distinct > 1) ggml_barrier(params.threadpool);

  forward(&params, &compact);
  ggml_barrier(params.threadpool);

  // The results lie in the first rows. Spreading them from the last row down overwrites none too early.
  const size_t bytes = node->nb[axes->output];
  const size_t begin = bytes * params.ith / params.nth, end = bytes * (params.ith + 1) / params.nth;
  for (int row = rows - 1; row > slotOf[row]; row--) {
    std::memcpy(slice(node, axes->output, row) + begin, slice(node, axes->output, slotOf[row]) + begin,
                end - begin);
  }
  return true;
}

}  // namespace molace
