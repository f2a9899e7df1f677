"""Which arrays live on the device, for how long, and what is copied meanwhile."""

from functools import partial

import pytest

from portwright.analysis.program import Analysis
from portwright.analysis.spelling import display_name
from portwright.emit.device.insertions import is_insertable
from portwright.emit.offload.program import objection
from portwright.front.load import load_program
from portwright.plan.device.extents import Extents
from portwright.plan.device.planner import Planner
from portwright.porting.device.description import extent
from portwright.source.errors import InputError
from support.porting import opened

PRELUDE = "void *malloc(unsigned long); void free(void *); int printf(const char *, ...);\n"


def planned(tmp_path, text, name="t.c", extents=()):
    project = opened(tmp_path, PRELUDE * (name == "t.c") + text, name)
    program = load_program(project.units, project.root).program
    hooks = partial(objection, program), partial(is_insertable, program), Extents(extents)
    return Planner(Analysis(program), *hooks).plan({})


def stays(plan):
    """Each array's function, and the ends of its stay at which it is copied."""
    return [
        (scope.function.name, display_name(one.section.block), "in" * one.copied_in + "out" * one.copied_out)
        for scope in plan.scopes
        for one in scope.residents
    ]


def copies(plan):
    return [(one.direction, extent(one.section, one.function)) for one in plan.updates if not one.in_fallback]


def test_swapped_buffers_stay_through_a_time_loop_and_a_call(tmp_path):
    plan = planned(
        tmp_path,
        """
        static void step(int n, const double *u, double *v) { for (int i = 1; i < n - 1; i++) v[i] = u[i-1] + u[i+1]; }
        int main(int n, char **argv) {
          double *u = malloc(n * sizeof *u), *v = malloc(n * sizeof *v), *t;
          for (int i = 0; i < n; i++) u[i] = v[i] = i;
          for (int k = 0; k < 9; k++) { step(n, u, v); t = u; u = v; v = t; u[0] = u[n - 2]; }
          printf("%g", u[3]);
        }""",
    )
    assert sorted(stays(plan)) == [("main", "u", "inout"), ("main", "v", "inout")]
    assert copies(plan) == [("to-host", "u[n - 2]"), ("to-device", "u[0]")]
    assert [function.name for function in plan.inherited] == ["step"]


def test_only_what_is_read_goes_in_and_only_what_is_written_comes_out(tmp_path):
    plan = planned(
        tmp_path,
        """
        void f(int m, int n, const double *restrict x, double *restrict y, double *restrict z) {
          double *work = malloc(n * sizeof(double));
          for (int j = 0; j < n; j++) work[j] = 2 * x[j];
          for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) y[i * n + j] = work[n - 1 - j];
          for (int j = 0; j < n; j++) if (x[j] > 0) z[j] = 1;
          free(work);
        }""",
    )
    assert sorted(stays(plan)) == [("f", "work", ""), ("f", "x", "in"), ("f", "y", "out"), ("f", "z", "inout")]
    assert not plan.updates


@pytest.mark.parametrize(
    "between",
    ["p = q;", "p++;", "if (n == 7) goto end;", "unseen();", "free(p); p = malloc(8 * n);", "drop(p);"],
)
def test_a_stay_ends_where_the_array_could_be_lost(tmp_path, between):
    plan = planned(
        tmp_path,
        f"""
        void unseen(void);
        void drop(double *a) {{ printf("gone"); free(a); }}
        void f(int n, double *p, double *q) {{
          for (int i = 0; i < n; i++) p[i] += 1;
          {between}
          for (int i = 0; i < n; i++) p[i] *= 2;
          end:;
        }}""",
    )
    assert [stay for stay in stays(plan) if stay[0] == "f"] == [("f", "p", "inout")] * 2


def test_arrays_that_may_overlap_are_tested_and_the_fallback_gets_current_data(tmp_path):
    plan = planned(
        tmp_path,
        """
        void f(int n, double *a, double *b, int *restrict c) {
          for (int i = 0; i < n; i++) c[i] = i;
          for (int i = 0; i < n; i++) a[i] = b[i] + c[i];
        }""",
    )
    assert [len(scope.apart) for scope in plan.scopes if scope.is_guarded] == [1]
    assert ("to-host", "c") in [(u.direction, display_name(u.section.block)) for u in plan.updates if u.in_fallback]


def extents(plan):
    return [extent(one.section, scope.function) for scope in plan.scopes for one in scope.residents]


def test_an_extent_that_cannot_be_derived_is_asked_for_by_name(tmp_path):
    text = """
        void f(int n, int m, const float *restrict at, const double *restrict x, double *restrict y) {
          for (int i = 0; i < n; i++) y[i] = x[(int)at[i]];
        }"""
    plan = planned(tmp_path, text)
    assert not plan.kernels
    assert "--extent x=COUNT" in next(iter(plan.refused.values()))
    assert "x from 0 to 2 * m - 1" in extents(planned(tmp_path, text, extents=["f/x=2*m"]))
    with pytest.raises(InputError, match="not an extent"):
        Extents(["x=n+"])


@pytest.mark.parametrize(
    "loop", ["for (int i = 0; i < n; i += 2 * m) y[i + 1] = 0;", "for (int i = 0; i < n; i++) if (i * i < m) y[i] = 0;"]
)
def test_a_range_that_could_leave_the_array_is_measured(tmp_path, loop):
    plan = planned(tmp_path, f"void f(int n, int m, double *y) {{ {loop} }}")
    assert extents(plan) == ["y as far as a scan of its subscripts reaches"]


