"""Times each region's candidates inside the running program, and picks the smallest diff that is not clearly beaten."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from portwright.emit.candidate import Candidate, Region
from portwright.run.project import Case
from portwright.run.workers import cores
from portwright.verify.executable import thread_settings
from portwright.verify.probe import PROBE_RECIPE, Probe, ProbeRun, Subject, build_probe
from portwright.verify.probe_text import Variants
from portwright.verify.profile import Use, seconds_in
from portwright.verify.reference import Reference
from portwright.verify.table import ORIGINAL, Order

CLEARLY = 1.1
"""One time beats another only by this factor; less is within the noise of a measurement."""
_CUT_OFF = 1.25
_LEAST_LIMIT = 0.02
_REPEAT_SECONDS, _MOST_REPEATS = 0.8, 5
_PROFILE_SUFFICES_SECONDS = 3
_LONG_ENTRY_SECONDS = 1e-5
_LARGE_SHARE, _DECISIVE, _MORE_ATTEMPTS = 0.02, 1.6, 2


@dataclass(eq=False)
class Contest:
    """One region's candidates, smallest diff first. `at_least` holds the times at which candidates were cut off."""

    region: Region
    use: Use
    candidates: list[Candidate]
    hot: bool
    original: float = 0
    seconds: dict[Candidate, float] = field(default_factory=dict)
    at_least: dict[Candidate, float] = field(default_factory=dict)
    rejected: dict[Candidate, str] = field(default_factory=dict)

    @property
    def standing(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate not in self.rejected]

    @property
    def best_seconds(self) -> float:
        return min([self.original, *(self.seconds[c] for c in self.standing if c in self.seconds)])

    def winner(self, *, keep_all: bool) -> Candidate | None:
        timed = {candidate: self.seconds[candidate] for candidate in self.standing if candidate in self.seconds}
        faster = {candidate: seconds for candidate, seconds in timed.items() if seconds * CLEARLY <= self.original}
        if faster:
            return next(candidate for candidate, seconds in faster.items() if seconds <= CLEARLY * min(faster.values()))
        return next(iter(self.standing), None) if keep_all else None

    def contender(self) -> Candidate | None:
        """The fastest candidate so far, or the first if all were cut off."""
        return min(self.standing, key=lambda candidate: self.seconds.get(candidate, math.inf), default=None)

    def untimed(self) -> list[Candidate]:
        """The most promising first, so that the others can be cut off early."""
        left = [c for c in self.standing if c not in self.seconds and self.at_least.get(c, 0) < self.best_seconds]
        return sorted(left, key=lambda candidate: not candidate.restructures)


