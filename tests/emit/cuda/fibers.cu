// No kernel here can be split, but for `plain`.
#include "check.h"

#define EXCHANGE(cell) cell[threadIdx.x] = threadIdx.x; __syncthreads();
#define KERNEL(name) __global__ void name(int *out) { out[threadIdx.x] = 7; }

__device__ int mirrored(int value) {
  __shared__ int cell[32];
  cell[threadIdx.x] = value;
  __syncthreads();
  value = cell[31 - threadIdx.x];
  __syncthreads();
  return value;
}

__global__ void plain(int *out) { out[threadIdx.x] = mirrored(threadIdx.x); }

__global__ void in_macro(int *out) {
  __shared__ int cell[32];
  EXCHANGE(cell)
  out[threadIdx.x] = cell[31 - threadIdx.x];
}

__global__ void in_switch(int *out, int mode) {
  switch (mode) {
    case 1: out[threadIdx.x] = mirrored(threadIdx.x);
  }
}

__global__ void short_circuit(int *out, int mode) { out[threadIdx.x] = mode && mirrored(threadIdx.x) > 30; }

__global__ void both_sides(int *out) {
  int t = threadIdx.x;
  if (t < 16) out[t] = __shfl_xor_sync(~0u, t, 16);
  else out[t] = __shfl_xor_sync(~0u, -t, 16);
}

__global__ void matches(int *out) { out[threadIdx.x] = __popc(__match_any_sync(~0u, threadIdx.x / 4)); }

KERNEL(written_by_macro)

int main() {
  reset();
  plain<<<1, 32>>>(out);
  expect("plain", 32, [](int t) { return 31 - t; });
  in_macro<<<1, 32>>>(out);
  expect("in_macro", 32, [](int t) { return 31 - t; });
  in_switch<<<1, 32>>>(out, 1);
  expect("in_switch", 32, [](int t) { return 31 - t; });
  short_circuit<<<1, 32>>>(out, 1);
  expect("short_circuit", 32, [](int t) { return t == 0; });
  both_sides<<<1, 32>>>(out);
  expect("both_sides", 32, [](int t) { return t < 16 ? -t - 16 : t - 16; });
  matches<<<1, 32>>>(out);
  expect("matches", 32, [](int) { return 4; });
  written_by_macro<<<1, 32>>>(out);
  expect("written_by_macro", 32, [](int) { return 7; });
  printf("%d failures\n", failures);
}
