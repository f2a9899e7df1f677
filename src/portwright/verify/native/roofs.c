/* Prints this machine's peak in double-precision operations a second, then its triad bandwidth in bytes a second
 * for each working set that the arguments name. Each is the best of several runs on all threads. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#if defined __AVX512F__
enum { VECTOR_BYTES = 64, CHAINS = 24 };
#elif defined __AVX__
enum { VECTOR_BYTES = 32, CHAINS = 12 };
#else
enum { VECTOR_BYTES = 16, CHAINS = 12 };
#endif
enum { LANES = VECTOR_BYTES / sizeof(double), STEPS = 500000, RUNS = 8, LEAST_BYTES = 1 << 27 };
typedef double vector __attribute__((vector_size(VECTOR_BYTES)));

static volatile double factor = 0.5, sink;

static double peak(void) {
  double started = omp_get_wtime(), total = 0;
#pragma omp parallel reduction(+ : total)
  {
    vector chains[CHAINS], scale = (vector){0} + factor, shift = (vector){0} + factor;
    for (int k = 0; k < CHAINS; k++) chains[k] = scale * (double)k + factor;
    for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 24
      for (int k = 0; k < CHAINS; k++) chains[k] = chains[k] * scale + shift;
    for (int k = 0; k < CHAINS; k++)
      for (int lane = 0; lane < LANES; lane++) total += chains[k][lane];
  }
  sink = total;
  return 2.0 * LANES * CHAINS * STEPS * omp_get_max_threads() / (omp_get_wtime() - started);
}

static double triad(vector *a, const vector *b, const vector *c, long length) {
  long bytes = 3 * length * sizeof *a, sweeps = 1 + LEAST_BYTES / bytes;
  double started = omp_get_wtime(), scale = factor;
#pragma omp parallel
  for (long sweep = 0; sweep < sweeps; sweep++) {
#pragma omp for schedule(static) nowait
    for (long i = 0; i < length; i++) a[i] = b[i] + scale * c[i];
  }
  return (double)bytes * sweeps / (omp_get_wtime() - started);
}

int main(int argc, char **argv) {
  double best = 0, rate;
  for (int run = 0; run < RUNS; run++)
    if ((rate = peak()) > best) best = rate;
  printf("%g\n", best);
  for (int k = 1; k < argc; k++) {
    long length = atol(argv[k]) / (3 * sizeof(vector));
    vector *all = aligned_alloc(sizeof(vector), 3 * length * sizeof(vector));
    if (!all) return 1;
#pragma omp parallel for schedule(static)
    for (long i = 0; i < length; i++) all[i] = all[length + i] = all[2 * length + i] = (vector){0} + 1;
    best = 0;
    for (int run = 0; run < RUNS; run++)
      if ((rate = triad(all, all + length, all + 2 * length, length)) > best) best = rate;
    printf("%g\n", best);
    free(all);
  }
  return 0;
}
