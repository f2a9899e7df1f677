// The host's calls that allocate, declare and copy the device's memory.
#pragma once

#include "checker.h"

namespace pw::emulator {

static uint64_t bytes_to_device, bytes_to_host;

static void add_in_host_memory(uintptr_t start, size_t bytes, const Text &name, bool host_may_use) {
  DeviceLock lock;
  checker().spaces.in_host_memory[start] = {start, bytes, name, false, host_may_use};
  if (!checker().report.image.holds(start)) return;
  Range &all = checker().variables;
  uintptr_t first = all.bytes ? std::min(all.start, start) : start;
  all = {first, std::max(all.start + all.bytes, start + bytes) - first};
}

void *shared_variable(size_t bytes, const char *name) { return checker().spaces.add_shared(bytes, format("shared `%s`", name)); }

bool device_variable(const volatile void *address, size_t bytes, const char *name, bool managed) {
  add_in_host_memory(uintptr_t(address), bytes, format("`%s`", name), managed);
  return true;
}

static bool is_on_device(const void *pointer) { return pw::is_on_device(allocation_from(pointer)); }

template <class Change> static void with_queues(Change change) {
  if (!checker().checking) return;
  DeviceLock lock;
  change(checker().queues);
}

// Ordinary host memory is copied before the call returns, so only the other end stays in use.
static void enqueue_copy(void *to, const void *from, size_t bytes, bool changes_target, CUstream_st *stream) {
  Checker &check = checker();
  if (!check.checking) return;
  auto in_use = [&](const void *end) { return Range{uintptr_t(end), end && allocation_from(end).bytes ? bytes : 0}; };
  Work &work = check.queues.enqueue(stream);
  work.written = in_use(to), work.read = in_use(from);
  backtrace(work.calls, 8);
  if (!check.queues.concurrent.empty()) {
    uintptr_t route = Report::route();
    if (changes_target) check.check_finished(check.queues.concurrent, work.written, true, route, "a copy");
    check.check_finished(check.queues.concurrent, work.read, false, route, "a copy");
  }
  if (!work.written.bytes) check.queues.await_stream(stream);
}

}  // namespace pw::emulator

namespace pw::hooks {
using namespace emulator;

void event_recorded(void *event, CUstream_st *stream) { with_queues([=](Queues &all) { all.record(event, stream); }); }
void stream_follows(CUstream_st *stream, void *event) { with_queues([=](Queues &all) { all.follow(stream, event); }); }
void await_stream(CUstream_st *stream) { with_queues([=](Queues &all) { all.await_stream(stream); }); }
void await_event(void *event) { with_queues([=](Queues &all) { all.await_event(event); }); }
void await_device() { with_queues([](Queues &all) { all.await_all(); }); }

// Allocating and freeing may wait for the device, and programs rely on it.
void *allocate(size_t bytes, Memory kind) {
  await_device();
  DeviceLock lock;
  return checker().spaces.allocate(bytes, kind);
}

void release(void *start, size_t bytes) {
  await_device();
  DeviceLock lock;
  checker().spaces.release(uintptr_t(start), bytes);
}

void map_host(void *start, size_t bytes, bool mapped) {
  if (mapped) return add_in_host_memory(uintptr_t(start), bytes, "registered memory", true);
  DeviceLock lock;
  checker().spaces.in_host_memory.erase(uintptr_t(start));
}

void copy(void *to, const void *from, size_t bytes, CUstream_st *stream) {
  DeviceLock lock;
  Spaces &spaces = checker().spaces;
  bool to_device = emulator::is_on_device(to), from_device = emulator::is_on_device(from);
  if (to_device != from_device) (to_device ? bytes_to_device : bytes_to_host) += bytes;
  enqueue_copy(to, from, bytes, spaces.states && memcmp(to, from, bytes) != 0, stream);
  memmove(to, from, bytes);
  if (!spaces.states || !spaces.is_device_only(uintptr_t(to))) return;
  uint8_t *states = spaces.states - spaces.base;
  if (spaces.is_device_only(uintptr_t(from))) memmove(states + uintptr_t(to), states + uintptr_t(from), bytes);
  else spaces.mark(uintptr_t(to), bytes, written);
}

void fill(void *to, int value, size_t bytes, CUstream_st *stream) {
  DeviceLock lock;
  enqueue_copy(to, nullptr, bytes, true, stream);
  memset(to, value, bytes);
  checker().spaces.mark(uintptr_t(to), bytes, written);
}

void misuse(Misuse kind, const char *what) {
  static constexpr struct { const char *code, *before, *after; } wordings[] = {
      {"bad-launch", "", ""},
      {"out-of-bounds", "the ", " is shorter than the bytes asked for, so the call fails"},
      {"out-of-bounds", "the ", " is a null pointer, so the call fails"},
      {"host-pointer-on-device", "the ", " is not live device memory, so the call fails"},
      {"device-pointer-on-host", "the ", " is device memory, but the direction given says that it is the host's"},
      {"bad-free", "", " is given a pointer that it did not allocate, or has already freed"},
  };
  DeviceLock lock;
  auto [code, before, after] = wordings[int(kind)];
  Report &report = checker().report;
  if (report.is_new(code, Report::route())) report.fault(code, Text(before) + what + after, report.here());
}

}  // namespace pw::hooks
