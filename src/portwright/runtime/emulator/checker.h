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

class Checker {
 public:
  const bool checking = &pw_emulator_checks != nullptr;
  Report report;
  Spaces spaces{checking};
  Conflicts conflicts{report, spaces};
  Queues &queues = conflicts.order.queues;
  // A thread's own: its stack, its arguments and the built-in variables.
  Range stacks, arguments, locals;
  Range variables;  // spans the static variables that are the device's
  // Words for which races may still be looked for, in this block.
  int64_t allowance = 0;

  PW_INLINE void access(uintptr_t address, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
    size_t offset = address - spaces.base;
    if (!in_kernel) {
      if (offset < Spaces::all_bytes || variables.holds(address)) host_access(address, bytes, writes, manner, pc);
    } else if (offset < Spaces::all_bytes) {
      device_access(offset, bytes, writes, manner, pc);
    } else if (!stacks.holds(address) && !locals.holds(address) && !arguments.holds(address) && !is_own_static(address)) {
      access_in_host_memory(address, bytes, writes, manner, pc);
    }
  }

  // Ends what waited for the thread's latest store.
  void settle() {
    conflicts.settle();
    if (garbage_.bytes) settle_garbage();
  }

  void note_arguments(void *closure, size_t bytes) {
    arguments = {uintptr_t(closure), bytes};
    static_arguments_.clear();
    for (auto *word = static_cast<uintptr_t *>(closure); bytes >= sizeof *word; word++, bytes -= sizeof *word)
      if (report.image.holds(*word) && !allocation_from(reinterpret_cast<void *>(*word)).bytes) static_arguments_.push_back(*word);
  }

  bool is_first(uintptr_t pc) { return faulty_.insert(pc).second; }

  __attribute__((noinline)) void fault(const char *code, uintptr_t pc, bool writes, const Text &what) {
    if (report.is_new(code, pc)) report.fault(code, (in_kernel ? who() : "host code") + (writes ? " writes " : " reads ") + what, report.here());
  }

  // Reports an access by `actor` to memory that some of `works` may still be using. A null `actor` is this thread.
  template <class Works>
  __attribute__((noinline)) void check_finished(const Works &works, Range range, bool writes, uintptr_t pc, const char *actor) {
    auto tell = [&](uintptr_t address, const char *user, bool user_writes, uintptr_t user_pc, const Work &work) {
      if (!report.is_new("missing-synchronization", pc)) return;
      report.fault("missing-synchronization",
                   format("%s %s %s, which %s may still be %s", actor ? actor : who().c_str(), writes ? "writes" : "reads",
                          spaces.describe(address).c_str(), user, user_writes ? "writing" : "reading"),
                   report.here(), user_pc ? report.place(report.image.base + user_pc) : report.place(work.calls, 8));
    };
    for (const Work &work : works) {
      if (work.written.meets(range) || (writes && work.read.meets(range)))
        return tell(range.start, "an asynchronous copy", work.written.meets(range), 0, work);
      if (!actor || work.start == work.end) continue;
      for (uintptr_t at = range.start, end = at + std::min<size_t>(range.bytes, 1 << 20); at < end; at = (at | 3) + 1) {
        const Cell *cell = spaces.cell(at);
        auto clashes = [&](const Access &other) { return work.made(other.time) && (other.bytes & bytes_within_word(at, end)); };
        if (!cell) break;
        if (clashes(cell->write)) return tell(at, "a kernel", true, cell->write.code, work);
        for (const Access &read : cell->reads)
          if (writes && clashes(read)) return tell(at, "a kernel", false, read.code, work);
      }
    }
  }

 private:
  PW_INLINE bool is_own_static(uintptr_t address) const {
    return report.image.holds(address) && !variables.holds(address) && static_arguments_.empty();
  }

