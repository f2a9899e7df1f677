"""What every split statement has: its description, and its place in the file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

from portwright.analysis.facts import Guard
from portwright.emit.guards import HEADER, Guarded, guarded, include_runtime, refusals
from portwright.emit.mpi import calls
from portwright.emit.mpi.actions import as_block
from portwright.emit.mpi.calls import call
from portwright.emit.scans import footprints
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.plan.mpi.model import Gather, Split
from portwright.source.edits import Edit

MINE = "pw_mine"


@dataclass(frozen=True)
class Style:
    """With `exact`, sums keep the serial order. An "observed" port records what it writes, and so does the "original",
    whose loops keep their bounds and which is right on one rank only."""

    exact: bool = False
    threads: bool = False
    purpose: Literal["port", "observed", "original"] = "port"


@dataclass(frozen=True)
class Value:
    """A variable or array that leaves a loop, as arguments for the runtime."""

    arguments: tuple[str, ...]
    suffix: str = ""


class SplitText(ABC):
    """Raises `UnprintableError`."""

    def __init__(self, site: Site, split: Split, style: Style, number: int = 0) -> None:
        self._site, self._split, self._style, self._number = site, split, style, str(number)
        self._writer, self._start = site.writer(), 0
        self._chained = style.exact and split.reorders

    def written(self, gathers: Sequence[Gather] = (), inner: Sequence[Edit] = ()) -> Guarded:
        """`inner` are other edits inside the statement."""
        site, statement = self._site, self._split.statement
        guard = self._split.guard
        with ExitStack() as stack:
            if not (site.fortran or site.in_block) or has_scans(guard):
                stack.enter_context(self._writer.nested("{", "}"))
            if isinstance(owner := site.region.statements[0], t.If) and not isinstance(statement, t.If):
                self._start = stack.enter_context(as_block(self._writer, site.file, owner))
            self._lines(*(calls.gather(site, one) for one in gathers))
            self._body([*inner, *refusals(site, guard.inactive)[0]])
        result = guarded(site, Guard(fixed=guard.fixed, inactive=guard.inactive), self._writer.text())
        if has_scans(guard):
            return Guarded(result.text, (*result.support, *include_runtime(site.file)), (HEADER,))
        return result

    @abstractmethod
    def _body(self, inner: Sequence[Edit]) -> None: ...

    def _lines(self, *lines: str) -> None:
        for line in lines:
            self._writer.line(line)

    def _call(self, name: str, *arguments: str) -> None:
        self._writer.line(call(self._site, name, *arguments))

    def _describe(self, start: str, tests: Callable[[], None] = lambda: None) -> None:
        site, split = self._site, self._split
        for lines in dict.fromkeys(tuple(calls.describe(site, use)) for use in split.uses):
            self._lines(*lines)
        tests()
        if (split.in_order or self._chained or self._style.purpose == "original") and not split.sums:
            self._call("in_order")
        if self._style.purpose == "observed":
            self._call("skew")
        self._call(start)

    def _observe(self, values: Sequence[Value] = ()) -> None:
        if self._style.purpose != "port":
            self._call("observe", self._number)
            for value in values:
                self._call(
                    "observe" if self._site.fortran else f"observe_value{value.suffix}", self._number, *value.arguments
                )

    def _each_part(self, *, braced: bool = False) -> ExitStack:
        stack = ExitStack()
        if self._site.fortran:
            stack.enter_context(self._writer.nested("do while (pw_next_part())", "end do"))
        else:
            stack.enter_context(self._writer.nested(f"PW_EACH_PART({MINE}){' {' * braced}", "}" * braced))
        return stack


def has_scans(guard: Guard) -> bool:
    return bool(guard.distinct_rows) or any(side.scans for side in footprints(guard))
