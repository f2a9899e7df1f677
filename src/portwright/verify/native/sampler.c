/* Appends the call stack to the file PW_SAMPLES, every few milliseconds of processor time.
 * A line holds the frames, innermost first, as OFFSET@OBJECT separated by tabs. The build may be gone by the time
 * they are read, so each OBJECT is a copy beside that file. Frames in the system's libraries are left out. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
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

static void copy_once(const char *from, const char *to) {
  int target = open(to, O_WRONLY | O_CREAT | O_EXCL, 0600), source = target < 0 ? -1 : open(from, O_RDONLY);
  while (source >= 0 && sendfile(target, source, 0, 1 << 30) > 0) continue;
  if (source >= 0) close(source);
  if (target >= 0) close(target);
}

static void write_samples(void) {
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, 0);
  char program[4096] = {0}, copy[8192];
  struct link_map *copied = 0;
  FILE *file = fopen(getenv("PW_SAMPLES"), "a");
  if (!file || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  for (int i = 0; i < count && i < MOST_SAMPLES; i++) {
    for (int k = HANDLER_FRAMES; k < FRAMES && samples[i][k]; k++) {
      Dl_info info;
      struct link_map *object;
      if (!dladdr1(samples[i][k], &info, (void **)&object, RTLD_DL_LINKMAP)) continue;
      if (!strncmp(object->l_name, "/lib", 4) || !strncmp(object->l_name, "/usr/", 5)) continue;
      const char *path = *object->l_name ? object->l_name : program;
      snprintf(copy, sizeof copy, "%s-%s", getenv("PW_SAMPLES"), basename(path));
      if (object != copied) copy_once(path, copy), copied = object;
      /* A return address belongs to the instruction before it. */
      size_t offset = (size_t)samples[i][k] - object->l_addr - (k > HANDLER_FRAMES);
      fprintf(file, "%zx@%s\t", offset, copy);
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
