"""Building and running a project by its own commands, in a copy, with wrappers in place of its compilers."""

import fcntl
import json
import os
import re
import shlex
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO

from portwright.run import cache, process, sandbox, trees
from portwright.run.builds import (
    BUILD_ENVIRONMENT,
    BUILD_SECONDS,
    BuildError,
    Case,
    Recipe,
    Result,
    check_built,
    prepare,
)
from portwright.run.compiling import Setup
from portwright.run.copying import Redirection, copy_project
from portwright.run.scratch import check_runnable
from portwright.run.sources import needed_files
from portwright.run.wrapper import LIMITS_VARIABLE, LOG_NAME, REFUSAL_NAME, SETUP_VARIABLE
from portwright.source.commands import Command, parse_command
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language
from portwright.source.flags import absolute_flags, flags_for, map_paths
from portwright.source.includes import language_of
from portwright.source.limits import LimitError
from portwright.source.options import Options

_PROBE_SECONDS = 10


@dataclass(frozen=True)
class Learnt:
    """`files`, `generated` and the `programs` that the run starts are by path relative to `root`."""

    root: Path
    units: tuple[CompileUnit, ...]
    files: dict[Path, bytes]
    generated: set[Path]
    libraries: tuple[str, ...]
    programs: tuple[Path, ...]


@dataclass(frozen=True)
class _Step:
    command: Command
    cwd: Path

    @property
    def program(self) -> Path | None:
        links_program = self.command.mode == "link" and "-shared" not in self.command.linked
        return (self.cwd / (self.command.output or "a.out")).resolve() if links_program else None


