// Makes room for the copies of weights that our CPU kernels multiply fastest. See kernels/interleaving.h.
#pragma once

#include <deque>
#include <vector>

#include "ggml-cpp.h"
#include "kernels/interleaving.h"

namespace molace {

class Interleavings {
 public:
  // For each quantised matrix in the system's memory that `graph` multiplies, and that has none yet. Room
  // that the kernels never fill takes no memory. Where there is none to be had, they read the original.
  void attach(ggml_cgraph* graph);

 private:
  std::deque<Interleaving> attached_;
  std::vector<ggml_backend_buffer_ptr> buffers_;
};

}  // namespace molace
