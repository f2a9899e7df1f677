"""A file's bytes with its lines, and just enough lexing to find punctuation in them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from portwright.source.files import Span, decode

COMMENT = rb"/\*.*?\*/|//(?:\\\r?\n|[^\n])*"
QUOTED = rb'(?<!\w)(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"|"(?:\\\r\n|\\.|[^"\\\n])*"'
QUOTED += rb"|'(?:\\.|[^'\\\n])*'"
NUMBER = rb"(?<!\w)\.?\d(?:[eEpP][+-]|'\w|[\w.])*"
_BLANK = re.compile(rb"(?:\s+|\\\r?\n|" + COMMENT + rb")*", re.DOTALL)
_OPERATOR = rb"<<=|>>=|\.\.\.|->|\+\+|--|<<|>>|&&|\|\||##|::|[-+*/%&|^<>=!]="
_TOKEN = re.compile(
    rb"(?P<blank>\\\r?\n|" + COMMENT + rb")|" + QUOTED + b"|" + NUMBER + rb"|[\w$\x80-\xff]+|" + _OPERATOR + rb"|\S",
    re.DOTALL,
)


@dataclass(eq=False)
class Text:
    path: str
    data: bytes
    invocation_ends: set[int] = field(default_factory=set)
    skipped: list[tuple[int, int]] = field(default_factory=list)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(rb"\r\n?|\n", self.data))]

    def span(self, start: int, end: int, exact: bool = True) -> Span:
        return Span(self.path, start, end, bisect_right(self._line_starts, start), exact)

    def skip_blank(self, offset: int) -> int:
        """The offset of the next token."""
        match = _BLANK.match(self.data, offset)
        return match.end() if match else offset

    def tokens(self, start: int, end: int | None = None) -> Iterator[tuple[str, int]]:
        """Each token with its offset."""
        for match in _TOKEN.finditer(self.data, start, len(self.data) if end is None else end):
            if match.lastgroup != "blank":
                yield decode(match.group()), match.start()

    def clauses(self, keyword: int) -> tuple[list[list[str]], int] | None:
        """The tokens of each `;`-separated clause in the parentheses after a keyword, and the offset past them."""
        clauses: list[list[str]] = [[]]
        tokens = self.tokens(keyword)
        next(tokens, None)
        depth = 0
        for token, offset in tokens:
            if depth == 0 and token != "(":
                if token == "constexpr":
                    continue
                return None
            if token in (")", "}", "]"):
                depth -= 1
                if depth == 0:
                    return clauses, offset + 1
            if token == ";" and depth == 1:
                clauses.append([])
            elif depth:
                clauses[-1].append(token)
            if token in ("(", "{", "["):
                depth += 1
        return None
