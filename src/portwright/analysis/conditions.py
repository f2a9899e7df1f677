"""Rules out parameter values under which a transformation would be wrong: by proof, or by a test worth making."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import islpy as isl

from portwright.analysis.poly import ONE, Poly, at_least, value_in_this_build
from portwright.analysis.relations import Relations, as_map
from portwright.analysis.spelling import Speller, joined
from portwright.analysis.trace import When
from portwright.analysis.updates import structure
from portwright.ir import tree as t

# A test that only passes for loops shorter than this is a dependence, not a guard.
_LONG_LOOP = 1 << 20
_MOST_ALTERNATIVES = 3


@dataclass
class Tests:
    """Conditions gathered for a guard, and the polynomials in them."""

    __test__ = False

    at_run_time: dict[str, t.Expr] = field(default_factory=dict)
    fixed: dict[str, t.Expr] = field(default_factory=dict)
    polys: list[Poly] = field(default_factory=list)

    def add(self, other: Tests) -> None:
        self.at_run_time |= other.at_run_time
        self.fixed |= other.fixed
        self.polys += other.polys


class Conditions:
    """`entry` gives what is known of the parameters from outside the traced statements."""

    def __init__(self, relations: Relations, speller: Speller, entry: Callable[[Relations], isl.Set]) -> None:
        self.relations = relations
        self.speller = speller
        self._entry = entry
        self._spreads_of = cache(self._spreads)
        self._known: tuple[int, isl.Set] | None = None

    def known(self) -> isl.Set:
        relations = self.relations
        if self._known is None or self._known[0] != len(relations.parameters):
            facts = relations.definitions()
            self._known = len(relations.parameters), facts.intersect(self._entry(relations))
        return self._known[1]

    def impossible(self, bad: isl.Set) -> bool:
        return bool(bad.is_empty() or bad.intersect_params(self.known()).is_empty())

    def exclude(self, bad: isl.Set, during: Iterable[When] = ()) -> Tests | None:
        """Tests that keep the parameters out of `bad`; None if they would also keep `during` from running long."""
        bad = bad.params()
        if self.impossible(bad):
            return Tests()
        whens = list(dict.fromkeys(during))
        # The outermost loop must have room to run long even if only a few of its iterations matter here.
        whens = list(dict.fromkeys([*(When(when.loops[:1]) for when in whens if when.conditions), *whens]))
        spreads = [self._spreads_of(when) for when in whens]
        known = self.known()
        usual = known.intersect(self.relations.in_this_build())
        if usual.intersect(bad).is_empty():
            tests = self._avoid(bad.intersect(known), usual, lambda p: value_in_this_build(p) is not None)
            if tests is not None:
                return Tests(fixed=tests.at_run_time)
        for options in (options for spread in spreads for options in spread):
            usual = next((both for option in options if not (both := usual.intersect(option)).is_empty()), usual)
            if usual.is_subset(bad):
                return None
        return self._avoid(bad, usual, self.speller.can_spell)

    def _spreads(self, when: When) -> list[list[isl.Set]]:
        """For each loop, the parameters under which it runs long, then shorter, then at all."""
        strided = [scope for scope in when.loops if scope.step.constant is None]
        repeats = [at_least(scope.last - scope.first, scope.step * 2) for scope in strided]
        repeats += [at_least(scope.step, ONE) for scope in strided]
        varying = When(when.loops, (*repeats, *(condition for condition in when.conditions if condition.level)))
        found = []
        for scope in when.loops:
            values = as_map(self.relations.instances(varying, [Poly.of(scope.index)]), 0).range()
            gaps = isl.Map.from_domain_and_range(values, values).deltas()
            found.append([gaps.lower_bound_val(isl.dim_type.set, 0, n).params() for n in (_LONG_LOOP, 2, 0)])
        return found

    def _avoid(self, bad: isl.Set, usual: isl.Set, usable: Callable[[Poly], bool]) -> Tests | None:
        known = self.known()
        for name, poly in self.relations.parameters.items():
            position = bad.find_dim_by_name(isl.dim_type.param, name)
            if position >= 0 and not usable(poly):
                bad = bad.project_out(isl.dim_type.param, position, 1)
        bad = bad.remove_divs().coalesce()
        real = bad.intersect(known)
        alternatives: dict[str, t.Expr] = {}
        tests = Tests()
        covered = isl.Set.empty(usual.get_space())
        for piece in bad.complement().get_basic_sets():
            wanted = usual.intersect(piece.to_set())
            if len(alternatives) == _MOST_ALTERNATIVES or wanted.is_subset(covered):
                continue
            constraints = _fewest(piece.remove_divs().get_constraints(), real)
            polys = [(self.relations.poly(c.get_aff()), c.is_equality()) for c in constraints or ()]
            if not constraints or any(poly is None for poly, _ in polys):
                continue
            covered = covered.union(_all_of(constraints))
            tests.polys += [poly for poly, _ in polys if poly is not None]
            parts = [self.speller.comparison(poly, equal=equal) for poly, equal in polys if poly is not None]
            alternatives[structure(joined("&&", parts))] = joined("&&", parts)
        if not alternatives:
            return None
        test = joined("||", list(alternatives.values()))
        tests.at_run_time[structure(test)] = test
        return tests


def _all_of(constraints: Sequence[isl.Constraint]) -> isl.Set:
    found = isl.BasicSet.from_constraint(constraints[0])
    for constraint in constraints[1:]:
        found = found.add_constraint(constraint)
    return found.to_set()


def _fewest(constraints: Sequence[isl.Constraint], bad: isl.Set) -> list[isl.Constraint] | None:
    """Enough of `constraints` to stay out of `bad`."""
    kept = list(constraints)
    if not kept or not _all_of(kept).intersect(bad).is_empty():
        return None
    for constraint in list(kept):
        rest = [other for other in kept if other is not constraint]
        if rest and _all_of(rest).intersect(bad).is_empty():
            kept = rest
    return kept
