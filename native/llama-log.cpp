#include "llama-log.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <regex>
#include <utility>

#include "llama.h"
#include "log.h"

namespace molace {
namespace {

thread_local std::string firstError;
thread_local std::function<void(const char*)> currentListener;
thread_local bool throwOnAssert = false;
bool supervised = false;
constexpr int kWorkerLost = 69;  // as in lib/cli/rpc.ts
const bool verbose = std::getenv("MOLACE_LOG") != nullptr;

void onLine(ggml_log_level level, const char* line, void*) {
  if (verbose) std::fputs(line, stderr);
  if (level == GGML_LOG_LEVEL_ERROR && firstError.empty()) firstError = line;
  if (currentListener) currentListener(line);
}

void onAbort(const char* message) {
  // The RPC client can't be unwound: its own threads would be left waiting for the worker.
  if (supervised && std::strstr(message, "ggml-rpc")) std::_Exit(kWorkerLost);
  if (throwOnAssert) throw std::runtime_error(std::regex_replace(message, std::regex("^.*:\\d+: "), ""));
  std::fprintf(stderr, "%s\n", message);
}

}  // namespace

void captureLog() {
  ggml_set_abort_callback(onAbort);
  llama_log_set(onLine, nullptr);
  if (!verbose) common_log_set_verbosity_thold(-1);
}

std::string takeLoggedError() { return std::exchange(firstError, {}); }

std::runtime_error failure(const std::string& what) {
  static const std::regex functionNameOrEnd(R"(^\w+: |\s+$)");
  const std::string cause = std::regex_replace(takeLoggedError().substr(0, 400), functionNameOrEnd, "");
  return std::runtime_error(cause.empty() ? what : what + ": " + cause);
}

void silenceAborts() { supervised = true; }

ThrowOnAssert::ThrowOnAssert() { throwOnAssert = true; }
ThrowOnAssert::~ThrowOnAssert() { throwOnAssert = false; }

LogListener::LogListener(std::function<void(const char*)> listener) { currentListener = std::move(listener); }
LogListener::~LogListener() { currentListener = nullptr; }

}  // namespace molace
