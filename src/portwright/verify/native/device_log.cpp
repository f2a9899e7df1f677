// Linked into a CUDA original and into its port: writes what they hold in device memory to the file PW_DEVICE_LOG.
// device_memory.py reads it.
#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "../../runtime/cuda/allocations.h"

namespace {

constexpr size_t most_in_record = 16 << 20, most_in_copies = 192 << 20, most_in_snapshots = 64 << 20;

struct Log {
  FILE *file = fopen(getenv("PW_DEVICE_LOG"), "wb");
  size_t in_copies = 0, in_snapshots = 0;
  std::set<std::string> launched;
  std::string awaited;
} *state;

void put(char kind, char element, const void *data, uint64_t bytes, uint64_t kept) {
  uint64_t head[] = {uint64_t(kind), uint64_t(element), bytes, kept};
  fwrite(head, sizeof head, 1, state->file);
  fwrite(data, 1, kept, state->file);
}

// Addresses differ from run to run, so each becomes the number of its allocation and its place there.
void hide_addresses(std::vector<uint64_t> &words) {
  auto &table = pw::allocations();
  if (table.empty()) return;
  uint64_t low = uint64_t(table.begin()->first), high = uint64_t(table.rbegin()->first) + table.rbegin()->second.bytes;
  for (uint64_t &word : words) {
    if (word < low || word > high) continue;
    auto found = --table.upper_bound(reinterpret_cast<const char *>(word));
    uint64_t offset = word - uint64_t(found->first);
    if (offset <= found->second.bytes) word = found->second.number << 40 | offset;
  }
}

void put_memory(char kind, char element, const void *data, size_t bytes) {
  size_t &total = kind == 'K' ? state->in_snapshots : state->in_copies;
  size_t kept = std::min({bytes, most_in_record, (kind == 'K' ? most_in_snapshots : most_in_copies) - total});
  total += kept;
  std::vector<uint64_t> words((kept + 7) / 8);
  if (kept) memcpy(words.data(), data, kept);
  if (element == 'b') hide_addresses(words);
  put(kind, element, words.data(), bytes, kept);
}

void put_allocations(char kind, bool with_device) {
  std::map<size_t, std::pair<const char *, size_t>> by_age;
  for (auto &[start, allocation] : pw::allocations())
    if (allocation.kind == pw::Memory::managed || allocation.kind == pw::Memory::pinned ||
        (with_device && allocation.kind == pw::Memory::device))
      by_age[allocation.number] = {start, allocation.bytes};
  for (auto &[number, memory] : by_age) put_memory(kind, 'b', memory.first, memory.second);
}

// A later kernel may overwrite what an earlier one wrote, so all memory is noted after the first launch of each.
void finish_launch() {
  if (state->awaited.empty()) return;
  put('N', 'b', state->awaited.data(), state->awaited.size(), state->awaited.size());
  state->awaited.clear();
  put_allocations('K', true);
}

void observe(pw::Event event, char element, const void *data, size_t bytes) {
  pw::TableLock lock;
  finish_launch();
  if (event == pw::Event::launch) {
    std::string name(static_cast<const char *>(data), bytes);
    if (state->launched.insert(name).second) state->awaited = name;
  } else if (event == pw::Event::copy_to_host) {
    put_memory('C', element, data, bytes);
  } else if (event == pw::Event::release) {
    auto found = pw::allocations().find(static_cast<const char *>(data));
    if (found != pw::allocations().end() && found->second.kind != pw::Memory::device) put_memory('M', 'b', data, bytes);
  }
}

__attribute__((constructor(102))) void start() {
  if (!getenv("PW_DEVICE_LOG")) return;
  state = new Log;
  if (state->file) pw::observer = observe;
}

__attribute__((destructor)) void finish() {
  if (!state || !state->file) return;
  finish_launch();
  put_allocations('M', false);
  fflush(state->file);
}

}  // namespace
