import random
import subprocess

import pytest

from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_expr
from portwright.source.files import NOWHERE, Language

UNSIGNED = t.Scalar("int", 32, signed=False)
DOUBLE = t.Scalar("real", 64)


def ref(name, kind=t.INT):
    return t.Ref(kind, NOWHERE, t.Var(name, name, kind, t.Storage.LOCAL, NOWHERE))


def const(value, kind=t.INT):
    return t.Const(kind, NOWHERE, value)


def binary(op, left, right, kind=t.INT):
    return t.Binary(kind, NOWHERE, op, left, right)


def wide(expr):
    return t.Convert(t.LONG, NOWHERE, expr)


a, b, c = map(ref, "abc")


@pytest.mark.parametrize(
    ("expr", "as_c", "as_fortran"),
    [
        (binary("-", binary("-", a, b), c), "a - b - c", "a - b - c"),
        (binary("-", a, binary("-", b, c)), "a - (b - c)", "a - (b - c)"),
        (binary("*", a, binary("/", b, c)), "a * (b / c)", "a*(b/c)"),
        (binary("*", a, const(-2)), "a * -2", "a*(-2)"),
        (binary("+", a, const(-2)), "a - 2", "a - 2"),
        (binary("*", wide(a), wide(b), t.LONG), "(long)a * b", "int(a, 8)*b"),
        (binary("*", const(2, t.LONG), a, t.LONG), "2 * (long)a", "2*int(a, 8)"),
        (binary("<", wide(a), wide(b), t.BOOL), "a < b", "a < b"),
        (binary("%", a, t.Symbol(t.INT, NOWHERE, "N", 8)), "a % N", "mod(a, N)"),
        (binary("*", a, const(0.5, DOUBLE), DOUBLE), "a * 0.5", "a*0.5d0"),
        (t.Intrinsic(t.LONG, NOWHERE, "max", (const(0, t.LONG), wide(a))), "0 > a ? 0 : (long)a", "max(0, a)"),
    ],
)
def test_spelling(expr, as_c, as_fortran):
    assert print_expr(expr, Language.C) == as_c
    assert print_expr(expr, Language.FORTRAN) == as_fortran


def test_signed_and_unsigned_compare_by_value():
    assert print_expr(binary("<", a, ref("u", UNSIGNED), t.BOOL), Language.C) == "(long)a < u"


def test_references_and_members_read_as_in_the_source():
    record = t.Record("G", "G")
    vector = t.Array(DOUBLE, (t.Dim(None, None),), "vector")
    grid = t.Deref(record, NOWHERE, ref("grid", t.Pointer(record, reference=True)))
    this = t.Deref(record, NOWHERE, ref("this", t.Pointer(record)))
    element = t.Index(DOUBLE, NOWHERE, t.Member(vector, NOWHERE, grid, "cells"), (a,))
    assert print_expr(element, Language.CPP) == "grid.cells[a]"
    assert print_expr(t.AddressOf(t.Pointer(DOUBLE), NOWHERE, element), Language.CPP) == "&grid.cells.data()[a]"
    size = t.Intrinsic(t.LONG, NOWHERE, "size", (t.Member(vector, NOWHERE, this, "cells"),))
    assert print_expr(size, Language.CPP) == "this->cells.size()"


@pytest.mark.parametrize("language", Language)
def test_what_is_not_modelled_is_refused(language):
    with pytest.raises(UnprintableError):
        print_expr(t.Opaque(t.INT, NOWHERE, "inline assembly"), language)


VALUES = {"a": 2_000_000_011, "b": -70_001, "c": 7}


def random_expr(rng, depth):
    """A 64-bit expression over 32-bit variables, and its value."""
    if depth == 0:
        if rng.random() < 0.3:
            value = rng.randint(-9, 9)
            return const(value, rng.choice([t.INT, t.LONG])), value
        name = rng.choice("abc")
        return rng.choice([ref(name), wide(ref(name))]), VALUES[name]
    (left, x), (right, y) = (random_expr(rng, rng.randrange(depth)) for _ in range(2))
    quotient = y and abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
    choices = [
        (binary("+", left, right, t.LONG), x + y),
        (binary("-", left, right, t.LONG), x - y),
        (binary("*", left, right, t.LONG), x * y),
        (t.Unary(t.LONG, NOWHERE, "-", left), -x),
        (t.Intrinsic(t.LONG, NOWHERE, "min", (left, right)), min(x, y)),
        (t.Intrinsic(t.LONG, NOWHERE, "max", (left, right)), max(x, y)),
        (t.Intrinsic(t.LONG, NOWHERE, "floordiv", (left, const(4))), x // 4),
        (t.Select(t.LONG, NOWHERE, binary("!=", left, right, t.BOOL), left, const(3)), x if x != y else 3),
    ]
    if y:
        choices += [(binary("/", left, right, t.LONG), quotient), (binary("%", left, right, t.LONG), x - quotient * y)]
    return rng.choice([choice for choice in choices if abs(choice[1]) < 2**62])


@pytest.mark.parametrize("language", [Language.C, Language.FORTRAN])
def test_compilers_compute_the_value_of_the_tree(tmp_path, language):
    rng = random.Random(7)
    cases = [random_expr(rng, rng.randint(1, 4)) for _ in range(300)]
    texts = [print_expr(expr, language) for expr, _ in cases]
    values = ", ".join(f"{name} = {value}" for name, value in VALUES.items())
    if language is Language.C:
        lines = [f"int main(void) {{ int {values};", *(f'__builtin_printf("%ld\\n", (long)({x}));' for x in texts), "}"]
        name, command = "p.c", ["gcc", "-Werror=parentheses"]
    else:
        lines = [f"integer :: {values}", *(f"print *, {text}" for text in texts), "end"]
        name, command = "p.f90", ["gfortran", "-std=f2008", "-ffree-line-length-none"]
    (tmp_path / name).write_text("\n".join(lines) + "\n")
    subprocess.run([*command, name, "-o", "p"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "p"], capture_output=True, check=True).stdout.split()
    assert list(zip(texts, map(int, printed), strict=True)) == [(x, v) for x, (_, v) in zip(texts, cases, strict=True)]
