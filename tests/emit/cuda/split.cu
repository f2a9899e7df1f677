// Every kernel here can be split.
#include <cooperative_groups.h>
#include "check.h"

namespace cg = cooperative_groups;

#define TILE 64
#define AT(row, column) tile[row][column]
#define SYNC __syncthreads()
#define SWAP(a, b) { int old = a; a = b; b = old; }

__global__ void guarded(const int *in, int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * in[i];
}

__global__ void scattered_guard(int *out) {
  unsigned i = threadIdx.x - 2;  // wraps round in two threads
  if (i % 3 == 1 || i > 60) return;
  out[i] = 1;
}

__global__ void moves_its_argument(int *out, int bias) {
  out += threadIdx.x;
  bias += threadIdx.x;
  *out = bias;
}

__device__ int rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

__global__ void three_dimensions(int *out) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  out[block * 30 + rank_in_block()] = block * 30 + rank_in_block();
}

__global__ void plane(int *out, int width, int height) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * width + x] += 1 + y * width + x;
}

__global__ void reused_counter(int *out) {
  __shared__ int cell[32];
  int k = 2 * threadIdx.x, sum = k;
  for (k = 0; k < 3; k++) {
    cell[threadIdx.x] = k;
    __syncthreads();
    sum += cell[0];
    __syncthreads();
  }
  int read_later = threadIdx.x;
  sum -= read_later - threadIdx.x;
  for (read_later = 0; read_later < 2; read_later++) __syncthreads();
  out[threadIdx.x] = sum + read_later;
}

__global__ void own_array(const int *in, int *out) {
  int digits[4] = {0, 0, 0, 0};
  digits[in[threadIdx.x] % 4] = threadIdx.x;
  out[threadIdx.x] = digits[threadIdx.x % 4] + digits[(threadIdx.x + 1) % 4];
}

template <class T> __global__ void tree(const T *in, T *out, int n) {
  extern __shared__ int partial[];
  unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
  T mine = i < n ? in[i] : 0;
  partial[tid] = mine;
  __syncthreads();
  // Halve the threads that work.
#pragma unroll
  for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {
    if (tid < step) partial[tid] += partial[tid + step];  // pairs
    SYNC;
  }
  if (tid == 0) out[blockIdx.x] = partial[0] + mine;
}

__global__ void transposed(const int *in, int *out) {
  __shared__ int tile[8][8 + 1];
  const int x = threadIdx.x, y = threadIdx.y;
  int kept[TILE / 32] = {x, y}, *alias = &kept[1];
  int k, spare;
  AT(y, x) = in[y * 8 + x];
  for (k = 0; k < 1; k++) SWAP(kept[0], kept[1]);
  __syncthreads();
  for (k = 0, spare = 0; k < 2; k++) spare += *alias;
  out[y * 8 + x] = AT(x, y) + 1000 * spare;
}

__global__ void leaves_early(int *out, int n, const int *beyond) {
  __shared__ int seen[TILE];
  int i = blockIdx.x * TILE + threadIdx.x;
  if (i >= n) return;
  seen[threadIdx.x] = i;
  __syncthreads();
  int divisor = 6 / (2 - (int)blockIdx.x);  // zero in the block that has left
  if (threadIdx.x % 2) {
    out[i] = 0;
    return;
  }
  int count = __syncthreads_count(1);
  out[i] = seen[0] + divisor + 1000 * count;
}

__global__ void counting(int *out) {
  int rounds = 0, left = threadIdx.x % 5;
  do {
    left -= left > 0;
    rounds++;
  } while (__syncthreads_or(left));
  int every = __syncthreads_and(threadIdx.x < 70), most = __syncthreads_and(threadIdx.x < 69);
  out[threadIdx.x] = 100 * rounds + 10 * !!every + !!most;
}

__global__ void common_ways(int *out, int rounds) {
  __shared__ int value[32], done;
  int sum = 0;
  if (threadIdx.x == 0) done = 0;
  for (int round = 0;; round++) {
    if (round == 1) continue;
    value[threadIdx.x] = round + threadIdx.x;
    __syncthreads();
    if (round % 2) {
      sum += value[31 - threadIdx.x];
      __syncthreads();
    } else {
      int sum = value[0];
      __syncthreads();
      if (threadIdx.x == 0 && sum >= rounds) done = 1;
    }
    __syncthreads();
    if (done) break;
  }
  out[threadIdx.x] = sum;
}

