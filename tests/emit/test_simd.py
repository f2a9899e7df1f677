"""Loops under `simd`: vector maths, extremes, short inner loops, and what must be left alone."""

import math
import re
import subprocess

import pytest

import portwright
from portwright.engines.compiler import CompilerEngine
from portwright.plan.maths import APPROXIMATE
from support.emitting import port

SIMD, OUTER = "parallel loops with simd", "parallel loops with outer simd"
BINARY = {"pow", "atan2", "hypot"}
STRICT = ["-Wall", "-Wextra", "-Werror"]


def numbers(result):
    return [float(word) for word in result.stdout.split()]


def candidate(ported, function, label=SIMD):
    return next(c for r, found in ported.proposals if r.function.name == function for c in found if c.label == label)


def labels(ported, function):
    return [c.label for region, found in ported.proposals if region.function.name == function for c in found]


def assert_close(ported, label, tolerance, families=("gcc", "clang"), warnings=()):
    expected = numbers(ported.run(ported.path.read_bytes())[0])
    for family in families:
        flags = ["-fopenmp", "-O2", *(warnings if family == "gcc" else ())]
        for result in ported.run(ported.data(label, traced=True), flags, family, traced=True, threads=(1, 3)):
            assert numbers(result) == pytest.approx(expected, rel=tolerance, abs=0, nan_ok=True)


def symbols(ported, label, flags=()):
    built = ported.compile(ported.data(label), ["-fopenmp", "-O2", "-c", *flags])
    assert built.returncode == 0, built.stderr
    return subprocess.run(["nm", ported.path.parent / "build" / "program"], capture_output=True, text=True).stdout


@pytest.mark.parametrize(("kind", "suffix", "tolerance"), [("double", "", 2e-15), ("float", "f", 1e-6)])
def test_every_function_is_vectorized_and_keeps_special_values(tmp_path, kind, suffix, tolerance):
    calls = [f"{name}{suffix}(x[i]{', x[i + 1]' * (name in BINARY)})" for name in sorted(APPROXIMATE | {"fabs"})]
    calls += [f"{name}{suffix}(x[i], x[i + 1])" for name in ("fmin", "fmax")]
    stores = "\n".join(f"        y[{k}][i] = {call};" for k, call in enumerate(calls))
    ported = port(
        tmp_path,
        f"""#include <math.h>
#include <stdio.h>
static {kind} x[40] = {{0.3, 1.7, NAN, -0.6, INFINITY, 0, -INFINITY, 2.5, 1, 9.25, -3, 0.01}}, y[{len(calls)}][40];
void all(int n)
{{
    for (int i = 0; i < n; i++) {{
{stores}
    }}
}}
int main(void)
{{
    all(37);
    for (int k = 0; k < {len(calls)} * 40; k++) printf("%.17g\\n", y[k / 40][k % 40]);
}}
""",
    )
    assert candidate(ported, "all").reorders
    assert not candidate(ported, "all", "parallel loops").reorders
    assert_close(ported, SIMD, tolerance, warnings=STRICT)
    if subprocess.check_output(["uname", "-m"], text=True).strip() == "x86_64":
        assert {f"exp{suffix}", f"pow{suffix}"} <= set(re.findall(r"_ZGV\w+?_(\w+)", symbols(ported, SIMD)))
    assert ported.is_stable()