def test_an_index_is_not_followed_where_the_original_may_ignore_it(tmp_path):
    text = """
        void f(int n, const int *restrict at, const double *restrict x, double *restrict y) {
          for (int i = 0; i < n; i++) if (TEST) y[i] = x[at[i]];
        }"""
    assert planned(tmp_path, text.replace("TEST", "at[i] >= 0")).kernels
    assert not planned(tmp_path, text.replace("TEST", "y[i] > 0.5")).kernels


def test_an_index_array_comes_back_before_the_host_measures_with_it(tmp_path):
    plan = planned(
        tmp_path,
        """
        void f(int n, int *restrict at, const double *restrict x, double *restrict y) {
          for (int i = 0; i < n; i++) at[i] = i / 2;
          for (int i = 0; i < n; i++) y[i] = x[at[i]];
        }""",
    )
    assert [ends for _, name, ends in stays(plan) if name == "at"] == ["out", "in"]


def test_a_stay_goes_on_past_a_return_and_through_helpers_that_others_may_call(tmp_path):
    plan = planned(
        tmp_path,
        """
        double relax(int n, double *a) { double s = 0; for (int i = 0; i < n; i++) { a[i] /= 2; s += a[i]; } return s; }
        int solve(int n, double *u) {
          for (int k = 0; k < 99; k++) { double left = relax(n, u); if (left < 1) return k; }
          return -1;
        }""",
    )
    assert stays(plan) == [("relax", "a", "inout"), ("solve", "u", "inout")]
    assert [len(scope.exits) for scope in plan.scopes] == [0, 1]


def test_a_copy_for_a_branch_is_made_in_that_branch(tmp_path):
    plan = planned(
        tmp_path,
        """
        static void show(void *raw, int n) { double (*a)[n] = raw; for (int i = 0; i < n; i++) printf("%g", a[i][i]); }
        static void step(int n, double *u, double noise, const char *title) {
          for (int i = 0; i < n * n; i++) u[i] += 1;
          if (noise > 1) printf("%s %g", title, u[0]);
          if (noise > 2) show(u, n);
        }
        int main(int n, char **argv) {
          double *u = malloc(n * n * sizeof *u);
          for (int k = 0; k < 9; k++) step(n, u, k, argv[0]);
        }""",
    )
    assert [(function, name) for function, name, _ in stays(plan)] == [("main", "u")]
    assert [(one.function.name, type(one.statement).__name__) for one in plan.updates] == [
        ("show", "Loop"),
        ("step", "Eval"),
    ]


def test_a_size_that_changes_after_the_allocation_is_no_extent(tmp_path):
    text = """
        void f(int n, const int *restrict at, double *restrict y) {
          double *x = malloc(n * sizeof *x);
          x[0] = 1; CHANGE
          for (int i = 0; i < n; i++) y[i] = x[at[i]];
        }"""
    assert "x from 0 to n - 1" in extents(planned(tmp_path, text.replace("CHANGE", "")))
    assert "x as far as a scan of its subscripts reaches" in extents(
        planned(tmp_path, text.replace("CHANGE", "n /= 2;"))
    )


def test_the_loop_over_neighbouring_elements_runs_fastest(tmp_path):
    text = """
        double a[99][99], b[99][99];
        void f(void) { for (int j = 0; j < 99; j++) for (int i = 0; i < 99; i++) a[i][j] += b[j][i]; }"""
    (kernel,) = planned(tmp_path, text).kernels
    assert [loop.index.name for loop in kernel.order] == ["i", "j"]
    assert kernel.uncoalesced == ("b",)


def test_an_array_that_a_fortran_callee_also_reads_on_the_host_is_fetched_there(tmp_path):
    plan = planned(
        tmp_path,
        """
        subroutine step(n, a, b)
          real a(n), b(n)
          do i = 1, n
            a(i) = a(i) + 1
          end do
          print *, b(2)
        end
        real u(200)
        u = 0
        do k = 1, 5
          call step(100, u(1), u(101))
          call step(100, u(101), u(1))
        end do
        end
        """,
        "t.f90",
    )
    assert [name for _, name, _ in stays(plan)] == ["u"]
    assert copies(plan) == [("to-host", "b(2)")]


def test_no_copy_comes_between_switch_arms_that_fall_through(tmp_path):
    plan = planned(
        tmp_path,
        """
        void f(int n, int k, double *a) {
          for (int t = 0; t < 9; t++) {
            for (int i = 0; i < n; i++) a[i] += 1;
            switch (k) { case 0: a[0] = a[1]; case 1: a[0] *= 2; }
          }
        }""",
    )
    assert {type(one.statement).__name__ for one in plan.updates} == {"Switch"}


def test_a_modules_table_that_is_also_passed_is_not_kept_on_the_device_for_a_callee(tmp_path):
    text = """
        module m
          real :: table(8)
        contains
          real function at(i)
            at = table(mod(i, 8) + 1)
          end function
          subroutine f(n, a)
            real a(n)
            do i = 1, n
              a(i) = at(i)
            end do
            CALL
          end subroutine
        end module
        """
    assert planned(tmp_path, text.replace("CALL", ""), "t.f90").kernels
    assert not planned(tmp_path, text.replace("CALL", "call g(table)"), "t.f90").kernels
