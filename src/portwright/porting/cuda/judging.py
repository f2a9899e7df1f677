"""Runs a port against its original on the emulator."""

import functools
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.porting import build_files
from portwright.porting.translation import Translation, build_translation
from portwright.run.project import Build, Case, Project, Recipe, Result
from portwright.run.workers import cores
from portwright.verify import masking
from portwright.verify.comparison import Agreement, Answer, combine, compare
from portwright.verify.cuda import order_env
from portwright.verify.device_memory import LOG_VARIABLE, LOGGER, DeviceLog, MemoryAgreement, compare_memory, read_log
from portwright.verify.executable import Run
from portwright.verify.fusing import unfused_flags
from portwright.verify.masking import CLOCK_LOG
from portwright.verify.reference import FALSE_CLOCK, check_ended
from portwright.verify.rules import Rules, ruled
from portwright.verify.transcript import Masks

# The first three let gcc vectorize, and change no result. The last keeps it from fusing operations.
PORT_FLAGS = ("-fopenmp", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off")
LENIENT_FLAGS = ("-fno-strict-aliasing", "-fwrapv")
OTHER_ORDERS = (1, 2, 3)

_WATCHED = Recipe(extra=(FALSE_CLOCK, LOGGER), link_flags=("-ldl", "-lstdc++"))
_SLOWER = 10


@dataclass(frozen=True)
class Watched:
    result: Result
    log: DeviceLog
    read_clock: bytes


@dataclass(frozen=True)
class Verdict:
    """`output` is about what is printed and written; `memory` has an entry for each run."""

    output: Agreement
    memory: tuple[MemoryAgreement, ...]

    @property
    def difference(self) -> str:
        found = [self.output.detail] * (self.output.answer is Answer.DIFFERENT) + [m.difference for m in self.memory]
        return next(filter(None, found), "")

    @property
    def agrees(self) -> bool:
        return self.output.answer is Answer.SAME and not self.difference

    @property
    def unseen(self) -> list[str]:
        return max((each.unseen for each in self.memory), key=len, default=[])


class Judge:
    """Both sides read the same false clock, so times, rates and seeds taken from it come out the same."""

    def __init__(self, project: Project) -> None:
        """Raises if the original does not build, crashes or does not end."""
        self.project = project
        self.threads = (1, max(3, cores()))
        self.masked: list[str] = []
        self._rules = Rules.of(project.options)
        self._clock = masking.false_clock(project)
        self.unfused = unfused_flags(project)
        flags = ("-ffp-contract=off", *self.unfused)
        self._original = project.build({}, replace(_WATCHED, flags=flags, cuda="emulator"))
        self._emulated = functools.cache(self._emulate)
        self._masks = functools.cache(self._find_masks)
        self._sums = not project.options.exact and any(b"atomic" in data for data in project.files.values())
        self.first = {case: self._emulated(case, 0) for case in project.cases}
        for case, watched in self.first.items():
            check_ended(project, case, watched.result)

    def _run(self, build: Build, case: Case, env: Mapping[str, str], timeout: float | None = None) -> Watched:
        with tempfile.TemporaryDirectory(dir=self.project.scratch) as folder:
            log, clock = Path(folder, "device"), Path(folder, "clock")
            log.touch()
            clock.touch()
            result = build.run(case, {**env, LOG_VARIABLE: str(log), CLOCK_LOG: str(clock)}, timeout)
            return Watched(ruled(result, self._rules), read_log(log.read_bytes()), clock.read_bytes())

    def _emulate(self, case: Case, order: int) -> Watched:
        return self._run(self._original, case, {**self._clock, **order_env(order)})

    def _reordered(self, case: Case) -> Iterator[Watched]:
        return (self._emulated(case, order) for order in OTHER_ORDERS if not self.project.options.exact)

    def decided_by_order(self) -> str:
        """The first result for the host that other orders of the original's threads change by more than rounding."""
        for case, first in self.first.items():
            seen = {record.what for record in first.log.records if record.seen_by_host}
            for other in self._reordered(case):
                if found := [what for what in self._compare_memory(case, other.log).order_dependent if what in seen]:
                    return found[0]
        return ""

    def _find_masks(self, case: Case) -> Masks:
        """For addresses, and for times when the two sides read the clock a different number of times."""

        def clocked(clock: dict[str, str], _repeat: int) -> Run:
            watched = self._run(self._original, case, {**clock, **order_env(0)})
            return Run(watched.result, {CLOCK_LOG: watched.read_clock})

        found = masking.diagnose(self.project, clocked({}, 0).result, clocked)
        self.masked += found.lines
        return found.masks

    def judge(self, translation: Translation, flags: tuple[str, ...] = PORT_FLAGS) -> Verdict:
        """Raises `BuildError` if the port does not build."""
        if build_files.uses_script(self.project):
            script = {Path(build_files.SCRIPT): build_files.script(self.project, translation)}
            translation = replace(translation, files={**translation.files, **script})
        build = build_translation(self.project, translation, replace(_WATCHED, flags=flags))
        outputs, memories = [], []
        try:
            for threads, case in ((threads, case) for threads in self.threads for case in self.project.cases):
                env = {**self._clock, "OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "passive"}
                limit = min(self.project.options.timeout, 60 + _SLOWER * self.first[case].result.seconds)
                actual = self._run(build, case, env, limit)
                outputs.append(self._compare_output(case, actual.result))
                if not actual.result.timed_out:
                    memories.append(self._compare_memory(case, actual.log))
                if not Verdict(outputs[-1], tuple(memories)).agrees:
                    break
        finally:
            build.discard()
        return Verdict(combine(outputs), tuple(memories))

    def _compare_output(self, case: Case, actual: Result) -> Agreement:
        expected = self.first[case].result
        found = compare(expected, actual, {})
        if found.answer is not Answer.DIFFERENT or actual.status != expected.status:
            return found
        rounded = None if self.project.options.exact else [each.result for each in self._reordered(case)]
        found = compare(expected, actual, {}, rounded)
        return found if found.answer is Answer.SAME else compare(expected, actual, self._masks(case), rounded)

    def _compare_memory(self, case: Case, actual: DeviceLog) -> MemoryAgreement:
        def reordered() -> list[DeviceLog]:
            return [each.log for each in self._reordered(case)]

        return compare_memory(self.first[case].log, actual, reordered, self._rules, sums=self._sums)
