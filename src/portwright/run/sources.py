"""From the paths that a user names to compile units, and the headers that they need."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from portwright.run import process, toolchain
from portwright.run.trees import common_folder, entries, is_foreign
from portwright.source.commands import parse_command
from portwright.source.database import DATABASE_NAME, find_database, read_database
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language
from portwright.source.flags import absolute_flags, flags_for, forced_includes, search_path
from portwright.source.includes import HEADERS, has_computed_include, included_files, language_of, normal, readable_part

DEFAULT_FLAGS = ("-O3", "-march=native")
_CPP_ONLY = re.compile(rb"^[ \t]*(template\s*<|namespace\s+\w|class\s+\w|#\s*include\s*<\w+>)", re.MULTILINE)


def checked_paths(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    found = []
    for given in paths:
        if not os.fspath(given):  # as from a shell variable that is not set; Path would read it as "."
            raise InputError("a path is empty", "name a file or a folder; the current one is `.`")
        if not os.path.exists(path := Path(given)):  # noqa: PTH110 (never raises)
            remedy = "check the name; flags for the compiler go after `--`"
            raise InputError("no such file or folder", remedy, path)
        if not os.access(path, os.R_OK):
            raise InputError("cannot be read", "check its permissions", path)
        known = language_of(path) or path.suffix in HEADERS or path.name == DATABASE_NAME
        if not path.is_dir() and not (known and path.is_file()):
            remedy = "name files that end in .c, .cpp, .cu, .f, .f90 or the like, or a folder of them"
            raise InputError("this is not a C, C++ or Fortran source file", remedy, path)
        found.append(path.resolve() if path.is_dir() else normal(path.absolute()))
    if not found:
        raise InputError("no file or folder was named", "name the sources, as in `portwright analyze heat.c`")
    return list(dict.fromkeys(found))


def is_named(file: Path, paths: Iterable[Path]) -> bool:
    return any(file.is_relative_to(path) for path in paths)


def plain_units(paths: Sequence[Path], flags: Sequence[str]) -> tuple[list[CompileUnit], tuple[str, ...]]:
    """The units, with the flags of a compile database if there is one, and the arguments for the linker."""
    cwd = Path.cwd()
    given = parse_command("cc", flags, cwd)
    if given.sources:
        raise InputError(f"`{given.sources[0].name}` stands among the compiler's flags", "name sources before `--`")
    options = absolute_flags(given.options, cwd)
    libraries = [str(cwd / w) if (cwd / w).is_file() else w for w in absolute_flags(given.linked, cwd)]
    databases = [path for path in paths if path.name == DATABASE_NAME]
    top = common_folder(paths)
    above = [folder for folder in top.parents if folder.is_relative_to(cwd)]
    database = databases[0] if databases else find_database([top, *above])
    listed = [unit for unit in read_database(database) if databases or is_named(unit.path, paths)] if database else []
    listed = list({unit.path: unit for unit in listed}.values())
    for unit in listed:
        if not unit.path.is_file():
            raise InputError(
                f"it lists {unit.path}, which does not exist", "generate it again, or build first", database
            )
    units = [replace(unit, flags=unit.flags + flags_for(unit.language, options)) for unit in listed]

    def unit_of(file: Path) -> CompileUnit:
        language = language_of(file) or (
            Language.CPP if _CPP_ONLY.search(readable_part(file)) else HEADERS[file.suffix]
        )
        return CompileUnit(file, language, DEFAULT_FLAGS + flags_for(language, options))

    for path in paths:
        if path not in databases and not any(unit.path.is_relative_to(path) for unit in listed):
            units += map(unit_of, _sources_in(path) if path.is_dir() else [path])
    included = {file for unit in units for file, _ in included_files(unit.path, search_path(unit.flags))}
    has_source = any(language_of(unit.path) for unit in units)

    def is_wanted(unit: CompileUnit) -> bool:
        if language_of(unit.path):
            return unit.path in paths or unit.path not in included
        return unit.path not in included and (unit.path in paths or not has_source)

    kept = [*units[: len(listed)], *filter(is_wanted, units[len(listed) :])]
    if not units:
        raise InputError("it lists no C, C++ or Fortran source", "name the sources instead", database)
    return list(dict.fromkeys(kept or units)), tuple(libraries)


def _sources_in(folder: Path) -> list[Path]:
    def skip(path: Path) -> bool:
        return path.name.startswith(".") or path.name == "CMakeFiles" or is_foreign(path)

    files = sorted(path for path, _ in entries(folder, skip) if not path.name.startswith(".") and path.is_file())
    found = [file for file in files if language_of(file)] or [file for file in files if file.suffix in HEADERS]
    if not found:
        raise InputError("this folder holds no C, C++ or Fortran source", "name the folder of the sources", folder)
    return found


def needed_files(units: Iterable[CompileUnit]) -> tuple[set[Path], set[Path]]:
    """The units' files with all that they include, and those of them that are tied to a source by a relative path."""
    needed: set[Path] = set()
    anchored: set[Path] = set()
    for unit in units:
        search = search_path(unit.flags)
        own = {unit.path}
        for start in (unit.path, *(file for file in forced_includes(unit.flags) if file.is_absolute())):
            own.add(start)
            for file, tied in included_files(start, search):
                own.add(file)
                if tied and start == unit.path:
                    anchored.add(file)
        if any(has_computed_include(readable_part(file)) for file in own):
            own |= _ask_preprocessor(unit)
        needed |= own
        anchored.add(unit.path)
    return needed, anchored


def _ask_preprocessor(unit: CompileUnit) -> set[Path]:
    compiler = toolchain.compiler(unit.language)
    listing = process.run([compiler, *unit.flags, "-E", unit.path]).stdout if compiler else b""
    names = {os.fsdecode(name) for name in re.findall(rb'^# \d+ "(/.*)"(?: 1)?$', listing, re.MULTILINE)}
    return {normal(Path(name)) for name in names if Path(name).is_file()}
