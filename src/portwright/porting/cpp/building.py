"""The ways to build a translation: for its checks, and for the user."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.porting.cpp.drafts import Draft
from portwright.porting.translation import Translation
from portwright.run.project import Project, Recipe
from portwright.source.commands import is_cuda_unit, map_paths
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language
from portwright.source.options import Options
from portwright.verify.executable import Overlay

_CMAKE_LISTS = Path("CMakeLists.txt")
_SCRIPT = "portwright-build.sh"
_OWN_COMMAND = f"sh {_SCRIPT}"
_DRIVERS = {Language.C: "gcc", Language.CPP: "g++", Language.FORTRAN: "gfortran"}
_NVCC = ("nvcc", "-std=c++17", "-O2", "-rdc=true")
_CMAKE_NAMES = {Language.C: "C", Language.CPP: "CXX", Language.FORTRAN: "Fortran"}


@dataclass(frozen=True)
class Version:
    """What `Executable` builds."""

    project: Project
    overlay: Overlay
    recipe: Recipe


def with_port_build(options: Options) -> Options:
    """A project's own build does not know the new files, so a script puts their program in the old one's place."""
    if not options.build:
        return options
    command = options.port_build or _OWN_COMMAND
    if len(set(options.to)) > 1:
        if options.port_run:
            raise InputError("--port-run cannot serve two targets", "have --port-build make what --run starts")
        # The first step's ports are still Fortran.
        command = f"if [ -f {_SCRIPT} ]; then\n{command}\nelse\n{options.build}\nfi"
    return options.model_copy(update={"port_build": command})


def version_of(project: Project, draft: Draft, flags: Sequence[str]) -> Version:
    files, units = draft.translation.files, draft.translation.units
    recipe = Recipe(flags=tuple(flags), side="port")
    if not project.own_build:
        return Version(project.with_units(units, files), {}, recipe)
    overlay = {str(name): data for name, data in files.items() if project.files.get(name) != data} | {_SCRIPT: b""}
    if _OWN_COMMAND in (project.options.port_build or ""):
        overlay[_SCRIPT] = os.fsencode("\n".join(_script(project, draft)) + "\n")
        overlay |= {str(name): data for name, data in files.items() if not (project.home / name).exists()}
    else:
        overlay[str(_CMAKE_LISTS)] = _cmake_lists(project, draft, flags)
    return Version(project, overlay, recipe)


def _script(project: Project, draft: Draft) -> Iterator[str]:
    words = shlex.split(project.options.port_run or project.options.run or "")
    programs = [word for word in words if re.fullmatch(r"[\w.+-][\w./+-]*/[\w.+-]+|\./.+", word)][:1]
    if not programs or len(draft.mains) != 1:
        remedy = "add --port-build with the command that builds the C++ files, and --port-run if that differs too"
        raise InputError("the program that --run starts could not be matched with one main program", remedy)
    yield "set -e"
    objects = []
    for number, unit in enumerate(draft.translation.units):
        objects.append(f"portwright-{number}.o")
        source = f"./{project.relative(unit.path)}"
        compiler = _NVCC if is_cuda_unit(unit) else (_DRIVERS[unit.language], *_relative_flags(project, unit))
        yield shlex.join([*compiler, "-c", source, "-o", objects[-1]])
    yield shlex.join(["mkdir", "-p", str(Path(programs[0]).parent)])
    mixed = ["-lgfortran"] * any(unit.language is Language.FORTRAN for unit in draft.translation.units)
    linker = _NVCC if any(map(is_cuda_unit, draft.translation.units)) else ("g++",)
    yield shlex.join([*linker, *objects, *project.libraries, *mixed, "-o", programs[0]])


def _relative_flags(project: Project, unit: CompileUnit) -> tuple[str, ...]:
    return map_paths(unit.flags, lambda path: project.relative(path) if path.is_relative_to(project.root) else path)


def with_cmake(project: Project, draft: Draft, flags: Sequence[str], notes: list[str]) -> Translation:
    translation = draft.translation
    if not project.options.output and (project.home / _CMAKE_LISTS).exists():
        notes.append(f"Your {_CMAKE_LISTS} was left as it is; with -o, the folder gets one for the C++.")
        return translation
    return replace(translation, files={**translation.files, _CMAKE_LISTS: _cmake_lists(project, draft, flags)})


def _cmake_lists(project: Project, draft: Draft, flags: Sequence[str]) -> bytes:
    """With the flags that were verified."""
    units = {project.relative(unit.path): unit for unit in draft.translation.units}
    shared = [name for name in units if name not in draft.mains]
    name = _target(draft.mains[0].stem if len(draft.mains) == 1 else project.home.name)
    languages = sorted({_language(path, unit) for path, unit in units.items()})
    options = [flag for flag in (*draft.flags, *flags) if not flag.startswith(("-std=", "-fopenmp", "-rdc"))]
    libraries = [*["OpenMP::OpenMP_CXX"] * ("-fopenmp" in flags), *project.libraries]
    lines = ["cmake_minimum_required(VERSION 3.18)", f"project({name} {' '.join(languages)})", ""]
    lines += ["set(CMAKE_CXX_STANDARD 17)", "set(CMAKE_CXX_STANDARD_REQUIRED ON)"]
    if "CUDA" in languages:
        lines += ["set(CMAKE_CUDA_STANDARD 17)", *["set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)"] * ("-rdc=true" in flags)]
    else:
        lines.append(f'add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:{";".join(dict.fromkeys(options))}>")')
    lines += ["find_package(OpenMP REQUIRED)"] * ("-fopenmp" in flags)
    lines += [f"link_libraries({' '.join(map(_quoted, libraries))})"] * bool(libraries)
    for path, unit in units.items():
        if path in project.files and (own := _relative_flags(project, unit)):
            listed = ";".join(re.sub(r"^-I(?!/)", "-I${PROJECT_SOURCE_DIR}/", _escaped(flag)) for flag in own)
            lines.append(f'set_source_files_properties({_quoted(path)} PROPERTIES COMPILE_OPTIONS "{listed}")')
    lines.append("")
    if len(draft.mains) == 1:
        lines.append(_command("add_executable", name, units))
    else:
        lines += [_command("add_library", f"{name}_library", shared)] * bool(shared)
        for main in draft.mains:
            program = _target(str(main.with_suffix("")))
            lines.append(_command("add_executable", program, [main]))
            lines += [f"target_link_libraries({program} {name}_library)"] * bool(shared)
    return os.fsencode("\n".join(lines) + "\n")


def _language(path: Path, unit: CompileUnit) -> str:
    return "CUDA" if path.suffix == ".cu" else _CMAKE_NAMES[unit.language]


def _target(name: str) -> str:
    """CMake's generators keep some names for themselves."""
    plain = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII) or "program"
    return plain + "_program" * (plain in ("all", "clean", "help", "install", "test", "package", "depend"))


def _escaped(word: object) -> str:
    return re.sub(r'[\\"$;]', r"\\\g<0>", str(word))


def _quoted(word: object) -> str:
    return str(word) if re.fullmatch(r"[\w./:+=-]+", str(word), re.ASCII) else f'"{_escaped(word)}"'


def _command(command: str, target: str, sources: Iterable[Path]) -> str:
    words = [_quoted(source) for source in sorted(sources)]
    separator = " " if len(words) < 4 else "\n    "
    return f"{command}({separator.join([target, *words])})"
