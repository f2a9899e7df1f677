"""Counted loops. Fortran fixes the number of turns on entry, so a bound that may change is copied first."""

from collections.abc import Iterator
from contextlib import contextmanager

from portwright.emit.cpp import effects, scalars, types
from portwright.emit.cpp.context import SUM, Context, is_plain
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import fold
from portwright.ir.fortran.walk import family, jumps, mentioned, var, walk


def header(
    cx: Context,
    index: f.Variable,
    start: f.Expr,
    stop: f.Expr,
    step: f.Expr | None,
    body: f.Body = (),
    declare: bool = False,
) -> str:
    """`for (...)`, after writing the lines that it needs."""
    spelled, name = types.element(cx, index.type), cx.operand(var(index))

    def held(value: f.Expr, role: str) -> str:
        text = cx.operand(scalars.widened(value), SUM)
        if index not in mentioned(value) and not cx.may_change(body, value):
            return text
        copy = cx.fresh(f"{index.name}_{role}".lower())
        cx.declare(f"const {spelled} {copy} = {text};")
        return copy

    first = cx.expr(scalars.widened(start))
    if fold(start) is None and any(effects.is_stateful(cx, one) for one in (start, stop, step)):
        text, first = first, cx.fresh(f"{index.name}_first".lower())
        cx.declare(f"const {spelled} {first} = {text};")
    last = held(stop, "last")
    by = held(step, "step") if step else "1"
    prefix = f"{spelled} " * (declare or index in cx.loop_indexes)
    if family(index.type) == "real":
        trips = cx.fresh("trips")
        cx.declare(f"{prefix}{name} = {first};")
        return f"for (int {trips} = pw::trips<{spelled}>({name}, {last}, {by}); {trips} > 0; --{trips}, {name} += {by})"
    size = fold(step) if step else 1
    test = f"{by} > 0 ? {name} <= {last} : {name} >= {last}" if size is None else f"{name} {'<>'[size < 0]}= {last}"
    advance = {"1": f"++{name}", "-1": f"--{name}"}.get(by) or f"{name} += {by}"
    if by[1:].isdecimal() and by.startswith("-") and by != "-1":
        advance = f"{name} -= {by[1:]}"
    return f"for ({prefix}{name} = {first}; {test}; {advance})"


@contextmanager
def counted(
    cx: Context,
    index: f.Variable,
    start: f.Expr,
    stop: f.Expr,
    step: f.Expr | None,
    body: f.Body = (),
    declare: bool = False,
) -> Iterator[None]:
    with cx.block(header(cx, index, start, stop, step, body, declare)):
        yield


def own_indexes(body: f.Body, candidates: set[f.Variable]) -> set[f.Variable]:
    """The candidates that are used only inside the DO loops that count them, so each loop can declare its own."""
    total: dict[f.Variable, int] = {}
    for variable in mentioned(body):
        total[variable] = total.get(variable, 0) + 1
    inside: dict[f.Variable, int] = {}
    every_jump = [label for node in walk(body) for label in jumps(node)]
    for loop in walk(body):
        if isinstance(loop, f.Do) and loop.index in candidates and is_plain(loop.index):
            nodes = list(walk(loop.body)) if every_jump else []
            labels = {node.label for node in nodes if isinstance(node, f.Label)}
            from_within = sum(label in labels for node in nodes for label in jumps(node))
            if sum(label in labels for label in every_jump) > from_within:
                return set()
            uses = sum(variable is loop.index for variable in mentioned(loop.body))
            inside[loop.index] = inside.get(loop.index, 0) + 1 + uses
    return {index for index, uses in inside.items() if uses == total[index]}
