"""Intrinsic functions of numbers, and the way to the other intrinsics."""

from portwright.emit.cpp import array_intrinsics, commands, objects, openmp, scalars, strings
from portwright.emit.cpp import context as c
from portwright.emit.cpp.context import Code, Context, UncoveredError, is_plain
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import fold
from portwright.ir.fortran.walk import declared, family

_LIBRARY = {
    **{name: name for name in ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{name: name for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "hypot")},
    "gamma": "tgamma",
    "log_gamma": "lgamma",
}
_BESSEL = ("bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "bessel_jn", "bessel_yn")
_RUNTIME = (
    "abs", "min", "max", "mod", "modulo", "sign", "dim", "aint", "anint", "conjg", "exponent", "fraction", "scale",
    "set_exponent", "spacing", "rrspacing", "nearest", "shiftl", "shiftr", "shifta", "ishft", "ishftc", "dshiftl",
    "dshiftr", "btest", "ibset", "ibclr", "ibits", "merge_bits", "mvbits", "popcnt", "poppar", "leadz", "trailz",
    "bge", "bgt", "ble", "blt",
)  # fmt: skip
_RENAMED = {"isnan": "is_nan", "ieee_is_nan": "is_nan", "ieee_is_finite": "is_finite"}
_OF_RESULT_TYPE = ("nint", "floor", "ceiling", "maskl", "maskr")
_BITWISE = {"iand": "&", "ior": "|", "ieor": "^"}
_KNOWN_AHEAD = (
    "kind", "precision", "range", "radix", "digits", "minexponent", "maxexponent", "bit_size", "storage_size", "rank",
    "selected_real_kind", "selected_int_kind", "selected_char_kind",
)  # fmt: skip
_IOSTATS = {"is_iostat_end": -1, "is_iostat_eor": -2}


def intrinsic(cx: Context, value: f.Intrinsic) -> Code:
    name, of = value.name, value.type
    given = [one for one in value.args if one]
    if name in _KNOWN_AHEAD and (number := fold(value)) is not None:
        return cx.code(f.Constant(of, 0, number))
    if name in openmp.INTRINSICS:
        return openmp.intrinsic(cx, value)
    if name in commands.INTRINSICS:
        return commands.intrinsic(cx, value)
    if name in ("selected_int_kind", "selected_real_kind"):
        return Code(f"pw::{name}({', '.join(cx.expr(one) if one else '0' for one in value.args[:2])})")
    if name == "present" and (dummy := declared(given[0])):
        is_simple = is_plain(dummy) or isinstance(dummy.type, f.Routine)
        return Code(f"{cx.name(dummy)}.present()" if is_simple else objects.present(cx, dummy))
    if name == "merge":
        then, otherwise, mask = (cx.operand(one, c.OR) for one in given)
        if isinstance(of, f.Text):
            then, otherwise = f"pw::text({then})", f"pw::text({otherwise})"
        elif family(of) == "logical" and cx.facts.wide_logicals:
            then, otherwise = f"bool({then})", f"bool({otherwise})"
        return Code(f"{mask} ? {then} : {otherwise}", c.CHOICE)
    is_of_text = name in ("min", "max") and isinstance(of, f.Text)
    if is_of_text or name in strings.INTRINSICS:
        return strings.expression(cx, value)
    if name in ("huge", "tiny", "epsilon", "infinity", "not_a_number") and isinstance(of, f.Number):
        return Code(f"pw::{name}<{cx.number(of)}>")
    if not value.elemental:
        return array_intrinsics.intrinsic(cx, value)
    return _elemental(cx, name, of if isinstance(of, f.Number) else f.INTEGER, given)


def _elemental(cx: Context, name: str, of: f.Number, given: list[f.Expr]) -> Code:
    if name in _BITWISE:
        text = f" {_BITWISE[name]} ".join(cx.operand(one, c.PREFIX) for one in given)
        return Code(f"({text})") if of.kind >= 4 else scalars.cast(cx, text, of)
    if name == "not":
        text = f"~{cx.operand(given[0], c.PREFIX)}"
        return Code(text, c.PREFIX) if of.kind >= 4 else scalars.cast(cx, text, of)
    if name == "mod" and of.family == "integer" and of.kind >= 4:
        return Code(f"{cx.operand(given[0], c.PRODUCT)} % {cx.operand(given[1], c.PREFIX)}", c.SUM + 1)
    if name == "aimag":
        return Code(f"{cx.operand(given[0])}.imag()")
    if name == "dprod":
        return cx.code(f.Binary(of, 0, "*", given[0], given[1]))
    if name in _IOSTATS:
        return Code(f"{cx.operand(given[0], c.SUM)} == {_IOSTATS[name]}", c.EQUAL)
    listed = ", ".join(scalars.bare(cx, one) for one in given)
    if name == "cmplx":
        return scalars.cast(cx, listed, of)
    if name in _LIBRARY:
        return Code(f"{'pw' if of.family == 'complex' or of.kind == 16 else 'std'}::{_LIBRARY[name]}({listed})")
    if name in _BESSEL and of.kind in (4, 8):
        return Code(f"::{name.removeprefix('bessel_')}{'f' * (of.kind == 4)}({listed})")
    if name in _OF_RESULT_TYPE:
        return Code(f"pw::{name}{f'<{cx.number(of)}>' * (of.kind != 4)}({listed})")
    if name in _RUNTIME or name in _RENAMED:
        code = Code(f"pw::{_RENAMED.get(name, name)}({listed})")
        return scalars.cast(cx, code.text, of) if name in ("aint", "anint") and given[0].type != of else code
    raise UncoveredError(f"the intrinsic `{name}`")
