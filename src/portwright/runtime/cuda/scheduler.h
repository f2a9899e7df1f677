// Runs the threads of one block on one host thread. A thread keeps a fiber only while it waits, so a kernel with
// no barrier runs as a plain loop.
#pragma once

#include "block.h"
#include "fibers.h"
#include "polling.h"

namespace pw {

class Scheduler {
 public:
  static constexpr int most_threads = 1024;
  // CUDA gives a thread at most 512 KB. The first fiber also runs kernels that hold a whole block's values.
  static constexpr size_t stack_bytes = (1 << 20) + 4096 + 192, first_stack_bytes = 64 << 20;
  static constexpr size_t all_stack_bytes = first_stack_bytes + most_threads * stack_bytes;

  char *const stacks = reserve(all_stack_bytes);
  // The order in which threads start.
  uint16_t order[most_threads];

  static inline thread_local Scheduler *running = nullptr;

  static Scheduler &of_this_thread() {
    struct Owner {
      Scheduler *scheduler = new Scheduler;
      // A kernel that ends the program is still on one of the stacks.
      ~Owner() { if (!running) delete scheduler; }
    };
    static thread_local Owner owner;
    return *owner.scheduler;
  }

  ~Scheduler() { munmap(stacks, all_stack_bytes); }

  void shape(dim3 size) {
    if (size.x == shape_.x && size.y == shape_.y && size.z == shape_.z) return;
    shape_ = size;
    count_ = 0;
    for (unsigned z = 0; z < size.z; z++)
      for (unsigned y = 0; y < size.y; y++)
        for (unsigned x = 0; x < size.x; x++, count_++) index_[count_] = {x, y, z}, order[count_] = count_;
  }

  void run_block(void (*body)(void *), void *closure) {
    body_ = body;
    closure_ = closure;
    started_ = 0;
    alive_ = count_;
    for (int first = 0; first < count_; first += 32)
      warps_[first / 32].alive = count_ - first >= 32 ? ~0u : (1u << (count_ - first)) - 1;
    // The first fiber starts each block, since only it has the large stack.
    if (!made_) make_fiber();
    running = this;
    give_way_hook = [] { running->poll(); };
    first_is_idle_ = false;
    fiber_ = &fibers_[0];
    host_.switch_to(*fiber_);
    give_way_hook = nullptr;
    running = nullptr;
  }

  int barrier(bool vote, Site site) {
    hooks::barrier_reached(site);
    votes_ += vote;
    at_barrier_[arrived_++] = current_;
    block_current();
    if (arrived_ == alive_) open_barrier();
    wait();
    return votes_counted_;
  }

  uint64_t exchange(unsigned mask, uint64_t value, int source, Combine combine, Site site) {
    Warp &warp = warps_[current_ / 32];
    int lane = current_ % 32;
    warp.lanes.value[lane] = value;
    warp.lanes.source[lane] = source;
    warp.requests[lane] = {mask | 1u << lane, combine, site};
    warp.exchanging |= 1u << lane;
    block_current();
    try_exchange(warp, lane);
    wait();
    return warp.lanes.result[lane];
  }

  unsigned converge(uintptr_t place) {
    Warp &warp = warps_[current_ / 32];
    int lane = current_ % 32;
    warp.lanes.value[lane] = place;
    warp.converging |= 1u << lane;
    block_current();
    wait();
    return warp.lanes.result[lane];
  }

  void made_progress() { polls_[current_] = 0; }

  void poll() {
    if (++polls_[current_] % 256) return;
    paused_[pauses_++] = current_;
    block_current();
    wait();
  }

 private:
  struct Request {
    unsigned mask;
    Combine combine;
    Site site;
  };

  struct Warp {
    unsigned alive = 0, blocked = 0, exchanging = 0, converging = 0;
    Lanes lanes;
    Request requests[32];
  };

  static int lowest(unsigned lanes) { return __builtin_ctz(lanes); }

  [[noreturn]] static void fiber_main() {
    Scheduler &self = *running;
    for (;;) {
      do {
        self.enter(self.order[self.started_++]);
        self.made_progress();
        self.body_(self.closure_);
        self.finish();
      } while (self.head_ == self.tail_ && self.started_ < self.count_);
      if (self.fiber_ == self.fibers_) self.first_is_idle_ = true;
      else self.idle_[self.idle_count_++] = self.fiber_;
      self.hand_over();
    }
  }

  Fiber *make_fiber() {
    size_t bytes = made_ ? stack_bytes : first_stack_bytes;
    fibers_[made_].prepare(stacks + first_stack_bytes + made_ * stack_bytes - bytes, bytes, fiber_main);
    return &fibers_[made_++];
  }

  Fiber *idle_fiber() {
    if (first_is_idle_) return first_is_idle_ = false, fibers_;
    return idle_count_ ? idle_[--idle_count_] : make_fiber();
  }

  void enter(int thread) {
    current_ = thread;
    threadIdx = index_[thread];
    hooks::thread_entered(thread);
  }

