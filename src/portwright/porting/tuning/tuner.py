"""Decides what to time next: each candidate once, the close ones again, the favourite against the original, and
then other sizes. Each region's search is a generator of trials, so that all regions share the program's runs."""

import math
import random
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence

from portwright.emit.candidate import Candidate
from portwright.porting.evidence import count
from portwright.porting.tuning import duels, knobs
from portwright.porting.tuning.bench import Bench, Entrant
from portwright.porting.tuning.contest import Contest, Sample, Trial, Version, margin
from portwright.porting.tuning.hyperband import Hyperband

_CUT_OFF = 1.6
_CLOSE = (2.0, 1.3)  # to the leader, for a second run and a third
_SCREENING_SHARE = 0.5
_IDLE_SHARE = 0.15
_LARGE_SHARE = 0.02
_FEW_PAIRS, _OWED_PAIRS = 5, 3
_PROMISING, _FORMS_TUNED = 1.3, 2

Search = Generator[Trial, Sample, None]


class _Sizes:
    """The search for one region's sizes. `origins` gives each configuration's place among the candidates."""

    def __init__(self, contest: Contest, forms: Sequence[Candidate]) -> None:
        self.contest = contest
        self.hyperband: Hyperband[Candidate] = Hyperband()
        self.origins: dict[Candidate, int] = {}
        self.gained = True
        self._places = [contest.candidates.index(form) for form in forms]
        self._chance = random.Random(0)

    def draw(self) -> Candidate | None:
        """Two of three come from the faster form."""
        first = self._places[-1] if len(self.origins) % 3 == 2 else self._places[0]
        for place in (first, *self._places):
            centre = self.contest.candidates[place]
            found = knobs.nearby(centre, self.origins, self._chance) if centre in self.origins else centre
            if found:
                self.origins[found] = place
                return found
        return None


