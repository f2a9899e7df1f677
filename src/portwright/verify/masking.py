"""Finds the timings and dates in a program's output, or the reason why its results vary from run to run."""

import math
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from portwright.run import cache
from portwright.run.project import Project, Result
from portwright.verify import transcript
from portwright.verify.arrays import hold_the_same
from portwright.verify.clocks import LATER, SHORT_STEP, STEP, is_false_duration, moves_like_a_date
from portwright.verify.executable import Run, project_key
from portwright.verify.rules import rules_of
from portwright.verify.transcript import Masks, Place, shown

CLOCK_LOG = "PW_CLOCK_LOG"
_EVERY_FIELD_BACK = ((400 * 24 + 7) * 60 + 27) * 60 + 29
_MOST_TIMINGS_ON_TRUST = 40

TIME_WORDS = re.compile(
    rb"(?i)tim(e|ing)(?!s\b| ?step)|elapsed|\bwall|\bcpu|\b(m|u|n|milli|micro)?(s|secs?|seconds?)\b(?! *[=:])"
    rb"|flop|ops?/|b/s|\bdate|\btook\b|bandwidth|throughput"
)
_CALENDAR = re.compile(rb"\d\d?:\d\d|\d{4}[-/]\d\d?[-/]\d|\d[-/.]\d\d?[-/.](19|20)\d\d|\b(19|20)\d\d[01]\d[0-3]\d")
_DATE = re.compile(_CALENDAR.pattern + rb"|\b1\d{9}\b")
_ADDRESS = re.compile(rb"(?i)0x[57f][0-9a-f]{11}")
_PROCESS = re.compile(rb"(?i)(?:\bpid|process id)\W*(\d+)\b")
_SEEDING = re.compile(rb"(?i)\b(srand(om|48)?|random_seed|random_init|mt19937\w*|default_random_engine)\b")
_RANDOMNESS = re.compile(rb"(?i)random_device|/dev/u?random|getrandom|arc4random|getpid|random_number|rdtsc")
_THREADS = re.compile(rb"pthread_create|std::(j?thread|async)|(?i:(pragma|[!c*]\$) *omp\b)")

Differences = dict[Place, frozenset[int]]


@dataclass(frozen=True)
class Masking:
    """`lines` shows what was masked. With a `cause`, the results themselves vary, and nothing can be compared."""

    masks: Masks = field(default_factory=dict)
    lines: tuple[str, ...] = ()
    cause: str = ""
    remedy: str = ""


def false_clock(project: Project, *, later: int = 0, step: int = STEP) -> dict[str, str]:
    """The setting for native/clock.c. Each field of its date differs from that of the original's first run."""
    now = cache.cached(project_key(project, "now"), lambda: int(time.time()))
    return {"PW_CLOCK": f"{now - _EVERY_FIELD_BACK + later} {step}"}


def differences_between(left: Result, right: Result, closeness: float = 0) -> Differences | None:
    """None if the runs differ in more than tokens."""
    if left.status != right.status or right.timed_out:
        return None
    found: Differences = {}
    others = transcript.streams(right)
    for stream, ours in transcript.streams(left).items():
        if ours == (theirs := others[stream]):
            continue
        if ours and theirs and hold_the_same(ours, theirs, rules_of(left)):
            continue
        if ours is None or theirs is None or transcript.is_binary(ours):
            return None
        for row, a, b in transcript.differing_lines(ours, theirs):
            if a is None or b is None:
                return None
            first, second = transcript.tokens(a), transcript.tokens(b)
            positions = transcript.differing_tokens(first, second)
            if closeness and len(first) == len(second):
                positions = frozenset(k for k in positions if not _close(first[k], second[k], closeness))
            if positions:
                found[stream, row] = positions
    return found


def _close(left: bytes, right: bytes, closeness: float) -> bool:
    a, b = transcript.number(left), transcript.number(right)
    return bool(a and b and a.unit and math.isclose(a.value, b.value, rel_tol=closeness, abs_tol=1.001 * a.unit))


def _lines(result: Result, places: Iterable[Place]) -> dict[Place, bytes]:
    wanted = list(places)
    split = {s: (data or b"").split(b"\n") for s, data in transcript.streams(result).items() if s in dict(wanted)}
    return {(stream, row): split[stream][row] for stream, row in wanted}


