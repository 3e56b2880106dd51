// Runs native work off the event loop.
#pragma once

#include <napi.h>

#include <atomic>
#include <functional>
#include <memory>

#include "lifetime.h"

namespace molace {

// Lets JavaScript follow and cancel a long task, through an Int32Array of [cancelled, thousandths done].
class Control {
 public:
  explicit Control(Napi::Value cells);
  // Returns false if the task should give up.
  bool report(float share) const;

 private:
  std::atomic<int32_t>* cells_;
  std::shared_ptr<Lifetime> lifetime_;
};

// `work` runs on another thread and returns the function that makes the promise's value on this one.
// The call's arguments are kept alive meanwhile, so `work` may use their memory.
using Result = std::function<Napi::Value(Napi::Env)>;
Napi::Promise runTask(const Napi::CallbackInfo& call, std::function<Result()> work);

inline Napi::Value nothing(Napi::Env env) { return env.Undefined(); }

void exportTasks(Napi::Env env, Napi::Object exports);

}  // namespace molace
