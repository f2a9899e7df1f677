// Runs launches one at a time, in the order that PORTWRIGHT_CUDA_ORDER picks, and watches their barriers.
#pragma once

#include <numeric>

#include "transfers.h"

namespace pw::emulator {

struct Totals {
  uint64_t launches, blocks, blocks_tracked;
};

struct BlockState {
  Site barrier;
  int arrivals, ended;
  uint64_t idle_polls;
};

static Totals totals;
static BlockState block;

// 0 is ascending, 1 descending, and any other number a shuffle of its own.
class Shuffler {
 public:
  void arrange_threads(uint16_t *order, int count) {
    for (int n = 0; n < count; n++) order[n] = mode_ == 1 ? count - 1 - n : n;
    for (int n = count - 1; mode_ > 1 && n > 0; n--) std::swap(order[n], order[random() % (n + 1)]);
  }

  void arrange_blocks(uint64_t count) {
    count_ = count;
    first_ = mode_ == 0 ? 0 : mode_ == 1 ? count - 1 : random() % count;
    step_ = mode_ == 0 ? 1 : mode_ == 1 ? count - 1 : random() % count;
    while (std::gcd(step_, count) != 1) step_++;
  }

  uint64_t block(uint64_t n) const { return mode_ ? (first_ + __uint128_t(step_) * n) % count_ : n; }

 private:
  uint64_t random() { return (state_ = state_ * 6364136223846793005u + 1442695040888963407u) >> 24; }

  const char *setting_ = getenv("PORTWRIGHT_CUDA_ORDER");
  uint64_t mode_ = setting_ ? strtoull(setting_, nullptr, 10) : 0, state_ = mode_, count_ = 1, first_ = 0, step_ = 1;
};

// The search for races has a budget of words for each launch, which shrinks as a kernel is launched again. Once it is
// spent, the search covers the last block and ever fewer of the others.
class Sampler {
 public:
  Sampler(const char *name, const void *kernel, uint64_t blocks) : blocks_(blocks) {
    static auto &launches = *new std::map<const void *, int64_t>;
    int64_t repeat = ++launches[kernel];
    if (repeat == 1) checker().report.record(Text("launched\t") + name);
    left_ = first_budget / repeat;
    beyond_budget_ = repeat <= 16 || (repeat & (repeat - 1)) == 0;
  }

  int64_t allowance(uint64_t n) {
    bool chosen = left_ > 0 || (beyond_budget_ && (n + 1 == blocks_ || (n & (n - 1)) == 0));
    return given_ = chosen ? std::max(left_, beyond_budget_ ? first_budget / 4 : 0) : 0;
  }

  void spent_down_to(int64_t rest) { left_ -= given_ - rest; }

 private:
  static constexpr int64_t first_budget = 1 << 23;
  uint64_t blocks_;
  int64_t left_, given_ = 0;
  bool beyond_budget_;
};

__attribute__((destructor)) static void tell_totals() {
  if (the_checker)
    the_checker->report.record(format("totals\t%zu\t%zu\t%zu\t%zu\t%zu", totals.launches, totals.blocks, totals.blocks_tracked,
                                      bytes_to_device, bytes_to_host));
}

void reached_end() { block.ended++; }

void limit_threads(unsigned most, unsigned, unsigned) {
  unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  if (threads > most && checker().report.is_new("bad-launch", uintptr_t(__builtin_return_address(0))))
    checker().report.fault("bad-launch", format("`%s` is launched with %u threads a block, and its __launch_bounds__ allow %u",
                                                kernel_name, threads, most), checker().report.here());
}

void device_text_only(Site site) {
  if (!in_kernel)
    checker().report.stop("refused", "host code runs a function that tests `__CUDA_ARCH__`, and only its device side is compiled",
                          Report::place(site));
}

static uintptr_t identity(Site site) { return uintptr_t(site.line) << 32 | site.number; }

}  // namespace pw::emulator

