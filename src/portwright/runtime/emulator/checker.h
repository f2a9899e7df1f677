// Judges each access of the program: whose memory it is, whether it is in bounds and has a value, and whether it races.
#pragma once

#include <dlfcn.h>

#include "conflicts.h"

// Defined by sources that were compiled for checking.
extern "C" __attribute__((weak)) const int pw_emulator_checks;

namespace pw::emulator {

inline thread_local bool in_kernel = false;

// Host threads take turns with the device. A kernel already has it.
struct DeviceLock {
  static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const bool taken = !in_kernel && pthread_mutex_lock(&mutex) == 0;
  ~DeviceLock() { if (taken) pthread_mutex_unlock(&mutex); }
};

struct Range {
  uintptr_t start = 0, bytes = 0;
  bool holds(uintptr_t address) const { return address - start < bytes; }
};

class Checker {
 public:
  const bool checking = &pw_emulator_checks != nullptr;
  Report report;
  Spaces spaces{checking};
  Conflicts conflicts{report, spaces};
  // A thread's own: its stack, its arguments and the built-in variables.
  Range stacks, arguments, locals;
  Range variables;  // spans all __device__ and __constant__ variables
  // Words for which races may still be looked for, in this block.
  int64_t allowance = 0;

  PW_INLINE void access(uintptr_t address, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
    size_t offset = address - spaces.base;
    if (!in_kernel) {
      if (spaces.is_device_only(address) || variables.holds(address)) host_access(address, writes, pc);
    } else if (offset < Spaces::all_bytes) {
      device_access(offset, bytes, writes, manner, pc);
    } else if (!stacks.holds(address) && !locals.holds(address) && !arguments.holds(address)) {
      access_in_host_memory(address, bytes, writes, manner, pc);
    }
  }

  void note_arguments(void *closure, size_t bytes) {
    arguments = {uintptr_t(closure), bytes};
    static_arguments_.clear();
    for (auto *word = static_cast<uintptr_t *>(closure); bytes >= sizeof *word; word++, bytes -= sizeof *word)
      if (report.image.holds(*word) && !allocation_from(reinterpret_cast<void *>(*word)).bytes) static_arguments_.push_back(*word);
  }

  __attribute__((noinline)) void fault(const char *code, uintptr_t pc, bool writes, const Text &what) {
    if (report.is_new(code, pc)) report.fault(code, (in_kernel ? who() : "host code") + (writes ? " writes " : " reads ") + what, report.here());
  }

 private:
  PW_INLINE void device_access(size_t offset, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
    bool shared = offset < Spaces::shared_end;
    if (shared && offset / Spaces::slot_bytes < spaces.shared.size()) {
      Object &variable = spaces.shared[offset / Spaces::slot_bytes];
      if (variable.block != conflicts.order.block_start) {
        variable.block = conflicts.order.block_start;
        spaces.mark(variable.start, variable.bytes, unwritten);
      }
    }
    uint8_t *state = spaces.states + offset;
    if (state[0] == outside || state[bytes - 1] == outside) return out_of_bounds(spaces.base + offset, writes, pc);
    if (state[0] == unwritten && (!writes || manner == Manner::atomic)) unwritten_read(offset, bytes, pc);
    if (writes) memset(state, written, bytes);
    if (is_tracked(bytes, manner))
      conflicts.access(spaces.cells + offset / 4, spaces.base + offset, bytes, writes, manner, shared, pc);
  }

  // Atomics are always followed, since a block that is checked may be ordered by one that is not.
  PW_INLINE bool is_tracked(size_t bytes, Manner manner) { return (allowance -= (bytes + 3) / 4) > 0 || manner != Manner::plain; }

  bool is_first(uintptr_t pc) { return faulty_.insert(pc).second; }

  __attribute__((noinline)) void out_of_bounds(uintptr_t address, bool writes, uintptr_t pc) {
    if (is_first(pc)) fault("out-of-bounds", pc, writes, spaces.describe(address));
  }

  // A structure may be copied with its padding. New memory is zero, so any other value came from a library's code.
  __attribute__((noinline)) void unwritten_read(size_t offset, size_t bytes, uintptr_t pc) {
    auto *value = reinterpret_cast<const char *>(spaces.base + offset);
    for (size_t n = 0; n < bytes; n++)
      if (spaces.states[offset + n] != unwritten || (value[n] && offset >= Spaces::shared_end)) return;
    if (is_first(pc)) fault("uninitialised-read", pc, false, spaces.describe(spaces.base + offset) + ", which nothing has written");
  }

  __attribute__((noinline)) void host_access(uintptr_t address, bool writes, uintptr_t pc) {
    if (!spaces.is_device_only(address)) {
      Object *variable = holding(spaces.in_host_memory, address);
      if (!variable || variable->host_may_use) return;
    }
    DeviceLock lock;
    if (is_first(pc)) fault("device-pointer-on-host", pc, writes, spaces.describe(address));
  }

  __attribute__((noinline)) void access_in_host_memory(uintptr_t address, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
    bool is_static = report.image.holds(address);
    if (Object *object = holding(spaces.in_host_memory, address)) {
      if (address + bytes > object->start + object->bytes) out_of_bounds(address, writes, pc);
      else if (is_tracked(bytes, manner)) conflicts.access(object->cell(address), address, bytes, writes, manner, false, pc);
      return;
    }
    // Device code has constants and static variables of its own, so one is the host's only if it came as an argument.
    auto came_as = [&](uintptr_t argument) { return address - argument < 16; };
    if (is_static && std::none_of(static_arguments_.begin(), static_arguments_.end(), came_as)) return;
    Dl_info library;
    if (!is_first(pc) || (!is_static && (address == uintptr_t(&errno) || dladdr(reinterpret_cast<void *>(address), &library)))) return;
    unsigned char resident;
    if (mincore(reinterpret_cast<void *>(address & -uintptr_t(getpagesize())), 1, &resident) == 0)
      return fault("host-pointer-on-device", pc, writes, "the host's memory");
    fault("out-of-bounds", pc, writes, address < 65536 ? "through a null pointer" : "an address that belongs to nothing");
    report.stop("stopped", "a kernel used an address that belongs to nothing");
  }

  std::vector<uintptr_t> static_arguments_;
  std::set<uintptr_t> faulty_;
};

// Made on first use, which may be in a static initialiser, and never destroyed.
static Checker *the_checker;

static Checker &checker() {
  static Checker *made = the_checker = new Checker;
  return *made;
}

}  // namespace pw::emulator
