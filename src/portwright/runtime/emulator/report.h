// Appends tab-separated records to the file that PORTWRIGHT_CUDA_REPORT names, as soon as each is known.
#pragma once

#include <execinfo.h>
#include <link.h>
#include <stdarg.h>
#include <unistd.h>

#include <set>
#include <string>
#include <tuple>

namespace pw::emulator {

using Text = std::string;

__attribute__((format(printf, 1, 2))) static Text format(const char *pattern, ...) {
  char text[1024];
  va_list values;
  va_start(values, pattern);
  vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  return text;
}

// Where the program's own file lies in memory, and this thread's copy of its thread-local variables.
struct Image {
  uintptr_t base = 0, start = UINTPTR_MAX, end = 0, locals = 0, local_bytes = 0;

  static Image find() {
    Image image;
    dl_iterate_phdr([](dl_phdr_info *file, size_t, void *result) {
      Image &image = *static_cast<Image *>(result);
      image.base = file->dlpi_addr;
      image.locals = uintptr_t(file->dlpi_tls_data);
      for (auto *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        if (part->p_type == PT_TLS) image.local_bytes = part->p_memsz;
        if (part->p_type != PT_LOAD) continue;
        image.start = std::min<uintptr_t>(image.start, image.base + part->p_vaddr);
        image.end = std::max<uintptr_t>(image.end, image.base + part->p_vaddr + part->p_memsz);
      }
      return 1;
    }, &image);
    return image;
  }

  bool holds(uintptr_t address) const { return address - start < end - start; }
};

class Report {
 public:
  const Image image = Image::find();

  void record(const Text &line) const {
    if (FILE *file = path_ ? fopen(path_, "a") : nullptr) {
      fprintf(file, "%s\n", line.c_str());
      fclose(file);
    }
  }

  // Each kind of fault is told once for a pair of places.
  bool is_new(const char *code, uintptr_t place, uintptr_t other = 0) {
    return path_ && told_.size() < most_faults && told_.emplace(code, std::min(place, other), std::max(place, other)).second;
  }

  void fault(const char *code, const Text &message, const Text &place, const Text &other = "") const {
    record(Text("fault\t") + code + "\t" + message + "\t" + place + "\t" + other);
  }

  // A place is a list of `file:line`, from the innermost call outwards.
  static Text place(Site site) { return format("%s:%d", site.file, site.line); }
  Text place(uintptr_t return_address) const { return lines(offset(return_address)); }

  Text here() const {
    void *frames[24];
    return place(frames, backtrace(frames, 24));
  }

  Text place(void *const *frames, int count) const {
    Text offsets;
    for (int n = 0; n < count; n++) offsets += offset(uintptr_t(frames[n]));
    return lines(offsets);
  }

  // The same for calls that come by the same route.
  static uintptr_t route() {
    void *frames[8];
    uintptr_t hash = 0;
    for (int n = 0, count = backtrace(frames, 8); n < count; n++) hash = hash * 31 + uintptr_t(frames[n]);
    return hash;
  }

  [[noreturn]] void stop(const char *record_kind, const Text &reason, const Text &place = "") const {
    record(Text(record_kind) + "\t" + reason + "\t" + place);
    fflush(nullptr);
    fprintf(stderr, "CUDA emulator: %s%s%s\n", place.c_str(), place.empty() ? "" : ": ", reason.c_str());
    _exit(70);
  }

 private:
  static constexpr size_t most_faults = 64;

  Text offset(uintptr_t address) const { return image.holds(address) ? format(" %zx", address - 1 - image.base) : ""; }

  static Text lines(const Text &offsets) {
    Text found;
    Text command = format("LD_PRELOAD= addr2line -i -e /proc/%d/exe", getpid()) + offsets + " </dev/null";
    if (FILE *answer = popen(command.c_str(), "r")) {
      for (int c; (c = getc(answer)) != EOF;) found += c == '\n' || c == '\t' ? '\x1f' : char(c);
      pclose(answer);
    }
    return found;
  }

  const char *path_ = getenv("PORTWRIGHT_CUDA_REPORT");
  std::set<std::tuple<const char *, uintptr_t, uintptr_t>> told_;
};

}  // namespace pw::emulator
