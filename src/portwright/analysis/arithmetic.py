"""Machine arithmetic as polynomials. Where a value may wrap, the answer is None or an opaque operation.

Signed arithmetic is taken not to overflow, as the languages say, and neither is a 32-bit index with small
factors: the array would need more than 2^31 elements.
"""

from collections.abc import Sequence
from functools import reduce

from portwright.analysis.poly import ONE, TESTS, ZERO, Poly, at_least, negate, operation
from portwright.analysis.trace import Address, Value
from portwright.ir import tree as t

_LARGE_FACTOR_MARGIN = 8
_MOST_TERMS = 64


def is_unsigned(type_: t.Type) -> bool:
    return isinstance(type_, t.Scalar) and type_.kind == "int" and not type_.signed


def surely_not_negative(poly: Poly) -> bool:
    """Judged by signs and types alone."""
    return all(
        factor > 0 and all(is_unsigned(a.type) or a.op in (*TESTS, "size") or _counts_up(a.expr) for a in monomial)
        for monomial, factor in poly.terms.items()
    )


def _counts_up(expr: t.Expr | None) -> bool:
    return expr is not None and (is_unsigned(expr.type) or (isinstance(expr, t.Symbol) and expr.value >= 0))


def _wrapped(poly: Poly, type_: t.Type) -> Poly | None:
    if len(poly.terms) > _MOST_TERMS:
        return None
    if not (isinstance(type_, t.Scalar) and is_unsigned(type_)):
        return poly
    if poly.constant is not None:
        return Poly.of(poly.constant % 2**type_.bits)
    half = 2 ** (type_.bits - 1)
    poly = Poly({monomial: (factor + half) % (2 * half) - half for monomial, factor in poly.terms.items()})
    for monomial, factor in poly.terms.items():
        for atom in monomial:
            factor *= atom.expr.value if isinstance(atom.expr, t.Symbol) else 1
        if abs(factor) >= 2 ** (type_.bits - _LARGE_FACTOR_MARGIN):
            return None
    return poly


def _may_drop_bits(poly: Poly, type_: t.Type) -> bool:
    """`(i << 20) >> 20` wraps on purpose, and needs no large array to do so."""
    narrow = isinstance(type_, t.Scalar) and type_.bits <= 32
    least = 2 ** (_LARGE_FACTOR_MARGIN if narrow else 32)
    return any(monomial and factor >= least for monomial, factor in poly.terms.items())


def _rejoined(poly: Poly) -> Poly:
    """`k / m * m + k % m` is `k`, also times a stride. Where `k` is `i / n`, `k / m` may be written `i / (n * m)`."""
    for monomial, factor in poly.terms.items():
        for remainder in (atom for atom in monomial if atom.op == "%" and monomial.count(atom) == 1):
            whole, divisor = remainder.args
            stride = Poly({tuple(atom for atom in monomial if atom != remainder): factor})
            quotients = [operation("/", whole, divisor)]
            if whole.atom and whole.atom.op == "/":
                quotients.append(operation("/", whole.atom.args[0], whole.atom.args[1] * divisor))
            for quotient in quotients:
                joined = poly + (whole - quotient * divisor - Poly.of(remainder)) * stride
                if quotient.atom and quotient.atom not in joined.atoms():
                    return _rejoined(joined)
    return poly


def convert(value: Poly, source: t.Type, to: t.Type) -> Poly | None:
    if not (isinstance(to, t.Scalar) and isinstance(source, t.Scalar)):
        return None
    if to.kind == "bool":
        return value if source.kind == "bool" or (value.atom and value.atom.op in TESTS) else negate(negate(value))
    if to.kind != "int":
        return None
    if value.constant is not None:
        low = -(2 ** (to.bits - 1)) if to.signed else 0
        return Poly.of((value.constant - low) % 2**to.bits + low)
    if to.bits < 32 and to != source and not (to.bits > source.bits and to.signed >= source.signed):
        return None
    return _wrapped(value, t.Scalar("int", to.bits, signed=False)) if to.bits < source.bits else _wrapped(value, to)


def binary(op: str, left: Value | None, right: Value | None, operands: t.Type, result: t.Type) -> Value | None:
    if op == ",":
        return right
    if isinstance(right, Address) and op == "+":
        left, right = right, left
    if isinstance(left, Address):
        if op not in ("+", "-") or not isinstance(right, Poly):
            return None
        # Arithmetic on `void *` counts bytes, not the elements that the address is known in.
        in_bytes = isinstance(result, t.Pointer) and isinstance(result.target, t.OtherType)
        place = left.place.anywhere() if in_bytes else left.place.shifted(right if op == "+" else -right)
        return Address(place, left.target)
    if not (isinstance(left, Poly) and isinstance(right, Poly)):
        return None
    if op == "<<" and right.constant is not None and 0 <= right.constant < 63:
        op, right = "*", Poly.of(2**right.constant)
    if op == "**" and right.constant in (2, 3):
        op, right = "*", left * (left if right.constant == 3 else ONE)
    if op in ("+", "-", "*"):
        return _wrapped(_rejoined(left + right) if op == "+" else left - right if op == "-" else left * right, result)
    if is_unsigned(operands) and not (surely_not_negative(left) and surely_not_negative(right)):
        return None
    if is_unsigned(operands) and op in (">>", "/", "%") and _may_drop_bits(left, operands):
        return None
    match op:
        case "<" | "<=":
            return at_least(right, left + int(op == "<"))
        case ">" | ">=":
            return at_least(left, right + int(op == ">"))
        case "==" | "!=":
            equal = operation("==0", left - right)
            return equal if op == "==" else negate(equal)
        case ">>" if right.constant is not None and 0 <= right.constant < 63:
            return operation("floordiv", left, Poly.of(2**right.constant))
        case "^" if right == ONE:
            return operation(op, left, right, type=result)
        case "&" if right == ONE and left.level:
            return left - operation("floordiv", left, Poly.of(2)) * 2
        case "/" | "%":
            return operation(op, left, right, type=result)
    return None


def intrinsic(name: str, args: Sequence[Value | None], result: t.Type) -> Poly | None:
    polys = [arg for arg in args if isinstance(arg, Poly)]
    if len(polys) != len(args) or not (isinstance(result, t.Scalar) and result.kind == "int"):
        return None
    if is_unsigned(result) and not all(map(surely_not_negative, polys)):
        return None
    match name, polys:
        case "min" | "max", [_, _, *_]:
            return reduce(lambda a, b: operation(name, a, b), polys)
        case "abs", [only]:
            return operation("abs", only)
        case "mod", [left, right] if right != ZERO:
            return operation("%", left, right)
        case "modulo", [left, right] if right != ZERO:
            return operation("%", operation("%", left, right) + right, right)
    return None
