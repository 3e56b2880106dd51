#include "batch.h"

#include "values.h"

namespace molace {
namespace {

int within(Napi::Value value, int64_t end, const char* name) {
  const int number = integer(value);
  if (number < 0 || number >= end)
    throw std::out_of_range(name + (" " + std::to_string(number)) + " is out of range");
  return number;
}

}  // namespace

llama_seq_id sequenceId(const Context& context, Napi::Value value) {
  return within(value, context.params.n_seq_max, "Sequence");
}

Batch::Batch(const Context& context, const std::vector<Napi::Value>& spans, Napi::Object range) {
  const auto block = [&](const char* name) {
    const int count = llama_model_n_layer(context.model->weights.get());
    return range.Get(name).IsUndefined() ? Blocks::kNone : within(range[name], count, "Block");
  };
  blocks = {block("after"), block("through")};
  tap.width = llama_model_n_embd(context.model->weights.get());
  for (const auto span : spans) add(context, object(span));
  // More rows would be split into micro-batches, where the tap could not tell them apart.
  if (tokens_.empty() || tokens_.size() > llama_n_ubatch(context.llama.get()) ||
      outputs.size() > context.params.n_outputs_max) {
    throw std::out_of_range("A batch of " + std::to_string(tokens_.size()) +
                            " rows does not fit one micro-batch");
  }
  if (!outputs.empty()) blocks.through = Blocks::kNone;  // as logits need every block
}

void Batch::add(const Context& context, Napi::Object span) {
  const int first = tokens_.size();
  const llama_seq_id sequence = sequenceId(context, span["sequence"]);
  llama_pos position = within(span["position"], INT32_MAX / 2, "Position");
  for (const auto token : items(span["tokens"])) {
    tap.twins.leader.push_back(tokens_.size());
    tap.outputOf.push_back(-1);
    tokens_.push_back(context.model->checked(integer(token)));
    positions_.push_back(position++);
    sequences_.push_back(sequence);
    logits_.push_back(false);
  }
  const int count = tokens_.size() - first, last = first + count - 1;
  if (count == 0) throw std::invalid_argument("A span needs a token");

  const size_t outputCount = flag(span["outputs"]) ? within(span["outputs"], count + 1, "Output count") : 0;
  const size_t vocabulary = context.model->vocabularySize();
  float* probabilities =
      flag(span["probabilities"]) ? floats(span["probabilities"], outputCount * vocabulary) : nullptr;
  for (size_t i = 0; i < outputCount; i++) {
    const int row = last + 1 - outputCount + i;
    logits_[row] = true;
    tap.outputOf[row] = outputs.size();
    outputs.push_back({row, probabilities ? probabilities + i * vocabulary : nullptr});
  }
  if (blocks.after != Blocks::kNone) {
    const size_t length = size_t{1} * count * tap.width;
    const float* given = floats(span["activations"], length);
    activations.insert(activations.end(), given, given + length);
  }
  if (flag(span["twin"]) && first > 0) tap.twins.leader[last] = tap.twins.leader[first - 1];

  const auto layerOf = [&](Napi::Object entry) -> Tap::Layer& {
    return tap.layers[within(entry["layer"], llama_model_n_layer(context.model->weights.get()), "Layer")];
  };
  for (const auto item : items(span["reads"])) {
    const auto read = object(item);
    const int from = within(read["from"], count, "Row"),
              rows = within(read["rows"], count - from + 1, "Row count");
    layerOf(read).reads.push_back({first + from, rows, floats(read["into"], size_t{1} * rows * tap.width)});
  }
  if (flag(span["steer"])) {
    const auto steer = object(span["steer"]);
    layerOf(steer).additions.push_back({last, real(steer["alpha"]), floats(steer["direction"], tap.width)});
  }
}

llama_batch Batch::rows() {
  ones_.assign(tokens_.size(), 1);
  sequenceLists_.clear();
  for (llama_seq_id& sequence : sequences_) sequenceLists_.push_back(&sequence);
  return {static_cast<int32_t>(tokens_.size()),
          tokens_.data(),
          nullptr,
          positions_.data(),
          ones_.data(),
          sequenceLists_.data(),
          logits_.data()};
}

}  // namespace molace
