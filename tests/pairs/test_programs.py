import json
import subprocess
import sys
from pathlib import Path

import pytest

import portwright
from portwright.api.verifying import open_session
from support.command import portwright as command
from support.folders import write_files

pytestmark = pytest.mark.slow

SERIAL = r"""#include <stdio.h>
#include <stdlib.h>
static void fill(int n, double *a) {
  /*FILL*/
  for (int i = 0; i < n; i++) a[i] = 1.0 / (i + 3) + 1;
}
static double total(int n, const double *a) {
  double s = 0;
  /*TOTAL*/
  for (int i = 0; i < n; i++)
    s += a[i] * a[i];
  return s;
}
int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1000;
  double *a = malloc(n * sizeof *a);
  fill(n, a);
  printf("total %.2f\n", total(n, a));
}
"""
SUM = "#pragma omp parallel for reduction(+:s)"
RIGHT = SERIAL.replace("/*FILL*/", "#pragma omp parallel for").replace("/*TOTAL*/", SUM)
TARGET = "#pragma omp target teams distribute parallel for"
FIXED = SERIAL.replace("argc > 1 ? atoi(argv[1]) : ", "")


def verified(folder, original, port, names=("a.c", "b.c"), **options):
    write_files(folder, dict(zip(names, (original, port), strict=True)))
    return portwright.verify(folder / names[0], folder / names[1], **options)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("pair"), {"a.c": SERIAL, "b.c": RIGHT})
    with open_session(folder / "a.c", folder / "b.c", args="1000") as opened:
        yield opened


def test_a_right_port_passes_every_check(session):
    verdict = session.judge()
    names = ["output", "schedules", "inputs", "sanitizers", "races", "coverage", "effect"]
    assert (verdict.answer, {c.name: c.status for c in verdict.checks}) == ("same", dict.fromkeys(names, "passed"))
    assert verdict.coverage.lines_run == verdict.coverage.lines >= 3


SCHEDULE = (
    "double h = -1;\n#pragma omp parallel for firstprivate(h)\n for (int i = 0; i < n; i++) h = h < 0 ? i : h + 1,"
)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("s += a[i]", "s += (float)a[i]", "output"),  # only in digits that are not printed
        ("i < n; i++)\n", "i < n / 4 * 4; i++)\n", "output"),  # right for the input that was given
        (
            "#pragma omp parallel for\n  for (int i = 0; i < n; i++) a[i] = 1.0 / (i",
            f"{SCHEDULE} a[i] = 1.0 / (h",
            "output",
        ),
        ("reduction(+:s)", "if(n > 100000)", ("output", "race")),
        ("malloc(n *", "malloc((n - 1) *", "memory"),
        ("fill(n, a);", "fill(n, a + 99999999);", "crash"),
        ("return s;", "return t;", "build"),
    ],
)
def test_wrong_variants_are_caught(session, old, new, cause):
    assert old in RIGHT
    verdict = session.judge({Path("b.c"): RIGHT.replace(old, new).encode()}, quick=True)
    assert verdict.answer == "different"
    assert verdict.cause and verdict.cause in cause


def test_a_port_that_never_ends_is_undecided(session):
    endless = RIGHT.replace("return s;", "for (volatile int k = 0;; k = 1);")
    verdict = session.judge({Path("b.c"): endless.encode()}, quick=True, detectors=False, patience=0.3)
    assert (verdict.answer, verdict.cause) == ("undecided", "timeout")


def test_the_command_shows_the_smallest_input_both_values_and_the_loop(tmp_path):
    write_files(tmp_path, {"a.c": SERIAL, "b.c": RIGHT.replace("i < n; i++)\n", "i < (n > 10 ? n - 1 : n); i++)\n")})
    done = command(tmp_path, "verify", "a.c", "b.c", "--args", "1000", "--format", "json")
    found = json.loads(done.stdout)["difference"]
    wanted = [sum((1 / (i + 3) + 1) ** 2 for i in range(n)) for n in (11, 10)]
    assert (done.returncode, found["input"], found["function"], found["line"]) == (1, "11", "total", 10)
    assert [found["original"], found["port"]] == [f"{value:.2f}" for value in wanted]


