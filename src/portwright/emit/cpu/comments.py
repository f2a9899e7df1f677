"""The comments and directives between statements, each handed out once."""

import re

from portwright.emit.cpu.text import Lines, Text
from portwright.ir.device import Node
from portwright.plan.threads.cutting import DEFINITION
from portwright.plan.threads.uniformity import pieces

_UNROLL = re.compile(r"\s*#\s*pragma\s+(nv_)?unroll")
_SAME_LINE = re.compile(r"(?:[ \t;]|/\*.*?\*/)*(?://(?:\\\r?\n|[^\r\n])*)?", re.DOTALL)


class Comments:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._above: dict[Node, Lines] = {}
        self._beside: dict[Node, str] = {}

    def read(self, body: Node, start: int) -> Lines:
        """Notes those in `body`, and from `start` up to it. Returns those after its last statement."""
        text = self._text
        braced = body.kind == "block" and body.header_end
        before = text.between(start, body.start) if braced else ""
        position = body.header_end if braced else start
        for statement in body.children if braced else [body]:
            own = pieces(statement) if statement.kind == "declaration" else [statement]
            self._above[own[0]] = self._gap(before + text.between(position, statement.start), statement.start)
            beside = _SAME_LINE.match(text.file.text, statement.end, body.end - 1 if braced else statement.end)
            self._beside[own[-1]] = beside[0].rstrip() if beside else ""
            before, position = "", beside.end() if beside else statement.end
        return self._gap(before + text.between(position, body.end - 1), position) if braced else []

    def _gap(self, gap: str, offset: int) -> Lines:
        lines = self._text.lines(gap, offset)
        first, last = lines[0].strip(), lines[-1].strip() if len(lines) > 1 else ""
        return [*([first] if first else []), *(line.rstrip() for line in lines[1:-1]), *([last] if last else [])]

    def above(self, node: Node, *, keep_pragma: bool = True) -> Lines:
        return [line for line in self._above.pop(node, []) if keep_pragma or not _UNROLL.match(line)]

    def definitions_above(self, node: Node) -> Lines:
        """The lines above it, if they define a macro."""
        defines = any(map(DEFINITION.search, self._above.get(node, ())))
        return self.above(node, keep_pragma=False) if defines else []

    def above_statement_of(self, node: Node) -> Lines:
        statement = next(
            (each for each in (node, *node.ancestors()) if each in self._beside or each in self._above), node
        )
        return self.above(statement, keep_pragma=False)

    def around(self, node: Node, lines: Lines, *, keep_pragma: bool = True) -> Lines:
        beside = self._beside.pop(node, "").replace("\r\n", "\n")
        return [*self.above(node, keep_pragma=keep_pragma), *lines[:-1], *(lines[-1] + beside).split("\n")]
