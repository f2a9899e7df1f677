"""Reads a program's Fortran files, in parallel and through the cache, and links them."""

import functools
import gc
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from portwright.front.fortran.library import Library, digest_of
from portwright.front.fortran.procedures import Definitions
from portwright.front.fortran.second_opinion import reject_syntax_errors
from portwright.ir import tree as t
from portwright.ir.walk import rebuilt, walk
from portwright.run import cache as store
from portwright.run.workers import map_isolated
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit

_RECURSION_LIMIT = 6000  # a sum of n terms is n levels deep


@dataclass(frozen=True, slots=True)
class _Part:
    """One file's share of the program, with the digests of the files that it was made from."""

    program: t.Program
    taken: frozenset[str]
    inputs: dict[str, str]


def parse_fortran(
    units: Sequence[CompileUnit], root: Path, *, cache: bool = True
) -> tuple[t.Program, tuple[InputError, ...]]:
    """The program made of the files that could be read, and an error for each of the others."""
    library = Library(units)
    stamp = store.key(store.code_stamp("front/fortran", "ir", "source"), root, sorted(library.providers.items()))
    digest = functools.cache(digest_of)

    def read(unit: CompileUnit) -> _Part:
        part = _read(unit, library, root)
        if cache:
            store.store(store.key(stamp, unit, digest(str(unit.path))), part)
        return part

    results: dict[CompileUnit, _Part | Exception] = {}
    with _deep_trees():
        for unit in units if cache else ():
            part = store.load(store.key(stamp, unit, digest(str(unit.path))))
            if isinstance(part, _Part) and all(digest(path) == known for path, known in part.inputs.items()):
                results[unit] = part
        missing = [unit for unit in units if unit not in results]
        results.update(zip(missing, map_isolated(read, missing), strict=True))
        program = _link([part for unit in units if isinstance(part := results[unit], _Part)])
    failures = [_failure(unit, error) for unit in units if isinstance(error := results[unit], Exception)]
    return program, tuple(failures)


@contextmanager
def _deep_trees() -> Iterator[None]:
    """Also pauses the collector, whose passes over a growing tree would make the time more than linear."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


def _failure(unit: CompileUnit, error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, RecursionError):
        return InputError("its code is nested too deeply", "split the longest ELSE IF chain or expression", unit.path)
    message = f"the Fortran reader failed ({type(error).__name__}: {error})"
    return InputError(message, "check that gfortran accepts the file, and if so report this as a bug", unit.path)


def _read(unit: CompileUnit, library: Library, root: Path) -> _Part:
    gc.collect(0)
    file = library.parsed(unit)
    if file.error:
        raise file.error
    found = Definitions(file.context, lambda path: Path(os.path.relpath(path, root)).as_posix())
    for program_unit in file.units:
        found.add(program_unit)
    reject_syntax_errors(unit, file.context.unreadable)
    program = t.Program(tuple(found.functions), file.reader.files, tuple(found.statics), found.records)
    program = replace(program, inactive={str(unit.path): tuple(file.reader.inactive)})
    return _Part(program, frozenset(file.context.taken), library.inputs(file))


def _link(parts: list[_Part]) -> t.Program:
    taken = {key for part in parts for key in part.taken}
    counts = Counter(key for part in parts for key in {function.key for function in part.program.functions})
    functions: list[t.Function] = []
    for number, part in enumerate(parts):
        own = [replace(one, address_taken=True) if one.key in taken else one for one in part.program.functions]
        renames = {one.key: f"{one.key}#{number}" for one in own if counts[one.key] > 1}
        functions += [_kept_apart(function, renames) for function in own] if renames else own
    return t.Program(
        tuple(functions),
        {path: file for part in parts for path, file in part.program.files.items()},
        tuple(static for part in parts for static in part.program.statics),
        {key: fields for part in parts for key, fields in part.program.records.items()},
        inactive={path: branches for part in parts for path, branches in part.program.inactive.items()},
        addressed_outside=frozenset(taken - counts.keys()),
    )


def _kept_apart(function: t.Function, renames: dict[str, str]) -> t.Function:
    """Where several files define one name, each file calls its own, and other files call one that is unknown."""

    def retarget(node: Any) -> Any:
        return replace(node, key=renames[node.key]) if isinstance(node, t.Call) and node.key in renames else node

    calls_one = any(isinstance(node, t.Call) and node.key in renames for node in walk(*function.body))
    return replace(
        function,
        key=renames.get(function.key, function.key),
        host=renames.get(function.host, function.host),
        body=tuple(rebuilt(stmt, retarget) for stmt in function.body) if calls_one else function.body,
        address_taken=function.address_taken or function.key in renames,
    )
