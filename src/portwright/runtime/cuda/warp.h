// Shuffles, votes, matches and reductions among the lanes of a warp.
#pragma once

#include "block.h"
#include "lanes.h"

namespace pw {

template <class Visit> PW_INLINE void for_lanes(unsigned members, Visit visit) {
  for (; members; members &= members - 1) visit(__builtin_ctz(members));
}

// The emulator must not take these for the program's own accesses.
#ifdef PW_EMULATOR
void combine_shuffle(Lanes &, unsigned), combine_ballot(Lanes &, unsigned), combine_match(Lanes &, unsigned);
#endif
#if !defined(PW_EMULATOR) || defined(PW_EMULATOR_LIBRARY)
// CUDA leaves the value of an absent lane undefined.
PW_SCHEDULER void combine_shuffle(Lanes &lanes, unsigned members) {
  for_lanes(members, [&](int l) { lanes.result[l] = members >> lanes.source[l] & 1 ? lanes.value[lanes.source[l]] : 0; });
}

// The lanes that voted for, and above them all that voted.
PW_SCHEDULER void combine_ballot(Lanes &lanes, unsigned members) {
  uint64_t votes = uint64_t(members) << 32;
  for_lanes(members, [&](int l) { votes |= lanes.value[l] << l; });
  for_lanes(members, [&](int l) { lanes.result[l] = votes; });
}

PW_SCHEDULER void combine_match(Lanes &lanes, unsigned members) {
  for_lanes(members, [&](int l) {
    lanes.result[l] = uint64_t(members) << 32;
    for_lanes(members, [&](int other) { lanes.result[l] |= uint64_t(lanes.value[other] == lanes.value[l]) << other; });
  });
}
#endif

template <class T> PW_INLINE T read_lane(unsigned mask, T value, int source, Site site) {
  uint64_t words[(sizeof(T) + 7) / 8] = {};
  __builtin_memcpy(words, &value, sizeof value);
  for (uint64_t &word : words) word = exchange(mask, word, source, combine_shuffle, site);
  __builtin_memcpy(static_cast<void *>(&value), words, sizeof value);
  return value;
}

// CUDA has no shuffle for types narrower than int, so they are promoted.
template <class T>
using Shuffled = std::conditional_t<(std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) < sizeof(int), int, T>;

template <class T> PW_INLINE Shuffled<T> shuffle(Shuffle kind, unsigned mask, T value, unsigned operand, int width, Site site) {
  return read_lane(mask, Shuffled<T>(value), shuffle_source(kind, lane(), operand, width) & 31, site);
}

PW_INLINE uint64_t ballot(unsigned mask, bool vote, Site site) { return exchange(mask, vote, 0, combine_ballot, site); }

template <class T> PW_INLINE uint64_t match(unsigned mask, T value, Site site) {
  static_assert(sizeof value <= 8);
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return exchange(mask, word, 0, combine_match, site);
}

PW_INLINE bool unanimous(uint64_t votes) { return unsigned(votes) == votes >> 32; }

// Every lane gets the same value: that of all the lanes, combined pairwise in their order.
template <class T, class Operation> T reduce_lanes(unsigned mask, T value, Operation operation, Site site) {
  unsigned members = ballot(mask, true, site), later = members >> lane();
  int rank = __builtin_popcount(members) - __builtin_popcount(later);
  for (int step = 1; step < __builtin_popcount(members); step *= 2) {
    unsigned rest = later;
    for (int n = 0; n < step; n++) rest &= rest - 1;
    T other = read_lane(members, value, lane() + (rest ? __builtin_ctz(rest) : 0), site);
    if (rest && rank % (2 * step) == 0) value = operation(value, other);
  }
  return read_lane(members, value, __builtin_ctz(members), site);
}

}  // namespace pw

PW_INLINE void __syncwarp(unsigned mask = ~0u, pw::Site site = {}) { pw::exchange(mask, 0, 0, nullptr, site); }
PW_INLINE unsigned __activemask(pw::Site site = {}) { return pw::converge(site.line); }

// The forms without a mask, from before CUDA 9, act on the lanes that reach them together.
#define PW_SHUFFLE(name, kind, Operand)                                                            \
  template <class T> PW_INLINE auto name##_sync(unsigned mask, T value, Operand operand, int width = 32, pw::Site site = {}) { \
    return pw::shuffle(pw::Shuffle::kind, mask, value, operand, width, site);                      \
  }                                                                                                \
  template <class T> PW_INLINE auto name(T value, Operand operand, int width = 32, pw::Site site = {}) { \
    return name##_sync(__activemask(site), value, operand, width, site);                           \
  }

PW_SHUFFLE(__shfl, index, int)
PW_SHUFFLE(__shfl_up, up, unsigned)
PW_SHUFFLE(__shfl_down, down, unsigned)
PW_SHUFFLE(__shfl_xor, butterfly, int)

#undef PW_SHUFFLE

PW_INLINE unsigned __ballot_sync(unsigned mask, int vote, pw::Site site = {}) { return pw::ballot(mask, vote, site); }
PW_INLINE int __any_sync(unsigned mask, int vote, pw::Site site = {}) { return __ballot_sync(mask, vote, site) != 0; }
PW_INLINE int __all_sync(unsigned mask, int vote, pw::Site site = {}) { return __ballot_sync(mask, !vote, site) == 0; }
PW_INLINE unsigned __ballot(int vote, pw::Site site = {}) { return __ballot_sync(__activemask(site), vote, site); }
PW_INLINE int __any(int vote, pw::Site site = {}) { return __any_sync(__activemask(site), vote, site); }
PW_INLINE int __all(int vote, pw::Site site = {}) { return __all_sync(__activemask(site), vote, site); }

PW_INLINE int __uni_sync(unsigned mask, int vote, pw::Site site = {}) {
  return pw::unanimous(pw::match(mask, vote != 0, site));
}

template <class T> PW_INLINE unsigned __match_any_sync(unsigned mask, T value, pw::Site site = {}) {
  return pw::match(mask, value, site);
}

template <class T> PW_INLINE unsigned __match_all_sync(unsigned mask, T value, int *same, pw::Site site = {}) {
  *same = pw::unanimous(pw::match(mask, value, site));
  return *same ? mask : 0;
}

#define PW_REDUCE(name, T, result)                                                                 \
  inline T __reduce_##name##_sync(unsigned mask, T value, pw::Site site = {}) {                    \
    return pw::reduce_lanes(mask, value, [](T a, T b) -> T { return result; }, site);              \
  }

PW_REDUCE(add, int, unsigned(a) + unsigned(b))
PW_REDUCE(min, int, a < b ? a : b)
PW_REDUCE(max, int, a < b ? b : a)
PW_REDUCE(add, unsigned, a + b)
PW_REDUCE(min, unsigned, a < b ? a : b)
PW_REDUCE(max, unsigned, a < b ? b : a)
PW_REDUCE(and, unsigned, a & b)
PW_REDUCE(or, unsigned, a | b)
PW_REDUCE(xor, unsigned, a ^ b)

#undef PW_REDUCE
