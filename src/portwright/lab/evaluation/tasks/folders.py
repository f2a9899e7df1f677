"""Users' tasks that bring their own driver: folders with a `task.toml`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from portwright.lab.evaluation.samples import Driver, Sample
from portwright.lab.evaluation.tasks.saved import Fields, checked, inside, pattern
from portwright.source.errors import InputError
from portwright.source.saved import read_text, read_toml

SETTINGS = "task.toml"
LARGEST = 64 * 2**20


def _with_group(text: str) -> str:
    if not re.compile(pattern(text)).groups:
        raise ValueError("it needs a group around the number of seconds")
    return text


class _Settings(Fields):
    answer: Annotated[str, AfterValidator(inside)]
    run: str = Field(min_length=1)
    pass_: Annotated[str, AfterValidator(pattern)] = Field(min_length=1)
    prompt: str = ""
    input: Annotated[str, AfterValidator(inside)] = ""
    reference: Annotated[str, AfterValidator(inside)] = ""
    build: str = ""
    fail: Annotated[str, AfterValidator(pattern)] = ""
    time: Annotated[str, AfterValidator(_with_group)] = ""
    target: Literal["openmp", "offload", "cuda", "mpi"] | None = None


def read_folder(root: Path) -> list[Sample]:
    """Each folder below `root` with settings is a sample, and root's own are their defaults. Or root is the one."""
    files = _files(root)
    places = sorted(file.parent for file in files if file.name == SETTINGS)
    if not places:
        raise InputError(f"there is no {SETTINGS} in or under this folder", "docs/evaluation.md shows one", root)
    defaults = read_toml(root / SETTINGS)[0] if root in places else {}
    places = [place for place in places if place != root] or [root]
    owned: dict[Path, list[Path]] = {place: [] for place in (root, *places)}
    for file in files:
        owned[next(parent for parent in file.parents if parent in owned)].append(file)
    shared = _contents(root, [] if places == [root] else owned[root])
    return [_sample(root, place, defaults, {**shared, **_contents(root, owned[place])}) for place in places]


def _files(root: Path) -> list[Path]:
    found = []
    for place, folders, names in os.walk(root, followlinks=True):
        here = Path(place)
        above = {folder.resolve() for folder in (here, *here.parents) if folder.is_relative_to(root)}
        folders[:] = [name for name in folders if not name.startswith(".") and (here / name).resolve() not in above]
        files = [here / name for name in names if (here / name).is_file()]
        for path in (*files, *(here / name for name in folders)):
            if not path.resolve().is_relative_to(root.resolve()):
                raise InputError("this link leads out of the task's folder", "put a copy in its place", path)
        found += files
    return sorted(found)


def _contents(root: Path, files: list[Path]) -> dict[str, bytes]:
    if sum(file.stat().st_size for file in files) > LARGEST:
        largest = max(files, key=lambda file: file.stat().st_size)
        problem = f"a sample's files come to more than {LARGEST >> 20} MiB; this is the largest"
        raise InputError(problem, "have the driver generate its data", largest)
    return {str(file.relative_to(root)): _as_run(file.read_bytes()) for file in files if file.name != SETTINGS}


def _as_run(data: bytes) -> bytes:
    """No shell reads a script with Windows' line ends."""
    script = data.removeprefix(b"\xef\xbb\xbf")
    return script.replace(b"\r\n", b"\n") if script.startswith(b"#!") else data


def _settings(root: Path, place: Path, defaults: Mapping[str, Any]) -> _Settings:
    own, _ = read_toml(place / SETTINGS)
    try:
        return checked(_Settings, {**defaults, **own}, place / SETTINGS)
    except InputError as error:
        name = error.message.split("`")[1]
        error.file = file = (root if name in defaults and name not in own else place) / SETTINGS
        lines = enumerate(read_toml(file)[1], 1)
        error.line = next((number for number, text in lines if text.partition("=")[0].strip() == name), 0)
        raise


def _sample(root: Path, place: Path, defaults: Mapping[str, Any], files: dict[str, bytes]) -> Sample:
    settings, folder = _settings(root, place, defaults), place.relative_to(root)
    if not (settings.prompt or settings.input):
        raise InputError("a solver would be shown nothing", "set `prompt`, `input` or both", place / SETTINGS)
    for hidden in (settings.reference, settings.answer):  # an answer could include them
        files.pop(str(folder / hidden), None)
    runnable = tuple(name for name in files if files[name].startswith(b"#!") or os.access(root / name, os.X_OK))
    commands = (settings.run, settings.pass_, settings.build, settings.fail, settings.time)
    return Sample(
        str(folder) if folder.parts else root.resolve().name,
        "driver",
        read_text(place / settings.input) if settings.input else "",
        prompt=settings.prompt,
        file=settings.input or settings.answer,
        target=settings.target or "",
        reference=read_text(place / settings.reference) if settings.reference else "",
        files=files,
        driver=Driver(*commands, settings.answer, str(folder), runnable),
    )
