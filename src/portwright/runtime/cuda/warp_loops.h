// Shuffles and votes in a kernel that loops over its threads: one loop collects the operands, and the next reads them.
#pragma once

#include "lanes.h"
#include "thread_loops.h"

namespace pw {

template <class T> class Exchange {
 public:
  // CUDA leaves the value of an absent lane undefined; here it is zero.
  template <class Operand> PW_INLINE Exchange(const Block &block, const Operand &operand) {
    for (int rank = roster.sleeping ? 0 : roster.threads, end = (roster.threads + 31) & ~31; rank < end; rank++)
      values_.set(rank, T());
    block.for_each_thread([&](Thread thread) { values_.init(thread, operand(thread)); });
  }

  PW_INLINE T from(const Thread &t, int lane, int width = 32) const { return read(Shuffle::index, t, lane, width); }
  PW_INLINE T up(const Thread &t, unsigned by, int width = 32) const { return read(Shuffle::up, t, by, width); }
  PW_INLINE T down(const Thread &t, unsigned by, int width = 32) const { return read(Shuffle::down, t, by, width); }
  PW_INLINE T butterfly(const Thread &t, int bits, int width = 32) const { return read(Shuffle::butterfly, t, bits, width); }

  // The values of a tile's threads, combined pairwise in their order. The first thread to ask does the work.
  template <class Operation> PW_INLINE T reduce(const Thread &t, Operation operation, int width) const {
    int first = t.rank & -width, count = 0;
    if (first == reduced_tile_) return reduced_;
    T parts[32];
    for (int rank = first; rank < first + width && rank < roster.threads; rank++)
      if (!roster.asleep[rank]) parts[count++] = values_.at(rank);
    for (int step = 1; step < count; step *= 2)
      for (int n = 0; n + step < count; n += 2 * step) parts[n] = operation(parts[n], parts[n + step]);
    reduced_tile_ = first;
    return reduced_ = parts[0];
  }

 private:
  static_assert(sizeof(T) <= 256);

  PW_INLINE T read(Shuffle kind, const Thread &thread, unsigned operand, int width) const {
    return values_.at((thread.rank & ~31) + (shuffle_source(kind, thread.rank & 31, operand, width) & 31));
  }

  PerThread<T> values_;
  mutable int reduced_tile_ = -1;
  mutable T reduced_;
};

// CUDA has no shuffle for types narrower than int, so they are promoted.
template <class Operand, class T = std::invoke_result_t<Operand, Thread>>
Exchange(const Block &, const Operand &)
    -> Exchange<std::conditional_t<(std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) < sizeof(int), int, T>>;

class Votes {
 public:
  template <class Predicate> PW_INLINE Votes(const Block &block, const Predicate &predicate) {
    block.for_each_thread([&](Thread thread) {
      int vote = predicate(thread);
      present_[thread.rank / 32] |= 1u << thread.rank % 32;
      in_favour_[thread.rank / 32] |= unsigned(vote != 0) << thread.rank % 32;
    });
  }
  PW_INLINE explicit Votes(const Block &block) : Votes(block, [](Thread) { return 1; }) {}

  // Within the thread's warp.
  PW_INLINE unsigned active(const Thread &t) const { return present_[t.rank / 32]; }
  PW_INLINE unsigned ballot(const Thread &t, unsigned mask = ~0u) const { return in_favour_[t.rank / 32] & mask; }
  PW_INLINE int any(const Thread &t, unsigned mask = ~0u) const { return ballot(t, mask) != 0; }
  PW_INLINE int all(const Thread &t, unsigned mask = ~0u) const { return ballot(t, mask) == (active(t) & mask); }
  PW_INLINE unsigned ballot_of_tile(const Thread &t, unsigned lanes) const { return ballot(t, lanes) >> __builtin_ctz(lanes); }

  // Within the block.
  PW_INLINE int count() const { return total(in_favour_); }
  PW_INLINE int any() const { return count() != 0; }
  PW_INLINE int all() const { return count() == total(present_); }

 private:
  static constexpr int warps = most_threads / 32;

  static PW_INLINE int total(const unsigned (&lanes)[warps]) {
    int sum = 0;
    for (unsigned each : lanes) sum += __builtin_popcount(each);
    return sum;
  }

  unsigned present_[warps] = {}, in_favour_[warps] = {};
};

}  // namespace pw
