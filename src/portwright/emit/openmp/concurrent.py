"""DO CONCURRENT takes no directive, so it is written as ordinary loops, the first index innermost."""

import re
from contextlib import ExitStack
from itertools import pairwise

from portwright.emit import fortran_text
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_type
from portwright.plan.directives import Directive
from portwright.source.edits import Edit
from portwright.source.files import decode


def _split(text: str, separator: str) -> list[str]:
    outline = fortran_text.Statement(0, text=text).outline
    cuts = [-1, *(match.start() for match in re.finditer(separator, outline)), len(text)]
    return [text[a + 1 : b] for a, b in pairwise(cuts)]


class Concurrent:
    def __init__(self, site: Site, directive: Directive) -> None:
        self._site = site
        self._header = header = directive.loop.header
        levels = (directive.loop, *(facts.loop for facts in directive.collapsed))
        self._indices = [loop.index for loop in levels if isinstance(loop, t.Loop)]
        statement = fortran_text.statements(site.file.data[header.start : header.end], site.file)[0]
        parts = re.fullmatch(r"(\w+:)?do,?concurrent\((.*)\)", statement.text)
        if not parts or "'" in statement.text or statement.label is not None or statement.outline.count("(") > 1:
            raise UnprintableError("a DO CONCURRENT with a label or locality")
        spelling = decode(bytes(site.file.data[header.start + position] for position in statement.positions))
        name = f"{spelling[: parts.end(1)]} " if parts[1] else ""
        items = _split(re.sub(r"(?i)^integer(\(.*?\))?::", "", spelling[parts.start(2) : parts.end(2)]), ",")
        ranges, self._masks = items[: len(self._indices)], items[len(self._indices) :]
        self._loops = []
        for index, item in zip(self._indices, ranges, strict=False):
            variable, _, limits = item.partition("=")
            if variable.lower() != index.name.lower() or len(ranges) < len(self._indices):
                raise UnprintableError("a DO CONCURRENT that comes from a macro")
            self._loops.append(f"do {variable} = {', '.join(_split(limits, ':'))}")
        self._loops[0] = name + self._loops[0]
        self._comment = re.search(
            r"![^\r\n]*", decode(site.file.data[header.start + statement.positions[-1] : header.end])
        )

    def declarations(self) -> list[str]:
        """The indices belong to the construct, and must not change variables of the same names."""
        kinds = ((index.name, index.type) for index in self._indices)
        return [
            f"{print_type(kind, self._site.language)} :: {name}" for name, kind in kinds if isinstance(kind, t.Scalar)
        ]

    def _innermost(self) -> Edit:
        writer = self._site.writer()
        writer.line(self._loops[0])
        with writer.nested():
            if self._comment:
                writer.comment(self._comment[0][1:].strip())
            for mask in self._masks:
                writer.line(f"if (.not. ({mask})) cycle")
        return Edit(self._header.file, self._header.start, self._header.end, writer.text())

    def code(self, edits: list[Edit]) -> str:
        writer = self._site.writer()
        with ExitStack() as stack:
            for loop in reversed(self._loops[1:]):
                stack.enter_context(writer.nested(loop, "end do"))
            writer.paste(self._site.code([self._innermost(), *edits]))
        return writer.text()
