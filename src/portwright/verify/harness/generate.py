"""From functions to a tested main program that calls them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from portwright.analysis.program import Analysis
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.run.project import Build, BuildError, Case, Project
from portwright.verify.harness.drivers import Driver, UndrivableError
from portwright.verify.harness.inputs import checked_inputs, timed_inputs
from portwright.verify.harness.needs import Needs
from portwright.verify.harness.program import Trial, with_harness, write_driver
from portwright.verify.harness.screening import screening_build, surviving, timed_call


@dataclass(frozen=True)
class Harness:
    """`skipped` says, by key, why a function is not called."""

    project: Project
    checks: tuple[Case, ...]
    timing: Case | None
    skipped: Mapping[str, str]


def generate_harness(
    analysis: Analysis, functions: Iterable[t.Function], project: Project, *, overlaps: bool = True, timing: bool = True
) -> Harness:
    """With `overlaps`, some calls get arguments that share memory. Without `timing`, no case is found to time."""
    entries = _Entries(analysis, project, overlaps)
    wanted = {function.key: entries.reaching(function) for function in functions}
    trials, build = _built(analysis, project, entries)
    checked: list[Trial] = []
    timed: list[str] = []
    if build is not None:
        checked = surviving(build, [trial for trial in trials if not trial.timed])
        for key, driver in entries.drivers.items():
            if any(trial.driver is driver and trial.inputs.size for trial in checked):
                large = [trial for trial in trials if trial.timed and trial.driver is driver]
                timed += [timed_call(build, large, len(entries.drivers))] if timing else []
            else:
                entries.reasons.setdefault(key, "the original crashes, stops or never ends on every generated input")
        build.discard()
    skipped = {
        key: entries.reasons[keys[0]] for key, keys in wanted.items() if all(each in entries.reasons for each in keys)
    }
    if not checked:
        return Harness(project, (), None, skipped)
    lists = " ".join(str(trial.number) for trial in checked), " ".join(filter(None, timed))
    case = Case(("timing",)) if lists[1] else None
    return Harness(with_harness(analysis, project, trials, *lists), (Case(),), case, skipped)


class _Entries:
    """The functions that the harness calls, each with its driver or the reason why it has none."""

    def __init__(self, analysis: Analysis, project: Project, overlaps: bool) -> None:
        self._analysis = analysis
        self._overlaps = overlaps
        self._project = project
        self.drivers: dict[str, Driver] = {}
        self.reasons: dict[str, str] = {}
        self._functions = {function.key: function for function in analysis.program.functions}
        self._callers: dict[str, dict[str, None]] = defaultdict(dict)
        for caller in analysis.program.functions:
            if caller.host in self._functions:
                self._callers[caller.key][caller.host] = None
            for node in walk(*caller.body):
                if isinstance(node, t.Call) and node.key != caller.key:
                    self._callers[node.key][caller.key] = None

    def reaching(self, function: t.Function, seen: frozenset[str] = frozenset()) -> list[str]:
        """A function that only its own file can call is entered through its callers, as the analysis relies on
        what they pass. So is one that has no driver."""
        callers = [self._functions[key] for key in self._callers[function.key] if key not in seen]
        private = not function.exported and not function.address_taken and bool(callers)
        if not private and self._drive(function):
            return [function.key]
        found = [key for caller in callers for key in self.reaching(caller, seen | {function.key})]
        return list(dict.fromkeys(found if private else [function.key, *found]))

    def _drive(self, function: t.Function) -> bool:
        key = function.key
        if key not in self.drivers and key not in self.reasons:
            needs = Needs(self._analysis.trace(function, function.body))
            driver = Driver(function, f"pw_driver_{len(self.drivers)}", needs)
            try:
                write_driver(self._analysis, self._project, driver)
                driver.overlaps *= self._overlaps
                self.drivers[key] = driver
            except UndrivableError as error:
                self.reasons[key] = str(error)
        return key in self.drivers


def _trials(drivers: Iterable[Driver]) -> list[Trial]:
    trials: list[Trial] = []
    for driver in drivers:
        checked = checked_inputs(driver.needs, driver.fixed, driver.overlaps)
        for rank, inputs in enumerate([*checked, *timed_inputs(driver.needs, driver.fixed)]):
            trials.append(Trial(len(trials), driver, inputs, timed=rank >= len(checked)))
    return trials


def _built(analysis: Analysis, project: Project, entries: _Entries) -> tuple[list[Trial], Build | None]:
    """A driver that does not compile costs only its own function."""

    def attempt(drivers: Sequence[Driver]) -> tuple[list[Trial], Build | None]:
        trials = _trials(drivers)
        return trials, screening_build(with_harness(analysis, project, trials)) if trials else None

    try:
        return attempt(list(entries.drivers.values()))
    except BuildError as first:
        for key, driver in entries.drivers.items():
            try:
                if len(entries.drivers) == 1:
                    raise
                with_harness(analysis, project, _trials([driver])).build().discard()
            except BuildError as error:
                entries.reasons[key] = f"its generated caller does not build: {_first_complaint(error)}"
        if not entries.reasons.keys() & entries.drivers.keys():
            raise first from None
    return attempt([driver for key, driver in entries.drivers.items() if key not in entries.reasons])


def _first_complaint(error: BuildError) -> str:
    lines = (line for line in error.log.splitlines() if "rror" in line or "undefined reference" in line)
    return next(lines, error.message).rpartition("rror: ")[2].rpartition("): ")[2].strip()
