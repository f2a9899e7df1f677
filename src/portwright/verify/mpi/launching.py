"""A project that uses MPI, made to build and run like any other."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.run import mpi
from portwright.run.project import Build, Case, Project, Recipe, Result
from portwright.source.errors import UndecidedError
from portwright.source.files import Language
from portwright.verify.mpi import layer
from portwright.verify.mpi.ranks import LAUNCHED, RANKS, rank_settings

# In a recipe's flags, it leaves the profiling layer out, for timing.
UNWATCHED = "-DPW_MPI_UNWATCHED"


def rank_counts(project: Project) -> tuple[int, ...]:
    return tuple(sorted(set(project.options.ranks))) or RANKS


def why_no_mpi(project: Project) -> str:
    """Empty if its compiler and its launcher are there."""
    try:
        mpi.wrapper()
        mpi.launch_prefix(project.options, 1)
    except UndecidedError as error:
        return f"{error.message}; {error.remedy}"
    return ""


def launched(project: Project) -> Project:
    """Its builds link MPI and the profiling layer, and its runs start as many ranks as `RANKS` says."""
    headers = mpi.with_mpi(Recipe(), fortran=False).c_flags
    units = tuple(replace(unit, flags=(*unit.flags, *headers)) for unit in project.units)
    return replace(project, units=units, builder=_Builder(project))


@dataclass(frozen=True)
class _Builder:
    project: Project

    def build(self, overlay: Mapping[Path, bytes], recipe: Recipe) -> Build:
        project, options = self.project, self.project.options
        own = mpi.with_mpi(recipe, fortran=any(unit.language is Language.FORTRAN for unit in project.units))
        watched = UNWATCHED not in recipe.flags
        build = project.builder.build(overlay, layer.layered(project, own) if watched else own)
        return _Build(project, build, bool(LAUNCHED.search(options.port_run or options.run or "")))

    def data_stamp(self) -> str:
        return self.project.builder.data_stamp()


@dataclass(frozen=True)
class _Build:
    project: Project
    build: Build
    has_launcher: bool

    @property
    def folder(self) -> Path:
        return self.build.folder

    def run(
        self, case: Case, env: Mapping[str, str] | None = None, timeout: float | None = None, prefix: Sequence[str] = ()
    ) -> Result:
        options = self.project.options
        settings = {**rank_settings(options, rank_counts(self.project)[0]), **(env or {})}
        launcher = () if self.has_launcher else mpi.launch_prefix(options, int(settings["RANKS"]))
        # With a log, the layer ends a deadlock that would otherwise last until the time limit.
        with tempfile.NamedTemporaryFile(dir=self.project.scratch) as log:
            return self.build.run(case, {layer.LOG: log.name, **settings}, timeout, (*launcher, *prefix))

    def discard(self) -> None:
        self.build.discard()