template <class T> __device__ T warp_sum(T value) {
  for (int offset = warpSize / 2; offset > 0; offset /= 2) value += __shfl_down_sync(~0u, value, offset);
  return value;
}

static __device__ __forceinline__ int block_sum(int value, int *scratch) {
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  value = warp_sum(value);
  if (lane == 0) scratch[warp] = value;
  __syncthreads();
  if (warp > 0) return -7;
  return warp_sum(lane < blockDim.x / 32 ? scratch[lane] : 0);
}

__device__ void rotate(int &value, const int by) {
  __shared__ int ring[128];
  ring[threadIdx.x] = value;
  __syncthreads();
  value = ring[(threadIdx.x + by) % blockDim.x];
  __syncthreads();
}

__global__ void calls(const int *in, int *out) {
  __shared__ int scratch[32];
  auto value = in[threadIdx.x];
  int &place = out[threadIdx.x];
  rotate(value, 1);
  rotate(value, 2);
  int total = block_sum(value, scratch);
  place = threadIdx.x == 0 || threadIdx.x >= 32 ? total + value : 0;
}

__global__ void shuffles(int *out) {
  int t = threadIdx.x;
  double wide = t + 0.5;
  out[t] = __shfl_up_sync(~0u, t, 3, 8);
  out[64 + t] = 2 * __shfl_down_sync(~0u, wide, 2, 16);
  out[128 + t] = __shfl_xor_sync(~0u, (long long)t << 32, 8, 8) >> 32;
  out[192 + t] = __shfl_sync(~0u, (char)t, 5, 4);
  out[256 + t] = __ballot_sync(~0u, t % 16 == 1) >> 1;
  out[320 + t] = __any_sync(~0u, t == 40) + 2 * __all_sync(~0u, t < 63);
  if (t >= 48) {
    if (__any_sync(0xffff0000, t == 50)) out[384 + t - 48] = __activemask() >> 16;
  }
}

__global__ void warp_loops(int *out) {
  int total = 0;
  for (int row = threadIdx.x / 32; row < 7; row += 2) {
    if (row == 2) continue;
    if (row == 5) break;
    total += __shfl_sync(~0u, warp_sum(row), 0);
  }
  out[threadIdx.x] = total;
}

__global__ void strided(const int *in, int *out, size_t n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    if (i % 7 == 0) {
      out[i] = 0;
      continue;
    }
    out[i] = in[i];
  }
}

__global__ void strided_sum(const int *in, int *out, int n) {
  int sum = 0, i = threadIdx.x;
  while (i < n) {
    sum += in[i];
    i += blockDim.x;
  }
  out[threadIdx.x] = sum + i;
}

__global__ void product(const int *in, int *out, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && column < n) {
    int sum = 0;
    for (int k = 0; k < n; k++) sum += in[row * n + k] * in[k * n + column];
    out[row * n + column] = sum;
  }
}

__global__ void histogram(const int *in, int *out, int n) {
  __shared__ int bins[8];
  cg::thread_block all = cg::this_thread_block();
  if (all.thread_rank() < 8) bins[threadIdx.x] = 0;
  all.sync();
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&bins[in[i] % 8], 1);
  cg::sync(all);
  if (threadIdx.x < 8) atomicAdd(out + threadIdx.x, bins[threadIdx.x]);
}

template <class T> __global__ void tiles(const T *in, T *out) {
  auto all = cg::this_thread_block();
  cg::thread_block_tile<8> tile = cg::tiled_partition<8>(all);
  T value = in[threadIdx.x];
  T sum = cg::reduce(tile, value, cg::plus<T>());
  tile.sync();
  out[threadIdx.x] = sum + 1000 * tile.shfl_down(value, 1) + 100000 * tile.ballot(tile.thread_rank() == 1);
}

__device__ void last_warp(volatile int *partial, int t) {
  partial[t] += partial[t + 32];
  partial[t] += partial[t + 16];
  for (int step = 8; step; step /= 2) partial[t] = partial[t] + partial[t + step];
}

__global__ void warp_synchronous(const int *in, int *out) {
  __shared__ int partial[64];
  partial[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < 32) last_warp(partial, threadIdx.x);
  if (threadIdx.x == 0) out[0] = partial[0];
}

struct Pair {
  int first = 3, second;
};

