// A product of two matrices that JavaScript owns, some tens of times faster than a loop there.
#pragma once

#include <napi.h>

namespace molace {

void exportMultiply(Napi::Env env, Napi::Object exports);

}  // namespace molace
