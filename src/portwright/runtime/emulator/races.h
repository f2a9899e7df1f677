// Decides whether two accesses are ordered: by a kernel's end, a barrier, a warp operation, or a fence and an atomic.
// Blocks run one after another, so one clock serves them all, and the time of an access tells its block.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "queues.h"

namespace pw::emulator {

enum class Manner : uint8_t { plain, volatile_, atomic };

struct Access {
  uint32_t time, code;  // `code` is the instruction's offset in the program
  uint16_t thread;
  uint8_t bytes : 4, after_fence : 1;
  Manner manner;
};

// What is remembered of four bytes of memory.
struct Cell {
  Access write, reads[2];
};

PW_INLINE uint8_t bytes_within_word(uintptr_t start, uintptr_t end) {
  return (15 << start % 4) & (end - (start & ~3) >= 4 ? 15 : (1 << end % 4) - 1);
}

class Ordering {
 public:
  uint32_t now = 1, launch_start = 1, block_start = 1;
  int thread = 0;
  bool launch_has_fence = false;
  Queues queues;

  void start_launch(int threads) {
    launch_start = ++now;
    threads_ = threads;
    launch_has_fence = false;
    device_fences_.clear();
  }

  void start_block() { barrier_ = block_start = ++now; }

  void barrier() {
    barrier_ = ++now;
    block_acquired_ = last_acquired_;
  }

  void join(int warp, unsigned lanes) {
    now++;
    uint32_t acquired = 0, *own = acquired_ + warp * 32;
    if (last_acquired_ > block_start) {
      for_lanes(lanes, [&](int lane) { acquired = std::max(acquired, own[lane]); });
      for_lanes(lanes, [&](int lane) { own[lane] = acquired; });
    }
    if (__builtin_popcount(lanes) == std::min(32, threads_ - warp * 32)) {
      whole_warp_[warp] = now;
      return;
    }
    uint32_t known[32] = {};
    for_lanes(lanes, [&](int lane) {
      for (int other = 0; other < 32; other++) known[other] = std::max(known[other], seen_[warp * 32 + lane][other]);
      known[lane] = now;
    });
    for_lanes(lanes, [&](int lane) { std::copy_n(known, 32, seen_[warp * 32 + lane]); });
  }

  // A fence publishes all that its thread is already ordered after.
  void fence(bool whole_device) {
    last_fence_ = ++now;
    launch_has_fence = true;
    publish(block_fences_);
    if (whole_device) publish(device_fences_[block_start]);
  }

  bool block_has_fence() const { return last_fence_ > block_start; }

  // The thread has read, atomically, something written after a fence. Which fence is not tracked, so that a race may
  // be missed here, but none is invented.
  void acquire() { last_acquired_ = acquired_[thread] = ++now; }

  PW_INLINE bool precedes(const Access &earlier, bool shared) const {
    if (shared && earlier.time < block_start) return true;
    if (earlier.time < launch_start) return queues.concurrent.empty() || !in_another_stream(earlier);
    if (earlier.time >= block_start) {
      if (earlier.time < barrier_ || earlier.thread == thread) return true;
      if (earlier.thread / 32 == thread / 32 && earlier.time < lane_seen(earlier.thread % 32)) return true;
    }
    return launch_has_fence && was_published(earlier);
  }

 private:
  struct Fences {
    uint32_t whole_block = 0;
    std::vector<uint32_t> by_thread;

    bool cover(const Access &access) const {
      return access.time < whole_block || (access.thread < by_thread.size() && access.time < by_thread[access.thread]);
    }
  };

  __attribute__((noinline)) bool in_another_stream(const Access &earlier) const {
    auto made = [&](const Work &work) { return work.made(earlier.time); };
    return std::any_of(queues.concurrent.begin(), queues.concurrent.end(), made);
  }

  uint32_t lane_seen(int lane) const { return std::max(whole_warp_[thread / 32], seen_[thread][lane]); }

  void publish(Fences &fences) const {
    fences.whole_block = barrier_;
    fences.by_thread.resize((threads_ + 31) / 32 * 32);
    uint32_t *warp = &fences.by_thread[thread / 32 * 32];
    for (int lane = 0; lane < 32; lane++) warp[lane] = std::max(warp[lane], lane_seen(lane));
    fences.by_thread[thread] = now;
  }

  bool was_published(const Access &earlier) const {
    if (std::max(acquired_[thread], block_acquired_) <= std::max(earlier.time, block_start)) return false;
    if (earlier.time >= block_start) return block_fences_.cover(earlier);
    auto later = device_fences_.upper_bound(earlier.time);
    return later != device_fences_.begin() && std::prev(later)->second.cover(earlier);
  }

  int threads_ = 0;
  uint32_t barrier_ = 0, last_fence_ = 0, last_acquired_ = 0, block_acquired_ = 0;
  uint32_t whole_warp_[32] = {}, seen_[1024][32] = {}, acquired_[1024] = {};
  Fences block_fences_;
  std::map<uint32_t, Fences> device_fences_;  // by the start of their block
};

}  // namespace pw::emulator
