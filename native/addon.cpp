// The addon's entry point, and the back ends. lib/native/addon.ts declares all that it exports.
#include <mutex>

#include "chat-session.h"
#include "common.h"
#include "context.h"
#include "gguf-file.h"
#include "llama-log.h"
#include "model.h"
#include "sampler.h"
#include "task.h"
#include "values.h"

namespace molace {
namespace {

void loadBackends(const Napi::CallbackInfo& call) {
  static std::once_flag once;  // the registry belongs to the process, which workers share
  std::call_once(once, [folder = text(call[0])] {
    captureLog();
    ggml_backend_load_all_from_path(folder.c_str());
    if (!ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)) {
      throw failure("No CPU back end that this machine can run lies in " + folder);
    }
    llama_backend_init();
  });
}

Napi::Value machine(const Napi::CallbackInfo& call) {
  const auto env = call.Env();
  std::vector<ggml_backend_dev_t> devices;
  for (size_t i = 0; i < ggml_backend_dev_count(); i++) devices.push_back(ggml_backend_dev_get(i));
  const auto describe = [env](ggml_backend_dev_t device) {
    const auto backend = ggml_backend_dev_backend_reg(device);
    const auto getFeatures = reinterpret_cast<ggml_backend_get_features_t>(
        ggml_backend_reg_get_proc_address(backend, "ggml_backend_get_features"));
    std::vector<std::string> features;
    for (auto* f = getFeatures ? getFeatures(backend) : nullptr; f && f->name; f++) features.push_back(f->name);
    return record(env, {{"backend", ggml_backend_reg_name(backend)},
                        {"description", ggml_backend_dev_description(device)},
                        {"features", arrayOf(env, features)}});
  };
  return record(env, {{"llamaVersion", llama_version()},
                      {"cores", common_cpu_get_num_math()},
                      {"devices", arrayOf(env, devices, describe)}});
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports["loadBackends"] = Napi::Function::New(env, loadBackends);
  exports["machine"] = Napi::Function::New(env, machine);
  for (const auto add : {exportTasks, exportGguf, exportModel, exportContext, exportChat, exportSampler}) {
    add(env, exports);
  }
  return exports;
}

}  // namespace

NODE_API_MODULE(molace, init)

}  // namespace molace
