/* Appends the call stack to the file PW_SAMPLES, every few milliseconds of processor time.
 * A line holds the frames, innermost first, as OFFSET@OBJECT separated by tabs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum { FRAMES = 32, MOST_SAMPLES = 1 << 16, HANDLER_FRAMES = 2, MICROSECONDS = 1000 };

static void *samples[MOST_SAMPLES][FRAMES];
static int count;

static void take(int number) {
  (void)number;
  int at = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
  /* Once full, keep a fair sample of the whole run. */
  if (at >= MOST_SAMPLES) at = (at * 0x9e3779b97f4a7c15u >> 20) % (at + 1);
  if (at >= MOST_SAMPLES) return;
  int depth = backtrace(samples[at], FRAMES);
  if (depth < FRAMES) samples[at][depth] = 0;
}

static void write_samples(void) {
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, 0);
  char program[4096] = {0};
  FILE *file = fopen(getenv("PW_SAMPLES"), "a");
  if (!file || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  for (int i = 0; i < count && i < MOST_SAMPLES; i++) {
    for (int k = HANDLER_FRAMES; k < FRAMES && samples[i][k]; k++) {
      Dl_info info;
      struct link_map *object;
      if (!dladdr1(samples[i][k], &info, (void **)&object, RTLD_DL_LINKMAP)) continue;
      /* A return address belongs to the instruction before it. */
      size_t offset = (size_t)samples[i][k] - object->l_addr - (k > HANDLER_FRAMES);
      fprintf(file, "%zx@%s\t", offset, *object->l_name ? object->l_name : program);
    }
    fputc('\n', file);
  }
  fclose(file);
}

__attribute__((constructor)) static void start(void) {
  if (!getenv("PW_SAMPLES")) return;
  backtrace(samples[0], 1); /* loads the unwinder, which a signal handler may not do */
  atexit(write_samples);
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = take, .sa_flags = SA_RESTART}, 0);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, MICROSECONDS}, {0, MICROSECONDS}}, 0);
}
