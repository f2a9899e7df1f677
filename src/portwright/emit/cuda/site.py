"""A kernel's loop, or a function that it calls, in its file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from portwright.emit.candidate import Region
from portwright.emit.cuda.data import write_updates
from portwright.emit.device.insertions import region_of
from portwright.emit.device.moves import write_copies
from portwright.emit.site import Site, line_break, spliced
from portwright.emit.writer import CWriter, Writer, split_lines
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.device.model import Kernel, Update
from portwright.source.edits import Edit
from portwright.source.files import Span


class TextSite(Site):
    """Every copy of the region's text gets the `dialect` edits."""

    def __init__(self, program: t.Program, region: Region, dialect: Iterable[Edit]) -> None:
        super().__init__(program, region)
        self._dialect = [edit for edit in dialect if lies_in(edit, region.span)]

    def code(self, edits: Iterable[Edit] = ()) -> str:
        return super().code([*self._dialect, *edits])

    def part(self, span: Span, edits: Iterable[Edit]) -> str:
        """Of the region's text. An edit that replaces text takes the place of those inside it."""
        if not span.exact or span.file != self.file.path:
            raise UnprintableError("code that a macro ties to its loop")
        own = [edit for edit in (*self._dialect, *edits) if lies_in(edit, span)]
        kept = [edit for edit in own if not any(_covers(other, edit) for other in own)]
        return spliced(self.file, span.start, span.end, kept)

    def statements(self, span: Span, edits: Iterable[Edit]) -> str:
        """A statement, or what a block holds, starting in the first column."""
        text = line_break(self.file, span).lstrip("\r\n") + self.part(span, edits)
        if self.file.data.startswith(b"{", span.start) and text.endswith("}"):
            text = text[:-1].replace("{", " ", 1)
        lines = split_lines(re.sub(r"\A\s*\n", "", text.rstrip()))
        margins = [len(line) - len(line.lstrip(" \t")) for line in lines if line.strip() and line[0] != "#"]
        if 'R"' in text or re.search(r"\\\r?\n", text):
            return "".join(lines)
        return "".join(re.sub(rf"^[ \t]{{0,{min(margins, default=0)}}}", "", line) for line in lines)

    def outer_writer(self) -> Writer:
        """For code outside any function."""
        writer = CWriter(self.file, self.region.span)
        writer.margin = ""
        return writer


class KernelSite(TextSite):
    """Its serial branch gets current data by `copies`."""

    def __init__(self, program: t.Program, kernel: Kernel, copies: Sequence[Update], dialect: Iterable[Edit]) -> None:
        super().__init__(program, region_of(kernel), dialect)
        self._copies = copies

    def write_fallback(self, writer: Writer) -> None:
        write_copies(self, writer, [copy for copy in self._copies if copy.direction == "to-host"], write_updates)
        super().write_fallback(writer)
        write_copies(self, writer, [copy for copy in self._copies if copy.direction == "to-device"], write_updates)


def bracketed(text: str) -> str:
    return text if re.fullmatch(r"[\w.]+", text) else f"({text})"


def write_list(writer: Writer, opening: str, items: Sequence[str], closing: str, separator: str = ",") -> None:
    """With lines broken between the items."""
    pieces = [item + separator for item in items[:-1]] + ["".join(items[-1:]) + closing]
    lines = [opening]
    for number, piece in enumerate(pieces):
        if len(lines[-1]) + len(piece) < writer.room:
            lines[-1] += " " * bool(number) + piece
        else:
            lines.append("    " + piece)
    for line in lines:
        writer.line(line)


@contextmanager
def counting(writer: Writer, counter: str, start: str, test: str, stride: str) -> Iterator[None]:
    write_list(writer, f"for (long long {counter} = ", [start, test, f"{counter} += {stride}"], ") {", ";")
    with writer.nested("", "}"):
        yield


def lies_in(edit: Edit, span: Span) -> bool:
    return edit.file == span.file and span.start <= edit.start and edit.end <= span.end


def _covers(outer: Edit, inner: Edit) -> bool:
    if inner.start == inner.end:
        return outer.start < inner.start < outer.end
    return outer.start <= inner.start and inner.end <= outer.end and outer.end - outer.start > inner.end - inner.start
