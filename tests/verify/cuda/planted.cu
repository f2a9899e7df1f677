// A comment names the fault that the emulator must report on its line; it must report no other.
#include <cooperative_groups.h>
#include <vector>

__constant__ float weights[4];
__device__ int counter, flag, result;

__global__ void past_the_end(float *a) { a[threadIdx.x] = 1; }                      // out-of-bounds
__global__ void before_the_start(float *a, float *b) { *b = a[(int)threadIdx.x - 1]; }  // out-of-bounds
__global__ void after_free(float *a) { *a = 1; }                                    // out-of-bounds
__global__ void atomic_past_the_end(int *a) { atomicAdd(a + 32, 1); }               // out-of-bounds
__global__ void past_constants(float *a, int n) { *a = weights[n]; }                // out-of-bounds

__global__ void past_shared(float *a) {
  __shared__ float left[32], right[32];
  right[threadIdx.x] = 0;
  left[threadIdx.x + 1] = 1;  // out-of-bounds
}

__global__ void past_dynamic_shared() {
  extern __shared__ int cells[];
  cells[threadIdx.x] = 1;  // out-of-bounds
}

__global__ void past_local(float *a, int n) {
  float own[4];
  for (int i = 0; i < 4; i++) own[i] = i * n;
  *a = own[n];  // out-of-bounds
}

__global__ void reads_new_memory(float *a, float *fresh) { *a = fresh[20]; }  // uninitialised-read
__global__ void reads_copied_garbage(float *a, float *copy) { *a = *copy; }   // uninitialised-read
__global__ void adds_to_new_memory(float *fresh) { atomicAdd(fresh + 21, 1); }  // uninitialised-read

__global__ void reads_last_blocks_shared(float *a) {
  __shared__ float cell;
  if (blockIdx.x == 0) cell = 1;
  __syncthreads();
  a[blockIdx.x] = cell;  // uninitialised-read
}

__global__ void sums_into_unset_shared(float *a) {
  __shared__ float sums[2];
  __shared__ int count;
  sums[threadIdx.x] += 2;  // uninitialised-read
  atomicAdd(&count, 1);    // uninitialised-read
}

__global__ void uses_heap(float *host) { *host = 1; }                 // host-pointer-on-device
__global__ void uses_stack(float *a, float *host) { *a = *host; }     // host-pointer-on-device
__global__ void uses_static(float *host) { host[threadIdx.x] = 1; }   // host-pointer-on-device

__global__ void no_barrier(float *a) {
  __shared__ float cells[64];
  cells[threadIdx.x] = 0;
  __syncthreads();
  cells[threadIdx.x] = a[0];                     // shared-race
  if (threadIdx.x == 63) a[1] = cells[0];        // shared-race
}

__global__ void overwrites_too_soon(float *a) {
  __shared__ float cells[32];
  for (int step = 0; step < 2; step++) {
    cells[threadIdx.x] = step;                   // shared-race
    __syncthreads();
    a[threadIdx.x] += cells[31 - threadIdx.x];   // shared-race
  }
}

__global__ void warp_barrier_between_warps(float *a) {
  __shared__ float cells[64];
  cells[threadIdx.x] = 0;
  __syncthreads();
  cells[threadIdx.x] = 1;                        // shared-race
  __syncwarp();
  if (threadIdx.x == 0) *a = cells[32];          // shared-race
}

__global__ void volatile_between_warps(float *a) {
  volatile __shared__ float cells[64];
  cells[threadIdx.x] = 0;
  __syncthreads();
  cells[threadIdx.x] = 1;                        // shared-race
  if (threadIdx.x == 0) *a = cells[32];          // shared-race
}

__global__ void cleared_too_late() {
  __shared__ int count;
  if (threadIdx.x == 0) count = 5;
  __syncthreads();
  if (threadIdx.x == 0) count = 0;               // shared-race
  atomicAdd(&count, 1);                          // shared-race
}

__global__ void plain_sum(float *a) { *a += 1; }                   // global-race
__global__ void last_one_wins(float *a) { *a = blockIdx.x; }       // global-race
__global__ void variable_sum() { counter++; }                      // global-race
__global__ void in_place(float *a) { a[blockIdx.x] = a[blockIdx.x + 1] + 1; }  // global-race

__global__ void hands_over_without_a_fence(float *a) {
  a[blockIdx.x] = 1;                                                   // global-race
  if (atomicAdd(&flag, 1) == 1) a[2] = a[1 - blockIdx.x];              // global-race
}

__global__ void reads_unfinished_sum(int *a) {
  if (threadIdx.x) atomicAdd(a, 1);              // global-race
  else result = *a;                              // global-race
}

__global__ void two_barriers() {
  if (threadIdx.x % 2) __syncthreads();          // divergent-barrier
  else __syncthreads();                          // divergent-barrier
}

__global__ void two_on_a_line() { if (threadIdx.x) __syncthreads(); else __syncthreads(); }  // divergent-barrier

__global__ void skipped_barrier(float *a) {
  if (threadIdx.x < 16) __syncthreads();         // divergent-barrier
  a[threadIdx.x] = 0;
}

__global__ void uneven_loop() {
  auto block = cooperative_groups::this_thread_block();
  for (int n = 0; n < threadIdx.x; n++) block.sync();  // divergent-barrier
}

