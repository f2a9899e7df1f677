// `kernel<<<blocks, threads>>>(arguments)` is written `pw::launch(PW_KERNEL(kernel), blocks, threads)(arguments)`.
// Blocks are shared among OpenMP's threads.
#pragma once

#ifdef _OPENMP
#include <omp.h>
#endif

#include "block.h"
#include "grid.h"
#include "kernel.h"

namespace pw {

template <class Call, class Probe> struct Kernel {
  const char *name;
  Call call;
  Probe probe;
};
template <class Call, class Probe> Kernel(const char *, Call, Probe) -> Kernel<Call, Probe>;

#ifdef PW_EMULATOR
void run_threads(const char *name, const Grid &grid, void (*body)(void *), void *closure, size_t closure_bytes);

template <class Body> void run_grid(const char *name, const Grid &grid, Body &body) {
  run_threads(name, grid, [](void *closure) { (*static_cast<Body *>(closure))(); }, &body, sizeof body);
}
#else
template <class Body> void run_blocks(const Grid &grid, const Body &body, uint64_t first, uint64_t end) {
  struct Work {
    const Grid &grid;
    Body body;
    uint64_t block, end;
  } work{grid, body, first, end};
  auto thread = [](void *closure) {
    Work &work = *static_cast<Work *>(closure);
    for (;;) {
      work.body();
      if (!ran_whole_block || ++work.block == work.end) return;
      if (++blockIdx.x == work.grid.blocks.x) blockIdx = work.grid.block_index(work.block);
    }
  };
  Scheduler &scheduler = Scheduler::of_this_thread();
  scheduler.shape(grid.threads);
  blockDim = grid.threads;
  gridDim = grid.blocks;
  for (ran_whole_block = false; work.block < end; work.block++) {
    blockIdx = grid.block_index(work.block);
    scheduler.run_block(thread, &work);
  }
}

template <class Body> void run_grid(const char *, const Grid &grid, Body &body) {
  if (Scheduler::running) fatal("a kernel launches a kernel, which is not supported");
  uint64_t blocks = grid.block_count();
#ifdef _OPENMP
  if (uint64_t team = omp_get_max_threads(); blocks > 1 && team > 1) {
    // Several runs of blocks for each thread even out the load. They start in order, as a block may wait for earlier ones.
    uint64_t length = (blocks + 8 * team - 1) / (8 * team), next = 0;
#pragma omp parallel
    for (uint64_t first; (first = __atomic_fetch_add(&next, length, __ATOMIC_RELAXED)) < blocks;)
      run_blocks(grid, body, first, first + length < blocks ? first + length : blocks);
    return;
  }
#endif
  run_blocks(grid, body, 0, blocks);
}
#endif

template <class... Parameters> struct Signature {};
struct UnknownSignature {};
struct SignatureProbe {
  template <class... Parameters> Signature<Parameters...> operator()(void (*)(Parameters...)) const;
};

template <class Probe> auto signature_of(int) -> std::invoke_result_t<Probe, SignatureProbe>;
template <class Probe> UnknownSignature signature_of(...);

template <class Call> struct Launcher {
  const char *name;
  Call call;
  Grid grid;

  // Arguments are evaluated once, and every thread gets a copy.
  template <class... Arguments> void start(Arguments... arguments) const {
    if (!grid.accepted()) return;
    notify(Event::launch, name, strlen(name));
    auto body = [call = call, arguments...]() mutable { call(arguments...); };
    run_grid(name, grid, body);
  }
};

template <class Call, class> struct Launch : Launcher<Call> {
  template <class... Arguments> void operator()(Arguments &&...arguments) const { this->start(arguments...); }
};

// With the parameters known, NULL, braces and conversions from classes work as in a call. The other form serves
// default arguments, and templates whose arguments are still to be deduced.
template <class Call, class... Parameters> struct Launch<Call, Signature<Parameters...>> : Launcher<Call> {
  template <class... Arguments> static constexpr bool passes_as_given() {
    if constexpr (sizeof...(Arguments) != sizeof...(Parameters)) return true;
    else if constexpr (((std::is_class_v<Arguments> && !std::is_same_v<Arguments, Parameters>) || ...))
      return !(std::is_convertible_v<Arguments &, Parameters> && ...);
    else return std::is_invocable_v<Call, Arguments &...>;
  }

  template <class... Arguments, class = std::enable_if_t<passes_as_given<std::decay_t<Arguments>...>()>>
  void operator()(Arguments &&...arguments) const { this->start(arguments...); }

  void operator()(Parameters... parameters) const { this->start(parameters...); }
};

template <class Call, class Probe>
auto launch(Kernel<Call, Probe> kernel, dim3 blocks, dim3 threads, size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return Launch<Call, decltype(signature_of<Probe>(0))>{{kernel.name, kernel.call, {blocks, threads, shared_bytes, stream}}};
}

// A kernel that an expression gives, such as `table[n]`.
template <class... Parameters>
auto launch(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return Launch<decltype(kernel), Signature<Parameters...>>{{"a kernel pointer", kernel, {blocks, threads, shared_bytes, stream}}};
}

template <class... Parameters, size_t... n>
void launch_packed(void (*kernel)(Parameters...), const Grid &grid, void **arguments, std::index_sequence<n...>) {
  Launcher<decltype(kernel)>{"cudaLaunchKernel", kernel, grid}.start(*static_cast<Parameters *>(arguments[n])...);
}

}  // namespace pw

// The kernel must keep its type: a cast to `void *` loses its parameters.
template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, void **arguments,
                             size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  pw::Grid grid(blocks, threads, shared_bytes, stream);
  if (!grid.accepted()) return pw::last_error;
  pw::launch_packed(kernel, grid, arguments, std::index_sequence_for<Parameters...>());
  return cudaSuccess;
}
