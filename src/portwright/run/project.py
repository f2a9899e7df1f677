"""A program's files, and the way to build and run it, changed or not, without touching the user's folders."""

import functools
import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from portwright.run import cache, surroundings, toolchain
from portwright.run.builds import Build, Builder, BuildError, Case, Recipe, Result
from portwright.run.homes import project_folder
from portwright.run.plain import PlainBuilder
from portwright.run.sandbox import require_readable
from portwright.run.screening import ExpansionError, refusals
from portwright.run.sources import checked_paths, is_named, needed_files, plain_units
from portwright.run.trees import common_folder, content_stamp
from portwright.run.watched import WatchedBuilder
from portwright.source.database import DATABASE_NAME
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language
from portwright.source.flags import is_cuda_unit
from portwright.source.includes import HEADERS, language_of
from portwright.source.limits import LimitError
from portwright.source.options import Options
from portwright.source.saved import read_bytes

__all__ = ["Build", "BuildError", "Case", "Project", "Recipe", "Result", "open_project"]


@dataclass(frozen=True, eq=False)
class Project:
    """`root` holds the files that are analysed. It is the user's folder `home`, or a copy of the sources there
    when the build generates some. `files` has the sources and local headers as they were read, by relative path.
    """

    root: Path
    home: Path
    units: tuple[CompileUnit, ...]
    files: Mapping[Path, bytes]
    cases: tuple[Case, ...]
    options: Options
    scratch: Path
    builder: Builder
    libraries: tuple[str, ...] = ()
    own_build: bool = False
    fixed: frozenset[Path] = field(default_factory=frozenset)
    programs: tuple[Path, ...] = ()  # those that its own build links and its run starts
    refused: Mapping[Path, LimitError] = field(default_factory=dict)  # the units past a limit, which are only built

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with anything that can affect a build or a run, short of the system's own files."""
        options = self.options
        commands = (options.build, options.run, options.port_build, options.port_run)
        outside = [file for file in needed_files(u for u in self.units if u.path.exists())[0] if not self._holds(file)]
        inputs = [*(case.stdin for case in self.cases if case.stdin), *map(Path, self.libraries), *outside]
        inputs += [Path(word) for case in self.cases for word in case.args if word.startswith("/")]
        inputs += surroundings.named_files(self.files.values(), commands)
        inputs += surroundings.library_files(self.libraries)
        variables = surroundings.variables(self.files.values(), commands)
        stamps = (self.builder.data_stamp(), content_stamp(inputs), toolchain.versions(), variables)
        given = (self.units, self.cases, commands, options.flags, options.compare, self.libraries)
        return cache.key(given, stamps, *self.files, *self.files.values())

    def _holds(self, file: Path) -> bool:
        return file.is_relative_to(self.root) and self.relative(file) in self.files

    def relative(self, path: Path | str) -> Path:
        return Path(path).relative_to(self.root) if Path(path).is_absolute() else Path(path)

    def in_copy(self, folder: Path, path: Path) -> Path:
        """Where `path` lies once the project is copied to `folder`. One outside the project stays where it is."""
        return folder / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def editable(self, path: Path | str) -> bool:
        """False for a file that is generated, lies outside the project, or is a source that the user did not name."""
        file = Path(os.path.normpath(self.root / path))
        return self._holds(file) and self.relative(file) not in self.fixed

    def build(self, overlay: Mapping[Any, bytes] | None = None, recipe: Recipe | None = None) -> Build:
        """`overlay` replaces or adds files, named by their path under `root`, absolute or relative."""
        for error in self.refused.values():
            if isinstance(error, ExpansionError):
                raise error
        files = {self.relative(os.path.normpath(path)): data for path, data in (overlay or {}).items()}
        return self.builder.build(files, recipe or Recipe())

    def with_units(self, units: Iterable[CompileUnit], files: Mapping[Path, bytes]) -> "Project":
        """Other sources, built without the project's own commands, and run with the same inputs and data files."""
        units = tuple(units)
        builder = PlainBuilder(self.root, units, files, self.libraries, self.cases, self.options, self.scratch)
        return replace(self, units=units, files=files, builder=builder, own_build=False)

    def with_main(
        self,
        name: Path | str,
        text: bytes,
        replaces: Iterable[Path | str] = (),
        compare: Sequence[str] = (),
        flags: Sequence[str] = (),
    ) -> "Project":
        """The same files with a generated main program, `name`, which writes the files `compare`. It may include
        the sources that it `replaces`, and is compiled with their flags and then `flags`."""
        path = self.root / name
        gone = {self.root / file for file in replaces}
        language = language_of(path) or Language.C
        alike = [unit for unit in self.units if unit.language is language]
        usual = next((unit.flags for unit in sorted(alike, key=lambda unit: unit.path not in gone)), ("-O2",))
        units = (*(unit for unit in self.units if unit.path not in gone), CompileUnit(path, language, (*usual, *flags)))
        files = {**self.files, self.relative(path): text}
        options = self.options.model_copy(update={"compare": tuple(compare), "args": (), "stdin": None})
        return replace(self, cases=(Case(),), options=options).with_units(units, files)


