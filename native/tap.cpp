#include "tap.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "ggml-backend.h"
#include "graph-cut.h"

namespace molace {
namespace {

constexpr int kUnusable = 2;  // visits: anything but one is an error

}  // namespace

bool Tap::callback(ggml_tensor* node, bool ask, void* data) {
  Tap& tap = *static_cast<Tap*>(data);
  if (ask) return tap.wants(node);
  tap.visit(node, blockOf(node));
  return true;
}

bool Tap::wants(ggml_tensor* node) {
  if (node->op == GGML_OP_FLASH_ATTN_EXT && node->buffer && ggml_backend_buffer_is_host(node->buffer)) {
    node->extra = &twins;
  }
  return layers.count(blockOf(node));
}

void Tap::visit(ggml_tensor* node, int index) {
  Layer& layer = layers[index];
  const int64_t rows = outputOf.size();
  const int64_t outputs = rows - std::count(outputOf.begin(), outputOf.end(), -1);
  const int64_t present = ggml_nrows(node);
  if (layer.visits++ > 0 || node->type != GGML_TYPE_F32 || node->ne[0] != width ||
      !ggml_is_contiguous(node) || (present != rows && present != outputs)) {
    layer.visits = kUnusable;
    return;
  }

  stream_.resize(present * width);
  ggml_backend_tensor_get(node, stream_.data(), 0, ggml_nbytes(node));
  const auto find = [&](int row) -> float* {
    const int place =
        present == rows ? row : outputOf[row];  // the last block keeps only the rows with logits
    if (place < 0) layer.visits = kUnusable;
    return place < 0 ? nullptr : stream_.data() + place * width;
  };

  for (const Read& read : layer.reads) {
    for (int i = 0; i < read.count; i++) {
      if (const float* h = find(read.row + i)) std::copy_n(h, width, read.into + i * width);
    }
  }
  for (const auto& [row, alpha, direction] : layer.additions) {
    float* h = find(row);
    for (int i = 0; h && i < width; i++) h[i] += alpha * direction[i];
    twins.leader[row] = row;
  }
  if (!layer.additions.empty()) ggml_backend_tensor_set(node, stream_.data(), 0, ggml_nbytes(node));
}

void Tap::verify() const {
  for (const auto& [index, layer] : layers) {
    if (layer.visits == 1) continue;
    throw std::runtime_error(
        "the output of block " + std::to_string(index) +
        (layer.visits == 0 ? " is not exposed" : " does not hold one row for each token"));
  }
}

}  // namespace molace
