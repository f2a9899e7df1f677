// CUDA's qualifiers and built-in variables, for a plain C++17 compiler.
#pragma once

// CUDA code may use these without including them.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>
#include <type_traits>
#include <utility>

// A source that is not CUDA, but calls the runtime, defines PW_HOST_ONLY.
#if !defined(__CUDACC__) && !defined(PW_HOST_ONLY)
#define __CUDACC__ 1
#define __NVCC__ 1
#endif
#if !defined(__CUDA_ARCH__) && !defined(PW_HOST_ONLY)
#define __CUDA_ARCH__ 800
#endif
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000
#define CUDARTAPI
#define CUDART_CB

#if defined(PW_PARSING)
#define __global__ __attribute__((annotate("global")))
#define __device__ __attribute__((annotate("device")))
#define __host__ __attribute__((annotate("host")))
#define __constant__ __attribute__((annotate("constant")))
#define __managed__ __attribute__((annotate("managed")))
#define __shared__ __attribute__((annotate("shared"))) thread_local
#define __launch_bounds__(...)
#elif defined(PW_EMULATOR) && !defined(PW_HOST_ONLY)
// The emulator reads these after preprocessing.
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __constant__ __constant__
#define __managed__ __managed__
#define __shared__ __shared__
#else
#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
// A host thread runs one block at a time.
#define __shared__ thread_local
#define __launch_bounds__(...)
#endif
#define __maxnreg__(count)
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif

#define PW_INLINE inline __attribute__((always_inline))

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

inline thread_local uint3 threadIdx, blockIdx;
inline thread_local dim3 blockDim, gridDim;
inline constexpr int warpSize = 32;

namespace pw {

// Set by a kernel that loops over the threads of its block itself, and so is called once a block.
inline thread_local bool ran_whole_block = false;

template <class To, class From> PW_INLINE To bits_as(const From &value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  __builtin_memcpy(static_cast<void *>(&result), &value, sizeof result);
  return result;
}

[[noreturn]] inline void fatal(const char *message) {
  fprintf(stderr, "CUDA on the CPU: %s\n", message);
  abort();
}

}  // namespace pw
