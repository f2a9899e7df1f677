"""Generated harnesses for C and C++: each wrong version of a function must change what the harness prints."""

import pytest

from portwright.analysis.program import Analysis
from portwright.front.load import load_program
from portwright.run.project import open_project
from portwright.source.options import Options
from portwright.verify.harness import generate_harness

C_SOURCE = """
#include <stdlib.h>
typedef struct { int n, ld; double *p; } Matrix;
extern int count;
static double table[40];
void shift(int n, const double *x, double *y) { for (int i = 0; i < n; i++) y[i] = x[i] + 1; }
void edge(int n, int m, float a[n][m]) { for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] *= 2; }
void rows(int n, double **a) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += i; }
void fill(Matrix *m) { for (int i = 0; i < m->n; i++) for (int j = 0; j < m->n; j++) m->p[i * m->ld + j] = j; }
void sparse(int n, const int *start, const int *column, const double *x, double *restrict y) {
  for (int i = 0; i < n; i++) for (int k = start[i]; k < start[i + 1]; k++) y[i] += x[column[k]];
}
static long total(int n, const int *x, int mode) {
  long s = 0;
  if (mode == 7) for (int i = 0; i < n; i++) s += x[i];
  return s;
}
void globals(void) { for (int i = 0; i < count; i++) table[i] += 3; }
double *made(int n) { double *r = malloc(n * sizeof *r); for (int i = 0; i < n; i++) r[i] = i; return r; }
void picky(int n, double *x) { if (n == 3) abort(); if (n == 7) exit(0); for (int i = 0; i < n; i++) x[i] /= x[n - 1]; }
static void helper(int n, double *a, double *b) { for (int i = 0; i < n; i++) a[i] = b[i]; }
void caller(int n, double *a) { helper(n, a, a + n); }
void hopeless(int n, double *x) { for (int i = 0; i < n; i++) x[i] = 0; abort(); }
void callback(int n, double *x, double (*f)(int)) { for (int i = 0; i < n; i++) x[i] = f(i); }
"""
C_FAULTS = {
    "shift": ("for (int i = 0; i < n; i++) y[i] = x[i] + 1", "for (int i = n - 1; i >= 0; i--) y[i] = x[i] + 1"),
    "edge": ("j < m; j++) a[i][j] *= 2", "j < m - (m % 32 == 1); j++) a[i][j] *= 2"),
    "rows": ("a[i][j] += i", "a[j][i] += i"),
    "fill": ("i * m->ld + j", "i * m->n + j"),
    "sparse": ("x[column[k]]", "x[column[start[i]]]"),
    "total": ("s += x[i]", "s = x[i]"),
    "globals": ("table[i] += 3", "table[i] = 3"),
    "made": ("r[i] = i", "r[i] = i % 64"),
    "caller": ("a[i] = b[i]", "a[i] = b[0]"),
}
CPP_SOURCE = """
#include <array>
#include <vector>
namespace model {
class Grid {
  int nx, ny;
  std::vector<double> cells;
public:
  Grid(int x, int y) : nx(x), ny(y), cells(x * y) {}
  void scale(double s) { for (int i = 0; i < nx; i++) for (int j = 0; j < ny; j++) cells[i * ny + j] *= s; }
  struct Shape { int n; };
  enum Mode { plain, fancy };
  typedef double value;
  static void ramp(const Shape &s, Mode mode, value *a) { for (int i = 0; i < s.n; i++) a[i] = mode + i; }
};
using real = float;
struct Line { std::vector<real> at; };
namespace inner { void lift(Line &l, real by) { for (std::size_t i = 0; i < l.at.size(); i++) l.at[i] -= by; } }
}
std::vector<double> sums(const std::vector<std::vector<double>> &a) {
  std::vector<double> y(a.size());
  for (std::size_t i = 0; i < a.size(); i++) for (double x : a[i]) y[i] += x;
  return y;
}
template <class T, int K> void twice(std::vector<std::array<T, K>> &v) { for (auto &e : v) e[K - 1] *= 2; }
void use(std::vector<std::array<float, 3>> &v) { twice<float, 3>(v); }
int count(int n, int *result) { for (int i = 0; i < n; i++) result[i] = i; return n; }
"""
CPP_FAULTS = {
    "scale": ("i * ny + j", "i * (nx < ny ? nx : ny) + j"),
    "sums": ("+= x", "= x"),
    "twice": ("K - 1", "0"),
    "ramp": ("mode + i", "mode"),
    "lift": ("-= by", "= by"),
}


class Subject:
    def __init__(self, folder, name, source):
        (folder / "code").mkdir()
        self.path, self.source = folder / "code" / name, source
        self.path.write_text(source)
        options = Options(flags=("-O1",))
        project = open_project([self.path], options, folder / "scratch")
        self.analysis = Analysis(load_program(project.units, project.root).program, options)
        self.harness = generate_harness(self.analysis, self.analysis.functions(), project)
        self.original = self.cases(source)

    def cases(self, source):
        """The output of each case, under its heading."""
        result = self.harness.project.build({self.path: source.encode()}).run(self.harness.checks[0])
        assert result.status == 0
        return [case.partition("\n")[::2] for case in result.stdout.decode().split("== ")[1:]]

    def exposed_by(self, faults):
        source = self.source
        for right, wrong in faults.values():
            assert source.count(right) == 1
            source = source.replace(right, wrong)
        return [ours[0] for ours, theirs in zip(self.original, self.cases(source), strict=True) if ours != theirs]

    def sizes(self, name):
        return {int(label.split(", ")[1].split()[1]) for label, _ in self.original if label.startswith(f"{name},")}


@pytest.fixture(scope="module")
def c(tmp_path_factory):
    return Subject(tmp_path_factory.mktemp("c"), "kernels.c", C_SOURCE)


def test_each_wrong_c_function_shows(c):
    labels = c.exposed_by(C_FAULTS)
    assert {label.partition(",")[0] for label in labels} == set(C_FAULTS)
    assert all("overlapping" in label for label in labels if label.startswith("shift"))


def test_sizes_include_the_edges(c):
    assert {0, 1, 7, 31, 32, 33} <= c.sizes("shift")


def test_cases_that_the_original_fails_are_dropped(c):
    assert c.sizes("shift") - c.sizes("picky") == {3, 7, 19}
    assert max(c.sizes("globals")) <= 40


def test_a_static_function_is_entered_through_its_callers(c):
    assert c.sizes("caller")
    assert not c.sizes("helper")


def test_functions_that_cannot_be_run_are_named_with_the_reason(c):
    assert set(c.harness.skipped) == {"hopeless", "callback"}
    assert "crashes" in c.harness.skipped["hopeless"]
    assert "pointer to double (int)" in c.harness.skipped["callback"]


def test_the_timed_case_is_large_and_prints_little(c):
    output = c.harness.project.build().run(c.harness.timing).stdout.decode()
    assert int(output.partition("== shift, size ")[2].split()[0]) > 100_000
    assert len(output) < 200_000


@pytest.mark.slow
def test_each_wrong_cpp_function_shows(tmp_path):
    subject = Subject(tmp_path, "kernels.cpp", CPP_SOURCE)
    assert subject.harness.skipped == {}
    assert {label.partition(",")[0] for label in subject.exposed_by(CPP_FAULTS)} == set(CPP_FAULTS)
