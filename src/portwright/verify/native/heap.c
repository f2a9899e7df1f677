/* Records the live heap blocks by standing in for glibc's allocator. */
#define _GNU_SOURCE
#include "heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

PW_STATE static struct pw_block *blocks; /* open addressing, linear probing */
PW_STATE static size_t capacity, used;
PW_STATE static char lock, frozen;

void *pw_reserve(size_t size, int shared) {
  int flags = (shared ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS | MAP_NORESERVE;
  void *memory = mmap(0, size ? size : 1, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED) _exit(125);
  return memory;
}

static size_t home(const void *start) { return pw_mix((uintptr_t)start) & (capacity - 1); }

static struct pw_block *slot(const void *start) {
  size_t i = home(start);
  while (blocks[i].start && blocks[i].start != start) i = (i + 1) & (capacity - 1);
  return &blocks[i];
}

static void grow(void) {
  struct pw_block *old = blocks;
  size_t old_capacity = capacity;
  capacity = capacity ? 2 * capacity : 1024;
  blocks = pw_reserve(capacity * sizeof *blocks, 0);
  for (size_t i = 0; i < old_capacity; i++)
    if (old[i].start) *slot(old[i].start) = old[i];
  if (old) munmap(old, old_capacity * sizeof *old);
}

static void *record(void *start, size_t size, void *caller) {
  if (!start || frozen) return start;
  while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) continue;
  if (2 * ++used > capacity) grow();
  *slot(start) = (struct pw_block){start, size, caller};
  __atomic_clear(&lock, __ATOMIC_RELEASE);
  return start;
}

static void forget(void *start) {
  if (!start || !capacity) return;
  while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) continue;
  size_t hole = slot(start) - blocks, mask = capacity - 1;
  if (blocks[hole].start) {
    for (size_t i = (hole + 1) & mask; blocks[i].start; i = (i + 1) & mask)
      if (((i - home(blocks[i].start)) & mask) >= ((i - hole) & mask)) blocks[hole] = blocks[i], hole = i;
    blocks[hole].start = 0;
    used--;
  }
  __atomic_clear(&lock, __ATOMIC_RELEASE);
}

static int is_kept(void *start) { return frozen && start && capacity && slot(start)->start; }

#define CALLER __builtin_return_address(0)

void *malloc(size_t size) { return record(__libc_malloc(size), size, CALLER); }
void *calloc(size_t count, size_t size) { return record(__libc_calloc(count, size), count * size, CALLER); }
void *memalign(size_t align, size_t size) { return record(__libc_memalign(align, size), size, CALLER); }
void *aligned_alloc(size_t align, size_t size) { return record(__libc_memalign(align, size), size, CALLER); }
void *valloc(size_t size) { return record(__libc_memalign(getpagesize(), size), size, CALLER); }

int posix_memalign(void **result, size_t align, size_t size) {
  void *start = record(__libc_memalign(align, size), size, CALLER);
  if (start) *result = start;
  return start ? 0 : ENOMEM;
}

void free(void *start) {
  if (is_kept(start)) return;
  if (!frozen) forget(start);
  __libc_free(start);
}

void *realloc(void *start, size_t size) {
  if (is_kept(start)) {
    size_t old = slot(start)->size;
    void *copy = __libc_malloc(size);
    return copy ? memcpy(copy, start, old < size ? old : size) : 0;
  }
  if (!frozen) forget(start);
  return record(__libc_realloc(start, size), size, CALLER);
}

void pw_heap_freeze(void) { frozen = 1; }

static int is_library(void *caller) {
  static const char *const names[] = {"/libgomp", "/libomp", "/libc.so", "/libc-", "/ld-", "/libgcc_s"};
  Dl_info info;
  if (!dladdr(caller, &info) || !info.dli_fname) return 0;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strstr(info.dli_fname, names[i])) return 1;
  return 0;
}

void pw_heap_each(void (*visit)(char *, size_t)) {
  struct {
    void *caller;
    int library;
  } known[256] = {{0}};
  for (size_t i = 0; i < capacity; i++) {
    if (!blocks[i].start) continue;
    size_t k = pw_mix((uintptr_t)blocks[i].caller) % 256;
    if (known[k].caller != blocks[i].caller)
      known[k].caller = blocks[i].caller, known[k].library = is_library(blocks[i].caller);
    if (!known[k].library) visit(blocks[i].start, blocks[i].size);
  }
}
