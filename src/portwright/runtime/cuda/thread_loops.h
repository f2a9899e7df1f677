// A kernel that begins with `pw::Block block;` is called once for each block, and loops over the threads itself.
// A barrier is the end of one such loop.
#pragma once

#include "language.h"

// A loop over threads is only vectorized once all that it calls is inlined.
#define PW_FLATTEN __attribute__((flatten, noinline))

#ifdef _OPENMP
#define PW_SIMD(clauses) _Pragma(#clauses)
#else
#define PW_SIMD(clauses)
#endif

namespace pw {

inline constexpr int most_threads = 1024;

// `simd`: the threads may run side by side in a vector.
// `guarded`: the body declares some values and then asks `selected` or `skipped`. That part runs ahead for all
// threads, so that the loop itself covers just those that pass, and holds no test.
// `across`: blocks share nothing, so neighbours along x swap work: each runs a few rows of them all, and so walks
// through memory in long lines. `Block::index` moves meanwhile.
enum : unsigned { simd = 1, guarded = 2, across = 4 };

struct Thread : uint3 {
  int rank;
  int *verdict;

  PW_INLINE bool selected(bool condition) const {
    if (verdict) *verdict = condition;
    return !verdict;
  }
  PW_INLINE bool skipped(bool condition) const { return !selected(!condition); }

  // For functions that read `threadIdx` themselves.
  PW_INLINE void publish() const { threadIdx = *this; }
};

// Which threads of the running block are awake. A thread sleeps while the others run code that it would skip.
struct Roster {
  // Awake threads `first` to `end` of the row that starts at `rank`.
  struct Run {
    short first, end, y, z, rank;
  };

  uint3 size;
  int threads, runs, depth, sleeping;
  bool stale;
  Run run[most_threads];
  // 0, or the depth of the `Divergence` that wakes the thread.
  short asleep[most_threads];

  __attribute__((noinline)) void list_runs() {
    short width = size.x, rank = 0;
    runs = 0;
    stale = false;
    for (short z = 0; z < short(size.z) && sleeping < threads; z++)
      for (short y = 0; y < short(size.y); y++, rank += width) {
        const short *row = asleep + rank;
        short left = width;
        if (sleeping)
          for (int x = 0; x < width; x++) left -= row[x] != 0;
        if (left == width) run[runs++] = {0, width, y, z, rank};
        else
          for (short first = 0, end; left; left -= end - first, first = end) {
            while (row[first]) first++;
            for (end = first; end < width && !row[end];) end++;
            run[runs++] = {first, end, y, z, rank};
          }
      }
  }

  // Wakes the threads at `level`, and puts those that were awake at `for_awake`.
  __attribute__((noinline)) void exchange(short level, short for_awake) {
    short now_sleeping = 0;
    for (int rank = 0, end = threads; rank < end; rank++) {
      short was = asleep[rank], now = was == level ? 0 : was ? was : for_awake;
      asleep[rank] = now;
      now_sleeping += now != 0;
    }
    stale |= for_awake || now_sleeping != sleeping;
    sleeping = now_sleeping;
  }

  PW_INLINE void put_to_sleep(int first, int end, int level) {
    for (int rank = first; rank < end; rank++) asleep[rank] = level;
    sleeping += end - first;
    stale |= end > first;
  }
};

inline thread_local Roster roster;

// One value for each thread of the block.
template <class T> class PerThread {
  using Value = std::remove_cv_t<T>;
  using Given = std::conditional_t<std::is_scalar_v<Value>, Value, const Value &>;
  struct Slot {
    Value value;
  };
  static_assert(std::is_trivially_destructible_v<Value>);
  // The padding keeps several arrays out of the same sets of the cache.
  struct OnStack {
    union {
      alignas(64) Slot slots[most_threads + 16];
    };
    PW_INLINE OnStack() {}
  };
  struct OnHeap {
    Slot *slots = static_cast<Slot *>(::operator new(roster.threads * sizeof(Slot), std::align_val_t(alignof(Slot))));
    ~OnHeap() { ::operator delete(slots, std::align_val_t(alignof(Slot))); }
  };
  std::conditional_t<sizeof(Slot) <= 256, OnStack, OnHeap> store_;

  template <class U> PW_INLINE void copy(const PerThread<U> &other) {
    if (roster.stale) roster.list_runs();
    for (int n = 0; n < roster.runs; n++) {
      Roster::Run run = roster.run[n];
      for (int rank = run.rank + run.first; rank < run.rank + run.end; rank++) set(rank, other.at(rank));
    }
  }

 public:
  PW_INLINE PerThread() {}
  PW_INLINE explicit PerThread(const Value &common) {
    for (int rank = 0, end = roster.threads; rank < end; rank++) set(rank, common);
  }
  PW_INLINE PerThread(const PerThread &other) { copy(other); }
  template <class U> PW_INLINE PerThread(const PerThread<U> &other) { copy(other); }

  PW_INLINE Value &operator[](const Thread &thread) { return store_.slots[thread.rank].value; }
  PW_INLINE const Value &operator[](const Thread &thread) const { return at(thread.rank); }
  PW_INLINE const Value &at(int rank) const { return store_.slots[rank].value; }

  PW_INLINE void set(int rank, Given value) {
    if constexpr (std::is_array_v<Value>) __builtin_memcpy((void *)&store_.slots[rank], &value, sizeof value);
    else if constexpr (std::is_scalar_v<Value>) store_.slots[rank].value = value;
    else new (&store_.slots[rank]) Slot{value};
  }

  // What a declaration does, with a value and without.
  PW_INLINE Value &init(const Thread &thread, Given value) { return set(thread.rank, value), (*this)[thread]; }
  template <size_t size> PW_INLINE Value &init_text(const Thread &thread, const char (&text)[size]) {
    static_assert(size <= sizeof(Value), "the string is too long for its array");
    __builtin_memcpy(__builtin_memset((*this)[thread], 0, sizeof(Value)), text, size);
    return (*this)[thread];
  }
  PW_INLINE Value &init(const Thread &thread) {
    if constexpr (!std::is_trivially_default_constructible_v<Slot>) new (&store_.slots[thread.rank]) Slot;
    return (*this)[thread];
  }
};

class Block {
 public:
  mutable uint3 index = blockIdx;
  const dim3 size = blockDim, grid = gridDim;

