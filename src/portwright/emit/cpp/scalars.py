"""Expressions: numbers and logicals here, and the way to the other kinds."""

from dataclasses import replace
from decimal import Decimal

from portwright.emit.cpp import arrays, calls, effects, functions, objects, records, strings, subscripts, types
from portwright.emit.cpp import context as c
from portwright.emit.cpp.context import Code, Context, UncoveredError, is_plain
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import evaluated, fold
from portwright.ir.fortran.walk import family, root, walk

OPERATORS = {
    "+": ("+", c.SUM), "-": ("-", c.SUM), "*": ("*", c.PRODUCT), "/": ("/", c.PRODUCT),
    "==": ("==", c.EQUAL), "/=": ("!=", c.EQUAL), "eqv": ("==", c.EQUAL), "neqv": ("!=", c.EQUAL),
    "<": ("<", c.ORDER), "<=": ("<=", c.ORDER), ">": (">", c.ORDER), ">=": (">=", c.ORDER),
    "and": ("&&", c.AND), "or": ("||", c.OR),
}  # fmt: skip
_SUFFIXES = {4: "f", 8: "", 10: "L", 16: "_q"}
_MOST_UNROLLED_POWER = 50


def expression(cx: Context, value: f.Expr) -> Code:
    value = _sequenced(cx, value)
    match value:
        case f.Verbatim():
            return Code(value.text)
        case f.Var():
            return _variable(cx, value.variable)
        case f.Named():
            return calls.procedure_value(cx, value)
        case f.Component() | f.RecordOf() if not value.rank:
            return records.expression(cx, value)
        case f.Call() if not (value.rank and is_elemental(cx, value)):
            return calls.call(cx, value)
        case f.Intrinsic() if not (value.rank and value.elemental):
            args = tuple(one and (one if value.elemental else subscripts.held(cx, one)) for one in value.args)
            return functions.intrinsic(cx, replace(value, args=args))
        case f.Component() if not value.base.rank:
            return records.expression(cx, value)
        case _ if value.rank or isinstance(value, f.Index):
            return arrays.expression(cx, value)
        case f.Unary(op="()") if isinstance(value.type, f.Text):
            return cx.code(value.operand)
        case f.Constant(type=f.Text()) | f.Substring() | f.Binary(left=f.Expr(type=f.Text())):
            return strings.expression(cx, value)
        case f.Constant(type=f.Number() as of):
            return _literal(cx, value.value, of)
        case f.Convert(type=f.Number() as of):
            return _converted(cx, value.operand, of)
        case f.Unary():
            return _narrowed(cx, _unary(cx, value), value.type)
        case f.Binary():
            return _narrowed(cx, _binary(cx, value), value.type)
    raise UncoveredError(f"a {type(value).__name__} where a value is needed")


def _sequenced(cx: Context, value: f.Expr) -> f.Expr:
    """Operands that change something run from left to right, as with gfortran. C++ leaves their order open."""
    if isinstance(value, f.Binary) and value.op not in ("and", "or"):
        operands: list[f.Expr | None] = [value.left, value.right]
        # Compilers take built-in operators from the left, so only a known effect is worth a temporary.
        if family(value.left.type) != "complex" and not all(effects.is_stateful(cx, one) for one in operands):
            return value
    elif isinstance(value, f.Call | f.Intrinsic) and len(value.args) > 1:
        operands = list(value.args)
    else:
        return value
    numbers = [(at, one) for at, one in enumerate(operands) if one and not one.rank and isinstance(one.type, f.Number)]
    for at, one in [(at, one) for at, one in numbers if not root(one) and _may_act(cx, one)][:-1]:
        text, name = bare(cx, one), cx.fresh("operand")
        cx.declare(f"{types.element(cx, one.type)} {name} = {text};")
        operands[at] = f.Verbatim(one.type, 0, name)
    if isinstance(value, f.Binary):
        return replace(value, left=operands[0] or value.left)
    return replace(value, args=tuple(operands))


def _may_act(cx: Context, value: f.Expr) -> bool:
    callees = (node.callee for node in walk(value) if isinstance(node, f.Call))
    return effects.is_stateful(cx, value) or any(not isinstance(callee, f.Named | f.Bound) for callee in callees)


def deferred(cx: Context, value: f.Expr) -> Code:
    """As one expression, even if it needs statements, so that they run only when it is evaluated."""
    with cx.captured() as lines:
        code = cx.code(value)
    if not lines:
        return code
    body = " ".join(line.strip() for line in lines)
    return Code(f"[{'&' * (cx.unit is not None)}] {{ {body} return {code.text}; }}()")


def is_elemental(cx: Context, call: f.Call) -> bool:
    known = cx.program.procedures.get(call.callee.key) if isinstance(call.callee, f.Named | f.Bound) else None
    return known is not None and "elemental" in known.attributes


def _variable(cx: Context, variable: f.Variable) -> Code:
    if variable in cx.replaced:
        return Code(cx.replaced[variable])
    name = cx.name(variable)
    if isinstance(variable.type, f.Routine):
        return Code(name)
    if not is_plain(variable):
        return objects.reference(cx, variable, name)
    return Code(f"*{name}", c.PREFIX) if variable.has("optional") and family(variable.type) != "text" else Code(name)


