/* The language-neutral part of a generated harness. Its tables are appended to this text.
 *
 *   harness            the checked cases
 *   harness timing     the timed cases
 *   harness 3 8x20     case 3, then case 8 with 20 calls; each call's seconds go to standard error
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum kind { SIGNED, UNSIGNED, REAL, LOGICAL };
enum content { NUMBERS, INDICES, OFFSETS, COUNTS };
enum { LONGEST_ROW = 4, PRINTED_IN_FULL = 20000, SAMPLES = 48, HASHED_BYTES = 1 << 16, PERIOD = 20011 };

struct pw_case {
  const char *label;
  void (*driver)(const long *);
  long size, variant, origin, timed;
  long *numbers;
};
extern struct pw_case pw_cases[];
extern const char pw_checked[], pw_timed[];

static const struct pw_case *current;
static uint32_t state;
static clock_t started, spent;
static int screening;
static struct kept {
  const char *label;
  const void *data;
  long count;
  int kind, bytes;
} *kept;
static long kept_count, kept_room;

static long next(long limit) {
  state = state * 1664525u + 1013904223u;
  return limit > 0 ? (long)(((uint64_t)state * (uint64_t)limit) >> 32) : 0;
}

static void store(char *place, int kind, int bytes, long value) {
  union { float f; double d; long double l; int8_t c; int16_t s; int32_t i; int64_t w; char all[16]; } cell;
  memset(&cell, 0, sizeof cell);
  if (kind == REAL && bytes == 4) cell.f = (float)value;
  else if (kind == REAL && bytes == 8) cell.d = (double)value;
  else if (kind == REAL) cell.l = (long double)value;
  else if (bytes == 1) cell.c = (int8_t)value;
  else if (bytes == 2) cell.s = (int16_t)value;
  else if (bytes == 4) cell.i = (int32_t)value;
  else cell.w = value;
  memcpy(place, &cell, (size_t)bytes);
}

/* Zeroed memory for the subscripts `first` to `last`, as a pointer to element 0. */
void *pw_h_allocate(long first, long last, long bytes) {
  long count = last >= first ? last - first + 1 : 0;
  char *memory = (char *)calloc((size_t)(count * bytes + !(count * bytes)), 1);
  if (!memory) abort();
  return (void *)((uintptr_t)memory - (uintptr_t)(first * bytes));
}

void pw_h_point(const volatile void *pointer, const volatile void *target) {
  memcpy((void *)(uintptr_t)pointer, &target, sizeof target);
}

void pw_h_set(const volatile void *data, long count, int kind, int bytes, long value) {
  long i;
  for (i = 0; i < count; i++) store((char *)(uintptr_t)data + i * bytes, kind, bytes, value);
}

/* Small whole numbers keep sums exact in any order. Indices repeat in odd variants and do not in even ones. */
void pw_h_fill(const volatile void *data, long count, int kind, int bytes, int content) {
  long size = current->size, offset = 0, i;
  int negatives = current->variant % 3 == 2 && kind != UNSIGNED;
  long drawn = content == NUMBERS && count > PERIOD ? PERIOD : count;
  for (i = 0; i < drawn; i++) {
    long value;
    if (kind == LOGICAL) value = next(2);
    else if (content == INDICES) value = current->origin + (current->variant % 2 || size < 1 ? next(size) : size - 1 - i % size);
    else if (content == COUNTS) value = next((size < LONGEST_ROW ? size : LONGEST_ROW) + 1);
    else if (content == OFFSETS) value = current->origin + offset, offset += i > size ? 0 : next(LONGEST_ROW + 1);
    else if (count == 1) value = 2 + next(3);
    else if (kind != REAL && !negatives) value = next(size < 9 ? size : 9); /* it may be an index that the trace missed */
    else value = negatives ? next(9) - 4 : 1 + next(9);
    store((char *)(uintptr_t)data + i * bytes, kind, bytes, value);
  }
  for (; i < count; i += PERIOD) /* so that a timed run is spent in the function, not here */
    memcpy((char *)(uintptr_t)data + i * bytes, (char *)(uintptr_t)data, (size_t)((count - i < PERIOD ? count - i : PERIOD) * bytes));
}

