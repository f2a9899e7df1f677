"""The compilers and checkers that this machine has."""

import functools
import os
import platform
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from portwright.run import process
from portwright.run.scratch import scratch_folder
from portwright.source.errors import UndecidedError
from portwright.source.files import Language

Family = Literal["gcc", "clang"]

_NAMES: dict[tuple[Family, Language], tuple[str, ...]] = {
    ("gcc", Language.C): ("gcc", "cc"),
    ("gcc", Language.CPP): ("g++", "c++"),
    ("gcc", Language.FORTRAN): ("gfortran",),
    ("clang", Language.C): ("clang",),
    ("clang", Language.CPP): ("clang++",),
    ("clang", Language.FORTRAN): ("gfortran",),
}


@functools.cache
def _programs(search_path: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for folder in reversed(search_path.split(os.pathsep)):
        if Path(folder).is_absolute() and os.access(folder, os.R_OK) and Path(folder).is_dir():
            found.update((entry.name, entry.path) for entry in os.scandir(folder))
    return found


def programs() -> Mapping[str, str]:
    """The path of each name on PATH."""
    return _programs(os.environ.get("PATH", os.defpath))


def _newest(name: str) -> str | None:
    pattern = re.compile(re.escape(name) + r"-(\d+)")
    numbered = [(int(match[1]), path) for other, path in programs().items() if (match := pattern.fullmatch(other))]
    return max(numbered)[1] if numbered else None


def compiler(language: Language, family: Family = "gcc") -> str | None:
    names = _NAMES[family, language]
    if names[0].startswith("clang"):
        # A distribution's unnumbered clang is often older than one installed for its OpenMP runtime.
        return _newest(names[0]) or shutil.which(names[0])
    return next(filter(None, map(shutil.which, names)), None) or _newest(names[0])


def require(language: Language, family: Family = "gcc") -> str:
    if found := compiler(language, family):
        return found
    name = _NAMES[family, language][0]
    raise UndecidedError(f"{name} is not installed", "`portwright doctor` gives the command that installs it")


@functools.cache
def version(program: str) -> str:
    """The first line of its `--version`."""
    lines = process.run([program, "--version"], timeout=30).stdout.decode(errors="replace").splitlines()
    return lines[0].strip() if lines else "unknown version"


def versions() -> dict[str, str]:
    found = {names[0]: compiler(language, family) for (family, language), names in _NAMES.items()}
    return {name: version(path) for name, path in found.items() if path and name != "clang++"}


def library(driver: str, name: str) -> Path | None:
    """Where the compiler `driver` keeps the library file `name`."""
    answer = Path(os.fsdecode(process.run([driver, f"-print-file-name={name}"], timeout=30).stdout).strip())
    return answer if answer.is_absolute() and answer.exists() else None


@dataclass(frozen=True)
class RaceDetector:
    """How to run a program built by clang with `-fopenmp -fsanitize=thread`."""

    env: Mapping[str, str]
    prefix: tuple[str, ...] = ()


# The detector can miss two accesses made at the same instant, so the threads pass each other over many cells.
_RACE_PROBE = b"""
long cells[1000];
int main(int argc, char **argv) {
  #pragma omp parallel for num_threads(2)
  for (int i = 0; i < 1000; i++) cells[i] = i;
  #pragma omp parallel for num_threads(2)
  for (int i = 0; i < 1000; i++) cells[argc > 1 && i < 500 ? i : 999 - i] += i;
  return 0;
}
"""


@functools.cache
def race_detector() -> RaceDetector | None:
    """ThreadSanitizer with Archer, if it finds the race in a small program and none in its repaired twin."""
    if not (clang := compiler(Language.C, "clang")):
        return None
    # libgfortran takes its I/O locks in an order that the deadlock check reports.
    env = {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1 detect_deadlocks=0"}
    tools = Path(clang).resolve().parent
    if symbolizer := shutil.which("llvm-symbolizer", path=tools) or shutil.which("addr2line"):
        env["TSAN_OPTIONS"] += f" external_symbolizer_path='{symbolizer}'"
    # conda-forge ships Archer as libarcher.so.bak, so that it is not loaded unasked.
    beside = sorted(tools.parent.glob("lib/libarcher.so*"))
    if archer := beside[0] if beside else library(clang, "libarcher.so"):
        env["OMP_TOOL_LIBRARIES"] = str(archer)
    with scratch_folder() as folder:
        command = [clang, "-fopenmp", "-fsanitize=thread", "-g", "-xc", "-", "-o", "probe"]
        if not process.run(command, cwd=folder, stdin=_RACE_PROBE, timeout=120).ok:
            return None
        # ThreadSanitizer cannot lay out its memory under some kernels' address randomisation.
        for prefix in ((), ("setarch", platform.machine(), "-R")):
            probe = functools.partial(process.run, cwd=folder, env=env, timeout=60)
            racy = (probe([*prefix, "./probe", "race"]) for _ in range(3))
            if probe([*prefix, "./probe"]).ok and any(b"data race" in run.stderr for run in racy):
                return RaceDetector(env, prefix)
    return None
