"""Runs a kernel and writes down every access, and where each iteration of each loop begins."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from portwright.lab.loops import kernel as k
from portwright.lab.loops.inputs import POOL, Input, first_value
from portwright.lab.loops.kernel import (
    Assign,
    At,
    Expr,
    Fill,
    If,
    Jump,
    Kernel,
    Loop,
    Op,
    Stmt,
    Style,
    Swap,
    Target,
    Update,
)

Cell = int | str  # an address, or a scalar's name. w and x lie behind the pool
Access = tuple[Cell, str, bool, str]  # the cell, the name used, whether it writes, and the update that it is part of
_Action = Callable[[], Any]
_PARAMETERS = frozenset({"n", "m", "p", "steps", "alpha"})


class InvalidAccess(Exception):
    """A subscript lies outside its array."""


def divide(x: int, y: int) -> int:
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "%": lambda x, y: x - y * divide(x, y),
    ">": operator.gt,
    "==": operator.eq,
    "min": min,
    "max": max,
    "mean": lambda x, y: (x + y) / 2,
    "element": lambda x, _: x,
}


@dataclass(slots=True)
class Entry:
    """One execution of a loop. Iteration t made the accesses from `marks[t]` up to `marks[t + 1]`."""

    loop: Loop
    note: Any
    marks: list[int] = field(default_factory=list)
    end: int = 0
    left_early: bool = False


@functools.cache
def _first_values(whole: bool) -> list[float]:
    style = Style(False, "long" if whole else "double", "fixed", 2, 0, False, "int", False)
    return [first_value(cell, style) for cell in range(POOL)] + [0] * k.SHORT


class Run:
    """`on_entry` is called before each loop, and its answer is kept as the entry's `note`."""

    def __init__(self, kernel: Kernel, given: Input, on_entry: Callable[["Run", Loop], Any]) -> None:
        self.style, self.given, self._on_entry = kernel.style, given, on_entry
        self.starts = given.starts | {"w": POOL, "x": POOL + k.SHORT}
        self.memory: list[Any] = _first_values(self.style.element == "long") + given.targets
        self.scalars: dict[str, Any] = dict.fromkeys(("q", "r", *k.INDICES), 0) | {"s": 1, "t": 2, "alpha": 1 / 64}
        self.scalars |= {"n": given.n, "m": given.m, "p": given.p, "steps": given.steps}
        self.scalars |= {"ld": k.EXTENTS[self.style.rank], "shift": self.starts["b"] - self.starts["a"]}
        self.accesses: list[Access] = []
        self.entries: list[Entry] = []
        self._block(kernel.body, frozenset())()

    def checksum(self) -> float:
        """Of what changed in the pool, as driver.c forms it."""
        first = _first_values(self.style.element == "long")
        cells = {cell for cell, _, write, _ in self.accesses if write and isinstance(cell, int) and cell < POOL}
        terms = [(self.memory[cell] - first[cell]) * (cell % 89 + 1) for cell in cells]
        return math.fsum(map(abs, terms))

    def address(self, name: str, subscripts: Sequence[int]) -> int:
        style = self.style
        if name in k.VECTORS:
            low, extent, offset = -k.REACH, 2 * k.REACH, -k.REACH
        else:
            low, extent, offset = style.origin, k.EXTENTS[style.rank] if name in k.GRIDS else k.SHORT, 0
        place = 0
        for subscript in subscripts:
            if not 0 <= subscript - low < extent:
                raise InvalidAccess(f"{name}{list(subscripts)}")
            place = (place % self.given.rows if style.layout == "rows" else place) * extent + subscript - low
        return self.starts[name] + offset + place

    def _cell(self, target: At, active: frozenset[str]) -> Callable[[], int]:
        name, address, parts = target.name, self.address, [self._value(s, active) for s in target.subscripts]
        return lambda: address(name, [part() for part in parts])

    def _value(self, expr: Expr, active: frozenset[str]) -> _Action:
        scalars, memory, note = self.scalars, self.memory, self.accesses.append
        if isinstance(expr, int | float):
            return lambda: expr
        if isinstance(expr, Op):
            apply, left, right = OPERATIONS[expr.op], self._value(expr.left, active), self._value(expr.right, active)
            return lambda: apply(left(), right())
        if isinstance(expr, str):
            if expr in active or expr in _PARAMETERS:
                return lambda: scalars[expr]
            return lambda: note((expr, expr, False, "")) or scalars[expr]
        cell, name = self._cell(expr, active), expr.name

        def load() -> Any:
            note((address := cell(), name, False, ""))
            return memory[address]

        return load

    def _store(self, target: Target, op: str, expr: Expr, active: frozenset[str]) -> _Action:
        value, note, apply = self._value(expr, active), self.accesses.append, OPERATIONS.get(op)
        where: Callable[[], Any] = (lambda: target) if isinstance(target, str) else self._cell(target, active)
        holder: Any = self.scalars if isinstance(target, str) else self.memory
        name = target if isinstance(target, str) else target.name
        kind = op.replace("-", "+") or (f"={expr}" if isinstance(expr, int) else "")

        def store() -> None:
            new, cell = value(), where()
            if apply:
                note((cell, name, False, kind))
                new = apply(holder[cell], new)
            note((cell, name, True, kind))
            holder[cell] = new

        return store

    def _block(self, body: Sequence[Stmt], active: frozenset[str]) -> _Action:
        """Its action answers with the jump that ended it, if one did."""
        actions = [self._statement(statement, active) for statement in body]

        def run() -> Any:
            for action in actions:
                if jump := action():
                    return jump
            return None

        return actions[0] if len(actions) == 1 else run

    def _statement(self, node: Stmt, active: frozenset[str]) -> _Action:
        match node:
            case Assign(value=Op(op="*", left=float() as factor, right=scaled)) if scaled == node.target:
                return self._store(node.target, "*", factor, active)
            case Assign():
                return self._store(node.target, "", node.value, active)
            case Update():
                return self._store(node.target, node.op, node.value, active)
            case Swap():
                return lambda: self._swap(node.one, node.other)
            case Jump():
                return lambda: node.kind
            case If():
                condition, body = self._value(node.condition, active), self._block(node.body, active)
                otherwise = self._block(node.otherwise, active)
                return lambda: body() if condition() else otherwise()
            case Fill():
                return self._fill(node, active)
        return self._loop(node, active)

    def _swap(self, one: str, other: str) -> None:
        self.accesses += [(name, name, write, "") for write in (False, True) for name in (one, other)]
        self.starts[one], self.starts[other] = self.starts[other], self.starts[one]

    def _fill(self, node: Fill, active: frozenset[str]) -> _Action:
        start, count, value = (
            self._cell(node.start, active),
            *(self._value(e, active) for e in (node.count, node.value)),
        )

        def fill() -> None:
            first, new = start(), value()
            for cell in range(first, first + count()):
                self.accesses.append((cell, node.start.name, True, ""))
                self.memory[cell] = new

        return fill

    def _loop(self, loop: Loop, active: frozenset[str]) -> _Action:
        first, last = self._value(loop.first, active), self._value(loop.last, active)
        body = self._block(loop.body, active | {loop.index})
        scalars, accesses, index, step = self.scalars, self.accesses, loop.index, self._value(loop.step, active)()

        def run() -> None:
            entry = Entry(loop, self._on_entry(self, loop))
            self.entries.append(entry)
            scalars[index], bound = first(), last()
            while (bound - scalars[index]) * step >= 0:
                entry.marks.append(len(accesses))
                if body() == "break":
                    entry.left_early = True
                    break
                scalars[index] += step
                if not self.style.fortran:
                    bound = last()
            entry.marks.append(len(accesses))
            if not self.style.declares_indices:
                accesses.append((index, index, True, ""))
            entry.end = len(accesses)

        return run
