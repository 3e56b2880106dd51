// Compares what the CPU back end computes through our hook with its reference code. One JSON line a case.
#include <algorithm>
#include <numeric>

#include "graphs.h"
#include "interleaving.h"
#include "twins.h"

namespace {

void compare(const char* name, ggml_context* memory, ggml_tensor* result, int rows) {
  const auto found = compute(memory, result, 1 + rows % 3, false);
  ggml_tensor* weights = result->src[0];
  report(name, weights->type, weights->ne[0], rows, found, compute(memory, result, 1, true));
  if (!ggml_is_quantized(weights->type)) return;

  // The first use fills the copy, and the second only reads it.
  using molace::Interleaving;
  std::vector<char> copy(Interleaving::bytesPerMatrix(weights) * weights->ne[2]);
  Interleaving interleaving = {copy.data(), [](const ggml_tensor*) {}};
  weights->extra = &interleaving;
  for (int use = 0; use < 2; use++) {
    const auto again = compute(memory, result, 1 + (rows + use) % 3, false);
    report(interleaving.filled ? "interleaved" : "not interleaved", weights->type, weights->ne[0], rows,
           again, found);
  }
  weights->extra = nullptr;
}

// Makes each run of `run` slices along the last dimension equal.
void repeatSlices(ggml_tensor* tensor, int run) {
  const int last = ggml_n_dims(tensor) - 1;
  auto* data = static_cast<char*>(tensor->data);
  for (int i = 0; i < tensor->ne[last]; i++)
    std::memmove(data + i * tensor->nb[last], data + (i - i % run) * tensor->nb[last], tensor->nb[last]);
}

void checkTrunk(ggml_type type, int rows, int run) {
  const auto memory = arena();
  ggml_context* m = memory.get();
  ggml_tensor* input = randomized(ggml_new_tensor_2d(m, GGML_TYPE_F32, 512, rows));
  repeatSlices(input, run);
  compare("trunk", m, ggml_mul_mat(m, randomized(ggml_new_tensor_2d(m, type, 512, 37)), input), rows);

  // The last row goes to other experts than its equals do.
  ggml_tensor* ids = ggml_new_tensor_2d(m, GGML_TYPE_I32, 2, rows);
  for (int i = 0; i < 2 * rows; i++)
    static_cast<int32_t*>(ids->data)[i] = (i / 2 / run + i % 2 + (i / 2 == rows - 1)) % 4;
  ggml_tensor* experts = randomized(ggml_new_tensor_3d(m, type, 512, 24, 4));
  compare("routed trunk", m, ggml_mul_mat_id(m, experts, ggml_reshape_3d(m, input, 512, 1, rows), ids), rows);
}

// ggml rounds the input to the weights' type, and we don't. So it gets values that either type holds exactly.
void checkFloats(ggml_type type, int rows) {
  const auto memory = arena();
  ggml_context* m = memory.get();
  ggml_tensor* input = ggml_new_tensor_2d(m, GGML_TYPE_F32, 288, rows);
  std::generate_n(static_cast<float*>(input->data), 288 * rows, [] { return generator() % 64 / 8.0f - 4; });
  compare("floats", m, ggml_mul_mat(m, randomized(ggml_new_tensor_2d(m, type, 288, 44 * rows)), input), rows);
}

// Each token meets three of five matrices, or none at one of its routes. `shared` gives them all one input.
void checkRouted(ggml_type type, int tokens, bool shared) {
  const auto memory = arena();
  ggml_context* m = memory.get();
  ggml_tensor* choices = ggml_new_tensor_2d(m, GGML_TYPE_I32, 5, tokens);
  for (int token = 0; token < tokens; token++) {
    int32_t* own = static_cast<int32_t*>(choices->data) + 5 * token;
    std::iota(own, own + 5, 0);
    std::shuffle(own, own + 5, generator);
    if (token == 3) own[1] = -1;
  }
  ggml_tensor* routes = ggml_view_2d(m, choices, 3, tokens, choices->nb[1], 0);
  ggml_tensor* input = randomized(ggml_new_tensor_3d(m, GGML_TYPE_F32, 768, shared ? 1 : 3, tokens));
  ggml_tensor* matrices = randomized(ggml_new_tensor_3d(m, type, 768, 43, 5));
  compare("routed", m, ggml_mul_mat_id(m, matrices, input, routes), tokens);
}

// Rows share some scattered cells, and have a few of their own. Their queries are equal, but not their
// histories.
void checkAttention(int size, int group, int rows, int shared) {
  const auto memory = arena();
  ggml_context* m = memory.get();
  const int cells = 768, heads = 3, listed = 512;
  const auto byHead = [&](ggml_tensor* tensor) { return ggml_permute(m, randomized(tensor), 0, 2, 1, 3); };
  ggml_tensor* q = ggml_new_tensor_4d(m, GGML_TYPE_F32, size, heads * group, 1, rows);
  ggml_tensor *queries = byHead(q), *k = byHead(ggml_new_tensor_3d(m, GGML_TYPE_F16, size, heads, cells));
  ggml_tensor* v = byHead(ggml_new_tensor_3d(m, GGML_TYPE_F16, size, heads, cells));
  if (rows > 1) repeatSlices(q, 2);

  std::vector<int32_t> order(cells);
  for (int i = 0; i < cells; i++) order[i] = i;
  std::shuffle(order.begin(), order.end(), generator);
  ggml_tensor* mask = ggml_new_tensor_4d(m, GGML_TYPE_F16, listed, 1, 1, rows);
  ggml_tensor* lists = ggml_new_tensor_2d(m, GGML_TYPE_I32, listed, rows);
  for (int i = 0; i < listed * rows; i++) {
    const int row = i / listed, at = i % listed;
    const bool used = at < shared + 1 + row % 5;
    static_cast<int32_t*>(lists->data)[i] = !used ? -1 : order[at < shared ? at : at + 5 * row];
    static_cast<ggml_fp16_t*>(mask->data)[i] = ggml_fp32_to_fp16(used && at % 11 != 10 ? 0 : -INFINITY);
  }
  ggml_tensor* result = ggml_flash_attn_ext_rows(m, queries, k, v, mask, lists, 0.3f / std::sqrt(size), 0, 0);
  molace::Twins strangers;
  for (int row = 0; row < rows; row++) strangers.leader.push_back(row);
  result->extra = &strangers;
  const auto found = compute(m, result, 1 + rows % 3, false);

  // With 16-bit values the reference also sums in 16 bits, which is too coarse to judge by.
  ggml_tensor *wideK = ggml_cast(m, k, GGML_TYPE_F32), *wideV = ggml_cast(m, v, GGML_TYPE_F32);
  ggml_tensor* exact =
      ggml_flash_attn_ext_rows(m, queries, wideK, wideV, mask, lists, 0.3f / std::sqrt(size), 0, 0);
  report("attention", k->type, size, rows, found, compute(m, exact, 1, true));
}

}  // namespace

int main() {
  for (const auto type : {GGML_TYPE_F16, GGML_TYPE_BF16}) {
    for (int rows = 1; rows <= 9; rows++) checkFloats(type, rows);
  }
  forEachProduct([](ggml_context* m, ggml_tensor* weights, ggml_tensor* input) {
    compare("product", m, ggml_mul_mat(m, weights, input), input->ne[1]);
  });
  for (const auto type : {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q3_K, GGML_TYPE_Q4_K, GGML_TYPE_Q8_0}) {
    for (const auto [rows, run] : {std::pair{7, 7}, {8, 7}, {28, 7}, {5, 2}}) checkTrunk(type, rows, run);
  }
  for (const auto type : {GGML_TYPE_Q4_0, GGML_TYPE_Q8_0, GGML_TYPE_Q4_K, GGML_TYPE_Q6_K}) {
    for (const int tokens : {1, 2, 7, 15, 70}) {
      for (const bool shared : {true, false}) checkRouted(type, tokens, shared);
    }
  }
  for (const int size : {16, 64, 80, 128}) {
    for (const int rows : {1, 2, 7, 16, 70})
      checkAttention(size, 1 + rows % 4, rows, rows == 2 ? 0 : 29 * rows % 500);
  }
}
