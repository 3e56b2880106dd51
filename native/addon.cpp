// The addon's entry point. lib/native/addon.ts declares all that it exports.
#include "backends.h"
#include "chat-session.h"
#include "context.h"
#include "gguf-file.h"
#include "linear-head.h"
#include "model.h"
#include "multiply.h"
#include "sampler.h"
#include "task.h"

namespace molace {
namespace {

Napi::Object init(Napi::Env env, Napi::Object exports) {
  for (const auto add : {exportTasks, exportBackends, exportGguf, exportModel, exportContext, exportChat,
                         exportLinearHead, exportSampler, exportMultiply}) {
    add(env, exports);
  }
  return exports;
}

}  // namespace

NODE_API_MODULE(molace, init)

}  // namespace molace
