// ggml's back ends: loading their modules, listing their devices, and reaching those of other machines.
#pragma once

#include <napi.h>

#include <vector>

#include "ggml-backend.h"

namespace molace {

std::vector<ggml_backend_dev_t> devicesNamed(Napi::Value names);

void exportBackends(Napi::Env env, Napi::Object exports);

}  // namespace molace
