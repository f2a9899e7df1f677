"""What the analysis finds out about a loop. Every expression here is valid just before the loop."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from portwright.ir import tree as t
from portwright.source.files import Span


class Verdict(StrEnum):
    PARALLEL = "parallel"
    GUARDED = "guarded"
    SERIAL = "serial"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Reason:
    code: str
    message: str
    line: int
    remedy: str
    accesses: tuple[Span, ...] = ()
    example: str = ""


@dataclass(frozen=True, slots=True)
class Private:
    """A variable declared outside the loop of which each thread needs its own copy.

    `first`: the copy starts from the original. `last`: the final iteration's value is kept.
    With a `count`, `var` is a C pointer or an array too large for a stack, and the copy is a heap buffer
    for `var[0]` to `var[count - 1]` (in Fortran, with the bounds of `var`).
    """

    var: t.Var
    first: bool = False
    last: bool = False
    count: t.Expr | None = None


@dataclass(frozen=True, slots=True)
class Reduction:
    """Updates of `target` that may be done in any order.

    variable  `target` is a scalar or a small whole array that a reduction clause can name
    element   `target` is one fixed place, such as `s->total`; `sites` are its spellings in the loop
    buffer    `target` is a variable that needs a heap copy per thread, sized by `count` as for `Private`
    atomic    the array's size is not known; `sites` are the update statements
    """

    op: Literal["+", "*", "min", "max", "&&", "||", "&", "|", "^"]
    name: str
    target: t.Expr
    element: t.Scalar
    form: Literal["variable", "element", "buffer", "atomic"] = "variable"
    count: t.Expr | None = None
    sites: tuple[Span, ...] = ()

    @property
    def reorders(self) -> bool:
        """Whether another order can change the rounding."""
        return self.element.kind in ("real", "complex") and self.op in ("+", "*")


@dataclass(frozen=True, slots=True)
class Scan:
    """`for (index = first; index <= last; index++)`, with a fresh `index`."""

    index: t.Var
    first: t.Expr
    last: t.Expr


@dataclass(frozen=True, slots=True)
class Footprint:
    """The memory from the place `first` through the place `last`, for each point of `scans`.

    With `rows`, each point is a separate piece, and the pieces of a written footprint must not overlap each
    other. Without, the footprint is one piece from the lowest address to the highest. Only the points at which
    all `tests` hold count.
    """

    name: str
    first: t.Expr
    last: t.Expr
    written: bool
    scans: tuple[Scan, ...] = ()
    rows: bool = False
    tests: tuple[t.Expr, ...] = ()


@dataclass(frozen=True, slots=True)
class Apart:
    """Two footprints must not overlap, unless the two pointers in `same` are equal."""

    left: Footprint
    right: Footprint
    same: tuple[t.Expr, t.Expr] | None = None


@dataclass(frozen=True, slots=True)
class Guard:
    """What must hold for the parallel code to be right.

    `conditions` are tested in order, stopping at the first that fails. With `loads`, footprints read
    memory that is only safe to read once the conditions hold. `fixed` conditions name only constants and
    hold in this build: the port refuses to compile without them. It also refuses when one of the
    `inactive` preprocessor branches is switched on.
    """

    conditions: tuple[t.Expr, ...] = ()
    apart: tuple[Apart, ...] = ()
    distinct_rows: tuple[Footprint, ...] = ()
    loads: bool = False
    fixed: tuple[t.Expr, ...] = ()
    inactive: tuple[Span, ...] = ()

    @property
    def at_run_time(self) -> bool:
        return bool(self.conditions or self.apart or self.distinct_rows)


@dataclass(frozen=True, slots=True)
class LoopFacts:
    """`blocked` says why a loop must be left as it is, whatever its verdict.

    `trips` is the iteration count, and `work` estimates the innermost iterations of the whole nest; each is
    None when not known before the loop. `needs_a_trip`: last values are only right if the loop runs at
    least once, so a loop that may not must be skipped or run serially.
    """

    loop: t.Loop | t.While
    function: t.Function
    depth: int
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    assumptions: tuple[str, ...] = ()
    private: tuple[Private, ...] = ()
    reductions: tuple[Reduction, ...] = ()
    shared: tuple[t.Var, ...] = ()
    guard: Guard = Guard()
    blocked: Reason | None = None
    needs_a_trip: bool = False
    uneven: Literal["", "triangular", "irregular"] = ""
    trips: t.Expr | None = None
    work: t.Expr | None = None
    repeated: tuple[str, ...] = ()  # arrays in whose elements several iterations may store the same constant
