// The functions that gcc's -fsanitize=thread,object-size,alignment call, answered by the checker.
#pragma once

#include "kernels.h"

#define PW_CALLER uintptr_t(__builtin_return_address(0))

namespace pw::emulator {

PW_INLINE void touch(const volatile void *address, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
  if (the_checker && the_checker->checking && bytes) the_checker->access(uintptr_t(address), bytes, writes, manner, pc);
}

__attribute__((noinline)) static void touch_any(const volatile void *address, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
  touch(address, bytes, writes, manner, pc);
}

// Blocks run one after another, so one that waits for a later one would wait for ever.
static void count_poll(bool changed_memory) {
  if (!in_kernel) return;
  block.idle_polls = changed_memory ? 0 : block.idle_polls + 1;
  if (block.idle_polls > 30'000'000) checker().report.stop("stalled", format("a block of `%s` waits for another block", kernel_name));
}

// Code written for warps in lockstep marks its accesses volatile. The lanes make each such access together.
static void touch_volatile(void *address, size_t bytes, bool writes, uintptr_t pc) {
  if (in_kernel && !the_checker->stacks.holds(uintptr_t(address))) {
    count_poll(writes);
    if (writes) Scheduler::running->made_progress();
    else polled();
    unsigned lanes = converge(pc);
    hooks::warp_joined(the_checker->conflicts.order.thread / 32, lanes);
    if (static bool told; (lanes & (lanes - 1)) && writes && uintptr_t(address) - the_checker->spaces.base < Spaces::shared_end && !told)
      told = true, the_checker->report.record("lockstep\t" + the_checker->report.place(pc));
  }
  touch_any(address, bytes, writes, Manner::volatile_, pc);
}

template <class T, class Change> T update(volatile T *address, uintptr_t pc, Change change, bool reads = true) {
  // An exchange needs no earlier value.
  if (reads) touch_any(address, sizeof(T), false, Manner::atomic, pc);
  touch_any(address, sizeof(T), true, Manner::atomic, pc);
  T old = *address;
  while (!__atomic_compare_exchange_n(address, &old, T(change(old)), false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
  count_poll(old != *address);
  return old;
}

template <class T> bool swap_if(volatile T *address, T *expected, T value, uintptr_t pc) {
  T wanted = *expected;
  return (*expected = update(address, pc, [=](T old) { return old == wanted ? value : old; })) == wanted;
}

// Memory that a kernel allocates is the device's.
static void *allocated(void *start, size_t bytes) {
  if (in_kernel && start) {
    Objects &objects = the_checker->spaces.in_host_memory;
    objects.erase(objects.lower_bound(uintptr_t(start)), objects.lower_bound(uintptr_t(start) + bytes));
    if (Object *stale = holding(objects, uintptr_t(start))) objects.erase(stale->start);
    add_in_host_memory(uintptr_t(start), bytes, "memory allocated by a kernel", true);
  }
  return start;
}

#define PW_SIZE(bytes)                                                                             \
  void __tsan_read##bytes(void *p) { touch(p, bytes, false, Manner::plain, PW_CALLER); }           \
  void __tsan_write##bytes(void *p) { touch(p, bytes, true, Manner::plain, PW_CALLER); }           \
  void __tsan_volatile_read##bytes(void *p) { touch_volatile(p, bytes, false, PW_CALLER); }        \
  void __tsan_volatile_write##bytes(void *p) { touch_volatile(p, bytes, true, PW_CALLER); }
#define PW_UPDATE(bits, name, result, reads)                                                       \
  uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t *p, uint##bits##_t v, int) { \
    return update(p, PW_CALLER, [v]([[maybe_unused]] auto old) { return result; }, reads);         \
  }
#define PW_ATOMICS(bits, T)                                                                        \
  PW_UPDATE(bits, exchange, v, false) PW_UPDATE(bits, fetch_add, old + v, true)                    \
  PW_UPDATE(bits, fetch_sub, old - v, true) PW_UPDATE(bits, fetch_and, old & v, true)              \
  PW_UPDATE(bits, fetch_or, old | v, true) PW_UPDATE(bits, fetch_xor, old ^ v, true)               \
  PW_UPDATE(bits, fetch_nand, ~(old & v), true)                                                    \
  T __tsan_atomic##bits##_load(const volatile T *p, int) {                                         \
    if (bits > 8) touch_any(p, sizeof(T), false, Manner::atomic, PW_CALLER); /* a byte guards a static variable */ \
    return __atomic_load_n(p, __ATOMIC_SEQ_CST);                                                   \
  }                                                                                                \
  void __tsan_atomic##bits##_store(volatile T *p, T v, int) { update(p, PW_CALLER, [v](T) { return v; }, false); } \
  bool __tsan_atomic##bits##_compare_exchange_strong(volatile T *p, T *e, T v, int, int) { return swap_if(p, e, v, PW_CALLER); } \
  bool __tsan_atomic##bits##_compare_exchange_weak(volatile T *p, T *e, T v, int, int) { return swap_if(p, e, v, PW_CALLER); }

extern "C" {

PW_SIZE(1) PW_SIZE(2) PW_SIZE(4) PW_SIZE(8) PW_SIZE(16)
PW_ATOMICS(8, uint8_t) PW_ATOMICS(16, uint16_t) PW_ATOMICS(32, uint32_t) PW_ATOMICS(64, uint64_t)

void __tsan_init() { checker(); }
void __tsan_read_range(void *p, size_t bytes) { touch_any(p, bytes, false, Manner::plain, PW_CALLER); }
void __tsan_write_range(void *p, size_t bytes) { touch_any(p, bytes, true, Manner::plain, PW_CALLER); }
void __tsan_vptr_update(void *p, void *) { touch_any(p, sizeof p, true, Manner::plain, PW_CALLER); }

void __tsan_atomic_thread_fence(int) {
  if (in_kernel) the_checker->conflicts.order.fence(true);
  else __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void __tsan_atomic_signal_fence(int) {
  if (in_kernel) the_checker->conflicts.order.fence(false);
}

// An access that is not aligned for its type, or that leaves an array whose size the compiler knows.
struct TypeFault {
  const char *file;
  uint32_t line, column;
  void *type;
  unsigned char alignment_bits, kind;
};

void __ubsan_handle_type_mismatch_v1(TypeFault *fault, uintptr_t address) {
  enum { load, store, reference, member };
  if (!in_kernel || fault->kind == reference || fault->kind > member) return;
  Spaces &spaces = the_checker->spaces;
  size_t alignment = size_t(1) << fault->alignment_bits;
  bool writes = fault->kind == store, own = address - spaces.base >= Spaces::all_bytes;
  if (own == (address % alignment != 0) || !the_checker->is_first(PW_CALLER)) return;
  if (own) the_checker->fault("out-of-bounds", PW_CALLER, writes, "outside a local array or a device variable");
  else the_checker->fault("misaligned-address", PW_CALLER, writes, format("%s as a type that needs a multiple of %zu", spaces.describe(address).c_str(), alignment));
}

void *pw_checked_memmove(void *to, const void *from, size_t bytes) {
  touch_any(from, bytes, false, Manner::plain, PW_CALLER);
  touch_any(to, bytes, true, Manner::plain, PW_CALLER);
  return memmove(to, from, bytes);
}

void *pw_checked_memset(void *to, int value, size_t bytes) {
  touch_any(to, bytes, true, Manner::plain, PW_CALLER);
  return memset(to, value, bytes);
}

void *pw_checked_malloc(size_t bytes) { return allocated(malloc(bytes), bytes); }
void *pw_checked_new(size_t bytes) { return allocated(operator new(bytes), bytes); }

#define PW_SINCOS(name, T)                                                                         \
  void pw_checked_##name(T x, T *sine, T *cosine) {                                                \
    T results[2];                                                                                  \
    name(x, results, results + 1);                                                                 \
    touch_any(sine, sizeof x, true, Manner::plain, PW_CALLER), *sine = results[0];                 \
    touch_any(cosine, sizeof x, true, Manner::plain, PW_CALLER), *cosine = results[1];             \
  }

PW_SINCOS(sincos, double)
PW_SINCOS(sincosf, float)

}  // extern "C"
}  // namespace pw::emulator
