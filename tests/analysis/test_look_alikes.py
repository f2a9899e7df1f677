"""Calls and declarations that do more than they seem to."""

import pytest

from support.verdicts import marked_loop

LOOP = "void f(double *restrict a, int *restrict s) { int n = 1; for (int i = 1; i < 99; i++) { %s } }"


@pytest.mark.parametrize(
    ("before", "statement", "expected"),
    [
        ("void div(double *, const double *);", "div(&a[i], &a[i - 1]);", "unknown"),
        ("void y1(double *);", "y1(a);", "unknown"),
        ("double y1(double);", "a[i] = y1(a[i]);", "parallel"),
        ("int parity(int);", "a[i] = parity(i);", "unknown"),
        ("", 'a[i] = __builtin_parity(i) + __builtin_inf() + __builtin_nan("");', "parallel"),
        ("__attribute__((weak)) double hook(double x) { return x; }", "a[i] = hook(a[i]);", "unknown"),
        ("int g(int) __attribute__((__weak__)); int g(int x) { return x; }", "a[i] = g(1);", "unknown"),
        ("__attribute__((noinline)) double hook(double x) { return x; }", "a[i] = hook(a[i]);", "parallel"),
        ("", "typedef double row[n++]; a[i] = sizeof(row);", "serial"),
        ("", "double w[n++]; w[0] = i; a[i] = w[0];", "serial"),
        ("", "double w[n + i]; w[0] = i; a[i] = w[0];", "parallel"),
    ],
)
def test_c(tmp_path, before, statement, expected):
    assert marked_loop(tmp_path, f"{before}\n{LOOP % statement}").verdict == expected


@pytest.mark.parametrize(("dummy", "parallel"), [("real", True), ("complex", False), ("real(8)", False)])
def test_a_wider_dummy_covers_the_next_element_too(tmp_path, dummy, parallel):
    text = f"""subroutine s(x)
real x(100)
do i = 1, 99
  call turn(x(i))
end do
end
subroutine turn(a)
{dummy} a
a = -a
end
"""
    verdict = marked_loop(tmp_path, text, "t.f90", flags=["-fallow-argument-mismatch"]).verdict
    assert (verdict == "parallel") is parallel and verdict != "guarded"


@pytest.mark.parametrize(("attribute", "expected"), [("", "parallel"), ("__attribute__((may_alias))", "guarded")])
def test_a_type_may_say_that_it_overlaps_others(tmp_path, attribute, expected):
    text = f"""typedef int {attribute} bits;
    void f(bits *to, float *from) {{ for (int i = 1; i < 99; i++) to[i] = from[i - 1]; }}"""
    assert marked_loop(tmp_path, text).verdict == expected


def test_a_declaration_does_not_cover_the_name_with_an_underscore(tmp_path):
    text = "double scale_(double);" + LOOP % "a[i] = scale_(a[i]);"
    assert marked_loop(tmp_path, text, pure=("scale",)).verdict == "unknown"
