"""The intrinsic procedures: their keywords, result types and effects."""

import functools
from collections.abc import Sequence

from portwright.front.fortran.clauses import NotUnderstoodError
from portwright.front.fortran.constants import extent
from portwright.front.fortran.dialect import Dialect
from portwright.front.fortran.intrinsic_table import FUNCTIONS, GENERIC
from portwright.front.fortran.keywords import by_dummy
from portwright.front.fortran.types import (
    Kind,
    category,
    common_type,
    convert,
    element,
    is_writable,
    kind_number,
    pointer_itself,
    rank,
    scalar,
    with_rank,
)
from portwright.front.fortran.typing_rules import default_type, kind_of, promoted
from portwright.ir import tree as t
from portwright.source.files import Span

Argument = tuple[str, t.Expr]

_CHANGES_TYPE: dict[str, Kind] = {"amax0": "real", "amin0": "real", "max1": "int", "min1": "int"}
_STATEFUL_FUNCTIONS: dict[str, Kind] = {
    "rand": "real", "ran": "real", "irand": "int", "second": "real", "secnds": "real", "etime": "real",
    "dtime": "real", "iargc": "int", "command_argument_count": "int", "time": "int", "mclock": "int", "getpid": "int",
}  # fmt: skip
_SUBROUTINES = {
    t.Effect.STATE: "random_number random_seed random_init cpu_time system_clock date_and_time get_command "
    "get_command_argument get_environment_variable getarg getenv srand second etime dtime idate itime fdate",
    t.Effect.IO: "flush execute_command_line system sleep",
    t.Effect.ALLOCATES: "move_alloc",
    t.Effect.LISTED: "mvbits",
}
_EFFECTS = {name: effect for effect, names in _SUBROUTINES.items() for name in names.split()}


def is_intrinsic_function(name: str) -> bool:
    return name in FUNCTIONS or name in GENERIC or name in _STATEFUL_FUNCTIONS


def call_subroutine(name: str, arguments: Sequence[Argument], span: Span) -> t.Expr | None:
    """None if there is no such intrinsic."""
    return _effect(name, t.VOID, _EFFECTS[name], arguments, span) if name in _EFFECTS else None


def _effect(name: str, result: t.Type, effect: t.Effect, arguments: Sequence[Argument], span: Span) -> t.Expr:
    values = tuple(value for _, value in arguments)
    reads = () if name in ("random_number", "cpu_time", "system_clock", "date_and_time") else values
    return t.Opaque(result, span, f"a call to {name}", effect, reads, tuple(filter(is_writable, values)))


def call_function(written: str, arguments: Sequence[Argument], dialect: Dialect, span: Span) -> t.Expr:
    if written in _STATEFUL_FUNCTIONS:
        return _effect(written, default_type(_STATEFUL_FUNCTIONS[written], dialect), t.Effect.STATE, arguments, span)
    name = GENERIC.get(written, written)
    result, shape, dummies = FUNCTIONS[name]
    given = by_dummy(name, dummies, arguments, lambda value: category(value.type) == "bool")
    if not given and name not in ("null", "selected_real_kind"):
        raise NotUnderstoodError(f"`{written}` without arguments")
    if name == "null":
        return t.Const(t.Pointer(t.VOID), span, 0)
    kind = kind_of(given.pop("kind")) if "kind" in given else None
    values = list(given.values())
    of = _result_type(name, result, values, kind, dialect)
    if result == "common" or name in ("cmplx", "dcmplx", "complex", "dprod"):
        part = scalar("real", kind_number(of)) if result == "complex" and len(values) == 2 else of
        given = {dummy: convert(value, part, span) for dummy, value in given.items()}
    if name in ("real", "dble", "int", "logical") or (result == "complex" and len(values) == 1):
        return t.Convert(with_rank(of, rank(values[0].type)), span, values[0])
    if shape == "model":  # only the argument's type matters
        model = element(values[0].type)
        given = {dummies[0]: t.Const(model, span, "" if isinstance(model, t.Text) else 0)}
    elif name in ("associated", "present"):
        given = {dummy: pointer_itself(value) for dummy, value in given.items()}
    ordered = [given.get(dummy) for dummy in dummies or given if dummy != "kind"]
    while ordered and ordered[-1] is None:
        ordered.pop()
    name = {"dcmplx": "cmplx", "complex": "cmplx"}.get(name, "atan2" if name == "atan" and len(ordered) == 2 else name)
    call = t.Intrinsic(_shaped(name, shape, of, given, span), span, name, tuple(ordered))
    return convert(call, default_type(_CHANGES_TYPE[written], dialect), span) if written in _CHANGES_TYPE else call


def _result_type(name: str, rule: str, values: list[t.Expr], kind: int | None, dialect: Dialect) -> t.Type:
    types = [element(value.type) for value in values]
    match rule:
        case "same":
            return promoted("real", kind, "", dialect) if kind else types[0]
        case "last":
            return types[-1]
        case "mold":
            return types[1]
        case "common":
            return (
                functools.reduce(common_type, [of for of in types if category(of) != "other"] or types)
                if category(types[0]) != "text"
                else t.Text(None)
            )
        case "part" if category(types[0]) == "complex" and not kind:
            return scalar("real", kind_number(types[0]))
        case "part" if name != "real":
            return types[0]
        case "double":
            return promoted("real", dialect.double_kind, "", dialect)
        case "complex" if name == "dcmplx":
            return promoted("complex", dialect.double_kind, "", dialect)
        case "complex" if name == "complex":
            return scalar("complex", max((kind_number(of) for of in types if category(of) == "real"), default=4))
        case "letter":
            return t.Text(t.Const(t.INT, values[0].span, 1))
        case "text":
            return t.Text(None)
        case "long":
            return scalar("int", 8)
    families: dict[str, Kind] = {"int": "int", "bool": "bool", "complex": "complex", "part": "real"}
    return promoted(families[rule], kind, "", dialect) if kind else default_type(families[rule], dialect)


def _shaped(name: str, rule: str, of: t.Type, given: dict[str, t.Expr], span: Span) -> t.Type:
    ranks = [rank(value.type) for value in given.values()]
    match rule:
        case "elemental":
            return with_rank(of, max(ranks))
        case "bounds" | "located" if "dim" not in given:
            return vector(of, ranks[0], span)
        case "reduced" | "located" if "dim" in given:
            return with_rank(of, max(ranks[0] - 1, 0))
        case "product":
            return with_rank(of, max(sum(ranks) - 2, 0))
        case "kept":
            return with_rank(of, ranks[0])
        case "own" if name == "reshape":
            shape = given["shape"].type
            if not isinstance(shape, t.Array) or not (dimensions := extent(shape.dims[0])):
                raise NotUnderstoodError("a RESHAPE to a rank that could not be worked out")
            return with_rank(of, dimensions)
        case "own" if name == "transfer":
            return with_rank(of, int("size" in given or ranks[1] > 0))
        case "own":
            return with_rank(of, {"pack": 1, "unpack": ranks[1], "spread": ranks[0] + 1}[name])
    return of


def vector(of: t.Type, length: int, span: Span) -> t.Array:
    return t.Array(of, (t.Dim(t.Const(t.INT, span, 1), t.Const(t.INT, span, length)),), "explicit", True)
