"""Subscripts of a section, restated as subscripts of its array."""

from portwright.front.fortran.clauses import NotUnderstoodError
from portwright.front.fortran.types import common_type, convert, placed_at, rank
from portwright.ir import tree as t
from portwright.source.files import Span


def composed(section: t.Index, subscripts: tuple[t.Expr, ...], span: Span) -> tuple[t.Expr, ...]:
    """`c(i)`, where `c` stands for `a(l:u, j)`, is `a(l + i - 1, j)`."""
    assert isinstance(section.base.type, t.Array)
    waiting, result = list(subscripts), []
    for position, (outer, dim) in enumerate(zip(section.subscripts, section.base.type.dims, strict=True), 1):
        if not isinstance(outer, t.Range) and not rank(outer.type):
            result.append(outer)
            continue
        inner = waiting.pop(0)
        if not isinstance(outer, t.Range) or outer.step or rank(inner.type):
            raise NotUnderstoodError("an associate name for a strided section")
        inquiry = t.Intrinsic(t.INT, span, "lbound", (section.base, t.Const(t.INT, span, position)))
        first = outer.lower or (dim.lower if isinstance(dim.lower, t.Const) else inquiry)
        if isinstance(inner, t.Range):
            lower = _counted_from(first, inner.lower, span) if inner.lower else outer.lower
            upper = _counted_from(first, inner.upper, span) if inner.upper else outer.upper
            result.append(t.Range(t.INT, span, lower, upper, inner.step))
        else:
            result.append(_counted_from(first, inner, span))
    return tuple(result)


def _counted_from(first: t.Expr, index: t.Expr, span: Span) -> t.Expr:
    if isinstance(first, t.Const) and first.value == 1:
        return index
    of = common_type(first.type, index.type)
    total = t.Binary(of, span, "+", convert(placed_at(first, span), of, span), convert(index, of, span))
    return t.Binary(of, span, "-", total, t.Const(of, span, 1))