def test_cpp_overloads_keep_their_precision(tmp_path):
    ported = port(
        tmp_path,
        r"""#include <cmath>
#include <cstdio>
static float x[32];
static double y[6][32];
void mixed(int n)
{
    for (int i = 0; i < n; i++) {
        y[0][i] = exp(x[i]);
        y[1][i] = std::log(i + 2);
        y[2][i] = std::pow(x[i], 3);
        y[3][i] = ::sin(std::exp(double(x[i]) / 8));
        y[4][i] = std::fmax(x[i], 1.1);
        y[5][i] = std::pow(x[i], 2);
    }
}
template <class T> void grown(int n, T *out)
{
    for (int i = 0; i < n; i++) out[i] = std::exp(T(i) / 7);
}
int main()
{
    static float narrow[32];
    static double wide[32];
    for (int i = 0; i < 32; i++) x[i] = 0.1f * i;
    mixed(32), grown(32, narrow), grown(32, wide);
    for (int k = 0; k < 6 * 32; k++) std::printf("%.17g\n", y[k / 32][k % 32]);
    for (int i = 0; i < 32; i++) std::printf("%.17g %.3f\n", wide[i], narrow[i]);
}
""",
        "t.cpp",
    )
    text = ported.function("mixed", SIMD)
    assert "pw_exp(double(x[i]))" in text and "pw_log(i + 2)" in text and "std::pow(x[i], 2)" in text
    assert "pw_exp" in ported.function("grown", SIMD)
    assert_close(ported, SIMD, 4e-15, warnings=["-std=c++11", "-pedantic", *STRICT])


LEFT_ALONE = r"""#include <math.h>
#define GROW(v) exp(v)
static double x[900], y[900];
static double cbrt_(double v) { return v / 3; }
void in_macro(int n) { for (int i = 0; i < n; i++) y[i] = GROW(x[i]); }
void own(int n) { for (int i = 0; i < n; i++) y[i] = cbrt_(x[i]); }
void wide(int n) { for (int i = 0; i < n; i++) y[i] = expl(x[i]); }
void carried(int n) { for (int i = 1; i < n; i++) y[i] = exp(y[i - 1]); }
void plain(int n) { for (int i = 0; i < n; i++) y[i] = exp(x[i]); }
void root(int n) { for (int i = 0; i < n; i++) y[i] = sqrt(x[i]); }
void rounded(int n) { for (int i = 0; i < n; i++) y[i] = floor(x[i]); }
"""


def test_only_visible_library_calls_are_replaced(tmp_path):
    ported = port(tmp_path, LEFT_ALONE)
    for function in ("in_macro", "own", "wide", "carried", "root"):
        assert "pw_" not in ported.function(function, SIMD)
    assert not candidate(ported, "own").reorders
    assert not labels(ported, "carried")
    assert labels(port(tmp_path, LEFT_ALONE, exact=True), "plain") == ["parallel loops"]


def test_a_result_that_is_cut_to_a_whole_number_keeps_the_ordinary_function(tmp_path):
    source = r"""#include <math.h>
static double x[900], y[900];
static int k[900];
static int whole(double v) { return v; }
void side(int n) { for (int i = 0; i < n; i++) k[i] = cbrt(x[i]); }
void digits(int n) { for (int i = 0; i < n; i++) { double l = log(x[i]), d = l / log(10); y[i] = floor(d); } }
void passed(int n) { for (int i = 0; i < n; i++) k[i] = whole(cbrt(x[i])); }
void added(int n) { for (int i = 0; i < n; i++) k[i] += cbrt(x[i]); }
void unrelated(int n) { for (int i = 0; i < n; i++) k[i] = x[i], y[i] = exp(floor(x[i])); }
"""
    ported = port(tmp_path, source, directives_only=False)
    assert {r.function.name for r, found in ported.proposals if any(c.reorders for c in found)} == {"unrelated"}


def test_flags_are_asked_for_only_where_the_program_cannot_notice_them(tmp_path):
    ported = port(tmp_path, LEFT_ALONE)
    assert candidate(ported, "root").flags == ("-fno-math-errno",) and not candidate(ported, "root").reorders
    assert candidate(ported, "rounded").flags == ("-fno-trapping-math",)
    assert candidate(ported, "plain").flags == candidate(ported, "root", "parallel loops").flags == ()
    watchful = port(tmp_path, "#include <errno.h>\n#include <fenv.h>\n" + LEFT_ALONE)
    assert candidate(watchful, "root").flags == candidate(watchful, "rounded").flags == ()


