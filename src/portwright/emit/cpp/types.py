"""The C++ type of one element."""

from portwright.emit.cpp import signatures, strings
from portwright.emit.cpp.context import Context, UncoveredError
from portwright.ir.fortran import tree as f


def element(cx: Context, of: f.Type) -> str:
    match of:
        case f.Number():
            return cx.number(of)
        case f.Text():
            return strings.element(cx, of)
        case f.Record(key="c_ptr" | "c_funptr"):
            return "pw::c_ptr"
        case f.Record(key="*"):
            raise UncoveredError("CLASS(*) in this place")
        case f.Record():
            return cx.type_name(of.key)
        case f.Routine():
            return signatures.function_type(cx, cx.program.procedures.get(of.interface))
    return "void"


def alike(left: f.Type, right: f.Type) -> bool:
    """Whether a value of one can stand for the other without reading its bytes anew."""
    if f.Record("*", polymorphic=True) in (left, right):
        return True
    if isinstance(left, f.Number) or isinstance(right, f.Number):
        return left == right or f.VOID in (left, right)
    if isinstance(left, f.Record) and isinstance(right, f.Record):
        return left.key == right.key or left.polymorphic or right.polymorphic
    return type(left) is type(right) or f.VOID in (left, right)
