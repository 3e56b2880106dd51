#include "graph-cut.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <unordered_set>

#include "ggml-impl.h"

namespace molace {
namespace {

using Tensors = std::unordered_set<const ggml_tensor*>;

ggml_tensor** findOutput(ggml_cgraph* graph, int block) {
  ggml_tensor** end = graph->nodes + graph->n_nodes;
  ggml_tensor** found = std::find_if(graph->nodes, end, [&](auto* node) { return blockOf(node) == block; });
  return found == end ? nullptr : found;
}

// Before a graph is allocated, only the weights and the cache have buffers.
bool writesCache(const ggml_tensor* node) {
  return node->view_src && node->view_src->buffer && !ggml_op_is_empty(node->op);
}

Tensors computedFromWeights(const ggml_cgraph* graph) {
  Tensors found;
  for (int i = 0; i < graph->n_nodes; i++) {
    for (const ggml_tensor* source : graph->nodes[i]->src) {
      if (source && (isWeight(source) || found.count(source))) found.insert(graph->nodes[i]);
    }
  }
  return found;
}

// Of the nodes before `start`, keeps only what later ones read, such as a cache that two blocks share, and
// the cache's own housekeeping, which involves no weights. In most architectures that is next to nothing.
void dropUnneeded(ggml_cgraph* graph, int start) {
  const Tensors fromWeights = computedFromWeights(graph);
  Tensors read;
  for (int i = graph->n_nodes - 1; i >= 0; i--) {
    ggml_tensor*& node = graph->nodes[i];
    const bool neededInCache = writesCache(node) && (read.count(node->view_src) || !fromWeights.count(node));
    if (i == start || (i < start && !read.count(node) && !neededInCache)) {
      node = nullptr;
    } else {
      read.insert(std::begin(node->src), std::end(node->src));
    }
  }
  graph->n_nodes = std::remove(graph->nodes, graph->nodes + graph->n_nodes, nullptr) - graph->nodes;
}

}  // namespace

bool isWeight(const ggml_tensor* tensor) {
  return tensor->buffer && ggml_backend_buffer_get_usage(tensor->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

int blockOf(const ggml_tensor* node) {
  if (std::strncmp(node->name, "l_out-", 6) != 0) return -1;
  char* end;
  const long index = std::strtol(node->name + 6, &end, 10);
  return *end == '\0' ? static_cast<int>(index) : -1;
}

bool endGraphAt(ggml_cgraph* graph, int block) {
  ggml_tensor** output = findOutput(graph, block);
  if (output) graph->n_nodes = output - graph->nodes + 1;
  return output;
}

bool startGraphAfter(ggml_cgraph* graph, int block, ggml_backend_buffer_t given, int64_t count) {
  ggml_tensor** place = findOutput(graph, block);
  if (!place) return false;
  ggml_tensor* output = *place;
  if (output->type != GGML_TYPE_F32 || !ggml_is_contiguous(output) || output->view_src ||
      ggml_nelements(output) != count) {
    return false;
  }
  output->op = GGML_OP_NONE;
  std::fill(std::begin(output->src), std::end(output->src), nullptr);
  output->buffer = given;
  output->data = ggml_backend_buffer_get_base(given);
  ggml_set_input(output);
  graph->leafs[graph->n_leafs++] = output;
  dropUnneeded(graph, place - graph->nodes);
  return true;
}

}  // namespace molace
