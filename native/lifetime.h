// Lets the process end while native work runs, and frees all native objects before it does.
#pragma once

#include <napi.h>

#include <atomic>
#include <memory>
#include <shared_mutex>
#include <unordered_set>

namespace molace {

class Holder;

// One for each JavaScript environment.
struct Lifetime {
  std::atomic<bool> ending{false};
  std::shared_mutex running;            // shared by the tasks that are at work
  std::unordered_set<Holder*> holders;  // touched only by JavaScript's thread
};

std::shared_ptr<Lifetime> lifetimeOf(Napi::Env env);

// Whatever keeps a native object alive for JavaScript. It is made and destroyed on JavaScript's thread.
class Holder {
 public:
  explicit Holder(Napi::Env env) : lifetime_(lifetimeOf(env)) { lifetime_->holders.insert(this); }
  Holder(const Holder&) = delete;
  virtual ~Holder() { lifetime_->holders.erase(this); }

  // Called as the process ends, when no task is at work.
  virtual void letGo() = 0;

 protected:
  const std::shared_ptr<Lifetime> lifetime_;
};

void exportLifetime(Napi::Env env, Napi::Object exports);

}  // namespace molace
