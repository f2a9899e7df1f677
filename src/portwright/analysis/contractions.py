"""Recognises statements that fold many values into each cell of a table, from operands that its rows or columns share.

c[i][j] = f(c[i][j], left(i, k), right(k, j))   for each k, with any f
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from portwright.analysis.library import behaviour_of
from portwright.analysis.scop.units import mentions
from portwright.analysis.updates import structure
from portwright.ir import tree as t
from portwright.ir.rewriting import rewritten
from portwright.ir.walk import children, walk
from portwright.source.files import NOWHERE

_MOST_OPERANDS = 4
_MOST_NODES = 200
_HARMLESS_CALLS = frozenset({"abs", "fabs", "fabsf", "min", "max", "iand", "ior", "ieor", "popcnt", "merge"})


@dataclass(frozen=True, slots=True, eq=False)
class Inlined(t.Unary):
    """The value of a temporary, in the place of its name."""


@dataclass(frozen=True, slots=True)
class Formula:
    """All that a statement does is `target = value`."""

    target: t.Expr
    value: t.Expr


@dataclass(frozen=True, slots=True)
class Contraction:
    """`row`, `column` and `steps` number the statement's loops; the target stays the same along the `steps`.

    No operand in `left` depends on the column, and none in `right` on the row.
    """

    formula: Formula
    row: int
    column: int
    steps: tuple[int, ...]
    left: tuple[t.Expr, ...]
    right: tuple[t.Expr, ...]

    @property
    def may_trap(self) -> bool:
        """Whether the formula could fail on operands that the original never brings together."""
        known = {structure(part) for part in (self.formula.target, *self.left, *self.right)}
        return any(map(_may_trap, _outside(self.formula.value, known)))


def by_name(expr: t.Expr) -> str:
    """Like `structure`, for expressions whose loops declare their own variables."""
    return structure(rewritten(expr, _keyed_by_name))


def _keyed_by_name(expr: t.Expr) -> t.Expr | None:
    return replace(expr, var=replace(expr.var, key=expr.var.name)) if isinstance(expr, t.Ref) else None


def formula_of(nodes: Sequence[t.Stmt], is_temporary: Callable[[t.Var], bool]) -> Formula | None:
    """The last statement's assignment, if those before it only give values to temporaries."""
    values: dict[t.Var, t.Expr] = {}

    def inlined(expr: t.Expr) -> t.Expr | None:
        known = isinstance(expr, t.Ref | t.Symbol) and next((v for v in values if mentions(expr, v)), None)
        return Inlined(expr.type, expr.span, "()", values[known]) if known else None

    for node in nodes[:-1]:
        if isinstance(node, t.Declare) and node.value is None:
            continue
        step = _assignment(node)
        if step is None or not isinstance(step.target, t.Ref) or not is_temporary(step.target.var):
            return None
        values[step.target.var] = rewritten(step.value, inlined)
        if sum(1 for _ in walk(values[step.target.var])) > _MOST_NODES:
            return None
    last = None if isinstance(nodes[-1], t.Declare) else _assignment(nodes[-1])
    return last and Formula(rewritten(last.target, inlined), rewritten(last.value, inlined))


def _assignment(node: t.Stmt) -> Formula | None:
    match node:
        case t.Declare(value=t.Expr() as value):
            found = Formula(t.Ref(node.var.type, NOWHERE, node.var), _as(node.var.type, value))
        case t.Eval(expr=t.Assign(op="", target=target, value=value)):
            found = Formula(target, _as(target.type, value))
        case t.Eval(expr=t.Assign(op=op, target=target, value=value)) if op not in ("<<", ">>"):
            found = Formula(target, _as(target.type, t.Binary(value.type, NOWHERE, op, _as(value.type, target), value)))
        case t.Block(body=(only,)) if not isinstance(only, t.Declare):
            return _assignment(only)
        case t.If(then=(only,), otherwise=()) if not isinstance(only, t.Declare) and (taken := _assignment(only)):
            found = Formula(
                taken.target, t.Select(taken.target.type, NOWHERE, node.condition, taken.value, taken.target)
            )
            # Where the test fails, the target need not exist.
            if structure(taken.target) not in map(structure, _always_evaluated(node.condition)):
                return None
        case _:
            return None
    odd = t.Assign | t.Opaque | t.Range | t.Aggregate
    return None if any(isinstance(part, odd) for part in walk(found.target, found.value)) else found


def _as(kind: t.Type, value: t.Expr) -> t.Expr:
    return t.Convert(kind, NOWHERE, value) if isinstance(kind, t.Scalar) and value.type != kind else value


