"""Users' task files, however they were saved, and the checks on their fields."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from portwright.source.errors import InputError
from portwright.source.saved import read_text
from portwright.source.suggestions import suggestion


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, alias_generator=lambda name: name.rstrip("_"))


Row = TypeVar("Row", bound=Fields)


def read_lines(file: Path) -> list[str]:
    """A spreadsheet that saves one column quotes some rows, and may add empty cells; that is undone."""
    lines = []
    for line in read_text(file).split("\n"):
        line = line.removeprefix("\ufeff").strip()
        cell = re.fullmatch(r'"((?:[^"]|"")*+)"[,;]*|[,;]+|([^",]+),+', line)
        lines.append((cell[1] or cell[2] or "").replace('""', '"') if cell else line)
    while lines and not lines[-1]:
        lines.pop()
    return lines


def checked(shape: type[Row], fields: Mapping[str, object], file: Path, line: int = 0) -> Row:
    try:
        return shape.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    name, known = str(problem["loc"][0]) if problem["loc"] else "", [each.rstrip("_") for each in shape.model_fields]
    remedy = f"the fields are {', '.join(known)}"
    if problem["type"] == "extra_forbidden":
        raise InputError(f"there is no field `{name}`", suggestion(name, known, "fields"), file, line)
    why = problem["msg"].removeprefix("Value error, ").replace("Input", "it")
    message = f"`{name}` is missing" if problem["type"] == "missing" else f"`{name}`: {why}" if name else why
    raise InputError(message, remedy, file, line)


def inside(name: str) -> str:
    """A relative path that stays in its folder, with either kind of slash."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or name.startswith("-") or "\0" in name:
        raise ValueError(f"`{name}` is not the name of a file inside the sample's folder")
    return str(path)


def pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"`{text}` is not a regular expression: {error}") from None
    return text
