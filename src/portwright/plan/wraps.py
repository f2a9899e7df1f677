"""Periodic subscripts such as `(i + 1) % n`, which need no division away from the ends of the loop."""

from collections.abc import Iterator
from dataclasses import dataclass

from portwright.analysis.updates import structure
from portwright.ir import tree as t
from portwright.ir.walk import Node, children, walk
from portwright.plan.profit import estimate

_LEAST_PERIOD = 16

Term = tuple[int, t.Expr]


@dataclass(frozen=True, slots=True)
class Wrap:
    """While `0 <= index + shift < period`, that sum is the value of `remainder`.

    `shift` holds signed terms. With `raised`, the dividend also adds one period, to stay positive.
    """

    remainder: t.Expr
    dividend: t.Expr
    period: t.Expr
    shift: tuple[Term, ...]
    raised: bool


def find_wraps(loop: t.Loop, changing: set[t.Var]) -> tuple[Wrap, ...]:
    """The loop is parallel, so what every iteration reads at one place, and no thread has a copy of, is fixed."""
    changing = changing | {node.var for node in walk(loop) if isinstance(node, t.Declare)}
    if loop.test not in ("<", "<=") or any(isinstance(node, t.Jump) for node in walk(loop)):
        return ()
    return tuple(filter(None, (_wrap(node, loop.index, changing) for s in loop.body for node in _always_evaluated(s))))


def _always_evaluated(node: Node) -> Iterator[Node]:
    yield node
    conditional = isinstance(node, t.If | t.Select | t.Loop) or getattr(node, "op", "") in ("&&", "||")
    if getattr(node, "name", "") != "merge":
        for child in children(node)[: 1 if conditional else None]:
            yield from _always_evaluated(child)


def _wrap(node: Node, index: t.Var, changing: set[t.Var]) -> Wrap | None:
    match node:
        case (
            t.Binary(op="%", left=dividend, right=period)
            | t.Intrinsic(name="mod" | "modulo", args=(t.Expr() as dividend, t.Expr() as period))
        ) if getattr(node.type, "kind", "") == "int" and not isinstance(dividend, t.Convert):
            shift = list(_terms(dividend, 1))
            if not _take(shift, index.key) or (estimate(period) or _LEAST_PERIOD) < _LEAST_PERIOD:
                return None
            raised = _take(shift, structure(_widened(period)))
            if all(_is_fixed(part, changing) for part in walk(period, *(term for _, term in shift))):
                return Wrap(node, dividend, period, tuple(shift), raised)
    return None


def _widened(expr: t.Expr) -> t.Expr:
    """Without conversions of a signed integer that keep its bits."""
    match expr:
        case t.Convert(type=t.Scalar(bits=bits), operand=t.Expr(type=t.Scalar(kind="int", signed=True) as source)):
            return _widened(expr.operand) if source.bits <= bits else expr
        case t.Unary(op="()"):
            return _widened(expr.operand)
    return expr


def _terms(expr: t.Expr, sign: int) -> Iterator[Term]:
    match expr := _widened(expr):
        case t.Binary(op="+" | "-"):
            yield from _terms(expr.left, sign)
            yield from _terms(expr.right, sign if expr.op == "+" else -sign)
        case _:
            yield sign, expr


def _take(terms: list[Term], wanted: str) -> bool:
    found = [term for term in terms if term[0] > 0 and structure(term[1]) == wanted]
    if found:
        terms.remove(found[0])
    return bool(found)


def _is_fixed(node: Node, changing: set[t.Var]) -> bool:
    if isinstance(node, t.Ref):
        return node.var not in changing
    if isinstance(node, t.Intrinsic):
        return node.name == "size"
    whole = getattr(getattr(node, "type", None), "kind", "int") == "int"
    return whole and isinstance(
        node, t.Const | t.Symbol | t.Index | t.Member | t.Deref | t.Convert | t.Unary | t.Binary
    )
