// Has Linux back ggml's buffers with huge pages. Clearing the cache is otherwise most of the time that a
// model takes to load, nearly all of it in page faults.
#pragma once

namespace molace {

// Call once, before any buffer is made.
void preferHugePages();

}  // namespace molace
