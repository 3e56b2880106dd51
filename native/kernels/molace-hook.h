// The two functions that vendor/llama.cpp.patch calls from ggml's CPU back end.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ggml_compute_params;
struct ggml_tensor;

typedef void (*molace_forward)(struct ggml_compute_params* params, struct ggml_tensor* node);

// Called by every thread for every node. Returns false to leave the node to ggml.
// `forward` computes a node of our own making, by whichever kernel suits it.
bool molace_compute(struct ggml_compute_params* params, struct ggml_tensor* node, molace_forward forward);

// Bytes that molace_compute takes from the end of the work buffer, beyond ggml's own.
size_t molace_work_size(int threads, const struct ggml_tensor* node);

#ifdef __cplusplus
}
#endif
