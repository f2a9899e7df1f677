"""A schedule: a tree of loops over the statements of a scop, with the marks that the output will carry."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from portwright.analysis.scop import Statement


@dataclass(frozen=True, slots=True)
class Row:
    """An affine function of one statement's loop indices."""

    coefficients: tuple[int, ...]
    shift: int = 0

    @staticmethod
    def along(statement: Statement, index: int) -> Row:
        """One of the statement's own loops, in its original direction."""
        return Row(tuple(way if k == index else 0 for k, way in enumerate(statement.directions)))

    @property
    def indices(self) -> tuple[int, ...]:
        return tuple(k for k, coefficient in enumerate(self.coefficients) if coefficient)

    def text(self, prefix: str) -> str:
        return " + ".join([*(f"{self.coefficients[k]}*{prefix}{k}" for k in self.indices), str(self.shift)])


@dataclass(frozen=True, slots=True, eq=False)
class Axis:
    """A row for each statement."""

    rows: Mapping[Statement, Row]


@dataclass(frozen=True, slots=True, eq=False)
class Nest:
    """One loop, along `axis`.

    tile         it steps over ranges of the axis, of about this size; a schedule is legal for any ranges
    across       a second axis and its tile size: the loop visits a grid of tiles by anti-diagonals, or waves
    threads      its iterations (the tiles of one wave) may run at once; with `uneven`, they differ in length
    simd         they may run at once in vector lanes
    reduces      the only statement's updates may go to a local variable, in vector lanes and so in any order
    jam          this many iterations at a time may move inside the `simd` loop that is the whole body, where
                 they update a local variable in their original order
    strip        this many iterations at a time may go through the only statement's phases side by side
    """

    axis: Axis
    body: tuple[Node, ...] = ()
    tile: int = 0
    across: tuple[Axis, int] | None = None
    threads: bool = False
    uneven: bool = False
    simd: bool = False
    reduces: bool = False
    jam: int = 0
    strip: int = 0

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.axis, self.across[0]) if self.across else (self.axis,)


Node = Nest | Statement
Schedule = tuple[Node, ...]


def instance(statement: Statement, prefix: str) -> str:
    return f"{statement.name}[{', '.join(f'{prefix}{k}' for k in range(statement.depth))}]"


def statements_in(nodes: Iterable[Node]) -> Iterator[Statement]:
    for node in nodes:
        if isinstance(node, Nest):
            yield from statements_in(node.body)
        else:
            yield node


def nests_in(nodes: Iterable[Node]) -> Iterator[Nest]:
    for node in nodes:
        if isinstance(node, Nest):
            yield node
            yield from nests_in(node.body)
