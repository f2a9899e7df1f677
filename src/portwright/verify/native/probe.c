/* Chooses, times and traces the variant of each region in a probe build. */
#define _GNU_SOURCE
#include "probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

enum { DEPTH = 256, TINY_AFTER = 100000 };
static const double TINY_SECONDS = 5e-7, LEAST_WEIGHING_SECONDS = 0.1, WEIGHING_SHARE = 0.05;

int omp_get_level(void) __attribute__((weak));

PW_STATE struct pw_table *pw_table;
PW_STATE uint64_t pw_random_state;
PW_STATE static int (*read_clock)(clockid_t, struct timespec *);
PW_STATE static int depth;
PW_STATE static struct open_region {
  struct pw_region *region;
  double started, traffic;
  unsigned long long operations;
} stack[DEPTH];
PW_STATE static double weighing_seconds, program_started;
PW_STATE unsigned long long pw_operations;
static __thread int is_main_thread;

double pw_now(void) {
  struct timespec now;
  read_clock(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void stop(void) {
  pw_table->stopped = 1;
  _exit(0);
}

/* Ends the run when one entry alone has used up its region's limit. */
static void *watch(void *unused) {
  for (;; usleep(20000))
    for (int i = 0; i < __atomic_load_n(&depth, __ATOMIC_ACQUIRE); i++) {
      struct open_region open = stack[i];
      if (open.region->limit > 0 && open.started > 0 && pw_now() - open.started > open.region->limit + 0.02) {
        open.region->cut = 1;
        stop();
      }
    }
  return unused;
}

/* ThreadSanitizer calls this for each report. */
void __tsan_on_report(void *report) {
  (void)report;
  if (pw_table) pw_table->raced = 1;
}

__attribute__((constructor(101))) static void start(void) {
  const char *path = getenv("PW_TABLE");
  struct stat status;
  int file = path ? open(path, O_RDWR) : -1;
  if (file < 0 || fstat(file, &status)) return;
  struct pw_table *table = mmap(0, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (table == MAP_FAILED) return;
  /* clock.c may have replaced the clock that the program sees. */
  read_clock = dlsym(RTLD_NEXT, "clock_gettime");
  if (!read_clock) read_clock = clock_gettime;
  pw_table = table;
  pw_random_state = table->seed;
  is_main_thread = 1;
  program_started = pw_now();
  int limited = 0;
  for (int i = 0; i < table->count; i++) limited |= table->regions[i].limit > 0;
  pthread_t watcher;
  if (limited && !pthread_create(&watcher, 0, watch, 0)) pthread_detach(watcher);
}

int pw_is_serial(void) { return is_main_thread && !(omp_get_level && omp_get_level()); }

static void note_outer(struct pw_region *region, struct pw_region *outer) {
  int64_t number = outer - pw_table->regions + 1;
  for (int i = 0; i < PW_OUTERS && region->outers[i] != number; i++)
    if (!region->outers[i]) region->outers[i--] = number;
}

struct frame_search {
  void *resume, *frame;
  int found;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument) {
  struct frame_search *search = argument;
  if (search->found) {
    search->frame = (void *)_Unwind_GetCFA(context);
    return _URC_END_OF_STACK;
  }
  search->found = (void *)_Unwind_GetIP(context) == search->resume;
  return _URC_NO_REASON;
}

/* Where the stack of the callers of the function that resumes at `resume` begins. */
static void *callers_frames(void *resume) {
  struct frame_search search = {resume, 0, 0};
  _Unwind_Backtrace(visit_frame, &search);
  return search.frame;
}

/* Weighing an entry's memory takes time, which the regions around it must not count as theirs. */
static void discount_weighing(double since) {
  double lost = pw_now() - since;
  weighing_seconds += lost;
  for (int i = 0; i < depth; i++)
    if (stack[i].started > 0) stack[i].started += lost;
}

static void begin_weighing(struct open_region *open) {
  struct pw_region *region = open->region;
  /* The first entries, and then ever fewer at random, which keeps clear of any cycle in their sizes. */
  if (region->entries > 2 && pw_mix(region->entries) % region->entries > 2) return;
  double now = pw_now(), allowed = LEAST_WEIGHING_SECONDS + WEIGHING_SHARE * (now - program_started);
  if (weighing_seconds > (region->weighed ? allowed : 2 * allowed)) return;
  open->traffic = pw_traffic_begin();
  discount_weighing(now);
}

static void end_weighing(struct open_region *open, double now) {
  open->region->weighed++;
  open->region->weighed_seconds += now - open->started;
  open->region->weighed_bytes += pw_traffic_since(open->traffic);
  discount_weighing(now);
}

static int enter(int number, void *resume) {
  if (!pw_table) return PW_ORIGINAL;
  struct pw_region *region = &pw_table->regions[number];
  int variant = region->cut ? region->fallback : region->variant;
  if (!pw_is_serial()) {
    if (!region->nested_entries) region->nested_entries = 1;
    return variant == PW_SKIP ? PW_ORIGINAL : variant;
  }
  if (region->active++) return variant; /* entered again by recursion */
  if (depth == DEPTH) stop();
  if (depth) note_outer(region, stack[depth - 1].region);
  struct open_region *open = &stack[depth];
  *open = (struct open_region){region, 0, -1, pw_operations};
  __atomic_store_n(&depth, depth + 1, __ATOMIC_RELEASE);
  region->entries++;
  if (region->examine && !region->done && pw_snapshot_enter)
    return pw_snapshot_enter(region, callers_frames(resume));
  /* Reading the clock would cost more than a tiny region does. */
  int tiny = region->entries > TINY_AFTER && region->seconds < TINY_SECONDS * TINY_AFTER;
  if (pw_traffic_begin && !tiny) begin_weighing(open);
  if (!region->cut && !tiny) open->started = pw_now();
  return variant;
}

void pw_finish_entry(struct pw_region *region) {
  if (region->expected_entries && (region->cut || region->entries >= region->expected_entries)) region->done = 1;
  if (!region->done || !pw_table->stop_early) return;
  for (int i = 0; i < pw_table->count; i++)
    if (pw_table->regions[i].expected_entries && !pw_table->regions[i].done) return;
  stop();
}

void pw_leave(int number) {
  if (!pw_is_serial() || !depth) return;
  struct pw_region *region = &pw_table->regions[number];
  struct open_region *open = &stack[depth - 1];
  if (region->active > 1) {
    region->active--;
    return;
  }
  if (open->region != region) return;
  region->operations += pw_operations - open->operations;
  if (open->started > 0) {
    double now = pw_now();
    region->seconds += now - open->started, region->timed_entries++;
    if (open->traffic >= 0) end_weighing(open, now);
  }
  open->started = 0;
  if (pw_snapshot_leave) pw_snapshot_leave(region);
  depth--;
  region->active = 0;
  int finished = region->expected_entries && region->entries >= region->expected_entries;
  if (region->limit > 0 && region->seconds > region->limit && !finished) region->cut = 1;
  pw_finish_entry(region);
}

int pw_enter(int number) { return enter(number, __builtin_return_address(0)); }

void pw_trace(int change) {
  if (!pw_is_serial() || !depth || change < 0 || change > 63) return;
  stack[depth - 1].region->traces |= (int64_t)((uint64_t)1 << change);
}

static double uniform(void) { return (pw_mix(pw_random_state += 0x9e3779b97f4a7c15u) >> 11) * 0x1p-53; }

/* `a + b`, rounded up or down at random so that the mean is the exact sum. */
#define SHAKEN_SUM(name, type, bits_type)                                             \
  type name(type a, type b) {                                                         \
    type rounded = a + b, part = rounded - a, other;                                  \
    type error = (a - (rounded - part)) + (b - part);                                 \
    bits_type bits;                                                                   \
    memcpy(&bits, &rounded, sizeof bits);                                             \
    bits += (error > 0) == (rounded > 0) ? 1 : -1;                                    \
    memcpy(&other, &bits, sizeof bits);                                               \
    return uniform() * fabs((double)other - rounded) < fabs(error) ? other : rounded; \
  }                                                                                   \
  type name##_(const type *a, const type *b) { return name(*a, *b); }

SHAKEN_SUM(pw_add32, float, uint32_t)
SHAKEN_SUM(pw_add64, double, uint64_t)

/* Fortran's spellings. */
void pw_enter_(const int32_t *number, int32_t *variant) { *variant = enter(*number, __builtin_return_address(0)); }
void pw_leave_(const int32_t *number) { pw_leave(*number); }
void pw_count_(const int64_t *first, const int64_t *last, const int64_t *step, const int64_t *cost) {
  int64_t trips = *step == 1 ? *last - *first + 1 : *step ? (*last - *first + *step) / *step : 0;
  if (trips > 0) pw_operations += trips * *cost;
}
void pw_trace_(const int32_t *change) { pw_trace(*change); }
