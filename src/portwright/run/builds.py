"""What goes into a build and what comes out, whoever does the building."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from portwright.run import process, toolchain
from portwright.run.compiling import Driver, Setup
from portwright.run.cuda import Device, gpu_compiler
from portwright.run.process import Outcome
from portwright.run.sandbox import Sandbox
from portwright.run.scratch import check_runnable
from portwright.source.commands import Source
from portwright.source.cuda_refusals import REFUSAL, UnsupportedCudaError
from portwright.source.errors import InputError, UndecidedError
from portwright.source.files import Language
from portwright.source.includes import language_of

BUILD_SECONDS = 3600
# Fixes __DATE__ and __TIME__, so that two builds print the same and objects stay cached.
BUILD_ENVIRONMENT = {"SOURCE_DATE_EPOCH": os.environ.get("SOURCE_DATE_EPOCH", "946684800")}
# gfortran gives the place, quotes the source, and only then says whether it is an error.
_DIAGNOSTIC = re.compile(
    r"^([^\n]+?):(\d+):(?:\d+:)? *(?:fatal )?error\b|^([^\n]+?):(\d+):\d+:\n(?=\n(?:[ .][^\n]*\n)*(?:Fatal )?Error)",
    re.MULTILINE,
)
_LOG_LINES = 12


@dataclass(frozen=True)
class Recipe:
    """`flags` go to every compile and link, after the user's own; `c_flags` to C and C++ alone.

    The family "gcc" means the project's usual compilers. With "clang", Fortran is still compiled by gfortran.
    `extra` files are linked into the program; sources among them get none of these flags.
    `cuda` says where kernels run; by default on a GPU if there is one, and otherwise on the emulator.
    The sources `as_cuda` are CUDA whatever their names, and a project's own build finds the files `removed` gone.
    """

    family: toolchain.Family = "gcc"
    flags: tuple[str, ...] = ()
    c_flags: tuple[str, ...] = ()
    fortran_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    extra: tuple[Path, ...] = ()
    side: Literal["original", "port"] = "original"
    cuda: Device | None = None
    as_cuda: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()

    @property
    def all_flags(self) -> tuple[str, ...]:
        return (*self.flags, *self.c_flags, *self.fortran_flags, *self.link_flags)


@dataclass(frozen=True)
class Case:
    """The input of one run."""

    args: tuple[str, ...] = ()
    stdin: Path | None = None

    @property
    def label(self) -> str:
        return shlex.join(self.args) or "no arguments"


@dataclass(frozen=True)
class Result(Outcome):
    """`files` has each file to compare, or None where this run did not write it."""

    files: Mapping[str, bytes | None] = field(default_factory=dict)


class Build(Protocol):
    @property
    def folder(self) -> Path:
        """Holds what was built."""

    def run(
        self, case: Case, env: Mapping[str, str] | None = None, timeout: float | None = None, prefix: Sequence[str] = ()
    ) -> Result:
        """Every run of every build starts from the same files, at the same path. `prefix` is a launcher."""

    def discard(self) -> None:
        """Frees its disk space; it cannot run afterwards."""


class Builder(Protocol):
    def build(self, overlay: Mapping[Path, bytes], recipe: Recipe) -> Build:
        """`overlay` has files to replace or add, by relative path."""

    def data_stamp(self) -> str:
        """Changes with any file, beyond the sources, that a build or a run can read from its folder."""


class BuildError(InputError):
    """`log` is all that the build printed."""

    log = ""


def launch(argv: Sequence[str], cwd: Path, sandbox: Sandbox | None = None) -> Outcome:
    return process.run(argv, cwd=cwd, env=BUILD_ENVIRONMENT, timeout=BUILD_SECONDS, sandbox=sandbox)


def check_built(outcome: Outcome, what: str, remedy: str, tree: Path, home: Path) -> None:
    """Raises unless the build step `what` succeeded, showing the log from its first error on."""
    if outcome.ok:
        return
    if outcome.timed_out:
        raise UndecidedError(f"{what} {outcome.describe()}", "check that the build ends without asking for input")
    output, errors = (os.fsdecode(data).replace(str(tree), str(home)) for data in (outcome.stdout, outcome.stderr))
    shown = errors.strip() or output.strip()
    if refusal := REFUSAL.search(shown):
        raise UnsupportedCudaError(refusal[3], refusal[4], refusal[1], int(refusal[2]))
    first = _DIAGNOSTIC.search(shown)
    lines = shown[first.start() :].splitlines()[:_LOG_LINES] if first else shown.splitlines()[-_LOG_LINES:]
    message = "\n    ".join([f"{what} failed: it {outcome.describe()}", *(line[:400] for line in lines)])
    place = (first[1] or first[3], int(first[2] or first[4])) if first else (None, 0)
    error = BuildError(message, remedy, *place)
    error.log = output + errors
    raise error


def prepare(recipe: Recipe, languages: set[Language], tree: Path, home: Path, folder: Path) -> Setup:
    """Finds the recipe's tools, and compiles its extra sources into `folder`."""
    check_runnable(folder)
    clang: dict[str, str] = {}
    libraries: list[str] = []
    if recipe.family == "clang":
        clang[Language.C] = clang[Language.FORTRAN] = toolchain.require(Language.C, "clang")
        clang[Language.CPP] = toolchain.compiler(Language.CPP, "clang") or clang[Language.C]
        if Language.FORTRAN in languages:
            runtime = toolchain.library(toolchain.require(Language.FORTRAN), "libgfortran.so")
            libraries = [str(runtime), f"-Wl,-rpath,{runtime.resolve().parent}"] if runtime else ["-lgfortran"]
            libraries.append("-lm")
    objects = []
    for number, file in enumerate(recipe.extra):
        if language := language_of(file):
            output = str(folder / f"extra{number}.o")
            driver = Driver(toolchain.require(language), file.parent, Setup(str(file.parent), "."), launch)
            outcome = driver.compile(Source(file.name, language, (), 0), ("-O2", "-fPIC"), output)
            check_built(outcome, f"compiling {file.name}", "", tree, home)
            objects.append(output)
        else:
            objects.append(str(file))
    return Setup(
        str(tree),
        str(home),
        (*recipe.flags, *recipe.c_flags),
        (*recipe.flags, *recipe.fortran_flags),
        (*recipe.flags, *recipe.link_flags),
        objects,
        clang,
        libraries,
        recipe.cuda or ("gpu" if gpu_compiler() else "emulator"),
        recipe.as_cuda,
    )
