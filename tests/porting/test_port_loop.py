"""The porting loop against candidates that are right, and against those that a weaker check would pass."""

import pytest

from portwright.run import process
from support.porting import PARALLEL, Proposal, changed, checks, port_with, why

pytestmark = pytest.mark.slow

SMOOTH = """
#include <stdio.h>
#include <stdlib.h>
void smooth(int n, const double *a, double *b) {
  for (int i = 1; i < n - 1; i++) b[i] = 0.5 * (a[i - 1] + a[i + 1]);
}
void scale(int n, double *b) {
  for (int i = 0; i < n; i++) b[i] *= 3;
}
void unused(int n, double *b) {
  for (int i = 0; i < n; i++) b[i] = 1;
}
int main(void) {
  int n = 1000;
  double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b);
  for (int i = 0; i < n; i++) a[i] = b[i] = i;
  smooth(n, a, b);
  scale(n, b);
  printf("%.2f\\n", b[7]);
}
"""


def test_a_right_port_passes_every_check_and_a_rerun_starts_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("portwright.verify.executable.machine_is_busy", lambda: False)
    said = []
    proposals = {"smooth": [PARALLEL], "scale": [PARALLEL], "unused": [PARALLEL]}
    ported = port_with(tmp_path, SMOOTH, proposals, progress=said.append)
    assert ported.report.status == "verified"
    assert [check.status for check in ported.report.checks] == ["passed"] * 4
    assert "bit for bit" in checks(ported)["regions"].detail
    assert "every entry of 2 regions" in checks(ported)["races"].detail
    assert changed(ported) == {"smooth", "scale"}
    assert "never ran" in why(ported, "unused")
    assert ported.files["t.c"].count(b"#pragma omp") == 2
    assert b"pw_" not in ported.files["t.c"]
    assert any("the whole job should take" in line for line in said)

    monkeypatch.setattr(process, "run", lambda argv, **_: pytest.fail(f"ran {argv}"))
    assert port_with(tmp_path, SMOOTH, proposals) == ported


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (";", "perturbed inputs"),  # on this input the kernel changes nothing
        ("for (int i = 1; i < n - 1; i++) b[i] = a[i];", "perturbed inputs"),
        ("LOOP b[900] += 1e-13;", "own inputs"),
        ("LOOP ((double *)a)[3] = 0;", "own inputs"),
        ("LOOP *(volatile int *)0 = 0;", "crashed"),
        ("LOOP nonsense;", "test build failed"),
    ],
)
def test_what_the_output_hides_is_caught_and_the_rest_is_kept(tmp_path, wrong, complaint):
    ported = port_with(tmp_path, SMOOTH, {"smooth": [wrong], "scale": [PARALLEL]})
    assert ported.report.status == "verified"
    assert changed(ported) == {"scale"}
    assert complaint in why(ported, "smooth")


def test_the_next_candidate_follows_a_withdrawn_one(tmp_path):
    ported = port_with(tmp_path, SMOOTH, {"scale": [Proposal("LOOP b[500] = 0;", label="bad"), PARALLEL]})
    assert changed(ported) == {"scale"}
    assert [line.split(":")[1] for line in ported.report.withdrawn] == ["8 (bad)"]


def test_candidates_that_crash_or_do_not_build_are_blamed_while_tuning(tmp_path):
    text = SMOOTH.replace("n = 1000", "n = 1000000")
    proposals = {"smooth": ["abort();", PARALLEL], "scale": ["nonsense;", PARALLEL]}
    ported = port_with(tmp_path, text, proposals, budget=5)
    assert changed(ported) == {"smooth", "scale"}
    assert len(ported.report.withdrawn) == 2
    assert all(any(words in line for line in ported.report.withdrawn) for words in ("signal 6", "does not build"))


def test_output_files_are_compared_on_every_input(tmp_path):
    text = SMOOTH.replace("main(void)", "main(int argc, char **argv)").replace("n = 1000", "n = atoi(argv[1])")
    text = text.replace('printf("%.2f\\n", b[7]);', 'fwrite(b, sizeof *b, n, fopen("out.bin", "w"));')
    wrong = "LOOP\n#ifndef PW_PROBE\nif (n == 33) b[7] = 0;\n#endif\n"
    ported = port_with(
        tmp_path, text, {"smooth": [PARALLEL], "scale": [wrong]}, args=("20", "33"), compare=("out.bin",)
    )
    assert changed(ported) == {"smooth"}
    assert "and 33, out.bin differs" in ported.report.withdrawn[0]


