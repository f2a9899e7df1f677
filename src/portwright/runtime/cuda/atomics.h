// Atomic functions and memory fences. Each atomic function returns the value that it found.
#pragma once

#include "polling.h"

namespace pw {

template <class T> using Word = std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

// Replaces the value by `change(value)`. A value that would stay the same is only read.
template <class T, class Change> PW_INLINE T atomic_change(T *address, Change change) {
  typedef Word<T> __attribute__((may_alias)) Bits;
  auto *word = reinterpret_cast<Bits *>(address);
  for (Word<T> seen = __atomic_load_n(word, __ATOMIC_ACQUIRE);;) {
    Word<T> wanted = bits_as<Word<T>>(T(change(bits_as<T>(seen))));
#ifndef PW_EMULATOR
    if (wanted == seen) return polled(), bits_as<T>(seen);
#endif
    if (__atomic_compare_exchange_n(word, &seen, wanted, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) return bits_as<T>(seen);
  }
}

// An update that changes nothing is the usual way to poll.
template <class T> PW_INLINE T found(T value, bool changed_nothing) {
  if (changed_nothing) polled();
  return value;
}

}  // namespace pw

#define PW_SCOPES(name, T, result)                                                                 \
  PW_INLINE T name(T *p, T v) { result; }                                                          \
  PW_INLINE T name##_block(T *p, T v) { return name(p, v); }                                       \
  PW_INLINE T name##_system(T *p, T v) { return name(p, v); }
#define PW_FETCH(name, T, builtin, idle)                                                           \
  PW_SCOPES(name, T, T old = builtin(p, v, __ATOMIC_ACQ_REL); return pw::found(old, idle))
#define PW_CHANGE(name, T, value) PW_SCOPES(name, T, return pw::atomic_change(p, [v]([[maybe_unused]] T old) { return value; }))
#define PW_SWAP(T)                                                                                 \
  PW_INLINE T atomicCAS(T *p, T expected, T v) {                                                   \
    bool swapped = __atomic_compare_exchange_n(p, &expected, v, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE); \
    return pw::found(expected, !swapped || expected == v);                                         \
  }                                                                                                \
  PW_INLINE T atomicCAS_block(T *p, T expected, T v) { return atomicCAS(p, expected, v); }         \
  PW_INLINE T atomicCAS_system(T *p, T expected, T v) { return atomicCAS(p, expected, v); }
#define PW_SIGNED_TOO(T)                                                                           \
  PW_FETCH(atomicAnd, T, __atomic_fetch_and, (old & v) == old)                                     \
  PW_FETCH(atomicOr, T, __atomic_fetch_or, (old | v) == old)                                       \
  PW_FETCH(atomicXor, T, __atomic_fetch_xor, v == 0)                                               \
  PW_CHANGE(atomicMin, T, v < old ? v : old)                                                       \
  PW_CHANGE(atomicMax, T, v > old ? v : old)
#define PW_INTEGER(T)                                                                              \
  PW_SIGNED_TOO(T)                                                                                 \
  PW_SWAP(T)                                                                                       \
  PW_FETCH(atomicAdd, T, __atomic_fetch_add, v == 0)                                               \
  PW_FETCH(atomicExch, T, __atomic_exchange_n, old == v)

PW_INTEGER(int)
PW_INTEGER(unsigned)
PW_INTEGER(unsigned long long)
PW_SIGNED_TOO(long long)
PW_SWAP(unsigned short)
PW_FETCH(atomicSub, int, __atomic_fetch_sub, v == 0)
PW_FETCH(atomicSub, unsigned, __atomic_fetch_sub, v == 0)
PW_CHANGE(atomicInc, unsigned, old >= v ? 0 : old + 1)
PW_CHANGE(atomicDec, unsigned, old == 0 || old > v ? v : old - 1)
PW_CHANGE(atomicAdd, float, old + v)
PW_CHANGE(atomicAdd, double, old + v)
PW_CHANGE(atomicExch, float, v)

#undef PW_SCOPES
#undef PW_FETCH
#undef PW_CHANGE
#undef PW_SWAP
#undef PW_SIGNED_TOO
#undef PW_INTEGER

// The threads of a block share a host thread, so within it only the compiler can reorder.
PW_INLINE void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST), pw::polled(); }
PW_INLINE void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST), pw::polled(); }
PW_INLINE void __threadfence_system() { __threadfence(); }
PW_INLINE void __nanosleep(unsigned) { pw::polled(); }
