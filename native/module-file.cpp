#include "module-file.h"

#ifdef _WIN32

#include <windows.h>

#include <filesystem>
#include <stdexcept>

// ggml would read the path as ANSI, and give no cause for a failure. So the file is loaded here, which also
// finds libraries that lie beside it, and ggml gets its bare name, which Windows matches to the loaded one.
ggml_backend_reg_t molace::loadModuleFile(const std::string& path) {
  const auto file = std::filesystem::u8path(path);
  if (!LoadLibraryExW(file.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH)) {
    const DWORD code = GetLastError();
    throw std::runtime_error(code == ERROR_MOD_NOT_FOUND
                                 ? "a library that " + path + " needs is not on the PATH"
                                 : path + " did not load (Windows error " + std::to_string(code) + ")");
  }
  return ggml_backend_load(file.filename().u8string().c_str());
}

#else

ggml_backend_reg_t molace::loadModuleFile(const std::string& path) { return ggml_backend_load(path.c_str()); }

#endif
