/* Gives gcc's host fallback a memory of its own, by standing between the program and libgomp.
 *
 * Each mapped range has a shadow, which holds what the device would. Copies go to and from the shadow, and while a
 * target region runs, the shadows of its arrays change places with the host's memory. The counts go to PW_TRAFFIC.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* libgomp's map kinds, from its gomp-constants.h. */
enum { TO = 1, FROM = 2, SPECIAL = 12, ALWAYS = 16, IMPLICIT = 96, DELETE = 7, RELEASE = 23, EXIT_DATA = 2 };
enum { HOST_FALLBACK = -2, UNSET = 0x41, MOST_KERNELS = 4096, PIECE = 4096 };

static struct shadow {
  char *host, *copy;
  size_t size;
  long references, swapped;
  struct shadow *next;
} *shadows;
static unsigned long long launches, to_device, to_host, most_at_a_launch;
static void *kernels[MOST_KERNELS];
static int kernel_count;

static int kind_of(unsigned short packed) { return (packed & IMPLICIT) == IMPLICIT ? packed & 31 : packed & 255; }
static int is_data(int kind) { return kind < 32 && !(kind & SPECIAL) && kind != ALWAYS; }

static struct shadow *find(char *host, size_t size) {
  for (struct shadow *one = shadows; one; one = one->next)
    if (host < one->host + one->size && one->host < host + size) {
      if (host >= one->host && host + size <= one->host + one->size) return one;
      fprintf(stderr, "a mapped section overlaps, in part, one that is already on the device\n");
      _Exit(99);
    }
  return 0;
}

static void copy(struct shadow *one, char *host, size_t size, int direction) {
  char *device = one->copy + (host - one->host);
  if (direction == TO) memcpy(device, host, size), to_device += size;
  else to_host += size;
  if (direction == FROM && memcmp(host, device, size)) memcpy(host, device, size);
}

static void enter(char *host, size_t size, int kind) {
  struct shadow *one = find(host, size);
  if (!one) {
    if (!(one = malloc(sizeof *one + size))) abort();
    *one = (struct shadow){host, memset(one + 1, UNSET, size), size, 0, 0, shadows};
    shadows = one;
  }
  if ((!one->references++ || kind & ALWAYS) && kind & TO) copy(one, host, size, TO);
}

static void leave(char *host, size_t size, int kind) {
  struct shadow *one = find(host, size), **link = &shadows;
  if (!one) return;
  one->references = kind == DELETE ? 0 : one->references - 1;
  if (is_data(kind) && kind & FROM && (!one->references || kind & ALWAYS)) copy(one, host, size, FROM);
  if (one->references) return;
  while (*link != one) link = &(*link)->next;
  *link = one->next;
  free(one);
}

/* Pieces that agree are left alone, since constants may lie in memory that cannot be written. */
static void swap(struct shadow *one, long swapped) {
  char piece[PIECE];
  if (!one || one->swapped == swapped) return;
  one->swapped = swapped;
  for (size_t at = 0, length; at < one->size; at += length) {
    length = one->size - at < PIECE ? one->size - at : PIECE;
    if (!memcmp(one->host + at, one->copy + at, length)) continue;
    memcpy(piece, one->host + at, length);
    memcpy(one->host + at, one->copy + at, length);
    memcpy(one->copy + at, piece, length);
  }
}

#define MAPS size_t count, void **hosts, size_t *sizes, unsigned short *kinds
#define EACH_ARRAY for (size_t k = 0; k < count; k++) if (sizes[k] && hosts[k] && is_data(kind_of(kinds[k])))

void __real_GOMP_target_ext(int, void (*)(void *), MAPS, unsigned, void **, void **);

void __wrap_GOMP_target_ext(int device, void (*region)(void *), MAPS, unsigned flags, void **depend, void **args) {
  if (device == HOST_FALLBACK) return __real_GOMP_target_ext(device, region, count, hosts, sizes, kinds, flags, depend, args);
  unsigned long long before = to_device + to_host;
  int known = 0;
  while (known < kernel_count && kernels[known] != (void *)region) known++;
  if (known == kernel_count && known < MOST_KERNELS) kernels[kernel_count++] = (void *)region;
  launches++;
  EACH_ARRAY enter(hosts[k], sizes[k], kind_of(kinds[k]));
  EACH_ARRAY swap(find(hosts[k], sizes[k]), 1);
  __real_GOMP_target_ext(device, region, count, hosts, sizes, kinds, flags, depend, args);
  EACH_ARRAY swap(find(hosts[k], sizes[k]), 0);
  EACH_ARRAY leave(hosts[k], sizes[k], kind_of(kinds[k]));
  if (to_device + to_host - before > most_at_a_launch) most_at_a_launch = to_device + to_host - before;
}

void __wrap_GOMP_target_enter_exit_data(int device, MAPS, unsigned flags, void **depend) {
  (void)depend;
  for (size_t k = 0; k < count && device != HOST_FALLBACK; k++) {
    int kind = kind_of(kinds[k]);
    if (sizes[k] && hosts[k] && (is_data(kind) || kind == DELETE || kind == RELEASE))
      (flags & EXIT_DATA ? leave : enter)(hosts[k], sizes[k], kind);
  }
}

void __wrap_GOMP_target_update_ext(int device, MAPS, unsigned flags, void **depend) {
  (void)flags, (void)depend;
  EACH_ARRAY {
    struct shadow *one = device == HOST_FALLBACK ? 0 : find(hosts[k], sizes[k]);
    if (one) copy(one, hosts[k], sizes[k], kind_of(kinds[k]) & TO ? TO : FROM);
  }
}

__attribute__((destructor)) static void report(void) {
  const char *path = getenv("PW_TRAFFIC");
  FILE *file = path ? fopen(path, "w") : 0;
  if (!file) return;
  fprintf(file, "%llu %llu %llu %d %llu\n", launches, to_device, to_host, kernel_count, most_at_a_launch);
  fclose(file);
}
