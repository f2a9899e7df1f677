"""Expressions as Fortran."""

import math
from functools import reduce

from portwright.ir import tree as t
from portwright.ir.printing import ATOM, Printed, UnprintableError, floor_division, is_integer, operands, widens
from portwright.source.files import NOWHERE

_LEVELS = ("eqv neqv", "||", "&&", "!", "== != < <= > >=", "//", "+ -", "* /", "**")
_BINDING = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}
_SPELLING = {"eqv": ".eqv.", "neqv": ".neqv.", "||": ".or.", "&&": ".and.", "!=": "/="}
_FUNCTIONS = {"%": "mod", "&": "iand", "|": "ior", "^": "ieor", "<<": "shiftl", ">>": "shifta"}
_TYPES = {"int": "integer", "real": "real", "complex": "complex", "bool": "logical"}
_DOUBLE = t.Scalar("real", 64)


def _kind(scalar: t.Scalar) -> int:
    return scalar.bits // (16 if scalar.kind == "complex" else 8)


def type_name(scalar: t.Scalar) -> str:
    return scalar.spelling or f"{_TYPES[scalar.kind]}({_kind(scalar)})"


def show(expr: t.Expr) -> Printed:
    match expr:
        case t.Const():
            return _constant(expr)
        case t.Symbol():
            return Printed(expr.name, ATOM, expr.type)
        case t.Ref():
            return Printed(expr.var.name, ATOM, expr.type)
        case t.Index():
            subscripts = ", ".join(_subscript(subscript) for subscript in expr.subscripts)
            return Printed(f"{show(expr.base).text}({subscripts})", ATOM, expr.type)
        case t.Member():
            return Printed(f"{show(expr.base).text}%{expr.name}", ATOM, expr.type)
        case t.Deref(pointer=place) | t.AddressOf(place=place):
            return Printed(show(place).text, ATOM, expr.type)
        case t.Unary():
            return _unary(expr)
        case t.Binary():
            return _binary(expr)
        case t.Select():
            arms = (convert(show(arm), expr.type).text for arm in (expr.then, expr.otherwise))
            return Printed(f"merge({', '.join(arms)}, {show(expr.condition).text})", ATOM, expr.type)
        case t.Convert():
            return convert(show(expr.operand), expr.type)
        case t.Assign(op=""):
            return Printed(f"{show(expr.target).text} = {show(expr.value).text}", 0, expr.type)
        case t.Intrinsic(name="floordiv"):
            dividend, divisor = (convert(show(part), expr.type) for part in floor_division(expr))
            whole = f"{dividend.text} - modulo({dividend.text}, {divisor.text})"
            return Printed(f"({whole})/{divisor.within(ATOM)}", _BINDING["/"], expr.type)
        case t.Intrinsic(name="min" | "max" | "mod" | "modulo" | "abs") if is_integer(expr.type):
            return _uniform_call(expr.name, [argument for argument in expr.args if argument is not None], expr.type)
        case t.Intrinsic() | t.Call():
            return _call(expr)
    raise UnprintableError(f"an expression of kind {type(expr).__name__}")


def convert(value: Printed, kind: t.Type) -> Printed:
    if value.type == kind or not isinstance(kind, t.Scalar) or kind.kind == "bool":
        return value
    if kind.kind == "int" and value.text.lstrip("-").isdigit():
        return Printed(f"{value.text}_{_kind(kind)}", value.binding, kind)
    if kind == _DOUBLE:
        return Printed(f"dble({value.text})", ATOM, kind)
    function = {"int": "int({}, {})", "real": "real({}, {})", "complex": "cmplx({}, kind={})"}[kind.kind]
    return Printed(function.format(value.text, _kind(kind)), ATOM, kind)


