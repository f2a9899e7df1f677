"""Whether one version is faster than another, from pairs of runs made in turn."""

import math
import statistics
from collections.abc import Sequence

from portwright.porting.tuning.contest import Sample

MOST_PAIRS = 15
DECISIVE, OVERWHELMING = 1.5, 3.0
LONG_SECONDS = 1.0
"""A time this long averages out the stalls that can double a short one."""
_CHANCE = 1 / 32


def _by_chance(wins: int, pairs: int) -> float:
    """How often two equal versions would give one of them this many wins."""
    return float(sum(math.comb(pairs, k) for k in range(wins, pairs + 1)) / 2**pairs)


def verdict(pairs: Sequence[tuple[Sample, Sample]], margin: float, most: int = MOST_PAIRS) -> bool | None:
    """Whether the first of each pair is faster than the second by `margin`; None while more pairs could tell."""
    if not pairs:
        return None
    ratios = [0.0 if ours.cut else theirs.seconds / max(ours.seconds, 1e-9) for ours, theirs in pairs]
    count, least = len(ratios), min(ratios)
    if min(theirs.seconds for _, theirs in pairs) >= LONG_SECONDS:
        enough = OVERWHELMING if count == 1 else DECISIVE if count == 2 else max(margin, 1.1)
    else:
        enough = math.inf if count == 1 else OVERWHELMING if count == 2 else DECISIVE
    if least >= max(enough, margin):
        return True
    wins = sum(ratio > math.sqrt(margin) for ratio in ratios)
    if _by_chance(wins, count) <= _CHANCE and statistics.median(ratios) >= margin:
        return True
    hopeless = _by_chance(wins + most - count, most) > _CHANCE or (count > 1 and not wins)
    return False if count >= most or hopeless else None
