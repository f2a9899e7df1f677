"""A whole program as C++ files: for each source a .cpp, and a .hpp with its modules and prototypes."""

import itertools
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from portwright.emit.cpp import (
    arrays,
    bridges,
    commons,
    declarations,
    expressions,
    pins,
    procedures,
    signatures,
    statements,
    structs,
)
from portwright.emit.cpp.context import Context, Needs, Writers
from portwright.emit.cpp.cuda import device_procedures
from portwright.emit.cpp.names import Names
from portwright.emit.cpp.wrapping import wrapped
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import walk
from portwright.plan.cpp import effects
from portwright.plan.cpp.effects import Facts
from portwright.runtime import header
from portwright.runtime.fortran import FOLDER, headers_for, runtime_files
from portwright.source.errors import InputError

COMMONS = "commons.hpp"
PUNNING = "punning.h"
_DEVICE = "portwright_device.h"
_WRITERS = Writers(expressions.expression, statements.write, arrays.computed, signatures.function_type)


def translate(program: f.Program, *, cuda: bool = False) -> dict[str, bytes]:
    """By relative path, with the runtime headers that they use. Raises InputError listing all that is not covered.
    With `cuda`, target directives become kernels and copies."""
    _refuse(program.gaps if any(block not in program.blocks for block in _blocks_named(program)) else ())
    project = _Project(program, effects.facts_of(program), list(program.gaps))
    project.facts.on_device = device_procedures(program) if cuda else None
    project.write()
    _refuse(project.gaps)
    files = {path: text.encode("utf-8", "surrogateescape") for path, text in project.texts.items()}
    if cuda:
        files = {re.sub(r"\.cpp$", ".cu", path): data for path, data in files.items()} | {_DEVICE: header(_DEVICE)}
    return files | runtime_files(project.runtime)


def _blocks_named(program: f.Program) -> set[str]:
    units = (*program.procedures.values(), *(unit for file in program.files for unit in file.units))
    variables = (one.variable for unit in units for one in unit.declarations if isinstance(one, f.Declare))
    return {variable.place.block for variable in variables if variable.place}


def _refuse(gaps: Iterable[f.Gap]) -> None:
    found = sorted({(gap.span.file, gap.span.line, gap.what) for gap in gaps})
    if found:
        listed = "".join(f"\n  {file}:{line}: {what}" for file, line, what in found)
        remedy = "rewrite these places, or keep their procedures in Fortran and translate the rest"
        raise InputError(f"the translation to C++ does not cover:{listed}", remedy)


def _defined(unit: f.Module | f.Procedure) -> tuple[f.Procedure, ...]:
    return unit.procedures if isinstance(unit, f.Module) else (unit,)


