#include "linear-head.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "context.h"
#include "ggml-impl.h"
#include "graph-cut.h"
#include "values.h"

namespace molace {
namespace {

// What `node` is a linear function of, row by row. Null if it is none.
const ggml_tensor* linearInput(const ggml_tensor* node) {
  switch (node->op) {
    case GGML_OP_MUL_MAT:
      return isWeight(node->src[0]) ? node->src[1] : nullptr;
    case GGML_OP_MUL:
      return isWeight(node->src[1]) ? node->src[0] : nullptr;
    case GGML_OP_SCALE:  // whose second parameter is added
      return ggml_get_op_params_f32(node, 1) == 0 ? node->src[0] : nullptr;
    case GGML_OP_GET_ROWS:
      return node->src[0];
    default:
      return nullptr;
  }
}

Napi::Value headEpsilon(const Napi::CallbackInfo& call) {
  const auto epsilon = Context::claim(call[0])->headEpsilon;
  return epsilon ? Napi::Number::New(call.Env(), *epsilon) : call.Env().Undefined();
}

Napi::Value blendRows(const Napi::CallbackInfo& call) {
  const auto context = Context::claim(call[0]);
  const size_t length = context->model->vocabularySize();
  std::vector<std::pair<float, float>> weights;
  for (const auto pair : items(call[2]))
    weights.emplace_back(real(items(pair).at(0)), real(items(pair).at(1)));
  float* probabilities = floats(call[3], weights.size() * length);

  return runTask(call, [=, row = integer(call[1])]() -> Result {
    const float* first = llama_get_logits_ith(context->llama.get(), row);
    const float* second = llama_get_logits_ith(context->llama.get(), row + 1);
    if (!first || !second) throw std::out_of_range("Those rows have no logits");
    std::vector<Cpu::Row> blends;
    for (const auto& [ofFirst, ofSecond] : weights) {
      float* blend = probabilities + blends.size() * length;
      for (size_t i = 0; i < length; i++) blend[i] = ofFirst * first[i] + ofSecond * second[i];
      blends.push_back({blend, blend});
    }
    const auto sums = context->cpu.softmax(blends, length);
    const bool finite = std::all_of(sums.begin(), sums.end(), [](float sum) { return std::isfinite(sum); });
    return [finite](Napi::Env env) { return Napi::Boolean::New(env, finite); };
  });
}

}  // namespace

std::optional<float> linearHeadEpsilon(ggml_cgraph* graph, int lastBlock) {
  const ggml_tensor* norm = ggml_graph_node(graph, -1);
  if (std::strcmp(norm->name, "result_output") != 0) return {};
  while (norm && norm->op != GGML_OP_RMS_NORM) norm = linearInput(norm);
  if (!norm) return {};
  const ggml_tensor* input = norm->src[0];
  if (blockOf(input) != lastBlock && input->op == GGML_OP_GET_ROWS) input = input->src[0];
  if (blockOf(input) != lastBlock) return {};
  return ggml_get_op_params_f32(norm, 0);
}

void exportLinearHead(Napi::Env env, Napi::Object exports) {
  exports["headEpsilon"] = Napi::Function::New(env, headEpsilon);
  exports["blendRows"] = Napi::Function::New(env, blendRows);
}

}  // namespace molace
