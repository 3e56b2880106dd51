// One reply's view of llama.cpp's chat library: the rendered prompt, and the parser for what follows it.
#pragma once

#include <napi.h>

#include "chat.h"

namespace molace {

struct Chat {
  common_chat_session session;
  bool finished = false;
};

void exportChat(Napi::Env env, Napi::Object exports);

}  // namespace molace
