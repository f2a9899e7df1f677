/* Runs gfortran's target regions on the host. LLVM's OpenMP runtime, which the race detector needs, lacks these. */
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define WEAK __attribute__((weak))
enum { MAP_FIRSTPRIVATE = 12 };

extern void GOMP_taskwait(void) WEAK;

static void wait_for(void **dependences) {
  if (dependences && GOMP_taskwait) GOMP_taskwait();
}

WEAK void GOMP_target_ext(int device, void (*region)(void *), size_t count, void **addresses, size_t *sizes,
                          unsigned short *kinds, unsigned flags, void **dependences, void **arguments) {
  void *own[count + 1];
  wait_for(dependences);
  for (size_t i = 0; i < count; i++) {
    bool copied = (kinds[i] & 0xff) == MAP_FIRSTPRIVATE && addresses[i];
    own[i] = copied ? memcpy(malloc(sizes[i] + 1), addresses[i], sizes[i]) : addresses[i];
  }
  region(own);
  for (size_t i = 0; i < count; i++)
    if (own[i] != addresses[i]) free(own[i]);
}

WEAK void GOMP_target_data_ext(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {}

WEAK void GOMP_target_update_ext(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds,
                                 unsigned flags, void **dependences) {
  wait_for(dependences);
}

WEAK void GOMP_target_enter_exit_data(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds,
                                      unsigned flags, void **dependences) {
  wait_for(dependences);
}

/* A league of one team. */
WEAK bool GOMP_teams4(unsigned fewest, unsigned most, unsigned threads, bool first) { return first; }
