"""What the printers of all languages share."""

from collections.abc import Callable
from dataclasses import dataclass

from portwright.ir import tree as t

COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
ATOM = 100


class UnprintableError(Exception):
    """The code has no faithful spelling, so whatever needed it is left as it is."""


@dataclass(frozen=True, slots=True)
class Printed:
    """`type` is the type that the compiler gives `text`; a higher `binding` holds tighter."""

    text: str
    binding: int
    type: t.Type

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def is_integer(kind: t.Type) -> bool:
    return isinstance(kind, t.Scalar) and kind.kind == "int"


def widens(source: t.Type, target: t.Type) -> bool:
    """Whether an operator converts `source` to `target` unasked, and keeps its value and sign."""
    if not (isinstance(source, t.Scalar) and isinstance(target, t.Scalar)):
        return False
    if source.kind == "int" and target.kind == "real":
        return True
    if source.kind != target.kind or source.kind not in ("int", "real"):
        return False
    return source == target or (source.bits < target.bits and (target.signed or not source.signed))


def operand_type(expr: t.Binary) -> t.Type | None:
    """The type in which an arithmetic operator or a comparison works, where both operands take one."""
    left, right = expr.left.type, expr.right.type
    if not (isinstance(left, t.Scalar) and isinstance(right, t.Scalar)):
        return None
    if expr.op in ("+", "-", "*", "/", "%", "&", "|", "^"):
        return expr.type if isinstance(expr.type, t.Scalar) and expr.type.kind in ("int", "real") else None
    if expr.op in COMPARISONS and left.kind == right.kind == "int":
        if isinstance(expr.right, t.Const) and isinstance(expr.right.value, int) and 0 <= expr.right.value < 2**31:
            return left if left.bits >= 32 else t.INT
        return left if widens(right, left) else right if widens(left, right) else t.LONG
    return None


def operands(
    expr: t.Binary, show: Callable[[t.Expr], Printed], convert: Callable[[Printed, t.Type], Printed]
) -> tuple[Printed, Printed]:
    """Both operands, with only the conversions that the language would not make itself."""
    wanted = operand_type(expr)
    if wanted is None:
        return show(expr.left), show(expr.right)

    def side(operand: t.Expr) -> Printed:
        while isinstance(operand, t.Convert) and operand.type == wanted:
            operand = operand.operand
        shown = show(operand)
        small = isinstance(operand, t.Const) and isinstance(operand.value, int) and operand.value >= 0
        return shown if widens(shown.type, wanted) or (small and shown.type == t.INT) else convert(shown, wanted)

    left, right = side(expr.left), side(expr.right)
    if wanted in (left.type, right.type):
        return left, right
    if expr.op in COMPARISONS and (widens(left.type, right.type) or widens(right.type, left.type)):
        return left, right
    if isinstance(expr.left, t.Const) and not isinstance(expr.right, t.Const):
        return left, convert(right, wanted)
    return convert(left, wanted), right


def floor_division(expr: t.Intrinsic) -> tuple[t.Expr, t.Expr]:
    """The dividend and the divisor, which is positive."""
    match expr.args:
        case (t.Expr() as dividend, t.Expr() as divisor):
            return dividend, divisor
    raise UnprintableError("a floor division without two arguments")