class Tuner:
    """`broken` has the candidates that did not build, or that brought the program down."""

    def __init__(
        self,
        subject: Subject,
        reference: Reference,
        contests: Sequence[Contest],
        cases: Sequence[Case],
        progress: Callable[[str], None],
    ) -> None:
        self._reference, self._cases, self._progress = reference, cases, progress
        self._contests = [contest for contest in contests if contest.hot]
        self._left = subject.project.options.budget * len(cases)
        self._baselined: set[Contest] = set()
        self._retimed: set[Contest] = set()
        self._numbers: dict[Contest, dict[Candidate, int]] = {}
        self.broken: list[tuple[Contest, Candidate]] = []
        self.out_of_time = False
        self.disturbed: list[bool] = []
        for contest in self._contests:
            contest.original = contest.use.total(cases)
        self._probe = self._build(subject) if self._contests else None

    def _build(self, subject: Subject) -> Probe:
        def variants_of(pairs: Sequence[tuple[Contest, Candidate]]) -> list[Variants]:
            grouped = {c: tuple(candidate for owner, candidate in pairs if owner is c) for c in self._contests}
            return [Variants(c.region, tuple(one.text for one in own), own) for c, own in grouped.items()]

        pairs = [(contest, candidate) for contest in self._contests for candidate in contest.candidates]
        probe, unbuilt = build_probe(subject, pairs, variants_of, PROBE_RECIPE)
        for (contest, candidate), complaint in unbuilt.items():
            self._break(contest, candidate, f"it does not build: {complaint}")
        for contest in self._contests:
            self._numbers[contest] = {candidate: k for k, candidate in enumerate(contest.standing, 1)}
        return probe

    def _break(self, contest: Contest, candidate: Candidate, why: str) -> None:
        contest.rejected[candidate] = why
        self.broken.append((contest, candidate))

    def tune(self) -> None:
        """Times what could still win. Regions that others call come first, and then keep their winners."""
        waiting = [contest for contest in self._contests if contest.standing]
        settled: list[Contest] = []
        while waiting:
            enclosing = {outer for contest in waiting for outer in contest.use.outers if outer is not contest.region}
            level = [contest for contest in waiting if contest.region not in enclosing] or waiting
            self._time_originals(level, settled)
            self._time_candidates(level, settled)
            self._time_close_calls(level, settled)
            settled += level
            waiting = [contest for contest in waiting if contest not in level]

    def _time_originals(self, level: list[Contest], settled: list[Contest]) -> None:
        slow = sum(self._reference.first[case].seconds for case in self._cases) > _PROFILE_SUFFICES_SECONDS
        changed = {outer for c in settled if c.winner(keep_all=False) for outer in c.use.outers}
        wanted = [c for c in level if c not in self._baselined and (not slow or c.region in changed)]
        self._baselined.update(level)
        if wanted:
            times, _ = self._measure(dict.fromkeys(wanted), settled)
            for contest, seconds in times.items():
                # A disturbed baseline makes any candidate look faster, so the profile counts as a second sample.
                entries = sum(contest.use.entries.get(case, 0) for case in self._cases)
                timed_in_full = contest.original >= _LONG_ENTRY_SECONDS * entries
                contest.original = min(contest.original, seconds) if timed_in_full else seconds

    def _time_candidates(self, level: list[Contest], settled: list[Contest]) -> None:
        alone = False
        while trial := {contest: contest.untimed()[0] for contest in level if contest.untimed()}:
            if self._left <= 0:
                # Whatever the budget, a region gets one try: nothing is kept untimed.
                fresh = {
                    c: one for c, one in trial.items() if not any(k in c.seconds or k in c.at_least for k in c.standing)
                }
                self.out_of_time |= len(fresh) < len(trial)
                if not (trial := fresh):
                    return
            if alone:
                trial = dict([next(iter(trial.items()))])
            self._progress(f"Timing {len(trial)} candidate{'s' * (len(trial) > 1)}")
            limits = {contest: contest.best_seconds * _CUT_OFF for contest in trial}
            times, failure = self._measure(trial, [*settled, *level])
            for contest, seconds in times.items():
                if math.isinf(seconds):
                    contest.at_least[trial[contest]] = limits[contest]
                else:
                    contest.seconds[trial[contest]] = seconds
            if (failure or not times) and len(trial) == 1:
                ((contest, candidate),) = trial.items()
                if failure:
                    self._break(contest, candidate, f"with it, the program {failure}")
                else:
                    contest.rejected[candidate] = "it was not reached when it was to be timed"
            # A run that failed with several candidates in it does not say which is to blame.
            alone = (alone or bool(failure) or not times) and not (failure and len(trial) == 1)

    def _time_close_calls(self, level: list[Contest], settled: list[Contest]) -> None:
        """One disturbed run can decide a narrow contest either way, so large ones are timed again, budget allowing."""
        run_seconds = sum(self._reference.first[case].seconds for case in self._cases)
        large = [c for c in level if c.original >= _LARGE_SHARE * run_seconds and c not in self._retimed]
        self._retimed.update(large)
        for attempt in range(1, _MORE_ATTEMPTS + 1):
            trial = {c: one for c in large if (one := c.contender()) and c.original < _DECISIVE * c.best_seconds}
            if not trial or self._left < 2 * run_seconds:
                return
            self._progress(f"Timing {len(trial)} close call{'s' * (len(trial) > 1)} again")
            for contest, seconds in self._measure(dict.fromkeys(trial), [*settled, *level], attempt)[0].items():
                contest.original = min(contest.original, seconds)
            for contest, seconds in self._measure(trial, [*settled, *level], attempt)[0].items():
                if seconds < contest.seconds.get(trial[contest], math.inf):
                    contest.seconds[trial[contest]] = seconds

    def _orders(
        self, trial: Mapping[Contest, Candidate | None], others: Sequence[Contest], case: Case
    ) -> dict[Region, Order]:
        orders = {}
        for contest in (*others, *trial):
            winner = contest.winner(keep_all=False)
            best = self._numbers[contest][winner] if winner else ORIGINAL
            if contest not in trial:
                orders[contest.region] = Order(best)
                continue
            candidate = trial[contest]
            limit = max(_LEAST_LIMIT, contest.best_seconds * _CUT_OFF) if candidate else 0
            variant = self._numbers[contest][candidate] if candidate else ORIGINAL
            orders[contest.region] = Order(variant, best, contest.use.entries.get(case, 0), limit)
        return orders

    def _measure(
        self, trial: Mapping[Contest, Candidate | None], others: Sequence[Contest], attempt: int = 0
    ) -> tuple[dict[Contest, float], str]:
        """The least time of each region over some runs, infinite where it was cut off; and how a run failed.
        A region is missing where no run lasted to its last entry."""
        assert self._probe
        totals = dict.fromkeys(trial, 0.0)
        for case in self._cases:
            orders = self._orders(trial, others, case)
            present = [contest for contest in trial if contest.use.entries.get(case)]
            samples: dict[Contest, list[float]] = {contest: [] for contest in present}
            spent = 0.0
            for repeat in range(_MOST_REPEATS if present else 0):
                limit = self._reference.limit(case, 4)
                run = self._probe.run(
                    case,
                    orders,
                    thread_settings(cores()),
                    limit,
                    stop_early=True,
                    repeat=attempt * _MOST_REPEATS + repeat,
                    timed=True,
                )
                self.disturbed.append(run.run.disturbed)
                self._left -= run.result.seconds
                spent += run.result.seconds
                if not run.header.stopped and run.result.status != self._reference.first[case].status:
                    return {}, run.result.describe()
                for contest in present:
                    samples[contest] += self._seconds(run, contest, case)
                if spent * (repeat + 2) / (repeat + 1) > _REPEAT_SECONDS:
                    break
            for contest, found in samples.items():
                totals[contest] += min(found, default=math.nan)
        return {contest: seconds for contest, seconds in totals.items() if not math.isnan(seconds)}, ""

    @staticmethod
    def _seconds(run: ProbeRun, contest: Contest, case: Case) -> list[float]:
        row = run.rows[contest.region]
        if row.cut:
            return [math.inf]
        if row.done or (row.entries and not run.header.stopped):
            return [seconds_in(row) * contest.use.entries[case] / row.entries]
        return []

    def serialised(self, choice: Mapping[Region, Candidate]) -> list[Region]:
        """The chosen regions that only ever run inside another's parallel loop, where they get no threads."""
        nested = [c for c in self._contests if c.region in choice and c.use.outers & choice.keys()]
        if not (nested and self._probe):
            return []
        orders = {c.region: Order(self._numbers[c][choice[c.region]]) for c in self._contests if c.region in choice}
        runs = [
            self._probe.run(case, orders, thread_settings(cores()), self._reference.limit(case)) for case in self._cases
        ]
        rows = {contest.region: [run.rows[contest.region] for run in runs] for contest in nested}
        return [r for r, own in rows.items() if not any(w.entries for w in own) and any(w.nested_entries for w in own)]
