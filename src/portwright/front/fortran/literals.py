"""Literal constants."""

import math
import re
import struct

from portwright.front.fortran.clauses import Clause
from portwright.front.fortran.scope import Scope
from portwright.front.fortran.types import TYPELESS, Kind, category, common_type, convert, kind_number, scalar
from portwright.front.fortran.typing_rules import default_type, kind_of, promoted
from portwright.ir import tree as t
from portwright.source.files import Span, decode


def literal(kind: str, clause: Clause, scope: Scope, span: Span) -> t.Expr:
    statement, dialect = clause.statement, scope.context.dialect
    if kind == "string":
        return t.Const(t.Text(t.Const(t.INT, span, len(clause.string))), span, decode(clause.string.encode("latin-1")))
    if kind == "boz":
        return t.Const(TYPELESS, span, clause.boz_value())
    if kind == "complex":
        return _complex(clause, scope, span)
    digits, _, suffix = clause.text.partition("_")
    family: Kind = "int" if kind == "int" else "real" if kind == "real" else "bool"
    if suffix:
        number = kind_of(scope.context.evaluate(scope, clause.cut(len(digits) + 1)))
        of = promoted(family, number, "", dialect)
    elif kind == "real" and ("d" in digits or "q" in digits):
        of = promoted("real", dialect.double_kind if "d" in digits else 16, "", dialect)
    else:
        of = default_type(family, dialect)
    if kind == "logical":
        return t.Const(of, span, int(digits == ".true."))
    if kind == "real":
        return t.Const(of, span, _rounded(float(re.sub("[dq]", "e", digits)), of))
    if isinstance(macro := statement.symbols.get(clause.start), str):
        return t.Symbol(of, span, macro, int(digits))
    return t.Const(of, span, int(digits))


def _rounded(value: float, of: t.Scalar) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", value))[0]) if kind_number(of) == 4 else value
    except OverflowError:
        return math.copysign(math.inf, value)


def _complex(clause: Clause, scope: Scope, span: Span) -> t.Expr:
    parts = [scope.context.evaluate(scope, part) for part in clause.cut(1, -1).split()]
    common: t.Type = common_type(parts[0].type, parts[1].type)
    if category(common) == "int":
        common = default_type("real", scope.context.dialect)
    of = scalar("complex", kind_number(common))
    real, imaginary = map(_number, parts)
    if real is None or imaginary is None:
        return t.Intrinsic(of, span, "cmplx", tuple(convert(part, common, span) for part in parts))
    return t.Const(of, span, complex(_rounded(real, of), _rounded(imaginary, of)))


def _number(part: t.Expr) -> float | None:
    match part:
        case t.Const(value=int(value) | float(value)):
            return value
        case t.Unary(operand=t.Const(value=int(value) | float(value))):
            return -value if part.op == "-" else value
    return None
