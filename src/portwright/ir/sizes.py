"""Constants and sizes as they are in this build."""

import math

from portwright.ir import tree as t

_POINTER_BYTES = 8


def constant_value(expr: t.Expr | None) -> int | None:
    match expr:
        case t.Const(value=int(value)) | t.Symbol(value=value):
            return value
        case t.Convert() | t.Unary(op="()" | "+"):
            return constant_value(expr.operand)
        case t.Unary(op="-") if (inner := constant_value(expr.operand)) is not None:
            return -inner
        case t.Binary() if (a := constant_value(expr.left)) is not None and (
            b := constant_value(expr.right)
        ) is not None:
            power = a**b if expr.op == "**" and 0 <= b < 64 else None
            return {"+": a + b, "-": a - b, "*": a * b, "/": int(a / b) if b else None, "**": power}.get(expr.op)
        case t.Intrinsic(name="min" | "max") if None not in (values := [constant_value(arg) for arg in expr.args]):
            return (min if expr.name == "min" else max)(value or 0 for value in values)
    return None


def constant_bounds(array: t.Array) -> list[tuple[int | None, int | None]]:
    default = int(array.column_major)
    return [(constant_value(dim.lower) if dim.lower else default, constant_value(dim.upper)) for dim in array.dims]


def size_in_bytes(type_: t.Type, program: t.Program) -> int | None:
    """Without padding; None if it is not a constant. A member of unknown size counts as a pointer."""
    match type_:
        case t.Scalar():
            return type_.bits // 8
        case t.Text():
            return constant_value(type_.length)
        case t.Record():
            members = program.records.get(type_.key, ())
            return sum(size_in_bytes(member, program) or _POINTER_BYTES for _, member in members)
        case t.Array():
            bounds = constant_bounds(type_)
            extents = [max(0, high - low + 1) for low, high in bounds if low is not None and high is not None]
            each = size_in_bytes(type_.element, program)
            return math.prod(extents) * each if each is not None and len(extents) == len(bounds) else None
    return _POINTER_BYTES
