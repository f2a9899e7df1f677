"""Puts a set of candidates through every check, and says which of them must go."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from portwright.emit.candidate import Candidate, Region
from portwright.run.project import BuildError
from portwright.verify.comparison import Agreement, Answer
from portwright.verify.overlay import Choice, port_files
from portwright.verify.probe import PORT_RECIPE, Subject, complaint, find_guilty, with_flags
from portwright.verify.profile import Use
from portwright.verify.races import Races, find_races
from portwright.verify.reference import Comparison, Reference
from portwright.verify.shaking import ShakenRuns
from portwright.verify.snapshots import Outcome, RegionResult, Snapshots


@dataclass(frozen=True)
class Rejection:
    """`check` names the check that objected."""

    outcome: Outcome
    check: str
    detail: str


@dataclass
class Judge:
    """After `objections` gives none, `regions`, `whole` and `races` hold the evidence for that choice."""

    subject: Subject
    reference: Reference
    uses: Mapping[Region, Use]
    progress: Callable[[str], None]
    regions: dict[tuple[Region, Candidate], RegionResult] = field(default_factory=dict)
    whole: Comparison | None = None
    races: Races | None = None

    def objections(self, choice: Choice) -> dict[Region, Rejection]:
        """Stops at the first check that objects, since the choice will change."""
        return self._regions(choice) or self._programs(choice) or self._races(choice)

    def _regions(self, choice: Choice) -> dict[Region, Rejection]:
        if not (fresh := {region: one for region, one in choice.items() if (region, one) not in self.regions}):
            return {}
        self.progress(f"Comparing what {len(fresh)} changed region{'s write' if len(fresh) > 1 else ' writes'}")
        results = Snapshots(self.subject, self.reference, fresh).examine(self.uses)
        self.regions.update({(region, choice[region]): result for region, result in results.items()})
        failed = {r: result for r, result in results.items() if result.outcome not in (Outcome.SAME, Outcome.COVERED)}
        return {region: Rejection(result.outcome, "regions", result.detail) for region, result in failed.items()}

    def _programs(self, choice: Choice) -> dict[Region, Rejection]:
        self.progress("Comparing the whole program's output")
        shaken = ShakenRuns(self.subject, self.reference, [region for region in choice if choice[region].reorders])
        answers: dict[str, Answer] = {}

        def fault(regions: Sequence[Region]) -> str:
            some = {region: choice[region] for region in regions}
            reorders = self.subject.has_openmp_sums or any(candidate.reorders for candidate in some.values())
            try:
                files = port_files(self.subject.analysis.program, some, self.subject.groundwork)
                recipe = with_flags(PORT_RECIPE, some.values())
                self.whole = self.reference.compare(files, recipe, reorders=reorders, more_rounding=shaken)
                found = self.whole.agreement
            except BuildError as error:
                found = Agreement(Answer.DIFFERENT, f"it does not build: {complaint(error.log)}")
            answers[found.detail] = found.answer
            if found.answer is not Answer.SAME and len(regions) == len(choice) > 1:
                self.progress("Not every edit passes; finding those to leave out, and going on with the rest")
            return "" if found.answer is Answer.SAME else found.detail

        # Those that keep the arithmetic's order go first, so that they stay if it is only rounding that fails.
        guilty = find_guilty(sorted(choice, key=lambda region: choice[region].reorders), fault)
        rejections = {}
        for region, detail in guilty.items():
            undecided = Outcome.UNSTABLE if choice[region].reorders else Outcome.UNSHOWN
            rejections[region] = Rejection(
                Outcome.WRONG if answers[detail] is Answer.DIFFERENT else undecided, "output", detail
            )
        return rejections

    def _races(self, choice: Choice) -> dict[Region, Rejection]:
        self.progress("Looking for races")
        self.races = find_races(self.subject, self.reference, choice, self.uses)
        return {region: Rejection(Outcome.WRONG, "races", detail) for region, detail in self.races.racy.items()}