def open_project(
    paths: Sequence[str | os.PathLike[str]],
    options: Options,
    scratch: Path,
    progress: Callable[[str], None] = lambda _: None,
    data_root: Path | None = None,
    with_cuda: bool = True,
) -> Project:
    """With `options.build`, this runs that build once, to learn its files and flags. Without, `data_root` gives
    runs another folder's data files. Without `with_cuda`, CUDA sources that merely lie in a folder are left out."""
    named = checked_paths(paths)
    cases = _cases(options)
    scratch.mkdir(parents=True, exist_ok=True)
    scratch = scratch.resolve()
    if options.build:
        project = _watched_project(named, cases, options, scratch, progress)
        return replace(project, refused=_screened(project.units))
    for option in ("run", "port_build", "port_run"):
        if getattr(options, option):
            remedy = "add --build with the command that builds the program, or give its arguments with --args"
            raise InputError(f"--{option.replace('_', '-')} needs --build", remedy)
    units, libraries = plain_units(named, options.flags)
    if not with_cuda:
        units = [unit for unit in units if unit.path in named or not is_cuda_unit(unit)] or units
    refused = _screened(units)
    needed, anchored = needed_files(units)
    for file in sorted(needed):
        require_readable(file)
    root = common_folder([*(path for path in named if path.name != DATABASE_NAME), *anchored])
    files = _read(needed, root)
    builder = PlainBuilder(root, units, files, libraries, cases, options, scratch, data_root)
    return Project(root, root, tuple(units), files, cases, options, scratch, builder, libraries, refused=refused)


def _screened(units: Sequence[CompileUnit]) -> dict[Path, LimitError]:
    """Raises if no unit is within the limits."""
    refused = refusals(units)
    if refused and all(unit.path in refused for unit in units):
        raise next(iter(refused.values()))
    return refused


def _watched_project(
    named: Sequence[Path], cases: tuple[Case, ...], options: Options, scratch: Path, progress: Callable[[str], None]
) -> Project:
    home = project_folder(named, options.build or "")
    progress(f"Watching `{options.build}` in a copy of {home}")
    builder = WatchedBuilder(home, options, scratch)
    learnt = builder.learn()
    sources = {unit.path.relative_to(learnt.root) for unit in learnt.units}
    if not any(is_named(home / name, named) for name in learnt.files):
        message = f"`{options.build}` compiles none of the files named"
        raise InputError(message, "name the project's folder, or sources that this build uses", named[0])
    headers_wanted = not all(path.suffix in HEADERS for path in named)
    unnamed = {n for n in learnt.files if not is_named(home / n, named) and (n in sources or not headers_wanted)}
    linked_in = {name for name in learnt.files if not (home / name).parent.resolve().is_relative_to(home)}
    fixed = frozenset(learnt.generated | unnamed | linked_in)
    project = Project(learnt.root, home, learnt.units, learnt.files, cases, options, scratch, builder, learnt.libraries)
    return replace(project, own_build=True, fixed=fixed, programs=learnt.programs)


def _read(files: Iterable[Path], root: Path) -> dict[Path, bytes]:
    return {file.relative_to(root): read_bytes(file) for file in sorted(files) if file.is_relative_to(root)}


def _cases(options: Options) -> tuple[Case, ...]:
    stdin = options.stdin.absolute() if options.stdin else None
    if stdin and not (os.access(stdin, os.R_OK) and stdin.is_file()):
        message = (
            "--stdin needs a plain file that can be read" if os.path.lexists(stdin) else "no such file for --stdin"
        )
        raise InputError(message, "name a file that the program can read in every run", options.stdin)
    cases = []
    for text in options.args or ("",):
        try:
            cases.append(Case(tuple(shlex.split(text)), stdin))
        except ValueError as error:
            raise InputError(f"--args {text}: {str(error).lower()}", "quote them as for a shell") from None
    return tuple(cases)