  PW_INLINE Block() {
    ran_whole_block = true;
    if (roster.size.x != size.x || roster.size.y != size.y || roster.size.z != size.z) {
      roster.size = size;
      roster.threads = size.x * size.y * size.z;
      roster.stale = true;
    }
  }

  PW_INLINE bool idle() const { return roster.sleeping == roster.threads; }
  PW_INLINE bool busy() const { return !idle(); }

  // With a `level`, threads that fail the guard go to sleep.
  template <unsigned how = 0, class Body> PW_INLINE void for_each_thread(const Body &body, int level = 0) const {
    if (roster.stale) roster.list_runs();
    if constexpr (how & across) {
      unsigned rows = roster.runs, own = index.x % rows, first = index.x - own;
      unsigned blocks = grid.x - first < rows ? grid.x - first : rows;
      for (unsigned n = own * rows / blocks, end = (own + 1) * rows / blocks; n < end; n++)
        for (index.x = first; index.x < first + blocks; index.x++) run_row<how>(body, roster.run[n], level);
    } else {
      for (int n = 0, runs = roster.runs; n < runs; n++) run_row<how>(body, roster.run[n], level);
    }
    // Like a barrier, this lets the program use shared memory as another type afterwards.
    asm volatile("" ::: "memory");
  }

  // The value of an expression in each thread.
  template <class Expression> PW_INLINE auto values(const Expression &expression) const {
    PerThread<decltype(expression(Thread()))> result;
    for_each_thread([&](Thread thread) { result.init(thread, expression(thread)); });
    return result;
  }

 private:
  static PW_INLINE int checked(int x) {
    if (x < 0 || x > most_threads) __builtin_unreachable();
    return x;
  }

  static PW_INLINE Thread thread(Roster::Run run, int x, int *verdict = nullptr) {
    return {{unsigned(x), unsigned(run.y), unsigned(run.z)}, run.rank + x, verdict};
  }

  // Each thread gets its own copy of the arguments that the body captures by value.
  template <class Body> static PW_INLINE void call(Body body, Roster::Run run, int x) { body(thread(run, x)); }

  template <class Body> static PW_INLINE int passes(Body body, Roster::Run run, int x) {
    int verdict = 0;
    body(thread(run, x, &verdict));
    return verdict;
  }

  template <unsigned how, class Body> PW_INLINE void run_row(const Body &body, const Roster::Run run, int level) const {
    if constexpr (how & guarded) {
      int passed = 0, first = run.first;
      for (int x = checked(run.first), end = checked(run.end); x < end; x++) passed += passes(body, run, x);
      for (int end; passed; passed -= end - first, first = end) {
        int skipped = first;
        end = run.end;
        if (passed < end - first) {
          while (!passes(body, run, first)) first++;
          for (end = first + 1; end < first + passed && passes(body, run, end);) end++;
          if (level) roster.put_to_sleep(run.rank + skipped, run.rank + first, level);
        }
        loop<how>(body, run, first, end);
      }
      if (level) roster.put_to_sleep(run.rank + first, run.rank + run.end, level);
    } else {
      loop<how>(body, run, run.first, run.end);
    }
  }

  template <unsigned how, class Body> PW_INLINE void loop(const Body &body, Roster::Run run, int first, int end) const {
    first = checked(first), end = checked(end);
    if constexpr (how & simd) {
      // Once the compiler knows that `blockIdx.x * blockDim.x + threadIdx.x` cannot wrap round, it sees
      // consecutive addresses.
      if (__builtin_expect(index.x * size.x < 1u << 30, 1)) {
        PW_SIMD(omp simd)
        for (int x = first; x < end; x++) call(body, run, x);
        return;
      }
    }
    for (int x = first; x < end; x++) call(body, run, x);
  }
};

// A branch, loop or function that threads leave at different times. Those that left sleep until its end.
class Divergence {
 public:
  PW_INLINE explicit Divergence(const Block &block) : block_(block), level_(++roster.depth) {}
  Divergence(const Divergence &) = delete;

  PW_INLINE ~Divergence() {
    roster.depth--;
    if (roster.sleeping) roster.exchange(level_, 0);
  }

  PW_INLINE void leave(const Thread &thread) const { roster.put_to_sleep(thread.rank, thread.rank + 1, level_); }

  // Threads for which the condition is false leave. Returns whether any stay.
  template <class Condition> PW_INLINE bool keep(const Condition &condition) const {
    int left = 0;
    short *asleep = roster.asleep;
    block_.for_each_thread([&](Thread thread) {
      bool stays = condition(thread) ? true : false;
      asleep[thread.rank] = stays ? 0 : level_;
      left += !stays;
    });
    roster.sleeping += left;
    roster.stale |= left > 0;
    return block_.busy();
  }

  // For `else`: those that left come back, and the others leave.
  PW_INLINE bool swap() const { return roster.exchange(level_, level_), block_.busy(); }

  // Threads that fail the guard leave.
  template <unsigned how, class Body> PW_INLINE void for_each_thread(const Body &body) const {
    block_.for_each_thread<how>(body, level_);
  }

 private:
  const Block &block_;
  const int level_;
};

}  // namespace pw