def test_a_guard_that_always_falls_back_shows_nothing(tmp_path):
    ported = port_with(tmp_path, SMOOTH, {"scale": [f"if (n < 0) {{ TRACE {PARALLEL} }} else LOOP"]})
    assert ported.report.status == "inconclusive"
    assert "fallback" in ported.report.summary
    assert not ported.files


def test_a_race_that_changes_no_value_is_found(tmp_path):
    racy = "volatile int seen;\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) { b[i] *= 3; seen = i; }"
    ported = port_with(tmp_path, SMOOTH, {"scale": [racy]})
    assert ported.report.status == "differs"
    assert checks(ported)["races"].status == "failed"


def test_without_the_detector_the_race_check_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr("portwright.run.toolchain.race_detector", lambda: None)
    ported = port_with(tmp_path, SMOOTH, {"scale": [PARALLEL]})
    assert ported.report.status == "verified"
    assert checks(ported)["races"].status == "not-run"


def test_an_edit_that_is_only_wrong_as_delivered_is_blamed(tmp_path):
    wrong = "\n#ifndef PW_PROBE\nb[7] = 0;\n#endif\nLOOP"
    said = []
    ported = port_with(tmp_path, SMOOTH, {"smooth": [PARALLEL], "scale": [wrong]}, progress=said.append)
    assert changed(ported) == {"smooth"} and any("going on with the rest" in line for line in said)
    assert "line 1 of standard output" in ported.report.withdrawn[0]


def test_a_fault_at_one_small_size_is_found_though_the_port_hides_it_behind_a_threshold(tmp_path):
    text = SMOOTH.replace(
        "scale(n, b);", "for (int k = 0; k < 3000; k++) { b[7] = 1; scale(k % 1000, b); a[0] += b[7]; }"
    )
    wrong = "LOOP\n#ifdef PW_PROBE\nif (n == 777) b[7] = 0;\n#endif\n"
    assert port_with(tmp_path, text.replace("b[7]);", "a[0]);"), {"scale": [wrong]}).report.status == "differs"


LOCALS = """
#include <stdio.h>
static int i;
static double last(int n, double *out) {
  double work[64] = {0}, t = 0, kept = 0;
  for (i = 0; i < n; i++) { t = 2 * i; work[i] = t; out[i] = t + 1; kept = t; }
  return (kept + work[9]) * 1e-9;
}
int main(void) { double out[64] = {0}; double r = last(64, out); printf("%.2f\\n", r + out[0]); }
"""


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("\n#pragma omp parallel for private(t) lastprivate(i, kept)\nLOOP", "verified"),
        ("\n#pragma omp parallel for private(t, kept) lastprivate(i)\nLOOP", "differs"),
        ("LOOP work[40] = 0;", "differs"),
        ("LOOP out[40] = 0;", "differs"),
    ],
)
def test_live_locals_and_callers_frames_are_compared_and_dead_variables_are_not(tmp_path, text, status):
    assert port_with(tmp_path, LOCALS, {"last": [text]}).report.status == status


def test_storing_zeros_on_zeros_can_be_verified_but_nan_shows_nothing(tmp_path):
    text = """
    #include <stdio.h>
    #include <stdlib.h>
    struct box { int *cells; };
    void clear(struct box *b) { for (int i = 0; i < 5000; i++) b->cells[i] = 0; }
    void spoil(double *a, double zero) { for (int i = 0; i < 100; i++) a[i] = zero / zero; }
    int main(int argc, char **argv) {
      struct box b = {calloc(5000, sizeof(int))};
      static double a[100];
      clear(&b);
      spoil(a, argc - 1);
      printf("%d %f\\n", b.cells[9], a[9]);
    }"""
    ported = port_with(tmp_path, text, {"clear": [PARALLEL], "spoil": [PARALLEL]})
    assert changed(ported) == {"clear"}
    assert "NaN" in why(ported, "spoil")
    assert any("prints NaN" in note for note in ported.report.notes)


