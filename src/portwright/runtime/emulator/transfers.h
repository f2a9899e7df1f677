// The host's calls that allocate, declare and copy the device's memory.
#pragma once

#include "checker.h"

namespace pw::emulator {

static uint64_t bytes_to_device, bytes_to_host;

static void add_in_host_memory(uintptr_t start, size_t bytes, const Text &name, bool host_may_use) {
  DeviceLock lock;
  checker().spaces.in_host_memory[start] = {start, bytes, name, false, host_may_use};
}

void *shared_variable(size_t bytes, const char *name) { return checker().spaces.add_shared(bytes, format("shared `%s`", name)); }

bool device_variable(const volatile void *address, size_t bytes, const char *name, bool managed) {
  uintptr_t start = uintptr_t(address);
  add_in_host_memory(start, bytes, format("`%s`", name), managed);
  Range &all = checker().variables;
  uintptr_t first = all.bytes ? std::min(all.start, start) : start;
  all = {first, std::max(all.start + all.bytes, start + bytes) - first};
  return true;
}

static bool is_on_device(const void *pointer) { return pw::is_on_device(allocation_from(pointer)); }

}  // namespace pw::emulator

namespace pw::hooks {
using namespace emulator;

void *allocate(size_t bytes, Memory kind) {
  DeviceLock lock;
  return checker().spaces.allocate(bytes, kind);
}

void release(void *start, size_t bytes) {
  DeviceLock lock;
  checker().spaces.release(uintptr_t(start), bytes);
}

void map_host(void *start, size_t bytes, bool mapped) {
  if (mapped) return add_in_host_memory(uintptr_t(start), bytes, "registered memory", true);
  DeviceLock lock;
  checker().spaces.in_host_memory.erase(uintptr_t(start));
}

void copy(void *to, const void *from, size_t bytes) {
  DeviceLock lock;
  Spaces &spaces = checker().spaces;
  bool to_device = emulator::is_on_device(to), from_device = emulator::is_on_device(from);
  if (to_device != from_device) (to_device ? bytes_to_device : bytes_to_host) += bytes;
  memmove(to, from, bytes);
  if (!spaces.states || !spaces.is_device_only(uintptr_t(to))) return;
  uint8_t *states = spaces.states - spaces.base;
  if (spaces.is_device_only(uintptr_t(from))) memmove(states + uintptr_t(to), states + uintptr_t(from), bytes);
  else spaces.mark(uintptr_t(to), bytes, written);
}

void fill(void *to, int value, size_t bytes) {
  DeviceLock lock;
  memset(to, value, bytes);
  checker().spaces.mark(uintptr_t(to), bytes, written);
}

void misuse(Misuse kind, const char *what) {
  static constexpr struct { const char *code, *before, *after; } wordings[] = {
      {"bad-launch", "", ""},
      {"out-of-bounds", "the ", " is shorter than the bytes asked for, so the call fails"},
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