def test_an_infinite_extreme_survives_simd(tmp_path):
    ported = port(
        tmp_path,
        r"""#include <math.h>
#include <stdio.h>
static float x[3][50], top[3], low[3];
void extremes(int n)
{
    for (int i = 0; i < 3; i++) {
        float largest = -INFINITY, smallest = INFINITY;
        for (int j = 0; j < n; j++) {
            if (x[i][j] > largest) largest = x[i][j];
            smallest = fminf(smallest, x[i][j]);
        }
        top[i] = largest, low[i] = smallest;
    }
}
int main(void)
{
    /* portwright: skip */
    for (int j = 0; j < 50; j++) x[0][j] = -INFINITY, x[1][j] = INFINITY, x[2][j] = j * 7 % 31 - 9;
    for (int n = 0; n < 50; n += 7) {
        extremes(n);
        printf("%g %g %g %g %g %g\n", top[0], top[1], top[2], low[0], low[1], low[2]);
    }
}
""",
    )
    assert "reduction(pw_largest:largest)" in ported.function("extremes", SIMD)
    assert ported.check() == {"extremes"}
    assert_close(ported, SIMD, 0, families=("clang",))
    assert -math.inf in numbers(ported.run(ported.path.read_bytes())[0])


def test_a_loop_around_short_loops_is_vectorized_in_their_place(tmp_path):
    ported = port(
        tmp_path,
        r"""#include <stdio.h>
#define Q 5
static double f[Q][20][41], g[20][42];
static double weighted(int q, double v) { return q * v + 1; }
void moments(int n)
{
    for (int j = 0; j < 20; j++)
        for (int i = 0; i < n; i++) {
            double rho = 0;
            for (int q = 0; q < Q; q++) rho += weighted(q, f[q][j][i] + i);
            for (int q = Q - 1; q >= 0; q--)
                f[q][j][i] = rho + j;
        }
}
void chained(int n)
{
    for (int j = 0; j < 20; j++)
        for (int i = 0; i < n; i++)
            for (int q = 0; q < Q; q++) g[j][i + 1] += g[j][i] / 4 + q;
}
int main(void)
{
    moments(41), moments(3), chained(41);
    for (int k = 0; k < 820; k++) printf("%.17g %.17g\n", f[k % Q][k / 41][k % 41], g[k / 41][k % 41]);
}
""",
    )
    assert ported.function("moments", OUTER).count("#pragma GCC unroll 5") == 2
    assert "simd" not in ported.function("chained", OUTER)
    assert_close(ported, OUTER, 0, warnings=["-Wall", "-Werror"])


def test_fortran_passes_a_lanes_variables_by_value(tmp_path):
    source = """module m
contains
  real(8) function weighted(q, v)
    integer, intent(in) :: q
    real(8), intent(in) :: v
    weighted = q * v + 1
  end function
  real(8) function bumped(v)
    real(8), intent(inout) :: v
    v = v + 1
    bumped = v
  end function
  subroutine moments(n, f)
    real(8) :: f(n, n, 4), rho
    integer :: q
    do j = 1, n
      do i = 1, n
        rho = i
        do q = 1, 4
          f(i, j, q) = weighted(q, rho) + j
        end do
        f(i, j, 1) = bumped(rho)
        f(i, j, 2) = rho
      end do
    end do
  end subroutine
  subroutine grown(n, a)
    real(8) :: a(n)
    do i = 1, n
      a(i) = exp(a(i) / 50)
    end do
  end subroutine
end module
program t
  use m
  real(8) :: f(19, 19, 4)
  call moments(19, f)
  call grown(size(f), f)
  print '(es25.17)', f
end
"""
    ported = port(tmp_path, source, "t.f90")
    text = ported.function("moments", OUTER)
    assert "weighted((q), (rho))" in text and "bumped(rho)" in text and "!GCC$ unroll 4" in text
    assert "simd" in candidate(ported, "grown").text
    assert_close(ported, OUTER, 2e-15, families=("gcc",))