def _constant(expr: t.Const) -> Printed:
    value, kind = expr.value, expr.type
    if isinstance(kind, t.Scalar) and isinstance(value, int | float) and math.isfinite(value):
        binding = _BINDING["-"] if value < 0 else ATOM
        if kind.kind == "bool":
            return Printed(".true." if value else ".false.", ATOM, kind)
        if kind.kind == "int":
            small = abs(value) < 2**31
            return Printed(f"{int(value)}" + ("" if small else "_8"), binding, t.INT if small else t.LONG)
        if kind.kind == "real":
            digits = repr(float(value))
            if kind.bits == 64:
                return Printed(digits.replace("e", "d") if "e" in digits else digits + "d0", binding, kind)
            return Printed(digits if kind.bits == 32 else f"{digits}_{_kind(kind)}", binding, kind)
    raise UnprintableError("a constant that is not a finite number")


def _subscript(expr: t.Expr | None) -> str:
    if expr is None:
        return ""
    if isinstance(expr, t.Range):
        return f"{_subscript(expr.lower)}:{_subscript(expr.upper)}" + (f":{_subscript(expr.step)}" if expr.step else "")
    while isinstance(expr, t.Convert) and is_integer(expr.type) and widens(expr.operand.type, expr.type):
        expr = expr.operand
    return show(expr).text


def _unary(expr: t.Unary) -> Printed:
    operand = show(expr.operand)
    if expr.op == "()":
        return Printed(f"({operand.text})", ATOM, operand.type)
    if expr.op == "~":
        return Printed(f"not({operand.text})", ATOM, operand.type)
    binding = _BINDING[expr.op]
    return Printed((".not. " if expr.op == "!" else expr.op) + operand.within(binding + 1), binding, operand.type)


def _binary(expr: t.Binary) -> Printed:
    if expr.op in _FUNCTIONS:
        return _uniform_call(_FUNCTIONS[expr.op], [expr.left, expr.right], expr.type)
    if expr.op not in _BINDING:
        raise UnprintableError(f"the operator {expr.op}")
    left, right = operands(expr, show, convert)
    op = expr.op
    if op in ("==", "!=") and isinstance(left.type, t.Scalar) and left.type.kind == "bool":
        op = "eqv" if op == "==" else "neqv"
    if op in "+-" and isinstance(expr.right, t.Const) and right.text.startswith("-"):
        op, right = "-" if op == "+" else "+", Printed(right.text[1:], ATOM, right.type)
    binding = _BINDING[op]
    if op == "**":
        return Printed(f"{convert(left, expr.type).within(ATOM)}**{right.within(binding)}", binding, expr.type)
    spelling = op if op in ("*", "/") else f" {_SPELLING.get(op, op)} "
    return Printed(left.within(binding) + spelling + right.within(binding + 1), binding, expr.type)


def _uniform_call(name: str, args: list[t.Expr], kind: t.Type) -> Printed:
    """A call whose arguments must share a kind. Choosing among values needs no wider kind than theirs."""
    if name in ("min", "max"):
        args = [a.operand if isinstance(a, t.Convert) and widens(a.operand.type, kind) else a for a in args]
    shown = [show(argument) for argument in args]
    if name in ("min", "max") and all(is_integer(argument.type) for argument in shown):
        kind = reduce(lambda a, b: b if widens(a, b) else a, (argument.type for argument in shown))
    return Printed(f"{name}({', '.join(convert(argument, kind).text for argument in shown)})", ATOM, kind)


def _call(expr: t.Call | t.Intrinsic) -> Printed:
    args = list(expr.args)
    while args and args[-1] is None:
        args.pop()
    present = [argument for argument in args if argument is not None]
    if len(present) < len(args):
        raise UnprintableError(f"a call of {expr.name} that needs keywords")
    if isinstance(expr, t.Intrinsic) and expr.name in ("size", "lbound", "ubound") and len(present) < 3:
        if expr.type != t.LONG:
            return Printed(f"{expr.name}({', '.join(map(_subscript, present))})", ATOM, expr.type)
        if len(present) == 1:
            return Printed(f"{expr.name}({show(present[0]).text}, kind=8)", ATOM, expr.type)
        present.append(t.Const(t.INT, NOWHERE, 8))
    return Printed(f"{expr.name}({', '.join(show(argument).text for argument in present)})", ATOM, expr.type)
