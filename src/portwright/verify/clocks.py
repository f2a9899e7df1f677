"""Whether printed values follow the false clock of native/clock.c, which is what makes them dates or timings."""

import re
from itertools import combinations

from portwright.verify import transcript

LATER = 90061  # seconds: a day, an hour, a minute and a second
STEP, SHORT_STEP = 1370, 11  # milliseconds between two readings
_FEW_READINGS = 10
_NAMES = re.compile(rb"(?i)(mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|[ap]m")
_WRAPS = (12, 24, 28, 29, 30, 31, 60, 100)


def _reading(count: int) -> float:
    step = STEP * 10**6
    return (count * step + (count % 97 * count + step) % 97 * (step // 197)) / 1e9


_DURATIONS = [_reading(last) - _reading(first) for first, last in combinations(range(1, _FEW_READINGS + 1), 2)]


def is_false_duration(token: bytes) -> bool:
    """Whether it spells, to four decimals or more, the seconds between two early readings."""
    found = transcript.number(token)
    if not found or not 0 < found.unit <= 1e-4:
        return False
    return any(abs(found.value - duration) <= max(found.unit, 2e-6) for duration in _DURATIONS)


def moves_like_a_date(before: bytes, after: bytes) -> bool:
    """Whether a token changed as part of a date does when the clock is set `LATER`: each field by one, and a carry."""
    if _NAMES.fullmatch(before) and _NAMES.fullmatch(after):
        return True
    a, b = transcript.number(before), transcript.number(after)
    if a and b and any(abs((b.value - a.value) / scale - LATER) < 1 for scale in (1, 1e3, 1e6, 1e9)):
        return True  # counted from 1970
    ours, theirs = re.findall(rb"\d+", before), re.findall(rb"\d+", after)
    return bool(ours) and len(ours) == len(theirs) and all(map(_fields_advance, ours, theirs))


def _fields_advance(before: bytes, after: bytes) -> bool:
    """Fields may be run together, as in 20240131."""
    a, b = int(before), int(after)
    if b - a == 1:
        return True
    while a or b:
        (a, old), (b, new) = divmod(a, 100), divmod(b, 100)
        if not (0 <= new - old <= 2 or any(0 < new + wrap - old <= 2 and old <= wrap for wrap in _WRAPS)):
            return False
    return True