def test_bad_usage_and_a_crashing_original_have_status_2_and_openacc_3(tmp_path):
    files = {
        "a.c": SERIAL,
        "crash.c": "int main(void) { __builtin_abort(); }",
        "m.c": "#pragma acc routine\nint main() {}",
    }
    write_files(tmp_path, files)
    for words, status, said in (
        (["a.c", "missing.c"], 2, b"missing.c"),
        (["a.c", "a.c", "--ignore", "("], 2, b"regular expression"),
        (["crash.c", "a.c"], 2, b"crash.c"),
        (["a.c", "m.c"], 3, b"OpenACC"),
    ):
        done = command(tmp_path, "verify", *words)
        assert (done.returncode, said in done.stderr + done.stdout) == (status, True)


@pytest.mark.parametrize("first", ["", "import portwright.verify.rules"])
def test_verify_is_a_function_and_a_package(first):
    code = f"""{first}
import portwright
from portwright import InputError, verify
import portwright.verify.rules as rules
assert portwright.verify.rules is rules
for function in (verify, portwright.verify):
    try: function("missing.c", "missing.c")
    except InputError: print("called")
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"called\ncalled\n"


UNRUN = "if (n > 5000) {\n#pragma omp parallel for\n for (int i = 0; i < n; i++) a[i] = 0;\n} else"
RESULT = f"{sum((1 / (i + 3) + 1) ** 2 for i in range(1000)):.2f}"
UNFELT = FIXED.replace(
    "fill(n, a);", "fill(n, a); double *b = malloc(8 * n);\n/*B*/\nfor (int i = 0; i < n; i++) b[i] = i;"
)


@pytest.mark.parametrize(
    ("original", "port", "options", "why"),
    [
        (FIXED, f'#include <stdio.h>\nint main(void) {{ puts("total {RESULT}"); }}', {}, "written in its source"),
        (FIXED, FIXED.replace("/*FILL*/", UNRUN), {}, "never ran: "),
        (UNFELT, UNFELT.replace("b[i] = i", "b[i] = -i"), {}, "do not depend on the changed loop"),
        (FIXED.replace("+ 1;", "+ 0.0 / 0;"), FIXED.replace("+ 1;", "- 0.0 / 0;"), {}, "NaN"),
        (FIXED, FIXED.replace("+ 1;", "+ 1.1;"), {"atol": 1e6}, "tolerance"),
        (FIXED, FIXED.replace("+ 1;", "+ 1.1;"), {"ignore": "total"}, "masked or ignored"),
    ],
    ids=["remembered", "unrun", "unfelt", "nan", "tolerance", "ignored"],
)
def test_an_agreement_that_shows_nothing_is_undecided(tmp_path, original, port, options, why):
    report = verified(tmp_path, original, port, **options)
    assert (report.status, why in report.summary) == ("undecided", True), report.summary


def test_a_fault_in_the_original_is_the_originals(tmp_path):
    original = FIXED.replace("fill(n, a);", "fill(n, a); volatile int k = 2147483647; k += argc;")
    report = verified(tmp_path, original, original.replace("a[i] * a[i]", "(a[i]) * a[i]"))
    assert report.status == "same"
    assert [(f.side, f.code, Path(f.file).name, f.line) for f in report.findings] == [
        ("original", "undefined-behaviour", "a.c", 17)
    ]


def test_offload_runs_on_a_device_where_wrong_maps_show(tmp_path):
    def port(fill, total):
        text = FIXED.replace("/*FILL*/", f"{TARGET} {fill}")
        return text.replace("/*TOTAL*/", f"{TARGET} reduction(+:s) {total}").encode()

    write_files(tmp_path, {"a.c": FIXED, "b.c": port("map(from:a[0:n])", "map(to:a[0:n])")})
    with open_session(tmp_path / "a.c", tmp_path / "b.c") as session:
        assert (session.judge(quick=True).answer, session.ran_on) == ("same", "host-device")
        unmapped = session.judge({Path("b.c"): port("map(from:a[0:n])", "")}, quick=True)
        assert [(fault.code, fault.site.line) for fault in unmapped.faults] == [("missing-map", 9)]
        assert session.judge({Path("b.c"): port("map(to:a[0:n])", "map(to:a[0:n])")}, quick=True).answer == "different"


FORTRAN = """program p
real(8) :: s
s = 0
!DIRECTIVE
do i = 1, 1000
  s = s + (1d0 / (i + 2) + 1)**2
