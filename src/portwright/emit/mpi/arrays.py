"""Fortran's split array assignments and sums."""

import re
from collections.abc import Sequence
from contextlib import ExitStack

from portwright.emit.fortran_line import Line, line_of
from portwright.emit.mpi.actions import write_line
from portwright.emit.mpi.calls import call
from portwright.emit.mpi.splits import SplitText
from portwright.ir import tree as t
from portwright.plan.mpi.model import Shifted
from portwright.source.edits import Edit

_OVERALL = {"sum": "+", "dot_product": "+", "maxval": "max", "minval": "min"}


class ArrayText(SplitText):
    def _body(self, inner: Sequence[Edit]) -> None:
        if self._split.sums:
            self._sums()
        else:
            self._assignment()

    def _array_line(self) -> tuple[Line, list[tuple[int, int, str]]]:
        site, split = self._site, self._split
        line = line_of(site.file, site.region.span, strings=True)
        if self._style.purpose == "original":
            return line, []
        return line, [(*line.within(one.section.place.span), self._local(one)) for one in split.operands]

    def _local(self, operand: Shifted) -> str:
        site, section = self._site, operand.section
        offset = site.show(operand.offset)
        shift = "" if offset == "0" else f" - {offset[1:]}" if offset.startswith("-") else f" + {offset}"
        shown = [self._subscript(one) for one in section.subscripts]
        shown[operand.position] = f"pw_first(){shift}:pw_last(){shift}"
        return f"{site.show(section.array)}({', '.join(shown)})"

    def _subscript(self, one: t.Expr) -> str:
        if isinstance(one, t.Range):
            return ":".join(self._site.show(end) if end else "" for end in (one.lower, one.upper))
        return self._site.show(one)

    def _begin_array(self, start: str) -> None:
        assert self._split.bounds
        self._call(
            "split", *(re.sub(r"(bound\(\w+, \d), 8\)", r"\1)", self._site.show(end)) for end in self._split.bounds)
        )
        self._describe(start)

    def _assignment(self) -> None:
        site, writer, split = self._site, self._writer, self._split
        line, changes = self._array_line()
        target, *sources = (site.show(one.section.place) for one in split.operands)
        with (
            writer.nested(f"if (pw_conforms({target}, shape({sources[0]}))) then")
            if split.may_allocate
            else ExitStack()
        ):
            self._begin_array("exchange")
            with self._each_part():
                write_line(writer, line, changes, self._start)
            self._observe()
        if split.may_allocate:
            with writer.nested("else", "end if"):
                self._unsplit(line)
                self._call("distribute", target)

    def _unsplit(self, line: Line) -> None:
        self._lines(*dict.fromkeys(call(self._site, "gather", self._site.show(use.base)) for use in self._split.uses))
        write_line(self._writer, line, (), self._start)

    def _sums(self) -> None:
        line, changes = self._array_line()
        if self._chained:
            self._begin_array("take_block")
            self._observe()
            self._unsplit(line)
            return
        sums = []
        # Inner calls come first, and take their operands from a call around them.
        for start, end, arguments in reversed(list(line.calls(*_OVERALL))):
            if inside := [change for change in changes if start <= change[0] < end]:
                op, local = _OVERALL[line.text[start : arguments[0][0] - 1]], line.spelled(start, end, inside).lstrip()
                changes = [change for change in changes if change not in inside]
                sums.append((start, end, f"pw_overall('{op}', {local})"))
        self._begin_array("take_block")
        self._observe()
        write_line(self._writer, line, sums, self._start)
