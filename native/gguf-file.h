// Reads and writes GGUF headers, and quantises files, with ggml's own code.
#pragma once

#include <napi.h>

namespace molace {

void exportGguf(Napi::Env env, Napi::Object exports);

}  // namespace molace
