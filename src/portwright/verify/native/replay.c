/* Makes the calls that standard input lists, and writes what they changed to pw_results.bin.
 *
 * Every number is 8 bytes. A call is: function, argument count; and for each argument: whether it is real, the
 * argument that it overlaps or -1, the shift, the rank, RANKS extents (slowest first), a count, and the values.
 * A result is: the call, an argument, a count and the values; argument -1 ends the call.
 * With the argument `screen`, each call has a process of its own, so that one that fails costs nothing else.
 * The linker's --wrap=main starts the program here, whether or not the user's files have a main program.
 */
#define _GNU_SOURCE 1
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum kind { SIGNED, UNSIGNED, REAL, LOGICAL };
enum { RANKS = 7, MOST_ARGUMENTS = 256, SCREENING_SECONDS = 3 };

typedef union { int64_t whole; double real; } value;
struct given { int64_t is_real, overlaps, shift, rank, extents[RANKS], count; value values[]; };
struct argument { const struct given *given; char *data; void **rows; long count; int kind, bytes; };

extern void (*const pw_callers[])(void);
static struct argument arguments[MOST_ARGUMENTS];

#define EACH_TYPE(kind, bytes, action)                                                    \
  if (kind == REAL) { if (bytes == 4) action(float) else if (bytes == 8) action(double) else action(long double) } \
  else if (kind == SIGNED) { if (bytes == 1) action(int8_t) else if (bytes == 2) action(int16_t) else if (bytes == 4) action(int32_t) else action(int64_t) } \
  else { if (bytes == 1) action(uint8_t) else if (bytes == 2) action(uint16_t) else if (bytes == 4) action(uint32_t) else action(uint64_t) }

static void hold(struct argument *argument, long count, int kind, int bytes) {
  free(argument->data);
  if (!(argument->data = malloc(count ? count * bytes : 1))) abort();
  argument->count = count, argument->kind = kind, argument->bytes = bytes;
}

/* The argument's values, in the type that this side's function takes. */
void *pw_argument(int position, int kind, int bytes) {
  struct argument *argument = &arguments[position];
  const struct given *given = argument->given;
  if (given->overlaps >= 0) return (char *)pw_argument(given->overlaps, kind, bytes) + given->shift * bytes;
  if (argument->data) return argument->data;
  hold(argument, given->count, kind, bytes);
#define LOAD(type) { for (long i = 0; i < given->count; i++) ((type *)argument->data)[i] = given->is_real ? (type)given->values[i].real : (type)given->values[i].whole; }
  EACH_TYPE(kind, bytes, LOAD)
  return argument->data;
}

/* The extent of a dimension, slowest first, of the argument seen with `rank` dimensions. */
long pw_extent(int position, int dimension, int rank) {
  const struct given *given = arguments[position].given;
  long all = 1;
  if (rank == given->rank) return given->extents[dimension];
  for (int i = 0; i < given->rank; i++) all *= given->extents[i];
  return dimension ? 1 : all;
}

void *pw_row_argument(int position, int kind, int bytes) {
  char *data = pw_argument(position, kind, bytes);
  long count = pw_extent(position, 0, 2);
  void **rows = arguments[position].rows = malloc(count ? count * sizeof *rows : 1);
  for (long i = 0; i < count; i++) rows[i] = data + i * (arguments[position].count / count) * bytes;
  return rows;
}

/* What a function returned, or left in an object of its own. */
void pw_result(int position, const void *data, long count, int kind, int bytes) {
  hold(&arguments[position], count, kind, bytes);
  if (count) memcpy(arguments[position].data, data, count * bytes);
}

static void write_result(FILE *file, int64_t call, int64_t position) {
  const struct argument *argument = &arguments[position];
  int64_t head[] = {call, position, argument->count};
  value *values = malloc(argument->count * sizeof *values + 1);
  int is_real = argument->given->is_real;
#define SAVE(type) { for (long i = 0; i < argument->count; i++) if (is_real) values[i].real = ((type *)argument->data)[i]; else values[i].whole = ((type *)argument->data)[i]; }
  EACH_TYPE(argument->kind, argument->bytes, SAVE)
  if (argument->count != argument->given->count || memcmp(values, argument->given->values, argument->count * sizeof *values)) {
    fwrite(head, sizeof head, 1, file);
    fwrite(values, sizeof *values, argument->count, file);
  }
  free(values);
}

static void make_call(FILE *file, int64_t call, int64_t function, int64_t count) {
  int64_t end[] = {call, -1, 0};
  pw_callers[function]();
  for (int64_t position = 0; position < count; position++) {
    if (arguments[position].data) write_result(file, call, position);
    free(arguments[position].data);
    free(arguments[position].rows);
  }
  fwrite(end, sizeof end, 1, file);
  fflush(0);
}

int __wrap_main(int word_count, char **words) {
  long size = fseek(stdin, 0, SEEK_END) ? 0 : ftell(stdin);
  int64_t *input = malloc(size + 1), *next = input, time_outs = 0;
  FILE *file = fopen("pw_results.bin", "wb");
  rewind(stdin);
  if (!input || !file || fread(input, 1, size, stdin) != (size_t)size) abort();
  for (int64_t call = 0; next < input + size / sizeof *input; call++) {
    int64_t function = *next++, count = *next++;
    int status = 0;
    for (int64_t position = 0; position < count; position++) {
      const struct given *given = (const struct given *)next;
      arguments[position] = (struct argument){given, 0, 0, 0, 0, 0};
      next = (int64_t *)(given->values + given->count);
    }
    if (word_count < 2 || strcmp(words[1], "screen")) {
      make_call(file, call, function, count);
    } else if (time_outs < 3 && !fork()) {
      setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {SCREENING_SECONDS, 0}}, 0);
      make_call(file, call, function, count);
      _exit(0);
    } else if (wait(&status) > 0) {
      time_outs += WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
    }
  }
  return fclose(file);
}
