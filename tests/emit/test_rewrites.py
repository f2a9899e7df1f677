"""Filters, periodic loops and array statements. Values are whole numbers, so sums are exact in any order."""

import pytest

from support.c_prelude import PRELUDE
from support.emitting import port

REWRITTEN, FILTER = "parallel loops rewritten for simd", "parallel loops with a filter"
WARNINGS = ["-Wall", "-Werror", "-Wno-misleading-indentation", "-Wno-maybe-uninitialized"]


def having(ported, label):
    return {region.function.name for region, found in ported.proposals if any(c.label == label for c in found)}


def assert_same(ported, label, flags=(), families=("gcc",)):
    expected = ported.run(ported.path.read_bytes(), flags)[0].stdout
    results = ported.run(ported.data(label), flags)
    for family in families:
        traced = ported.data(label, traced=True)
        results += ported.run(traced, [*flags, "-fopenmp", "-O2"], family, traced=True, threads=(1, 3))
    assert expected.strip() and all(result.stdout == expected for result in results)


def test_periodic_loops_in_c(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
struct grid { int n; };
void ring(int n, int shift)
{
    for (int i = 0; i < n; i++) y[i] = x[(i + 1) % n] + 2 * x[(i + n - 1) % n] + x[50 + (i + shift) % n];
}
void sized(unsigned long n, unsigned long period)
{
    unsigned long i;
    for (i = 2; i <= n; i++) {
        const unsigned long left = (i - 3 + period) % period;
        y[i] = x[left] * 3 + x[(i - 3) % period];
    }
}
void rows(const struct grid *g, int n)
{
    for (int j = 0; j < 20; j++)
        if (j != 7)
            for (int i = 0; i < n; i++) y[j * 40 + i] = x[20 + (i - j) % g->n];
        else
            y[j * 40] = 1;
}
void varying(int n) { for (int i = 0; i < n; i++) { int k = i * 2; y[i] = x[(i + k) % n]; } }
void doubled(int n) { for (int i = 0; i < n; i++) y[i] = x[(i + i) % n] + x[(n - i) % n]; }
void optional(int n, const int *period) { for (int i = 0; i < n; i++) y[i] = period ? x[(i + 1) % *period] : 1; }
void chained(int n) { for (int i = 0; i < n; i++) y[i] += y[(i + 1) % n]; }
int main(void)
{
    show("start", 0);
    /* portwright: skip */
    for (int n = 0; n < 36; n += 1 + n / 3)
        for (int other = -45; other < 46; other += 9) {
            struct grid g = {other ? other % 19 : 1};
            ring(n, other), show("ring", 0), sized(n, other + 46), show("sized", 0);
            rows(n ? &g : 0, n), show("rows", 0);
            varying(n), doubled(n), optional(n, 0), chained(n), show("others", 0);
        }
    return 0;
}
""",
        directives_only=False,
    )
    assert having(ported, REWRITTEN) == {"ring", "sized", "rows"}
    assert "x[(i + 1)]" in ported.function("ring", REWRITTEN)
    assert_same(ported, REWRITTEN, families=("gcc", "clang"))
    assert not having(port(tmp_path, ported.path.read_bytes()), REWRITTEN)


def test_filters_in_c(tmp_path):
    ported = port(
        tmp_path,
        r"""#include <stdio.h>
#ifndef LIMIT
#define LIMIT 4.0
#endif
static double v[5000], out[5000], sums[7], *extra;
static int group[5000];
void between(int n) { for (int i = 3; i < n; i++) if (v[i] > LIMIT && v[i] < 9) sums[group[i]] += v[i]; }
void skipping(unsigned n)
{
    unsigned i;
    for (i = 0; i <= n; i++) {
        if (group[i] == 2 || group[i] > 4) continue;
        out[i] += v[i];
    }
}
void newest(size_t n, size_t few) { for (size_t i = n - few; i < n; i++) if (v[i] > 2) out[i] += 1; }
int optional(int n) { int k = 0; for (int i = 0; i < n; i++) if (group[i] > 8 && extra[i] > 0) k++; return k; }
double top(int n) { double m = 0; for (int i = 0; i < n; i++) if (v[i] > m) m = v[i]; return m; }
void either(int n) { for (int i = 0; i < n; i++) if (v[i] > 3) out[i] += 1; else out[i] += 2; }
void by_index(int n) { for (int i = 0; i < n; i++) if (i > 0 && v[i - 1] > 3) out[i] += 1; }
void chained(int n) { for (int i = 0; i < n; i++) if (out[i] > 3) out[i + 1] -= 2; }
int main(void)
{
    /* portwright: skip */
    for (int i = 0; i < 5000; i++) v[i] = i * 7 % 11, group[i] = i * i % 7;
    /* portwright: skip */
    for (int n = 0; n < 4999; n += n < 1020 ? 510 : n < 1030 ? 1 : 997) {
        double all = 0;
        between(n), skipping(n), newest(n, 600), either(n), by_index(n), chained(n);
        for (int i = 0; i < 5000; i++) all += out[i] * (i + 1) + sums[i % 7] * i;
        printf("%.17g %d %g\n", all, optional(n), top(n));
    }
}
""",
        directives_only=False,
    )
    assert having(ported, FILTER) == {"between", "skipping", "newest", "optional"}
    assert ported.function("optional", FILTER).count("extra[i]") == 1
    assert_same(ported, FILTER, ["-DLIMIT=1.0"], families=("gcc", "clang"))


def test_memset_and_memcpy(tmp_path):
    ported = port(
        tmp_path,
        r"""#include <stdio.h>
#include <string.h>
static char a[300007], b[300007];
void filled(int n) { if (n != 5) memset(a + 1, n, n); else a[0]++; }
void copied(int n) { memcpy(b + 3, a, n); }
void brief(void) { memset(a, 0, 16); }
void *used(int n) { return memset(a, 1, n / 2); }
int main(void)
{
    /* portwright: skip */
    for (int n = 0; n < 300004; n += n < 9 ? 1 : 149997) {
        unsigned long hash = 0;
        filled(n), used(n), copied(n), brief();
        for (int i = 0; i < 300007; i++) hash = hash * 31 + a[i] * 3 + b[i];
        printf("%lu\n", hash);
    }
}
""",
        directives_only=False,
    )
    assert ported.check(warnings=WARNINGS) == {"filled", "copied"}


FORTRAN = """      module m
      integer, parameter :: c(3) = (/0, 40, -2/)
      type cell
        real*8 mass, heat
      end type
      contains
      subroutine filled(a, b)
      real*8 a(-1:, :), b(:, 0:)
      a = 3
      a(2:, :2) = b(4:, 1:2) ! keep this remark
      end subroutine
      subroutine cube(n, u, v)
      real*8 u(0:n, n, n), v(n, -n:-1, n + 1)
      v(:, :, 2:) = u(1:n, :, :)
      end subroutine
      subroutine parts(cells, x)
      type(cell) cells(:)
      real*8 x(:)
      cells%heat = x
      end subroutine
      subroutine grown(a, b)
      real*8, allocatable :: a(:), b(:)
      a = b
      end subroutine
      subroutine shifted(n, x)
      real*8 x(n)
      x(2:n) = x(1:n-1)
      x(1:n:2) = 5
      x = x(n:1:-1)
      end subroutine
      subroutine totals(a, x, s)
      real*8 a(:, :), x(0:), s
      s = s + 2 * sum(a * a - 1) +
     &    dot_product(x(1:) + 1,
     &                a(2:, 1))
      end subroutine
      subroutine partial(a, s, r)
      real*8 a(:, :), s, r(:)
      s = s + sum(a, a > 3)
      r = sum(a, 2)
      s = s + sum(sum(a, 1))
      end subroutine
      subroutine columns(n, a, x, y)
      real*8 a(n, n), x(n), y(n)
      do j = 1, n
        y(j) = y(j) + dot_product(a(j:, j), x(:n-j+1))
      end do
      end subroutine
      subroutine ring(n, a, b)
      real*8 a(n, n), b(n, 3)
      integer q
      do q = 1, 3
        do i = 1, n
          left = mod(i + n - 2, n) + 1
          b(i, q) = a(modulo(i - 1 - c(q), n) + 1, 1) + 2 * a(left, 1)
        end do
      end do
      end subroutine
      subroutine chosen(n, x, y, s)
      real*8 x(n), y(n), s
      do i = 1, n
        if (x(i) .gt. 2 .and. y(i) < 7) s = s + i
      end do
      end subroutine
      end module
      program t
      use m
      real*8, allocatable :: a(:,:), b(:,:), u(:), v(:), x(:), y(:)
      type(cell), allocatable :: cells(:)
      real*8 s
!     portwright: skip
      do n = 3, 40, 12
        allocate(a(n, n), b(n, n), cells(n), u(n * n * (n + 1)))
        u = (/(mod(7 * k, 11), k = 1, size(u))/)
        v = u * 2
        a = reshape(u, shape(a))
        b = a + 1
        s = 0
        call totals(a, u(:n), s)
        call totals(a(:1, :), u(:1), s)
        call partial(a, s, v(:n))
        call columns(n, a, u, v)
        call ring(n, a, b)
        call filled(a, b)
        call parts(cells, v(:n))
        call chosen(size(u), u, v, s)
        call cube(n, u, v)
        call shifted(n, v)
        allocate(y(-n:0))
        y = u(:n + 1)
        call grown(x, y)
        y = y + 1
        call grown(x, y)
        print *, s, a, b, cells%heat, v, x, lbound(x)
        deallocate(a, b, cells, u, y)
      end do
      end
"""


@pytest.fixture(scope="module")
def fortran(tmp_path_factory):
    return port(tmp_path_factory.mktemp("arrays"), FORTRAN, "t.f", directives_only=False)


def test_fortran_array_statements_become_loops_unless_they_overlap(fortran):
    assert having(fortran, "array assignment as loops") == {"filled", "cube", "parts", "grown"}
    assert having(fortran, "sums as loops") == {"totals"}
    assert "keep this remark" in fortran.function("filled")
    assert all(found[0].reorders for region, found in fortran.proposals if region.function.name == "totals")


@pytest.mark.parametrize(("label", "functions"), [(REWRITTEN, {"columns", "ring"}), (FILTER, {"chosen"})])
def test_fortran_rewrites_give_the_same_results(fortran, label, functions):
    assert having(fortran, label) == functions
    assert_same(fortran, label, ["-fcheck=bounds"])


def test_exact_and_directives_only_hold_the_rewrites_back(tmp_path):
    exact = port(tmp_path, FORTRAN, "t.f", directives_only=False, exact=True)
    assert not any(candidate.reorders for _, found in exact.proposals for candidate in found)
    assert not any(c.restructures for _, found in port(tmp_path, FORTRAN, "t.f").proposals for c in found)
