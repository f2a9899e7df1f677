"""The functions and loops of one side, by their lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from portwright.ir import tree as t
from portwright.ir.walk import loops_in
from portwright.pairs.sides import Side
from portwright.pairs.text import directives
from portwright.source.files import Span


@dataclass(frozen=True)
class Extent:
    """A function, or a `loop` in it with the directives before it."""

    file: Path
    lines: range
    function: t.Function
    loop: t.Loop | t.While | None = None


class Outline:
    def __init__(self, side: Side) -> None:
        self._side = side
        self._directives = {name: directives(name, data) for name, data in side.files.items()}
        self.extents = [extent for function in side.program.functions for extent in self._of(function)]

    def _of(self, function: t.Function) -> Iterator[Extent]:
        for loop in (None, *loops_in(*function.body)) if not function.library else ():
            span = loop.span if loop else function.span
            if (name := self.file_of(span)) is not None:
                first, last = span.line, span.line + self._side.files[name][span.start : span.end - 1].count(b"\n")
                for lines, _ in reversed(self._directives[name] if loop else ()):
                    first = lines.start if lines.stop == first else first
                yield Extent(name, range(first, last + 1), function, loop)

    def file_of(self, span: Span) -> Path | None:
        path = Path(span.file)
        name = path.relative_to(self._side.root) if path.is_relative_to(self._side.root) else None
        return name if name in self._side.files else None

    def around(self, file: Path, line: int) -> list[Extent]:
        """Outermost first."""
        found = [extent for extent in self.extents if extent.file == file and line in extent.lines]
        return sorted(found, key=lambda extent: (-len(extent.lines), extent.loop is not None))

    def function_at(self, file: Path, line: int) -> t.Function | None:
        return next((extent.function for extent in reversed(self.around(file, line))), None)