SUM = """
#include <stdio.h>
static float a[300000];
__attribute__((noinline)) float term(int i) { return a[i]; }
float total(int n) {
  float s = 0;
  for (int i = 0; i < n; i++) s += term(i);
  return s;
}
int main(void) {
  for (int i = 0; i < 300000; i++) a[i] = TERM;
  printf("%e\\n", total(300000));
}
"""
REDUCTION = Proposal("\n#pragma omp parallel for reduction(+:s)\nLOOP", reorders=True)


def test_a_float_sum_that_no_compiler_flag_reorders_gets_a_measured_tolerance(tmp_path):
    text = SUM.replace("TERM", "0.1f")
    ported = port_with(tmp_path, text, {"total": [REDUCTION]})
    assert ported.report.status == "verified"
    assert "tolerance" in checks(ported)["output"].detail
    short = Proposal("n -= n / 20;" + REDUCTION.text, reorders=True)
    assert port_with(tmp_path, text, {"total": [short]}).report.status == "differs"


def test_a_sum_in_a_template_is_calibrated_in_each_of_its_types(tmp_path):
    text = """
    #include <stdio.h>
    template <class T> T total(const T *a, int n) {
      T s = 0;
      for (int i = 0; i < n; i++) s += a[i];
      return s;
    }
    static double d[300000];
    static float f[300000];
    int main() {
      for (int i = 0; i < 300000; i++) d[i] = f[i] = 0.1f;
      printf("%e\\n", total(d, 300000));
      printf("%e\\n", total(f, 300000));
    }"""
    assert port_with(tmp_path, text, {"total": [REDUCTION]}, name="t.cpp").report.status == "verified"


def test_an_ill_conditioned_sum_falls_back_to_its_order(tmp_path):
    text = SUM.replace("TERM", "i == 0 ? 1e7f : i == 299999 ? -1e7f : 0.3f")
    ported = port_with(tmp_path, text, {"total": [REDUCTION, "/* in order */ LOOP"]})
    assert b"in order" in ported.files["t.c"]
    assert not ported.report.withdrawn
    assert any("not reordered" in note for note in ported.report.notes)


def test_exact_refuses_reordering(tmp_path):
    ported = port_with(tmp_path, SUM.replace("TERM", "1"), {"total": [REDUCTION]}, exact=True)
    assert ported.report.status == "unchanged"


def test_a_region_with_output_is_checked_in_place(tmp_path):
    text = """
    #include <stdio.h>
    void show(void) { for (int i = 0; i < 3; i++) printf("%d\\n", i); }
    int main(void) { show(); }"""
    ported = port_with(tmp_path, text, {"show": ["LOOP"]})
    assert (ported.report.status, checks(ported)["regions"].status) == ("verified", "not-run")
    assert port_with(tmp_path, text, {"show": ['LOOP puts("more");']}).report.status == "differs"


@pytest.mark.parametrize(("clause", "status"), [("reduction(+:s)", "verified"), ("private(s)", "inconclusive")])
def test_dormant_pragmas_are_reported_and_run(tmp_path, clause, status):
    dormant = f'int s = 0;\n#pragma omp parallel for {clause}\nfor (int i = 0; i < n; i++) s += i;\nprintf("%d", s);'
    ported = port_with(tmp_path, SMOOTH.replace("smooth(n, a, b);", dormant), {"scale": [PARALLEL]})
    assert ported.report.status == status
    assert "dormant OpenMP code (t.c:18)" in " ".join([ported.report.summary, *ported.report.notes])
    assert checks(ported)["regions"].status == ("passed" if status == "verified" else "not-run")


def test_varying_results_end_the_job_with_their_cause(tmp_path):
    text = "#include <time.h>\n" + SMOOTH.replace("int n = 1000;", "int n = 1000; srand(time(0));")
    ported = port_with(tmp_path, text.replace("b[i] = i;", "b[i] = rand();"), {"scale": [PARALLEL]})
    assert ported.report.status == "inconclusive"
    assert "fixed seed" in ported.report.summary


