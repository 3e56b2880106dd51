#include "huge-pages.h"

#ifdef __linux__

#include <sys/mman.h>

#include <cstdint>

#include "ggml-backend-impl.h"

void molace::preferHugePages() {
  auto& allocator = ggml_backend_cpu_buffer_type()->iface.alloc_buffer;
  static const auto allocate = allocator;
  allocator = [](ggml_backend_buffer_type_t type, size_t size) {
    constexpr uintptr_t kHugePage = 2 << 20;
    const auto buffer = allocate(type, size);
    if (!buffer) return buffer;
    const auto base = reinterpret_cast<uintptr_t>(ggml_backend_buffer_get_base(buffer));
    const uintptr_t begin = GGML_PAD(base, kHugePage), end = (base + size) / kHugePage * kHugePage;
    if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
    return buffer;
  };
}

#else

void molace::preferHugePages() {}

#endif
