"""Whether two accesses surely touch one element, when each is made by a different thread or at a different time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import lru_cache

import islpy as isl

from portwright.analysis.dependences import smallest_pair
from portwright.analysis.poly import ONE, ZERO, Atom, Poly, at_least, negate, operation
from portwright.analysis.relations import Relations, System
from portwright.analysis.subscripts import digits, stride_orders
from portwright.analysis.trace import Scope, When, common_subscripts
from portwright.audit.scenes import Scene, Site
from portwright.ir import tree as t
from portwright.ir.walk import walk

# How long a loop of unknown length is taken to be able to run. A fault must show for all such lengths.
_DIVIDED_TRIPS, _INPUT_TRIPS, _THREADS, _OTHER_TRIPS = 256, 2**20, 4, 2
_PIECEWISE = frozenset({"min", "max", "abs", "select", "/", "%", "or"})
_MOST_PIECEWISE, _LONGEST_TERM = 6, 2000
_PARSERS = frozenset({"atoi", "atol", "atoll", "strtol", "strtoul", "strtoll", "stoi", "stol"})


class Certainty(Enum):
    CERTAIN = "certain"
    CONTROL = "control"  # they are one element, if both run and nothing orders them
    INPUT = "input"  # they are one element for some values of the data


@dataclass(frozen=True)
class Question:
    """`ties` relate the two instances; the second one's terms go through `other`. Conditions that the two share
    and that are also in `reached` are taken to hold. The example gives the values of `shown` in each."""

    ties: tuple[Poly, ...]
    reached: When = field(default_factory=When)
    shown: Atom | None = None


@dataclass(frozen=True)
class Meeting:
    certainty: Certainty
    example: tuple[int, int] | None = None


@lru_cache(maxsize=8192)
def other(poly: Poly) -> Poly:
    """The same term in the second instance."""

    def twin(atom: Atom) -> Poly:
        return Poly.of(replace(atom, key=f"{atom.key}'", args=tuple(map(other, atom.args))) if atom.level else atom)

    return poly.substitute(twin)


def equal(left: Poly, right: Poly) -> Poly:
    return operation("==0", left - right)


def same(scope: Scope) -> Poly:
    return equal(Poly.of(scope.index), other(Poly.of(scope.index)))


def any_of(conditions: Sequence[Poly]) -> Poly:
    return operation("or", conditions[0], any_of(conditions[1:])) if conditions[1:] else next(iter(conditions), ZERO)


def differs(scopes: Sequence[Scope]) -> Poly:
    return any_of([negate(same(scope)) for scope in scopes])


def progress(scope: Scope) -> Poly:
    """How far the index has moved, in its own units."""
    return (Poly.of(scope.index) - scope.first) * (-1 if (scope.step.constant or 1) < 0 else 1)


def stride(scope: Scope) -> int:
    return abs(scope.step.constant or 1)


def common_loops(a: Site, b: Site) -> list[Scope]:
    pairs = zip(a.access.when.loops, b.access.when.loops, strict=False)
    return [x for x, y in pairs if x.index == y.index and x.node is not None]


def meet(scene: Scene, a: Site, b: Site, question: Question) -> Meeting | None:
    first, second = a.access.place, b.access.place
    rank = common_subscripts(first, second)
    if rank is None or ZERO in question.ties:
        return None
    pairs = list(_dimensions(a, b, rank))
    if any(_pins(x, question.ties) for x, y in pairs if x == y) or any(
        (x - y).constant for x, y in pairs if not x.level
    ):
        return None
    fixed = not any(x.level or y.level for x, y in pairs)
    if scene.subject.is_out_of_time() or _is_too_intricate(a, b):
        return Meeting(Certainty.CONTROL if all(x == y and not x.level for x, y in pairs) else Certainty.INPUT)
    try:
        return _Pair(scene, a, b, question, pairs, fixed).solve()
    except isl.Error:
        scene.region.relations.context.reset_operations()
        return Meeting(Certainty.INPUT)


def _is_too_intricate(*sites: Site) -> bool:
    """Each `min`, division or choice multiplies the cases that isl has to tell apart."""
    polys = [p for s in sites for p in (*s.access.when.polys(), *filter(None, s.access.place.subscripts))]
    if any(len(poly.key) > _LONGEST_TERM for poly in polys):
        return True
    return len({atom for poly in polys for atom in poly.parts() if atom.op in _PIECEWISE}) > _MOST_PIECEWISE


def _dimensions(a: Site, b: Site, rank: int) -> Iterator[tuple[Poly, Poly]]:
    """Equal digits of a flattened subscript give one element, whatever the strides are."""
    for x, y in zip(a.access.place.subscripts[:rank], b.access.place.subscripts[:rank], strict=True):
        if x is not None and y is not None:
            strides = next(stride_orders([x, y]), ())
            yield from zip(digits(x, strides, a.access.when), digits(y, strides, b.access.when), strict=True)


def _pins(subscript: Poly, ties: Sequence[Poly]) -> bool:
    """The common case: both have this subscript, and it follows an index that must differ."""
    varying = [(atoms, factor) for atoms, factor in subscript.coefficients().items() if atoms]
    if len(varying) != 1 or len(varying[0][0]) != 1 or not varying[0][1].constant:
        return False
    index = Poly.of(varying[0][0][0])
    return negate(equal(index, other(index))) in ties


class _Pair:
    def __init__(
        self, scene: Scene, a: Site, b: Site, question: Question, pairs: Sequence[tuple[Poly, Poly]], fixed: bool
    ) -> None:
        self.scene, self.a, self.b, self.question, self.pairs, self.fixed = scene, a, b, question, pairs, fixed
        self.relations = scene.region.relations

    def _is_exact(self, build: Callable[[System], object]) -> bool:
        system = System(self.relations)
        build(system)
        return system.exact

    def _when(self, site: Site) -> tuple[When, bool]:
        """Its instances, and whether some depend on data."""
        shared = set(self.a.access.when.conditions) & set(self.b.access.when.conditions)
        taken = shared & set(self.question.reached.conditions)
        conditions, on_data = [], False
        for condition in site.access.when.conditions:
            if self._is_exact(lambda system, c=condition: system.require(When((), (c,)))):  # type: ignore[misc]
                conditions += [condition] if condition.level or condition not in taken else []
            else:
                on_data |= condition not in taken
        around = {scope.index for scope in self.question.reached.loops}
        loops = []
        for scope in site.access.when.loops:
            vague = isinstance(scope.node, t.While) or not self._is_exact(lambda system, s=scope: system.bound(s))  # type: ignore[misc]
            assumed = vague and (scope.index in around or (self.fixed and scope.node is not None))
            in_subscripts = any(scope.index in x.parts() for pair in self.pairs for x in pair)
            loops.append(Scope(scope.index, ZERO, ONE, ONE, scope.node) if assumed and not in_subscripts else scope)
        return When(tuple(loops), tuple(conditions)), on_data

    def solve(self) -> Meeting | None:
        scene, a, b = self.scene, self.a, self.b
        (first, first_on_data), (second, second_on_data) = self._when(a), self._when(b)
        system = System(self.relations)
        system.require(first)
        system.require(When(tuple(scope.map(other) for scope in second.loops), tuple(map(other, second.conditions))))
        system.constraints += [system.test(tie) for tie in self.question.ties]
        system.constraints += [f"{system.affine(x)} = {system.affine(other(y))}" for x, y in self.pairs]
        index = self.question.shown and Poly.of(self.question.shown)
        points = system.points([index, other(index)] if index else [])
        if points.is_empty():
            return None
        lengths = [self._lengths(when, n) for when in dict.fromkeys((first, second)) for n in range(len(when.loops))]
        usual = scene.region.conditions.known().intersect(self.relations.in_this_build())
        if points.intersect_params(usual).is_empty():
            return None
        for options in lengths:
            usual = next((both for option in options if not (both := usual.intersect(option)).is_empty()), usual)
        if not (system.exact and usual.is_subset(points.params())):
            return Meeting(Certainty.CONTROL if all(x == y and not x.level for x, y in self.pairs) else Certainty.INPUT)
        # A fixed place that one side always touches races whenever the other side's code runs at all.
        unlocked = self.fixed and not any(site.locks for site in scene.sites)
        on_data = first_on_data + second_on_data > unlocked
        shapes = zip(a.access.place.shape.steps, b.access.place.shape.steps, strict=False)
        sure = a.trusted and b.trusted and all(x == y for x, y in shapes) and not scene.subject.lowered.unclear
        example = smallest_pair(points.intersect_params(usual)) if index else None
        return Meeting(Certainty.CERTAIN if sure and not on_data else Certainty.CONTROL, example)

    def _lengths(self, when: When, depth: int) -> list[isl.Set]:
        """The parameters for which this loop runs long, then shorter, then at all."""
        scope = when.loops[depth]
        trips = _OTHER_TRIPS
        if isinstance(scope.node, t.Loop) and not scope.node.id:
            trips = _THREADS
        elif scope.node in self.scene.subject.lowered.divided_loops:
            trips = _INPUT_TRIPS if _set_by_input(self.scene.function, scope.last) else _DIVIDED_TRIPS
        spread = progress(scope).substitute(lambda atom: scope.last if atom == scope.index else Poly.of(atom))
        counts = dict.fromkeys((trips, _OTHER_TRIPS, 1))
        return [_runs(self.relations, when.loops[: depth + 1], spread, (n - 1) * stride(scope)) for n in counts]


def _runs(relations: Relations, loops: tuple[Scope, ...], spread: Poly, least: int) -> isl.Set:
    return relations.instances(When(loops, (at_least(spread, Poly.of(least)),)), ()).params()


def _set_by_input(function: t.Function, bound: Poly) -> bool:
    """Whether the bound is a number parsed from text, which the user of the program may choose."""
    variables = {atom.place.root for atom in bound.parts() if atom.place}
    stores = [
        (node.var if isinstance(node, t.Declare) else getattr(node.target, "var", None), node.value)
        for node in walk(*function.body)
        if isinstance(node, t.Declare | t.Assign) and node.value
    ]
    parsed = {var for var, value in stores if any(isinstance(n, t.Call) and n.name in _PARSERS for n in walk(value))}
    return bool(variables) and variables <= parsed