  void finish() {
    hooks::thread_left();
    if (ran_whole_block) {
      started_ = count_;
      alive_ = 0;
      return;
    }
    Warp &warp = warps_[current_ / 32];
    warp.alive &= ~(1u << current_ % 32);
    // A thread that has returned is no longer waited for.
    if (--alive_ == arrived_ && arrived_) open_barrier();
    for (unsigned rest = warp.exchanging; rest; rest &= (rest - 1) & warp.exchanging) try_exchange(warp, lowest(rest));
    try_converge(warp);
  }

  void block_current() { warps_[current_ / 32].blocked |= 1u << current_ % 32; }

  void wake(int thread) {
    warps_[thread / 32].blocked &= ~(1u << thread % 32);
    ready_[tail_++ % most_threads] = thread;
  }

  void wake(Warp &warp, unsigned lanes) {
    for (; lanes; lanes &= lanes - 1) wake(int(&warp - warps_) * 32 + lowest(lanes));
  }

  void wait() {
    int thread = current_;
    hooks::thread_left();
    try_converge(warps_[thread / 32]);
    holder_[thread] = fiber_;
    hand_over();
    enter(thread);
  }

  void hand_over() {
    if (head_ == tail_ && started_ == count_ && alive_) unblock();
    Fiber *from = fiber_;
    fiber_ = head_ != tail_ ? holder_[ready_[head_++ % most_threads]] : started_ < count_ ? idle_fiber() : &host_;
    if (fiber_ != from) from->switch_to(*fiber_);
  }

  void open_barrier() {
    hooks::barrier_passed();
    for (int n = 0; n < arrived_; n++) wake(at_barrier_[n]);
    votes_counted_ = votes_;
    arrived_ = votes_ = 0;
  }

  void try_exchange(Warp &warp, int lane) {
    unsigned members = warp.requests[lane].mask & warp.alive;
    if (members & ~warp.exchanging) return;
    for (unsigned rest = members; rest; rest &= rest - 1)
      if ((warp.requests[lowest(rest)].mask & warp.alive) != members) return;
    complete(warp, lane, members);
  }

  void complete(Warp &warp, int lane, unsigned members) {
    if (Combine combine = warp.requests[lane].combine) combine(warp.lanes, members);
    hooks::warp_joined(int(&warp - warps_), members);
    warp.exchanging &= ~members;
    // Lanes go on in the direction in which they came, so that another starting order also reorders what follows.
    for (unsigned rest = members; rest;) {
      int next = order[0] ? 31 - __builtin_clz(rest) : lowest(rest);
      wake(int(&warp - warps_) * 32 + next);
      rest &= ~(1u << next);
    }
  }

  void try_converge(Warp &warp) {
    if (!warp.converging || (warp.alive & ~warp.blocked)) return;
    uint64_t earliest = UINT64_MAX;
    unsigned members = 0;
    for (unsigned rest = warp.converging; rest; rest &= rest - 1) {
      uint64_t place = warp.lanes.value[lowest(rest)];
      if (place < earliest) earliest = place, members = 0;
      if (place == earliest) members |= rest & -rest;
    }
    for (unsigned rest = members; rest; rest &= rest - 1) warp.lanes.result[lowest(rest)] = members;
    warp.converging &= ~members;
    wake(warp, members);
  }

  // Nothing is ready. Either threads gave way, or a mask names lanes that wait elsewhere: CUDA leaves that undefined,
  // and here the operation goes ahead without them.
  __attribute__((noinline)) void unblock() {
    for (int n = 0; n < pauses_; n++) wake(paused_[n]);
    pauses_ = 0;
    for (Warp *warp = warps_; head_ == tail_; warp++) {
      if (!warp->exchanging) continue;
      int lane = lowest(warp->exchanging);
      Request request = warp->requests[lane];
      unsigned members = 0;
      for (unsigned rest = warp->exchanging & request.mask; rest; rest &= rest - 1)
        if (warp->requests[lowest(rest)].mask == request.mask) members |= rest & -rest;
      hooks::warp_abandoned(int(warp - warps_), request.mask & warp->alive & ~members, request.site);
      complete(*warp, lane, members);
    }
  }

  void (*body_)(void *) = nullptr;
  void *closure_ = nullptr;
  dim3 shape_{0, 0, 0};
  int count_ = 0, started_ = 0, alive_ = 0, current_ = 0;
  int arrived_ = 0, votes_ = 0, votes_counted_ = 0, pauses_ = 0, made_ = 0, idle_count_ = 0;
  unsigned head_ = 0, tail_ = 0;
  bool first_is_idle_ = true;
  Fiber *fiber_ = nullptr;
  uint16_t ready_[most_threads], at_barrier_[most_threads], paused_[most_threads], polls_[most_threads];
  uint3 index_[most_threads];
  Fiber *holder_[most_threads], *idle_[most_threads];
  Fiber host_, fibers_[most_threads];
  Warp warps_[most_threads / 32];
};

inline Scheduler &running_block() {
  if (!Scheduler::running) fatal("a barrier or warp operation was called outside a kernel");
  return *Scheduler::running;
}

PW_SCHEDULER int barrier(bool vote, Site site) { return running_block().barrier(vote, site); }

PW_SCHEDULER uint64_t exchange(unsigned mask, uint64_t value, int source, Combine combine, Site site) {
  return running_block().exchange(mask, value, source, combine, site);
}

PW_SCHEDULER unsigned converge(uintptr_t place) { return running_block().converge(place); }

}  // namespace pw
