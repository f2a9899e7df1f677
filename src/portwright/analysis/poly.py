"""Integer values as polynomials over atoms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from math import gcd
from typing import TYPE_CHECKING, Literal

from portwright.ir import tree as t

if TYPE_CHECKING:
    from portwright.analysis.trace import Place


@dataclass(frozen=True, slots=True, order=True)
class Atom:
    """A value that is not taken apart. It is fixed once the outer `level` loops of its trace are.

    index    a loop's index
    symbol   the named constant `expr`
    load     what `place` holds; the trace never writes it
    op       `op` applied to `args`, or an inquiry about `place`
    text     `expr`, which the trace cannot change
    unknown  anything
    """

    key: str
    kind: Literal["index", "symbol", "load", "op", "text", "unknown"] = field(compare=False)
    level: int = field(default=0, compare=False)
    op: str = field(default="", compare=False)
    args: tuple[Poly, ...] = field(default=(), compare=False)
    place: Place | None = field(default=None, compare=False)
    expr: t.Expr | None = field(default=None, compare=False)
    type: t.Type = field(default=t.LONG, compare=False)

    def __hash__(self) -> int:
        return hash(self.key)

    def parts(self) -> Iterator[Atom]:
        """This atom and all that it is made of, the innermost first."""
        for poly in (*self.args, *(self.place.subscripts if self.place else ())):
            if poly is not None:
                yield from poly.parts()
        yield self


Monomial = tuple[Atom, ...]


class Poly:
    __slots__ = ("_key", "_level", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = (
            terms if all(terms.values()) else {monomial: factor for monomial, factor in terms.items() if factor}
        )
        self._key: str | None = None
        self._level: int | None = None

    @staticmethod
    def of(value: Poly | Atom | int) -> Poly:
        if isinstance(value, Poly):
            return value
        return Poly({(value,): 1} if isinstance(value, Atom) else {(): value})

    @property
    def key(self) -> str:
        if self._key is None:
            self._key = "+".join(sorted("*".join([str(c), *(a.key for a in m)]) for m, c in self.terms.items()))
        return self._key

    def __repr__(self) -> str:
        return self.key or "0"

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Poly) and self.key == other.key)

    def __add__(self, other: Poly | int) -> Poly:
        terms = dict(self.terms)
        for monomial, factor in Poly.of(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Poly(terms)

    def __neg__(self) -> Poly:
        return Poly({monomial: -factor for monomial, factor in self.terms.items()})

    def __sub__(self, other: Poly | int) -> Poly:
        return self + -other

    def __mul__(self, other: Poly | int) -> Poly:
        terms: dict[Monomial, int] = {}
        for right, b in Poly.of(other).terms.items():
            for left, a in self.terms.items():
                monomial = tuple(sorted(left + right)) if left and right else left + right
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Poly(terms)

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def level(self) -> int:
        if self._level is None:
            self._level = max([atom.level for monomial in self.terms for atom in monomial], default=0)
        return self._level

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def atom(self) -> Atom | None:
        """The atom that is this whole polynomial, if there is one."""
        match list(self.terms.items()):
            case [((only,), 1)]:
                return only
        return None

    def atoms(self) -> Iterable[Atom]:
        return dict.fromkeys(atom for monomial in self.terms for atom in monomial)

    def parts(self) -> Iterator[Atom]:
        for atom in self.atoms():
            yield from atom.parts()

    def substitute(self, value_of: Callable[[Atom], Poly]) -> Poly:
        terms: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            product = value_of(monomial[0]) if monomial else ONE
            for atom in monomial[1:]:
                product *= value_of(atom)
            for part, scale in product.terms.items():
                terms[part] = terms.get(part, 0) + factor * scale
        return Poly(terms)

    def coefficients(self) -> dict[Monomial, Poly]:
        """For each product of varying atoms, the unvarying polynomial that multiplies it."""
        found: dict[Monomial, Poly] = {}
        for monomial, factor in self.terms.items():
            varying = tuple(atom for atom in monomial if atom.level)
            fixed = Poly({tuple(atom for atom in monomial if not atom.level): factor})
            found[varying] = found.get(varying, ZERO) + fixed
        return found

    def primitive(self) -> Poly:
        """Divided by the common factor of its terms, with the leading term positive."""
        common = gcd(*self.terms.values()) * (1 if self.terms[self._leading()] > 0 else -1)
        return Poly({monomial: factor // common for monomial, factor in self.terms.items()})

    def divide(self, divisor: Poly) -> tuple[Poly, Poly]:
        """Quotient and remainder, with `self == quotient * divisor + remainder`."""
        lead = divisor._leading()
        quotient, remainder, rest = ZERO, ZERO, self
        while rest.terms:
            monomial = rest._leading()
            factor = rest.terms[monomial]
            others = _without(monomial, lead)
            if others is None or factor % divisor.terms[lead]:
                term = Poly({monomial: factor})
                remainder, rest = remainder + term, rest - term
            else:
                term = Poly({others: factor // divisor.terms[lead]})
                quotient, rest = quotient + term, rest - term * divisor
        return quotient, remainder

    def _leading(self) -> Monomial:
        return max(self.terms, key=lambda monomial: (len(monomial), monomial))


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    rest = list(monomial)
    for atom in factors:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


ZERO = Poly({})
ONE = Poly.of(1)

_FOLDS: dict[str, Callable[..., int]] = {
    ">=0": lambda a: int(a >= 0),
    "==0": lambda a: int(a == 0),
    "and": lambda a, b: int(bool(a and b)),
    "or": lambda a, b: int(bool(a or b)),
    "min": min,
    "max": max,
    "abs": abs,
    "/": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "%": lambda a, b: abs(a) % abs(b) * (1 if a >= 0 else -1),
    "^": lambda a, b: a ^ b,
    "floordiv": lambda a, b: a // b,
    "select": lambda c, a, b: a if c else b,
}
TESTS = frozenset({">=0", "==0", "and", "or"})


def operation(op: str, *args: Poly, type: t.Type = t.LONG) -> Poly:
    """`op` of `args`, folded where they are constant. The `TESTS` give 0 or 1."""
    values = [arg.constant for arg in args]
    if op in _FOLDS and None not in values and not (op in ("/", "%", "floordiv") and values[1] == 0):
        return Poly.of(_FOLDS[op](*values))
    if op in ("/", "floordiv") and values[1] == 1:
        return args[0]
    key = f"{op}({','.join(arg.key for arg in args)})"
    return Poly.of(Atom(key, "op", max(arg.level for arg in args), op, args, type=type))


def at_least(left: Poly, right: Poly) -> Poly:
    return operation(">=0", left - right)


def negate(condition: Poly) -> Poly:
    atom = condition.atom
    if atom and atom.op == ">=0":
        return operation(">=0", -atom.args[0] - 1)
    return operation("==0", condition)


def value_in_this_build(poly: Poly) -> int | None:
    """The value when every atom is made of named constants."""

    def settle(atom: Atom) -> Poly:
        if isinstance(atom.expr, t.Symbol):
            return Poly.of(atom.expr.value)
        if atom.args and atom.place is None:
            return operation(atom.op, *(arg.substitute(settle) for arg in atom.args))
        return Poly.of(atom)

    return poly.substitute(settle).constant
