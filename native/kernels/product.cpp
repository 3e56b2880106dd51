// Runs the row loop for ggml's matrix products, over ggml's threads.
#include "kernels.h"

#if defined(MOLACE_X86_KERNELS) || defined(MOLACE_NEON_KERNELS)

#include "ggml-impl.h"

#ifdef MOLACE_NEON_KERNELS
#include "neon.h"
using Isa = molace::Neon;
#elif defined(__AVX512VNNI__) && defined(__AVX512BW__) && defined(__AVX512DQ__)
#include "avx512.h"
using Isa = molace::Avx512;
#elif defined(__AVXVNNI__)
#include "avx-vnni.h"
using Isa = molace::AvxVnni;
#else
#include "avx2.h"
using Isa = molace::Avx2;
#endif

#include "interleaving.h"
#include "row-loop.h"

namespace molace {
namespace {

// A mixture-of-experts model's table of the matrices that each token meets; null in a plain product.
const ggml_tensor* routesOf(const ggml_tensor* node) {
  return node->op == GGML_OP_MUL_MAT_ID ? node->src[2] : nullptr;
}

bool supports(const ggml_tensor* node) {
  if (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) return false;
  const ggml_tensor *weights = node->src[0], *input = node->src[1];
  const int dimensions = routesOf(node) ? 3 : 2;
#ifdef MOLACE_NEON_KERNELS
  // Where ggml is tuned, for one token and for many, it stays.
  if (input->ne[dimensions - 1] == 1 || input->ne[dimensions - 1] > kMaxSharedRows) return false;
#endif
  const bool repacked = weights->buffer && !ggml_backend_buffer_is_host(weights->buffer);
  return withFormat<Isa>(weights->type, [](auto) {}) && !repacked && ggml_n_dims(weights) <= dimensions &&
         ggml_n_dims(input) <= dimensions && input->type == GGML_TYPE_F32 && input->nb[0] == sizeof(float) &&
         ggml_get_op_params_i32(node, 1) == GGML_HINT_NONE;
}

Interleaving* interleavingOf(const ggml_tensor* weights) {
  return static_cast<Interleaving*>(weights->extra);
}

const char* matrixOf(const ggml_tensor* weights, int64_t matrix) {
  const Interleaving* interleaving = interleavingOf(weights);
  return interleaving ? interleaving->copy + matrix * Interleaving::bytesPerMatrix(weights)
                      : static_cast<const char*>(weights->data) + matrix * weights->nb[2];
}

// Fills the copy, if the weights have room for one and this is their first use. Each thread takes a run of
// tiles.
void interleaveOnce(const ggml_compute_params& params, const ggml_tensor* weights) {
  Interleaving* interleaving = interleavingOf(weights);
  if (!interleaving || interleaving->filled) return;
  const int64_t height = weights->ne[1], tiles = dividedUp(height, Isa::kLanes), all = tiles * weights->ne[2];
  for (int64_t i = all * params.ith / params.nth; i < all * (params.ith + 1) / params.nth; i++) {
    const int64_t matrix = i / tiles, row = i % tiles * Isa::kLanes;
    const char* rows =
        static_cast<const char*>(weights->data) + matrix * weights->nb[2] + row * weights->nb[1];
    char* tile = interleaving->copy + matrix * Interleaving::bytesPerMatrix(weights) + row * weights->nb[1];
    interleave<Isa::kLanes>(weights->type, rows, weights->nb[1], height - row, tile);
  }
  ggml_barrier(params.threadpool);
  if (params.ith != 0) return;
  interleaving->filled = true;
  interleaving->release(weights);
}

// Where a row of the result lies in `tensor`. A routed product has a row for each token and route. A plain
// one has a single "token", whose "routes" are its rows.
template <class T>
T* rowOf(const ggml_tensor* tensor, const ggml_tensor* node, int64_t row) {
  const int64_t token = row / node->ne[1], route = row % node->ne[1];
  const int64_t ownRow = route % tensor->ne[1];  // an input with fewer rows repeats them
  const size_t offset = token * tensor->nb[2] + ownRow * tensor->nb[1];
  return reinterpret_cast<T*>(static_cast<char*>(tensor->data) + offset);
}

// The result's rows in order of the matrix that they meet, and one product for each matrix that any does.
struct Plan {
  using Route = std::pair<int32_t, int32_t>;  // the matrix, or −1 for none, and the row

  void* packed;
  Route* order;
  float** outputs;
  Product* products;
  int64_t* productCount;

  Plan(ggml_compute_params& params, const ggml_tensor* node)
      : packed(takeScratch<char>(params, packedBytes(node))),
        order(takeScratch<Route>(params, ggml_nrows(node))),
        outputs(takeScratch<float*>(params, ggml_nrows(node))),
        products(takeScratch<Product>(params, node->src[0]->ne[2])),
        productCount(takeScratch<int64_t>(params, 1)) {}

