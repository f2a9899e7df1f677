"""Each case is a small C++ program and the right verdict for its first loop, or the one marked HERE."""

import pytest

from support.verdicts import describe, loops_of

PRELUDE = """#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>
#include <vector>
using Row = std::vector<double>;
"""
EACH = "for (int i = 0; i < n; i++) "

CASES = {
    "local vectors": ("(int n) { Row a(n), b(n); " + EACH + "a[i] = b[i + 1]; }", "parallel"),
    "size as the bound": ("(Row &a) { for (size_t i = 0; i < a.size(); ++i) a[i] *= 2; }", "parallel"),
    "references may be one vector": ("(Row &a, const Row &b, int n) { " + EACH + "a[i] = b[i + 1]; }", "guarded"),
    "vector of vectors": (
        "(int n) { std::vector<Row> a(n, Row(n)); " + EACH + "for (int j = 0; j < n; j++) a[i][j] = j; }",
        "parallel",
    ),
    "pointer into a vector": ("(int n) { Row a(n); double *p = a.data(); " + EACH + "a[i] = p[i + 1]; }", "guarded"),
    "std::array": ("(int n) { std::array<double, 99> a{}; " + EACH + "a[i] = a[i + 1]; }", "serial dependence"),
    "range-for": ("(Row &a) { for (double &x : a) x = x * x; }", "parallel"),
    "range-for by another name": (
        "() { struct P { int x; }; using Q = P; std::vector<P> a(9); for (Q &q : a) q.x = 1; }",
        "parallel",
    ),
    "range-for sum": ("(const Row &a) { double s = 0; for (double x : a) s += x; out = s; }", "parallel +(s)"),
    "std::max": ("(Row &a, int n) { double s = 0; " + EACH + "s = std::max(s, a[i]); out = s; }", "parallel max(s)"),
    "accumulator by reference": ("(double *a, double &s, int n) { " + EACH + "s += a[i]; }", "guarded +(s):element"),
    "work vector": (
        "(Row &a, int n) { Row w(2); " + EACH + "{ w[0] = a[i]; w[1] = 2; a[i] = w[0] * w[1]; } }",
        "parallel first(w)",
    ),
    "vector inside": ("(Row &a, int n) { " + EACH + "{ Row w(3, 1.0); w[1] = i; a[i] = w[1]; } }", "parallel"),
    "search in a local vector": (
        "(Row &a, int n) { " + EACH + "{ Row w(3, i); a[i] = *std::max_element(w.begin(), w.end()); } }",
        "parallel",
    ),
    "store through a search": (
        "(int n) { Row a(n); " + EACH + "*std::max_element(a.begin(), a.end()) = i; out = a[0]; }",
        "refused",
    ),
    "histogram": ("(int *c, int n) { Row h(9); " + EACH + "h[c[i]] += 1; out = h[0]; }", "parallel +(h):buffer"),
    "push_back": ("(Row &a, int n) { " + EACH + "a.push_back(i); }", "refused"),
    "vector<bool>": ("(std::vector<bool> &a, int n) { " + EACH + "a[i] = true; }", "refused"),
    "map": ("(std::map<int, double> &a, int n) { " + EACH + "a[i] = 1; }", "refused"),
    "throw": ("(Row &a, int n) { " + EACH + '{ if (a[i] < 0) throw std::range_error("x"); a[i] = 1; } }', "refused"),
    "accessor": ("(Grid &g) { for (int i = 0; i < g.n; i++) for (int j = 0; j < g.m; j++) g(i, j) = 0; }", "parallel"),
    "private members": (
        "(Field &a, Field &b, int n) { " + EACH + "for (int j = 0; j < a.width(); j++) a.at(i, j) = b.at(i, j); }",
        "guarded",
    ),
    "accessor recurrence": ("(Grid &g) { for (int i = 1; i < g.n; i++) g(i, 0) = g(i - 1, 0); }", "serial dependence"),
    "sum into a member": (
        "(Grid &g) { for (int i = 0; i < g.n; i++) g.total += g.data[i]; }",
        "parallel +(g.total):element",
    ),
}
GRID = """double out;
struct Grid { int n, m; double total; Row data; double &operator()(int i, int j) { return data[i * m + j]; } };
class Field { int m; Row v; public: int width() const { return m; } double &at(int i, int j) { return v[i*m + j]; } };
"""


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """One file for all the cases, since the standard headers take a while to parse."""
    text = PRELUDE + GRID + "".join(f"void case{n}{case}\n" for n, (case, _) in enumerate(CASES.values()))
    loops = [facts for facts in loops_of(tmp_path_factory.mktemp("cpp"), text, "t.cpp") if facts.depth == 1]
    return dict(zip(CASES, loops, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_verdict(verdicts, name):
    if CASES[name][1] == "refused":
        assert verdicts[name].verdict in ("serial", "unknown")
    else:
        assert describe(verdicts[name]) == CASES[name][1]


@pytest.mark.parametrize(("second", "expected"), [("0", "parallel"), ("1", "serial")])
def test_a_template_must_hold_for_every_instantiation(tmp_path, second, expected):
    text = f"""double a[99]; float b[99];
template <class T, int Shift> void scale(T *x) {{ for (int i = 0; i < 90; i++) x[i] = x[i + Shift] * 2; }}
int main() {{ scale<double, 0>(a); scale<float, {second}>(b); }}
"""
    assert [facts.verdict for facts in loops_of(tmp_path, text, "t.cpp")] == [expected]
