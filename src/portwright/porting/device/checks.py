"""The checks that every device target makes: of a port's output, and of what comes back to the host."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from portwright.emit.device.insertions import region_of
from portwright.plan.device.model import DataPlan
from portwright.porting.device.target import Trial
from portwright.porting.evidence import count
from portwright.run.project import Case, Recipe, Result
from portwright.run.toolchain import Family
from portwright.verify.comparison import CEILING, MULTIPLE, Agreement, Answer, combine, compare
from portwright.verify.executable import Executable
from portwright.verify.observed import Observation, ObservedOriginal
from portwright.verify.observing import observing, watched
from portwright.verify.probe import complaint
from portwright.verify.reference import without_contraction
from portwright.verify.rules import Rules, ruled
from portwright.verify.shaking import ShakenRuns

SLOWDOWN = 200

Finding = tuple[Answer | None, str, str]
"""An answer, or None for a check that could not run; the check's name; and its detail."""


@dataclass(frozen=True)
class Runner:
    """`build` gives the port of a plan, with `add_observations` applied if the flag is set, and with its recipe passed
    through the function. `where` ends a sentence, and `fault` says what the device itself found wrong in a run."""

    build: Callable[[DataPlan, bool, Callable[[Recipe], Recipe]], Executable]
    where: str
    env: Mapping[str, str] = field(default_factory=dict)
    fault: Callable[[Result], str] = lambda _: ""
    family: Family = "gcc"


class Agreements:
    """`port` is the build that the user gets. The caller discards it."""

    def __init__(self, plan: DataPlan, trial: Trial, runner: Runner) -> None:
        self._plan, self._trial, self._runner = plan, trial, runner
        self._project, self._reference = trial.subject.project, trial.reference
        self._uncontracted = partial(without_contraction, self._project)
        self.port = runner.build(plan, False, lambda recipe: recipe)

    def findings(self) -> Iterator[Finding]:
        """`output`, then `memory`."""
        yield self._output()
        yield self._memory()

    def _output(self) -> Finding:
        if error := self.port.build_error():
            return Answer.DIFFERENT, "output", f"it does not build: {complaint(error.log)}"
        passed = f"output and exit status agree {self._runner.where}"
        if (found := self._compare_output(self.port, self._reference.first.__getitem__)).answer is Answer.SAME:
            return _finding("output", found, passed)
        # Another compiler fuses other multiplications and additions, and a program may print its name.
        original = Executable(self._project, {}, self._uncontracted(Recipe(self._runner.family)))
        port = self._runner.build(self._plan, False, self._uncontracted)

        def expected(case: Case) -> Result:
            return original.run(case, {}, self._reference.limit(case)).result

        try:
            if not port.build_error():
                found = self._compare_output(port, expected)
            if found.answer is Answer.DIFFERENT and (moved := self._movement_of_sums()):
                # A few random roundings can all leave a short sum where it was.
                rules = replace(Rules.of(self._project.options), rtol=min(MULTIPLE * moved, CEILING))
                if not Rules.of(self._project.options).has_tolerance:
                    found = self._compare_output(port, lambda case: ruled(expected(case), rules))
                if found.answer is not Answer.SAME:
                    why = "its sums are right, but the program magnifies their rounding too much to decide"
                    return Answer.UNDECIDED, "output", f"{why}: {found.detail}"
        finally:
            original.discard()
            port.discard()
        return _finding("output", found, f"{passed}, if both sides have one compiler and -ffp-contract=off")

    def _compare_output(self, port: Executable, expected: Callable[[Case], Result]) -> Agreement:
        reference, found = self._reference, []
        for case in reference.cases:
            result = port.run(case, self._runner.env, reference.limit(case, SLOWDOWN)).result
            if fault := self._runner.fault(result):
                return Agreement(Answer.DIFFERENT, fault)
            rounded = None if self._project.options.exact else reference.rounded(case, self._shaken)
            found.append(compare(expected(case), result, reference.masking[case].masks, rounded))
        return combine(found)

    @cached_property
    def _shaken(self) -> ShakenRuns:
        summing = [region_of(kernel) for kernel in self._plan.kernels if kernel.reorders]
        return ShakenRuns(self._trial.subject, self._reference, summing)

    def _movement_of_sums(self) -> float:
        """How far the sums' rounding moved them, if nothing else sets the port apart from the original; else 0."""
        if not any(kernel.reorders for kernel in self._plan.kernels) or isinstance(self._observed, str):
            return 0
        right = all(one.same_output and one.agreement.answer is Answer.SAME for one in self._observed)
        return right * max(one.agreement.deviation for one in self._observed)

    @cached_property
    def _observed(self) -> list[Observation] | str:
        """Or why the test build failed."""
        plan, reference, env = watched(self._plan), self._reference, self._runner.env
        port = self._runner.build(plan, True, lambda recipe: observing(self._uncontracted(recipe)))
        original = ObservedOriginal(self._trial.subject, reference, plan, self._runner.family)
        try:
            if error := original.executable.build_error() or port.build_error():
                return complaint(error.log)
            return [
                original.compare(
                    one, port.run(one, env, reference.limit(one, SLOWDOWN), exchange=original.exchange(one))
                )
                for one in reference.cases
            ]
        finally:
            port.discard()
            original.discard()

    def _memory(self) -> Finding:
        if isinstance(self._observed, str):
            return Answer.UNDECIDED, "memory", f"its test build failed: {self._observed}"
        if not (values := sum(one.values_compared for one in self._observed)):
            return None, "memory", "nothing comes back in a form that can be recorded; the output is the evidence"
        detail = f"{count(values, 'value')} that came back from the device agree at full precision"
        return _finding("memory", combine(one.agreement for one in self._observed), detail)


def _finding(name: str, found: Agreement, passed: str) -> Finding:
    if found.answer is not Answer.SAME:
        return found.answer, name, found.detail
    rounding = f", but for rounding of up to {found.deviation:.1e} (relative) in {count(found.moved, 'value')}"
    return Answer.SAME, name, passed + rounding * bool(found.moved)
