// Keeps llama.cpp's log off the terminal, and turns its errors into our messages.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace molace {

void captureLog();

// The first error that this thread logged since the last call. Later ones only repeat that it failed.
std::string takeLoggedError();

// An error that says `what` failed and, if llama.cpp logged it, why.
std::runtime_error failure(const std::string& what);

// Shows this thread's log lines to `listener` while it lives.
struct LogListener {
  explicit LogListener(std::function<void(const char*)> listener);
  ~LogListener();
};

// From here on, a lost RPC worker ends the process quietly, with an exit code that its parent explains.
void silenceAborts();

// llama.cpp checks much of a model file by assertions. While this lives, one that fails on this thread throws
// instead of aborting. It must not span a graph's computation, whose other threads would be left waiting.
struct ThrowOnAssert {
  ThrowOnAssert();
  ~ThrowOnAssert();
};

}  // namespace molace
