"""The user's text with replacements made in it, as lines that can be indented afresh."""

import re
from collections.abc import Iterable

from portwright.ir.device import File, Node

Lines = list[str]

_AS_IS = "\0"
"""Marks a line inside a literal, whose leading blanks count."""
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|elif|else|endif)\w*(?:\\\r?\n|[^\n])*\n?", re.MULTILINE)
_UNPORTED = '#error "this kernel was split for the other branch: port it again with these settings"\n'


class Text:
    """A replacement covers those made earlier inside it, so inner ones must come first."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._replaced: dict[tuple[int, int], str] = {}

    def replace(self, start: int, end: int, text: str) -> None:
        self._replaced[start, end] = text

    def wrap(self, node: Node, before: str, after: str) -> None:
        self.replace(node.start, node.end, before + self.of(node) + after)

    def of(self, node: Node) -> str:
        return self.between(node.start, node.end)

    def between(self, start: int, end: int) -> str:
        pieces, position = [], start
        for low, high in sorted(self._replaced, key=lambda span: (span[0], -span[1])):
            if position <= low and high <= end:
                pieces += [self.file.text[position:low], self._replaced[low, high]]
                position = high
        return "".join([*pieces, self.file.text[position:end]])

    def margin(self, offset: int) -> str:
        """The indentation of the line that holds `offset`."""
        line = self.file.text[self.file.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def lines(self, text: str, offset: int) -> Lines:
        """Without the indentation that it has at `offset`."""
        margin = len(self.margin(offset))
        first, *rest = text.replace("\r\n", "\n").split("\n")
        found = [first]
        for line in rest:
            literal = 'R"' in text or found[-1].endswith("\\")
            found.append(_AS_IS + line if literal else line[min(margin, len(line) - len(line.lstrip(" \t"))) :])
        return found

    def pin_conditionals(self, start: int, end: int) -> None:
        """Makes each `#if` in the range refuse to compile with another outcome than it had."""
        has_else: list[bool] = []
        taken: list[bool] = []
        for found in _CONDITIONAL.finditer(self.file.text, start, end):
            inactive = any(low <= found.end() < high for low, high in self.file.skipped)
            inactive &= not any(low == found.end() for low, _ in self.file.skipped)
            if found[1] == "if":
                has_else.append(False)
                taken.append(False)
            elif not has_else:
                continue
            if found[1] == "endif":
                if not has_else.pop() and taken[-1]:
                    self.replace(*found.span(), f"#else\n{_UNPORTED}{found[0]}")
                taken.pop()
                continue
            has_else[-1] |= found[1] == "else"
            taken[-1] |= not inactive
            if inactive:
                self.replace(*found.span(), found[0] + _UNPORTED)


def indented(lines: Iterable[str], step: str) -> Lines:
    return [line if not line.strip() or line.startswith(("#", _AS_IS)) else step + line for line in lines]


def joined(lines: Iterable[str], file: File) -> str:
    newline = "\r\n" if 2 * file.text.count("\r\n") > file.text.count("\n") else "\n"
    return newline.join(line.removeprefix(_AS_IS) for line in lines)


def trimmed(lines: Lines) -> Lines:
    """Without blank lines at either end."""
    filled = [rank for rank, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
