// Atomic functions on shared memory. One host thread runs the whole block, so plain updates do.
#pragma once

#include "language.h"

namespace pw::in_block {

template <class T> using Same = std::common_type_t<T>;

// Integers wrap round, as CUDA's atomic functions make them.
template <class T> PW_INLINE T sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) return T(std::make_unsigned_t<T>(a) + b);
  else return a + b;
}

#define PW_UPDATE(name, result)                                    \
  template <class T> PW_INLINE T name(T *address, Same<T> value) { \
    T old = *address;                                              \
    *address = result;                                             \
    return old;                                                    \
  }

PW_UPDATE(atomicAdd, sum(old, value))
PW_UPDATE(atomicSub, T(unsigned(old) - value))
PW_UPDATE(atomicMin, value < old ? value : old)
PW_UPDATE(atomicMax, value > old ? value : old)
PW_UPDATE(atomicInc, old >= value ? 0 : old + 1)
PW_UPDATE(atomicDec, old == 0 || old > value ? value : old - 1)
PW_UPDATE(atomicAnd, old & value)
PW_UPDATE(atomicOr, old | value)
PW_UPDATE(atomicXor, old ^ value)

#undef PW_UPDATE

}  // namespace pw::in_block
