"""Handing a verified port to the user: as a diff, as a folder, or in place."""

import json
import os
import shutil
import signal
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from portwright.porting.results import PortReport
from portwright.run.project import Project
from portwright.run.sources import is_named
from portwright.run.trees import REPORT_NAME, common_folder, entries
from portwright.source.diffs import unified_diff
from portwright.source.errors import InputError
from portwright.source.includes import language_of


def to_json(report: BaseModel) -> str:
    """In ASCII. A byte of the source that is not UTF-8 appears as a lone surrogate, U+DC80 to U+DCFF."""
    return json.dumps(report.model_dump(), indent=2) + "\n"


def _before(project: Project, name: Path) -> bytes | None:
    if name in project.files:
        return project.files[name]
    return (project.home / name).read_bytes() if (project.home / name).is_file() else None


def diff_of(project: Project, files: Mapping[Path, bytes | None]) -> bytes:
    """To apply in the current folder if that holds the files, and otherwise in the project's. None removes a file."""
    places = {name: (project.home / name).resolve() for name in sorted(files)}
    for base in (Path.cwd(), project.home):
        if all(place.is_relative_to(base) for place in places.values()):
            places = {name: place.relative_to(base) for name, place in places.items()}
            break
    else:
        places = {name: name for name in places}
    return b"".join(unified_diff(place, _before(project, name), files[name]) for name, place in places.items())


def write_in_place(project: Project, files: Mapping[Path, bytes], removed: Iterable[Path] = ()) -> None:
    """Refuses if a source has changed since it was read: the port was verified against what was read."""
    for name, data in project.files.items():
        path = project.home / name
        if name not in project.fixed and (not path.is_file() or path.read_bytes() != data):
            raise InputError("it changed while the port was being made; nothing was written", "port again", path)
    check_names_free(project, files)
    _write_all({(project.home / name).resolve(): data for name, data in files.items()})
    for name in removed:
        (project.home / name).unlink()


def check_names_free(project: Project, files: Mapping[Path, bytes]) -> None:
    for name, data in files.items():
        if name not in project.files and _before(project, name) not in (None, data):
            kind = "source" if language_of(name) else "header"
            message = f"the port needs this name for a {kind}; nothing was written"
            raise InputError(message, "rename it", project.home / name)


def _write_all(files: Mapping[Path, bytes]) -> None:
    """Each file is written beside its place first, so that a failure or an interruption changes none."""
    partials = {path: path.with_name(f".portwright-{os.urandom(6).hex()}") for path in files}
    try:
        for path, partial in partials.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("xb") as file:
                    file.write(files[path])
                    os.fsync(file.fileno())
                if path.exists():
                    with suppress(PermissionError):
                        os.chown(partial, path.stat().st_uid, path.stat().st_gid)
                    shutil.copymode(path, partial)
            except OSError as error:
                raise InputError(
                    f"cannot be written: {error.strerror}", "check the folder and its disk", path
                ) from None
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
        try:
            for path, partial in partials.items():
                partial.replace(path)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


class OutputFolder:
    """Holds one port and its report. It removes or replaces no file that an earlier port did not put there."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        self._folder = folder.resolve()
        if self._folder.exists() and not self._folder.is_dir():
            raise InputError("the output folder is a file", "give -o a folder, which is made if it is missing", folder)
        self._previous = self._listed()
        inside = [path for path in inputs if path.is_relative_to(self._folder)]
        reused = any(file.is_relative_to(path) for file in self._previous for path in inside)
        if reused or common_folder(inputs) == self._folder or self._is_part_of(inputs):
            raise InputError("the output folder holds the sources", "choose another folder, or use --in-place", folder)

    def _is_part_of(self, inputs: Sequence[Path]) -> bool:
        """A report in a folder of sources would hide them from this run and from later ones."""
        if (self._folder / REPORT_NAME).exists() or not is_named(self._folder, inputs):
            return False
        return any(language_of(path) for path, _ in entries(self._folder))

    def _listed(self) -> list[Path]:
        try:
            names = json.loads((self._folder / REPORT_NAME).read_bytes())["files"]
            paths = [(self._folder / name).parent.resolve() / Path(name).name for name in names]
        except (OSError, ValueError, KeyError, TypeError):
            return []
        return [path for path in paths if path.parent.is_relative_to(self._folder) and not path.is_dir()]

    def clear(self) -> None:
        for path in self._previous:
            path.unlink(missing_ok=True)
            with suppress(OSError):
                for parent in path.relative_to(self._folder).parents[:-1]:
                    (self._folder / parent).rmdir()

    def check_free(self, names: Iterable[Path]) -> None:
        for name in names:
            if os.path.lexists(path := self._folder / name):
                message = "the port would overwrite this file, which no earlier port wrote"
                raise InputError(message, "move it, or choose another output folder", path)

    def write(self, report: PortReport, files: Mapping[Path, bytes]) -> None:
        self.check_free(files)
        contents = {**files, Path(REPORT_NAME): to_json(report).encode()}
        _write_all({self._folder / name: data for name, data in contents.items()})