  static size_t packedBytes(const ggml_tensor* node) {
    size_t each = 0;
    withFormat<Isa>(node->src[0]->type, [&](auto format) { each = sizeof(Packed<decltype(format)>); });
    return groupCount(node->src[0]->ne[0]) * ggml_nrows(node) * each;
  }

  static size_t bytes(const ggml_tensor* node) {
    return packedBytes(node) + ggml_nrows(node) * (sizeof(Route) + sizeof(float*)) +
           node->src[0]->ne[2] * sizeof(Product) + 6 * kCacheLine;
  }

  void fill(const ggml_tensor* node) const {
    const ggml_tensor *weights = node->src[0], *routes = routesOf(node);
    const int64_t rows = ggml_nrows(node);
    for (int32_t row = 0; row < rows; row++) {
      const int32_t matrix = routes ? ggml_get_i32_nd(routes, row % node->ne[1], row / node->ne[1], 0, 0) : 0;
      order[row] = {matrix, row};
    }
    if (routes) std::sort(order, order + rows);

    int64_t count = 0;
    for (int64_t i = 0; i < rows; i++) {
      const auto [matrix, row] = order[i];
      outputs[i] = rowOf<float>(node, node, row);
      if (matrix < 0) {
        std::fill_n(outputs[i], node->ne[0], 0.0f);
      } else if (i > 0 && matrix == order[i - 1].first) {
        products[count - 1].rows++;
      } else {
        const bool interleaved = interleavingOf(weights);
        products[count++] = {
            matrixOf(weights, matrix), interleaved, weights->nb[1], weights->ne[0], i, 1, outputs + i};
      }
    }
    *productCount = count;
  }
};

// Quantises this thread's share of the input's groups.
template <class Format>
void packShare(const ggml_compute_params& params, const ggml_tensor* node, const Plan& plan) {
  const int64_t width = node->src[0]->ne[0], rows = ggml_nrows(node), all = groupCount(width) * rows;
  for (int64_t i = all * params.ith / params.nth; i < all * (params.ith + 1) / params.nth; i++) {
    const int64_t group = i / rows, place = i % rows;
    const float* input = rowOf<float>(node->src[1], node, routesOf(node) ? plan.order[place].second : place);
    pack<Isa>(input + group * kGroup, blocksIn(group, width), static_cast<Packed<Format>*>(plan.packed)[i]);
  }
}

// How many outputs the next chunk has. Each starts with a wait for memory, so the first are large. They then
// shrink, so that the threads finish together.
int64_t chunkSize(int64_t outputsLeft, int threads, int64_t rows) {
  constexpr int64_t kStaysInCache = 64;  // outputs' weights, which each further block of rows reads again
  const int64_t share = outputsLeft / threads * 3 / 4;
  const int64_t tiles = (rows > kRowBlock ? std::min(share, kStaysInCache) : share) / Isa::kLanes;
  constexpr int64_t kFewestTiles = 3;
  return std::max(tiles, kFewestTiles) * Isa::kLanes;
}

template <class Format>
void compute(ggml_compute_params& params, ggml_tensor* node) {
  const int64_t height = node->ne[0], rows = ggml_nrows(node);
  interleaveOnce(params, node->src[0]);
  const Plan plan(params, node);
  if (params.ith == 0) {
    plan.fill(node);
    ggml_threadpool_chunk_set(params.threadpool, params.nth);
  }
  if (routesOf(node))
    ggml_barrier(params.threadpool);  // in a plain product the order is known without waiting
  packShare<Format>(params, node, plan);
  ggml_barrier(params.threadpool);

  // Every thread walks the same chunks of all products' outputs. Since cores differ, it computes only those
  // that it draws from a shared counter as it comes free.
  const Activations<Format> packed = {static_cast<Packed<Format>*>(plan.packed), rows};
  const int64_t outputs = height * *plan.productCount;
  int64_t drawn = params.ith;
  for (int64_t passed = 0, chunk = 0; passed < outputs; chunk++) {
    const int64_t begin = passed % height;
    const int64_t end = std::min(height, begin + chunkSize(outputs - passed, params.nth, rows));
    if (chunk == drawn) {
      multiply<Isa, Format>(plan.products[passed / height], packed, begin, end);
      drawn = ggml_threadpool_chunk_add(params.threadpool, 1);
    }
    passed += end - begin;
  }
}

}  // namespace

size_t productScratch(const ggml_tensor* node) { return supports(node) ? Plan::bytes(node) : 0; }

bool computeProduct(ggml_compute_params params, ggml_tensor* node) {
  return supports(node) &&
         withFormat<Isa>(node->src[0]->type, [&](auto format) { compute<decltype(format)>(params, node); });
}

}  // namespace molace

#else

size_t molace::productScratch(const ggml_tensor*) { return 0; }
bool molace::computeProduct(ggml_compute_params, ggml_tensor*) { return false; }

#endif
