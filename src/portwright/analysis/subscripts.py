"""Makes the subscripts of one array affine: `a[i*ld + j]` becomes `a[i][j]` where `j` stays inside a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

import islpy as isl

from portwright.analysis.conditions import Conditions, Tests
from portwright.analysis.poly import ONE, ZERO, Poly, at_least, negate, operation, value_in_this_build
from portwright.analysis.relations import System, extremes, union
from portwright.analysis.trace import Access, Place, Step, Sub, When

_MOST_STRIDES = 4


@dataclass(frozen=True)
class Reshaped:
    """The accesses again, such that they overlap only where their subscripts agree, if `tests` hold."""

    accesses: tuple[Access, ...]
    tests: Tests


def reshape(accesses: Sequence[Access], conditions: Conditions) -> Reshaped:
    """`accesses` have one base. A subscript that cannot be recovered is left as it is."""
    tests = Tests()
    result = _join_quotients(_keep_in_rows(list(accesses), conditions, tests))
    for position in reversed(range(max(len(access.place.steps) for access in result))):
        for prefix in dict.fromkeys(a.place.shape.prefix(position) for a in result if _sub_at(a, position)):
            members = [a for a in result if a.place.shape.prefix(position) == prefix and _sub_at(a, position)]
            split = _split_dimension(members, position, conditions)
            if split is not None:
                tests.add(split[1])
                result = [_with_steps(a, position, split[0][a]) if a in split[0] else a for a in result]
    return Reshaped(tuple(result), tests)


def _sub_at(access: Access, position: int) -> Sub | None:
    step = access.place.steps[position] if position < len(access.place.steps) else None
    return step if isinstance(step, Sub) else None


def _with_steps(access: Access, position: int, steps: Sequence[Step]) -> Access:
    old = access.place.steps
    return replace(access, place=Place(access.place.root, (*old[:position], *steps, *old[position + 1 :])))


def _keep_in_rows(accesses: list[Access], conditions: Conditions, tests: Tests) -> list[Access]:
    """An offset from an element is a subscript of that row only if it cannot leave the row."""
    result = []
    for access in accesses:
        for position, step in enumerate(access.place.steps):
            if not (isinstance(step, Sub) and step.within and step.value is not None):
                continue
            row = access.place.prefix(position)
            if not row.level and all(other.place.prefix(position) == row for other in accesses):
                continue
            inside = operation("and", at_least(step.value, step.within[0]), at_least(step.within[1], step.value))
            system = System(conditions.relations)
            system.require(access.when)
            system.constraints.append(system.test(negate(inside)))
            found = conditions.exclude(system.points(()), [access.when])
            if found is None:
                access = replace(access, place=access.place.prefix(position).anywhere(), must=False)
                break
            tests.add(found)
        result.append(access)
    return result


def _join_quotients(accesses: list[Access]) -> list[Access]:
    """`a[k / m][k % m]` is one element for each `k`. That helps only if every access is written in this way."""
    for position in range(len(accesses[0].place.steps) - 1):
        pairs = [_divided(_sub_at(a, position), _sub_at(a, position + 1)) for a in accesses]
        found = [pair for pair in pairs if pair is not None]
        if len(found) == len(accesses) and len({pair[1:] for pair in found}) == 1:
            return [
                _with_steps(_with_steps(access, position, [Sub(pair[0])]), position + 1, [Sub(ZERO)])
                for access, pair in zip(accesses, found, strict=True)
            ]
    return accesses


def _divided(outer: Sub | None, inner: Sub | None) -> tuple[Poly, Poly, str] | None:
    """The dividend, the fixed divisor and the outer operator, if these are a quotient and its remainder."""
    first, second = (sub.value.atom if sub and sub.value is not None else None for sub in (outer, inner))
    if not (first and second and {first.op, second.op} == {"/", "%"} and first.args == second.args):
        return None
    whole, divisor = first.args
    return None if divisor.level or divisor.constant is not None else (whole, divisor, first.op)


def stride_orders(polys: Sequence[Poly]) -> Iterator[tuple[Poly, ...]]:
    """The symbolic factors of varying terms, largest first. Where the text does not say, each possible order."""
    outermost: dict[Poly, int] = {}
    for poly in polys:
        for varying, factor in poly.coefficients().items():
            if varying and factor.constant is None:
                stride = factor.primitive()
                outermost[stride] = min(outermost.get(stride, 99), *(atom.level for atom in varying))
    strides = sorted(outermost, key=lambda stride: (-stride.degree, outermost[stride]))
    if 0 < len(strides) <= _MOST_STRIDES:
        for order in permutations(strides):
            if all(larger.degree >= smaller.degree or len(order) == 2 for larger, smaller in pairwise(order)):
                yield order


def digits(poly: Poly, strides: Sequence[Poly], when: When, origin: int = 0) -> list[Poly]:
    """`d` such that `poly == d[0]*strides[0] + d[1]*strides[1] + ... + d[-1]`."""
    found = []
    for stride in strides:
        quotient, poly = poly.divide(stride)
        # `n - 1` divides as 1 row and -1 columns, but means the last column of the same row.
        highest = hull(poly, when, largest=True)
        if highest is not None and highest.constant is not None and highest.constant < origin:
            quotient, poly = quotient - 1, poly + stride
        found.append(quotient)
    return [*found, poly]


def hull(poly: Poly, when: When, *, largest: bool) -> Poly | None:
    """A bound on `poly`, from the ends of the loops alone; fixed factors are taken to be positive."""
    for scope in reversed(when.loops):
        factor = poly.coefficients().get((scope.index,), ZERO)
        if factor != ZERO:
            rising = (next(iter(factor.terms.values())) if factor.constant is None else factor.constant) > 0
            forward = (value_in_this_build(scope.step) or 1) > 0
            end = scope.last if (rising == forward) == largest else scope.first
            poly += factor * (end - Poly.of(scope.index))
    return None if poly.level else poly


def _split_dimension(
    accesses: Sequence[Access], position: int, conditions: Conditions
) -> tuple[dict[Access, list[Sub]], Tests] | None:
    values = {a: sub.value for a in accesses if (sub := _sub_at(a, position)) and sub.value is not None}
    best = None
    for strides in stride_orders(list(values.values())):
        tried = []
        for origin in (0, 1):
            split = {access: digits(value, strides, access.when, origin) for access, value in values.items()}
            if split in tried:
                continue
            tried.append(split)
            tests = _rows_hold(split, strides, conditions)
            if tests is None or (best is not None and tests.at_run_time):
                continue
            every = [Sub(None)] * (len(strides) + 1)
            best = {a: [Sub(d) for d in split[a]] if a in split else every for a in accesses}, tests
            if not tests.at_run_time:
                return best
    return best


def _rows_hold(split: dict[Access, list[Poly]], strides: Sequence[Poly], conditions: Conditions) -> Tests | None:
    """Equal sums have equal digits when no digit spreads as wide as the stride above it."""
    relations, tests = conditions.relations, Tests()
    whens = [access.when for access in split]
    for level, (outer, inner) in enumerate(zip(strides, [*strides[1:], ONE], strict=True), start=1):
        distinct = dict.fromkeys((access.when, found[level]) for access, found in split.items())
        values = union(relations.instances(when, [digit]) for when, digit in distinct)
        width, rest = outer.divide(inner)
        if rest == ZERO:
            system = System(relations)
            limit = system.affine(width)
            wide = f"[{', '.join(system.parameters)}] -> {{ [gap] : gap >= {limit} }}"
            gaps = isl.Map.from_domain_and_range(values, values).deltas()
            bad = gaps.intersect(isl.Set(wide, relations.context))
        else:
            low, high = (extremes(relations, values, largest=largest) for largest in (False, True))
            if not (low and high and len(low) == len(high) == 1):
                return None
            bad = relations.holds(at_least((high[0] - low[0] + 1) * inner, outer + 1)).intersect(values.params())
        found = conditions.exclude(bad, whens)
        if found is None:
            return None
        tests.add(found)
    return tests
