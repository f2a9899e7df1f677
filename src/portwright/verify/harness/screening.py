"""Finding the cases that the original survives. A guessed input that it rejects says nothing about a port."""

import re
from collections import Counter
from collections.abc import Sequence

from portwright.run.project import Build, BuildError, Case, Project, Recipe
from portwright.verify.harness.program import Trial

_SANITIZED = Recipe(
    flags=("-O1", "-fsanitize=address,undefined", "-fno-sanitize=vptr,enum", "-fno-sanitize-recover=all"),
    fortran_flags=("-fcheck=bounds,pointer",),
)
_SETTINGS = {
    "ASAN_OPTIONS": "detect_leaks=0:symbolize=0:hard_rss_limit_mb=3000:max_allocation_size_mb=2000",
    "UBSAN_OPTIONS": "symbolize=0",
    "OMP_NUM_THREADS": "1",
}
_FINISHED = re.compile(rb"^pw_case (\d+) took ([\d.]+)$", re.MULTILINE)
_PATIENCE = 6
_MOST_TIME_OUTS = 2
_TIMED_SECONDS = 0.5  # under the sanitizers, which slow code down several times
_MOST_CALLS = 400


def screening_build(project: Project) -> Build:
    """With the address and undefined-behaviour sanitizers, where the compiler has them and they can start."""
    try:
        build = project.build(recipe=_SANITIZED)
        if build.run(Case(), _SETTINGS, _PATIENCE).ok:
            return build
        build.discard()
    except BuildError as error:
        if "san" not in error.log:
            raise
    return project.build()


def surviving(build: Build, trials: Sequence[Trial]) -> list[Trial]:
    """Those that finish, in one run and in this order, since a function may keep state."""
    kept = list(trials)
    time_outs: Counter[str] = Counter()
    start = 0
    while start < len(kept):
        seconds, timed_out = _run(build, [str(trial.number) for trial in kept[start:]])
        failed = start + len(seconds)
        if failed == len(kept):
            if not start:
                break
            start = 0
            continue
        name = kept[failed].driver.name
        time_outs[name] += timed_out
        hopeless = time_outs[name] >= _MOST_TIME_OUTS
        kept[failed:] = [trial for trial in kept[failed + 1 :] if not (hopeless and trial.driver.name == name)]
        start = failed if failed < len(kept) else 0
    return kept


def timed_call(build: Build, trials: Sequence[Trial], drivers: int) -> str:
    """The first of one driver's trials that finishes soon enough, repeated until it can be timed; "" if none."""
    for trial in trials:
        seconds, _ = _run(build, [str(trial.number)])
        if seconds and (seconds[0] < 3 * _TIMED_SECONDS or trial is trials[-1]):
            calls = min(_MOST_CALLS, int(_TIMED_SECONDS / min(drivers, 5) / max(seconds[0], 1e-6)))
            repeated = f"{trial.number}x{calls}"
            return repeated if calls > 1 and _run(build, [repeated])[0] else str(trial.number)
    return ""


def _run(build: Build, words: list[str]) -> tuple[list[float], bool]:
    """The seconds of each case that finished, and whether time ran out."""
    result = build.run(Case(tuple(words)), _SETTINGS, _PATIENCE + len(words) / 10)
    return [float(match[2]) for match in _FINISHED.finditer(result.stderr)], result.timed_out
