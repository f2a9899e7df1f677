// The points at which a checker can watch the runtime. In a port they do nothing.
#pragma once

#include "language.h"

struct CUstream_st;

namespace pw {

enum class Memory { device, managed, pinned, registered, symbol };
enum class Misuse { launch, bounds, null_pointer, host_pointer, device_pointer, release };
enum class Event { copy_to_host, launch, synchronize, release };

// `element` is 'f' for float, 'd' for double and 'b' for anything else. A launch gives the kernel's name.
inline void (*observer)(Event event, char element, const void *data, size_t bytes) = nullptr;

inline void notify(Event event, const void *data = nullptr, size_t bytes = 0, char element = 'b') {
  if (observer) observer(event, element, data, bytes);
}

// Where a barrier stands in the source.
struct Site {
  const char *file;
  int line;
  int number;
  constexpr Site(const char *file = __builtin_FILE(), int line = __builtin_LINE(), int number = 0)
      : file(file), line(line), number(number) {}
};

}  // namespace pw

#ifdef PW_EMULATOR
#include <portwright_emulator.h>
#else
namespace pw::hooks {

// Zeroed, and aligned to 256 bytes like CUDA's. What `free` needs is kept just before it.
inline void *allocate(size_t bytes, Memory) {
  char *whole = bytes < SIZE_MAX / 2 ? static_cast<char *>(calloc(bytes + 512, 1)) : nullptr;
  if (!whole) return nullptr;
  char *start = whole + 256 - reinterpret_cast<uintptr_t>(whole) % 256;
  reinterpret_cast<char **>(start)[-1] = whole;
  return start;
}
inline void release(void *start, size_t) { free(static_cast<char **>(start)[-1]); }
inline void map_host(void *, size_t, bool) {}
inline void copy(void *to, const void *from, size_t bytes, CUstream_st *) { memmove(to, from, bytes); }
inline void fill(void *to, int value, size_t bytes, CUstream_st *) { memset(to, value, bytes); }
inline void misuse(Misuse, const char *) {}

inline void event_recorded(void *, CUstream_st *) {}
inline void stream_follows(CUstream_st *, void *) {}
inline void await_stream(CUstream_st *) {}
inline void await_event(void *) {}
inline void await_device() {}

inline void barrier_reached(Site) {}
inline void barrier_passed() {}
inline void warp_joined(int, unsigned) {}
inline void warp_abandoned(int, unsigned, Site) {}
inline void thread_entered(int) {}
inline void thread_left() {}

}  // namespace pw::hooks
#endif
