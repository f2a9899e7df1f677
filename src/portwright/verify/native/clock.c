/* Gives the program a false clock, so that whatever it prints about time shows up as a difference.
 *
 * PW_CLOCK is "ORIGIN STEP": the clock starts at ORIGIN seconds, and each reading moves it by about STEP milliseconds.
 * The file PW_CLOCK_LOG is written when a clock is first read.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

static long long origin, step_nanoseconds, readings;
static const char *log_path;

__attribute__((constructor(101))) static void start(void) {
  char *setting = getenv("PW_CLOCK");
  if (!setting) return;
  origin = strtoll(setting, &setting, 10);
  step_nanoseconds = strtoll(setting, &setting, 10) * 1000000;
  log_path = getenv("PW_CLOCK_LOG");
}

static void log_reading(void) {
  int file = open(log_path, O_WRONLY | O_APPEND | O_CREAT, 0600);
  if (file >= 0 && write(file, "c", 1) >= 0) close(file);
}

/* Nanoseconds since the start. Steps are uneven, so that ratios of durations change too. */
static long long elapsed(void) {
  long long count = __atomic_add_fetch(&readings, 1, __ATOMIC_RELAXED);
  if (count == 1) log_reading();
  long long unevenness = (count % 97 * count + step_nanoseconds) % 97;
  return count * step_nanoseconds + unevenness * (step_nanoseconds / 197);
}

int clock_gettime(clockid_t clock, struct timespec *result) {
  if (!log_path) return syscall(SYS_clock_gettime, clock, result);
  long long now = elapsed();
  int counts_use = clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
  *result = (struct timespec){(counts_use ? 0 : origin) + now / 1000000000, now % 1000000000};
  return 0;
}

int gettimeofday(struct timeval *result, void *zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  *result = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  if (zone) memset(zone, 0, sizeof(struct timezone));
  return 0;
}

time_t time(time_t *result) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return result ? *result = now.tv_sec : now.tv_sec;
}

int timespec_get(struct timespec *result, int base) { return clock_gettime(CLOCK_REALTIME, result) ? 0 : base; }

clock_t clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * CLOCKS_PER_SEC + now.tv_nsec / (1000000000 / CLOCKS_PER_SEC);
}

clock_t times(struct tms *result) {
  clock_t ticks = clock() / (CLOCKS_PER_SEC / sysconf(_SC_CLK_TCK));
  if (result) *result = (struct tms){ticks, ticks / 7, 0, 0};
  return ticks;
}

int getrusage(__rusage_who_t who, struct rusage *result) {
  int status = syscall(SYS_getrusage, who, result);
  if (!log_path || status) return status;
  clock_t now = clock();
  result->ru_utime = (struct timeval){now / CLOCKS_PER_SEC, now % CLOCKS_PER_SEC};
  result->ru_stime = (struct timeval){now / 7 / CLOCKS_PER_SEC, now / 7 % CLOCKS_PER_SEC};
  result->ru_maxrss = 100000 + step_nanoseconds / 1000;
  return 0;
}
