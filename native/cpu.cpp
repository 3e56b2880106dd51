#include "cpu.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace molace {
namespace {

ggml_backend_dev_t device() { return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU); }

// The CPU back end is a module, so its functions are found by name.
#define CPU_FUNCTION(type, name)     \
  reinterpret_cast<decltype(type)*>( \
      ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device()), name))

}  // namespace

ggml_backend_ptr cpuBackend(int threads) {
  ggml_backend_ptr backend(ggml_backend_dev_init(device(), nullptr));
  CPU_FUNCTION(ggml_backend_cpu_set_n_threads, "ggml_backend_set_n_threads")(backend.get(), threads);
  return backend;
}

Cpu::Cpu(int threads) : backend_(cpuBackend(threads)) {
  auto params = ggml_threadpool_params_default(threads);
  pool = CPU_FUNCTION(ggml_threadpool_new, "ggml_threadpool_new")(&params);
  CPU_FUNCTION(ggml_backend_cpu_set_threadpool, "ggml_backend_cpu_set_threadpool")(backend_.get(), pool);
}

Cpu::~Cpu() {
  backend_.reset();
  CPU_FUNCTION(ggml_threadpool_free, "ggml_threadpool_free")(pool);
}

std::vector<float> Cpu::softmax(const std::vector<Row>& rows, int64_t length) {
  if (rows.empty()) return {};
  const size_t nodes = 2 * rows.size();
  const ggml_context_ptr memory(
      ggml_init({nodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(nodes, false), nullptr, true}));
  ggml_cgraph* graph = ggml_new_graph_custom(memory.get(), nodes, false);

  // Rows that are adjacent on both sides form one node, whose rows ggml spreads over its threads.
  for (size_t first = 0, end = 1; first < rows.size(); first = end++) {
    while (end < rows.size() && rows[end].logits == rows[end - 1].logits + length &&
           rows[end].probabilities == rows[end - 1].probabilities + length) {
      end++;
    }
    ggml_tensor* logits = ggml_new_tensor_2d(memory.get(), GGML_TYPE_F32, length, end - first);
    ggml_tensor* probabilities = ggml_soft_max(memory.get(), logits);
    logits->data = rows[first].logits;
    probabilities->data = rows[first].probabilities;
    ggml_build_forward_expand(graph, probabilities);
  }
  if (ggml_backend_graph_compute(backend_.get(), graph) != GGML_STATUS_SUCCESS) {
    throw std::runtime_error("Out of memory in the softmax");
  }

  // log Σ exp = logit − log p for any token, and some token is likely enough for that to be precise.
  std::vector<float> logSums;
  for (const auto [logits, probabilities] : rows) {
    const float* p =
        std::find_if(probabilities, probabilities + length, [&](float x) { return x > 0.5f / length; });
    logSums.push_back(p == probabilities + length ? NAN : logits[p - probabilities] - std::log(*p));
  }
  return logSums;
}

}  // namespace molace
