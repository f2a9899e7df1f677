// Code that looks like a fault and is not. The first argument picks one of the special cases at the end.
#include <algorithm>
#include <cstdio>

struct Padded { char tag; double value; };
struct Shape { int size[2]; __device__ int area() const { return size[0] * size[1]; } };
__device__ const int table[4] = {1, 2, 3, 4};
__device__ int lock, guarded, best, ready;

__global__ void fills_members(Padded *items) { items[threadIdx.x].tag = 1, items[threadIdx.x].value = 2; }
__global__ void copies_with_padding(Padded *items) { items[threadIdx.x + 4] = items[threadIdx.x]; }

__global__ void uses_its_own(float *out, Shape shape) {
  static const float thirds[3] = {0, 1 / 3.0f, 2 / 3.0f};
  float rows[2][4], *heap = (float *)malloc(8), *more = new float[2];
  memset(rows, 0, sizeof rows);
  heap[1] = more[1] = table[threadIdx.x] + thirds[threadIdx.x % 3] + shape.area() + "abcd"[threadIdx.x];
  sincosf(0, out + threadIdx.x, rows[1]);
  out[threadIdx.x] += std::max(heap[1], more[1]) + rows[0][4 + threadIdx.x];
  free(heap);
  delete[] more;
}

__device__ float4 nothing_much(float scale) {
  float4 value = {};
  for (int n = 0; n < scale; n++) value.x += sinf(n * value.y), value.y += cosf(value.x), value.w += expf(value.x);
  return value;
}

__global__ void stores_a_result(float4 *out, float scale) { out[0] = nothing_much(scale), out[1] = nothing_much(2 * scale); }
__global__ void copies_it(float4 *out) { out[0].z = out[1].x; }

__global__ void slides_a_window(float *out, int steps) {
  __shared__ float window[3];
  for (int n = 0; n < steps; n++) {
    window[0] = window[1];
    window[1] = window[2];
    window[2] = n;
    __syncthreads();
  }
  *out = window[0];
}

__global__ void takes_a_lock() {
  while (atomicCAS(&lock, 0, 1) != 0) {}
  __threadfence();
  guarded++;
  __threadfence();
  atomicExch(&lock, 0);
}

__global__ void tests_before_its_atomic() {
  int own = blockIdx.x * 7 % 5 + threadIdx.x;
  if (own > best) atomicMax(&best, own);
}

__global__ void sums_in_lockstep(int *sum) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (volatile int *seen = cells; threadIdx.x < 32)
    for (int step = 32; step; step /= 2) seen[threadIdx.x] += seen[threadIdx.x + step];
  if (threadIdx.x == 0) *sum = cells[0];
}

__global__ void chains_halves_of_a_warp(int *out) {
  __shared__ int cell;
  if (threadIdx.x == 0) cell = 1;
  if (threadIdx.x < 16) __syncwarp(0x0000ffff);
  if (threadIdx.x >= 15) __syncwarp(0xffff8000);
  if (threadIdx.x == 31) *out = cell;
}

__global__ void takes_tickets(int *next, int *tickets) { tickets[blockIdx.x * 4 + threadIdx.x] = atomicAdd(next, 1); }

__global__ void waits_for_the_block_before() {
  while (atomicAdd(&ready, 0) < blockIdx.x) {}
  atomicAdd(&ready, 1);
}

__global__ void races_only_in_its_last_block(int *cells, int rounds) {
  int own = blockIdx.x * blockDim.x + threadIdx.x;
  for (int n = 0; n < rounds; n++) cells[own] = cells[own + (1 << 16) + n];
  __syncthreads();
  if (blockIdx.x == gridDim.x - 1) cells[own / 2 * 2] += 1;
}

__global__ void follows(int *nothing) { *nothing = 1; }

__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
  return 1;
#else
  return 0;
#endif
}

__global__ void asks_its_side(int *out) { *out = side(); }

int main(int argc, char **argv) {
  Padded *items;
  float *reals;
  int *cells, got[9] = {};
  cudaMalloc(&items, 8 * sizeof *items), cudaMalloc(&reals, 16), cudaMalloc(&cells, 1 << 20), cudaMemset(cells, 0, 1 << 20);
  switch (argc > 1 ? argv[1][0] : 0) {
    case 'o':
      takes_tickets<<<2, 4>>>(cells + 8, cells);
      cudaMemcpy(got, cells, 32, cudaMemcpyDeviceToHost);
      for (int n = 0; n < 8; n++) printf("%d", got[n]);
      return 0;
    case 'w': waits_for_the_block_before<<<2, 1>>>(); return 0;
    case 'l': races_only_in_its_last_block<<<255, 256>>>(cells, 80); return 0;
    case 'n': follows<<<1, 1>>>(nullptr); return 0;
    case 'a': return side();
  }
  cudaMemcpy(cells, got, 12, cudaMemcpyHostToDevice);
  fills_members<<<1, 4>>>(items);
  copies_with_padding<<<1, 4>>>(items);
  uses_its_own<<<1, 4>>>(reals, {{2, 3}});
  float4 *results;
  cudaMalloc(&results, 32);
  stores_a_result<<<1, 1>>>(results, 0);
  copies_it<<<1, 1>>>(results);
  slides_a_window<<<1, 1>>>(reals, 3);
  takes_a_lock<<<3, 40>>>();
  tests_before_its_atomic<<<4, 8>>>();
  sums_in_lockstep<<<1, 64>>>(cells);
  chains_halves_of_a_warp<<<1, 32>>>(cells + 1);
  asks_its_side<<<1, 1>>>(cells + 2);
  cudaMemcpy(got, cells, 12, cudaMemcpyDeviceToHost), cudaMemcpyFromSymbol(got + 3, guarded, 4);
  printf("%d %d %d %d\n", got[0], got[1], got[2], got[3]);
}
