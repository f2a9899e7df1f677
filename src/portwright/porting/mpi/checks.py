"""The checks of an MPI port."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from portwright.emit.candidate import Region
from portwright.emit.mpi.splits import Style
from portwright.plan.mpi.model import Decomposition, Split
from portwright.porting.evidence import check_of, count
from portwright.porting.results import Check
from portwright.run.project import Case, Recipe, Result
from portwright.verify.comparison import Agreement, Answer, compare
from portwright.verify.executable import Executable
from portwright.verify.mpi import layer
from portwright.verify.mpi.layer import Counts
from portwright.verify.mpi.ranks import RANKS, SYNCHRONOUS_RANKS, Launchable, RankRuns, judge_ranks, time_limit
from portwright.verify.probe import Subject, complaint
from portwright.verify.reference import Reference, without_contraction
from portwright.verify.shaking import ShakenRuns

_OBSERVED = "PW_OBSERVED"
_OBSERVED_RUNS: tuple[tuple[int, Mapping[str, str]], ...] = ((3, {}), (5, {"PW_SKEW": "1"}))
# Memory that was never set gets the same contents in every run.
_BLANK = {"MALLOC_PERTURB_": "255", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}

Writing = Callable[[Decomposition, Style], Mapping[str, bytes]]


@dataclass(frozen=True)
class Sighting:
    """What one split statement did in a run. It was `split` in some of its `visits`, and wrote `words` of 2 bytes."""

    visits: int = 0
    split: int = 0
    words: int = 0
    digest: int = 0
    trips: int = 0


@dataclass
class Judgement:
    """Unless the `answer` is "same", the last of `checks` says why."""

    answer: Answer = Answer.SAME
    checks: list[Check] = field(default_factory=list)
    counts: tuple[Counts, ...] = ()
    flags: tuple[str, ...] = ()

    def add(self, name: str, answer: Answer, detail: str) -> bool:
        self.checks.append(check_of(answer, name, detail))
        self.answer = answer
        return answer is Answer.SAME


def region_of(split: Split) -> Region:
    return Region(split.function, (split.statement,), split.statement.span)


class Checker:
    def __init__(self, subject: Subject, reference: Reference, write: Writing, style: Style) -> None:
        self._subject, self._reference, self._write, self._style = subject, reference, write, style
        self._project = subject.project
        self.recipe = Recipe(flags=("-fopenmp",) * style.threads, side="port")
        self._uncontracted = without_contraction(self._project, self.recipe)
        self._exact = Executable(self._project, {}, without_contraction(self._project, Recipe()))
        self._originals: dict[tuple[str, ...], Launchable] = {}

    def _exact_result(self, case: Case) -> Result:
        return self._exact.run(case, {}, self._reference.limit(case)).result

    def _original(self, plan: Decomposition) -> Launchable:
        """The original's loops, with calls around them that record what they write."""
        key = tuple(split.id for split in plan.splits)
        if key not in self._originals:
            files = self._write(plan, Style(exact=True, purpose="original"))
            self._originals[key] = Launchable(self._project, files, self._uncontracted)
        return self._originals[key]

    def _observe(
        self, port: Launchable, case: Case, ranks: int, env: Mapping[str, str]
    ) -> tuple[Result, list[Sighting]]:
        run = port.run(case, ranks, time_limit(self._reference, case), {**_BLANK, **env}, {_OBSERVED: b""})
        counts = layer.read_counts(run.exchanged[layer.LOG])
        result = replace(run.result, stderr=counts.fault.encode()) if counts and counts.fault else run.result
        return result, [Sighting(*map(int, line.split())) for line in run.exchanged[_OBSERVED].splitlines()]

    def sightings(self, plan: Decomposition) -> dict[Split, Sighting] | None:
        """Over all the inputs, on one rank. None if that run cannot be made."""
        original = self._original(plan)
        if original.executable.build_error():
            return None
        totals = dict.fromkeys(plan.splits, Sighting())
        for case in self._reference.cases:
            result, seen = self._observe(original, case, 1, {})
            if result.status != self._reference.first[case].status:
                return None
            for split, one in zip(plan.splits, seen, strict=False):
                old = totals[split]
                totals[split] = Sighting(old.visits + one.visits, old.split + one.split, 0, 0, old.trips + one.trips)
        return totals

    def judge(self, plan: Decomposition) -> Judgement:
        """Stops at the first check that does not pass."""
        judgement, files = Judgement(), self._write(plan, self._style)
        if self._output(plan, files, judgement):
            for finding in self._loops(plan):
                if not judgement.add(*finding):
                    break
        return judgement

    def _output(self, plan: Decomposition, files: Mapping[str, bytes], judgement: Judgement) -> bool:
        project, reference = self._project, self._reference
        summing = [region_of(split) for split in plan.splits if split.reorders and not self._style.exact]
        shaken = ShakenRuns(self._subject, reference, summing)

        def rounded(case: Case) -> Iterable[Result] | None:
            return None if project.options.exact else reference.rounded(case, shaken)

        def attempt(recipe: Recipe, expected: Callable[[Case], Result]) -> RankRuns:
            port = Launchable(project, files, recipe)
            if error := port.executable.build_error():
                return RankRuns(Agreement(Answer.DIFFERENT, f"it does not build: {complaint(error.log)}"), fault="-")
            found = judge_ranks(port, reference, expected, rounded)
            port.executable.discard()
            return found

        found, condition = attempt(self.recipe, reference.first.__getitem__), ""
        if found.agreement.answer is Answer.DIFFERENT and not found.fault:
            # The compiler may fuse other multiplications and additions in the port than in the original.
            found, condition = attempt(self._uncontracted, self._exact_result), ", if both have -ffp-contract=off"
            judgement.flags = (*self._uncontracted.flags[len(self.recipe.flags) :], *self._uncontracted.fortran_flags)
        agreement, judgement.counts = found.agreement, found.counts
        if agreement.answer is not Answer.SAME:
            return judgement.add(
                "messages" if found.fault not in ("", "-") else "output", agreement.answer, agreement.detail
            )
        rounding = (
            f", but for rounding of up to {agreement.deviation:.1e} (relative) in {count(agreement.moved, 'value')}"
        )
        on = f"on {_listed(RANKS)} ranks and {count(len(reference.cases), 'input')}"
        judgement.add(
            "output", Answer.SAME, f"output and exit status agree {on}{condition}{rounding * bool(agreement.moved)}"
        )
        synchronous = f"also with synchronous sends on {_listed(SYNCHRONOUS_RANKS)} ranks"
        return judgement.add(
            "messages", Answer.SAME, f"no deadlock, unmatched message or mismatched collective, {synchronous}"
        )

    def _loops(self, plan: Decomposition) -> Iterator[tuple[str, Answer, str]]:
        """With sums in their serial order, every bit must be the original's."""
        original, style = self._original(plan), replace(self._style, exact=True, purpose="observed")
        port = Launchable(self._project, self._write(plan, style), self._uncontracted)
        if error := original.executable.build_error() or port.executable.build_error():
            yield "loops", Answer.UNDECIDED, f"its test build failed: {complaint(error.log)}"
            return
        words, unsteady, divided = 0, set[Split](), set[Split]()
        for case in self._reference.cases:
            _, expected = self._observe(original, case, 1, {})
            words += sum(one.words for one in expected)
            for ranks, env in _OBSERVED_RUNS:
                where = f"on {ranks} ranks{' with uneven and empty blocks' * bool(env)} and sums in serial order"
                result, seen = self._observe(port, case, ranks, env)
                agreement = compare(self._exact_result(case), result, self._reference.masking[case].masks)
                if agreement.answer is not Answer.SAME:
                    yield "loops", agreement.answer, f"{where}, {agreement.detail}"
                    return
                divided |= {split for split, one in zip(plan.splits, seen, strict=False) if one.split}
                differing = _differing(plan, expected, seen) - unsteady
                if differing:
                    again = self._observe(original, case, 1, {"MALLOC_PERTURB_": "85"})[1]
                    unsteady |= _differing(plan, expected, again)
                if guilty := next((split for split in plan.splits if split in differing - unsteady), None):
                    yield "loops", Answer.DIFFERENT, f"{where}, line {guilty.statement.span.line} writes other values"
                    return
        port.executable.discard()
        compared = f"{count(2 * words, 'byte')} that they wrote have the original's digests"
        unset = f"; {count(len(unsteady), 'of them is', 'of them are')} left out, for memory that was never set"
        on = "on 3 ranks, and on 5 with uneven, one-row and empty blocks"
        yield (
            "loops",
            Answer.SAME,
            f"with sums in serial order, the output is identical and {compared}, {on}{unset * bool(unsteady)}",
        )
        if whole := next((split for split in plan.splits if split not in divided), None):
            yield "coverage", Answer.UNDECIDED, f"line {whole.statement.span.line} was never split on these inputs"
        else:
            yield (
                "coverage",
                Answer.SAME,
                f"each of {count(len(plan.splits), 'split statement')} ran divided among ranks",
            )


def _differing(plan: Decomposition, expected: list[Sighting], seen: list[Sighting]) -> set[Split]:
    padding = [Sighting()] * len(plan.splits)
    rows = zip(plan.splits, expected + padding, seen + padding, strict=False)
    return {split for split, ours, theirs in rows if (ours.visits, ours.digest) != (theirs.visits, theirs.digest)}


def _listed(numbers: Iterable[int]) -> str:
    *first, last = map(str, numbers)
    return f"{', '.join(first)} and {last}"
