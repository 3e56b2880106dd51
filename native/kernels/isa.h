// What the headers of the instruction sets share. Each gives the row loop a struct of vector operations, in
// which a 32-bit lane belongs to one row of weights. avx2.h says what each operation does.
#pragma once

#include <cstdint>
#include <cstring>

namespace molace {

// How an instruction set multiplies weights that fill a whole byte.
enum class Bytes { kSigned, kUnsigned, kWidened };

template <class Number>
Number numberAt(const void* numbers, int index = 0) {
  Number number;
  std::memcpy(&number, static_cast<const char*>(numbers) + index * sizeof number, sizeof number);
  return number;
}

}  // namespace molace
