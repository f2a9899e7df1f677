// The shape of a launch, and whether CUDA would accept it.
#pragma once

#include "streams.h"

namespace pw {

struct Grid {
  dim3 blocks, threads;
  size_t shared_bytes;
  cudaStream_t stream;

  Grid(dim3 blocks, dim3 threads, size_t shared_bytes = 0, cudaStream_t stream = nullptr)
      : blocks(blocks), threads(threads), shared_bytes(shared_bytes), stream(stream) {}

  uint64_t block_count() const { return uint64_t(blocks.x) * blocks.y * blocks.z; }
  int thread_count() const { return int(threads.x * threads.y * threads.z); }

  uint3 block_index(uint64_t n) const {
    if (n < blocks.x) return {unsigned(n), 0, 0};
    return {unsigned(n % blocks.x), unsigned(n / blocks.x % blocks.y), unsigned(n / blocks.x / blocks.y)};
  }

  // A bad launch sets the error, and must run nothing.
  bool accepted() const {
    if (!fits(threads, device.maxThreadsDim) || thread_count() > device.maxThreadsPerBlock)
      return refuse(cudaErrorInvalidConfiguration, "a block has 1 to 1024 threads, and at most 64 along z");
    if (!fits(blocks, device.maxGridSize))
      return refuse(cudaErrorInvalidConfiguration, "a grid has 1 to 2^31 - 1 blocks along x, and 1 to 65535 along y and z");
    if (shared_bytes > dynamic_shared_limit)
      return refuse(cudaErrorInvalidValue, "dynamic shared memory is limited to 48 KB, unless cudaFuncSetAttribute allows more");
    return true;
  }

 private:
  static bool fits(dim3 size, const int (&most)[3]) {
    return size.x - 1 < unsigned(most[0]) && size.y - 1 < unsigned(most[1]) && size.z - 1 < unsigned(most[2]);
  }

  bool refuse(cudaError_t error, const char *rule) const {
    char text[256];
    snprintf(text, sizeof text, "<<<(%u, %u, %u), (%u, %u, %u), %zu>>> runs nothing: %s", blocks.x, blocks.y, blocks.z,
             threads.x, threads.y, threads.z, shared_bytes, rule);
    hooks::misuse(Misuse::launch, text);
    fail(error);
    return false;
  }
};

// What `extern __shared__` names: it binds to a reference of any type.
struct DynamicShared {
  void *address;
  template <class T> operator T &() const { return *static_cast<T *>(address); }
};

#ifdef PW_EMULATOR
DynamicShared dynamic_shared();
#else
inline DynamicShared dynamic_shared() {
  alignas(128) static thread_local char bytes[device.sharedMemPerBlockOptin];
  // Hides the type, which the program chooses.
  void *address = bytes;
  asm("" : "+r"(address));
  return {address};
}
#endif

}  // namespace pw
