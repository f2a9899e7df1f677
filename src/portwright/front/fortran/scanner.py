"""From lines in either source form to statements without blanks, comments or continuations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from portwright.front.fortran.dialect import Dialect
from portwright.front.fortran.lines import MAX_INCLUDE_DEPTH, Line, Reader, endless_include, missing_include
from portwright.front.fortran.macros import Piece
from portwright.front.fortran.preprocess import LIBRARY_HEADERS, preprocess
from portwright.ir import tree as t
from portwright.source.errors import InputError
from portwright.source.files import NOWHERE, Span, decode

_SENTINEL = re.compile(r"[!c*](\$omp|\$acc|gcc\$|dir\$|dec\$)(.*)", re.I)
_REQUEST = re.compile(r"[!c*]\s*portwright\s*:\s*(.*)", re.I)
_FIXED_CONDITIONAL = re.compile(r"[!cC*]\$([ \d]{3}|[ \d]*\t)")
_FREE_CONDITIONAL = re.compile(r"\s*!\$[\s&]")
_FORMAT = re.compile(r"\s*format\s*\((?![\w\s,+\-*/():]*\)\s*=)[^;]*", re.I)
_ESCAPE = re.compile(r"\\(?:[abfnrtv0\\]|(?:x|u00|U000000)[0-9a-fA-F]{2})")
_BLANKS = " \t\f\r"


@dataclass(slots=True)
class Statement:
    """In `spelled`, and in its lower-case twin `text`, a string is one `"`; its value is in `strings`.

    `offsets` and `lines` place each character; an offset is -1 inside a macro's expansion.
    `marks` and `comments` are those met since the statement before; a blank line is the comment None.
    `remarks` stand after the code on its own lines. `format_rows` is a fixed-form FORMAT as written.
    """

    spelled: str = ""
    text: str = ""
    label: str = ""
    label_span: Span = NOWHERE
    span: Span = NOWHERE
    offsets: list[int] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    strings: dict[int, str] = field(default_factory=dict)
    symbols: dict[int, str | Piece] = field(default_factory=dict)
    marks: list[t.Mark] = field(default_factory=list)
    comments: list[tuple[Span, str | None]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    format_rows: list[str] = field(default_factory=list)

    def error(self, message: str, remedy: str) -> InputError:
        return InputError(message, remedy, self.span.file, self.span.line)


def scan(path: Path, reader: Reader) -> list[Statement]:
    scanner = _Scanner(path, reader)
    scanner.read(preprocess(path, reader) if reader.dialect.preprocessed else reader.lines(path), 0)
    reader.last_comments = scanner.comments
    return scanner.statements


def is_conditional(line: str, dialect: Dialect) -> bool:
    """Whether it starts with `!$`, so that only an OpenMP build compiles it."""
    return bool((_FIXED_CONDITIONAL if dialect.fixed_form else _FREE_CONDITIONAL).match(line))


class _Scanner:
    def __init__(self, path: Path, reader: Reader) -> None:
        self.path = path
        self.reader = reader
        self.dialect = reader.dialect
        self.statements: list[Statement] = []
        self.marks: list[t.Mark] = []
        self.comments: list[tuple[Span, str | None]] = []
        self.depth = 0
        self.continued = False
        self.shares_line = False
        self._start()

    def _start(self) -> None:
        self.current = Statement()
        self.characters: list[str] = []
        self.rows: list[Line] = []
        self.quote = ""
        self.closed_by = ""  # the quote that has just ended a string, until a blank follows
        self.hollerith = 0
        self.is_format = False

    def read(self, lines: Iterable[Line | t.Mark], depth: int) -> None:
        outer, self.depth = self.depth, depth
        read_line = self._fixed_line if self.dialect.fixed_form else self._free_line
        for line in lines:
            if isinstance(line, t.Mark):
                self.marks.append(line)
            elif not line.text.startswith("#"):
                read_line(line)
        self._finish()
        self.depth = outer

    def _fixed_line(self, line: Line) -> None:
        text = line.text
        if is_conditional(text, self.dialect):
            if not self._conditional(line):
                return
            text = "  " + text[2:]
        elif text[:1] in ("d", "D") and self.dialect.debug_lines:
            text = " " + text[1:]
        elif text[:1] in "cC*!dD":
            return self._comment(line, text[: self.dialect.columns])
        tab = text.find("\t", 0, 6)
        if tab >= 0:
            continues = text[tab + 1 : tab + 2] in tuple("123456789")
            label, begin = text[:tab], tab + 1 + continues
        else:
            continues, label, begin = text[5:6] not in ("", " ", "0"), text[:5], 6
        end = begin + self.dialect.columns - 6
        code = text[:end].lstrip(_BLANKS)
        if not code or (code[0] == "!" and not (continues and not label.strip())):
            return self._comment(line, code)
        if (digits := "".join(label.split())) and not digits.isdecimal():
            remedy = "start statements in column 7, or give -ffree-form after `--` if the file is free form"
            raise InputError("columns 1 to 5 hold something other than a label", remedy, line.file, line.number)
        if not continues:
            self._finish()
            self.shares_line = False
            if digits:
                self._label(line, digits, len(label) - len(label.lstrip()), len(label.rstrip()))
                self.is_format = bool(_FORMAT.fullmatch(text, begin, end))
        may_end_in_text = self.quote or self.hollerith or self.is_format or re.search("['\"hH]", code)
        self._feed(line, text.ljust(end) if may_end_in_text and self.dialect.pads_lines else text, begin, end)
        return None

    def _free_line(self, line: Line) -> None:
        text = line.text
        if is_conditional(text, self.dialect):
            if not self._conditional(line):
                return
            text = text.replace("!$", "  ", 1)
        code = text.lstrip(_BLANKS)
        if not code or code[0] == "!":
            return self._comment(line, code)
        begin = len(text) - len(code) + (self.continued and code[0] == "&")
        if not self.continued:
            self.shares_line = False
        if code[0] != "&":
            self.closed_by = ""
        self.continued = False
        self._feed(line, text, begin, len(text))
        if not self.continued:
            self._finish()
        return None

    def _conditional(self, line: Line) -> bool:
        """Notes a `!$` line, and says whether it is compiled."""
        self.marks.append(t.Mark("openmp", "!$ " + _readable(line.text.lstrip()[2:]), line.span))
        return self.dialect.openmp

    def _comment(self, line: Line, text: str) -> None:
        if found := _REQUEST.match(text):
            self.marks.append(t.Mark("portwright", _readable(found[1]), line.span))
        elif found := _SENTINEL.match(text):
            self._directive(line, found[1].lower(), found[2].split("!")[0])
        else:
            whole = text if self.dialect.fixed_form and line.text[72:80].strip().isalnum() else line.text.lstrip()
            self.comments.append((line.span, decode(whole[1:].encode("latin-1")).rstrip() if text else None))

    def _directive(self, line: Line, sentinel: str, rest: str) -> None:
        previous = self.marks[-1] if self.marks and self.marks[-1].kind in ("openmp", "pragma") else None
        if self.dialect.fixed_form:
            continues, rest = rest[:1] not in " \t0", rest[1:]
        else:
            continues, rest = bool(previous and previous.text.endswith("&")), rest.strip().removeprefix("&")
        if previous and continues:
            text = f"{previous.text.removesuffix('&').rstrip()} {_readable(rest)}"
            text = text.lower() if previous.kind == "openmp" else text
            self.marks[-1] = replace(previous, text=text, span=replace(previous.span, end=line.end))
        elif sentinel == "$omp":
            self.marks.append(t.Mark("openmp", _readable(rest).lower(), line.span))
        else:
            self.marks.append(t.Mark("pragma", f"{sentinel} {_readable(rest)}", line.span))

    def _label(self, line: Line, digits: str, start: int, end: int) -> None:
        self.current.label = str(int(digits))
        self.current.label_span = Span(line.file, line.start + start, line.start + end, line.number)

    def _touch(self, line: Line) -> None:
        if not self.rows:
            self.current.marks, self.marks = self.marks, []
            self.current.comments, self.comments = self.comments, []
        self.rows.append(line)

    def _feed(self, line: Line, text: str, begin: int, end: int) -> None:
        self._touch(line)
        if self.is_format:
            self.current.format_rows.append(text[begin:end])
            return
        free, origins, symbols = not self.dialect.fixed_form, line.origins, line.symbols
        statement, characters = self.current, self.characters
        for column, character in enumerate(text[begin:end], begin):
            if self.quote or self.hollerith:
                if free and character == "&" and not text[column + 1 :].strip():
                    self.continued = True
                    return
                self._in_string(character)
                continue
            if character in _BLANKS:
                self.closed_by = ""
                if free and not statement.label and 0 < len(characters) < 6 and "".join(characters).isdecimal():
                    self._label(line, "".join(characters), column - len(characters), column)
                    del characters[:], statement.offsets[:], statement.lines[:]
                continue
            if character in "!&;'\"hH":
                if character == "!":
                    if found := _REQUEST.match(text, column):
                        statement.marks.append(t.Mark("portwright", _readable(found[1]), line.span))
                    else:
                        statement.remarks.append(_readable(text[column + 1 :]))
                    return
                if character == "&" and free:
                    self.continued = True
                    return
                if character == ";":
                    if text[column + 1 : end].strip(_BLANKS + ";")[:1] in ("", "!"):
                        continue
                    self.shares_line = True
                    self._finish()
                    self._touch(line)
                    statement, characters = self.current, self.characters
                    continue
                if character in "'\"":
                    self.quote = character
                    if character == self.closed_by and characters[-1] == '"':  # a doubled quote
                        statement.strings[len(characters) - 1] += character
                        continue
                if self.quote or (characters and characters[-1].isdecimal() and self._starts_hollerith()):
                    statement.strings[len(characters)] = ""
                    character, self.closed_by = '"', ""
            if symbols and column in symbols:
                statement.symbols[len(characters)] = symbols[column]
            characters.append(character)
            statement.offsets.append(origins[column] if origins else line.start + column)
            statement.lines.append(line)

    def _in_string(self, character: str) -> None:
        if character == self.quote:
            self.quote, self.closed_by = "", character
        else:
            self.current.strings[len(self.characters) - 1] += character
            self.hollerith -= self.hollerith > 0

    def _starts_hollerith(self) -> bool:
        text = "".join(self.characters).lower()
        before = text.rstrip("0123456789")
        in_format = self.current.label and text.startswith("format(")
        if not in_format and not before.endswith(tuple("(,/=.*" if text.startswith("data") else "(,/=.")):
            return False
        self.hollerith = int(text[len(before) :])
        del self.characters[len(before) :], self.current.offsets[len(before) :], self.current.lines[len(before) :]
        return True

    def _finish(self) -> None:
        statement, rows, unclosed = self.current, self.rows, self.quote
        statement.spelled = "format()" if self.is_format else "".join(self.characters)
        self._start()
        if not statement.spelled:
            self.marks[:0] = statement.marks
            self.comments[:0] = statement.comments
            return
        statement.text = statement.spelled.lower()
        first = rows[0]
        last = next(row for row in reversed(rows) if row.file == first.file)
        exact = not self.shares_line and last is rows[-1]
        statement.span = Span(first.file, first.start, last.end, first.number, exact)
        if unclosed:
            raise statement.error("a string is not closed", "add the closing quote, and check the line's length")
        if statement.text == 'include"':
            self._include(statement)
            return
        if self.dialect.backslash_escapes:
            statement.strings = {place: _unescaped(text) for place, text in statement.strings.items()}
            statement.format_rows = list(map(_unescaped, statement.format_rows))
        self.statements.append(statement)

    def _include(self, statement: Statement) -> None:
        name = statement.strings[len("include")]
        later, self.marks = self.marks, [*statement.marks, t.Mark("conditional", f"include '{name}'", statement.span)]
        following, self.comments = self.comments, statement.comments
        if self.depth >= MAX_INCLUDE_DEPTH:
            raise endless_include(statement.span)
        if path := self.reader.find(name, [self.path.parent]):
            self.read(self.reader.lines(path), self.depth + 1)
        elif name in LIBRARY_HEADERS:
            text = "use" + LIBRARY_HEADERS[name]
            self.statements.append(Statement(text, text, span=statement.span, offsets=[-1] * len(text)))
        else:
            raise missing_include(name, statement.span)
        self.marks += later
        self.comments += following


def _readable(text: str) -> str:
    return decode(text.encode("latin-1")).strip()


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), text)
