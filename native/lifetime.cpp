#include "lifetime.h"

#include <mutex>

namespace molace {
namespace {

// process.exit and an uncaught error go straight to the static destructors, with no finalizer run. Those must
// not run under a decode, and Metal's aborts if a buffer is left. Every other exit frees the environment,
// which waits for its tasks and finalizes its handles.
void halt(const Napi::CallbackInfo& call) {
  const auto lifetime = lifetimeOf(call.Env());
  lifetime->ending = true;
  const std::unique_lock stopped(lifetime->running);
  for (Holder* holder : lifetime->holders) holder->letGo();
}

}  // namespace

std::shared_ptr<Lifetime> lifetimeOf(Napi::Env env) {
  return *env.GetInstanceData<std::shared_ptr<Lifetime>>();
}

void exportLifetime(Napi::Env env, Napi::Object exports) {
  env.SetInstanceData(new std::shared_ptr<Lifetime>(std::make_shared<Lifetime>()));
  exports["halt"] = Napi::Function::New(env, halt);
}

}  // namespace molace
