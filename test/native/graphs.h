// Builds small ggml graphs from random numbers, and computes them with our kernels or with ggml's reference.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "ggml-cpp.h"
#include "ggml-cpu.h"

inline std::mt19937 generator(1);

inline ggml_tensor* randomized(ggml_tensor* tensor) {
  std::normal_distribution<float> normal(0.2f, 1);
  std::vector<float> values(ggml_nelements(tensor));
  for (size_t i = 0; i < values.size(); i++) values[i] = normal(generator) * (1 + i / 48 % 3);
  ggml_quantize_chunk(tensor->type, values.data(), tensor->data, 0, ggml_nrows(tensor), tensor->ne[0],
                      nullptr);
  return tensor;
}

inline ggml_context_ptr arena() { return ggml_context_ptr(ggml_init({size_t{32} << 20, nullptr, false})); }

inline std::vector<float> compute(ggml_context* memory, ggml_tensor* result, int threads, bool reference) {
  static const bool loaded = (ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr),
                              ggml_backend_load_all_from_path(BACKENDS), true);
  const auto device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  const auto find = [&](const char* name) {
    return ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name);
  };
  const ggml_backend_ptr backend(loaded ? ggml_backend_dev_init(device, nullptr) : nullptr);
  reinterpret_cast<ggml_backend_set_n_threads_t>(find("ggml_backend_set_n_threads"))(backend.get(), threads);
  reinterpret_cast<decltype(ggml_backend_cpu_set_use_ref)*>(find("ggml_backend_cpu_set_use_ref"))(
      backend.get(), reference);

  ggml_cgraph* graph = ggml_new_graph(memory);
  ggml_build_forward_expand(graph, result);
  std::memset(result->data, 0xFF, ggml_nbytes(result));  // NaN, wherever a kernel fails to write
  ggml_backend_graph_compute(backend.get(), graph);
  const auto* values = static_cast<const float*>(result->data);
  return {values, values + ggml_nelements(result)};
}

// Prints a case's largest error, relative to the size of the expected values.
inline void report(const char* name, ggml_type type, int width, int rows, const std::vector<float>& found,
                   const std::vector<float>& expected) {
  double worst = 0, squares = 0;
  for (size_t i = 0; i < found.size(); i++) {
    worst = std::isnan(found[i]) ? 1e9 : std::fmax(worst, std::fabs(found[i] - expected[i]));
    squares += expected[i] * expected[i];
  }
  std::printf("{\"name\":\"%s\",\"type\":\"%s\",\"width\":%d,\"rows\":%d,\"error\":%g}\n", name,
              ggml_type_name(type), width, rows, worst / std::sqrt(squares / found.size()));
}

// Drives the sums to their limits. A block whose first weight has the other sign puts the rest at the highest
// quant, and a constant one puts all at the lowest, which lies furthest from the zero.
inline void makeExtreme(ggml_tensor* weights, ggml_tensor* input) {
  std::vector<float> values(ggml_nelements(weights));
  for (size_t i = 0; i < values.size(); i++) {
    const size_t row = i / weights->ne[0];
    values[i] = (row % 2 ? 1 : -1) * (i % 32 || row % 4 >= 2 ? 1 : -1);
  }
  ggml_quantize_chunk(weights->type, values.data(), weights->data, 0, weights->ne[1], weights->ne[0],
                      nullptr);
  for (int64_t i = 0; i < ggml_nelements(input); i++)
    static_cast<float*>(input->data)[i] = i / input->ne[0] % 2 ? 1 : -1;
}

// Calls visit(memory, weights, input) for each type with a kernel, 1 to 16 rows and more, and odd shapes.
template <class Visit>
void forEachProduct(Visit visit) {
  for (const auto type : {GGML_TYPE_Q4_0, GGML_TYPE_Q5_0, GGML_TYPE_Q8_0, GGML_TYPE_IQ4_NL, GGML_TYPE_IQ4_XS,
                          GGML_TYPE_MXFP4, GGML_TYPE_Q3_K, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K}) {
    for (const int width : {64, 256, 288, 576, 768, 2304}) {
      if (width % ggml_blck_size(type) != 0) continue;
      for (const int rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 33, 65, 70}) {
        const auto memory = arena();
        ggml_tensor* weights =
            randomized(ggml_new_tensor_2d(memory.get(), type, width, 1 + (rows * 13 + width) % 75));
        ggml_tensor* input = randomized(ggml_new_tensor_2d(memory.get(), GGML_TYPE_F32, width, rows));
        if (rows == 5) std::memset(input->data, 0, input->nb[1]);
        if (rows == 6) makeExtreme(weights, input);
        visit(memory.get(), weights, input);
      }
    }
  }
}
