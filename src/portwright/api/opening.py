"""What every public function starts with: its options, its project and its parsed sources."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from portwright.front.load import Loaded, load_program
from portwright.pairs.sides import is_carried
from portwright.porting import selection
from portwright.porting.results import Skipped
from portwright.run import cache
from portwright.run.confining import confining
from portwright.run.process import stopping_on_signals
from portwright.run.project import Project, open_project
from portwright.run.scratch import DISK_FULL, scratch_folder
from portwright.run.sources import checked_paths
from portwright.run.trees import common_folder
from portwright.source.config import find_config, resolve_options
from portwright.source.errors import InputError, PortwrightError
from portwright.source.flags import is_cuda_unit
from portwright.source.options import Options

PathLike = str | os.PathLike[str]
Progress = Callable[[str], None]


def silent(_message: str) -> None:
    return


def settle(
    paths: Iterable[PathLike | Iterable[PathLike]], config: PathLike | None, options: Mapping[str, Any]
) -> tuple[list[Path], Options]:
    """The paths, checked, and the options with those of `portwright.toml` under them."""
    named = checked_paths(path for item in paths for path in ([item] if isinstance(item, str | os.PathLike) else item))
    file = Path(config) if config else find_config(common_folder(named))
    return named, resolve_options(options, file, chosen=bool(config))


@contextmanager
def opened(
    named: Sequence[Path], options: Options, progress: Progress, also_read: Sequence[Path] = (), with_cuda: bool = True
) -> Iterator[Project]:
    """`also_read` are other sources that a sandbox must show. The headers of an earlier port are never edited."""
    cache.trim()
    with (
        stopping_on_signals(),
        _explaining_a_full_disk(),
        scratch_folder() as scratch,
        confining([*named, *also_read], options, scratch),
    ):
        project = open_project(named, options, scratch, progress, with_cuda=with_cuda)
        try:
            yield replace(project, fixed=project.fixed | set(filter(is_carried, project.files)))
        except PortwrightError as error:
            error.message = error.message.replace(str(project.root), str(project.home))
            error.file = error.file and shown_path(error.file, project)
            raise


@contextmanager
def _explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        remedy = "free some space, or set TMPDIR to a folder on another disk"
        raise InputError(os.strerror(error.errno), remedy, error.filename or tempfile.gettempdir()) from None


def load_sources(project: Project, progress: Progress) -> Loaded:
    """Raises when no file could be read; otherwise the rest go on."""
    units = [unit for unit in project.units if not is_cuda_unit(unit)]
    if not units:
        remedy = "use `portwright check`, `verify` or `port --to cpu` for CUDA"
        raise InputError("the loops of CUDA sources are not analysed", remedy, project.units[0].path)
    progress(f"Reading {units[0].path.name if len(units) == 1 else f'{len(units)} files'}")
    loaded = load_program(units, project.root, refused=project.refused)
    if loaded.failures and (len(units) == 1 or not (loaded.program.functions or loaded.program.statics)):
        raise loaded.failures[0]
    selection.check_names(loaded.program, project.options)
    return loaded


def shown_path(file: Path | str, project: Project) -> Path:
    """The user's own file, from the current folder if it lies under that."""
    path = project.root / file
    if path.is_relative_to(project.root):
        path = project.home / path.relative_to(project.root)
    return path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path


def skipped_files(loaded: Loaded, project: Project) -> list[Skipped]:
    return [
        Skipped(
            file=os.path.relpath(project.root / (error.file or ""), project.root),
            line=error.line,
            message=error.message.replace(str(project.root), str(project.home)),
            remedy=error.remedy,
        )
        for error in loaded.failures
    ]
