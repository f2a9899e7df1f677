/* The program's live heap blocks. */
#ifndef PW_HEAP_H
#define PW_HEAP_H

#include <stddef.h>

struct pw_block {
  char *start;
  size_t size;
  void *caller;
};

/* Calls `visit` for each block that the program, and not the C or OpenMP library, allocated. */
void pw_heap_each(void (*visit)(char *start, size_t size));

/* From now on, blocks that exist are never freed, so they can be compared; new ones are not recorded. */
void pw_heap_freeze(void);

/* Zeroed memory outside the heap, which costs nothing until it is touched. */
void *pw_reserve(size_t size, int shared);

#endif
