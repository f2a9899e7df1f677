namespace shapes {
__global__ void mark(int *hits) {
  unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  hits[block * 24 + threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)] += 1;
}
}

template <class T, int N = 1> __global__ void add(T *sum, T value, const int *absent) {
  if (!absent) atomicAdd(sum, N * value);
}
__global__ void overloaded(int *sum) { atomicAdd(sum, 1); }
__global__ void overloaded(float *sum) { atomicAdd(sum, 0.5f); }
__global__ void defaulted(int *sum, int value = 7) { value += threadIdx.x; atomicAdd(sum, value); }
__global__ void __launch_bounds__(64) converted(int *sum, int2 pair, const float *absent) {
  if (!absent) atomicAdd(sum, pair.x + pair.y);
}
template <int N, class T = int> __global__ void partly_given(float *sum, T value) { *sum = N * value; }

struct Owner {
  int *pointer;
  Owner(int *pointer) : pointer(pointer) {}
  Owner(const Owner &) = delete;
  operator int *() const { return pointer; }
};

#define LAUNCH(kernel, ...) kernel<<<1, \
                                     2>>>(__VA_ARGS__)
template <class T> struct Count { static const int value = 2; };
template <class T> void launch_in_template(T *sum) { add<T, 3><<<Count<Count<T>>::value, (64 >> 5)>>>(sum, 1, NULL); }

void launches() {
  int *hits = managed<int>(24 * 30), *sum = managed<int>(1), evaluations = 0;
  float *real = managed<float>(1);
  auto took = [&] { cudaDeviceSynchronize(); int value = *sum; *sum = 0; return value; };
  shapes::mark<<<dim3(2, 3, 5), dim3(4, 3, 2)>>>(hits);
  cudaDeviceSynchronize();
  for (int n = 0; n < 24 * 30; n++) HOST_EXPECT(hits[n] == 1);
  add<<<2, 3>>>(sum, ++evaluations, NULL);
  HOST_EXPECT(took() == 6 && evaluations == 1);
  launch_in_template(sum);
  HOST_EXPECT(took() == 12);
  if (!sum) overloaded<<<1, 1>>>(sum); else ::overloaded << <1, 4 >> > (real);
  LAUNCH(defaulted, sum);
  HOST_EXPECT(took() == 15 && *real == 2);
  Owner owner(sum);
  converted<<<1, 1, 0, 0>>>(owner, {2, 3}, 0);
  HOST_EXPECT(took() == 5);
  void (*table[])(int *, int) = {defaulted};
  table[0]<<<1, 1>>>(sum, 4);
  (*table[0])<<<1, 1>>>(sum, 5);
  HOST_EXPECT(took() == 9);
  partly_given<2><<<1, 1>>>(real, 1.25f);
  HOST_EXPECT(took() == 0 && *real == 2.5f);
  HOST_EXPECT(cudaGetLastError() == cudaSuccess);
}
