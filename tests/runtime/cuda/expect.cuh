// Each program here checks itself against values from NVIDIA's programming guide and API reference.
#pragma once
#include <cstdio>

__device__ int device_failures = 0;
static int host_failures = 0;

#define EXPECT(...) ((__VA_ARGS__) ? 0 : (printf("%s:%d\n", __FILE__, __LINE__), atomicAdd(&device_failures, 1)))
#define HOST_EXPECT(...) ((__VA_ARGS__) ? 0 : (printf("%s:%d\n", __FILE__, __LINE__), host_failures++))

template <class T> T *managed(int count) {
  T *values;
  cudaMallocManaged(&values, count * sizeof(T));
  cudaMemset(values, 0, count * sizeof(T));
  cudaDeviceSynchronize();
  return values;
}
