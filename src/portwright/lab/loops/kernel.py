"""A generated function, in a tree of its own: the oracle must share nothing with the front ends."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

VECTORS, GRIDS = ("a", "b", "c"), ("g", "h", "u")
INDICES = ("it", "i", "j", "k")
LARGEST = 45  # of the sizes n and m
LARGEST_3D = 15
MOST_STEPS = 7
SHIFTS = (-2, 9)  # the range of p
REACH = 2400  # a vector's subscripts lie in -REACH..REACH-1
EXTENTS = {2: 100, 3: 21}  # of a grid, by rank
SHORT = 100  # the length of the work array w, the index array x and the results out
TARGETS = 9  # x holds 0..TARGETS-1, with repeats


@dataclass(frozen=True, slots=True)
class Op:
    """`/` and `%` truncate as in C; `mean` is a call of a function in the same file."""

    op: Literal["+", "-", "*", "/", "%", "min", "max", ">", "==", "mean", "element"]
    left: Expr
    right: Expr = 0  # "element" converts `left` to the element type


@dataclass(frozen=True, slots=True)
class At:
    """Subscripts are in C's order, the fastest last."""

    name: str
    subscripts: tuple[Expr, ...]


Expr = int | float | str | Op | At
Target = str | At


@dataclass(frozen=True, slots=True)
class Assign:
    target: Target
    value: Expr
    by_call: bool = False


@dataclass(frozen=True, slots=True)
class Update:
    """`target = target op value`, spelled in one of several ways."""

    target: Target
    op: Literal["+", "-", "*", "min", "max"]
    value: Expr
    spelling: int = 0


@dataclass(frozen=True, slots=True)
class Fill:
    """A call that stores `value` in `count` elements from `start` on."""

    start: At
    count: Expr
    value: Expr


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    body: tuple[Stmt, ...]
    otherwise: tuple[Stmt, ...] = ()


@dataclass(frozen=True, slots=True)
class Swap:
    """Two of C's pointers trade places."""

    one: str
    other: str


@dataclass(frozen=True, slots=True)
class Jump:
    kind: Literal["break", "continue"]


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    """`last` is inclusive. A `step` that is not a constant is positive."""

    index: str
    first: Expr
    last: Expr
    step: Expr
    body: tuple[Stmt, ...]

    @property
    def ascends(self) -> bool:
        return not isinstance(self.step, int) or self.step > 0


Stmt = Assign | Update | Fill | If | Swap | Jump | Loop
Layout = Literal["fixed", "adjustable", "flat", "rows"]


@dataclass(frozen=True, slots=True)
class Style:
    """How a kernel is declared. With `overlaps`, its arrays may share memory."""

    fortran: bool
    element: Literal["double", "float", "long"]
    layout: Layout
    rank: int
    origin: int  # the lowest subscript of a grid and of w, x and out
    overlaps: bool
    index: Literal["int", "long", "unsigned", "size_t"]
    declares_indices: bool
    storage: Literal["local", "static", "common"] = "local"  # of s, t, q, r and w


@dataclass(frozen=True, slots=True)
class Kernel:
    seed: int
    family: str
    style: Style
    body: tuple[Stmt, ...]

    @property
    def name(self) -> str:
        return f"kernel_{self.seed}"


def loops_of(body: tuple[Stmt, ...]) -> Iterator[Loop]:
    """In the order of the text."""
    for statement in body:
        if isinstance(statement, Loop):
            yield statement
            yield from loops_of(statement.body)
        elif isinstance(statement, If):
            yield from loops_of(statement.body + statement.otherwise)


def plus(left: Expr, right: Expr) -> Expr:
    if isinstance(right, int):
        if isinstance(left, int):
            return left + right
        if isinstance(left, Op) and left.op in "+-" and isinstance(left.right, int):
            return plus(left.left, right + (left.right if left.op == "+" else -left.right))
        if right <= 0:
            return Op("-", left, -right) if right else left
    return Op("+", left, right)
