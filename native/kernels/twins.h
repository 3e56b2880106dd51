// What the addon tells the CPU back end about a batch, through the `extra` field of its attention nodes.
#pragma once

#include <cstdint>
#include <vector>

namespace molace {

// Equal queries don't prove equal histories, so attention shares a row only on this word.
// Rows with the same leader have, at the layer being computed, histories of identical content.
struct Twins {
  std::vector<int32_t> leader;
};

}  // namespace molace
