/* Compares a candidate with the original from the same state, by forking at a region's entry.
 *
 * The program forks one examiner for its inputs as they are and one for perturbed inputs. An examiner keeps that
 * state and forks runners, which return into the region, run one variant, and publish their memory when they leave.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap.h"
#include "memory.h"

enum { SAMPLES = 6, FILES = 256 };
static const double ALL_THREAD_COUNTS_SECONDS = 0.25, PATIENCE = 4;

void omp_set_num_threads(int) __attribute__((weak));
void omp_set_max_active_levels(int) __attribute__((weak));

PW_STATE static struct pw_image *publishing; /* set in a runner */
PW_STATE static struct pw_region *examined;
PW_STATE static pid_t examiners[2];
PW_STATE static double started;
PW_STATE static struct pw_table *table_at_fork;

static pid_t fork_bound(void) {
  pid_t child = fork();
  if (!child) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return child;
}

static int wait_for(pid_t child) {
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0 && kill(child, 0) == 0) continue;
  return status;
}

static size_t table_size(void) { return sizeof *pw_table + pw_table->count * sizeof *pw_table->regions; }

/* Gives this process a table of its own, since the program goes on counting. Returns where `evidence` now is. */
static struct pw_evidence *detach_table(struct pw_evidence *evidence) {
  size_t size = table_size();
  char *shared = mremap(pw_table, 0, size, MREMAP_MAYMOVE);
  if (shared == MAP_FAILED) _exit(0);
  mmap(pw_table, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  memcpy(pw_table, table_at_fork, size);
  pw_table->stop_early = 0;
  return (struct pw_evidence *)(shared + ((char *)evidence - (char *)pw_table));
}

/* Returns 0 in the runner. */
static pid_t start_runner(struct pw_image *image, int threads, double limit) {
  pid_t child = fork_bound();
  if (child) return child;
  publishing = image;
  if (threads && omp_set_num_threads) omp_set_num_threads(threads), omp_set_max_active_levels(1);
  signal(SIGALRM, SIG_DFL);
  alarm(limit);
  started = pw_now();
  return 0;
}

static void note_finding(struct pw_evidence *evidence, enum pw_finding finding, int threads) {
  evidence->finding = finding, evidence->entry = examined->entries, evidence->threads = threads;
}

/* Returns the variant to run in a runner; the examiner itself never returns. */
static int examine(struct pw_region *region, struct pw_evidence *evidence, int perturbed, char *frames) {
  evidence = detach_table(evidence);
  int null = open("/dev/null", O_RDWR);
  for (int file = 0; file < FILES; file++)
    if (fcntl(file, F_GETFD) >= 0) dup2(null, file);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  signal(SIGCHLD, SIG_DFL);
  pw_heap_freeze();
  pw_memory_survey(frames);
  if (perturbed) pw_memory_perturb();

  struct pw_image *expected, *samples[SAMPLES];
  int sample_count = 0, calibrations = 0, attempts = 0;
  int64_t changed, traces = -1;
  pid_t runner;
  do {
    expected = pw_image_new();
    if (!(runner = start_runner(expected, 0, perturbed ? 3 + 10 * region->entry_seconds : 0))) return PW_ORIGINAL;
    wait_for(runner);
    if (!expected->complete) _exit(0);
    changed = pw_image_changed_bytes(expected);
  } while (!changed && perturbed && !attempts++ && pw_memory_fill_rewritten_zeros(expected));
  double limit = 10 + 10 * expected->seconds;

  /* A long region gets one thread count for each kind of input, a short one all of them. */
  for (int t = 0; t < PW_THREAD_COUNTS && pw_table->threads[t]; t++) {
    if (expected->seconds > ALL_THREAD_COUNTS_SECONDS && region->perturb && t != perturbed) continue;
    if (expected->seconds > ALL_THREAD_COUNTS_SECONDS && t > 1) continue;
    int threads = pw_table->threads[t];
    struct pw_image *actual = pw_image_new();
    if (!(runner = start_runner(actual, threads, limit))) return region->examine;
    int status = wait_for(runner);
    if (!actual->complete) {
      int late = WIFSIGNALED(status) && (WTERMSIG(status) == SIGALRM || WTERMSIG(status) == SIGKILL);
      note_finding(evidence, late || runner < 0 ? PW_TIMED_OUT : PW_CRASHED, threads);
      _exit(0);
    }
    int reals = region->reorders ? region->reals : 0;
    enum pw_finding finding;
    /* Calibrate only as far as needed, by sums rounded at random and by noise in the inputs' last bits. */
    while ((finding = pw_image_compare(expected, actual, reals, samples, sample_count, evidence)) && reals &&
           calibrations < SAMPLES) {
      int cheap_first = expected->seconds > ALL_THREAD_COUNTS_SECONDS;
      int shaken = region->shaken && calibrations >= cheap_first;
      int noisy = !shaken || calibrations >= 2;
      calibrations++;
      samples[sample_count] = pw_image_new();
      if (!(runner = start_runner(samples[sample_count], 0, 4 * limit))) {
        pw_random_state = pw_mix(calibrations);
        if (noisy) pw_memory_shake_last_bits(reals, pw_random_state);
        return shaken ? region->shaken : PW_ORIGINAL;
      }
      wait_for(runner);
      sample_count += samples[sample_count]->complete;
      if (expected->seconds > 2 * ALL_THREAD_COUNTS_SECONDS && calibrations == 3) calibrations = SAMPLES;
    }
    if (finding) {
      note_finding(evidence, finding, threads);
      _exit(0);
    }
    traces &= actual->traces;
    pw_image_free(actual);
  }
  evidence->compared++;
  evidence->changed_bytes += changed;
  /* An entry at which the original changes nothing would pass with the region removed: it shows no coverage. */
  if (changed) evidence->traces |= traces;
  _exit(0);
}

static int is_single_threaded(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *task; tasks && (task = readdir(tasks));) count += task->d_name[0] != '.';
  if (tasks) closedir(tasks);
  return count == 1;
}

