// In each kernel, what differs between threads, or lies outside the block, does not look so.
#include "check.h"

template <class T> struct Table {
  T *cells;
};

template <class T> __global__ void pointer_in_shared(T *out) {
  __shared__ Table<T> table;
  __shared__ T *rows[1];
  if (threadIdx.x == 0) table.cells = out, rows[0] = out;
  __syncthreads();
  atomicAdd(&table.cells[0], 1);
  atomicAdd(&rows[0][1], 1);
}

__device__ int meet(int t) {
  int other;
  if (t < 16) other = __shfl_xor_sync(~0u, t, 16);
  else other = __shfl_xor_sync(~0u, -t, 16);
  return other;
}

__global__ void parted_by_argument(int *out) { out[threadIdx.x] = meet(threadIdx.x); }

__global__ void changed_by_lambda(int *out) {
  int x = threadIdx.x;
  auto bump = [&] { x += 100; };
  int before = 2 * x;
  bump();
  __syncthreads();
  out[threadIdx.x] = before + x;
}

__global__ void other_branch(int *out) {
#ifdef MOVES
  out += threadIdx.x;
  *out = threadIdx.x;
#else
  out[threadIdx.x] = threadIdx.x;
#endif
}

__global__ void named_like_the_runtime(int *out) {
  extern __shared__ int dynamic_shared[];
  int *mine = dynamic_shared + threadIdx.x;
  *mine = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = dynamic_shared[31 - threadIdx.x];
}

int main() {
  reset();
  pointer_in_shared<<<4, 32>>>(out);
  expect("pointer_in_shared", 2, [](int) { return 127; });
  parted_by_argument<<<1, 32>>>(out);
  expect("parted_by_argument", 32, [](int t) { return t < 16 ? -t - 16 : t - 16; });
  changed_by_lambda<<<1, 32>>>(out);
  expect("changed_by_lambda", 32, [](int t) { return 3 * t + 100; });
  other_branch<<<1, 32>>>(out);
  expect("other_branch", 32, [](int t) { return t; });
  named_like_the_runtime<<<1, 32, 32 * sizeof(int)>>>(out);
  expect("named_like_the_runtime", 32, [](int t) { return 31 - t; });
  printf("%d failures\n", failures);
}
