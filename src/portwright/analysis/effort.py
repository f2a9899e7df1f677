"""How much work a loop holds, and how evenly it is spread. Only speed depends on these estimates."""

from typing import Literal

from portwright.analysis.guards import GuardBuilder
from portwright.analysis.poly import ONE, Poly, operation
from portwright.analysis.region import RegionAnalysis
from portwright.analysis.spelling import joined, number
from portwright.analysis.subscripts import hull
from portwright.analysis.trace import Scope, When
from portwright.ir import tree as t

_GUESSED_TRIPS = 256


def trip_count(scope: Scope) -> Poly:
    span = scope.last - scope.first
    if scope.step.constant in (1, -1):
        return span * scope.step + 1
    return operation("/", span + scope.step, scope.step)


def unevenness(region: RegionAnalysis, loop: Scope) -> Literal["", "triangular", "irregular"]:
    scopes = {scope for access in region.trace.accesses for scope in access.when.loops[1:]}
    lengths = [scope.last - scope.first for scope in scopes]
    if any(atom.kind in ("unknown", "load") and atom.level for length in lengths for atom in length.parts()):
        return "irregular"
    return "triangular" if any(loop.index in length.atoms() for length in lengths) else ""


def work(region: RegionAnalysis, loop: Scope, builder: GuardBuilder) -> t.Expr | None:
    """The product of the trip counts in the deepest nest."""
    deepest = max((access.when.loops for access in region.trace.accesses), key=len, default=()) or (loop,)
    factors: list[t.Expr] = []
    constant = 1
    for depth, scope in enumerate(deepest):
        direction = -1 if _counts_down(scope) else 1
        length, stride = (scope.last - scope.first) * direction + 1, scope.step * direction
        longest = hull(length, When(deepest[:depth]), largest=True)
        if longest is not None and stride.constant:
            longest = operation("/", longest, stride)
        if longest is not None and longest.constant is not None:
            constant *= max(longest.constant, 1)
        elif longest is not None and builder.can_evaluate_early(longest):
            trips = region.speller.integer(_without_offset(longest))
            if stride.constant is None and not stride.level and builder.can_evaluate_early(stride):
                # The step of a loop that never runs may be zero.
                trips = joined("/", [trips, region.speller.integer(operation("max", stride, ONE))])
            factors.append(trips)
        elif depth == 0:
            return None
        else:
            constant *= _GUESSED_TRIPS
    return joined("*", [*factors, number(constant)] if constant > 1 or not factors else factors)


def _counts_down(scope: Scope) -> bool:
    if scope.step.constant is not None:
        return scope.step.constant < 0
    return isinstance(scope.node, t.Loop) and scope.node.test[0] == ">"


def _without_offset(length: Poly) -> Poly:
    offset = length.terms.get((), 0)
    return length - offset if abs(offset) <= 4 and length - offset != ONE else length