end do
write (*, '(a, f9.2)') 'total', s
end
"""


def test_a_translation_is_judged_in_the_digits_that_neither_prints(tmp_path):
    write_files(tmp_path, {"a.f90": FORTRAN, "b.c": FIXED})
    with open_session(tmp_path / "a.f90", tmp_path / "b.c") as session:
        variants = (FIXED, FIXED.replace("1.0 /", "1.0f /"))
        answers = [session.judge({Path("b.c"): v.encode()}, quick=True, detectors=False).answer for v in variants]
    assert answers == ["same", "different"]


def test_fortran_offload_is_undecided_rather_than_run_on_the_host(tmp_path):
    report = verified(tmp_path, FORTRAN, FORTRAN.replace("!DIRECTIVE", "!$omp target simd"), ("a.f90", "b.f90"))
    assert (report.status, report.port.model, report.checks[0].status) == ("undecided", "offload", "not-run")


def test_a_port_without_a_build_replaces_files_in_the_originals_project(tmp_path):
    banner = FIXED.replace("fill(n, a);", 'fill(n, a); puts("version NAME");')
    files = {"app/Makefile": "app: main.c\n\tcc -O1 main.c -o app\n", "app/main.c": banner}
    write_files(tmp_path, {**files, "out/main.c": banner.replace("NAME", "new").replace("i + 3", "i + 4")})
    with open_session(tmp_path / "app", tmp_path / "out", build="make", ignore="^version") as session:
        verdict = session.judge(quick=True)
    assert (verdict.answer, RESULT in verdict.detail) == ("different", True)


def test_a_function_is_compared_by_itself_where_the_program_only_says_pass(tmp_path):
    original = FIXED.replace('printf("total %.2f\\n", total(n, a));', 'puts(total(n, a) > 1000 ? "PASS" : "FAIL");')
    report = verified(tmp_path, original, original.replace("i + 3", "i + 4"))
    assert (report.status, report.difference.place, report.difference.original) == ("different", "a[0]", str(1 / 3 + 1))
    assert "captured" in report.difference.input


def test_a_copy_of_the_original_in_the_ports_folder_does_not_stand_for_the_port(tmp_path):
    wrong = FIXED.replace("i + 3", "i + 4")
    files = {"app/Makefile": "app: main.c\n\tcc main.c -o app\n", "app/main.c": FIXED}
    write_files(tmp_path, {**files, "out/main.c": wrong, "out/main_serial.c": FIXED, "out/a_serial.c": FIXED})
    with open_session(tmp_path / "app", tmp_path / "out", build="make") as session:
        assert session.port.base == {Path("main.c"): wrong.encode()}
    write_files(tmp_path, {"out/main_serial.c": FIXED.replace("i + 3", "3 + i")})
    with pytest.raises(portwright.InputError, match="could replace main"):
        portwright.verify(tmp_path / "app", tmp_path / "out", build="make")


def test_a_changed_helper_whose_results_are_never_shown_is_undecided(tmp_path):
    original = """#include <stdio.h>
static int twice(int x) { return 2 * x; }
int y[100];
int main(void) {
  for (int i = 0; i < 100; i++) y[i] = twice(i);
  puts("done");
}
"""
    report = verified(tmp_path, original, original.replace("2 * x", "3 * x"))
    assert (report.status, "do not depend" in report.summary) == ("undecided", True), report.summary