def _literal(cx: Context, value: int | bool | str, of: f.Number) -> Code:
    if of.family == "logical":
        return Code("true" if value else "false")
    if of.family == "integer":
        number = int(value)
        text = f"{number}{'L' * (of.kind == 8)}"
        if number == -(2 ** (8 * of.kind - 1)) and of.kind >= 4:
            return Code(f"({number + 1}{'L' * (of.kind == 8)} - 1)")
        return Code(text, c.PREFIX if number < 0 else c.ATOM) if of.kind in (4, 8) else cast(cx, text, of)
    digits, letter, exponent = str(value).partition("e")
    digits = ("0" * digits.startswith(".") + digits + "0" * digits.endswith(".")) if "." in digits else digits + ".0"
    exponent = f"{letter}{int(exponent)}" if exponent and int(exponent) else ""
    return Code(digits + exponent + _SUFFIXES[of.kind], c.PREFIX if digits.startswith("-") else c.ATOM)


def cast(cx: Context, text: str, to: f.Number) -> Code:
    spelled = cx.number(to)
    return Code(f"static_cast<{spelled}>({text})" if spelled == "long double" else f"{spelled}({text})")


def _narrowed(cx: Context, code: Code, of: f.Type) -> Code:
    """C++ computes with short integers as int."""
    return cast(cx, code.text, of) if isinstance(of, f.Number) and of.family == "integer" and of.kind < 4 else code


def _as_literal(value: f.Expr, to: f.Number) -> f.Expr | None:
    """The same number written in the other type, where that is exact."""
    if isinstance(value, f.Unary) and value.op == "-" and (inner := _as_literal(value.operand, to)):
        return f.Unary(to, 0, "-", inner) if evaluated(value.operand) else None
    if not isinstance(value, f.Constant) or to.family not in ("integer", "real"):
        return None
    if family(value.type) == "integer":
        return f.Constant(to, 0, value.value if to.family == "integer" else str(value.value))
    held = evaluated(value) if to.family == "real" else None
    return f.Constant(to, 0, value.value) if isinstance(held, float) and Decimal(held) == Decimal(value.value) else None


def _converted(cx: Context, value: f.Expr, to: f.Number) -> Code:
    if value.type == to:
        return cx.code(value)
    if literal := _as_literal(value, to):
        return cx.code(literal)
    if isinstance(value.type, f.Number) and value.type.family == "complex" and to.family != "complex":
        real = Code(f"{cx.operand(value)}.real()")
        return real if to == f.Number("real", value.type.kind) else cast(cx, real.text, to)
    if to.family == "complex" and family(value.type) != "complex":
        return cast(cx, _converted(cx, value, f.Number("real", to.kind)).text, to)
    if to.family == "logical":
        return cast(cx, f"bool({cx.expr(value)})" if cx.facts.wide_logicals else cx.expr(value), to)
    return cast(cx, bare(cx, value), to)


def bare(cx: Context, value: f.Expr) -> str:
    """For a place that has brackets of its own."""
    return cx.expr(value.operand if isinstance(value, f.Unary) and value.op == "()" else value)


def widened(value: f.Expr) -> f.Expr:
    """Without a conversion that C++ makes by itself, beside or into a value of the wider type."""
    if (
        isinstance(value, f.Convert)
        and isinstance(to := value.type, f.Number)
        and isinstance(of := value.operand.type, f.Number)
    ):
        grows = (of.family, to.family) == ("integer", "real") or (of.family == to.family and of.kind <= to.kind)
        if grows and to.family in ("integer", "real") and not (to.family == "real" and _as_literal(value.operand, to)):
            return value.operand
    return value


def _unary(cx: Context, value: f.Unary) -> Code:
    if value.op == "not":
        return Code(f"!{cx.operand(value.operand, c.PREFIX)}", c.PREFIX)
    inner = cx.code(value.operand)
    if value.op == "()":
        return inner if inner.binding == c.ATOM else Code(f"({inner.text})")
    if inner.binding < c.PRODUCT or inner.text.startswith("-"):
        return Code(f"-({inner.text})", c.PREFIX)
    return Code(f"-{inner.text}", min(inner.binding, c.PREFIX))


def _binary(cx: Context, value: f.Binary) -> Code:
    left, right = value.left, value.right
    if value.op == "**":
        exponent = fold(right) if isinstance(right, f.Constant) else None
        if exponent is not None and 0 < exponent <= _MOST_UNROLLED_POWER:
            return Code(f"pw::pow<{exponent}>({bare(cx, left)})")
        return Code(f"pw::pow({bare(cx, left)}, {bare(cx, right)})")
    symbol, binding = OPERATORS[value.op]
    left, right = (left, widened(right)) if widened(right) is not right else (widened(left), right)
    least = {c.OR: c.BITS, c.EQUAL: c.SUM}.get(binding, binding)
    first = cx.code(left)
    is_chain = first.binding == binding == c.OR
    second = (deferred(cx, right) if binding <= c.AND else cx.code(right)).at_least(max(least, binding + 1))
    return Code(f"{first.text if is_chain else first.at_least(least)} {symbol} {second}", binding)
