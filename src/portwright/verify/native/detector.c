/* Linked into race-detector builds, to remove accidents that make racing accesses look ordered, and the reverse. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Archer takes one mutex of its own for every critical section and lock, which would order them all. */
const char *__tsan_default_suppressions(void) { return "called_from_lib:libarcher.so\n"; }

/* The first tasks start slowly, so that different threads take them. Short ones would all run on one thread. */
enum { SLOW_STARTS = 64, SLOTS = 16, PAUSE_NANOSECONDS = 2000000 };

/* Fits both clang's task routines, which take two arguments, and gcc's, which take one. */
typedef long (*routine)(long, long);

static routine routines[SLOTS];
static int starts;

static long start(int slot, long first, long second) {
  if (__atomic_load_n(&starts, __ATOMIC_RELAXED) < SLOW_STARTS) {
    __atomic_fetch_add(&starts, 1, __ATOMIC_RELAXED);
    syscall(SYS_nanosleep, &(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
  }
  return routines[slot](first, second);
}

#define EACH_SLOT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DEFINE(n) static long start##n(long first, long second) { return start(n, first, second); }
#define NAME(n) start##n,
EACH_SLOT(DEFINE)
static const routine starters[SLOTS] = {EACH_SLOT(NAME)};

static routine slowed(routine task) {
  for (int slot = 0; slot < SLOTS; slot++) {
    routine held = __atomic_load_n(&routines[slot], __ATOMIC_ACQUIRE);
    if (!held && __atomic_compare_exchange_n(&routines[slot], &held, task, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      held = task;
    if (held == task) return starters[slot];
  }
  return task;
}

void *__kmpc_omp_task_alloc(void *place, int thread, int flags, size_t size, size_t shared, routine task) {
  static __typeof__(__kmpc_omp_task_alloc) *real;
  if (!real) real = dlsym(RTLD_NEXT, "__kmpc_omp_task_alloc");
  return real(place, thread, flags, size, shared, slowed(task));
}

void GOMP_task(routine task, void *data, void *copy, long size, long align, _Bool deferred, unsigned flags,
               void **dependences, int priority, void *detach) {
  static __typeof__(GOMP_task) *real;
  if (!real) real = dlsym(RTLD_NEXT, "GOMP_task");
  real(slowed(task), data, copy, size, align, deferred, flags, dependences, priority, detach);
}

/* Archer orders nothing at the start and end of a league, so teams would seem to race with the code around them. */
enum { MOST_SHARED = 64 };
#define EIGHT(a, k) a[k], a[k + 1], a[k + 2], a[k + 3], a[k + 4], a[k + 5], a[k + 6], a[k + 7]
#define ALL(a) EIGHT(a, 0), EIGHT(a, 8), EIGHT(a, 16), EIGHT(a, 24), EIGHT(a, 32), EIGHT(a, 40), EIGHT(a, 48), EIGHT(a, 56)

typedef void (*outlined)(int *, int *, ...);
struct league { outlined body; void *shared[MOST_SHARED]; char began, ended; };
void __tsan_acquire(void *), __tsan_release(void *);

static void run_team(int *thread, int *bound, struct league *league) {
  __tsan_acquire(&league->began);
  league->body(thread, bound, ALL(league->shared));
  __tsan_release(&league->ended);
}

void __kmpc_fork_teams(void *place, int count, outlined body, ...) {
  static __typeof__(__kmpc_fork_teams) *real;
  struct league league = {body};
  va_list shared;
  if (!real) real = dlsym(RTLD_NEXT, "__kmpc_fork_teams");
  if (count > MOST_SHARED) __builtin_trap();
  va_start(shared, body);
  for (int k = 0; k < count; k++) league.shared[k] = va_arg(shared, void *);
  va_end(shared);
  __tsan_release(&league.began);
  real(place, 1, (outlined)run_team, &league);
  __tsan_acquire(&league.ended);
}
