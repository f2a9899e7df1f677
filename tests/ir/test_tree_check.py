from dataclasses import replace

import pytest

from portwright.ir import tree as t
from portwright.ir.check import check_program
from portwright.source.files import NOWHERE, Span
from support.parsing import parse

ONE = t.Const(t.INT, NOWHERE, 1)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        (t.Jump(NOWHERE, "goto", "away"), "missing label"),
        (t.Jump(NOWHERE, "break", "t.c:f:0"), "not around it"),
        (t.Eval(NOWHERE, t.Assign(t.INT, NOWHERE, ONE, ONE)), "needs a place"),
        (t.Eval(NOWHERE, t.Deref(t.INT, NOWHERE, ONE)), "not a pointer"),
        (t.Eval(Span("other.c", 0, 1, 1), ONE), "unknown file"),
    ],
)
def test_a_broken_rule_is_named(tmp_path, statement, fault):
    program = parse(tmp_path, "void f(void) {}")
    assert check_program(program) == []
    (found,) = check_program(replace(program, functions=(replace(program.functions[0], body=(statement,)),)))
    assert fault in found
