#include <cuda_runtime.h>

#include "expect.cuh"
#include "blocks.cuh"
#include "launches.cuh"
#include "memory.cuh"
#include "values.cuh"
#include "warps.cuh"

// With an argument, it also misuses the runtime on purpose.
int main(int argc, char **) {
  launches(), blocks(), warps(), values(), memory(), streams();
  if (argc > 1) errors();
  int failures = -1;
  cudaMemcpyFromSymbol(&failures, device_failures, sizeof failures);
  printf("%d failures\n", failures + host_failures);
}
