"""A data plan, in terms that hold for every target.

While an array is resident, the device's copy is the true one. Devices find arrays by their host address, so
swapping pointers moves nothing, and a function can use what its callers made resident.
"""

from dataclasses import dataclass, field
from typing import Literal

from portwright.analysis.facts import LoopFacts, Scan
from portwright.analysis.poly import Poly
from portwright.analysis.trace import Place
from portwright.ir import tree as t
from portwright.source.edits import Edit

Block = Place
"""A piece of memory by its path, without subscripts: an array, what a pointer leads to, a vector's elements."""


@dataclass(frozen=True, eq=False)
class Section:
    """`count` elements of `base` from `first` through `last`, along its slowest dimension; all of it without `first`.

    `base` is an array, a pointer or a vector. With `element`, that one place is meant. With `rows`, `base` names the
    scan's index, and there is one section for each value. Nothing may be copied unless all of `when` hold.
    An `entire` section is a whole object, so it is the same as another entire one or apart from it.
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

    @property
    def expressions(self) -> list[t.Expr]:
        """What is evaluated to find its place and size."""
        bounds = (self.rows.first, self.rows.last) if self.rows else ()
        subscripts = self.element.subscripts if isinstance(self.element, t.Index) else ()
        return [part for part in (self.first, self.last, self.count, *self.when, *bounds, *subscripts) if part]


@dataclass(frozen=True, eq=False)
class Resident:
    """An array that lives on the device for a scope. Each `why` says why it is, or is not, copied."""

    section: Section
    copied_in: bool
    copied_out: bool
    why_in: str
    why_out: str


@dataclass(frozen=True, eq=False)
class Scope:
    """Its residents are on the device from before the first of `statements` until after the last.

    Where the sections in a pair of `apart` overlap, or one of `conditions` fails, none is, and the scope's kernels
    run as the original loops.
    """

    function: t.Function
    statements: tuple[t.Stmt, ...]
    residents: tuple[Resident, ...]
    conditions: tuple[t.Expr, ...] = ()
    apart: tuple[tuple[Section, Section], ...] = ()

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
    resident for it, and `refused` says why each other parallel loop stays on the host."""

    kernels: list[Kernel] = field(default_factory=list)
    scopes: list[Scope] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    guards: dict[Kernel, list[Scope]] = field(default_factory=dict)
    anchors: dict[tuple[Kernel, Block], t.Expr] = field(default_factory=dict)
    inherited: dict[t.Function, list[Block]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    groundwork: tuple[Edit, ...] = ()  # what the program needs before it can be built with OpenMP


class UnplannableError(Exception):
    """Its text says why, for the user."""
