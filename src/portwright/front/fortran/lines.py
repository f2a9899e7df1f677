"""Physical lines, and the files that they come from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from portwright.front.fortran.dialect import Dialect
from portwright.front.fortran.macros import Piece
from portwright.ir.fortran.tree import Macro
from portwright.run.sandbox import require_readable
from portwright.source.errors import InputError
from portwright.source.files import Language, SourceFile, Span

MAX_INCLUDE_DEPTH = 50
_BOM = "\xef\xbb\xbf"


@dataclass(slots=True)
class Line:
    """`text` has one character for each byte, and no line break; `end` is past the line break.

    Once macros are expanded, `origins` gives each character's byte (-1 inside an expansion), and `symbols`
    names the macro behind the integer, or the bracketed arithmetic, that starts at a column, or gives its `Piece`.
    """

    file: str
    number: int
    start: int
    end: int
    text: str
    origins: Sequence[int] | None = None
    symbols: Mapping[int, str | Piece] | None = None

    @property
    def span(self) -> Span:
        return Span(self.file, self.start, self.end, self.number)


@dataclass(slots=True)
class Reader:
    """Reads one compile unit's files. `absent` lists where an included file was looked for in vain."""

    dialect: Dialect
    files: dict[str, SourceFile] = field(default_factory=dict)
    absent: set[str] = field(default_factory=set)
    inactive: list[Span] = field(default_factory=list)  # branches of `#if`
    last_comments: list[tuple[Span, str | None]] = field(default_factory=list)
    macros: tuple[Macro, ...] = ()  # the user's that the text depends on, as they are at its end

    def lines(self, path: Path) -> list[Line]:
        name = str(path)
        require_readable(path)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", "check the path and its permissions", path) from None
        if b"\0" in data:
            raise InputError(
                "is binary or UTF-16, not Fortran text", "save it as ASCII or UTF-8, or leave it out", path
            )
        if b"\r" in data.rstrip() and b"\n" not in data.rstrip():
            raise InputError("ends its lines with CR alone", "save it with LF or CRLF line ends", path)
        self.files[name] = SourceFile(name, data, Language.FORTRAN, self.dialect.fixed_form, self.dialect.columns)
        text = data.decode("latin-1")
        start = len(_BOM) if text.startswith(_BOM) else 0
        lines = []
        for number, row in enumerate(text[start:].split("\n"), 1):
            end = min(start + len(row) + 1, len(data))
            lines.append(Line(name, number, start, end, row.rstrip("\r\x1a")))
            start = end
        return lines

    def find(self, name: str, first_folders: Iterable[Path]) -> Path | None:
        spelled = name.encode("latin-1").decode("utf-8", "surrogateescape")
        for folder in (*first_folders, *self.dialect.include_folders):
            candidate = folder / spelled
            if candidate.is_file():
                return candidate.resolve()
            self.absent.add(str(candidate))
        return None


def missing_include(name: str, where: Span) -> InputError:
    remedy = "name its folder after `--`, as in `-- -I include`, or give --build if the build generates it"
    return InputError(f"the included file '{name}' was not found", remedy, where.file, where.line)


def endless_include(where: Span) -> InputError:
    message = f"files are included more than {MAX_INCLUDE_DEPTH} deep"
    return InputError(message, "remove the line by which a file includes itself", where.file, where.line)
