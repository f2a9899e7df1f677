/* Appends the arguments of a function's first calls to the file PW_CAPTURE. Needs the address sanitizer, which knows
 * where the array behind a pointer ends. Each record is: position, bytes, the fastest extent or 0, and the data.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_BYTES = 1 << 25, PAGE = 4096 };

void *__asan_region_is_poisoned(void *, size_t);

static int is_kept(long call) { return call == 1 || call == 2 || call == 10; }

/* `count` is of elements, or negative if only the sanitizer can tell. Arguments come in order, from position 0. */
void pw_capture(int position, const volatile void *pointer, int count, int fastest, int bytes) {
  static long calls;
  char *data = (char *)(uintptr_t)pointer, *end = 0;
  if (!is_kept(calls += !position) || !getenv("PW_CAPTURE")) return;
  int file = open(getenv("PW_CAPTURE"), O_WRONLY);
  int64_t head[] = {position, 0, fastest}, limit = !data ? 0 : count < 0 ? MOST_BYTES : (int64_t)count * bytes;
  off_t start = lseek(file, 0, SEEK_END);
  while (head[1] < limit && !end) {
    long step = PAGE - (uintptr_t)(data + head[1]) % PAGE;
    if (step > limit - head[1]) step = limit - head[1];
    if ((end = __asan_region_is_poisoned(data + head[1], step))) step = end - (data + head[1]);
    /* Not the library's call, which the sanitizer checks; this one just fails past the end of the memory. */
    if (syscall(SYS_pwrite64, file, data + head[1], step, start + sizeof head + head[1]) != step) break;
    head[1] += step;
  }
  if (pwrite(file, head, sizeof head, start) >= 0) close(file);
}

void pw_capture_(int *position, void *pointer, int *count, int *fastest, int *bytes) {
  pw_capture(*position, pointer, *count, *fastest, *bytes);
}
