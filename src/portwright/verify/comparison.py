"""Whether two runs agree: bit for bit, or within what the original's own rounding explains."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from portwright.run.project import Result
from portwright.verify import transcript
from portwright.verify.arrays import hold_the_same
from portwright.verify.rules import Rules, rules_of
from portwright.verify.transcript import Masks, Number, shown

MULTIPLE = 8
"""A value may move by this many times the furthest that it moved when only the original's rounding changed."""
CEILING = 1e-2
"""A value that moves by more than this share of itself decides nothing..."""
NEGLIGIBLE = 1e-6
"""...unless it is rounding noise: all its movement is below this share of the largest stable value."""
FLOOR_ULPS = 16
_BINARY_LAYOUTS = (("<f8", 0), ("<f8", 4), ("<f4", 0))

Values = NDArray[np.float64]


class Answer(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Agreement:
    """`deviation` and `tolerance` are relative, and the largest among the stable values that moved."""

    answer: Answer
    detail: str = ""
    moved: int = 0
    noise: int = 0
    deviation: float = 0
    tolerance: float = 0


@dataclass
class _Moved:
    """The numbers of one text stream that differ."""

    places: list[tuple[int, int]] = field(default_factory=list)
    expected: list[Number] = field(default_factory=list)
    actual: list[Number] = field(default_factory=list)
    mismatch: str = ""


def _moved_numbers(stream: str, expected: bytes, actual: bytes, masks: Masks, *, exact: bool) -> _Moved:
    moved = _Moved()
    for row, ours, theirs in transcript.differing_lines(expected, actual):
        hidden = masks.get((stream, row), frozenset())
        left, right = transcript.tokens(ours or b""), transcript.tokens(theirs or b"")
        differing = sorted(transcript.differing_tokens(left, right) - hidden)
        pairs = [
            (transcript.number(left[k]), transcript.number(right[k])) for k in differing if len(left) == len(right)
        ]
        numbers = [(a, b) for a, b in pairs if a and b]
        if ours is None or theirs is None or len(numbers) < len(differing) or (exact and (differing or not hidden)):
            if differing and len(left) == len(right) > 12:
                ours, theirs = left[differing[0]], right[differing[0]]
            moved.mismatch = f"line {row + 1} of {stream}: the original has {shown(ours)}, the port {shown(theirs)}"
            break
        moved.places += [(row, k) for k in differing]
        moved.expected += [a for a, _ in numbers]
        moved.actual += [b for _, b in numbers]
    return moved


def sampled(places: list[tuple[int, int]], expected: bytes, sample: bytes) -> Values:
    """The sample's numbers at `places`; NaN where it has something else."""
    ours, theirs = expected.split(b"\n"), sample.split(b"\n")
    values = np.full(len(places), np.nan)
    row_in_hand, row_tokens = -1, []
    for index, (row, k) in enumerate(places):
        if row != row_in_hand:
            row_in_hand, row_tokens = row, transcript.tokens(theirs[row]) if row < len(theirs) else []
            if len(row_tokens) != len(transcript.tokens(ours[row])):
                row_tokens = []
        if row_tokens and (found := transcript.number(row_tokens[k])):
            values[index] = found.value
    return values


def stable_scale(stream: str, expected: bytes, samples: list[bytes], masks: Masks) -> float:
    """The largest real number that rounding leaves in place."""
    scale = 0.0
    others = [sample.split(b"\n") for sample in samples]
    for row, line in enumerate(expected.split(b"\n")[:20000]):
        words = transcript.tokens(line)
        for k, word in enumerate(words):
            found = transcript.number(word)
            if not found or not found.unit or abs(found.value) <= scale or k in masks.get((stream, row), ()):
                continue
            lines = (transcript.tokens(other[row]) for other in others if row < len(other))
            moved = (transcript.number(other[k]) for other in lines if len(other) == len(words))
            if all(other and abs(other.value - found.value) <= CEILING * abs(found.value) for other in moved):
                scale = abs(found.value)
    return scale


def judge_values(
    expected: Values, actual: Values, floor: Values, samples: list[Values], scale: float
) -> tuple[Agreement, int]:
    """Also gives the position of the first value that does not agree."""
    deviation, size = np.abs(actual - expected), np.abs(expected)
    movement = np.zeros_like(expected)
    for sample in samples:
        movement = np.fmax(movement, np.abs(sample - expected))
    tolerance = MULTIPLE * movement + floor
    limit = CEILING * size + floor
    stable = movement <= limit
    close = stable & (deviation <= np.minimum(tolerance, limit))
    noise = ~close & (movement > 0) & (deviation <= tolerance) & (np.fmax(movement, deviation) <= NEGLIGIBLE * scale)
    # An error that happens to be exactly zero is noise too.
    noise |= ~close & (expected == 0) & (floor > 0) & (deviation <= FLOOR_ULPS * np.finfo(float).eps * scale)
    if len(wrong := np.flatnonzero(stable & ~noise & ~(deviation <= tolerance))):
        return Agreement(Answer.DIFFERENT, f"{tolerance[wrong[0]]:.2g} is allowed"), int(wrong[0])
    if len(open_ := np.flatnonzero(~close & ~noise)):
        detail = f"rounding alone moves it by {movement[open_[0]]:.2g}, which is too much to decide"
        return Agreement(Answer.UNDECIDED, detail), int(open_[0])
    share = np.where(close & (size > 0), size, np.inf)
    worst = float(np.max(deviation / share, initial=0)), float(np.max(np.minimum(tolerance, limit) / share, initial=0))
    return Agreement(Answer.SAME, "", len(expected), int(noise.sum()), *worst), 0


def judge_by_rules(expected: Values, actual: Values, rules: Rules, real: NDArray[np.bool_]) -> tuple[Agreement, int]:
    """With the user's tolerance in place of a measured one. Only `real` values get it."""
    size, deviation = np.abs(expected), np.abs(actual - expected)
    tolerance = np.where(real, (rules.atol or 0) + (rules.rtol or 0) * size, 0)
    if len(wrong := np.flatnonzero(~(deviation <= tolerance))):
        return Agreement(Answer.DIFFERENT, f"{tolerance[wrong[0]]:.2g} is allowed"), int(wrong[0])
    share = np.where(size > 0, size, np.inf)
    worst = float(np.max(deviation / share, initial=0)), float(np.max(tolerance / share, initial=0))
    return Agreement(Answer.SAME, "", len(expected), 0, *worst), 0


def _compare_text(
    stream: str, expected: bytes, actual: bytes, masks: Masks, rounded: Iterator[bytes] | None, rules: Rules
) -> Agreement:
    moved = _moved_numbers(stream, expected, actual, masks, exact=rounded is None)
    if moved.mismatch:
        for sample in rounded or ():
            if _moved_numbers(stream, expected, sample, masks, exact=False).mismatch:
                return Agreement(Answer.UNDECIDED, f"{moved.mismatch}; rounding alone changes such text too")
        return Agreement(Answer.DIFFERENT, moved.mismatch)
    ours, theirs = (np.array([n.value for n in numbers]) for numbers in (moved.expected, moved.actual))
    # `%g` drops trailing zeros, so the finer of the two spellings tells the precision.
    units = np.array(
        [min(a.unit, b.unit) or max(a.unit, b.unit) for a, b in zip(moved.expected, moved.actual, strict=True)]
    )
    floor = np.where(units > 0, 1.001 * units + FLOOR_ULPS * np.finfo(float).eps * np.abs(ours), 0)
    texts: list[bytes] = []
    samples: list[Values] = []
    if rules.has_tolerance:
        (agreement, at), rounded = judge_by_rules(ours, theirs, rules, units > 0), None
    else:
        agreement, at = judge_values(ours, theirs, floor, samples, 0)
    while agreement.answer is not Answer.SAME and rounded and (text := next(rounded, None)) is not None:
        texts.append(text)
        samples.append(sampled(moved.places, expected, text))
        agreement, at = judge_values(ours, theirs, floor, samples, stable_scale(stream, expected, texts, masks))
    if agreement.answer is Answer.SAME:
        return agreement
    values = f"the original has {float(ours[at])!r}, the port {float(theirs[at])!r}"
    return Agreement(agreement.answer, f"line {moved.places[at][0] + 1} of {stream}: {values}; {agreement.detail}")


def _compare_binary(
    stream: str, expected: bytes, actual: bytes, rounded: Iterator[bytes] | None, rules: Rules
) -> Agreement:
    """Tries the file as doubles and as floats. Whole numbers read as tiny values, and get no tolerance."""
    if len(expected) != len(actual):
        return Agreement(Answer.DIFFERENT, f"{stream} has {len(actual)} bytes, the original's {len(expected)}")
    changed = np.flatnonzero(np.frombuffer(expected, "u1") != np.frombuffer(actual, "u1"))
    answer = Answer.DIFFERENT
    samples: list[bytes] = []
    while rounded:
        for kind, start in _BINARY_LAYOUTS:
            width = np.dtype(kind).itemsize
            count, cells = (len(expected) - start) // width, np.unique((changed - start) // width)
            if cells[0] < 0 or cells[-1] >= count:
                continue
            ours, theirs, *others = (
                np.frombuffer(data, kind, count, start)[cells].astype(float) for data in (expected, actual, *samples)
            )
            if np.all(np.fmax(np.abs(ours), np.abs(theirs)) > (1e-100 if width == 8 else 1e-30)):
                floor = FLOOR_ULPS * float(np.finfo(kind).eps) * np.abs(ours)
                if rules.has_tolerance:
                    agreement, _ = judge_by_rules(ours, theirs, rules, np.isfinite(ours))
                else:
                    agreement, _ = judge_values(ours, theirs, floor, others, float(np.median(np.abs(ours))))
                if agreement.answer is Answer.SAME:
                    return agreement
                answer = Answer.UNDECIDED if agreement.answer is Answer.UNDECIDED else answer
        if (sample := next((data for data in rounded if len(data) == len(expected)), None)) is None:
            break
        samples.append(sample)
    return Agreement(answer, f"{stream} differs from byte {changed[0]} on")


def streams_of(runs: Iterable[Result], stream: str, status: int) -> Iterator[bytes]:
    return (transcript.streams(run)[stream] or b"" for run in runs if not run.timed_out and run.status == status)


def compare(expected: Result, actual: Result, masks: Masks, rounded: Iterable[Result] | None = None) -> Agreement:
    """`rounded` has runs of the original with other rounding, and is read only as far as needed, once for each
    stream that differs. Without it, all that is not masked must be identical."""
    if actual.timed_out:
        return Agreement(Answer.UNDECIDED, f"the port {actual.describe()}")
    if actual.status != expected.status or actual.overflowed:
        return Agreement(Answer.DIFFERENT, f"the port {actual.describe()}; the original {expected.describe()}")
    found = [Agreement(Answer.SAME)]
    theirs_by_stream = transcript.streams(actual)
    for stream, ours in transcript.streams(expected).items():
        if ours == (theirs := theirs_by_stream[stream]):
            continue
        if ours is None or theirs is None:
            return Agreement(Answer.DIFFERENT, f"only the {'original' if theirs is None else 'port'} writes {stream}")
        if hold_the_same(ours, theirs, rules_of(expected)):
            continue
        samples = None if rounded is None else streams_of(rounded, stream, expected.status)
        with np.errstate(all="ignore"):
            if transcript.is_binary(ours):
                found.append(_compare_binary(stream, ours, theirs, samples, rules_of(expected)))
            else:
                found.append(_compare_text(stream, ours, theirs, masks, samples, rules_of(expected)))
    return combine(found)


def combine(agreements: Iterable[Agreement]) -> Agreement:
    """Stops at the first difference."""
    total = Agreement(Answer.SAME)
    for one in agreements:
        if one.answer is Answer.DIFFERENT:
            return one
        if total.answer is Answer.SAME:
            counts = max(total.moved, one.moved), max(total.noise, one.noise)
            worst = max(total.deviation, one.deviation), max(total.tolerance, one.tolerance)
            total = Agreement(one.answer, one.detail, *counts, *worst)
    return total
