"""Estimates over samples, each with a 95% interval. Attempts at one sample are not independent, so samples count."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_Z = 1.959964
_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


def pass_at(k: int, passed: Sequence[float]) -> float:
    """The chance that k of these attempts, drawn without replacement, hold one that passed."""
    n = len(passed)
    return 1 - math.comb(n - sum(map(bool, passed)), k) / math.comb(n, k)


def best_of(k: int, values: Sequence[float]) -> float:
    """The expected largest of k of these values, drawn without replacement."""
    ways = math.comb(len(values), k)
    return sum(math.comb(below, k - 1) / ways * value for below, value in enumerate(sorted(values)))


def proficiency(passed: Sequence[bool], on_target: Sequence[bool], distinct: int) -> float:
    if not any(passed):
        return 0
    if all(passed):
        return 1 if distinct == 1 else 0.75
    return 0.5 if all(on_target) else 0.25


def share(parts: Sequence[tuple[float, float]]) -> Estimate:
    """Wilson's interval. It is cautious for values between 0 and 1, and has a width when all are 0."""
    n, p = len(parts), sum(top for top, _ in parts) / sum(bottom for _, bottom in parts)
    middle, scale = p + _Z**2 / (2 * n), 1 + _Z**2 / n
    half = _Z * math.sqrt(max(0, p * (1 - p)) / n + _Z**2 / (4 * n * n))
    return Estimate(p, min(p, max(0, (middle - half) / scale)), max(p, min(1, (middle + half) / scale)))


def ratio(parts: Sequence[tuple[float, float]]) -> Estimate:
    """A seeded percentile bootstrap, for what has no upper bound."""
    pairs, chance = np.array(sorted(parts)), np.random.default_rng(0)
    value = float(pairs[:, 0].sum() / pairs[:, 1].sum())
    if len(parts) < 2:
        return Estimate(value)
    sums = np.array([pairs[chance.integers(len(pairs), size=len(pairs))].sum(axis=0) for _ in range(_RESAMPLES)])
    low, high = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5])
    return Estimate(value, float(low), float(high))
