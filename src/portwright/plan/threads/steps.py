"""A function as it runs once for a whole block."""

from __future__ import annotations

from dataclasses import dataclass, field

from portwright.ir.device import Function, Node, Variable


class UnsplittableError(Exception):
    """Why a function cannot run as loops over its threads."""

    def __init__(self, reason: str, function: Function, node: Node | None = None) -> None:
        super().__init__(reason)
        self.reason, self.function = reason, function
        self.line = function.file.line(node.start) if node else function.line


@dataclass(eq=False)
class Region:
    """Statements, or one expression, that each thread runs before any thread goes on.

    `needs` are the threads' own variables from other regions, in the order of their declarations. `guard` is an
    `if` whose condition may be evaluated ahead, to run the loop over just the threads that get past it. In the `last`
    region, a thread that returns need not be remembered. `independent` threads may run side by side in a vector. A
    region that `publishes` calls something that reads `threadIdx`. One that runs `across` blocks takes a row of
    several at a time.
    """

    nodes: list[Node]
    needs: list[Variable] = field(default_factory=list)
    guard: Node | None = None
    last: bool = False
    independent: bool = False
    publishes: bool = False
    across: bool = False


@dataclass(frozen=True)
class Once:
    statement: Node


@dataclass(frozen=True)
class Barrier:
    statement: Node


@dataclass(frozen=True)
class Collective:
    """A shuffle, a vote or a call of a split function, made ahead of the statement that uses its result.

    `operands` has the arguments that differ between threads, by position.
    """

    call: Node
    operands: dict[int, Region]


@dataclass(frozen=True)
class Deduced:
    """A stored variable whose type follows from its value, or which is a reference."""

    declarator: Node
    value: Region


@dataclass(frozen=True)
class Test:
    """A condition that differs between threads, with the collectives in it."""

    before: list[Step]
    value: Region


@dataclass(frozen=True)
class Scope:
    statement: Node
    steps: list[Step]


@dataclass(frozen=True)
class Branch:
    """Without a `test`, all threads take the same side."""

    statement: Node
    test: Test | None
    body: list[Step]
    otherwise: list[Step] | None


@dataclass(frozen=True)
class Loop:
    """In one that is not `divergent`, all threads make the same trips, and its header runs as written if `plain`."""

    statement: Node
    divergent: bool
    continued: bool
    plain: bool
    init: list[Step]
    test: Test | None
    body: list[Step]
    increment: list[Step]


@dataclass(frozen=True)
class Sweep:
    """`for (T i = first; test; i += step)`, with a common step: each trip is one loop over the threads still in it."""

    statement: Node
    counter: Variable
    step: Node
    region: Region


Step = Region | Once | Barrier | Collective | Deduced | Scope | Branch | Loop | Sweep


@dataclass
class Split:
    """`stored` variables become arrays. The others that regions need are `recomputed`, or else declared afresh.

    A `whole` kernel is one region. `hoisted` has the text of the barriers, and of the names of the collectives.
    """

    function: Function
    steps: list[Step]
    regions: list[Region]
    varying: set[Variable]
    whole: bool = False
    stored: set[Variable] = field(default_factory=set)
    recomputed: set[Variable] = field(default_factory=set)
    callees: set[Function] = field(default_factory=set)
    hoisted: list[tuple[int, int]] = field(default_factory=list)
