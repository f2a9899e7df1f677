// Runs a kernel on `in[i] = i`, and holds each element of `out` against a formula.
#include <cstdio>
#include <cuda_runtime.h>

const int SIZE = 4096;
static int *in, *out, failures;

static void reset() {
  if (!in) cudaMallocManaged(&in, SIZE * sizeof(int)), cudaMallocManaged(&out, SIZE * sizeof(int));
  for (int i = 0; i < SIZE; i++) in[i] = i, out[i] = -1;
}

template <class Formula> void expect(const char *name, int count, Formula formula) {
  cudaDeviceSynchronize();
  for (int i = 0; i < SIZE; i++)
    if (int wanted = i < count ? int(formula(i)) : -1; out[i] != wanted) {
      printf("%s: out[%d] is %d, not %d\n", name, i, out[i], wanted);
      failures++;
      break;
    }
  reset();
}

// The sum of `first` to `end - 1`.
static int range(int first, int end) { return (first + end - 1) * (end - first) / 2; }
