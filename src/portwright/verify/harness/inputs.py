"""The cases for one function: a value for each integer it is given, and how far each array must then reach."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import prod

from portwright.analysis.poly import TESTS, Atom, Poly
from portwright.analysis.trace import Access, Anywhere, Scope, Sub, Through
from portwright.ir import tree as t
from portwright.verify.harness.needs import ELEMENT, SIZE, Content, Needs, Path, Role, input_path, path_of

Bounds = tuple[int, int]

CHECKED_SIZES = (0, 1, 2, 3, 7, 16, 31, 32, 33, 63, 65, 129, 257)
LONGEST_ROW = 4  # entries in a row of a sparse matrix, as in main.c
_UNEVEN = ((5, 3), (33, 17), (8, 29))  # a size, and how much each further size differs
_OVERLAPPED_SIZE = 19
_CHECKED_ELEMENTS, _CHECKED_WORK = 400_000, 20_000_000
_TIMED_ELEMENTS, _TIMED_WORK = 4_000_000, 150_000_000
_MOST_ROOM = 1_000_000


@dataclass(frozen=True)
class Inputs:
    """One case. `variant` picks flags, signs and index patterns; `overlap` is the driver's alias variant, from 1."""

    size: int
    variant: int
    values: Mapping[Path, int]
    overlap: int = 0
    reach: Mapping[Path, Bounds] = field(default_factory=dict)
    work: int = 0

    def value(self, path: Path) -> int:
        """For an integer that the trace says nothing about, the size is a safe guess."""
        return self.values.get(path, self.size)

    def bounds(self, path: Path, lower: int = 0) -> Bounds:
        """The subscripts to provide at `path`, which ends in `ELEMENT`; `lower` is the first in any case."""
        first, last = self.reach.get(path, (lower, lower + self.size))
        return min(first, lower), max(last, lower - 1)

    @property
    def elements(self) -> int:
        lengths = {path: max(1, last - min(first, 0) + 1) for path, (first, last) in self.reach.items()}
        leaves = [path for path in lengths if not any(o != path and o[: len(path)] == path for o in lengths)]
        return sum(prod(lengths.get(path[: end + 1], 1) for end in range(len(path))) for path in leaves)


def checked_inputs(needs: Needs, fixed: Mapping[Path, int], overlaps: int) -> list[Inputs]:
    """`fixed` are the integers that the harness cannot set, such as initialised globals."""
    found = [sized_inputs(needs, fixed, size, variant) for variant, size in enumerate(CHECKED_SIZES)]
    found += [sized_inputs(needs, fixed, size, variant, spread) for variant, (size, spread) in enumerate(_UNEVEN)]
    if needs.tested or needs.settings:
        found += [sized_inputs(needs, fixed, 9, variant) for variant in range(13, 13 + max(8, needs.settings))]
    cheap = [each for each in found if each.elements <= _CHECKED_ELEMENTS and each.work <= _CHECKED_WORK]
    if len({each.work for each in found}) == 1 and len({each.elements for each in found}) == 1:
        cheap = cheap[4:8] or found[4:5]  # its sizes are constants
    cheap = cheap or [found[0], found[1], found[4]]
    base = sized_inputs(needs, fixed, _OVERLAPPED_SIZE, 0)
    if base.elements <= _TIMED_ELEMENTS:
        cheap += [replace(base, overlap=number, reach=_widened(base.reach)) for number in range(1, overlaps + 1)]
    return cheap


def timed_inputs(needs: Needs, fixed: Mapping[Path, int]) -> list[Inputs]:
    """Largest first: the function may have limits that only a run shows."""
    found: list[Inputs] = []
    size = 24
    while size < _TIMED_ELEMENTS:
        each = sized_inputs(needs, fixed, size, 0)
        if found and (each.elements > _TIMED_ELEMENTS or each.work > _TIMED_WORK):
            break
        if not found or each.work > found[-1].work:
            found.append(each)
        size = size * 5 // 4
    return found[::-3]


def _widened(reach: Mapping[Path, Bounds]) -> dict[Path, Bounds]:
    """Room for any array to stand in for any other of its depth, also shifted by one element."""
    widened = dict(reach)
    for path, bounds in reach.items():
        if bounds[1] > 0:  # not a pointer to one object
            peers = [each for other, each in reach.items() if other[-3:].count(ELEMENT) == path[-3:].count(ELEMENT)]
            widened[path] = min(0, *(low for low, _ in peers)) - 1, max(high for _, high in peers) + 1
    return widened


