"""Loops whose iterations are reached another way: through a filter, or with the ends apart from the middle."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from portwright.emit import fortran_text
from portwright.emit.fortran_line import line_of
from portwright.emit.openmp import headers
from portwright.emit.site import Site, spliced
from portwright.emit.writer import Writer, writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.plan.filters import Filter
from portwright.plan.wraps import Wrap
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE

_BATCH = 1024


class _Reindexed:
    """Raises `UnprintableError`."""

    def __init__(self, site: Site, loop: t.Loop) -> None:
        self.site, self.loop, self.index = site, loop, loop.index.name
        if not (loop.span.exact and site.region.span.contains(loop.span)):
            raise UnprintableError("a loop that shares its lines")
        text = site.file.text(loop.span)
        if site.fortran:
            labels = (
                s.label for s in fortran_text.statements(site.file.data[loop.span.start : loop.span.end], site.file)
            )
            if any(label is not None for label in labels) or fortran_text.construct_names(text, site.file):
                raise UnprintableError("a loop with labels or names")
        if any(mark.kind != "portwright" and loop.span.contains(mark.span) for mark in site.region.function.marks):
            raise UnprintableError("a loop with preprocessor lines")
        self.type = f"integer(kind({self.index}))" if site.fortran else getattr(loop.index.type, "spelling", "")
        if not self.type or any(isinstance(node, t.Label) for node in walk(loop)):
            raise UnprintableError("an index whose type has no name, or a label")
        self.start, self.stop = headers.bounds(site, loop)

    def counting(self, index: str, first: str, end: str, kind: str = "") -> str:
        """The header of a loop up to `end`, which only Fortran's includes."""
        if self.site.fortran:
            return f"do {index} = {first}, {end}"
        return f"for ({kind + ' ' if kind else ''}{index} = {first}; {index} < {end}; {index}++)"

    def over_index(self, first: str, end: str) -> str:
        return self.counting(self.index, first, end, self.type if self.loop.declares_index else "")

    def copy(self, header: str, edits: Iterable[Edit], index: str = "") -> str:
        """The loop under another header; with `index`, the body first gives the old index that value."""
        site, loop = self.site, self.loop
        if site.fortran:
            writer = writer_at(site.file, loop.span, site.language)
            for comment in line_of(site.file, loop.header).comments:
                writer.comment(comment)
            writer.line(header)
            header = writer.text()
        declared = f"{self.type} " * (loop.declares_index and not site.fortran)
        lines = [f"{declared}{self.index} = {index}{';' * (not site.fortran)}"]
        changes = [Edit(site.file.path, loop.header.start, loop.header.end, header)]
        changes += headers.at_top_of_body(site, loop, lines) if index else []
        return spliced(site.file, loop.span.start, loop.span.end, [*changes, *edits])


class Filtered(_Reindexed):
    """Batches of iterations are tested without a branch, and those that pass then run as they were."""

    def __init__(self, site: Site, loop: t.Loop, chosen: Filter) -> None:
        super().__init__(site, loop)
        self._tests = list(_spelled_tests(site, chosen))
        self._batch = site.fresh("batch")

    def declarations(self) -> list[str]:
        return [f"integer(8) :: {self._batch}"] if self.site.fortran else []

    def code(self, edits: Sequence[Edit]) -> str:
        site, batch, index, writer = self.site, self._batch, self.index, self.site.writer()
        passed, count, k = (site.fresh(stem) for stem in ("passed", "count", "k"))
        why = "Listing the iterations that pass the test takes no branch, so none is mispredicted."
        if site.fortran:
            with writer.nested(f"do {batch} = {self.start}, {self.stop}, {_BATCH}", "end do"):
                writer.comment(why)
                with writer.nested("block", "end block"):
                    writer.line(f"{self.type} :: {passed}({_BATCH})")
                    writer.line(f"integer :: {count}, {k}")
                    writer.line(f"{count} = 0")
                    last = f"min({batch} + {_BATCH - 1}, int({self.stop}, 8))"
                    with writer.nested(self.over_index(batch, last), "end do"):
                        writer.line(f"{passed}({count} + 1) = {index}")
                        writer.line(f"{count} = {count} + {' * '.join(self._tests)}")
                    writer.paste(self.copy(self.counting(k, "1", count), edits, f"{passed}({k})"))
            return writer.text()
        end = f"(long)({self.stop})" + " + 1" * (self.loop.test == "<=")
        with writer.nested(f"for (long {batch} = {self.start}; {batch} < {end}; {batch} += {_BATCH}) {{", "}"):
            writer.comment(why)
            writer.line(f"{self.type} {passed}[{_BATCH}];")
            writer.line(f"int {count} = 0;")
            with writer.nested(self.counting(k, batch, f"pw_min({batch} + {_BATCH}, {end})", "long") + " {", "}"):
                writer.line(f"{self.type + ' ' if self.loop.declares_index else ''}{index} = {k};")
                writer.line(f"{passed}[{count}] = {index};")
                writer.line(f"{count} += {' & '.join(self._tests)};")
            writer.paste(self.copy(self.counting(k, "0", count, "int"), edits, f"{passed}[{k}]"))
        return writer.text()


