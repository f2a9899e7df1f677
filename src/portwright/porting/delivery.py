"""Handing a verified port to the user: as a diff, as a folder, or in place."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from portwright.porting.listings import listing_of
from portwright.porting.results import PortReport
from portwright.run.locks import locked
from portwright.run.project import Project
from portwright.run.signals import uninterrupted
from portwright.run.sources import is_named
from portwright.run.trees import REPORT_NAME, common_folder, entries
from portwright.run.writing import write_all, writing
from portwright.source.diffs import unified_diff
from portwright.source.errors import InputError
from portwright.source.files import decode
from portwright.source.includes import language_of


def to_json(report: BaseModel) -> str:
    """In ASCII. A byte of the source that is not UTF-8 appears as a lone surrogate, U+DC80 to U+DCFF."""
    return json.dumps(report.model_dump(), indent=2) + "\n"


def deliver(
    project: Project,
    report: PortReport,
    folder: "OutputFolder | None",
    changed: Mapping[Path, bytes],
    removed: Collection[Path],
    whole: Mapping[Path, bytes] | None = None,
) -> PortReport:
    """Writes the port where the options say, and completes its report. An output folder gets the `whole` program:
    by default, the project with the changes made."""
    if whole is None:
        kept = {name: data for name, data in project.files.items() if name not in removed}
        whole = {**kept, **changed} if report.status == "verified" else {}
    additions = {
        "diff": decode(diff_of(project, {**dict.fromkeys(removed), **changed})),
        "files": sorted(map(str, whole if folder else changed)),
        "listing": listing_of(project, changed, removed),
        "root": str(project.home),
    }
    report = report.model_copy(update=additions)
    if folder:
        folder.write(report, whole)
    elif project.options.in_place and changed:
        write_in_place(project, changed, removed)
    return report


def _before(project: Project, name: Path) -> bytes | None:
    if name in project.files:
        return project.files[name]
    return (project.home / name).read_bytes() if (project.home / name).is_file() else None


def diff_of(project: Project, files: Mapping[Path, bytes | None]) -> bytes:
    """To apply in the current folder if that holds the files, and otherwise in the project's. None removes a file,
    but not a link: a plain diff could only remove what that leads to."""
    names = (name for name in sorted(files) if files[name] is not None or not (project.home / name).is_symlink())
    places = {name: (project.home / name).resolve() for name in names}
    for base in (Path.cwd(), project.home):
        if all(place.is_relative_to(base) for place in places.values()):
            places = {name: place.relative_to(base) for name, place in places.items()}
            break
    else:
        places = {name: name for name in places}
    return b"".join(unified_diff(place, _before(project, name), files[name]) for name, place in places.items())


def check_writable(project: Project) -> None:
    """For --in-place, before any time goes into the port."""
    folders = sorted({(project.home / name).resolve().parent for name in project.files if name not in project.fixed})
    if project.options.in_place and folders and not any(os.access(folder, os.W_OK) for folder in folders):
        raise InputError("this folder is read-only", "leave out --in-place for a diff, or give -o DIR", folders[0])


def write_in_place(project: Project, files: Mapping[Path, bytes], removed: Iterable[Path] = ()) -> None:
    """Refuses if a source has changed since it was read: the port was verified against what was read."""
    sources = {project.home / name: data for name, data in project.files.items() if name not in project.fixed}
    with ExitStack() as locks:
        # Another run must not write between our look and our writing. In order, so that two cannot wait for each other.
        for folder in sorted({path.resolve().parent for path in sources if path.exists()}):
            locks.enter_context(locked(folder, wait=True))
        for path, data in sources.items():
            if not path.is_file() or path.read_bytes() != data:
                raise InputError("it changed while the port was being made; nothing was written", "port again", path)
        check_names_free(project, files)
        places = {(project.home / name).resolve(): data for name, data in files.items()}
        write_all(places, [project.home / name for name in removed])


def check_names_free(project: Project, files: Mapping[Path, bytes]) -> None:
    for name, data in files.items():
        if name not in project.files and _before(project, name) not in (None, data):
            kind = "source" if language_of(name) else "header"
            message = f"the port needs this name for a {kind}; nothing was written"
            raise InputError(message, "rename it", project.home / name)


class OutputFolder:
    """Holds one port and its report. It removes or replaces no file that an earlier port did not put there."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        self._folder = Path(os.path.realpath(folder))
        if os.path.lexists(self._folder) and not os.path.isdir(self._folder):  # noqa: PTH112 (never raises)
            raise InputError("the output folder is a file", "give -o a folder, which is made if it is missing", folder)
        inside = [path for path in inputs if path.is_relative_to(self._folder)]
        reused = any(file.is_relative_to(path) for file in self._listed() for path in inside)
        if reused or common_folder(inputs) == self._folder or self._is_part_of(inputs):
            raise InputError("the output folder holds the sources", "choose another folder, or use --in-place", folder)

    def _is_part_of(self, inputs: Sequence[Path]) -> bool:
        """A report in a folder of sources would hide them from this run and from later ones."""
        if os.path.lexists(self._folder / REPORT_NAME) or not is_named(self._folder, inputs):
            return False
        return any(language_of(path) for path, _ in entries(self._folder))

    def _listed(self) -> list[Path]:
        try:
            names = json.loads((self._folder / REPORT_NAME).read_bytes())["files"]
            paths = [(self._folder / name).parent.resolve() / Path(name).name for name in names]
        except (OSError, ValueError, KeyError, TypeError):
            return []
        return [path for path in paths if path.parent.is_relative_to(self._folder) and not path.is_dir()]

    @contextmanager
    def taken(self, unfinished: PortReport) -> Iterator[None]:
        """Keeps other runs out. The earlier port gives way to a report that says that this one is `unfinished`."""
        with ExitStack() as stack:
            with writing(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(self._folder))
            earlier = self._listed()
            with uninterrupted():
                write_all({self._folder / REPORT_NAME: to_json(unfinished).encode()}, earlier)
                self._remove_empty_folders(earlier)
            yield

    def _remove_empty_folders(self, gone: Iterable[Path]) -> None:
        for path in gone:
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
        write_all({self._folder / name: data for name, data in contents.items()})
