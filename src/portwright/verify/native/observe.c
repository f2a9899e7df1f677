/* Records arrays at full precision, in the files that PW_OBSERVED_0, _4 and _8 name: whole numbers, floats, doubles. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNSET = 0x41, PLACES = 4096, MOST_BYTES = 1 << 27 };

void pw_observe(int place, int real_bytes, const void *start, long bytes) {
  static long visits[PLACES], recorded;
  long visit = ++visits[place % PLACES];
  /* The first visits, and then each power of two. */
  if ((visit > 4 && visit & (visit - 1)) || bytes <= 0 || recorded >= MOST_BYTES) return;
  char name[] = "PW_OBSERVED_0";
  name[sizeof name - 2] += real_bytes;
  const char *path = getenv(name);
  FILE *file = path ? fopen(path, "ab") : 0;
  if (!file) return;
  char unset[8], zeros[8] = {0};
  memset(unset, UNSET, sizeof unset);
  long width = real_bytes ? real_bytes : bytes % 4 ? 1 : 4;
  /* Memory that was never set is zero in one build and a pattern in the other. */
  for (const char *at = start; at < (const char *)start + bytes && recorded < MOST_BYTES; at += width, recorded += width)
    fwrite_unlocked(memcmp(at, unset, width) ? at : zeros, width, 1, file);
  fclose(file);
}

void pw_observe_(const int32_t *place, const int32_t *real_bytes, void *const *start, const int64_t *bytes) {
  pw_observe(*place, *real_bytes, *start, *bytes);
}
