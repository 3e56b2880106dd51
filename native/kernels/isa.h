// What the headers of the instruction sets share. Each gives the row loop a struct of vector operations, in
// which a 32-bit lane belongs to one row of weights. avx2.h says what each operation does.
#pragma once

#include <cstdint>
#include <cstring>

// Shifts become constants, and arrays registers, only once a loop is unrolled and its calls inlined.
// A function that only prefetches must be inlined too, or GCC drops the call as having no effect.
#ifdef __GNUC__
#define MOLACE_UNROLL _Pragma("GCC unroll 16")
#define MOLACE_ROLLED _Pragma("GCC unroll 1")
#define MOLACE_INLINE __attribute__((always_inline))
#else
#define MOLACE_ROLLED
#define MOLACE_INLINE
#define MOLACE_UNROLL
#endif

namespace molace {

// How quants are multiplied. All but the first are instruction sets' ways with those that fill a whole byte.
enum class Bytes { kNarrow, kSigned, kUnsigned, kWidened };

template <class Number>
Number numberAt(const void* numbers, int index = 0) {
  Number number;
  std::memcpy(&number, static_cast<const char*>(numbers) + index * sizeof number, sizeof number);
  return number;
}

}  // namespace molace