@pytest.mark.parametrize(
    ("value", "status"), [("1000000000L + rand() % 1000000000", "inconclusive"), ("(long)time(0)", "verified")]
)
def test_a_random_result_is_not_taken_for_a_time_stamp(tmp_path, value, status):
    start = f'int n = 1000; srand(time(0)); printf("%ld\\n", {value});'
    text = "#include <time.h>\n" + SMOOTH.replace("int n = 1000;", start)
    assert port_with(tmp_path, text, {"scale": [PARALLEL]}).report.status == status


FORTRAN = """\
      program main
      double precision a(100), s
      call fill(a, 100)
      call big(s)
      print '(2f12.2)', a(2), s
      end
      subroutine fill(a, n)
      double precision a(n), t
      do 10 i = 1, n
         t = i
         if (i .eq. 5) go to 10
         a(i) = 2 * t
   10 continue
      end
      subroutine big(s)
      double precision s, w(3000000)
      do 20 i = 1, 3000000
   20 w(i) = i
      s = w(int(w(77)))
      end
"""


@pytest.mark.parametrize(("after", "status"), [("", "verified"), ("s = s + 1\n", "differs")])
def test_a_fortran_scalar_that_could_stay_in_a_register_is_compared(tmp_path, after, status):
    text = """\
integer :: a(100) = 3, r
call total(a, r)
print *, r / 1000
end
subroutine total(a, r)
integer :: a(100), r, s
s = 0
do i = 1, 100
  s = s + a(i)
end do
r = s
end
"""
    proposal = "!$omp parallel do reduction(+:s)\nLOOP" + after
    assert port_with(tmp_path, text, {"total": [proposal]}, name="t.f90").report.status == status


def test_a_region_that_ends_its_procedure_leaves_the_local_arrays_in_place(tmp_path):
    text = """\
real(8) :: a(9)
call fill(a, 9 + command_argument_count())
print *, a
end
subroutine fill(a, n)
real(8) :: a(n), w(256)
do i = 1, n
  w(i) = i
  a(i) = w(1) + w(i)
end do
end
"""
    report = port_with(tmp_path, text, {"fill": ["LOOP"]}, name="t.f90", flags=("-O2", "-fno-inline")).report
    assert (report.status, report.withdrawn) == ("verified", [])


def test_an_implicitly_typed_variable_first_named_in_a_region_keeps_its_value(tmp_path):
    text = "do i = 1, 5\n  last = i\nend do\nprint *, last\nend\n"
    assert port_with(tmp_path, "program p\n" + text, {"p": ["LOOP"]}, name="t.f90").report.status == "verified"


def test_fortran_with_labels_and_a_local_too_large_for_the_stack(tmp_path):
    directive = "c$omp parallel do private(t)\nLOOP"
    ported = port_with(tmp_path, FORTRAN, {"fill": [directive + "      a(50) = 0\n", directive]}, name="t.f")
    assert ported.report.status == "verified"
    assert len(ported.report.withdrawn) == 1
    assert checks(ported)["races"].status == "passed"
    assert b"      save w\n" in ported.files["t.f"]


def test_a_complex_product_written_by_hand_keeps_its_port(tmp_path):
    source = """
#include <stdio.h>
#include <stdlib.h>
typedef struct { double re, im; } pair;
void turn(int n, pair *restrict to, const pair *restrict a, const pair *restrict b) {
  for (int i = 0; i < n; i++) {
    to[i].re = a[i].re * b[i].re - a[i].im * b[i].im;
    to[i].im = a[i].re * b[i].im + a[i].im * b[i].re;
  }
}
pair a[1003], b[1003], c[1003];
int main(int argc, char **argv) {
  for (int i = 0; i < 1003; i++) a[i] = (pair){rand() / 7e8, rand() / 7e8}, b[i] = (pair){rand() / 7e8, 0.3};
  turn(1002 + argc, c, a, b);
  printf("%.3f\\n", c[500].re);
}
"""
    ported = port_with(tmp_path, source, {"turn": [PARALLEL]}, flags=("-O3", "-march=native"))
    assert changed(ported) == {"turn"} and not ported.report.withdrawn
