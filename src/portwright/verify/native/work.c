/* Counts the basic blocks that a process runs: all, those in a team of threads, and those in a target region.
 *
 * Code compiled with -fsanitize-coverage=trace-pc calls the first function in each block. At exit, each process
 * appends its three counts to the file PW_WORK. Link with --wrap=GOMP_target_ext.
 */
#include <stdio.h>
#include <stdlib.h>

extern int omp_in_parallel(void) __attribute__((weak));
extern void __real_GOMP_target_ext(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, unsigned,
                                   void **, void **) __attribute__((weak));

enum { SLOTS = 256, HOST_FALLBACK = -2 };
static struct { _Alignas(64) unsigned long all, in_team, in_target; } counts[SLOTS];
static int threads, targets;
static __thread int slot = -1;

void __sanitizer_cov_trace_pc(void) {
  if (slot < 0) slot = __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED) % SLOTS;
  counts[slot].all++;
  counts[slot].in_team += omp_in_parallel && omp_in_parallel();
  counts[slot].in_target += __atomic_load_n(&targets, __ATOMIC_RELAXED) > 0;
}

/* gcc passes HOST_FALLBACK when the region's `if` is false. Without its `nowait` flag, the region ends in the call. */
void __wrap_GOMP_target_ext(int device, void (*body)(void *), size_t maps, void **places, size_t *sizes,
                            unsigned short *kinds, unsigned flags, void **depend, void **arguments) {
  __atomic_add_fetch(&targets, device != HOST_FALLBACK, __ATOMIC_RELAXED);
  __real_GOMP_target_ext(device, body, maps, places, sizes, kinds, flags & ~1u, depend, arguments);
  __atomic_sub_fetch(&targets, device != HOST_FALLBACK, __ATOMIC_RELAXED);
}

__attribute__((destructor(101))) static void report(void) {
  unsigned long all = 0, in_team = 0, in_target = 0;
  for (int k = 0; k < SLOTS; k++) all += counts[k].all, in_team += counts[k].in_team, in_target += counts[k].in_target;
  const char *name = getenv("PW_WORK");
  FILE *file = name ? fopen(name, "a") : 0;
  if (!file) return;
  fprintf(file, "%lu %lu %lu\n", all, in_team, in_target);
  fclose(file);
}