static void print_value(const char *place, int kind, int bytes) {
  union { float f; double d; long double l; int8_t c; int16_t s; int32_t i; int64_t w; uint64_t u; char all[16]; } cell;
  memset(&cell, 0, sizeof cell);
  memcpy(&cell, place, (size_t)bytes);
  if (kind == REAL) {
    long double value = bytes == 4 ? cell.f : bytes == 8 ? cell.d : cell.l;
    if (value != value) fputs(" nan", stdout);
    else if (bytes > 8) printf(" %.21Lg", value);
    else printf(" %.*g", bytes == 4 ? 9 : 17, (double)value);
  } else if (kind == SIGNED) {
    printf(" %lld", (long long)(bytes == 1 ? cell.c : bytes == 2 ? cell.s : bytes == 4 ? cell.i : cell.w));
  } else {
    printf(" %llu", (unsigned long long)cell.u);
  }
}

static void print_hashes(const char *label, const unsigned char *data, long bytes) {
  long start, i;
  for (start = 0; start < bytes; start += HASHED_BYTES) {
    uint64_t hash = 14695981039346656037ull;
    for (i = start; i < bytes && i < start + HASHED_BYTES; i++) hash = (hash ^ data[i]) * 1099511628211ull;
    printf("%s bytes from %ld: hash_%016llx\n", label, start, (unsigned long long)hash);
  }
}

/* Each value, or for a large array a sample and a hash of each block. A timed case prints only samples. */
void pw_h_print(const char *label, const volatile void *values, long count, int kind, int bytes) {
  const char *data = (const char *)(uintptr_t)values;
  int sampled = count > (current->timed ? SAMPLES : PRINTED_IN_FULL);
  long stride = sampled ? count / SAMPLES | 1 : 1, i, column = 0;
  static long timed_prints;
  if (current->timed && ++timed_prints > 4 * SAMPLES && timed_prints % 4099) return;
  for (i = 0; i < count; i += stride) {
    if (column++ % 8 == 0) printf(count > 1 ? "%s%s[%ld]:" : "%s%s:", i ? "\n" : "", label, i);
    print_value(data + i * bytes, kind, bytes);
  }
  if (count > 0) putchar('\n');
  if (sampled && !current->timed && bytes <= 8) print_hashes(label, (const unsigned char *)data, count * bytes);
}

/* Prints the buffer when the case ends, wherever the function has pointed its pointer by then. */
void pw_h_keep(const char *label, const volatile void *data, long count, int kind, int bytes) {
  if (kept_count == kept_room && !(kept = (struct kept *)realloc(kept, (size_t)(kept_room += kept_room + 64) * sizeof *kept))) abort();
  kept[kept_count].label = label;
  kept[kept_count].data = (const void *)(uintptr_t)data;
  kept[kept_count].count = count;
  kept[kept_count].kind = kind;
  kept[kept_count++].bytes = bytes;
}

/* These two enclose the calls. */
void pw_h_begin(void) {
  if (screening) started = clock();
}

void pw_h_end(void) {
  if (screening) spent = clock() - started;
}

static void run(const char *list) {
  char *rest;
  long i;
  for (; *list; list = rest + (*rest == ' ')) {
    long number = strtol(list, &rest, 10);
    struct pw_case *chosen = &pw_cases[number];
    chosen->numbers[0] = *rest == 'x' ? strtol(rest + 1, &rest, 10) : 1;
    current = chosen;
    state = (uint32_t)(12345 + 77 * chosen->variant);
    kept_count = 0;
    printf("== %s\n", chosen->label);
    fflush(stdout);
    chosen->driver(chosen->numbers);
    for (i = 0; i < kept_count; i++) pw_h_print(kept[i].label, kept[i].data, kept[i].count, kept[i].kind, kept[i].bytes);
    fflush(stdout);
    if (screening) fprintf(stderr, "\npw_case %ld took %.6f\n", number, (double)spent / CLOCKS_PER_SEC);
  }
}

#undef main /* a user's main program is renamed by a macro */
int main(int count, char **arguments) {
  int i;
  if (count == 1) run(pw_checked);
  else if (!strcmp(arguments[1], "timing")) run(pw_timed);
  else for (screening = 1, i = 1; i < count; i++) run(arguments[i]);
  return 0;
}
