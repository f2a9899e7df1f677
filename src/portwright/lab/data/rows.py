"""A data set's rows, and the files that hold them."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from portwright.run.writing import write_named
from portwright.source.errors import InputError
from portwright.source.extras import require_extra
from portwright.source.saved import saved_text

Kind = Literal["pair", "directive", "mpi", "function"]
RowLanguage = Literal["c", "cpp", "fortran", "cuda"]
SPLITS = ("train", "validation", "test")
SUFFIXES = (".jsonl", ".parquet")
_REMEDY = "correct or remove that row; docs/data.md lists the fields"


class Call(BaseModel):
    """It goes before the line of `source` with that number."""

    model_config = ConfigDict(frozen=True)

    line: int = Field(ge=1)
    call: str


class Row(BaseModel):
    """Every kind has every field, so that kinds can share a table. Fields of the user's own are kept."""

    model_config = ConfigDict(frozen=True, extra="allow")

    id: str = Field(default="", description="A digest of the row's text")
    kind: Kind = Field(default="pair", description="pair, directive, mpi or function")
    family: str = Field(default="", description="The program's shape without names, constants or types")
    language: RowLanguage = Field(default="cpp", description="Of the source: c, cpp, fortran or cuda")
    target: str = Field(default="", description="What the port is written for")
    name: str = Field(default="", description="The function that the source defines or lies in")
    source: str = Field(description="A whole file, a function or a loop")
    port: str = Field(default="", description="The source, ported")
    directive: str = Field(default="", description="The loop's OpenMP directive; empty if it must stay serial")
    calls: tuple[Call, ...] = Field(default=(), description="MPI calls, each with the line that it goes before")
    driver: str = Field(default="", description="A main program that calls the function and prints every result")
    port_driver: str = Field(default="", description="The port's main program, where it needs another")
    headers: tuple[str, ...] = Field(default=(), description="Runtime files that the port includes")
    ran_on: str = Field(default="", description="Where the port was verified; empty if it was not")
    origin: str = Field(default="", description="The generator and seed, or the file and line")
    repository: str = Field(default="", description="The remote that a mined file came from")
    commit: str = Field(default="", description="The commit that a mined file came from")
    licence: str = Field(default="", description="An SPDX expression, or NOASSERTION")

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Tables hold a field that a row lacks as null.
        fields = {name: value for name, value in given.items() if value is not None}
        texts = [fields.get(name, "") for name in ("source", "port", "directive")]
        own = fields.get("id", "")
        return fields | {"id": digest(*(_cleaned(str(text)) for text in texts)) if own == "" else str(own)}

    @field_validator("source", "port", "directive", "driver", "port_driver")
    @classmethod
    def _clean(cls, text: str) -> str:
        return _cleaned(text)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if not self.source.strip():
            raise ValueError("`source` is empty")
        if self.kind == "pair" and not self.port.strip():
            raise ValueError("a pair needs a `port`")
        if self.kind == "mpi" and not self.calls:
            raise ValueError("an MPI row needs `calls`")
        if any(call.line > self.source.count("\n") + 1 for call in self.calls):
            raise ValueError("a call's `line` is past the end of `source`")
        return self


def _cleaned(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]


def read_rows(path: Path) -> list[Row]:
    """A JSON Lines or Parquet file. A malformed row raises `InputError` with its line, or its number in a table."""
    if not path.is_file():
        raise InputError("no such file", "name a .jsonl or .parquet file", path)
    rows = []
    for line, fields in _table(path) if path.suffix == ".parquet" else _lines(path):
        if not isinstance(fields, dict):
            raise InputError("the row is not a JSON object", _REMEDY, path, line)
        try:
            rows.append(Row.model_validate(fields))
        except ValidationError as error:
            first = error.errors()[0]
            field = f"`{'.'.join(map(str, first['loc']))}`: " * bool(first["loc"])
            message = f"malformed row: {field}{first['msg'].removeprefix('Value error, ')}"
            raise InputError(message, _REMEDY, path, line) from None
    return rows


def split_file(folder: Path, split: str) -> Path | None:
    return next((path for suffix in SUFFIXES if (path := folder / f"{split}{suffix}").is_file()), None)


def read_data_set(folder: Path) -> dict[str, list[Row]]:
    """The rows of each of `SPLITS`; a split that has no file has none."""
    files = {split: split_file(folder, split) for split in SPLITS}
    if not any(files.values()):
        remedy = "make one with `portwright data build FILE -o FOLDER`"
        raise InputError("this is not a data set: it has no train.jsonl or train.parquet", remedy, folder)
    return {split: read_rows(path) if path else [] for split, path in files.items()}


def json_line(row: Row) -> str:
    return json.dumps(row.model_dump(mode="json")) + "\n"


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Parquet if the name says so, or else JSON Lines. The file is replaced in one step."""
    write_named(path, stored(list(rows), path.suffix))


def stored(rows: Sequence[Row], suffix: str, columns: Sequence[str] = ()) -> bytes:
    """`columns` are fields of the user's own that the file must have, even if none of these rows does."""
    records = [row.model_dump(mode="json") for row in rows]
    records = [record | {name: record.get(name) for name in columns} for record in records]
    if suffix == ".parquet":
        return _as_table(records)
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _lines(path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(saved_text(path.read_bytes()).split("\n"), 1):
        if line.strip():
            try:
                yield number, json.loads(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                why = getattr(error, "msg", error)
                raise InputError(f"the line is not JSON: {why}", _REMEDY, path, number) from None


def _table(path: Path) -> Iterable[tuple[int, Any]]:
    require_extra("train", "Parquet", "pyarrow")
    import pyarrow.parquet

    try:
        return enumerate(pyarrow.parquet.read_table(path).to_pylist(), 1)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"the file is not a Parquet table: {error}", "write it again", path) from None


def _as_table(records: Sequence[dict[str, Any]]) -> bytes:
    require_extra("train", "Parquet", "pyarrow")
    import pyarrow.parquet

    call = pyarrow.struct([("line", pyarrow.int64()), ("call", pyarrow.string())])
    types = dict.fromkeys(Row.model_fields, pyarrow.string())
    types |= {"calls": pyarrow.list_(call), "headers": pyarrow.list_(pyarrow.string())}
    columns = {}
    for name in dict.fromkeys([*types, *(name for record in records for name in record)]):
        try:
            columns[name] = pyarrow.array([record.get(name) for record in records], types.get(name))
        except (pyarrow.ArrowException, OverflowError, UnicodeError) as error:
            raise InputError(f"`{name}` does not fit one column: {error}", "write JSON Lines instead") from None
    pyarrow.parquet.write_table(pyarrow.table(columns), sink := io.BytesIO())
    return sink.getvalue()
