// Loads a back end's module from a path in UTF-8, on any system.
#pragma once

#include <string>

#include "ggml-backend.h"

namespace molace {

// Returns null if ggml refuses it, and has logged why.
ggml_backend_reg_t loadModuleFile(const std::string& path);

}  // namespace molace
