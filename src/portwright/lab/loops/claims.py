"""What a verdict claims about one execution of a loop: its guard and sizes, worked out from the interpreter's state."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

from portwright.analysis.facts import Apart, Footprint, Guard, LoopFacts, Scan
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.lab.loops import kernel as k
from portwright.lab.loops.interpreter import OPERATIONS, InvalidAccess, Run

_BINARY: dict[str, Callable[[Any, Any], Any]] = OPERATIONS | {
    "<": operator.lt,
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
}
_INTRINSICS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "mod": OPERATIONS["%"],
    "modulo": operator.mod,
    "merge": lambda chosen, otherwise, condition: chosen if condition else otherwise,
}


@dataclass(frozen=True, slots=True)
class Copy:
    """A private variable. `cells` are those that a heap copy holds; None means the whole variable."""

    first: bool
    last: bool
    cells: range | None = None


@dataclass(frozen=True, slots=True)
class Combined:
    """A reduction. With `whole`, each thread has its own copy of the variable, or of its `cells`."""

    op: str
    whole: bool
    cells: range | None = None


@dataclass(frozen=True, slots=True)
class Claim:
    """The iterations can run at the same time, given these clauses. `fault`: its guard could not be evaluated."""

    private: dict[str, Copy] = field(default_factory=dict)
    reductions: dict[str, list[Combined]] = field(default_factory=dict)
    needs_a_trip: bool = False
    fault: str = ""


def claim_of(facts: LoopFacts, run: Run) -> Claim | None:
    """None where the guard sends this execution to the original loop."""
    state = _State(run)
    try:
        if not state.holds(facts.guard):
            return None
        private = {p.var.name: Copy(p.first, p.last, state.cells(p.var.name, p.count)) for p in facts.private}
        reductions: dict[str, list[Combined]] = {}
        for reduction in facts.reductions:
            name = next(node.var.name for node in walk(reduction.target) if isinstance(node, t.Ref))
            cells = state.cells(name, reduction.count)
            if reduction.form == "element":
                address = state.address(reduction.target)
                cells = range(address, address + 1)
            whole = reduction.form in ("variable", "buffer")
            reductions.setdefault(name, []).append(Combined(reduction.op, whole, cells))
    except (InvalidAccess, ZeroDivisionError) as error:
        return Claim(fault=f"the test before the loop is invalid: {error}")
    return Claim(private, reductions, facts.needs_a_trip)


class _State:
    """Evaluates the analysis's expressions. A pointer's value is its address in the pool."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.scanning: dict[t.Var, int] = {}

    def cells(self, name: str, count: t.Expr | None) -> range | None:
        if count is None or self.run.style.fortran:
            return None
        extent = k.EXTENTS[self.run.style.rank] ** (self.run.style.rank - 1)
        each = extent if name in k.GRIDS and self.run.style.layout != "flat" else 1
        return range(self.run.starts[name], self.run.starts[name] + each * self.value(count))

    def holds(self, guard: Guard) -> bool:
        if not all(map(self.value, (*guard.fixed, *guard.conditions))):
            return False
        sides = (side for pair in guard.apart for side in (pair.left, pair.right) if side.written)
        for side in (*guard.distinct_rows, *sides):
            if any(_meet(*pair) for pair in combinations(self._pieces(side), 2)):
                return False
        return all(map(self._apart, guard.apart))

    def _apart(self, pair: Apart) -> bool:
        if pair.same and self.value(pair.same[0]) == self.value(pair.same[1]):
            return True
        return not any(_meet(*two) for two in product(self._pieces(pair.left), self._pieces(pair.right)))

    def _pieces(self, side: Footprint) -> list[Sequence[int]]:
        pieces: list[Sequence[int]] = []
        for _ in (point for point in self._points(side.scans) if all(map(self.value, side.tests))):
            ends = [(self.address(end), self._length(end.type)) for end in (side.first, side.last)]
            pieces.append((min(start for start, _ in ends), max(start + length - 1 for start, length in ends)))
        return pieces if side.rows or not pieces else [(min(p[0] for p in pieces), max(p[1] for p in pieces))]

    def _length(self, type_: t.Type) -> int:
        """In elements. The only arrays inside arrays are the rows and planes of grids."""
        if not isinstance(type_, t.Array):
            return 1
        return k.EXTENTS[self.run.style.rank] * self._length(type_.element)

    def _points(self, scans: Sequence[Scan]) -> Iterator[None]:
        if not scans:
            yield None
            return
        for value in range(self.value(scans[0].first), self.value(scans[0].last) + 1):
            self.scanning[scans[0].index] = value
            yield from self._points(scans[1:])

    def _path(self, place: t.Expr) -> tuple[str, list[int]]:
        match place:
            case t.Ref():
                return place.var.name, []
            case t.Deref(pointer=t.AddressOf(place=inner)) | t.Index(base=t.AddressOf(place=inner)):
                name, subscripts = self._path(inner)
                step = self.value(place.subscripts[0]) if isinstance(place, t.Index) else 0
                return name, [*subscripts[:-1], subscripts[-1] + step]
            case t.Deref():
                name, subscripts = self._path(place.pointer)
                return name, [*subscripts, 0]
            case t.Index():
                name, subscripts = self._path(place.base)
                return name, subscripts + [self.value(subscript) for subscript in reversed(place.subscripts)]
        raise NotImplementedError(f"{type(place).__name__} as a place in a guard")

    def address(self, place: t.Expr) -> int:
        """Forming an address reads no element, so it may lie outside the array; a row's pointer must exist."""
        (name, subscripts), run = self._path(place), self.run
        if name in ("s", "t", "q", "r", "n", "m", "p", "steps", "ld", *k.INDICES):
            return -10 * (1 + sorted(run.scalars).index(name))
        if name in k.VECTORS or (name in k.GRIDS and run.style.layout == "flat"):
            return run.starts[name] + sum(subscripts)
        if name in k.GRIDS and run.style.layout == "rows":
            if len(subscripts) < 2:
                return -100_000 * (1 + k.GRIDS.index(name)) + sum(subscripts)
            return run.address(name, (subscripts[0], 0)) + subscripts[1]
        rank, offset = run.style.rank if name in k.GRIDS else 1, 0
        for subscript in subscripts + [run.style.origin] * (rank - len(subscripts)):
            offset = offset * k.EXTENTS[run.style.rank] + subscript - run.style.origin
        return run.starts[name] + offset

    def value(self, expr: t.Expr) -> Any:
        match expr.type:
            case t.Scalar(kind="int", signed=False, bits=bits):
                return self._exact(expr) % 2**bits
        return self._exact(expr)

    def _exact(self, expr: t.Expr) -> Any:
        match expr:
            case t.Const() | t.Symbol():
                return expr.value
            case t.Ref() if isinstance(expr.type, t.Scalar):
                return self.scanning[expr.var] if expr.var in self.scanning else self.run.scalars[expr.var.name]
            case t.Binary(op="&&"):
                return self.value(expr.left) and self.value(expr.right)
            case t.Binary(op="||"):
                return self.value(expr.left) or self.value(expr.right)
            case t.Binary():
                return _BINARY[expr.op](self.value(expr.left), self.value(expr.right))
            case t.Unary():
                operand = self.value(expr.operand)
                return -operand if expr.op == "-" else not operand if expr.op == "!" else operand
            case t.Convert():
                return self.value(expr.operand)
            case t.Select():
                return self.value(expr.then if self.value(expr.condition) else expr.otherwise)
            case t.Intrinsic():
                return _INTRINSICS[expr.name](*(self.value(argument) for argument in expr.args if argument))
            case t.AddressOf():
                return self.address(expr.place)
        name, subscripts = self._path(expr)
        if not isinstance(expr.type, t.Scalar):
            return self.run.address(name, (subscripts[0], 0)) if subscripts else self.address(expr)
        flat = name in k.GRIDS and self.run.style.layout == "flat"
        return self.run.memory[self.address(expr) if flat else self.run.address(name, subscripts)]


def _meet(one: Sequence[int], other: Sequence[int]) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]
