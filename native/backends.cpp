#include "backends.h"

#include <mutex>

#include "common.h"
#include "ggml-rpc.h"
#include "huge-pages.h"
#include "llama-log.h"
#include "module-file.h"
#include "task.h"
#include "values.h"

namespace molace {
namespace {

// The registry belongs to the process, which workers share.
std::mutex registry;

void loadBackends(const Napi::CallbackInfo& call) {
  const std::lock_guard lock(registry);
  if (ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)) return;
  captureLog();
  const std::string folder = text(call[0]);
  ggml_backend_load_all_from_path(folder.c_str());
  if (!ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU)) {
    throw failure("No CPU back end that this machine can run lies in " + folder);
  }
  preferHugePages();
  llama_backend_init();
}

void loadModule(const Napi::CallbackInfo& call) {
  const std::lock_guard lock(registry);
  takeLoggedError();
  const auto backend = loadModuleFile(text(call[0]));
  if (!backend) throw failure("its module did not load");
  if (ggml_backend_reg_dev_count(backend) == 0) throw failure("it found no device");
}

Napi::Value describe(Napi::Env env, ggml_backend_dev_t device) {
  const auto backend = ggml_backend_dev_backend_reg(device);
  const auto getFeatures = reinterpret_cast<ggml_backend_get_features_t>(
      ggml_backend_reg_get_proc_address(backend, "ggml_backend_get_features"));
  std::vector<std::string> features;
  for (auto* f = getFeatures ? getFeatures(backend) : nullptr; f && f->name; f++) features.push_back(f->name);
  auto description =
      record(env, {{"name", ggml_backend_dev_name(device)},
                   {"backend", ggml_backend_reg_name(backend)},
                   {"description", ggml_backend_dev_description(device)},
                   {"integrated", ggml_backend_dev_type(device) != GGML_BACKEND_DEVICE_TYPE_GPU},
                   {"features", arrayOf(env, features)}});
  // Asked only when it is read. The question takes memory on a CUDA device, and a round trip to a worker.
  const auto freeBytes = [device](const Napi::CallbackInfo& call) -> Napi::Value {
    size_t free, total;
    ggml_backend_dev_memory(device, &free, &total);
    return Napi::Number::New(call.Env(), static_cast<double>(free));
  };
  description.DefineProperty(
      Napi::PropertyDescriptor::Accessor(env, description, "freeBytes", freeBytes, napi_enumerable));
  return description;
}

Napi::Value machine(const Napi::CallbackInfo& call) {
  const std::lock_guard lock(registry);
  const auto env = call.Env();
  std::vector<ggml_backend_dev_t> devices;
  for (size_t i = 0; i < ggml_backend_dev_count(); i++) devices.push_back(ggml_backend_dev_get(i));
  return record(env,
                {{"llamaVersion", llama_version()},
                 {"cores", common_cpu_get_num_physical_cores()},
                 {"devices", arrayOf(env, devices, [env](auto device) { return describe(env, device); })}});
}

template <class Function>
Function* rpcFunction(const char* name) {
  const auto backend = ggml_backend_reg_by_name("RPC");
  if (!backend) throw std::runtime_error("This build has no RPC back end");
  return reinterpret_cast<Function*>(ggml_backend_reg_get_proc_address(backend, name));
}

// From here on a lost worker aborts the process. Whoever started that process reports it, so ggml stays
// quiet.
void connectWorker(const Napi::CallbackInfo& call) {
  const std::lock_guard lock(registry);
  silenceAborts();
  const std::string endpoint = text(call[0]);
  const auto add = rpcFunction<decltype(ggml_backend_rpc_add_server)>("ggml_backend_rpc_add_server");
  const auto worker = add(endpoint.c_str());
  if (!worker) throw failure("No RPC worker answers at " + endpoint);
  ggml_backend_register(worker);
}

Napi::Value serveWorker(const Napi::CallbackInfo& call) {
  const auto serve = rpcFunction<decltype(ggml_backend_rpc_start_server)>("ggml_backend_rpc_start_server");
  return runTask(call,
                 [serve, endpoint = text(call[0]), devices = devicesNamed(call[1]),
                  threads = integer(call[2])]() mutable -> Result {
                   serve(endpoint.c_str(), nullptr, threads, devices.size(), devices.data());
                   throw failure("Could not listen on " + endpoint);
                 });
}

}  // namespace

std::vector<ggml_backend_dev_t> devicesNamed(Napi::Value names) {
  const std::lock_guard lock(registry);
  std::vector<ggml_backend_dev_t> devices;
  for (const auto name : items(names)) {
    devices.push_back(ggml_backend_dev_by_name(text(name).c_str()));
    if (!devices.back()) throw std::invalid_argument("There is no device " + text(name));
  }
  return devices;
}

void exportBackends(Napi::Env env, Napi::Object exports) {
  exports["loadBackends"] = Napi::Function::New(env, loadBackends);
  exports["loadModule"] = Napi::Function::New(env, loadModule);
  exports["machine"] = Napi::Function::New(env, machine);
  exports["connectWorker"] = Napi::Function::New(env, connectWorker);
  exports["serveWorker"] = Napi::Function::New(env, serveWorker);
}

}  // namespace molace
