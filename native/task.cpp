#include "task.h"

#include <utility>

#include "llama-log.h"
#include "values.h"

namespace molace {
namespace {

class Task : public Napi::AsyncWorker, Holder {
 public:
  Task(const Napi::CallbackInfo& call, std::function<Result()> work)
      : AsyncWorker(call.Env(), "molace"), Holder(call.Env()), deferred(call.Env()), work_(std::move(work)) {
    auto arguments = Napi::Array::New(call.Env());
    for (uint32_t i = 0; i < call.Length(); i++) arguments.Set(i, call[i]);
    arguments_ = Napi::Persistent(arguments);
  }

  Napi::Promise::Deferred deferred;

 private:
  void Execute() override {
    const std::shared_lock running(lifetime_->running);
    if (lifetime_->ending) return;
    takeLoggedError();
    // What it holds is freed on this thread too. A mere move would leave a copy behind in libc++.
    const auto work = std::exchange(work_, nullptr);
    result_ = work();
  }

  void letGo() override {
    work_ = nullptr;
    result_ = nullptr;
  }

  void OnOK() override {
    if (result_) deferred.Resolve(result_(Env()));
  }

  void OnError(const Napi::Error& error) override { deferred.Reject(error.Value()); }

  std::function<Result()> work_;
  Napi::Reference<Napi::Array> arguments_;
  Result result_;
};

Napi::Value release(const Napi::CallbackInfo& call) {
  auto target = std::move(call[0].As<Napi::External<Handle>>().Data()->target);
  return runTask(call, [target = std::move(target)]() mutable -> Result {
    target.reset();
    return nothing;
  });
}

}  // namespace

Control::Control(Napi::Value cells) : lifetime_(lifetimeOf(cells.Env())) {
  auto array = cells.As<Napi::Int32Array>();
  if (array.ByteLength() != 2 * sizeof(int32_t)) throw std::invalid_argument("Expected two control cells");
  cells_ = reinterpret_cast<std::atomic<int32_t>*>(array.Data());
}

bool Control::report(float share) const {
  cells_[1] = static_cast<int32_t>(1000 * share);
  return cells_[0] == 0 && !lifetime_->ending;
}

Napi::Promise runTask(const Napi::CallbackInfo& call, std::function<Result()> work) {
  auto* task = new Task(call, std::move(work));
  const auto promise = task->deferred.Promise();
  task->Queue();
  return promise;
}

void exportTasks(Napi::Env env, Napi::Object exports) {
  exportLifetime(env, exports);
  exports["release"] = Napi::Function::New(env, release);
}

}  // namespace molace
