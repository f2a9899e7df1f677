"""New lines before and after statements that themselves stay as they are."""

from collections.abc import Iterator
from dataclasses import dataclass

from portwright.emit import fortran_text
from portwright.emit.candidate import Region
from portwright.emit.site import Site, line_break
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import loops_in
from portwright.plan.device.marks import with_directives
from portwright.plan.device.model import Kernel
from portwright.source.edits import Edit
from portwright.source.files import Language


def region_of(kernel: Kernel) -> Region:
    return _region(kernel.facts.function, kernel.statement)


def _region(function: t.Function, statement: t.Stmt) -> Region:
    return Region(function, (statement,), with_directives(function, statement))


def site_of(program: t.Program, function: t.Function, statement: t.Stmt) -> Site:
    return Site(program, _region(function, statement))


def is_insertable(program: t.Program, function: t.Function, statement: t.Stmt) -> bool:
    """Whether lines just before and after the statement would run exactly when it does."""
    span = statement.span
    headers = (
        one for loop in loops_in(*function.body) if isinstance(loop, t.While) for one in loop.before + loop.after
    )
    if not span.exact or span.file != function.span.file or statement in headers:
        return False
    file = program.files[span.file]
    if function.language is Language.FORTRAN:
        found = fortran_text.statements(file.data[span.start : span.end], file)
        return bool(found) and found[0].label is None and not found[0].text.startswith(("else", "case"))
    try:
        site_of(program, function, statement)
    except UnprintableError:
        return False
    return file.data[span.end - 1 : span.end] in (b";", b"}")


@dataclass
class _Lines:
    site: Site
    before: Writer
    just_after: Writer
    after: Writer


class Insertions:
    """Lines come out in the order in which they were written."""

    def __init__(self, program: t.Program) -> None:
        self.program = program
        self.others: list[Edit] = []
        self._lines: dict[tuple[str, int, int], _Lines] = {}
        self._ahead: dict[tuple[str, str], int] = {}

    def _at(self, function: t.Function, statement: t.Stmt) -> _Lines:
        key = statement.span.file, statement.span.start, statement.span.end
        if key not in self._lines:
            site = site_of(self.program, function, statement)
            self._lines[key] = _Lines(site, site.writer(), site.writer(), site.writer())
        return self._lines[key]

    def before(self, function: t.Function, statement: t.Stmt) -> tuple[Site, Writer]:
        lines = self._at(function, statement)
        return lines.site, lines.before

    def after(self, function: t.Function, statement: t.Stmt) -> tuple[Site, Writer]:
        lines = self._at(function, statement)
        return lines.site, lines.after

    def just_after(self, function: t.Function, statement: t.Stmt) -> tuple[Site, Writer]:
        """Ahead of all that is written `after` it."""
        lines = self._at(function, statement)
        return lines.site, lines.just_after

    def ahead_of(self, function: t.Function, declaration: str) -> None:
        """Once in a file, before the first function that needs it."""
        key = function.span.file, declaration
        self._ahead[key] = min(function.span.start, self._ahead.get(key, function.span.start))

    def edits(self) -> Iterator[Edit]:
        """At one place, what follows an inner statement comes first, and what precedes one comes last."""
        yield from self.others
        for (file, text), at in self._ahead.items():
            yield Edit(file, at, at, text.replace("\n", self.program.files[file].newline))
        outermost_first = sorted(
            self._lines.values(), key=lambda one: one.site.region.span.start - one.site.region.span.end
        )
        for lines in reversed(outermost_first):
            span = lines.site.region.span
            yield Edit(span.file, span.end, span.end, self._closing(lines))
        for lines in outermost_first:
            span = lines.site.region.span
            yield Edit(span.file, span.start, span.start, self._opening(lines))

    @staticmethod
    def _opening(lines: _Lines) -> str:
        site, text = lines.site, lines.before.text()
        if site.fortran:
            return text
        margin = line_break(site.file, site.region.span)
        if site.in_block:
            return text + margin if text else ""
        return "{" + margin + (text.strip() + margin if text else "")

    @staticmethod
    def _closing(lines: _Lines) -> str:
        site, texts = lines.site, (lines.just_after.text(), lines.after.text())
        if site.fortran:
            return "".join(texts)
        margin, span = line_break(site.file, site.region.span), site.region.span
        added = "".join(margin + text.strip() for text in texts if text) + ("" if site.in_block else margin + "}")
        rest_of_line = site.file.data[span.end :].partition(b"\n")[0].strip()
        return added + margin * bool(added and rest_of_line)
