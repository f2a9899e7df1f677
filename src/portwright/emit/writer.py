"""Lines of new code in the style of the file around them.

Code has the shape of a statement's span. In C it starts at its first token, ends without a line break, and
its later lines carry their indentation. In Fortran it is whole lines.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

from portwright.emit import fortran_text
from portwright.source.files import Language, SourceFile, Span, decode, encode

_WIDTH = 100
_KEYWORDS = re.compile(
    r"\b(?:pw_\w+|omp\w*|if|then|else|end|do|block|associate|call|cycle|continue|integer|real|logical|complex|type|kind"
    r"|parameter|allocatable|allocate|save|use|only|parallel|simd|private|firstprivate|lastprivate|shared|reduction"
    r"|schedule|static|dynamic|guided|collapse|ordered|atomic|nowait|barrier|single|min|max|mod|modulo|merge|abs|int"
    r"|dble|size|lbound|ubound|iand|ior|ieor|and|or|not|eqv|neqv|true|false|workshare)\b"
)


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, a form feed ends none."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(margins: Sequence[str], default: str) -> str:
    """The commonest increase in indentation."""
    steps = Counter(b[len(a) :] for a, b in pairwise(margins) if len(b) > len(a) and b.startswith(a))
    step = steps.most_common(1)[0][0] if steps else default
    return "\t" if "\t" in step else step if len(step) <= 8 else default


def _fold(text: str, first: int, later: int) -> list[str]:
    """Pieces of at most the given widths where blanks outside quotes allow, cut at the shallowest of them."""
    pieces: list[str] = []
    while len(text) > (width := later if pieces else first):
        depth, quote, cuts = 0, "", []
        for position, char in enumerate(text[: width + 1]):
            if quote or char in "'\"":
                quote = "" if char == quote else quote or char
            depth += 0 if quote else (char in "([") - (char in ")]")
            if char == " " and not quote and position:
                cuts.append((position > width // 3, -depth, position))
        if not cuts:
            break
        cut = max(cuts)[2]
        pieces.append(text[:cut])
        text = text[cut + 1 :]
    return [*pieces, text]


class Writer(ABC):
    def __init__(self, file: SourceFile, margin: str, step: str) -> None:
        self.file = file
        self.margin = margin
        self.step = step
        self._depth = 0
        self._lines: list[str] = []

    @contextmanager
    def nested(self, opening: str = "", closing: str = "") -> Iterator[None]:
        """Indents what is written meanwhile, between two optional lines."""
        if opening:
            self.line(opening)
        self._depth += 1
        yield
        self._depth -= 1
        if closing:
            self.line(closing)

    @property
    def _indent(self) -> str:
        return self.margin + self.step * self._depth

    @property
    def room(self) -> int:
        """The columns that a line has at the present depth."""
        return max(40, _WIDTH - len(self._indent.expandtabs(4)))

    def _add(self, line: str) -> None:
        self._lines.append(line + self.file.newline)

    def cased(self, text: str) -> str:
        """New code with its keywords and Portwright's names in the file's case."""
        return text

    @abstractmethod
    def line(self, text: str) -> None:
        """One new statement or part of one, continued over several lines if it is long."""

    @abstractmethod
    def comment(self, text: str) -> None: ...

    @abstractmethod
    def directive(self, text: str) -> None:
        """An OpenMP directive, given what follows `omp`."""

    @abstractmethod
    def trace(self, change: int) -> None: ...

    @abstractmethod
    def paste(self, code: str) -> None:
        """Code that is indented for the writer's own place, moved in to the present depth where that is safe."""

    @abstractmethod
    def text(self) -> str: ...


class CWriter(Writer):
    def __init__(self, file: SourceFile, at: Span) -> None:
        line_start = file.data.rfind(b"\n", 0, at.start) + 1
        before = decode(file.data[line_start : at.start])
        spliced = file.data[max(0, line_start - 3) : line_start].rstrip(b"\r\n").endswith(b"\\")
        self._starts_line = not before.strip(" \t") and not spliced
        nearby = decode(file.data[max(0, line_start - 1000) : at.start + 2000]).split("\n")[1:]
        margins = [_margin(line) for line in nearby if line.strip() and line.strip()[0] not in "#*"]
        margin = _margin(before)
        super().__init__(file, margin, "\t" if margin.startswith("\t") else _step(margins, "    "))

    def _folded(self, text: str, ending: str) -> None:
        pieces = _fold(text, self.room, self.room - 4)
        for number, piece in enumerate(pieces, 1):
            self._add(self._indent + "    " * (number > 1) + piece + ending * (number < len(pieces)))

    def line(self, text: str) -> None:
        self._folded(text, "")

    def comment(self, text: str) -> None:
        self._add(f"{self._indent}/* {text.replace('*/', '* /')} */")

    def directive(self, text: str) -> None:
        self._folded(f"#pragma omp {text}", " \\")

    def trace(self, change: int) -> None:
        self.line(f"pw_trace({change});")

    def paste(self, code: str) -> None:
        first, *rest = split_lines(code.lstrip() + self.file.newline)
        self._lines.append(self._indent + first)
        movable = 'R"' not in code and not re.search(r'\S\\\r?\n|"[^\n]*\\\r?\n', code)
        extra = self.step * self._depth if movable else ""
        for line in rest:
            fixed = not line.strip() or (line.startswith("#") and not line.startswith("#pragma"))
            # Blanks before a tab would be swallowed by it.
            cut = 0 if extra.startswith("\t") else len(line) - len(line.lstrip("\t"))
            self._lines.append(line if fixed else line[:cut] + extra + line[cut:])

    def text(self) -> str:
        code = "".join(self._lines).strip()
        return self.file.newline + self.margin + code if code.startswith("#") and not self._starts_line else code


