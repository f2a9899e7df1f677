"""Whether numbers that differ are explained by the original's own rounding, or allowed by the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from portwright.verify.comparison import MULTIPLE, Agreement, Answer, Values, judge_by_rules, judge_values
from portwright.verify.rules import Rules

_FAR = 1000
"""A value this many times further off than rounding ever moved it is wrong, whatever further samples would say."""
_FEWEST_SAMPLES = 3

Sample = tuple[Values, float]
"""The original's values under other rounding, and its largest value that rounding leaves in place."""


@dataclass(frozen=True)
class Moved:
    """Values that differ. `floor` is allowed in any case; only the `real` ones get the user's tolerance."""

    expected: Values
    actual: Values
    floor: Values
    real: NDArray[np.bool_]


def judge_moved(moved: Moved, families: Sequence[Iterable[Sample]], rules: Rules) -> tuple[Agreement, int]:
    """Also gives the position of the first value that does not agree. Each family of samples changes the rounding in
    its own way, and is read only as far as needed."""
    finite = np.isfinite(moved.expected) & np.isfinite(moved.actual)
    expected, actual = np.where(finite, moved.expected, 0), np.where(finite, moved.actual, np.inf)
    floor = np.where(finite, moved.floor, 0)
    if rules.has_tolerance:
        return judge_by_rules(expected, actual, rules, moved.real)
    best = judge_values(expected, actual, floor, [], 0)
    deviation = np.abs(actual - expected)
    for family in families if best[0].answer is not Answer.SAME else ():
        found, movement, samples = best, np.zeros_like(expected), []
        for values, scale in family:
            samples.append(np.where(finite, values, np.nan))
            found = judge_values(expected, actual, floor, samples, scale)
            if found[0].answer is Answer.SAME:
                return found
            movement = np.fmax(movement, np.abs(samples[-1] - expected))
            far = np.flatnonzero(deviation > _FAR * (MULTIPLE * movement + floor + 1e-9 * np.abs(expected)))
            if len(far) and len(samples) >= _FEWEST_SAMPLES:
                allowed = MULTIPLE * movement[far[0]] + floor[far[0]]
                return Agreement(Answer.DIFFERENT, f"rounding explains {allowed:.2g}"), int(far[0])
        if best[0].answer is Answer.DIFFERENT:
            best = found
    return best
