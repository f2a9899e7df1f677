"""Which of the port's functions stands for each of the original's, and which argument for which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.pairs.calls.signatures import Argument, Form, Signature, signature_of
from portwright.pairs.sides import is_carried
from portwright.source.files import Language
from portwright.verify.harness.drivers import UndrivableError

_VARIANT = re.compile(
    r"(^|_)(omp|openmp|par|parallel|seq|serial|cpu|gpu|cuda|offload|host|ref|reference|orig|original|port|ported"
    r"|opt|optimi[sz]ed|fast|naive|new|simd|tiled|blocked|c|cpp|f|f90|v?\d)(?=_|$)"
)


@dataclass(frozen=True, eq=False)
class Pair:
    """For each of the port's arguments, `sources` has the position of the original's, or None for an extent that
    only the port is told. In an `even` pair the two sides learn extents in different ways, so all are equal."""

    original: Signature
    port: Signature
    sources: tuple[int | None, ...]
    even: bool = False

    def twin(self, position: int) -> Argument | None:
        return self.port.arguments[self.sources.index(position)] if position in self.sources else None


def own_functions(program: t.Program) -> list[t.Function]:
    return [f for f in program.functions if not (f.library or f.is_main or f.host or is_carried(Path(f.span.file)))]


def entry_points(program: t.Program) -> list[t.Function]:
    """What other files can call, and what nothing in these files calls."""
    called = {n.key for f in program.functions for n in walk(*f.body) if isinstance(n, t.Call) and n.key != f.key}
    found = (function for function in own_functions(program) if _is_public(function) or function.key not in called)
    return [function for function in found if not _is_device_code(program, function)]


def _is_device_code(program: t.Program, function: t.Function) -> bool:
    """The host cannot call it."""
    head = _head(program, function)
    return b"__global__" in head or (b"__device__" in head and b"__host__" not in head)


def is_kernel(program: t.Program, function: t.Function) -> bool:
    return b"__global__" in _head(program, function)


def _head(program: t.Program, function: t.Function) -> bytes:
    """CUDA's qualifiers are empty macros, and so may lie before the function's first token."""
    if (file := program.files.get(function.span.file)) is None:
        return b""
    start = file.data.rfind(b"\n", 0, function.span.start) + 1
    return file.data[start : function.span.end].partition(b"(")[0]


def _is_public(function: t.Function) -> bool:
    return function.exported and not (
        function.language is Language.FORTRAN and function.module and not function.use_name
    )


def functions_named(program: t.Program, name: str) -> list[t.Function]:
    def spellings(function: t.Function) -> list[str]:
        names = [function.name, f"{function.module}::{function.name}"]
        return [name] if function.language is Language.FORTRAN and name.lower() in map(str.lower, names) else names

    return [function for function in own_functions(program) if name in spellings(function)]


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _stem(name: str) -> str:
    return _plain(_VARIANT.sub("", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def counterparts(function: t.Function, originals: Sequence[t.Function], port: t.Program) -> list[t.Function]:
    """Those of the same name, and those named like a version of it: a port often keeps both."""
    known = {_plain(each.name) for each in originals}
    same = [other for other in own_functions(port) if _plain(other.name) == _plain(function.name)]
    if len(same) > 1:
        same = [other for other in same if _types(other) == _types(function)] or same
        same = [other for other in same if other.module == function.module] or same
    called = {node.key for caller in port.functions for node in walk(*caller.body) if isinstance(node, t.Call)}
    new = [f for f in entry_points(port) if _plain(f.name) not in known and not (same and f.key in called)]
    renamed = [other for other in new if _stem(other.name) == _stem(function.name) and fits(function, other)]
    if not same and not renamed:
        names = {_plain(other.name) for other in own_functions(port)}
        orphans = [each for each in originals if _plain(each.name) not in names]
        renamed = [other for other in new if other.key not in called and fits(function, other)]
        if len(renamed) != 1 or sum(fits(each, renamed[0]) for each in orphans) != 1:
            return []
    return [*same[:1], *renamed]


def _types(function: t.Function) -> list[object]:
    def outline(of: t.Type) -> object:
        if isinstance(of, t.Pointer):
            return "*", outline(of.target)
        if isinstance(of, t.Array):
            return of.shape, len(of.dims), outline(of.element)
        return of.spelling.split()[-1] if isinstance(of, t.Record) else "text" if isinstance(of, t.Text) else of

    return [outline(each) for each in (function.result, *(var.type for var in function.parameters))]


def has_same_types(original: t.Function, port: t.Function) -> bool:
    kin = (original.language is Language.FORTRAN) == (port.language is Language.FORTRAN)
    return kin and _types(original) == _types(port)


def fits(original: t.Function, port: t.Function) -> bool:
    try:
        return has_same_types(original, port) or bool(pair_up(original, port))
    except UndrivableError:
        return False


def _suits(ours: Argument, theirs: Argument) -> bool:
    if (ours.is_real, ours.parts) != (theirs.is_real, theirs.parts):
        return False
    if bool(ours.levels) == bool(theirs.levels):
        return True
    array, number = (ours, theirs) if ours.levels else (theirs, ours)
    return array.form is Form.BUFFER and len(array.levels) == 1 and (number.form is Form.CELL or not number.var)


def pair_up(original: t.Function, port: t.Function) -> Pair:
    """By position where callers would not change; else by name, and the rest in order. Raises `UndrivableError`."""
    left, right = signature_of(original), signature_of(port)
    ours, theirs = left.arguments, right.arguments
    by_name = {_plain(each.name): position for position, each in enumerate(ours)}
    kin = (original.language is Language.FORTRAN) == (port.language is Language.FORTRAN)
    sources: list[int | None] = [by_name.get(_plain(each.name)) for each in theirs]
    sources = [k if k is not None and _suits(ours[k], each) else None for k, each in zip(sources, theirs, strict=True)]
    in_order = len(ours) == len(theirs) and all(map(_suits, ours, theirs)) and bool(left.result) == bool(right.result)
    if in_order and (None in sources or (kin and original.name == port.name)):
        sources = list(range(len(ours)))
    for position, each in enumerate(theirs):
        if sources[position] is None:
            sources[position] = next((k for k, one in enumerate(ours) if k not in sources and _suits(one, each)), None)
    dropped = [each for k, each in enumerate(ours) if k not in sources]
    added = [each for k, each in zip(sources, theirs, strict=True) if k is None]
    for spare, other in ((dropped, theirs), (added, ours)):
        for each in spare:
            is_extent = each.var and each.scalar.kind == "int" and not each.levels
            if not (is_extent and any(one.form is Form.SHAPED for one in other)):
                raise UndrivableError(f"{each.name} has no counterpart on the other side")
    matched = [(ours[k], each) for k, each in zip(sources, theirs, strict=True) if k is not None]
    reshaped = any(a.form is not b.form and {a.form, b.form} & {Form.ROWS, Form.SHAPED} for a, b in matched)
    return Pair(left, right, tuple(sources), bool(dropped or added or reshaped))