@dataclass(slots=True)
class _Project:
    program: f.Program
    facts: Facts
    gaps: list[f.Gap]
    texts: dict[str, str] = field(default_factory=dict)
    runtime: set[str] = field(default_factory=set)
    homes: dict[str, list[str]] = field(default_factory=dict)  # the headers that declare what an owner has

    def write(self) -> None:
        files, stems = self.program.files, self._stems()
        shared = next(
            name for number in itertools.count() if (name := COMMONS.replace(".", "_" * number + "."))[:-4] not in stems
        )
        self.homes[commons.OWNER] = [shared]
        for file, stem in zip(files, stems, strict=True):
            for unit in file.units:
                keys = [unit.key] if isinstance(unit, f.Module) else []
                keys += [one.key for one in _defined(unit) if one.kind not in ("program", "data")]
                for key in keys + [record.key for record in self._records(unit)]:
                    self.homes.setdefault(key, []).append(f"{stem}.hpp")
        for file, stem in zip(files, stems, strict=True):
            self._header(file, f"{stem}.hpp")
            self._source(file, stem)
        if blocks := [block for block in self.program.blocks.values() if not block.owner]:
            cx = self._context()
            cx.lines += [
                "// The COMMON blocks. One that is seen under several layouts is plain bytes.",
                "namespace common {",
            ]
            for block in blocks:
                cx.line()
                commons.define(cx, block)
            cx.lines += ["", "}  // namespace common"]
            self._keep(shared, cx)

    def _stems(self) -> list[str]:
        """Two sources that differ only in their suffix keep it."""
        stems = [str(PurePosixPath(file.path).with_suffix("")) for file in self.program.files]
        return [
            file.path if stems.count(stem) > 1 else stem for file, stem in zip(self.program.files, stems, strict=True)
        ]

    def _records(self, unit: f.Module | f.Procedure) -> list[f.DefineType]:
        own = [one for one in unit.declarations if isinstance(one, f.DefineType)]
        return own * isinstance(unit, f.Module) + self._local_records(unit)

    def _local_records(self, unit: f.Module | f.Procedure) -> list[f.DefineType]:
        owners = {inner.key for one in _defined(unit) for inner in (one, *one.contained)}
        return [record for record in self.program.types.values() if record.owner in owners]

    def _context(self) -> Context:
        names = Names(self.program)
        return Context(self.program, self.facts, names, Needs(), self.gaps, _WRITERS)

    def _header(self, file: f.File, path: str) -> None:
        cx = self._context()
        for unit in file.units:
            if isinstance(unit, f.Module):
                self._module(cx, unit)
            own = self._local_records(unit)
            cx.lines += [f"struct {cx.type_name(record.key)};" for record in own if len(own) > 1]
            for record in own:
                with cx.noting(record.span):
                    structs.define(cx, record)
                    structs.implement(cx, record)
            if isinstance(unit, f.Procedure) and unit.kind not in ("program", "data"):
                procedures.prototype(cx, unit)
        if cx.lines:
            self._keep(path, cx)

    def _module(self, outer: Context, module: f.Module) -> None:
        cx = replace(outer, names=Names(self.program, module.key))
        cx.needs.owners.add(module.key)
        for comment in module.comments:
            cx.comment(comment)
        name = cx.names.module(module.key)
        cx.lines += [f"namespace {name} {{", ""]
        defined = [one for one in module.declarations if isinstance(one, f.DefineType)]
        cx.lines += [f"struct {cx.type_name(record.key)};" for record in defined if len(defined) > 1]
        # A pointer that starts at a procedure follows the prototypes.
        late = [one for one in module.declarations if isinstance(one, f.Declare) and isinstance(one.value, f.Named)]
        early = [one for one in module.declarations if one not in late]
        for is_record, group in itertools.groupby(early, lambda one: isinstance(one, f.DefineType)):
            stmts = tuple(group)
            if not is_record:
                declarations.write(cx, stmts, None)
            for record in (one for one in stmts if isinstance(one, f.DefineType)):
                self._default_targets(cx, record, module.procedures)
                with cx.noting(record.span), cx.names.apart():
                    structs.define(cx, record)
        for is_private in (False, True):
            own = [
                one for one in module.procedures if one.kind != "data" and ("private" in one.attributes) == is_private
            ]
            cx.lines += ["", *["// Private to the module."] * is_private] if own else []
            for procedure in own:
                procedures.prototype(cx, procedure)
        declarations.write(cx, tuple(late), None)
        for record in defined:
            with cx.noting(record.span):
                structs.implement(cx, record)
        cx.lines += ["", f"}}  // namespace {name}", ""]

    def _default_targets(self, cx: Context, record: f.DefineType, own: tuple[f.Procedure, ...]) -> None:
        """The prototypes of the procedures that its pointers start at."""
        keys = {node.key for node in walk(record.body) if isinstance(node, f.Named)}
        targets = [one for one in own if one.key in keys]
        cx.lines += [f"struct {cx.type_name(record.key)};"] * bool(targets)
        for procedure in targets:
            procedures.prototype(cx, procedure)

    def _source(self, file: f.File, stem: str) -> None:
        cx = self._context()
        for unit in file.units:
            name = cx.names.module(unit.key) if isinstance(unit, f.Module) and unit.procedures else ""
            inner = replace(cx, names=Names(self.program, unit.key)) if name else cx
            cx.lines += [f"namespace {name} {{", ""] if name else []
            for procedure in _defined(unit):
                procedures.define(inner, procedure)
                cx.line()
                if self.program.beside_fortran:
                    with cx.noting(procedure.span):
                        bridges.entry(inner, procedure)
                    cx.line()
            cx.lines += [f"}}  // namespace {name}", ""] if name else []
        for comment in file.comments:
            cx.comment(comment)
        self._keep(f"{stem}.cpp", cx, f"{stem}.hpp" if f"{stem}.hpp" in self.texts else "")
        if pinned := pins.in_cpp(file.macros, (macro for one in self.program.files for macro in one.macros)):
            self.texts[f"{stem}.cpp"] = "\n".join([*pinned, "", self.texts[f"{stem}.cpp"]])

    def _keep(self, path: str, cx: Context, own_header: str = "") -> None:
        code = [*cx.needs.prototypes.values(), "", *cx.lines]
        homes = (self.homes.get(owner, []) for owner in cx.needs.owners)
        # A header needs only a module's first header: the others are its submodules', which include that one.
        others = {home for found in homes for home in (found[:1] if path.endswith(".hpp") else found)} - {
            path,
            own_header,
        }
        runtime = headers_for("\n".join(line for line in code if not line.lstrip().startswith("//")))
        first = [PUNNING] * (self.facts.puns and path.endswith(".cpp"))
        self.runtime.update(runtime + first)
        groups = [
            [f"{FOLDER}/{name}" for name in first],
            [own_header] * bool(own_header),
            sorted(others),
            [f"{FOLDER}/{name}" for name in runtime],
        ]
        lines = ["#pragma once", ""] * path.endswith(".hpp")
        lines += ["#include <cstdint>", ""] * (not runtime and any("std::" in line for line in code))
        for group in groups:
            lines += [f'#include "{posixpath.relpath(one, posixpath.dirname(path) or ".")}"' for one in group] + [""]
        lines = [piece for line in lines + code for piece in wrapped(line.rstrip())]
        kept = [line for line, before in zip(lines, ["", *lines], strict=False) if line or before]
        self.texts[path] = "\n".join(kept).rstrip() + "\n"