static int is_covered(const struct pw_region *region) {
  return (region->wanted_traces & ~(region->captured.traces | region->perturbed.traces)) == 0;
}

static void collect(struct pw_region *region) {
  wait_for(examiners[0]), wait_for(examiners[1]);
  examiners[0] = examiners[1] = 0;
  examined = 0;
  region->examining += pw_now() - started;
  int spent = region->examining > region->allowance * (is_covered(region) ? 1 : PATIENCE);
  if (region->captured.finding || region->perturbed.finding || (spent && (is_covered(region) || region->entries > 2)))
    region->done = 1;
}

static int is_last_wanted(const struct pw_region *region) {
  for (int i = 0; i < pw_table->count; i++)
    if (&pw_table->regions[i] != region && pw_table->regions[i].expected_entries && !pw_table->regions[i].done)
      return 0;
  return pw_table->stop_early;
}

static int enter(struct pw_region *region, void *frames) {
  /* Spread the allowance over the entries, but keep trying early ones until every change has run. */
  double share = (double)region->entries / (region->expected_entries ? region->expected_entries : 1);
  int due = region->examining <= region->allowance * share;
  due |= !is_covered(region) && (region->entries < 16 || region->examining <= PATIENCE * region->allowance * share);
  if (publishing || !due) return PW_ORIGINAL;
  if (!is_single_threaded()) {
    region->unforkable = region->done = 1;
    return PW_ORIGINAL;
  }
  if (examined) collect(examined);
  examined = region;
  if (!table_at_fork) table_at_fork = pw_reserve(table_size(), 0);
  memcpy(table_at_fork, pw_table, table_size());
  started = pw_now();
  for (int perturbed = 0; perturbed <= region->perturb; perturbed++)
    if (!(examiners[perturbed] = fork_bound()))
      return examine(region, perturbed ? &region->perturbed : &region->captured, perturbed, frames);
  if (is_last_wanted(region)) {
    collect(region);
    pw_finish_entry(region);
  }
  return PW_ORIGINAL;
}

int pw_snapshot_enter(struct pw_region *region, void *frames) {
  int variant = enter(region, frames);
  pw_memory_forget_notes();
  return variant;
}

void pw_note(int number, int role, const volatile void *start, size_t size) {
  if (!pw_is_serial() || publishing) return;
  const struct pw_region *region = &pw_table->regions[number];
  if (region->examine && !region->done && !region->active) pw_memory_note((char *)start, size, role);
}

void pw_note_(const int32_t *number, const int32_t *role, char *const *start, const size_t *size) {
  pw_note(*number, *role, *start, *size);
}

void pw_touch_(void *variable) { (void)variable; }

void pw_snapshot_leave(struct pw_region *region) {
  if (publishing && region == examined) {
    publishing->seconds = pw_now() - started;
    publishing->traces = region->traces;
    pw_image_capture(publishing);
    publishing->complete = 1;
    _exit(0);
  }
  if (!publishing && region == examined) collect(region);
}
