// A llama.cpp context: the cache of sequences, and the one call that decodes a batch of rows.
#pragma once

#include <napi.h>

#include <atomic>
#include <memory>

#include "cpu.h"
#include "model.h"
#include "tap.h"
#include "task.h"

namespace molace {

struct Context {
  Context(std::shared_ptr<Model> model, std::shared_ptr<Lifetime> lifetime, llama_context_params params);

  // Makes the cache hold `cells` cells. Throws if it can't, and then keeps what it had.
  void resize(uint32_t cells);

  // Exclusive use until the result is dropped. A second user is a fault in the caller, not a queue.
  static std::shared_ptr<Context> claim(Napi::Value handle);

  const std::shared_ptr<Model> model;
  const std::shared_ptr<Lifetime> lifetime;
  llama_context_params params;
  Cpu cpu;
  Tap tap;
  llama_context_ptr llama;
  std::atomic<bool> busy{false}, interrupted{false};

 private:
  bool open(uint32_t cells);
};

void exportContext(Napi::Env env, Napi::Object exports);

}  // namespace molace
