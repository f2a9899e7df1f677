"""Random pieces of a kernel that are valid by construction: no subscript leaves its array and no integer overflows."""

import random
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Literal, TypeVar

from portwright.lab.loops import kernel as k
from portwright.lab.loops.kernel import Assign, At, Expr, Loop, Op, Stmt, Style, Target, Update, plus

Item = TypeVar("Item")
Body = Callable[[], Iterable[Stmt]]
_OFFSETS = (0, (k.LARGEST + 2) ** 2)  # the range of the counter r


class Writer:
    """`slips` is the chance that a subscript or bound is a little off, which turns a known shape into a near miss."""

    def __init__(self, chance: random.Random, style: Style, slips: float) -> None:
        self.random, self.style, self.slips = chance, style, slips
        self.whole = style.element == "long"
        size = (0, k.LARGEST_3D if style.rank == 3 else k.LARGEST)
        self.ranges = {"n": size, "m": size, "p": k.SHIFTS, "steps": (0, k.MOST_STEPS), "q": (0, size[1] + 2)}
        self.ranges["r"] = _OFFSETS
        self.indices: list[str] = []
        self.needs_sign = False  # whether unsigned indices would change the meaning

    def pick(self, *choices: Item) -> Item:
        return self.random.choice(choices)

    def one_of(self, *choices: Expr) -> Expr:
        return self.pick(*choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        return self.random.sample(items, len(items))

    def interval(self, expr: Expr) -> tuple[int, int]:
        match expr:
            case int():
                return expr, expr
            case str():
                return self.ranges[expr]
            case At(name="x"):
                return 0, k.TARGETS - 1
            case Op(op=op):
                (a, b), (c, d) = self.interval(expr.left), self.interval(expr.right)
                self.needs_sign |= op not in "+-*" and min(a, c) < 0
                if op == "%":
                    return min(0, max(a, 1 - d)), d - 1
                ends = [_INTEGER[op](x, y) for x in (a, b) for y in (c, d)]
                return min(ends), max(ends)
        raise TypeError(f"{expr} is no integer")

    def at(self, name: str, *subscripts: Expr) -> At:
        return At(name, tuple(self._inside(name, self._slipped(subscript)) for subscript in subscripts))

    def _slipped(self, expr: Expr) -> Expr:
        if not self.chance(self.slips):
            return expr
        return self.one_of(plus(expr, 1), plus(expr, -1), self.one_of(*self.indices, 2))

    def _inside(self, name: str, subscript: Expr) -> Expr:
        low, high = self.interval(subscript)
        if name in k.VECTORS:
            self.needs_sign |= low < 0
            return subscript if low >= -k.REACH and high < k.REACH else 0
        origin, extent = self.style.origin, k.EXTENTS[self.style.rank] if name in k.GRIDS else k.SHORT
        shift = max(0, origin - low)
        return plus(subscript, shift) if high + shift < origin + extent else origin

    def loop(self, index: str, first: Expr, last: Expr, body: Body, step: Expr = 1) -> Loop:
        """`first` is the lower end, whichever way the loop runs."""
        if self.chance(self.slips):
            first, last = self.pick((plus(first, 1), last), (first, plus(last, -1)))
            step = self.pick(step, step, -step, 2 * step) if isinstance(step, int) else step
        low = self.interval(first)[0]
        self.ranges[index] = low, max(low, self.interval(last)[1])
        self.indices.append(index)
        statements = tuple(body())
        self.indices.pop()
        descends = isinstance(step, int) and step < 0
        printed = plus(last, 1) if isinstance(last, Op) and last.op == "-" else last
        self.needs_sign |= descends or min(low, self.interval(printed)[0]) < 0
        return Loop(index, *((last, first) if descends else (first, last)), step, statements)

    def over(self, index: str, size: Expr, body: Body, margin: int = 0) -> Loop:
        origin = self.style.origin
        return self.loop(index, origin + margin, plus(size, origin - 1 - margin), body)

    def nest(self, loops: Sequence[tuple[str, Expr]], body: Body, margin: int = 0) -> list[Stmt]:
        if not loops:
            return list(body())
        return [self.over(*loops[0], lambda: self.nest(loops[1:], body, margin), margin)]

    def blend(self, *terms: Expr) -> Expr:
        """A value that depends on each term and does not grow."""
        total = reduce(lambda left, right: Op("+", left, right), terms)
        if self.whole:
            return Op("%", plus(total, self.pick(1, 3, 7)), 101)
        if len(terms) == 2 and self.chance(0.1):
            return Op("mean", *terms)
        return Op("*", self.pick(0.875, 0.9375, 1.0) / len(terms), total)

    def product(self, *factors: Expr, scaled: bool = True) -> Expr:
        """A term of a sum, small enough to be added in every iteration."""
        if self.whole:
            return Op("%", reduce(lambda left, right: Op("*", left, right), factors), 7)
        return reduce(lambda left, right: Op("*", left, right), ("alpha", *factors) if scaled else factors)

    def update(self, target: Target, op: Literal["+", "-", "*", "min", "max"], value: Expr) -> Update:
        return Update(target, op, value, self.pick(0, 0, 1, 2))

    def zero(self, target: Target) -> Assign:
        return Assign(target, 0 if self.whole else 0.0)

    def condition(self, element: At) -> Expr:
        """Rounding never decides a branch in single precision, where a reordered sum could tip it."""
        index = self.pick(*self.indices)
        by_value = Op(">", element, 48 if self.whole else 0.47)
        by_table = Op(">", self.at("x", index), 3)
        by_index = self.pick(Op(">", index, "p"), Op("==", Op("%", index, 2), 0), Op(">", "p", 0))
        self.needs_sign |= by_index == Op(">", index, "p")
        return self.pick(by_table if self.style.element == "float" else by_value, by_table, by_index)


_INTEGER: dict[str, Callable[[int, int], int]] = {
    "+": int.__add__,
    "-": int.__sub__,
    "*": int.__mul__,
    "/": lambda x, y: int(x / y),
    "min": min,
    "max": max,
}
