"""Programs in which Fortran meets C, or uses C's names for procedures of its own."""

import pytest

from portwright.analysis.program import Analysis
from portwright.front.load import load_program
from portwright.source.options import Options
from support.parsing import unit_for


def verdicts(tmp_path, fortran, c="", pure=()):
    """By the name of the function that holds the loop."""
    (tmp_path / "f.f90").write_text(fortran)
    (tmp_path / "c.c").write_text(c or "typedef int nothing;")
    loaded = load_program([unit_for(tmp_path / name) for name in ("f.f90", "c.c")], tmp_path, cache=False)
    assert not loaded.failures
    analysis = Analysis(loaded.program, Options(pure=pure))
    return sorted((facts.function.name, facts.verdict) for facts in analysis.loops())


def main(declarations, loop, before=""):
    return (
        f"program p\n{declarations}\nreal(8) :: x(99)\nx = 1\n{before}\ndo i = 2, 98\n{loop}\nend do\nprint *, x\nend\n"
    )


def bound(header, *declarations):
    return "\n".join(["interface", f"{header} bind(c)", *declarations, "end", "end interface"])


@pytest.mark.parametrize(
    ("declarations", "loop"),
    [
        ("", "call div(x(i - 1), x(i))"),
        ("real(8), external :: round", "x(i) = round(x(i))"),
        ("interface\nreal(8) function y0(a)\nreal(8) a\nend\nend interface", "x(i) = y0(x(i))"),
    ],
)
def test_a_procedure_is_not_the_c_library_s_function_of_its_name(tmp_path, declarations, loop):
    assert verdicts(tmp_path, main(declarations, loop)) == [("p", "unknown")]


@pytest.mark.parametrize("c", ["", "double round_(double *x) { return *x; }"])
def test_it_can_be_declared_pure_in_any_case(tmp_path, c):
    fortran = main("real(8), external :: round", "x(i) = round(x(i))")
    assert verdicts(tmp_path, fortran, c, pure=("Round",)) == [("p", "parallel")]


def test_a_call_goes_to_the_name_with_the_underscore(tmp_path):
    c = "static int calls; double draw(void) { return 1; } double draw_(void) { return draw() + calls++; }"
    assert verdicts(tmp_path, main("real(8), external :: draw", "x(i) = draw()"), c) == [("p", "unknown")]


def test_both_functions_of_one_name_are_judged(tmp_path):
    fortran = "subroutine fill(x)\nreal :: x(99)\ndo i = 2, 99\nx(i) = x(i - 1)\nend do\nend\n"
    c = "void fill(float *x) { for (int i = 0; i < 99; i++) x[i] = 0; }"
    assert verdicts(tmp_path, fortran, c) == [("fill", "parallel"), ("fill", "serial")]


@pytest.mark.parametrize(("binding", "name"), [("bind(c)", "put"), ("", "put_")])
def test_fortran_writes_through_the_pointers_that_c_passes(tmp_path, binding, name):
    fortran = f"subroutine put(to, from) {binding}\nreal(8) :: to, from\nto = from + 1\nend\n"
    c = f"""void {name}(double *, double *);
    void run(double *x) {{ for (int i = 1; i < 99; i++) {name}(&x[i], &x[i - 1]); }}"""
    assert verdicts(tmp_path, fortran, c) == [("run", "unknown")]


def test_c_reads_through_the_references_that_fortran_passes(tmp_path):
    fortran = main(bound("real(8) function peek(a)", "real(8) a"), "x(i) = peek(x(i))")
    assert verdicts(tmp_path, fortran, "double peek(const double *a) { return a[-1]; }") == [("p", "unknown")]


def test_a_variable_that_c_sets_is_no_longer_known(tmp_path):
    fortran = main(bound("subroutine set(k)"), "x(i + k) = x(i) + 1", "k = 0\ncall set(k)")
    assert verdicts(tmp_path, fortran, "void set(int *k) { *k = 1; }") == [("p", "guarded")]


@pytest.mark.parametrize(
    ("c", "expected"),
    [
        ("#include <math.h>\ndouble f(double a) { return 2 * sin(a); }", "parallel"),
        ("extern struct { double last; } block_; double f(double a) { return a + block_.last; }", "unknown"),
    ],
)
def test_a_function_of_numbers_alone_is_followed(tmp_path, c, expected):
    declarations = bound("real(8) function f(a)", "real(8), value :: a") + "\nreal(8) last\ncommon /block/ last"
    assert verdicts(tmp_path, main(declarations, "last = i\nx(i) = f(x(i))"), c) == [("p", expected)]


@pytest.mark.parametrize("call", ["call shift(x(2), x(1))", "call apply(shift)"])
def test_what_fortran_passes_to_c_may_overlap(tmp_path, call):
    fortran = (
        f"program p\nexternal shift\nreal(8) :: x(99)\n{call}\nend\n"
        "subroutine apply(f)\nreal(8) :: x(99)\ncall f(x(2), x(1))\nend\n"
    )
    c = """void shift_(double *to, double *from) { for (int i = 0; i < 98; i++) to[i] = from[i]; }
    void other(void) { double a[98], b[98]; shift_(a, b); }"""
    assert verdicts(tmp_path, fortran, c) == [("shift_", "guarded")]


@pytest.mark.parametrize(
    ("c", "closed"),
    [
        ("", True),
        ("extern int block_; int n(void) { return block_; }", False),
        ("void back_(void); void again(void) { back_(); }", False),
    ],
)
def test_a_program_is_not_whole_if_c_may_reach_fortran_s_variables(tmp_path, c, closed):
    (tmp_path / "f.f90").write_text("common /block/ n\ncall tick()\nend\nsubroutine back\nend\n")
    (tmp_path / "c.c").write_text(f'#include <stdio.h>\nvoid tick_(void) {{ fputs("", stderr); }}\n{c}')
    loaded = load_program([unit_for(tmp_path / name) for name in ("f.f90", "c.c")], tmp_path, cache=False)
    assert loaded.program.closed is closed