__global__ void configured(int *out, int bias) {
  Pair pair;
#define SPARE 2
  int spare[SPARE] = {};
  typedef short Small;
  Small small = threadIdx.x;
  pair.second = bias++;
#ifdef DOUBLED
  pair.second *= 2;
#endif
  bias += small;
  __syncthreads();
  out[threadIdx.x] = pair.first + pair.second + bias + spare[1];
}

int main() {
  reset();
  guarded<<<3, 100>>>(in, out, 250);
  expect("guarded", 250, [](int i) { return 2 * i; });
  scattered_guard<<<1, 64>>>(out);
  expect("scattered_guard", 61, [](int i) { return i % 3 == 1 ? -1 : 1; });
  moves_its_argument<<<1, 40>>>(out, 5);
  expect("moves_its_argument", 40, [](int i) { return i + 5; });
  three_dimensions<<<dim3(2, 3, 2), dim3(5, 3, 2)>>>(out);
  expect("three_dimensions", 360, [](int i) { return i; });
  plane<<<dim3(8, 3), dim3(8, 5)>>>(out, 61, 13);
  expect("plane", 61 * 13, [](int i) { return i; });
  reused_counter<<<1, 32>>>(out);
  expect("reused_counter", 32, [](int t) { return 2 * t + 5; });
  own_array<<<1, 64>>>(in, out);
  expect("own_array", 64, [](int i) { return i; });
  tree<<<4, 64, 64 * sizeof(int)>>>(in, out, 200);
  expect("tree", 4, [](int b) { return range(64 * b, b == 3 ? 200 : 64 * b + 64) + 64 * b; });
  transposed<<<1, dim3(8, 8)>>>(in, out);
  expect("transposed", 64, [](int i) { return i % 8 * 8 + i / 8 + 2000 * (i % 8); });
  leaves_early<<<3, TILE>>>(out, 74, nullptr);
  expect("leaves_early", 74, [](int i) { return i % 2 ? 0 : i < 64 ? 32003 : 5070; });
  counting<<<1, 70>>>(out);
  expect("counting", 70, [](int) { return 410; });
  common_ways<<<1, 32>>>(out, 5);
  expect("common_ways", 32, [](int t) { return 8 + 2 * (31 - t); });
  calls<<<1, 128>>>(in, out);
  expect("calls", 128, [](int t) { return t == 0 ? range(0, 128) + 3 : t < 32 ? 0 : (t + 3) % 128 - 7; });
  shuffles<<<1, 64>>>(out);
  expect("shuffles", 400, [](int i) {
    int t = i % 64;
    int wanted[] = {t % 8 < 3 ? t : t - 3, 2 * (t % 16 < 14 ? t + 2 : t) + 1, t & ~8, t / 4 * 4 + 1, 0x10001,
                    t < 32 ? 2 : 1, 0xffff};
    return wanted[i / 64];
  });
  warp_loops<<<1, 64>>>(out);
  expect("warp_loops", 64, [](int t) { return 32 * (t < 32 ? 0 + 4 + 6 : 1 + 3); });
  strided<<<3, 32>>>(in, out, 1000);
  expect("strided", 1000, [](int i) { return i % 7 ? i : 0; });
  strided_sum<<<1, 32>>>(in, out, 40);
  expect("strided_sum", 32, [](int t) { return t < 8 ? 3 * t + 96 : 2 * t + 32; });
  product<<<dim3(2, 5), dim3(16, 4)>>>(in, out, 19);
  expect("product", 19 * 19, [](int i) {
    int sum = 0;
    for (int k = 0; k < 19; k++) sum += (i / 19 * 19 + k) * (k * 19 + i % 19);
    return sum;
  });
  histogram<<<5, 64>>>(in, out, 203);
  expect("histogram", 8, [](int bin) { return 5 * (25 + (bin < 3)) - 1; });
  tiles<<<1, 48>>>(in, out);
  expect("tiles", 48, [](int t) { return range(t / 8 * 8, t / 8 * 8 + 8) + 1000 * (t + (t % 8 < 7)) + 200000; });
  warp_synchronous<<<1, 64>>>(in, out);
  expect("warp_synchronous", 1, [](int) { return range(0, 64); });
  configured<<<1, 9>>>(out, 10);
  expect("configured", 9, [](int t) { return 24 + t; });
  printf("%d failures\n", failures);
}
