#include "interleavings.h"

#include <cstring>
#include <set>

#include "graph-cut.h"

#ifndef _WIN32
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace molace {
namespace {

// Only pages of the model's file may go, as those come back if anything reads them. Windows drops them by
// itself.
void releaseMapped([[maybe_unused]] const ggml_tensor* weights) {
#ifndef _WIN32
  if (std::strcmp(ggml_backend_buffer_name(weights->buffer), "CPU_Mapped") != 0) return;
  const uintptr_t page = sysconf(_SC_PAGESIZE), data = reinterpret_cast<uintptr_t>(weights->data);
  const uintptr_t begin = GGML_PAD(data, page), end = (data + ggml_nbytes(weights)) / page * page;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_DONTNEED);
#endif
}

bool lacksOne(const ggml_tensor* weights) {
  return isWeight(weights) && ggml_backend_buffer_is_host(weights->buffer) &&
         ggml_is_quantized(weights->type) && !weights->view_src && !weights->extra;
}

size_t bytesFor(const ggml_tensor* weights) { return Interleaving::bytesPerMatrix(weights) * weights->ne[2]; }

}  // namespace

void Interleavings::attach(ggml_cgraph* graph) {
  std::set<ggml_tensor*> matrices;
  size_t bytes = 0;
  for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
    const ggml_tensor* node = ggml_graph_node(graph, i);
    const bool multiplies = node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID;
    if (multiplies && lacksOne(node->src[0]) && matrices.insert(node->src[0]).second)
      bytes += bytesFor(node->src[0]);
  }
  if (matrices.empty()) return;

  ggml_backend_buffer_ptr buffer(ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), bytes));
  if (!buffer) return;
  char* next = static_cast<char*>(ggml_backend_buffer_get_base(buffer.get()));
  buffers_.push_back(std::move(buffer));
  for (ggml_tensor* weights : matrices) {
    weights->extra = &attached_.emplace_back(Interleaving{next, releaseMapped});
    next += bytesFor(weights);
  }
}

}  // namespace molace
