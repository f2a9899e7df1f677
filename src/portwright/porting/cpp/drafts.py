"""A project's Fortran as C++, beside the files that stay as they are."""

import os
import posixpath
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from portwright.emit.cpp.migration import chosen_part
from portwright.emit.cpp.project import PUNNING, translate
from portwright.front.fortran.faithful.program import read_program
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import mentioned
from portwright.porting.cpp.mixing import forwarding_sources
from portwright.porting.evidence import first_few
from portwright.porting.translation import Translation
from portwright.run import trees
from portwright.run.project import Project
from portwright.run.sources import needed_files
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language
from portwright.source.flags import map_paths

# gfortran sets no errno either, and with it g++ vectorizes no square root.
NEEDED_FLAGS = ("-std=c++17", "-fno-math-errno")

_MACROS_SHOWN = 20
_SHARED_FLAG = re.compile(r"-O\w*|-g\d?|-m[\w=.,-]+|-f(no-)?(fast-math|unroll-loops|wrapv|PIC|pic)|-ffp-contract=\w+")
_C_MAIN = re.compile(rb"\bint\s+main\s*\([^;{]*\)\s*\{")
_INCLUDE = re.compile(rb'(?m)^#include "([^"]+)"')


@dataclass(frozen=True)
class Draft:
    """`flags` are those of the new files. `mains` are the sources that hold a main program."""

    translation: Translation
    program: f.Program
    flags: tuple[str, ...]
    mains: tuple[Path, ...]

    @property
    def has_directives(self) -> bool:
        return any(re.search(rb"#pragma omp|pw::openmp", data) for data in self.written.values())

    @property
    def written(self) -> dict[Path, bytes]:
        """Without the runtime."""
        return {name: data for name, data in self.translation.files.items() if name.suffix in (".cpp", ".hpp", ".cu")}


def fortran_units(project: Project) -> list[CompileUnit]:
    return [unit for unit in project.units if unit.language is Language.FORTRAN]


def write_draft(project: Project, changed: Mapping[str, bytes], *, cuda: bool = False) -> Draft:
    """`changed` replaces some of the Fortran first. Raises `InputError` for what is not covered."""
    if not (units := fortran_units(project)):
        remedy = "name Fortran sources; for CUDA use --to cpu"
        raise InputError("--to cpp translates Fortran, and none of these files is", remedy, project.units[0].path)
    program = _read(project, units, changed)
    part = chosen_part(program, project.options.only) if _is_partial(project) else program
    new = {Path(name): data for name, data in translate(part, cuda=cuda).items()}
    flags = [*NEEDED_FLAGS, *filter(_SHARED_FLAG.fullmatch, units[0].flags)]
    flags += ["-fno-strict-aliasing"] * any(name.name == PUNNING for name in new)
    sources = [name for name in new if name.suffix in (".cpp", ".cu")]
    mains = [name for name in sources if re.search(rb"(?m)^int main\(", new[name])]
    if part.beside_fortran:
        return _mixed(project, program, part, new, tuple(flags))
    others = [unit for unit in project.units if unit not in units]
    # Beside a Fortran program, a main program in C is a tool of the build.
    starts = [unit for unit in others if _C_MAIN.search(project.files.get(project.relative(unit.path), b""))]
    others = [unit for unit in others if not (mains and unit in starts)]
    mains += [project.relative(unit.path) for unit in others if unit in starts]
    fortran = _files_of(project, units) - _files_of(project, others)
    kept = {name: data for name, data in project.files.items() if name not in fortran}
    if taken := sorted(new.keys() & kept.keys()):
        raise InputError("the translation needs this name for a file", "rename it", project.home / taken[0])
    made = (CompileUnit(project.root / name, Language.CPP, tuple(flags)) for name in sources)
    translation = Translation({**kept, **new}, (*made, *others), tuple(sorted(fortran - project.fixed)))
    return Draft(translation, program, tuple(flags), tuple(mains))


def fixed_value_notes(draft: Draft) -> list[str]:
    macros = sorted({one for file in draft.program.files for one in file.macros}, key=lambda one: one.name)
    states = (
        f"{one.name} undefined" if one.value is None else one.name + f"={one.value}" * one.is_integer for one in macros
    )
    notes = []
    if shown := first_few(list(dict.fromkeys(states)), _MACROS_SHOWN):
        notes.append(f"The C++ has these macros expanded; to change one, translate the Fortran again: {shown}.")
    variables = (thing for one in draft.program.procedures.values() for thing in mentioned(one.body, one.declarations))
    if draft.program.beside_fortran and any(one.has("parameter") for one in variables):
        notes.append("The C++ has its own copies of the PARAMETERs that it uses; change each in both languages.")
    return notes


def _is_partial(project: Project) -> bool:
    """Beside a parallel target, --only names loops."""
    return bool(project.options.only) and set(project.options.to) == {"cpp"}


def _mixed(
    project: Project, program: f.Program, part: f.Program, new: dict[Path, bytes], flags: tuple[str, ...]
) -> Draft:
    if taken := sorted(new.keys() & project.files.keys()):
        raise InputError("the translation needs this name for a file", "rename it", project.home / taken[0])
    made = (CompileUnit(project.root / name, Language.CPP, flags) for name in new if name.suffix == ".cpp")
    files = {**project.files, **forwarding_sources(project, part), **new}
    starts = (file for file in program.files if any(getattr(unit, "kind", "") == "program" for unit in file.units))
    mains = tuple(Path(file.path) for file in starts)
    return Draft(Translation(files, (*project.units, *made), ()), part, flags, mains)


def without_harness(draft: Draft, harness: Project, project: Project) -> Draft:
    """The files that were verified, less the generated callers and the headers that only those need."""
    added = {name.with_suffix("") for name in harness.files.keys() - project.files.keys()}
    files = draft.translation.files
    units = tuple(unit for unit in draft.translation.units if project.relative(unit.path).with_suffix("") not in added)
    roots = [*(project.relative(unit.path) for unit in units), *(name for name in files if name in project.files)]
    used = _included(roots, files)
    replaced = tuple(name for name in draft.translation.replaced if name in project.files)
    translation = Translation({name: data for name, data in files.items() if name in used}, units, replaced)
    return replace(draft, translation=translation, mains=())


def _included(roots: Iterable[Path], files: Mapping[Path, bytes]) -> set[Path]:
    found, waiting = set[Path](), list(roots)
    while waiting:
        if (name := waiting.pop()) in files and name not in found:
            found.add(name)
            waiting += [Path(posixpath.normpath(name.parent / os.fsdecode(x))) for x in _INCLUDE.findall(files[name])]
    return found


def _files_of(project: Project, units: Collection[CompileUnit]) -> set[Path]:
    needed = needed_files(unit for unit in units if unit.path.exists())[0] | {unit.path for unit in units}
    return {project.relative(file) for file in needed if file.is_relative_to(project.root)}


def _read(project: Project, units: Sequence[CompileUnit], changed: Mapping[str, bytes]) -> f.Program:
    if not changed and all(unit.path.exists() for unit in units):
        return read_program(units, project.root)
    folder = Path(tempfile.mkdtemp(prefix="sources-", dir=project.scratch))
    for name, data in {**project.files, **{Path(name): data for name, data in changed.items()}}.items():
        trees.write_file(folder / name, data)

    moved = partial(project.in_copy, folder)
    return read_program([CompileUnit(moved(u.path), u.language, map_paths(u.flags, moved)) for u in units], folder)