class WatchedBuilder:
    """Every build and run takes place at the path `tree`, in turn; between turns a build's folder waits elsewhere."""

    def __init__(self, home: Path, options: Options, scratch: Path) -> None:
        check_runnable(scratch, on_path=True)
        self._home = home
        self._options = options
        self._scratch = scratch
        self._tree = scratch / "project" / re.sub(r"[^\w+-]", "_", home.name or "top", flags=re.ASCII)
        self._tree.parent.mkdir()
        self._template = scratch / "template"
        self._redirection = Redirection(home, self._tree, scratch / "wrappers")
        self._lock = threading.Lock()
        self._languages: set[Language] = set()
        self._sources: set[Path] = set()
        self._programs: list[Path] = []
        self._claim: IO[str] | None = None
        copy_project(home, self._template, self._redirection, scratch)

    def learn(self) -> Learnt:
        has_others = sum(bool(language_of(path)) for path, _ in trees.entries(self._template)) > 1
        built, steps = self._build({}, Recipe(), {LIMITS_VARIABLE: "expansion" if has_others else "any"})
        with self._visiting(built.folder):
            self._programs = self._programs_run([step.program for step in steps if step.program], built.setup)
            units = [unit for unit in self._units(steps) if unit.path.is_relative_to(self._tree) and unit.path.exists()]
            if not units:
                remedy = "have the build call gcc, g++, gfortran or clang on the project's sources, and not skip them"
                raise InputError(f"`{self._options.build}` compiled nothing in this folder", remedy, self._home)
            needed = sorted(file for file in needed_files(units)[0] if file.is_relative_to(self._tree))
            files = {file.relative_to(self._tree): file.read_bytes() for file in needed}
        built.discard()
        self._languages = {unit.language for unit in units}
        self._sources = {unit.path for unit in units}
        homes = {name: self._home / name for name in files}
        generated = {name for name, path in homes.items() if not path.is_file() or path.read_bytes() != files[name]}
        root = self._mirror(files) if generated else self._home

        def moved(path: Path) -> Path:
            return root / path.relative_to(self._tree) if path.is_relative_to(self._tree) else path

        units = [CompileUnit(moved(u.path), u.language, self._own_flags(map_paths(u.flags, moved), u)) for u in units]
        links = [absolute_flags(step.command.linked, step.cwd) for step in steps if step.command.mode == "link"]
        libraries = [word for words in links for word in words if re.match(r"-[lL].", word)]
        programs = tuple(Path(os.path.relpath(program, self._tree)) for program in self._programs)
        return Learnt(root, tuple(dict.fromkeys(units)), files, generated, tuple(dict.fromkeys(libraries)), programs)

    def build(self, overlay: Mapping[Path, bytes], recipe: Recipe) -> "_WatchedBuild":
        built, steps = self._build(overlay, recipe, {})
        compiled = {unit.path for step in steps for unit in step.command.units(step.cwd)}
        for name, data in overlay.items():
            copy = built.folder / "tree" / name
            if self._tree / name in self._sources - compiled or not copy.is_file() or copy.read_bytes() != data:
                built.discard()
                remedy = "have the build compile this file as it stands, each time that it changes"
                raise BuildError("the build did not use the changed file", remedy, self._home / name)
        return built

    def data_stamp(self) -> str:
        copies = (path for path, _ in trees.entries(self._template))
        return trees.content_stamp(self._home / path.relative_to(self._template) for path in copies)

    def _given(self) -> Command:
        return parse_command("cc", absolute_flags(self._options.flags, Path.cwd()), Path.cwd())

    def _own_flags(self, flags: Sequence[str], unit: CompileUnit) -> tuple[str, ...]:
        """Without a trace of the scratch folder, whose name would defeat the cache of parsed files."""
        restored = [flag.replace(str(self._tree), str(self._home)) for flag in flags]
        return (*restored, *flags_for(unit.language, self._given().options))

    def _build(
        self, overlay: Mapping[Path, bytes], recipe: Recipe, env: Mapping[str, str]
    ) -> tuple["_WatchedBuild", list[_Step]]:
        options, tree = self._options, self._tree
        command = (options.port_build if recipe.side == "port" else None) or options.build or ""
        folder = Path(tempfile.mkdtemp(prefix="build-", dir=self._scratch))
        setup = self._with_given_flags(prepare(recipe, self._languages, tree, self._home, folder))
        log = tree.parent / LOG_NAME
        try:
            shutil.copytree(self._template, folder / "tree", symlinks=True)
            with self._visiting(folder):
                fresh = trees.snapshot(tree)
                trees.write_files(tree, overlay)
                for gone in recipe.removed:
                    (tree / gone).unlink(missing_ok=True)
                log.write_bytes(b"")
                objects = self._object_cache(changed=bool(overlay) or recipe.side == "port")
                outcome = self._shell(command, setup, {**objects, **env}, None, max(BUILD_SECONDS, options.timeout))
                if LIMITS_VARIABLE in env and (refusal := tree.parent / REFUSAL_NAME).exists():
                    message, remedy, file, line = json.loads(refusal.read_bytes())
                    raise LimitError(message, remedy, Path(file.replace(str(tree), str(self._home))), line)
                remedy = f"check that it works in a fresh copy of {self._home}, which is all that is copied"
                check_built(outcome, f"`{command}`", remedy, tree, self._home)
                records = [json.loads(line) for line in log.read_bytes().splitlines()]
                steps = [_Step(parse_command(name, words, Path(cwd)), Path(cwd)) for name, cwd, words in records]
                if command == options.build and self._programs and not any(step.program for step in steps):
                    # A rule such as `cc ...; echo done` hides the compiler's status.
                    check_built(replace(outcome, status=1), f"a compiler in `{command}`", remedy, tree, self._home)
                state = trees.snapshot(tree)
                for path in (path for path, now in state.items() if now and now != fresh.get(path)):
                    (kept := folder / "made" / path.relative_to(tree)).parent.mkdir(parents=True, exist_ok=True)
                    with suppress(shutil.SpecialFileError):
                        shutil.copy2(path, kept, follow_symlinks=False)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return _WatchedBuild(self, folder, setup, recipe, state), steps

    def _object_cache(self, *, changed: bool) -> dict[str, str]:
        """In a sandbox, a port's build must neither read nor plant the original's objects."""
        if not sandbox.active():
            return {}
        folder = self._scratch / ("port-objects" if changed else "original-objects")
        folder.mkdir(exist_ok=True)
        return {"PORTWRIGHT_CACHE": str(folder)}

    def _with_given_flags(self, setup: Setup) -> Setup:
        """Flags after `--` come after the build's own and before the recipe's."""
        given = self._given()
        options = [self._redirection.text(word) for word in setup.watchable(given.options)]
        c_flags = [word for word in options if any(flags_for(each, [word]) for each in (Language.C, Language.CPP))]
        return replace(
            setup,
            c_flags=(*c_flags, *setup.c_flags),
            fortran_flags=(*flags_for(Language.FORTRAN, options), *setup.fortran_flags),
            link_flags=(*setup.watchable(given.linked), *setup.link_flags),
        )

    @contextmanager
    def _visiting(self, folder: Path) -> Iterator[None]:
        with self._lock:
            (folder / "tree").rename(self._tree)
            try:
                yield
            finally:
                self._tree.rename(folder / "tree")
                if sandbox.active():  # what was left beside the tree would reach the next visitor
                    shutil.rmtree(self._tree.parent)
                    self._tree.parent.mkdir()

    def _shell(
        self,
        command: str,
        setup: Setup,
        env: Mapping[str, str],
        stdin: Path | None,
        timeout: float,
        prefix: Sequence[str] = (),
    ) -> process.Outcome:
        redirect = self._redirection.text
        flag_names = ("CC", "CXX", "FC", "F77", "F90", "CFLAGS", "CXXFLAGS", "FFLAGS", "CPPFLAGS", "LDFLAGS")
        ours = {name: redirect(os.environ[name]) for name in flag_names if name in os.environ}
        ours["PATH"] = os.pathsep.join([str(self._redirection.on_path), redirect(os.environ.get("PATH", os.defpath))])
        ours[SETUP_VARIABLE] = json.dumps(asdict(setup))
        ours |= {"MAKELEVEL": "0", "MAKEFLAGS": "", **BUILD_ENVIRONMENT}
        argv = [*prefix, shutil.which("bash") or "/bin/sh", "-c", redirect(command)]
        words = [*env.values(), *setup.c_flags, *setup.fortran_flags, *setup.link_flags]
        wrappers = self._redirection.on_path.parent
        with sandbox.apart([self._tree.parent, *words], [wrappers, *setup.objects, *prefix]) as box:
            return process.run(
                argv, cwd=self._tree, env={**ours, **env}, stdin=stdin, timeout=timeout, sandbox=box, keep_tmpdir=True
            )

    def _programs_run(self, linked: Sequence[Path], setup: Setup) -> list[Path]:
        """Of the programs that the build links, helpers and tests among them, those that the run command starts."""
        programs = list(dict.fromkeys(linked))
        command = self._options.run
        if len(programs) < 2 or not command:
            return programs
        names = {Path(word).name for word in re.split(r"[\s;&|<>()'\"]+", command)}
        if named := [program for program in programs if program.name in names]:
            return named
        # A script hides the name: run it once with programs that only note that they were started.
        notes = self._tree.parent / "started"
        notes.write_bytes(b"")
        for number, program in enumerate(programs):
            if program.is_file() and program.is_relative_to(self._tree):
                program.write_bytes(os.fsencode(f"#!/bin/sh\necho {number} >> {shlex.quote(str(notes))}\n"))
        self._shell(command, setup, {}, None, _PROBE_SECONDS)
        return [programs[int(number)] for number in dict.fromkeys(notes.read_text().split())] or programs

    def _units(self, steps: Sequence[_Step]) -> list[CompileUnit]:
        """All that was compiled, less what went only into other programs. Libraries count as the program's."""
        ours: set[Path] = set()
        others: set[Path] = set()
        for step in steps:
            if step.program:
                inputs = {(step.cwd / word).resolve() for word in step.command.linked if not word.startswith("-")}
                (ours if step.program in self._programs else others).update(inputs)
        # CMake's Ninja generator preprocesses Fortran in a step of its own, and compiles the result.
        origins = {
            (step.cwd / step.command.output).resolve(): step.command.units(step.cwd)[0]
            for step in steps
            if step.command.mode == "preprocess" and step.command.output
        }
        units = []
        for step in steps:
            if step.command.mode != "preprocess" and step.program in (None, *self._programs):
                for source, unit in zip(step.command.sources, step.command.units(step.cwd), strict=True):
                    made = (step.cwd / step.command.object_name(source)).resolve()
                    if step.program or made in ours or made not in others:
                        units.append(origins.get(unit.path, unit))
        return units

    def _mirror(self, files: Mapping[Path, bytes]) -> Path:
        """The sources as the build sees them, at a path that is the same next time so that parses stay cached."""
        store = self._scratch if sandbox.active() else cache.folder()
        root = store / "projects" / cache.key(self._home, self._options.build)[:16]
        try:
            root.parent.mkdir(parents=True, exist_ok=True)
            self._claim = root.with_suffix(".lock").open("w")
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(root, ignore_errors=True)
            trees.write_files(root, files)
        except OSError:
            trees.write_files(root := self._scratch / "sources", files)
        return root.resolve()

    def run(
        self, built: "_WatchedBuild", case: Case, env: Mapping[str, str], timeout: float | None, prefix: Sequence[str]
    ) -> Result:
        options, tree = self._options, self._tree
        command = (options.port_run if built.recipe.side == "port" else None) or options.run or self._only_program()
        compared = {name: tree / self._redirection.text(name) for name in options.compare}

        def origin(path: Path) -> Path:
            made = built.folder / "made" / path.relative_to(tree)
            return made if os.path.lexists(made) else self._template / path.relative_to(tree)

        with self._visiting(built.folder):
            before = trees.stamps(compared)
            try:
                line = " ".join([command, *map(shlex.quote, case.args)])
                outcome = self._shell(line, built.setup, env, case.stdin, timeout or options.timeout, prefix)
                return trees.collect(outcome, compared, before)
            finally:
                trees.restore(tree, built.state, origin)

    def _only_program(self) -> str:
        names = [os.path.relpath(program, self._tree) for program in self._programs]
        if len(names) != 1:
            made = f"links several programs ({', '.join(names[:6])})" if names else "links no program"
            raise InputError(f"`{self._options.build}` {made}", "give the command that runs yours with --run")
        return shlex.quote(f"./{names[0]}")


@dataclass(frozen=True)
class _WatchedBuild:
    builder: WatchedBuilder
    folder: Path
    setup: Setup
    recipe: Recipe
    state: trees.Snapshot

    def run(
        self, case: Case, env: Mapping[str, str] | None = None, timeout: float | None = None, prefix: Sequence[str] = ()
    ) -> Result:
        return self.builder.run(self, case, env or {}, timeout, prefix)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
