/* Records arrays at full precision, in the files that PW_OBSERVED_0, _4 and _8 name: whole numbers, floats, doubles. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNSET = 0x41, PLACES = 4096, MOST_BYTES = 1 << 27, MOST_SUMS = 1 << 19 };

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

/* Appends a kernel's sum to PW_SUMS, as pairs of doubles: place and value. If PW_SUMS_GIVEN holds another run's
 * record, the sum then takes that run's value, so that one sum's rounding does not reach the next. */
void pw_observe_sum(int place, int real_bytes, void *start, long bytes) {
  static FILE *own, *given;
  static long recorded;
  if (!recorded++ && getenv("PW_SUMS")) {
    own = fopen(getenv("PW_SUMS"), "ab");
    given = getenv("PW_SUMS_GIVEN") ? fopen(getenv("PW_SUMS_GIVEN"), "rb") : 0;
  }
  for (char *at = start; own && start && recorded < MOST_SUMS && at < (char *)start + bytes; at += real_bytes) {
    float narrow;
    double pair[2] = {place};
    if (real_bytes == 4) memcpy(&narrow, at, 4), pair[0] = -1 - place, pair[1] = narrow;
    else memcpy(&pair[1], at, 8);
    double mark = pair[0];
    fwrite(pair, sizeof pair, 1, own);
    if (!given || fread(pair, sizeof pair, 1, given) != 1 || pair[0] != mark) continue;
    narrow = (float)pair[1];
    memcpy(at, real_bytes == 4 ? (void *)&narrow : (void *)&pair[1], real_bytes);
  }
}

void pw_observe_sum_(const int32_t *place, const int32_t *real_bytes, void *start, const int64_t *bytes) {
  pw_observe_sum(*place, *real_bytes, start, *bytes);
}
