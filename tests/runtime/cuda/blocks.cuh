extern __shared__ int everywhere[];

__device__ int block_sum(int *cells, int value) {
  cells[threadIdx.x] = value;
  for (int step = blockDim.x / 2; step; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) cells[threadIdx.x] += cells[threadIdx.x + step];
  }
  __syncthreads();
  return cells[0];
}

template <int N> __global__ void sums() {
  static __shared__ int cells[N], own;
  if (threadIdx.x == 0) own = blockIdx.x;
  EXPECT(block_sum(cells, threadIdx.x + blockIdx.x) == N * (N - 1) / 2 + N * blockIdx.x && own == blockIdx.x);
}

template <class T> __global__ void reverses() {
  extern __shared__ __align__(8) unsigned char bytes[];
  T *cells = reinterpret_cast<T *>(bytes);
  cells[threadIdx.x] = threadIdx.x;
  __syncthreads();
  EXPECT(cells[blockDim.x - 1 - threadIdx.x] == blockDim.x - 1 - threadIdx.x);
  EXPECT((void *)&bytes == (void *)everywhere);
}

__global__ void counts() {
  EXPECT(__syncthreads_count(threadIdx.x % 3) == 66);
  EXPECT(__syncthreads_and(2) && !__syncthreads_and(threadIdx.x) && __syncthreads_or(threadIdx.x == 99) && !__syncthreads_or(0));
  if (threadIdx.x >= 40) return;
  __shared__ struct { int cells[40]; } survivors;
  survivors.cells[threadIdx.x] = threadIdx.x;
  __syncthreads();
  EXPECT(survivors.cells[39 - threadIdx.x] == 39 - threadIdx.x);
}

template <class T> struct Storage { struct Cells { T value[2]; }; };

template <class T> __global__ void declares_oddly() {
  __shared__ typename Storage<T>::Cells nested, *pointer;
  __shared__ __align__(16) volatile T aligned[4];
  alignas(8) __shared__ T rows[2][2];
  __shared__ T (*row)[2];
  __shared__ union { T number; char bytes[4]; } either;
  if (threadIdx.x == 1) pointer = &nested, row = rows + 1, nested.value[1] = aligned[3] = rows[1][0] = either.number = 7;
  __syncthreads();
  EXPECT([] { return pointer->value[1]; }() + aligned[3] + (*row)[0] + either.number == 28);
}

__global__ void waits_for_a_later_thread() {
  __shared__ int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 32) atomicExch(&flag, 1);
  if (threadIdx.x % 64 == 0) while (atomicAdd(&flag, 0) == 0) {}
}

__device__ unsigned finished_blocks = 0;

__global__ void last_block_sums(int *parts) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = blockIdx.x;
    __threadfence();
    is_last = atomicInc(&finished_blocks, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last) EXPECT(((volatile int *)parts)[threadIdx.x] == threadIdx.x && parts[7 - threadIdx.x] == 7 - threadIdx.x);
}

__device__ double add_by_swapping(double *address, double value) {
  unsigned long long *word = (unsigned long long *)address, old = *word, assumed;
  do {
    assumed = old;
    old = atomicCAS(word, assumed, __double_as_longlong(value + __longlong_as_double(assumed)));
  } while (assumed != old);
  return __longlong_as_double(old);
}

__global__ void contends(int *whole, double *real, char *bytes) {
  int rank = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(whole, 1), atomicSub(whole + 1, 2), atomicMax(whole + 2, rank), atomicMin(whole + 3, -rank);
  atomicOr(whole + 4, 1 << rank % 8), atomicXor(whole + 5, rank + 1);
  atomicInc((unsigned *)whole + 6, 9), atomicDec((unsigned *)whole + 7, 9);
  atomicAdd(real, 0.25), add_by_swapping(real + 1, 0.5);
  whole[8] = 1;
  bytes[rank] = 1;
}

void blocks() {
  sums<1024><<<3, 1024>>>();
  sums<2><<<40, 2>>>();
  reverses<double><<<5, 70, 70 * sizeof(double)>>>();
  declares_oddly<int><<<2, 3>>>();
  counts<<<2, 100>>>();
  waits_for_a_later_thread<<<2, 65>>>();
  last_block_sums<<<8, 8>>>(managed<int>(8));
  int *whole = managed<int>(9), expected[] = {4096, -8192, 4095, -4095, 255, 4096, 6, 4, 1};
  double *real = managed<double>(2);
  contends<<<64, 64>>>(whole, real, managed<char>(4096));
  cudaDeviceSynchronize();
  for (int n = 0; n < 9; n++) HOST_EXPECT(whole[n] == expected[n]);
  HOST_EXPECT(real[0] == 1024 && real[1] == 2048);
}