def _spelled_tests(site: Site, chosen: Filter) -> Iterator[str]:
    """Each as 0 or 1. Only the source's own text stays right when a constant in it changes."""
    if not site.fortran:
        for test in chosen.tests:
            text = site.file.text(test.span)
            if not (test.span.exact and site.region.span.contains(test.span)) or re.search(r"""["'\\]|//""", text):
                raise UnprintableError("a test that comes from a macro")
            yield f"{'!' * chosen.negated}({' '.join(text.split())})"
        return
    line = line_of(site.file, chosen.statement.span)
    if not line.text.startswith("if("):
        raise UnprintableError("a test that is no IF statement")
    ((start, end),) = line.arguments(2)
    joint = ".or." if chosen.negated else ".and."
    parts = line.text[start:end].split(joint)
    if len(parts) != chosen.parts or any(part.count("(") != part.count(")") for part in parts):
        raise UnprintableError("a test that comes from a macro")
    for part in parts[: len(chosen.tests)]:
        yield f"merge({'0, 1' if chosen.negated else '1, 0'}, {line.spelled(start, start + len(part))})"
        start += len(part) + len(joint)


class Unwrapped(_Reindexed):
    """The iterations at the ends run as they were. Those between them need no remainders."""

    def __init__(self, site: Site, loop: t.Loop, wraps: Sequence[Wrap]) -> None:
        super().__init__(site, loop)
        self._wraps = wraps
        self._first, self._end, self._k = (site.fresh(s) for s in ("first", "last" if site.fortran else "end", "k"))

    def _limit(self, wrap: Wrap, *, upper: bool) -> str:
        """Where the middle begins or ends for one remainder, in 64 bits."""
        constant, total = -(upper and self.site.fortran), None
        for sign, term in [*[(1, wrap.period)] * upper, *((-sign, term) for sign, term in wrap.shift)]:
            wide: t.Expr = t.Convert(t.LONG, NOWHERE, term)
            if isinstance(term, t.Const) and isinstance(term.value, int) and abs(term.value) < 2**24:
                constant += sign * term.value
            elif total is None:
                total = wide if sign > 0 else t.Unary(t.LONG, NOWHERE, "-", wide)
            else:
                total = t.Binary(t.LONG, NOWHERE, "+" if sign > 0 else "-", total, wide)
        if total is None:
            return f"{constant}{'_8' * self.site.fortran}"
        return self.site.show(total) + f" {'-+'[constant > 0]} {abs(constant)}" * bool(constant)

    def declarations(self) -> list[str]:
        return [f"integer(8) :: {self._first}, {self._end}, {self._k}"] if self.site.fortran else []

    def write_ends(self, writer: Writer) -> None:
        """The loop must run at least once."""
        first, end, k, start, stop = self._first, self._end, self._k, self.start, self.stop
        lows = list(dict.fromkeys(self._limit(wrap, upper=False) for wrap in self._wraps))
        highs = list(dict.fromkeys(self._limit(wrap, upper=True) for wrap in self._wraps))
        writer.comment("Only the iterations at the ends wrap around.")
        if self.site.fortran:
            low, high = (f"{bound}_8" if bound.isdigit() else f"int({bound}, 8)" for bound in (start, stop))
            writer.line(f"{first} = min({high} + 1, max({low}, {', '.join(lows)}))")
            writer.line(f"{end} = max({first} - 1, min({high}, {', '.join(highs)}))")
            skipped = f"({end} - {first} + 1)"
            header, index = (
                self.counting(k, start, f"{stop} - {skipped}"),
                f"merge({k}, {k} + {skipped}, {k} < {first})",
            )
        else:
            stop += " + 1" * (self.loop.test == "<=")
            low = reduce("pw_max({}, {})".format, lows, start)
            high = reduce("pw_min({}, {})".format, highs, stop)
            writer.line(f"const {self.type} {first} = pw_min({stop}, {low});")
            writer.line(f"const {self.type} {end} = pw_max({first}, {high});")
            header = self.counting(k, start, f"{stop} - ({end} - {first})", self.type)
            index = f"{k} < {first} ? {k} : {k} + ({end} - {first})"
        writer.comment("portwright: skip")
        writer.paste(self.copy(header, (), index))

    def middle(self, edits: Sequence[Edit]) -> str:
        own = list(self._without_remainders())
        if not own or any(a.start < b.end and b.start < a.end for a in own for b in edits):
            raise UnprintableError("remainders that cannot be edited")
        return self.copy(self.over_index(self._first, self._end), [*edits, *own])

    def _without_remainders(self) -> Iterator[Edit]:
        """One that cannot be found in the text stays, which is still right."""
        site, file = self.site, self.site.file
        if not site.fortran:
            for wrap in self._wraps:
                at = wrap.remainder.span
                if at.exact and wrap.dividend.span.exact and wrap.period.span.exact:
                    text = file.text(wrap.dividend.span)
                    text = f"(({text}) - ({file.text(wrap.period.span)}))" if wrap.raised else f"({text})"
                    yield Edit(at.file, at.start, at.end, text)
            return
        wanted = {site.show(wrap.remainder).replace(" ", "").lower(): wrap.raised for wrap in self._wraps}
        for statement in self.loop.body:
            if isinstance(statement, t.Eval) and statement.span.exact:
                at, line, changes = statement.span, line_of(file, statement.span), []
                for start, end, arguments in line.calls("mod", "modulo"):
                    if (raised := wanted.get(line.text[start:end])) is not None:
                        dividend, period = (line.spelled(*part) for part in arguments)
                        changes.append((start, end, f"({dividend} - ({period}))" if raised else f"({dividend})"))
                if changes:
                    writer = writer_at(file, at, site.language)
                    writer.line(line.spelled(changes=changes))
                    yield Edit(at.file, at.start, at.end, writer.text())