HELPERS = r"""#include <math.h>
#include <stdio.h>
static float x[40][900], y[900];
static double z[900];
static float logistic(float v) { return 1 / (1 + expf(-v)); }
float swish(float v) { return v * logistic(v); }
static float dot(int n, const float *a, const float *b)
{
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[k] * b[k];
    return sum;
}
static float counted(int n, const float *a)
{
    static const float *scale = &x[0][1];
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[k] * *scale;
    return sum;
}
static float later(int n, const float *a);
void activate(int n) { for (int i = 0; i < n; i++) y[i] = swish(x[1][i]); }
void products(int m, int n) { for (int i = 0; i < m; i++) y[i] += dot(n, x[i], x[0]); }
void waves(int n) { for (int i = 0; i < n; i++) z[i] = sin(0.37 * i) - (1 - 1e-4) * cos(0.37 * i - M_PI / 2); }
void stateful(int m, int n) { for (int i = 0; i < m; i++) y[i] += counted(n, x[i]); }
void early(int m, int n) { for (int i = 0; i < m; i++) y[i] += later(n, x[i]); }
static float later(int n, const float *a) { return dot(n, a, a); }
int main(int argc, char **argv)
{
    /* portwright: skip */
    for (int i = 0; i < 36000; i++) x[i / 900][i % 900] = 0.1f + i % 97 / 37.0f;
    activate(899 + argc), products(39 + argc, 900), waves(899 + argc), stateful(40, 9), early(40, 9);
    for (int i = 0; i < 50; i++) printf("%.9g %.6f\n", y[i], z[i]);
    return !argv;
}
"""


def test_helpers_are_vectorized_in_copies_that_only_the_loop_calls(tmp_path):
    ported, label = port(tmp_path, HELPERS, directives_only=False), "parallel loops rewritten for simd"
    assert [name for name in ("activate", "products", "stateful", "early") if label in labels(ported, name)] == [
        "activate",
        "products",
    ]
    assert candidate(ported, "activate", label).reorders and candidate(ported, "products", label).reorders
    text = ported.text(label)
    assert "v * pw_logistic_lane(v)" in text and "+= pw_dot_simd(" in text
    assert "float swish(float v) { return v * logistic(v); }" in text
    assert_close(ported, label, 1e-5, warnings=STRICT)


@pytest.mark.slow
def test_the_verifier_allows_for_vector_maths_and_for_sums_in_a_helpers_copy(tmp_path, monkeypatch):
    def wanted(region):
        return [SIMD if region.function.name == "waves" else "parallel loops rewritten for simd"]

    propose = CompilerEngine.propose
    monkeypatch.setattr(
        CompilerEngine, "propose", lambda *args: (c for c in propose(*args) if c.label in wanted(args[1]))
    )
    (tmp_path / "t.c").write_text(HELPERS.replace("900", "9000").replace("36000", "360000").replace("899", "8999"))
    report = portwright.port(tmp_path / "t.c", to="openmp", keep="all", budget=0)
    assert (report.status, report.withdrawn) == ("verified", [])
    assert all(call in report.diff for call in ("pw_dot_simd(", "pw_swish_lane(", "pw_sin("))


@pytest.mark.slow
def test_complex_products_verify_although_gcc_fuses_them_when_it_vectorizes(tmp_path):
    (tmp_path / "t.f90").write_text("""program t
  complex(8) :: a(1003), b(1003)
  a = [(cmplx(1d0 / k, sqrt(k + 0.5d0), 8), k = 1, 1003)]
  b = conjg(a(1003:1:-1)) / 3
  do i = 1, 1003
    a(i) = a(i) * b(i)
  end do
  print *, a(::100)
end
""")
    report = portwright.port(tmp_path / "t.f90", to="openmp", keep="all", budget=0, directives_only=True)
    assert (report.status, report.withdrawn) == ("verified", [])
