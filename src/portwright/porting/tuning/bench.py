"""Times versions of regions inside the running program. Nothing is built while a run is timed."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from portwright.emit.candidate import Candidate, Region
from portwright.porting.tuning.contest import Contest, Sample, Trial, Version
from portwright.run import cache
from portwright.run.project import Case
from portwright.run.workers import cores
from portwright.verify.executable import project_key, thread_settings
from portwright.verify.probe import PROBE_RECIPE, Probe, ProbeRun, Subject, build_probe
from portwright.verify.probe_text import Variants
from portwright.verify.profile import seconds_in
from portwright.verify.reference import Reference
from portwright.verify.table import ORIGINAL, Order

_LEAST_LIMIT = 0.03
_START_SECONDS = 0.01

Entrant = tuple[Contest, Candidate]


class Bench:
    """`spent` counts builds and runs at the time that they first took, also when they come from the cache. So the
    same budget repeats an earlier search for free, and a larger one goes on where that stopped."""

    def __init__(
        self, subject: Subject, reference: Reference, contests: Sequence[Contest], cases: Sequence[Case]
    ) -> None:
        self._subject, self._reference, self._contests, self._cases = subject, reference, contests, cases
        self._probe: Probe | None = None
        self._numbers: dict[Contest, dict[Version, int]] = {}
        self._repeats: Counter[object] = Counter()
        self.run_seconds = sum(reference.first[case].seconds for case in cases)
        self.spent = 0.0
        self.disturbed: list[bool] = []

    def line_up(self, entrants: Sequence[Entrant]) -> dict[Entrant, str]:
        """Builds the program with these in it. Returns the compiler's complaint about each that does not build."""

        def variants_of(some: Sequence[Entrant]) -> list[Variants]:
            grouped = {c: tuple(candidate for owner, candidate in some if owner is c) for c in self._contests}
            return [Variants(c.region, tuple(one.text for one in own), own) for c, own in grouped.items()]

        if self._probe and all(candidate in self._numbers[contest] for contest, candidate in entrants):
            return {}
        self.close()
        entrants = list(dict.fromkeys(entrants))
        started = time.monotonic()
        self._probe, unbuilt = build_probe(self._subject, entrants, variants_of, PROBE_RECIPE)
        name = project_key(self._subject.project, "build time", [candidate.text for _, candidate in entrants])
        self.spent += cache.cached(name, lambda: time.monotonic() - started)
        for contest in self._contests:
            own = (one for owner, one in entrants if owner is contest and (owner, one) not in unbuilt)
            self._numbers[contest] = {version: k for k, version in enumerate((None, *own), ORIGINAL)}
        return unbuilt

    def close(self) -> None:
        if self._probe:
            self._probe.executable.discard()

    def measure(self, trials: Mapping[Contest, Trial]) -> dict[Contest, Sample | str]:
        """For each trial a time, or what went wrong; "" if its region was not reached. All share a run if they can."""
        found: dict[Contest, Sample | str] = {}
        while waiting := {contest: trial for contest, trial in trials.items() if contest not in found}:
            samples, failure = self._run_all(waiting)
            if samples:
                found |= samples
            elif len(waiting) == 1:
                found |= dict.fromkeys(waiting, failure)
            else:
                # A run that fails with several candidates in it does not say which is to blame.
                for contest, trial in waiting.items():
                    found |= self.measure({contest: trial})
        return found

    def _run_all(self, trials: Mapping[Contest, Trial]) -> tuple[dict[Contest, Sample], str]:
        """A region is missing where another's cut-off ended a run before its last entry."""
        totals = dict.fromkeys(trials, Sample(0))
        for case in self._cases:
            if not (present := {c: trial for c, trial in trials.items() if c.use.entries.get(case) and c in totals}):
                continue
            run = self._run(case, present)
            if not run.header.stopped and run.result.status != self._reference.first[case].status:
                return {}, run.result.describe()
            for contest, trial in present.items():
                row, before = run.rows[contest.region], totals.pop(contest)
                if row.cut:
                    totals[contest] = Sample(max(before.seconds, trial.limit), cut=True)
                elif row.done or (row.entries and not run.header.stopped):
                    seconds = seconds_in(row) * contest.use.entries[case] / row.entries
                    totals[contest] = Sample(before.seconds + seconds, before.cut)
        return totals, ""

    def _run(self, case: Case, trials: Mapping[Contest, Trial]) -> ProbeRun:
        assert self._probe
        orders = {contest.region: Order(self._fastest(contest)) for contest in self._contests}
        for contest, trial in trials.items():
            limit = 0 if math.isinf(trial.limit) else max(_LEAST_LIMIT, trial.limit)
            variant = self._numbers[contest][trial.version]
            orders[contest.region] = Order(variant, self._fastest(contest), contest.use.entries[case], limit)
        self._repeats[key := (case, *orders.values())] += 1
        settings, timeout = thread_settings(cores()), self._reference.limit(case, 4)
        run = self._probe.run(case, orders, settings, timeout, stop_early=True, repeat=self._repeats[key], timed=True)
        self.disturbed.append(run.run.disturbed)
        self.spent += _START_SECONDS + run.result.seconds
        return run

    def _fastest(self, contest: Contest) -> int:
        return self._numbers[contest].get(contest.winner(keep_all=False) or contest.leader, ORIGINAL)

    def serialised(self, choice: Mapping[Region, Candidate]) -> list[Region]:
        """The chosen regions that only ever run inside another's parallel loop, where they get no threads."""
        chosen = {contest: choice[contest.region] for contest in self._contests if contest.region in choice}
        if not (nested := [contest for contest in chosen if contest.use.outers & choice.keys()]):
            return []
        self.line_up(list(chosen.items()))
        assert self._probe
        orders = {contest.region: Order(self._numbers[contest][one]) for contest, one in chosen.items()}
        settings = thread_settings(cores())
        runs = [self._probe.run(case, orders, settings, self._reference.limit(case)) for case in self._cases]
        rows = {contest.region: [run.rows[contest.region] for run in runs] for contest in nested}
        return [r for r, own in rows.items() if not any(w.entries for w in own) and any(w.nested_entries for w in own)]
