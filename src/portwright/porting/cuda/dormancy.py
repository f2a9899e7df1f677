"""Which of a CUDA program's files have OpenMP that its build ignores."""

import re
from collections.abc import Iterable
from pathlib import Path

from portwright.emit.cpu.dormant import directive_lines
from portwright.run.project import Project
from portwright.run.sources import needed_files
from portwright.source.files import CompileUnit, Language

_TURNS_ON = re.compile(r"-fopenmp(=.*)?")
_ASKS = re.compile(rb"^[ \t]*#[ \t]*(el)?if.*OPENMP", re.MULTILINE)


class Dormancy:
    """Paths are absolute. `shared` has the files with directives that sources with and without OpenMP both include."""

    def __init__(self, project: Project) -> None:
        units = [unit for unit in project.units if unit.language is not Language.FORTRAN]
        needs = {unit: _read(unit) for unit in units if not any(map(_TURNS_ON.fullmatch, unit.flags))}
        awake = needed_files(unit for unit in units if unit not in needs)[0]
        files = {file: data for found in needs.values() for file, data in found.items()}
        lines = {file: found[0] for file, data in sorted(files.items()) if (found := directive_lines(data))}
        self.first_lines = {file: line for file, line in lines.items() if file not in awake}
        self.shared = {file: line for file, line in lines.items() if file in awake}
        self.unguarded = {file for file in self.first_lines if not _ASKS.search(files[file])}
        self.hiding_macro = {unit.path for unit, found in needs.items() if _names_macro(found.values())}
        self.has_simd = any("-fopenmp-simd" in unit.flags for unit in needs)


def _read(unit: CompileUnit) -> dict[Path, bytes]:
    return {file: file.read_bytes() for file in needed_files([unit])[0] if file.is_file()}


def _names_macro(texts: Iterable[bytes]) -> bool:
    return any(re.search(rb"\b_OPENMP\b", text) for text in texts)
