#include "multiply.h"

#include "cpu.h"
#include "values.h"

namespace molace {
namespace {

ggml_tensor* matrixOf(ggml_context* memory, Napi::Object matrix) {
  const int rows = integer(matrix["rows"]), columns = integer(matrix["columns"]);
  if (rows < 1 || columns < 1) throw std::invalid_argument("A matrix needs a row and a column");
  ggml_tensor* tensor = ggml_new_tensor_2d(memory, GGML_TYPE_F32, columns, rows);
  tensor->data = floats(matrix["values"], size_t{1} * rows * columns);
  return tensor;
}

void multiply(const Napi::CallbackInfo& call) {
  const ggml_context_ptr memory(
      ggml_init({3 * ggml_tensor_overhead() + ggml_graph_overhead_custom(3, false), nullptr, true}));
  ggml_tensor* a = matrixOf(memory.get(), object(call[0]));
  ggml_tensor* b = matrixOf(memory.get(), object(call[1]));
  if (a->ne[0] != b->ne[0]) throw std::invalid_argument("The matrices' rows differ in length");
  ggml_tensor* product = ggml_mul_mat(memory.get(), b, a);
  product->data = floats(call[2], ggml_nelements(product));
  ggml_cgraph* graph = ggml_new_graph_custom(memory.get(), 3, false);
  ggml_build_forward_expand(graph, product);
  if (ggml_backend_graph_compute(cpuBackend(1).get(), graph) != GGML_STATUS_SUCCESS) {
    throw std::runtime_error("Out of memory in a matrix product");
  }
}

}  // namespace

void exportMultiply(Napi::Env env, Napi::Object exports) {
  exports["multiply"] = Napi::Function::New(env, multiply);
}

}  // namespace molace