def _masking(first: Result, differences: Differences) -> Masking:
    masks = dict(differences)
    lines = _lines(first, differences)
    for place, line in lines.items():
        # A field of a date may coincide in two runs, so the fields beside a masked one are masked too.
        words = transcript.tokens(line)
        for k in differences[place] if _DATE.search(line) else ():
            for step in (-2, 2):
                near = k + step
                while 0 <= near < len(words) and words[near - step // 2] in (b":", b"/"):
                    masks[place] |= {near}
                    near += step
    return Masking(masks, tuple(map(shown, lines.values())))


def obvious_masks(project: Project, first: Result, clocked: Run) -> Masking | None:
    """The masks, if the false clock changed nothing but into the very durations that it hands out."""
    differences = differences_between(first, clocked.result)
    if differences is None or len(differences) > _MOST_TIMINGS_ON_TRUST:
        return None
    if differences and (not clocked.exchanged[CLOCK_LOG] or _mentions(project, _SEEDING)):
        return None
    if _unexplained(first, clocked.result, lambda _line, _before, after: is_false_duration(after)) != []:
        return None
    return _masking(first, differences)


def _mentions(project: Project, pattern: re.Pattern[bytes]) -> str:
    """The first place in the sources where `pattern` occurs."""
    for name, data in project.files.items():
        if match := pattern.search(data):
            line = data.count(b"\n", 0, match.start()) + 1
            return f"{match[0].decode(errors='replace')} at {name}:{line}"
    return ""


def _example(left: Result, right: Result, places: Iterable[Place] | None) -> str:
    if place := next(iter(places or ()), None):
        return f"{shown(_lines(left, [place])[place])} became {shown(_lines(right, [place])[place])}"
    return "the length of its output, a binary file or its exit status changed"


def _is_process_detail(line: bytes, before: bytes, _after: bytes) -> bool:
    return bool(_ADDRESS.fullmatch(before)) or before in _PROCESS.findall(line)


def _is_date(line: bytes, before: bytes, after: bytes) -> bool:
    """It must look like a date and move like one: a result that only looks like one is not masked."""
    return bool(_DATE.search(line) or len(before) >= 10) and moves_like_a_date(before, after)


def _unexplained(
    left: Result, right: Result, explains: Callable[[bytes, bytes, bytes], bool], closeness: float = 0
) -> list[Place] | None:
    """The lines with a changed token that `explains(line, before, after)` rejects. None if more than tokens changed."""
    if (differences := differences_between(left, right, closeness)) is None:
        return None
    others = _lines(right, differences)

    def is_explained(place: Place, line: bytes) -> bool:
        ours, theirs = transcript.tokens(line), transcript.tokens(others[place])
        return len(ours) == len(theirs) and all(
            _is_process_detail(line, ours[k], theirs[k]) or explains(line, ours[k], theirs[k])
            for k in differences[place]
        )

    return [place for place, line in _lines(left, differences).items() if not is_explained(place, line)]


def diagnose(project: Project, first: Result, run_clocked: Callable[[dict[str, str], int], Run]) -> Masking:
    """Tells timings from varying results, by runs under false clocks that differ in one respect each."""
    base = run_clocked(false_clock(project), 0)
    if (plain := obvious_masks(project, first, base)) is not None:
        return plain
    differences = differences_between(first, base.result)
    if not base.exchanged[CLOCK_LOG]:
        if (places := _unexplained(first, base.result, _is_process_detail)) != [] or differences is None:
            return _nondeterministic(project, _example(first, base.result, places))
        return _masking(first, differences)
    later = run_clocked(false_clock(project, later=LATER), 0).result
    places = _unexplained(base.result, later, _is_date, 1e-4)
    lines = _lines(first, differences or ()).values()
    if places == [] and differences is not None and all(TIME_WORDS.search(x) or _DATE.search(x) for x in lines):
        return _masking(first, differences)
    again = run_clocked(false_clock(project), 1).result
    if (varying := _unexplained(base.result, again, _is_process_detail)) != []:
        return _nondeterministic(project, _example(base.result, again, varying))
    if places != []:
        where = f" ({found})" if (found := _mentions(project, _SEEDING)) else ""
        cause = f"they depend on the time of day, probably through a random seed{where}"
        return Masking(cause=f"{cause}: {_example(base.result, later, places)}", remedy="use a fixed seed")
    quick = run_clocked(false_clock(project, step=SHORT_STEP), 0).result
    durations = sorted((base.result.seconds, quick.seconds))
    if differences is None or durations[1] > 0.5 + 4 * durations[0]:
        cause = "how much work it does, or how much it prints, depends on how long that takes"
        return Masking(cause=cause, remedy="give it a fixed number of iterations")
    return _masking(first, differences)


def _nondeterministic(project: Project, example: str) -> Masking:
    if found := _mentions(project, _RANDOMNESS):
        return Masking(
            cause=f"it draws random numbers without a fixed seed ({found}): {example}", remedy="use a fixed seed"
        )
    if found := _mentions(project, _THREADS):
        remedy = "build it without threads, or make its threads combine their results in a fixed order"
        return Masking(
            cause=f"it probably depends on the order in which threads run ({found}): {example}", remedy=remedy
        )
    cause = f"it probably reads memory that it never set, or depends on addresses: {example}"
    return Masking(cause=cause, remedy="find the read with valgrind or -fsanitize=address, and set the variable")
