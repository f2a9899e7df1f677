"""The public functions. Each takes the options of its command as keywords, and returns its report."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from portwright.analysis.program import Analysis
from portwright.front.load import Loaded, load_program
from portwright.porting import delivery, selection
from portwright.porting.results import AnalysisReport, PortReport, Skipped
from portwright.porting.survey import survey_loops
from portwright.run import cache, toolchain
from portwright.run.process import stopping_on_signals
from portwright.run.project import Project, open_project
from portwright.run.sources import checked_paths
from portwright.run.trees import common_folder
from portwright.source.config import find_config, resolve_options
from portwright.source.errors import InputError, PortwrightError
from portwright.source.files import decode
from portwright.source.options import Options

PathLike = str | os.PathLike[str]
Progress = Callable[[str], None]

_LATER_TARGETS = ("offload", "cuda", "mpi", "cpp", "cpu")


def _silent(_message: str) -> None:
    return


def analyze(
    *paths: PathLike | Iterable[PathLike], config: PathLike | None = None, progress: Progress = _silent, **options: Any
) -> AnalysisReport:
    """A verdict for every loop. With `run`, `args` or `stdin`, the program is run and the loops are ranked by time."""
    named, settings = settle(paths, config, options)
    with _opened(named, settings, progress) as project:
        loaded = _load(project, progress if len(project.units) > 1 else _silent)
        analysis = Analysis(loaded.program, settings)
        loops = [
            loop
            for loop in survey_loops(analysis, project)
            if (not settings.only or loop.id in settings.only)
            and loop.id not in settings.exclude
            and Path(loop.file) not in project.fixed
        ]
        profile = None
        if settings.run or settings.args or settings.stdin:
            from portwright.porting.profile import profile_loops

            seconds, profile = profile_loops(project, analysis, settings, progress)
            timed = [loop.model_copy(update={"seconds": seconds.get(loop.id)}) for loop in loops]
            loops = sorted(timed, key=lambda loop: -(loop.seconds or 0))
        return AnalysisReport(loops=loops, skipped=_skipped(loaded, project), profile=profile, root=str(project.home))


def port(
    *paths: PathLike | Iterable[PathLike], config: PathLike | None = None, progress: Progress = _silent, **options: Any
) -> PortReport:
    """Ports to the target `to`. A verified port is in the report's `diff`, and is written if `output` or `in_place`."""
    named, settings = settle(paths, config, options)
    _check_supported(settings)
    if settings.output is None:
        return _port(named, settings, None, progress)
    folder = delivery.OutputFolder(settings.output, named)
    folder.clear()
    folder.write(_unfinished("The port did not finish."), {})
    try:
        return _port(named, settings, folder, progress)
    except PortwrightError as error:
        with suppress(PortwrightError):
            folder.write(_unfinished(str(error)), {})
        raise


def settle(
    paths: Iterable[PathLike | Iterable[PathLike]], config: PathLike | None, options: Mapping[str, Any]
) -> tuple[list[Path], Options]:
    """The paths, checked, and the options with those of `portwright.toml` under them."""
    named = checked_paths(path for item in paths for path in ([item] if isinstance(item, str | os.PathLike) else item))
    return named, resolve_options(options, Path(config) if config else find_config(common_folder(named)))


def _check_supported(options: Options) -> None:
    if not options.to:
        raise InputError("no target was given", "add --to openmp")
    for target in options.to:
        if target != "openmp":
            problem = (
                f"this version cannot port to {target}" if target in _LATER_TARGETS else f"`{target}` is not a target"
            )
            raise InputError(problem, "use --to openmp")
    if options.engine != "compiler":
        raise InputError(f"--engine {options.engine}: this version has no model engine", "use --engine compiler")


def _port(
    named: Sequence[Path], options: Options, folder: delivery.OutputFolder | None, progress: Progress
) -> PortReport:
    from portwright.porting.port import port_program

    with _opened(named, options, progress) as project:
        if folder:
            folder.check_free(project.files)
        loaded = _load(project, progress)
        progress("Analysing the loops")
        out_of_reach = selection.loops_out_of_reach(loaded.program, project)
        options = options.model_copy(update={"exclude": (*options.exclude, *out_of_reach)})
        ported = port_program(project, loaded, Analysis(loaded.program, options), options, progress)
        verified = ported.report.status == "verified"
        changed = {Path(name): data for name, data in ported.files.items()} if verified else {}
        files = {**project.files, **changed} if folder and verified else changed
        notes = [
            f"Loops in {_shown(file, project)} were left: the file is generated, or is outside the paths given."
            for file in dict.fromkeys(out_of_reach.values())
        ]
        additions = {
            "diff": decode(delivery.diff_of(project, changed)),
            "files": sorted(map(str, files)),
            "skipped": _skipped(loaded, project),
            "notes": [*ported.report.notes, *notes],
            "root": str(project.home),
        }
        report = ported.report.model_copy(update=additions)
        if folder:
            folder.write(report, files)
        elif options.in_place and verified:
            delivery.write_in_place(project, changed)
        return report


def _unfinished(summary: str) -> PortReport:
    versions = toolchain.versions()
    return PortReport(status="inconclusive", target="openmp", summary=summary, loops=[], checks=[], toolchain=versions)


@contextmanager
def _opened(named: Sequence[Path], options: Options, progress: Progress) -> Iterator[Project]:
    cache.trim()
    with (
        stopping_on_signals(),
        tempfile.TemporaryDirectory(prefix="portwright-", ignore_cleanup_errors=True) as scratch,
    ):
        project = open_project(named, options, Path(scratch), progress)
        try:
            yield project
        except PortwrightError as error:
            error.message = error.message.replace(str(project.root), str(project.home))
            error.file = error.file and _shown(error.file, project)
            raise


def _load(project: Project, progress: Progress) -> Loaded:
    """Raises when no file could be read; otherwise the rest go on."""
    progress(f"Reading {project.units[0].path.name if len(project.units) == 1 else f'{len(project.units)} files'}")
    loaded = load_program(project.units, project.root)
    if loaded.failures and (len(project.units) == 1 or not (loaded.program.functions or loaded.program.statics)):
        raise loaded.failures[0]
    selection.check_names(loaded.program, project.options)
    return loaded


def _shown(file: Path | str, project: Project) -> Path:
    """The user's own file, from the current folder if it lies under that."""
    path = project.root / file
    if path.is_relative_to(project.root):
        path = project.home / path.relative_to(project.root)
    return path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path


def _skipped(loaded: Loaded, project: Project) -> list[Skipped]:
    return [
        Skipped(
            file=os.path.relpath(project.root / (error.file or ""), project.root),
            line=error.line,
            message=error.message.replace(str(project.root), str(project.home)),
            remedy=error.remedy,
        )
        for error in loaded.failures
    ]
