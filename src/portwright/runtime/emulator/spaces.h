// The device's memory: one stretch of addresses apart from the host's, with wide gaps between its objects.
#pragma once

#include "races.h"
#include "report.h"

namespace pw::emulator {

enum State : uint8_t { outside, unwritten, written };

struct Object {
  uintptr_t start = 0;
  size_t bytes = 0;
  Text name;
  bool freed = false, host_may_use = false;
  uint32_t block = 0;       // for shared memory, the block that last used it
  std::vector<Cell> cells;  // for an object that lies in the host's memory

  Cell *cell(uintptr_t address) {
    if (cells.empty()) cells.resize(bytes / 4 + 2);
    return &cells[address / 4 - start / 4];
  }

  Text describe(uintptr_t address) const {
    return format("byte %td of %s (%zu bytes)", ptrdiff_t(address - start), name.c_str(), bytes);
  }
};

using Objects = std::map<uintptr_t, Object>;

static Object *holding(Objects &objects, uintptr_t address) {
  auto later = objects.upper_bound(address);
  if (later == objects.begin()) return nullptr;
  Object &object = std::prev(later)->second;
  return address - object.start < object.bytes ? &object : nullptr;
}

class Spaces {
 public:
  // Shared variables come first, a slot each; then memory that the host may use too; then the device's alone.
  static constexpr size_t gib = size_t(1) << 30, slot_bytes = 1 << 20;
  static constexpr size_t shared_end = 8 * gib, mapped_end = 104 * gib, all_bytes = 256 * gib;

  const uintptr_t base = uintptr_t(reserve(all_bytes));
  // A State for each byte and a Cell for each four, or null when nothing is checked.
  uint8_t *const states;
  Cell *const cells;
  std::vector<Object> shared;
  Objects allocations, in_host_memory;

  explicit Spaces(bool checking)
      : states(checking ? reinterpret_cast<uint8_t *>(reserve(all_bytes)) : nullptr),
        cells(checking ? reinterpret_cast<Cell *>(reserve(all_bytes / 4 * sizeof(Cell))) : nullptr) {
    add_shared(0, "dynamic shared memory");
  }

  bool is_device_only(uintptr_t address) const { return address - base - mapped_end < all_bytes - mapped_end; }

  void mark(uintptr_t start, size_t bytes, State state) {
    if (states && start - base < all_bytes) memset(states + (start - base), state, bytes);
  }

  void *add_shared(size_t bytes, const Text &name) {
    if (shared.size() == shared_end / slot_bytes || bytes > slot_bytes / 2) fatal("the program has too much shared memory");
    shared.push_back({base + shared.size() * slot_bytes + slot_bytes / 4, bytes, name});
    return reinterpret_cast<void *>(shared.back().start);
  }

  void resize_dynamic_shared(size_t bytes) {
    mark(shared[0].start, shared[0].bytes, outside);
    shared[0].bytes = bytes;
  }

  // Addresses are used again only once all have been, so that a use after free is seen.
  void *allocate(size_t bytes, Memory kind) {
    bool device_only = kind == Memory::device;
    uintptr_t first = base + (device_only ? mapped_end + 24 * gib : shared_end + 8 * gib);
    uintptr_t end = base + (device_only ? all_bytes : mapped_end) - gib, &next = next_[device_only];
    size_t gap = std::clamp<size_t>(whole_pages(bytes), 64 << 10, 64 << 20), span = whole_pages(bytes) + 2 * gap;
    int turns = 0;
    for (next = std::max(next, first);;) {
      if (next + span > end) next = first, turns++;
      if (turns > 1) return nullptr;
      Object *live = last_live_within(next, span);
      if (!live) break;
      next = live->start + whole_pages(live->bytes);
    }
    allocations.erase(allocations.lower_bound(next), allocations.lower_bound(next + span));
    uintptr_t start = next + gap;
    next += span;
    allocations[start] = {start, bytes, device_only ? "a device allocation" : kind == Memory::managed ? "a managed allocation" : "a pinned allocation"};
    if (device_only && getenv("PORTWRIGHT_CUDA_PATTERN")) memset(reinterpret_cast<void *>(start), 0x41, bytes);
    // The host may fill the others through code that is not instrumented.
    mark(start, bytes, device_only ? unwritten : written);
    return reinterpret_cast<void *>(start);
  }

  void release(uintptr_t start, size_t bytes) {
    allocations[start].freed = true;
    madvise(reinterpret_cast<void *>(start), whole_pages(bytes), MADV_DONTNEED);
    if (!states) return;
    madvise(states + (start - base), whole_pages(bytes), MADV_DONTNEED);
    madvise(cells + (start - base) / 4, whole_pages(bytes) / 4 * sizeof(Cell), MADV_DONTNEED);
  }

  const Cell *cell(uintptr_t address) {
    if (address - base < all_bytes) return cells + (address - base) / 4;
    Object *object = holding(in_host_memory, address);
    return object ? object->cell(address) : nullptr;
  }

  Object *nearest(uintptr_t address) {
    if (size_t slot = (address - base) / slot_bytes; address - base < shared_end)
      return &shared[std::min(slot, shared.size() - 1)];
    if (address - base >= all_bytes) return holding(in_host_memory, address);
    auto later = allocations.upper_bound(address);
    if (later == allocations.begin()) return allocations.empty() ? nullptr : &later->second;
    Object &earlier = std::prev(later)->second;
    bool closer = later != allocations.end() && address > earlier.start + earlier.bytes &&
                  later->first - address < address - earlier.start - earlier.bytes;
    return closer ? &later->second : &earlier;
  }

  Text describe(uintptr_t address) {
    Object *object = nearest(address);
    return object ? object->describe(address) + (object->freed ? ", which was freed" : "") : "device memory";
  }

 private:
  static size_t whole_pages(size_t bytes) { return (bytes + 65535) / 65536 * 65536; }

  Object *last_live_within(uintptr_t start, size_t bytes) {
    for (auto at = allocations.lower_bound(start + bytes); at != allocations.begin();) {
      Object &object = (--at)->second;
      if (object.start + object.bytes <= start) break;
      if (!object.freed) return &object;
    }
    return nullptr;
  }

  uintptr_t next_[2] = {};
};

}  // namespace pw::emulator