__global__ void mask_names_absent_lanes() {
  if (threadIdx.x < 16) __shfl_sync(0xffffffff, 1, 0);  // divergent-barrier
  __syncthreads();
}

__global__ void __launch_bounds__(32) bounded() {}  // bad-launch

__global__ void loads_pair(float *a, float2 *b) { *b = *(float2 *)(a + 1); }  // misaligned-address
__global__ void produces(float *a, float value) { *a = value; }               // missing-synchronization
__global__ void consumes(float *a) { a[1] = a[0]; }                           // missing-synchronization

template <class T> T *zeros(int count) {
  T *cells;
  cudaMalloc(&cells, count * sizeof(T));
  cudaMemset(cells, 0, count * sizeof(T));
  return cells;
}

void does_not_wait() {
  float *a = zeros<float>(2), *both, *pinned, got;
  cudaStream_t one, other;
  cudaMallocManaged(&both, 4), cudaMallocHost(&pinned, 4), cudaStreamCreate(&one), cudaStreamCreate(&other);
  produces<<<1, 1>>>(both, 1);
  printf("%g\n", *both);                                          // missing-synchronization
  cudaMemcpyAsync(pinned, a, 4, cudaMemcpyDeviceToHost, one);     // missing-synchronization
  cudaStreamSynchronize(other);
  printf("%g\n", *pinned);                                        // missing-synchronization
  cudaDeviceSynchronize();
  produces<<<1, 1, 0, one>>>(a, 2);
  consumes<<<1, 1, 0, other>>>(a);
  cudaMemcpyAsync(&got, a, 4, cudaMemcpyDeviceToHost, other);     // missing-synchronization
  cudaDeviceSynchronize();
  cudaMemcpyAsync(a, pinned, 4, cudaMemcpyHostToDevice, one);     // missing-synchronization
  consumes<<<1, 1, 0, other>>>(a);
  cudaDeviceSynchronize();
}

float in_static[4];

int main() {
  float *a = zeros<float>(32), *b = zeros<float>(32), *fresh, on_stack[64] = {};
  std::vector<float> on_heap(32);
  cudaMalloc(&fresh, 32 * sizeof(float));
  past_the_end<<<1, 33>>>(a);
  before_the_start<<<1, 1>>>(a, b);
  atomic_past_the_end<<<1, 1>>>(zeros<int>(32));
  past_constants<<<1, 1>>>(a, 4);
  past_shared<<<1, 32>>>(a);
  past_dynamic_shared<<<1, 32, 32>>>();
  past_local<<<1, 1>>>(a, 4);
  cudaMemcpy(a, on_stack, sizeof on_stack, cudaMemcpyHostToDevice);  // out-of-bounds

  cudaMemcpy(fresh, on_stack, 32, cudaMemcpyHostToDevice);
  cudaMemcpy(b, fresh + 16, 4, cudaMemcpyDeviceToDevice);
  reads_new_memory<<<1, 1>>>(a, fresh);
  reads_copied_garbage<<<1, 1>>>(a, b);
  adds_to_new_memory<<<1, 1>>>(fresh);
  reads_last_blocks_shared<<<2, 1>>>(a);
  sums_into_unset_shared<<<1, 2>>>(a);

  uses_heap<<<1, 1>>>(on_heap.data());
  uses_stack<<<1, 1>>>(a, on_stack);
  uses_static<<<1, 4>>>(in_static);
  cudaMemcpy(on_stack, a, 4, cudaMemcpyHostToDevice);   // host-pointer-on-device
  cudaMemcpy(a, a + 1, 4, cudaMemcpyDeviceToHost);      // device-pointer-on-host
  printf("%g\n", a[3]);                                 // device-pointer-on-host
  memset(a, 0, 8);                                      // device-pointer-on-host
  printf("%d\n", counter);                              // device-pointer-on-host

  no_barrier<<<1, 64>>>(a);
  overwrites_too_soon<<<1, 32>>>(a);
  warp_barrier_between_warps<<<1, 64>>>(a);
  volatile_between_warps<<<1, 64>>>(a);
  cleared_too_late<<<1, 2>>>();
  plain_sum<<<1, 2>>>(a);
  last_one_wins<<<2, 1>>>(a);
  variable_sum<<<2, 1>>>();
  in_place<<<2, 1>>>(a);
  hands_over_without_a_fence<<<2, 1>>>(a);
  reads_unfinished_sum<<<1, 8>>>(zeros<int>(1));

  two_barriers<<<1, 32>>>();
  two_on_a_line<<<1, 32>>>();
  skipped_barrier<<<1, 32>>>(a);
  uneven_loop<<<1, 4>>>();
  mask_names_absent_lanes<<<1, 32>>>();

  past_the_end<<<1, 2048>>>(a);           // bad-launch
  past_the_end<<<32 / 64, 64>>>(a);       // bad-launch
  past_the_end<<<1, 1, 1 << 20>>>(a);     // bad-launch
  bounded<<<1, 64>>>();

  loads_pair<<<1, 1>>>(a, zeros<float2>(1));
  does_not_wait();

  cudaFree(b);
  after_free<<<1, 1>>>(b);
  cudaFree(b);                            // bad-free
}
