"""Translates some procedures and leaves the rest of the program in Fortran."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from portwright.emit.cpp import declarations, procedures
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import family, walk
from portwright.source.errors import InputError


def chosen_part(program: f.Program, names: Sequence[str]) -> f.Program:
    """`names` are of procedures, modules or files. The module procedures that the chosen ones call come along."""
    keys = [key for name in names for key in _keys(program, name)]
    things: dict[object, None] = {}
    for key in keys:
        things |= procedures.things_of(program.procedures[key])
        called = (program.procedures.get(thing) for thing in things if isinstance(thing, str))
        keys += [one.key for one in called if one and one.owner and one.key not in keys and _is_outer(program, one)]
    needed = [thing for thing in things if isinstance(thing, f.Variable)]
    for variable in needed:
        needed += [other for other in declarations.needs(variable) if other not in needed]
    files = [replace(file, units=tuple(_units(file, keys, set(needed))), comments=()) for file in program.files]
    chosen = [program.procedures[key] for key in dict.fromkeys(keys)]
    inner = {one.key for outer in chosen for one in (outer, *outer.contained)}
    known = {
        key: one if key in inner else replace(one, kind="interface", body=(), data=())
        for key, one in program.procedures.items()
    }
    blocks = {variable.place.block for variable in needed if variable.place}
    return f.Program(
        tuple(file for file in files if file.units),
        known,
        {key: record for key, record in program.types.items() if record.owner in inner},
        {key: block for key, block in program.blocks.items() if key in blocks},
        tuple(gap for one in chosen for gap in _gaps(program, one, needed)),
        beside_fortran=True,
    )


def _is_outer(program: f.Program, procedure: f.Procedure) -> bool:
    return procedure.kind in ("subroutine", "function") and procedure.owner not in program.procedures


def _keys(program: f.Program, name: str) -> list[str]:
    found = [
        one.key
        for file in program.files
        for unit in file.units
        for one in (unit.procedures if isinstance(unit, f.Module) else (unit,))
        if one.kind in ("subroutine", "function")
        if name.lower() in (one.name.lower(), one.key, one.owner) or name in (file.path, PurePosixPath(file.path).name)
    ]
    if not found:
        remedy = "with --to cpp, give --only the name of a subroutine or function, or of a module or file that has some"
        raise InputError(f"no procedure is named {name!r}", remedy)
    return found


def _units(file: f.File, keys: list[str], needed: set[f.Variable]) -> Iterator[f.Module | f.Procedure]:
    for unit in file.units:
        if isinstance(unit, f.Procedure):
            yield from [unit] * (unit.key in keys)
            continue
        own = tuple(one for one in unit.procedures if one.key in keys)
        declared = tuple(one for one in unit.declarations if isinstance(one, f.Declare) and one.variable in needed)
        if own or declared:
            yield replace(unit, declarations=declared, procedures=own)


def _gaps(program: f.Program, procedure: f.Procedure, needed: list[f.Variable]) -> Iterator[f.Gap]:
    start, code = procedure.span, procedure.code
    if code is None:
        yield f.Gap(start, f"`{procedure.name}` by itself, as it has ENTRY points or its code is spread over files")
        return
    yield from (gap for gap in program.gaps if gap.span.file == start.file and start.start <= gap.span.start < code.end)
    for node in walk(procedure.body, [inner.body for inner in procedure.contained]):
        unit = node.controls.get("unit") if isinstance(node, f.Io) else None
        if isinstance(node, f.Io) and not (unit and family(unit.type) == "text"):
            yield f.Gap(node.span, "input or output in part of a program, as Fortran keeps its units to itself")
    for variable in needed:
        record = program.types.get(variable.type.key) if isinstance(variable.type, f.Record) else None
        if record and record.owner not in program.procedures:
            yield f.Gap(variable.span, f"`{variable.name}`, whose derived type stays in Fortran")
        elif variable.place and not (block := program.blocks[variable.place.block]).owner and block.key[0] != "/":
            yield f.Gap(variable.span, f"`{variable.name}`, which a module that stays in Fortran equivalences")
