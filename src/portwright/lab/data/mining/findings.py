"""What a source file holds, whatever its language."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from portwright.ir import tree as t
from portwright.ir.directives import LOOP_NAMES, parse_directive
from portwright.lab.data.rows import Call, Kind
from portwright.lab.statements import Statement, without_statements
from portwright.source.files import NOWHERE

_ORDERING = frozenset({"atomic", "critical", "ordered", "scan"})


@dataclass(frozen=True)
class Finding:
    kind: Kind
    name: str
    line: int
    source: str
    directive: str = ""
    port: str = ""
    calls: tuple[Call, ...] = ()


def is_label(directive: str, inner: Iterable[str]) -> bool:
    """Whether it is a loop's directive that still holds once those inside the loop are taken out."""
    return bool(_names(directive) & LOOP_NAMES) and not any(_names(each) & _ORDERING for each in inner)


def _names(line: str) -> set[str]:
    directive = parse_directive(t.Mark("openmp", line.lower().partition("omp")[2].strip(), NOWHERE))
    return set(directive.names) if directive and not directive.is_end else set()


def block(lines: Sequence[str]) -> str:
    return textwrap.dedent("\n".join(line.rstrip() for line in lines)) + "\n"


def mpi_example(name: str, line: int, lines: Sequence[str], calls: Sequence[Statement]) -> Finding:
    """The function of these `lines`, with and without its `calls`."""
    kept, places = without_statements(lines, calls)
    placed = (Call(line=place, call=call.text) for place, call in zip(places, calls, strict=True))
    return Finding("mpi", name, line, block(kept), port=block(lines), calls=tuple(placed))
