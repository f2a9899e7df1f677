// The twin of fields.F90.
#include "files.h"
#include "read.h"
#include "write.h"

template <class T> struct Pair {
  T re, im;
  T real() const { return re; }
  T imag() const { return im; }
};

pw::character<1> action;
pw::character<80> form, given;
pw::Fixed<pw::character<200>, 4> lines;
pw::Fixed<__int128, 3> bits;
int status;

template <class T> void transfer(pw::text shown) {
  pw::Fixed<T, 3> v;
  for (int k = 1; k <= 3; ++k) {
    if constexpr (std::is_same_v<T, bool>) v(k) = bits(k) & 1;
    else memcpy(static_cast<void *>(&v(k)), &bits(k), sizeof(T));
  }
  if (action == "w") pw::write(lines, form).iostat(status) << v;
  if (action == "l") pw::write(lines, pw::list).iostat(status) << v;
  if (action == "r") pw::read(given, form).iostat(status) >> v;
  if (action == "f") pw::read(9, form).iostat(status) >> v;
  if (action == "s") pw::read(given, pw::list).iostat(status) >> v;
  if (pw::scan(action, "rfs") > 0) pw::write(lines, shown) << v;
}

int main() {
  pw::open(9).status("scratch");
  for (int which;;) {
    pw::read(5, "(a1, i2, 3z32, 2a80)").iostat(status) >> action >> which >> bits >> form >> given;
    if (status != 0) break;
    for (auto &line : lines.elements) line = "?";
    if (action == "f") {
      pw::rewind(9);
      pw::write(9, "(a)") << pw::trim(given);
      pw::rewind(9);
    }
    if (which == 1) transfer<int>("(3i12)");
    if (which == 2) transfer<long long>("(3i21)");
    if (which == 3) transfer<float>("(3z9)");
    if (which == 4) transfer<double>("(3z17)");
    if (which == 5) transfer<long double>("(3es32.21e4)");
    if (which == 6) transfer<__float128>("(3z33)");
    if (which == 7) transfer<bool>("(3l2)");
    if (which == 8) transfer<pw::character<5>>("(3a6)");
    if (which == 9) transfer<Pair<float>>("(6z9)");
    if (which == 10) transfer<Pair<double>>("(6z17)");
    if (status != 0)
      for (auto &line : lines.elements) line = "?";
    auto out = pw::write(6, "(i0, 4('|', a))");
    out << status;
    for (auto &line : lines.elements) out << pw::trim(line);
  }
}
