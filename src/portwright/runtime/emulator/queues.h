// The emulator does a stream's work at once. This remembers which of it a GPU might not have finished yet.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

namespace pw::emulator {

struct Range {
  uintptr_t start = 0, bytes = 0;
  bool holds(uintptr_t address) const { return address - start < bytes; }
  bool meets(Range other) const { return bytes && other.bytes && (holds(other.start) || other.holds(start)); }
};

// A kernel is known by the times of its accesses, and a copy by its two ends.
struct Work {
  const void *stream;
  uint64_t number;
  uint32_t start = 0, end = 0;
  Range written, read;
  void *calls[8] = {};

  bool made(uint32_t time) const { return time - start < end - start; }
};

class Queues {
 public:
  // What the host has not waited for, and the part of it that the newest work does not follow.
  std::deque<Work> pending;
  std::vector<Work> concurrent;

  Work &enqueue(const CUstream_st *stream) {
    Clock &clock = entered(stream);
    concurrent.clear();
    for (const Work &work : pending)
      if (clock[work.stream] < work.number) concurrent.push_back(work);
    if (pending.size() == most_pending) pending.pop_front();
    return pending.emplace_back(Work{stream, clock[stream] = ++count_});
  }

  void record(const void *event, const CUstream_st *stream) { events_[event] = entered(stream); }
  void follow(const CUstream_st *stream, const void *event) {
    join(streams_[stream], events_[event]);
    entered(stream);
  }

  void await_stream(const CUstream_st *stream) { await(entered(stream)); }
  void await_event(const void *event) { await(events_[event]); }

  void await_all() {
    pending.clear();
    streams_.clear();
    events_.clear();
    blocking_.clear();
  }

 private:
  static constexpr size_t most_pending = 32;
  // For each stream, the number of its latest work that is known to come first.
  using Clock = std::map<const void *, uint64_t>;

  static void join(Clock &clock, const Clock &other) {
    for (auto [stream, number] : other) clock[stream] = std::max(clock[stream], number);
  }

  // The default stream and the blocking streams wait for each other.
  Clock &entered(const CUstream_st *stream) {
    Clock &clock = streams_[stream];
    if (stream && (stream->flags & cudaStreamNonBlocking)) return clock;
    if (stream) join(clock, streams_[nullptr]);
    if (stream) join(blocking_, clock), blocking_[stream] = count_ + 1;
    else join(clock, blocking_);
    return clock;
  }

  void await(Clock &clock) {
    auto is_done = [&](const Work &work) { return clock[work.stream] >= work.number; };
    pending.erase(std::remove_if(pending.begin(), pending.end(), is_done), pending.end());
  }

  uint64_t count_ = 0;
  std::map<const void *, Clock> streams_, events_;
  Clock blocking_;
};

}  // namespace pw::emulator
