/* The memory that an entry of a region touches, from the referenced bits that Linux keeps for each page. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

enum { FLUSHING_BYTES = 1 << 20 };

static double referenced_bytes(void) {
  char text[2048] = "";
  int file = open("/proc/self/smaps_rollup", O_RDONLY);
  if (file < 0) return 0;
  const char *line = read(file, text, sizeof text - 1) > 0 ? strstr(text, "Referenced:") : 0;
  close(file);
  return line ? 1024.0 * atol(line + strlen("Referenced:")) : 0;
}

double pw_traffic_begin(void) {
  int file = open("/proc/self/clear_refs", O_WRONLY);
  int cleared = file >= 0 && write(file, "1", 1) == 1;
  if (file >= 0) close(file);
  /* A page that is still in the TLB would not be marked again. Unmapping this many pages empties it. */
  void *pages = mmap(0, FLUSHING_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages != MAP_FAILED) munmap(pages, FLUSHING_BYTES);
  return cleared ? referenced_bytes() : -1;
}

double pw_traffic_since(double begun) {
  double bytes = referenced_bytes() - begun;
  return bytes > 0 ? bytes : 0;
}
