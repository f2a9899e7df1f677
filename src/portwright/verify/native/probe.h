/* The table that a probe build shares with the verifier: a mapped file, so it survives a crash.
 * verify/table.py mirrors this layout; every field is 8 bytes. */
#ifndef PW_PROBE_H
#define PW_PROBE_H

#include <stddef.h>
#include <stdint.h>

enum { PW_SKIP = -1, PW_ORIGINAL = 0, PW_THREAD_COUNTS = 4, PW_OUTERS = 4 };
enum { PW_REAL32 = 1, PW_REAL64 = 2, PW_REAL_WIDE = 4 };
enum pw_finding { PW_NONE, PW_DIFFERS, PW_CRASHED, PW_UNSTABLE, PW_TIMED_OUT };

struct pw_evidence {
  int64_t compared, changed_bytes, traces;
  int64_t finding, entry, threads, block_bytes, offset, width;
  uint64_t expected, actual;
  double tolerance, deviation;
};

struct pw_region {
  /* Orders. `variant` runs until `limit` seconds are spent in the region, then `fallback`. */
  int64_t variant, fallback, expected_entries;
  double limit;
  int64_t examine, shaken, reorders, reals, perturb, wanted_traces;
  double allowance, entry_seconds;
  /* Results. */
  int64_t entries, timed_entries, nested_entries, active, cut, done, traces, unforkable;
  int64_t outers[PW_OUTERS];
  double seconds, examining;
  /* `weighed` entries took `weighed_seconds` and touched `weighed_bytes`. */
  int64_t operations, weighed;
  double weighed_seconds, weighed_bytes;
  struct pw_evidence captured, perturbed;
};

struct pw_table {
  int64_t count, stop_early, seed, stopped, raced;
  int64_t threads[PW_THREAD_COUNTS];
  struct pw_region regions[];
};

extern struct pw_table *pw_table;
double pw_now(void);
int pw_is_serial(void);
void pw_finish_entry(struct pw_region *region);

/* Present only in builds that link snapshot.c. */
int pw_snapshot_enter(struct pw_region *region, void *frame) __attribute__((weak));
void pw_snapshot_leave(struct pw_region *region) __attribute__((weak));

/* Present only in builds that link traffic.c. The first is negative where the system does not tell. */
double pw_traffic_begin(void) __attribute__((weak));
double pw_traffic_since(double begun) __attribute__((weak));

/* State of the runtime, which the comparison of memory passes over. */
#define PW_STATE __attribute__((section("pw_state")))
extern uint64_t pw_random_state;

static inline uint64_t pw_mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
  x = (x ^ x >> 27) * 0x94d049bb133111ebu;
  return x ^ x >> 31;
}

#endif
