"""The intrinsic operators."""

from portwright.front.fortran.types import category, common_type, convert, element, is_numeric, rank, with_rank
from portwright.ir import tree as t
from portwright.source.files import Span

_COMPARISONS = {"==": "==", "/=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_CONNECTIVES = {".and.": "&&", ".or.": "||", ".eqv.": "eqv", ".neqv.": "neqv"}


def unary(operator: str, operand: t.Expr, span: Span) -> t.Expr | None:
    """None where the language gives the operator no meaning for this operand."""
    of = with_rank(element(operand.type), rank(operand.type))
    if operator == "()":
        return t.Unary(of, span, "()", operand)
    if operator == ".not." and category(of) == "bool":
        return t.Unary(of, span, "!", operand)
    if operator in ("+", "-") and is_numeric(of):
        return t.Unary(of, span, "+" if operator == "+" else "-", operand)
    return None


def binary(operator: str, left: t.Expr, right: t.Expr, logical: t.Scalar, span: Span) -> t.Expr | None:
    """None where the language gives the operator no meaning for these operands."""
    ranks = {rank(left.type), rank(right.type)} - {0}
    if len(ranks) > 1:
        return None
    dimensions = max(ranks, default=0)
    categories = category(left.type), category(right.type)
    numeric = is_numeric(left.type) and is_numeric(right.type)
    if categories == ("text", "text"):
        if operator == "//":
            return t.Binary(with_rank(t.Text(None), dimensions), span, "//", left, right)
        if operator in _COMPARISONS:
            return t.Binary(with_rank(logical, dimensions), span, _COMPARISONS[operator], left, right)
        return None
    if operator == "**" and numeric and categories[1] == "int" and categories[0] != "int":
        return t.Binary(with_rank(element(left.type), dimensions), span, "**", left, right)
    if numeric and operator in ("+", "-", "*", "/", "**", *_COMPARISONS):
        name = _COMPARISONS.get(operator, operator)
    elif categories == ("bool", "bool") and operator in _CONNECTIVES:
        name = _CONNECTIVES[operator]
    else:
        return None
    common = common_type(left.type, right.type)
    result = with_rank(logical if operator in _COMPARISONS else common, dimensions)
    return t.Binary(result, span, name, convert(left, common, span), convert(right, common, span))
