// A llama.cpp context: the cache of sequences, and the one call that decodes a batch of rows.
#pragma once

#include <napi.h>

#include <atomic>
#include <memory>
#include <optional>

#include "cpu.h"
#include "model.h"
#include "tap.h"
#include "task.h"

namespace molace {

// The blocks that a decode computes.
struct Blocks {
  static constexpr int kNone = -1;
  int after = kNone, through = kNone;
};

struct Context {
  Context(std::shared_ptr<Model> model, std::shared_ptr<Lifetime> lifetime, llama_context_params params);

  // Makes the cache hold `cells` cells. Throws if it can't, and then keeps what it had.
  void resize(uint32_t cells);

  // Decodes the rows from `activations` on, where `blocks` start after one. Returns false if the cache is
  // full.
  bool decode(const llama_batch& rows, Blocks blocks, const std::vector<float>& activations);

  // Exclusive use until the result is dropped. A second user is a fault in the caller, not a queue.
  static std::shared_ptr<Context> claim(Napi::Value handle);

  const std::shared_ptr<Model> model;
  const std::shared_ptr<Lifetime> lifetime;
  llama_context_params params;
  Cpu cpu;
  Tap tap;
  llama_context_ptr llama;
  std::optional<float> headEpsilon;  // see linear-head.h; known after the first decode
  std::atomic<bool> busy{false}, interrupted{false};

 private:
  bool open(uint32_t cells);
  void rebuildGraph(Blocks blocks);
  void edit(ggml_cgraph* graph);

  Blocks blocks_;  // of the graph that llama.cpp may reuse
  ggml_backend_buffer_ptr given_;
  size_t givenCount_ = 0;
  bool cutFailed_ = false;
};

void exportContext(Napi::Env env, Napi::Object exports);

}  // namespace molace
