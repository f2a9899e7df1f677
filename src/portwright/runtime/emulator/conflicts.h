// Finds the pairs of unordered accesses that are races, and lets pass those that CUDA gives a meaning.
#pragma once

#include "spaces.h"

namespace pw::emulator {

inline const char *kernel_name = "";

static Text who() {
  return format("thread (%u, %u, %u) of block (%u, %u, %u) in `%s`", threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x,
                blockIdx.y, blockIdx.z, kernel_name);
}

class Conflicts {
 public:
  Ordering order;

  Conflicts(Report &report, Spaces &spaces) : report_(report), spaces_(spaces) {}

  PW_INLINE void access(Cell *cell, uintptr_t address, size_t bytes, bool writes, Manner manner, bool shared, uintptr_t pc) {
    uint32_t first_time = shared ? order.block_start : order.launch_start;
    if (writes) settle();
    for (uintptr_t at = address, end = address + bytes; at < end; at = (at | 3) + 1, cell++) {
      uint8_t mask = bytes_within_word(at, end);
      bool synchronizes = manner != Manner::plain && cell->write.time >= first_time && cell->write.after_fence;
      if (synchronizes) order.acquire();
      Access own{order.now, uint32_t(pc - report_.image.base), uint16_t(order.thread), mask, false, manner};
      auto clashes = [&](const Access &other) { return (other.bytes & mask) && !order.precedes(other, shared); };
      if (clashes(cell->write)) conflict({own, cell->write, writes, true, shared, at}, address, bytes);
      if (manner == Manner::atomic)
        for (const Access &read : cell->reads)
          if (read.manner == Manner::plain && read.time >= order.block_start && read.thread == order.thread) tests_.insert(read.code);
      if (!writes) {
        cell->reads[!order.precedes(cell->reads[0], shared)] = own;
        continue;
      }
      for (const Access &read : cell->reads)
        if (!doubt_bytes_ && clashes(read)) conflict({own, read, true, false, shared, at}, address, bytes);
      own.after_fence = manner != Manner::plain && (synchronizes || order.block_has_fence());
      cell->write = own;
    }
  }

  // Threads may all store one value, as in `*changed = true`. That is known only after the store.
  PW_INLINE void settle() {
    if (!doubt_bytes_) return;
    if (memcmp(reinterpret_cast<void *>(doubt_address_), old_value_, doubt_bytes_) != 0) tell(doubt_, message(doubt_));
    doubt_bytes_ = 0;
  }

  void end_launch() {
    for (auto &[places, held] : held_) {
      const Pair &pair = held.first;
      bool excused = pair.own.manner == Manner::volatile_ ? order.launch_has_fence
                                                          : tests_.count((pair.own_writes ? pair.other : pair.own).code);
      if (!excused) tell(pair, held.second);
    }
    held_.clear();
  }

 private:
  struct Pair {
    Access own, other;
    bool own_writes, other_writes, shared;
    uintptr_t address;
  };

  __attribute__((noinline)) void conflict(const Pair &pair, uintptr_t address, size_t bytes) {
    Manner own = pair.own.manner, other = pair.other.manner;
    bool both_volatile = own == Manner::volatile_ && other == Manner::volatile_;
    if (own != Manner::plain && other != Manner::plain && !(both_volatile && pair.shared)) return;
    std::pair places(pair.own.code, pair.other.code);
    if (told_.count(places)) return;
    bool read_and_atomic = (!pair.own_writes && other == Manner::atomic) || (!pair.other_writes && own == Manner::atomic);
    if (pair.own_writes && pair.other_writes && own != Manner::atomic && bytes <= sizeof old_value_) {
      doubt_ = pair, doubt_address_ = address, doubt_bytes_ = bytes;
      memcpy(old_value_, reinterpret_cast<void *>(address), bytes);
    } else if (both_volatile || read_and_atomic) {
      // A flag in shared memory comes with a fence, and a read may be the test before its thread's own atomic.
      if (!held_.count(places)) held_[places] = {pair, message(pair)};
    } else {
      tell(pair, message(pair));
    }
  }

  Text message(const Pair &pair) {
    if (told_.count({pair.own.code, pair.other.code})) return "";
    auto verb = [](const Access &access, bool writes) {
      return !writes ? "reads" : access.manner == Manner::atomic ? "atomically updates" : "writes";
    };
    if (pair.other.time < order.launch_start)
      return format("%s %s %s, and a kernel in another stream %s it, with no event between them", who().c_str(),
                    verb(pair.own, pair.own_writes), spaces_.describe(pair.address).c_str(), verb(pair.other, pair.other_writes));
    unsigned n = pair.other.thread;
    bool same_block = pair.other.time >= order.block_start;
    return format("%s %s %s, and thread (%u, %u, %u) of %s block %s it, with %s between them", who().c_str(),
                  verb(pair.own, pair.own_writes), spaces_.describe(pair.address).c_str(), n % blockDim.x,
                  n / blockDim.x % blockDim.y, n / blockDim.x / blockDim.y, same_block ? "the same" : "another",
                  verb(pair.other, pair.other_writes), same_block ? "no barrier" : "nothing");
  }

  void tell(const Pair &pair, const Text &text) {
    const char *code = pair.shared ? "shared-race" : pair.other.time < order.launch_start ? "missing-synchronization" : "global-race";
    uintptr_t base = report_.image.base;
    if (told_.emplace(pair.own.code, pair.other.code).second && report_.is_new(code, pair.own.code, pair.other.code))
      report_.fault(code, text, report_.place(base + pair.own.code), report_.place(base + pair.other.code));
  }

  using Places = std::pair<uint32_t, uint32_t>;
  Report &report_;
  Spaces &spaces_;
  std::set<Places> told_;
  std::map<Places, std::pair<Pair, Text>> held_;
  std::set<uint32_t> tests_;  // reads that their thread has followed by an atomic on the same place
  Pair doubt_;
  uintptr_t doubt_address_ = 0;
  size_t doubt_bytes_ = 0;
  char old_value_[32];
};

}  // namespace pw::emulator