class Tuner:
    """`broken` has the candidates that did not build, or that brought the program down."""

    def __init__(
        self, bench: Bench, contests: Sequence[Contest], budget: float, progress: Callable[[str], None]
    ) -> None:
        self._bench, self._contests, self._budget, self._progress = bench, contests, budget, progress
        self._sized: set[Contest] = set()
        self.broken: list[Entrant] = []
        self.out_of_time = False

    def tune(self) -> None:
        """Times what could still win. Regions that others call come first, and then keep their winners."""
        if not (undecided := [c for c in self._contests if c.standing and not c.winner(keep_all=False)]):
            return
        self._line_up([(contest, one) for contest in self._contests for one in contest.standing])
        for level in _levels(undecided):
            if untried := sum(len(contest.unscreened()) for contest in level):
                self._progress(f"Timing {count(untried, 'candidate')}")
            for step in (self._screen, self._rerun_close, self._prove):
                self._drive({contest: step(contest) for contest in level})
        for level in _levels([contest for contest in self._contests if contest not in self._sized]):
            self._sized.update(level)
            self._tune_sizes([_Sizes(contest, forms) for contest in level if (forms := self._promising(contest))])

    def _line_up(self, entrants: Sequence[Entrant]) -> None:
        for (contest, candidate), complaint in self._bench.line_up(entrants).items():
            contest.rejected[candidate] = f"it does not build: {complaint}"
            self.broken.append((contest, candidate))

    def _drive(self, searches: Mapping[Contest, Search]) -> None:
        trials = {contest: trial for contest, search in searches.items() if (trial := next(search, None))}
        while trials:
            for contest, answer in self._bench.measure(trials).items():
                sample = self._record(contest, trials.pop(contest).version, answer)
                try:
                    trials[contest] = searches[contest].send(sample)
                except StopIteration:
                    continue

    def _record(self, contest: Contest, version: Version, answer: Sample | str) -> Sample:
        if isinstance(answer, Sample):
            contest.samples[version].append(answer)
            return answer
        if version and answer:
            contest.rejected[version] = f"with it, the program {answer}"
            self.broken.append((contest, version))
        elif version:
            contest.rejected[version] = "it was not reached when it was to be timed"
        return Sample(0, cut=True)

    def _has_time(self, share: float = 1) -> bool:
        return self._bench.spent < share * self._budget

    def _is_large(self, contest: Contest) -> bool:
        return contest.profiled >= _LARGE_SHARE * self._bench.run_seconds

    def _screen(self, contest: Contest) -> Search:
        """Whatever the budget, a region gets one try: nothing is kept untimed."""
        for candidate in contest.unscreened():
            if not self._has_time() and any(contest.samples.get(one) for one in contest.standing):
                self.out_of_time = True
                return
            yield Trial(candidate, _CUT_OFF * contest.least(contest.leader))

    def _rerun_close(self, contest: Contest) -> Search:
        """One run that another program disturbed must not put a candidate out."""
        for runs, factor in enumerate(_CLOSE if self._is_large(contest) else (), 2):
            best = contest.least(contest.leader)
            close = [one for one in contest.standing if contest.least(one) <= factor * best]
            if best < duels.LONG_SECONDS and runs == 2:
                close += [one for one in contest.standing if contest.samples.get(one) and one not in close]
            for candidate in close if len(close) > 1 else ():
                if len(contest.samples[candidate]) < runs and self._has_time(_SCREENING_SHARE):
                    yield Trial(candidate, _CUT_OFF * best)

    def _prove(self, contest: Contest) -> Search:
        """The runs that chose a candidate flatter it, so they only count where they are too long for luck to matter."""
        calls_others = any(contest.region in other.use.outers for other in self._contests)
        long = contest.profiled >= duels.LONG_SECONDS and not calls_others
        for candidate in (contest.favourite(), contest.leader):
            if candidate and candidate not in contest.challengers:
                contest.challengers.add(candidate)
                pairs = [(Sample(contest.times(candidate)[0]), Sample(contest.profiled))] * long
                if (yield from self._duel(contest, candidate, None, pairs)):
                    contest.proven = candidate
                    return

    def _duel(
        self, contest: Contest, challenger: Candidate, holder: Version, pairs: list[tuple[Sample, Sample]]
    ) -> Generator[Trial, Sample, bool]:
        """The two take turns to go first. The slower is cut off as soon as it has lost decisively."""
        most = duels.MOST_PAIRS if self._is_large(contest) else _FEW_PAIRS
        needed = margin(challenger, holder)
        while (won := duels.verdict(pairs, needed, most)) is None and challenger not in contest.rejected:
            if not (self._has_time() or (holder is None and len(pairs) < _OWED_PAIRS)):
                self.out_of_time = True
                return False
            lead = duels.OVERWHELMING if len(pairs) < 2 else duels.DECISIVE
            ours = Trial(challenger, duels.OVERWHELMING * max(contest.least(holder), contest.least(challenger)))
            theirs = Trial(holder, _CUT_OFF * lead * contest.least(challenger))
            if len(pairs) % 2:
                pairs.append(((yield ours), (yield theirs)))
            else:
                first = yield theirs
                pairs.append(((yield ours), first))
        return bool(won) and challenger not in contest.rejected

    def _promising(self, contest: Contest) -> list[Candidate]:
        best = contest.least(contest.leader)
        saved = sum(other.profiled - other.least(other.leader) for other in self._contests if not other.use.outers)
        if best < _LARGE_SHARE * (self._bench.run_seconds - saved):
            return []
        close = [one for one in contest.standing if knobs.tunable(one) and contest.least(one) <= _PROMISING * best]
        return sorted(close, key=contest.least)[:_FORMS_TUNED]

    def _tune_sizes(self, searches: list[_Sizes]) -> None:
        """Goes on while a stage gains, and without a gain until a part of the budget is used."""
        began, cost = self._bench.spent, 0.0
        while searches and self._has_time():
            idle = self._bench.spent - began + cost > _IDLE_SHARE * self._budget
            searches = [sizes for sizes in searches if sizes.gained or not idle]
            if searches and self._bench.spent + cost > self._budget:
                return
            known, started = {sizes: len(sizes.origins) for sizes in searches}, self._bench.spent
            entrants = {sizes: sizes.hyperband.widen(sizes.draw) for sizes in searches}
            if not (searches := [sizes for sizes in searches if len(sizes.origins) > known[sizes]]):
                return
            added = sum(len(sizes.origins) - known[sizes] for sizes in searches)
            self._progress(f"Timing {count(added, 'set', 'sets')} of sizes")
            kept = [(c, one) for c in self._contests if (one := c.winner(keep_all=False))]
            self._line_up([*kept, *((sizes.contest, one) for sizes in searches for one in entrants[sizes])])
            for step in (self._race, self._challenge):
                self._drive({sizes.contest: step(sizes) for sizes in searches})
            cost = (self._bench.spent - started) * sum(sizes.hyperband.growth() for sizes in searches) / added

    def _race(self, sizes: _Sizes) -> Search:
        contest = sizes.contest
        for candidate in sizes.hyperband.runs():
            if not self._has_time():
                return
            sample = Sample(0, cut=True)
            if candidate not in contest.rejected:
                sample = yield Trial(candidate, _CUT_OFF * contest.least(contest.leader))
            sizes.hyperband.record(candidate, math.inf if sample.cut else sample.seconds)

    def _challenge(self, sizes: _Sizes) -> Search:
        """The best sizes must beat what is held in fresh runs, or luck would pick among so many."""
        contest, best = sizes.contest, sizes.hyperband.best()
        holder, sizes.gained = contest.winner(keep_all=False), False
        if best is None or best == holder or contest.least(best) > contest.least(holder):
            return
        if (yield from self._duel(contest, best, holder, [])):
            contest.proven = contest.candidates[sizes.origins[best]] = best
            sizes.gained = True


def _levels(contests: Sequence[Contest]) -> Iterator[list[Contest]]:
    waiting = list(contests)
    while waiting:
        enclosing = {outer for contest in waiting for outer in contest.use.outers if outer is not contest.region}
        level = [contest for contest in waiting if contest.region not in enclosing] or waiting
        yield level
        waiting = [contest for contest in waiting if contest not in level]