class FortranWriter(Writer):
    def __init__(self, file: SourceFile, at: Span) -> None:
        data = file.data[at.start : at.end]
        found = fortran_text.statements(data, file)
        margins = [self._margin_of(data[s.start : s.positions[0]], file) for s in found if s.starts_line]
        words = decode(bytes(data[position] for position in found[0].positions[:2])) if found else ""
        self._upper = words.isupper()
        super().__init__(file, margins[0] if margins else " " * 6, _step(margins, "  "))

    @staticmethod
    def _margin_of(before: bytes, file: SourceFile) -> str:
        margin = re.sub(r"[^\t]", " ", decode(before))
        # Compilers count a tab in fixed form differently, so new lines use none.
        return re.sub(r"^ {0,5}\t", " " * 6, margin).replace("\t", "  ") if file.fixed_form else margin

    @property
    def _indent(self) -> str:
        return super()._indent[:36]

    def cased(self, text: str) -> str:
        if not self._upper:
            return text
        parts = re.split(r"""('[^']*'|"[^"]*")""", text)
        return "".join(p if n % 2 else _KEYWORDS.sub(lambda word: word[0].upper(), p) for n, p in enumerate(parts))

    def _continued(self, text: str, first: str, later: str) -> None:
        fixed = self.file.fixed_form
        width = 72 if fixed else min(_WIDTH, self.file.columns) - 2
        pieces = _fold(self.cased(text), width - len(first), width - len(later))
        for number, piece in enumerate(pieces, 1):
            line = (later if number > 1 else first) + piece
            while len(line) > width:
                self._add(line[:width] + "&" * (not fixed))
                line = (later[:6] if fixed else later.rstrip() + "&") + line[width:]
            self._add(line + " &" * (number < len(pieces) and not fixed))

    def line(self, text: str, label: int | None = None) -> None:
        first = indent = self._indent
        if label is not None:
            first = f"{label:5d}" + indent[5:] if self.file.fixed_form else f"{label} ".ljust(len(indent))
        self._continued(text, first, "     &" + indent[6:] + "  " if self.file.fixed_form else indent + "    ")

    def comment(self, text: str) -> None:
        start = "!" + self._indent[1:] if self.file.fixed_form else self._indent + "! "
        for piece in _fold(text, 72 - len(start), 72 - len(start)):
            self._add(start + piece)

    def directive(self, text: str) -> None:
        sentinel = ("" if self.file.fixed_form else self._indent) + self.cased("!$omp")
        self._continued(text, sentinel + " ", sentinel + ("& " if self.file.fixed_form else "   "))

    def openmp_only(self, text: str) -> None:
        """A short statement that is compiled only with OpenMP."""
        start = "!$    " if self.file.fixed_form else self._indent + "!$ "
        self._add(start + self.cased(text))

    def trace(self, change: int) -> None:
        self.line(f"call pw_trace({change})")

    def paste(self, code: str) -> None:
        lines = split_lines(code if code.endswith("\n") else code + self.file.newline)
        moved = [self._moved(line) for line in lines]
        limit = self.file.columns
        fits = all(a == b or len(encode(b.rstrip())) <= limit for a, b in zip(lines, moved, strict=True))
        found = fortran_text.statements(encode(code), self.file)
        splits_text = any("'" in s.text and encode(code).count(b"\n", s.start, s.end) > 1 for s in found)
        tabbed = self.file.fixed_form and "\t" in code
        expands = self.file.fixed_form and b"#" in self.file.data
        self._lines += moved if fits and not (splits_text or tabbed or expands) else lines

    def _moved(self, line: str) -> str:
        extra = self.step * self._depth
        if not line.strip() or line[0] == "#":
            return line
        if self.file.fixed_form:
            return line if line[0] not in " 0123456789" or not line[6:].strip() else line[:6] + extra + line[6:]
        label = re.match(r"\d+(?= )|", line)
        cut = label.end() if label else 0
        return line[:cut] + extra + line[cut:]

    def text(self) -> str:
        return "".join(self._lines)


def writer_at(file: SourceFile, at: Span, language: Language) -> Writer:
    """A writer for code that takes the place of the statements in `at`."""
    return FortranWriter(file, at) if language is Language.FORTRAN else CWriter(file, at)