  PW_INLINE void device_access(size_t offset, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
    bool shared = offset < Spaces::shared_end;
    if (shared && offset / Spaces::slot_bytes < spaces.shared.size()) {
      Object &variable = spaces.shared[offset / Spaces::slot_bytes];
      if (variable.block != conflicts.order.block_start) {
        variable.block = conflicts.order.block_start;
        spaces.mark(variable.start, variable.bytes, unwritten);
        memset(reinterpret_cast<void *>(variable.start), unwritten_shared, variable.bytes);
      }
    }
    if (garbage_.bytes) {
      if (writes && shared && bytes == garbage_.bytes && !garbage_.copy) garbage_.copy = offset;
      else settle_garbage();
    }
    uint8_t *state = spaces.states + offset;
    if (state[0] == outside || state[bytes - 1] == outside) return out_of_bounds(spaces.base + offset, writes, pc);
    if (state[0] == unwritten && !writes) unwritten_read(offset, bytes, pc);
    if (writes) memset(state, written, bytes);
    if (!is_tracked(bytes, manner)) return;
    if (!shared && !queues.concurrent.empty() && manner == Manner::plain)
      check_finished(queues.concurrent, {spaces.base + offset, bytes}, writes, pc, nullptr);
    conflicts.access(spaces.cells + offset / 4, spaces.base + offset, bytes, writes, manner, shared, pc);
  }

  // Atomics are always followed, since a block that is checked may be ordered by one that is not.
  PW_INLINE bool is_tracked(size_t bytes, Manner manner) { return (allowance -= (bytes + 3) / 4) > 0 || manner != Manner::plain; }

  __attribute__((noinline)) void out_of_bounds(uintptr_t address, bool writes, uintptr_t pc) {
    if (is_first(pc)) fault("out-of-bounds", pc, writes, spaces.describe(address));
  }

  bool has_first_value(size_t offset, size_t bytes) const {
    auto *value = reinterpret_cast<const char *>(spaces.base + offset);
    char first = offset < Spaces::shared_end ? unwritten_shared : 0;
    return std::all_of(value, value + bytes, [first](char byte) { return byte == first; });
  }

  // A structure may be copied with its padding, and code that is not instrumented may have stored a value.
  __attribute__((noinline)) void unwritten_read(size_t offset, size_t bytes, uintptr_t pc) {
    uint8_t *state = spaces.states + offset;
    if (size_t(std::count(state, state + bytes, unwritten)) < bytes || !has_first_value(offset, bytes)) return;
    if (offset < Spaces::shared_end) garbage_ = {offset, bytes, pc, 0};
    else if (is_first(pc)) fault("uninitialised-read", pc, false, never_written(offset));
  }

  Text never_written(size_t offset) { return spaces.describe(spaces.base + offset) + ", which nothing has written"; }

  // Moving an unset value within shared memory, as a sliding window does, is no use of it: the copy is unset too.
  __attribute__((noinline)) void settle_garbage() {
    if (garbage_.copy && has_first_value(garbage_.copy, garbage_.bytes) && spaces.states[garbage_.copy] != outside)
      spaces.mark(spaces.base + garbage_.copy, garbage_.bytes, unwritten);
    else if (is_first(garbage_.pc) && report.is_new("uninitialised-read", garbage_.pc))
      report.fault("uninitialised-read", who() + " reads " + never_written(garbage_.offset), report.place(garbage_.pc));
    garbage_.bytes = 0;
  }

  __attribute__((noinline)) void host_access(uintptr_t address, size_t bytes, bool writes, Manner manner, uintptr_t pc) {
    bool is_variable = address - spaces.base >= Spaces::all_bytes;
    Object *variable = is_variable ? holding(spaces.in_host_memory, address) : nullptr;
    if (is_variable && !variable) return;
    bool may_use = variable ? variable->host_may_use : !spaces.is_device_only(address);
    if (may_use && (queues.pending.empty() || manner != Manner::plain)) return;
    DeviceLock lock;
    if (may_use) check_finished(queues.pending, {address, bytes}, writes, pc, "host code");
    else if (is_first(pc)) fault("device-pointer-on-host", pc, writes, spaces.describe(address));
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

  static constexpr char unwritten_shared = 1;
  // The latest read of unset shared memory, and where the thread stored next.
  struct {
    size_t offset = 0, bytes = 0;
    uintptr_t pc = 0;
    size_t copy = 0;
  } garbage_;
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