namespace pw {

DynamicShared dynamic_shared() { return {reinterpret_cast<void *>(emulator::checker().spaces.shared[0].start)}; }

void run_threads(const char *name, const Grid &grid, void (*body)(void *), void *closure, size_t closure_bytes) {
  using namespace emulator;
  Checker &check = checker();
  if (in_kernel) check.report.stop("refused", "a kernel launches a kernel, which needs a GPU", check.report.here());
  DeviceLock lock;
  static Shuffler shuffler;
  static Scheduler &scheduler = *new Scheduler;
  static thread_local Image image = Image::find();
  Ordering &order = check.conflicts.order;
  Sampler sampler(name, reinterpret_cast<void *>(body), grid.block_count());
  kernel_name = name;
  blockDim = grid.threads;
  gridDim = grid.blocks;
  scheduler.shape(grid.threads);
  shuffler.arrange_threads(scheduler.order, grid.thread_count());
  shuffler.arrange_blocks(grid.block_count());
  check.stacks = {uintptr_t(scheduler.stacks), Scheduler::all_stack_bytes};
  check.locals = {image.locals, image.local_bytes};
  check.note_arguments(closure, closure_bytes);
  check.spaces.resize_dynamic_shared(grid.shared_bytes);
  order.start_launch(grid.thread_count());
  Work *work = check.checking ? &check.queues.enqueue(grid.stream) : nullptr;
  in_kernel = true;
  for (uint64_t n = 0; n < grid.block_count(); n++) {
    if (check.checking && order.now > UINT32_MAX - (1u << 28)) check.report.stop("stopped", "the run is too long to check");
    blockIdx = grid.block_index(shuffler.block(n));
    block = {};
    order.start_block();
    int64_t given = check.allowance = sampler.allowance(n);
    scheduler.run_block(body, closure);
    sampler.spent_down_to(check.allowance);
    totals.blocks_tracked += given > 0 && check.allowance > 0;
  }
  in_kernel = false;
  if (work) work->start = order.launch_start, work->end = order.now + 1;
  check.conflicts.end_launch();
  totals.launches++;
  totals.blocks += grid.block_count();
}

namespace hooks {
using namespace emulator;

void thread_entered(int thread) { the_checker->conflicts.order.thread = thread; }
void thread_left() { the_checker->settle(); }

void warp_joined(int warp, unsigned lanes) {
  if (the_checker->checking) the_checker->conflicts.order.join(warp, lanes);
}

void barrier_reached(Site site) {
  Report &report = the_checker->report;
  if (block.arrivals++ == 0) block.barrier = site;
  else if (identity(site) != identity(block.barrier) && report.is_new("divergent-barrier", identity(site), identity(block.barrier)))
    report.fault("divergent-barrier", who() + " waits at this barrier while others of its block wait at another",
                 Report::place(site), Report::place(block.barrier));
}

// A thread may leave early by `return`. One that comes to the kernel's end has gone round the barrier.
void barrier_passed() {
  Report &report = the_checker->report;
  if (block.ended && report.is_new("divergent-barrier", identity(block.barrier)))
    report.fault("divergent-barrier", format("in `%s`, %d threads of block (%u, %u, %u) wait at this barrier, and %d go past it",
                                             kernel_name, block.arrivals, blockIdx.x, blockIdx.y, blockIdx.z, block.ended),
                 Report::place(block.barrier));
  block.arrivals = 0;
  the_checker->conflicts.order.barrier();
}

void warp_abandoned(int warp, unsigned missing, Site site) {
  Report &report = the_checker->report;
  if (report.is_new("divergent-barrier", identity(site)))
    report.fault("divergent-barrier", format("in `%s`, the mask of this operation names lanes %#010x of warp %d, which wait elsewhere",
                                             kernel_name, missing, warp), Report::place(site));
}

}  // namespace hooks
}  // namespace pw
