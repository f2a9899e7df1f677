"""Kinds, ranks and conversions, and small helpers on the tree."""

from dataclasses import replace
from typing import Literal

from portwright.front.fortran.clauses import NotUnderstoodError
from portwright.ir import tree as t
from portwright.ir.walk import rebuilt
from portwright.source.files import Span

Kind = Literal["int", "real", "complex", "bool"]

PROCEDURE = t.OtherType("procedure")
TYPELESS = t.OtherType("BOZ constant")
KEYWORDS: dict[Kind, str] = {"int": "integer", "real": "real", "complex": "complex", "bool": "logical"}
_ORDER = {"int": 0, "real": 1, "complex": 2}


def scalar(kind: Kind, number: int, spelling: str = "") -> t.Scalar:
    """`number` is gfortran's kind number."""
    if number not in ((1, 2, 4, 8, 16) if kind in ("int", "bool") else (4, 8, 10, 16)):
        raise NotUnderstoodError(f"the type {KEYWORDS[kind]}({number})")
    return t.Scalar(kind, number * (16 if kind == "complex" else 8), True, spelling or f"{KEYWORDS[kind]}({number})")


def kind_number(of: t.Type) -> int:
    match element(of):
        case t.Scalar(kind=kind, bits=bits):
            return bits // (16 if kind == "complex" else 8)
        case t.Text():
            return 1
    raise NotUnderstoodError("the kind of a value that has none")


def element(of: t.Type) -> t.Type:
    return of.element if isinstance(of, t.Array) else of


def pointee(of: t.Type) -> t.Type:
    return of.target if isinstance(of, t.Pointer) else of


def rank(of: t.Type) -> int:
    return len(of.dims) if isinstance(of, t.Array) else 0


def category(of: t.Type) -> str:
    """int, real, complex, bool, text or other, for a value or its elements."""
    of = element(of)
    return of.kind if isinstance(of, t.Scalar) else "text" if isinstance(of, t.Text) else "other"


def is_numeric(of: t.Type) -> bool:
    return category(of) in _ORDER


def is_polymorphic(of: t.Type) -> bool:
    of = element(of)
    return isinstance(of, t.Record | t.OtherType) and of.spelling.lower().startswith("class")


def with_rank(of: t.Type, dimensions: int) -> t.Type:
    """The type of a section or an intermediate result."""
    return t.Array(of, (t.Dim(None, None),) * dimensions, "assumed-shape", True) if dimensions else of


def common_type(left: t.Type, right: t.Type) -> t.Scalar:
    left, right = element(left), element(right)
    if not isinstance(left, t.Scalar) or not isinstance(right, t.Scalar):
        raise NotUnderstoodError("arithmetic on values that are not numbers")
    if left.kind == right.kind:
        return left if left.bits >= right.bits else right
    low, high = sorted((left, right), key=lambda one: _ORDER.get(one.kind, -1))
    if low.kind == "real" and kind_number(low) > kind_number(high):
        return scalar("complex", kind_number(low))
    return high


def convert(value: t.Expr, to: t.Type, span: Span) -> t.Expr:
    """Converts each element of `value` to the element type of `to`, where both are intrinsic."""
    to = element(to)
    if not isinstance(to, t.Scalar) or element(value.type) == to:
        return value
    return t.Convert(with_rank(to, rank(value.type)), span, value)


def dereferenced(value: t.Expr) -> t.Expr:
    return t.Deref(value.type.target, value.span, value) if isinstance(value.type, t.Pointer) else value


def pointer_itself(value: t.Expr) -> t.Expr:
    return value.pointer if isinstance(value, t.Deref) else value


def is_writable(value: t.Expr) -> bool:
    while isinstance(value, t.Index | t.Member):
        value = value.base
    return isinstance(value, t.Deref) or (isinstance(value, t.Ref) and not value.var.constant)


def placed_at(value: t.Expr, span: Span) -> t.Expr:
    return rebuilt(value, lambda node: replace(node, span=span))
