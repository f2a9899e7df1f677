// Cooperative groups: a block, its tiles of up to a warp, and the lanes that run together.
#pragma once

#include "barriers.h"
#include "warp.h"

namespace cooperative_groups {

// A whole block, or some lanes of one warp.
class thread_group {
 public:
  constexpr explicit thread_group(unsigned lanes = 0) : lanes_(lanes) {}

  void sync(pw::Site site = {}) const { lanes_ ? __syncwarp(lanes_, site) : __syncthreads(site); }
  unsigned thread_rank() const { return lanes_ ? __builtin_popcount(lanes_ & ((1u << pw::lane()) - 1)) : pw::thread_rank(); }
  unsigned size() const { return lanes_ ? __builtin_popcount(lanes_) : blockDim.x * blockDim.y * blockDim.z; }
  unsigned num_threads() const { return size(); }
  unsigned lanes() const { return lanes_; }

 private:
  unsigned lanes_;
};

struct thread_block : thread_group {
  static void sync(pw::Site site = {}) { __syncthreads(site); }
  static unsigned thread_rank() { return pw::thread_rank(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

// It has no `sync`, which would need every block to be running at once.
struct grid_group {
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z); }
  static unsigned long long thread_rank() { return block_rank() * thread_group().size() + pw::thread_rank(); }
  static unsigned long long size() { return num_blocks() * thread_group().size(); }
  static unsigned long long num_threads() { return size(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
};

// Ranks, and the bits of a ballot, count the group's own lanes.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(unsigned lanes, unsigned rank = 0, unsigned count = 1)
      : thread_group(lanes), rank_(rank), count_(count) {}

  unsigned meta_group_rank() const { return rank_; }
  unsigned meta_group_size() const { return count_; }

  template <class T> T shfl(T value, unsigned rank, pw::Site site = {}) const {
    return pw::read_lane(lanes(), value, lane_of(rank % size()), site);
  }
  template <class T> T shfl_up(T value, unsigned delta, pw::Site site = {}) const {
    return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0), site);
  }
  template <class T> T shfl_down(T value, unsigned delta, pw::Site site = {}) const {
    return shfl(value, thread_rank() + (delta < size() - thread_rank() ? delta : 0), site);
  }
  int any(int vote, pw::Site site = {}) const { return __any_sync(lanes(), vote, site); }
  int all(int vote, pw::Site site = {}) const { return __all_sync(lanes(), vote, site); }
  unsigned ballot(int vote, pw::Site site = {}) const { return ranks_of(__ballot_sync(lanes(), vote, site)); }
  template <class T> unsigned match_any(T value, pw::Site site = {}) const {
    return ranks_of(__match_any_sync(lanes(), value, site));
  }
  template <class T> unsigned match_all(T value, int &same, pw::Site site = {}) const {
    return ranks_of(__match_all_sync(lanes(), value, &same, site));
  }

 private:
  int lane_of(unsigned rank) const {
    unsigned rest = lanes();
    for (; rank; rank--) rest &= rest - 1;
    return __builtin_ctz(rest);
  }

  unsigned ranks_of(unsigned chosen) const {
    unsigned ranks = 0, rank = 0;
    pw::for_lanes(lanes(), [&](int lane) { ranks |= (chosen >> lane & 1) << rank++; });
    return ranks;
  }

  unsigned rank_, count_;
};

template <unsigned Size, class Parent = void> struct thread_block_tile : coalesced_group {
  static_assert(Size && Size <= 32 && (Size & (Size - 1)) == 0, "a tile has 1, 2, 4, 8, 16 or 32 threads");

  thread_block_tile(unsigned rank, unsigned count) : coalesced_group(~0u >> (32 - Size) << (pw::lane() & -Size), rank, count) {}
  template <class Other> thread_block_tile(const thread_block_tile<Size, Other> &other) : coalesced_group(other) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static unsigned thread_rank() { return pw::lane() % Size; }

  template <class T> T shfl(T value, int rank, pw::Site site = {}) const { return T(__shfl_sync(lanes(), value, rank, Size, site)); }
  template <class T> T shfl_up(T value, unsigned n, pw::Site site = {}) const { return T(__shfl_up_sync(lanes(), value, n, Size, site)); }
  template <class T> T shfl_down(T value, unsigned n, pw::Site site = {}) const { return T(__shfl_down_sync(lanes(), value, n, Size, site)); }
  template <class T> T shfl_xor(T value, unsigned n, pw::Site site = {}) const { return T(__shfl_xor_sync(lanes(), value, n, Size, site)); }
};

inline thread_block this_thread_block() { return thread_block(); }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return {0, 1}; }
inline coalesced_group coalesced_threads(pw::Site site = {}) { return coalesced_group(__activemask(site)); }

template <unsigned Size, class Parent> thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  return {parent.thread_rank() / Size, (parent.size() + Size - 1) / Size};
}

inline coalesced_group tiled_partition(const thread_group &parent, unsigned size) {
  if (!size || size > 32 || (size & (size - 1))) pw::fatal("a tile has 1, 2, 4, 8, 16 or 32 threads");
  unsigned lanes = 0, rank = parent.lanes() ? 0 : pw::thread_rank() & ~31u, own = parent.thread_rank() / size;
  pw::for_lanes(parent.lanes() ? parent.lanes() : ~0u, [&](int lane) { lanes |= unsigned(rank++ / size == own) << lane; });
  return coalesced_group(lanes, own, (parent.size() + size - 1) / size);
}

template <class Label> coalesced_group labeled_partition(const coalesced_group &parent, Label label, pw::Site site = {}) {
  return coalesced_group(__match_any_sync(parent.lanes(), label, site));
}

inline coalesced_group binary_partition(const coalesced_group &parent, bool label, pw::Site site = {}) {
  return labeled_partition(parent, label, site);
}

template <class Group> void sync(const Group &group, pw::Site site = {}) { group.sync(site); }
template <class Group> auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> auto group_size(const Group &group) { return group.size(); }

template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };

template <class T, class Operation> auto reduce(const coalesced_group &group, T value, Operation operation, pw::Site site = {}) {
  return pw::reduce_lanes<decltype(operation(value, value))>(group.lanes(), value, operation, site);
}

template <class T, class Operation = plus<T>>
T inclusive_scan(const coalesced_group &group, T value, Operation operation = {}, pw::Site site = {}) {
  for (unsigned step = 1; step < group.size(); step *= 2) {
    T earlier = group.shfl_up(value, step, site);
    if (group.thread_rank() >= step) value = operation(earlier, value);
  }
  return value;
}

template <class T, class Operation = plus<T>>
T exclusive_scan(const coalesced_group &group, T value, Operation operation = {}, pw::Site site = {}) {
  T earlier = group.shfl_up(inclusive_scan(group, value, operation, site), 1, site);
  return group.thread_rank() ? earlier : T();
}

}  // namespace cooperative_groups