def sized_inputs(needs: Needs, fixed: Mapping[Path, int], size: int, variant: int, spread: int = 0) -> Inputs:
    sizes = [path for path, role in needs.roles.items() if role is Role.SIZE and path[-1] != SIZE]
    largest = size + spread * min(2, max(0, len(sizes) - 1))
    values = {}
    for rank, (path, role) in enumerate(needs.roles.items()):
        if role is Role.SIZE:
            values[path] = (
                size + spread * ((sizes.index(path) + variant) % min(3, len(sizes))) if path in sizes else size
            )
        elif role is Role.LEADING:
            values[path] = max(1, largest + variant % 3)
        elif role is Role.STEP:
            values[path] = 2 if variant % 4 == 3 else 1
        elif role is Role.START:
            values[path] = int(variant % 4 == 2)
        else:
            choices = [*needs.tested.get(path, ()), 1, 0, max(needs.tested.get(path) or [1]) + 1]
            values[path] = choices[(variant + variant // 2 * rank) % len(choices)] if variant else choices[-1]
    inputs = _measured(needs, Inputs(size, variant, {**values, **fixed}))
    # A vector that gives a loop its bound may also be read past that bound.
    grown = {path: inputs.bounds((*path[:-1], ELEMENT))[1] + 1 for path in values if path[-1] == SIZE}
    larger = {
        path: length
        for path, length in grown.items()
        if length > values[path] and (*path[:-1], ELEMENT) in inputs.reach
    }
    return _measured(needs, replace(inputs, values={**inputs.values, **larger})) if larger else inputs


def _measured(needs: Needs, inputs: Inputs) -> Inputs:
    reach: dict[Path, Bounds] = {}
    work = 0
    for access in needs.trace.accesses:
        estimate = _Estimate(needs, inputs)
        trips = [estimate.enter(scope) for scope in access.when.loops]
        work = max(work, prod(trips))
        if access.place.steps and not needs.trace.is_local(access.place):
            for path, bounds in estimate.subscripts(access):
                bounds = bounds if all(trips) else (0, -1)
                reach[path] = _hull(reach.get(path, bounds), bounds)
    return replace(inputs, reach=reach, work=work)


def _hull(one: Bounds, other: Bounds) -> Bounds:
    return min(one[0], other[0]), max(one[1], other[1])


class _Estimate:
    """Interval arithmetic for one access. It errs on the wide side, and a run under a sanitizer has the last word."""

    def __init__(self, needs: Needs, inputs: Inputs) -> None:
        self._needs = needs
        self._inputs = inputs
        self._known: dict[Atom, Bounds] = {}
        self._guessed: set[Atom] = set()

    def enter(self, scope: Scope) -> int:
        """Returns the most trips that the loop makes."""
        first, last, step = self.bounds(scope.first), self.bounds(scope.last), self.bounds(scope.step)
        low, high = (last[0], first[1]) if step[1] < 0 else (first[0], last[1])
        self._known[scope.index] = low, max(low, high)
        if self._is_guess(scope.first) or self._is_guess(scope.last):
            self._guessed.add(scope.index)
        paths = (input_path(atom) for atom in scope.first.atoms())
        if high >= low and any(path and self._needs.contents.get(path) is Content.OFFSETS for path in paths):
            return LONGEST_ROW
        width = self.bounds(scope.last - scope.first)
        span = min(high - low, max(abs(width[0]), abs(width[1])))
        return max(0, span // max(1, min(abs(step[0]), abs(step[1]))) + 1)

    def subscripts(self, access: Access) -> Iterator[tuple[Path, Bounds]]:
        place, size = access.place, self._inputs.size
        several = len(place.subscripts) > 1
        room = min((size + 2) ** 2, _MOST_ROOM) + 2 * LONGEST_ROW * size
        for end, step in enumerate(place.steps, 1):
            path = path_of(place.prefix(end))
            if isinstance(step, Sub):
                bounds = self.bounds(step.value) if step.value is not None else (0, size)
                guessed = step.value is None or self._is_guess(step.value)
                yield path, _hull(bounds, (0, size + 1 if several else room)) if guessed else bounds
            elif isinstance(step, Anywhere):
                yield (*path, ELEMENT), (0, size + 1 if several else room)
            elif isinstance(step, Through) and step.view and several:  # a flat buffer that is cast to rows
                yield (*path, ELEMENT), (0, (size + 3) ** len(place.subscripts))

    def _is_guess(self, poly: Poly) -> bool:
        return any(atom in self._guessed for atom in poly.parts())

    def bounds(self, poly: Poly) -> Bounds:
        low = high = 0
        for monomial, factor in poly.terms.items():
            term = factor, factor
            for atom in monomial:
                corners = [a * b for a in term for b in self._atom(atom)]
                term = min(corners), max(corners)
            low, high = low + term[0], high + term[1]
        return low, high

    def _atom(self, atom: Atom) -> Bounds:
        if atom not in self._known:
            found = self._evaluate(atom)
            if found is None:
                self._guessed.add(atom)
            self._known[atom] = found or (0, self._inputs.size)
        return self._known[atom]

    def _evaluate(self, atom: Atom) -> Bounds | None:
        size = self._inputs.size
        if isinstance(atom.expr, t.Symbol):
            return atom.expr.value, atom.expr.value
        if (path := input_path(atom)) is not None:
            match self._needs.contents.get(path):
                case None:
                    return self._inputs.value(path), self._inputs.value(path)
                case Content.OFFSETS:
                    return 0, LONGEST_ROW * (size + 2)
                case Content.COUNTS:
                    return 0, LONGEST_ROW
            return 0, max(1, size)
        if atom.op in TESTS:
            return 0, 1
        if atom.op == "lbound":
            return 1, 1
        return _apply(atom.op, [self.bounds(argument) for argument in atom.args]) if atom.args else None


def _apply(op: str, args: list[Bounds]) -> Bounds | None:
    match op, args:
        case "min", _:
            return min(low for low, _ in args), min(high for _, high in args)
        case "max", _:
            return max(low for low, _ in args), max(high for _, high in args)
        case "select", [_, then, otherwise]:
            return _hull(then, otherwise)
        case "abs", [(low, high)]:
            return max(low, -high, 0), max(-low, high)
        case (("/" | "floordiv"), [(low, high), (least, most)]) if least > 0:
            return min(low // least, low // most), max(high // least, high // most)
        case "%", [(low, high), (_, most)] if most > 0:
            return 0 if low >= 0 else 1 - most, min(max(high, -low), most - 1)
        case _, [only]:  # a conversion
            return only
    return None
