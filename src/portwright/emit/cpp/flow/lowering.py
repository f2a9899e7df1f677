"""Every way to reach a label becomes a plain Goto."""

from dataclasses import replace

from portwright.emit.cpp.flow import paths
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import integer, var

OWNER = "(jumps)"
_FLAGS = {"end": "at_end", "eor": "at_end_of_record", "err": "io_failed"}


def lowered(body: f.Body) -> tuple[f.Body, f.Body]:
    """The declarations of the flags that I/O statements now set, and the new body."""
    flags: dict[str, f.Variable] = {}

    def lower(stmt: f.Stmt) -> f.Body | None:
        span = stmt.span
        if isinstance(stmt, f.Io) and stmt.branches:
            for key in stmt.branches:
                flags.setdefault(key, f.Variable(_FLAGS[key], f.Number("logical", 1), OWNER, span))
            controls = {**stmt.controls, **{key: var(flags[key]) for key in stmt.branches}}
            tests = (f.If(span, var(flags[key]), (f.Goto(span, label),)) for key, label in stmt.branches.items())
            return replace(stmt, controls=controls, branches={}), *tests
        if isinstance(stmt, f.Invoke) and stmt.labels:
            cases = (f.Case((integer(place),), (f.Goto(span, label),)) for place, label in enumerate(stmt.labels, 1))
            return (f.Select(span, replace(stmt.call, type=f.INTEGER), tuple(cases)),)
        if isinstance(stmt, f.If) and stmt.otherwise and [type(one) for one in stmt.then] == [f.Goto]:
            return replace(stmt, otherwise=()), *paths.replaced(stmt.otherwise, lower)
        return None

    body = paths.replaced(body, lower)
    return tuple(f.Declare(flag.span, flag) for flag in flags.values()), body
