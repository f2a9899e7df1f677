"""A data plan, in terms that hold for every target.

While an array is resident, the device's copy is the true one. Devices find arrays by their host address, so
swapping pointers moves nothing, and a function can use what its callers made resident.
"""

from dataclasses import dataclass, field
from typing import Literal

from portwright.analysis.facts import LoopFacts, Private, Scan
from portwright.analysis.poly import Poly
from portwright.analysis.trace import Place
from portwright.ir import tree as t
from portwright.source.edits import Edit
from portwright.source.files import Span

Block = Place
"""A piece of memory by its path, without subscripts: an array, what a pointer leads to, a vector's elements."""


@dataclass(frozen=True, eq=False)
class Stepping:
    """A loop whose `index` goes from `first` by `step`, and does not pass `last`."""

    index: t.Var
    first: t.Expr
    last: t.Expr
    step: t.Expr
    downward: bool = False


@dataclass(frozen=True, eq=False)
class Visit:
    """The subscripts that may be `least` or `greatest` at each point of `path`: nested loops and conditions."""

    path: tuple[Stepping | t.Expr, ...]
    least: tuple[t.Expr, ...] = ()
    greatest: tuple[t.Expr, ...] = ()

    @property
    def expressions(self) -> list[t.Expr]:
        parts = ((one.first, one.last, one.step) if isinstance(one, Stepping) else (one,) for one in self.path)
        return [*(expr for part in parts for expr in part), *self.least, *self.greatest]


@dataclass(frozen=True, eq=False)
class Measure:
    """The host sets `first` and `last` to the least and greatest subscript that it visits. They start as those of
    no elements at `start`. Without `first`, no subscript can be lower than that."""

    start: t.Expr
    first: t.Var | None
    last: t.Var
    visits: tuple[Visit, ...]


@dataclass(frozen=True, eq=False)
class Section:
    """`count` elements of `base` from `first` through `last`, along its slowest dimension; all of it without `first`.

    `base` is an array, a pointer or a vector. With `element`, that one place is meant. With `rows`, `base` names the
    scan's index, and there is one section for each value. Nothing may be copied unless all of `when` hold.
    An `entire` section is a whole object, so it is the same as another entire one or apart from it.
    A `measure` must be taken first, and gives the variables that the bounds name.
    """

    block: Block
    base: t.Expr
    first: t.Expr | None = None
    last: t.Expr | None = None
    count: t.Expr | None = None
    element: t.Expr | None = None
    rows: Scan | None = None
    when: tuple[t.Expr, ...] = ()
    entire: bool = False
    ends: tuple[Poly, Poly] | None = None
    measure: Measure | None = None

    @property
    def expressions(self) -> list[t.Expr]:
        """What is evaluated to find its place and size."""
        bounds = (self.rows.first, self.rows.last) if self.rows else ()
        subscripts = self.element.subscripts if isinstance(self.element, t.Index) else ()
        measured = (expr for visit in (self.measure.visits if self.measure else ()) for expr in visit.expressions)
        parts = self.first, self.last, self.count, *self.when, *bounds, *subscripts, *measured
        return [part for part in parts if part]


@dataclass(frozen=True, eq=False)
class Resident:
    """An array that lives on the device for a scope. Each `why` says why it is, or is not, copied.
    A `dead` one is written there, and not needed afterwards."""

    section: Section
    copied_in: bool
    copied_out: bool
    why_in: str
    why_out: str
    dead: bool = False


@dataclass(frozen=True, eq=False)
class Scope:
    """Its residents are on the device from before the first of `statements` until after the last.

    Where the sections in a pair of `apart` overlap, or one of `conditions` fails, none is, and the scope's kernels
    run as the original loops. It also ends just before each of its `exits`. Stays nest, as in OpenMP: a scope copies
    nothing of an array that a caller already has on the device.
    """

    function: t.Function
    statements: tuple[t.Stmt, ...]
    residents: tuple[Resident, ...]
    conditions: tuple[t.Expr, ...] = ()
    apart: tuple[tuple[Section, Section], ...] = ()
    exits: tuple[t.Jump, ...] = ()

    @property
    def is_guarded(self) -> bool:
        return bool(self.conditions or self.apart)


@dataclass(frozen=True, eq=False)
class Update:
    """A copy around host code: to the host before `statement`, or to the device after it.

    It does nothing for an array that is not resident. With `in_fallback`, it belongs to a kernel's serial branch.
    """

    function: t.Function
    statement: t.Stmt
    direction: Literal["to-host", "to-device"]
    section: Section
    why: str
    in_fallback: bool = False


@dataclass(frozen=True, eq=False)
class Kernel:
    """Each point of `nest` is a device thread. `nest` is in source order; `order` ends with the loop whose
    neighbouring iterations touch neighbouring elements most often.

    `arrays` must be resident, and `parameters` are structures that it only reads, which go with each launch.
    `results` are scalars that it writes outside any reduction. `atomics` are the updates to make atomic.
    Each thread needs its own part of device memory for the `work` arrays, and `globals` are named by its callees.
    `dropped` are the user's own directives, which it replaces. It may stand for a Fortran `array_statement`,
    and its loop is then made up.
    """

    facts: LoopFacts
    nest: tuple[LoopFacts, ...]
    order: tuple[t.Loop, ...]
    arrays: tuple[Block, ...]
    written: frozenset[Block]
    parameters: tuple[Block, ...]
    results: tuple[t.Var, ...]
    atomics: tuple[t.Stmt, ...]
    callees: tuple[t.Function, ...]
    uncoalesced: tuple[str, ...]
    work: tuple[Private, ...] = ()
    globals: tuple[t.Var, ...] = ()
    dropped: tuple[Span, ...] = ()
    array_statement: t.Stmt | None = None

    @property
    def statement(self) -> t.Stmt:
        return self.array_statement or self.loop

    @property
    def loop(self) -> t.Loop:
        assert isinstance(self.facts.loop, t.Loop)
        return self.facts.loop

    @property
    def reorders(self) -> bool:
        return any(reduction.reorders for reduction in self.facts.reductions)


@dataclass
class DataPlan:
    """`guards` has the guarded scopes that each kernel depends on. `anchors` gives, for a pointer whose resident
    section does not begin at element 0, an element inside it. `inherited` has what a function's callers keep
    resident for it, and `refused` says why each other parallel loop stays on the host. A caller may have the arrays
    of the `nested` scopes on the device already."""

    kernels: list[Kernel] = field(default_factory=list)
    scopes: list[Scope] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    guards: dict[Kernel, list[Scope]] = field(default_factory=dict)
    anchors: dict[tuple[Kernel, Block], t.Expr] = field(default_factory=dict)
    inherited: dict[t.Function, list[Block]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    nested: list[Scope] = field(default_factory=list)
    threads: dict[str, int] = field(default_factory=dict)  # tuned sizes of blocks, by the id of a kernel's loop
    groundwork: tuple[Edit, ...] = ()  # what the program needs before it can be built with OpenMP


class UnplannableError(Exception):
    """Its text says why, for the user."""
