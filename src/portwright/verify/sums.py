"""Compares the sums of a port's kernels with the original's, one by one.

Each run goes on with the original's value after each sum, so both sides compute every sum from the same numbers, and
only its own rounding has to be allowed for. A record is pairs of doubles: a place, negative for floats, and a value.
"""

from collections.abc import Iterable

import numpy as np

from portwright.verify.comparison import CEILING, FLOOR_ULPS, MULTIPLE, Agreement, Answer, Values

_NEIGHBOURS = 8


def _read(record: bytes) -> tuple[Values, Values]:
    pairs = np.frombuffer(record, "<f8", len(record) // 16 * 2).reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]


def _nearby_largest(places: Values, sizes: Values) -> Values:
    """For each sum, the largest size among the visits to its place just before and after."""
    largest = np.zeros_like(sizes)
    for place in np.unique(places):
        own = np.pad(np.nan_to_num(sizes[places == place], nan=0, posinf=0), _NEIGHBOURS)
        largest[places == place] = np.lib.stride_tricks.sliding_window_view(own, 2 * _NEIGHBOURS + 1).max(axis=1)
    return largest


@np.errstate(all="ignore")
def compare_sums(expected: bytes, actual: bytes, shaken: Iterable[bytes]) -> Agreement:
    """`shaken` has records of the original with its additions rounded at random, and is read only as needed."""
    (places, ours), (other_places, theirs) = _read(expected), _read(actual)
    if not np.array_equal(places, other_places):
        return Agreement(Answer.DIFFERENT, "the port computes its sums in another sequence than the original")
    moved = ~((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)))
    deviation, scale = np.abs(theirs - ours), _nearby_largest(places, np.abs(ours))
    epsilon = np.where(places < 0, np.finfo("f4").eps, np.finfo("f8").eps)
    floor, movement, samples = FLOOR_ULPS * epsilon * scale, np.zeros_like(ours), iter(shaken)
    while len(wrong := np.flatnonzero(moved & ~(deviation <= MULTIPLE * movement + floor))):
        if (sample := next(samples, None)) is None:
            at = wrong[0]
            values = f"the original has {float(ours[at])!r}, the port {float(theirs[at])!r}"
            return Agreement(Answer.DIFFERENT, f"sum {at + 1} of the run: {values}; rounding does not explain that")
        if np.array_equal(_read(sample)[0], places):
            movement = np.fmax(movement, _nearby_largest(places, np.abs(_read(sample)[1] - ours)))
    share = np.where(moved & (scale > 0), deviation / scale, 0)
    if len(lost := np.flatnonzero(share > CEILING)) == moved.sum() > 0:
        return Agreement(Answer.UNDECIDED, f"rounding alone changes sum {lost[0] + 1} of the run too much to decide")
    return Agreement(Answer.SAME, moved=int(moved.sum()), deviation=float(np.max(share[share <= CEILING], initial=0)))