def contractions_of(formula: Formula, indices: Sequence[t.Var], cell: Collection[int]) -> Iterator[Contraction]:
    """Each way to see the formula as one, the best first. `cell` has the loops that tell its targets apart."""
    kind = formula.target.type
    steps = tuple(k for k in range(len(indices)) if k not in cell)
    if not (steps and is_number(kind) and isinstance(kind, t.Scalar) and kind.bits >= 32 and is_safe(formula)):
        return
    pairs = permutations(sorted(cell, reverse=True), 2)
    for column, row in sorted(pairs, key=lambda pair: -consecutive(formula.target, indices[pair[0]])):
        left: dict[str, t.Expr] = {}
        right: dict[str, t.Expr] = {}
        sides = {indices[row]: left, indices[column]: right}
        if not _split(formula.value, structure(formula.target), sides) or max(len(left), len(right)) > _MOST_OPERANDS:
            continue
        if all(any(mentions(operand, index) for operand in side.values()) for index, side in sides.items()):
            yield Contraction(formula, row, column, steps, tuple(left.values()), tuple(right.values()))


def is_number(kind: t.Type) -> bool:
    return isinstance(kind, t.Scalar) and kind.kind in ("int", "real") and kind.bits <= 64


def is_literal(expr: t.Expr) -> bool:
    return all(isinstance(node, t.Const | t.Symbol | t.Convert | t.Unary) for node in walk(expr))


def _split(expr: t.Expr, target: str, sides: Mapping[t.Var, dict[str, t.Expr]]) -> bool:
    """Collects the largest parts that depend on only one of the two indices."""
    if structure(expr) == target or is_literal(expr):
        return True
    used = [side for index, side in sides.items() if mentions(expr, index)]
    inside = (structure(part) for part in walk(expr) if isinstance(part, t.Expr))
    if len(used) < 2 and is_number(expr.type) and target not in inside:
        (*used, *sides.values())[0].setdefault(structure(expr), expr)
        return True
    computes = isinstance(expr, t.Binary | t.Unary | t.Convert | t.Select | t.Intrinsic) or (
        isinstance(expr, t.Call) and behaviour_of(expr) is not None
    )
    parts = [part for part in children(expr) if isinstance(part, t.Expr)]
    return computes and all(isinstance(part.type, t.Scalar) and _split(part, target, sides) for part in parts)


def is_safe(formula: Formula) -> bool:
    """Operands are worked out ahead, so nothing that a condition protects may be able to fail."""
    always = {structure(part) for part in _always_evaluated(formula.value)} | {structure(formula.target)}
    protected = (part for part in walk(formula.value) if isinstance(part, t.Expr) and structure(part) not in always)
    return not any(
        isinstance(part, t.Index | t.Deref | t.Member)
        or _may_trap(part)
        or (isinstance(part, t.Ref) and part.var.optional)
        for part in protected
    )


def _always_evaluated(expr: t.Expr) -> Iterator[t.Expr]:
    yield expr
    parts = children(expr)
    conditional = isinstance(expr, t.Select) or (isinstance(expr, t.Binary) and expr.op in ("&&", "||"))
    for part in parts[:1] if conditional else parts:
        if isinstance(part, t.Expr):
            yield from _always_evaluated(part)


def _outside(expr: t.Expr, known: Collection[str]) -> Iterator[t.Expr]:
    if structure(expr) not in known:
        yield expr
        for part in children(expr):
            if isinstance(part, t.Expr):
                yield from _outside(part, known)


def _may_trap(expr: t.Expr) -> bool:
    if isinstance(expr, t.Call | t.Intrinsic):
        return expr.name not in _HARMLESS_CALLS and not expr.name.startswith("__builtin_popcount")
    return isinstance(expr, t.Binary) and expr.op in ("/", "%", "**") and not is_literal(expr.right)


def consecutive(expr: t.Expr, index: t.Var) -> int:
    """Positive if the index walks along consecutive elements more often than across them. A guide to speed."""
    score = 0
    stack: list[t.Expr] = [expr]
    while stack:
        node = stack.pop()
        if isinstance(node, t.Index) and mentions(node, index):
            score += 1 if _adds(node.subscripts[0], index) and not mentions(node.base, index) else -1
        else:
            stack += (part for part in children(node) if isinstance(part, t.Expr))
    return score


def _adds(expr: t.Expr, index: t.Var) -> bool:
    if isinstance(expr, t.Convert | t.Unary) or (isinstance(expr, t.Binary) and expr.op in ("+", "-")):
        return any(_adds(part, index) for part in children(expr) if isinstance(part, t.Expr))
    return isinstance(expr, t.Ref) and expr.var == index
