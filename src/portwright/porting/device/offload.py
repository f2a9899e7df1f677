"""The OpenMP offload target, and its checks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from portwright import runtime
from portwright.emit.device.insertions import Insertions, region_of
from portwright.emit.offload.program import add_moves, objection, offload_edits
from portwright.ir import tree as t
from portwright.plan.device.model import DataPlan, Kernel
from portwright.porting.device.target import Judgement, Trial, Written
from portwright.porting.evidence import count
from portwright.porting.results import Check, Traffic
from portwright.run.project import Case, Project, Recipe, Result
from portwright.source.files import Language
from portwright.verify import offloading
from portwright.verify.comparison import Agreement, Answer, combine, compare
from portwright.verify.detector import detect_races
from portwright.verify.devices import Device, find_device, unmapped_access
from portwright.verify.executable import Executable
from portwright.verify.observing import EXCHANGE, ObservedOriginal, add_observations, observing
from portwright.verify.overlay import edited_files
from portwright.verify.probe import complaint
from portwright.verify.reference import without_contraction
from portwright.verify.shaking import ShakenRuns

_THREADS = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive", "OMP_PROC_BIND": "false"}
_SLOWDOWN = 200
_LAUNCH_BYTES = 4096
_RACE_SECONDS = 10

Finding = tuple[Answer | None, str, str]
"""An answer, or None for a check that could not run; the check's name; and its detail."""


class Offload:
    name = "offload"
    build_flags: tuple[str, ...] = ("-fopenmp",)

    def __init__(self, project: Project, program: t.Program) -> None:
        self._project, self._program = project, program

    def objection(self, kernel: Kernel) -> str:
        return objection(self._program, kernel)

    def write(self, plan: DataPlan, *, observed: bool = False) -> Written:
        insertions = Insertions(self._program)
        add_moves(plan, insertions)
        declarations = add_observations(self._program, plan, insertions) if observed else []
        emitted = offload_edits(self._program, plan, insertions)
        edited = edited_files(self._program, [*declarations, *plan.groundwork, *emitted.edits])
        files = {Path(name): data for name, data in edited.items()}
        files |= {Path(file).parent / name: runtime.header(name) for file, name in emitted.headers}
        return Written({self._project.relative(name): data for name, data in files.items()})

    def judge(self, plan: DataPlan, trial: Trial) -> Judgement:
        """Stops at the first check that does not pass."""
        fortran = any(kernel.facts.function.language is Language.FORTRAN for kernel in plan.kernels)
        device = offloading.SHADOWS if fortran else find_device(trial.subject.project)
        if isinstance(device, str):
            return Judgement(Answer.UNDECIDED, [Check(name="output", status="not-run", detail=device)], "cpu")
        checks, run = [], _Checks(self, plan, trial, device)
        for answer, name, detail in run.all():
            status = "passed" if answer is Answer.SAME else "failed" if answer is Answer.DIFFERENT else "not-run"
            checks.append(Check.model_validate({"name": name, "status": status, "detail": detail}))
            if answer not in (None, Answer.SAME):
                return Judgement(answer or Answer.UNDECIDED, checks, "host-device")
        notes = ["No GPU ran this port, so nothing is claimed about its speed."]
        return Judgement(Answer.SAME, checks, "host-device", run.traffic, notes)


class _Checks:
    def __init__(self, target: Offload, plan: DataPlan, trial: Trial, device: Device) -> None:
        self._target, self._plan, self._trial, self._device = target, plan, trial, device
        self._project, self._reference = trial.subject.project, trial.reference
        self._recipe = replace(device.recipe, side="port")
        self._files = target.write(plan).files
        self.traffic: Traffic | None = None

    def all(self) -> Iterator[Finding]:
        self._trial.progress(f"Running {count(len(self._plan.kernels), 'kernel')} with the device's memory kept apart")
        yield self._output()
        yield from self._memory_and_traffic()
        self._trial.progress("Looking for races, and compiling for NVIDIA")
        yield self._races()
        said = offloading.nvidia_complaint(self._project, self._files)
        if said is None:
            yield None, "nvidia", "no compiler here builds these sources for an NVIDIA GPU"
        else:
            answer = Answer.DIFFERENT if said else Answer.SAME
            yield answer, "nvidia", said or "clang compiles the kernels to PTX for sm_80"

    def _output(self) -> Finding:
        shadowed = self._device is offloading.SHADOWS
        where = "with every copy replayed against shadow memory" if shadowed else "on a device with its own memory"
        found = self._compare_output(self._recipe, self._reference.first.__getitem__)
        if found.answer is Answer.SAME:
            return _finding("output", found, f"output and exit status agree {where}")
        # Another compiler fuses other multiplications and additions, which an ill-conditioned program magnifies.
        original = Executable(self._project, {}, without_contraction(self._project, Recipe()))
        recipe = without_contraction(self._project, self._recipe)
        found = self._compare_output(recipe, lambda case: original.run(case, {}, self._reference.limit(case)).result)
        original.discard()
        return _finding("output", found, f"output and exit status agree {where}, if both sides have -ffp-contract=off")

    def _compare_output(self, recipe: Recipe, expected: Callable[[Case], Result]) -> Agreement:
        reference, env = self._reference, {**self._device.env, **_THREADS}
        port = Executable(self._project, {str(name): data for name, data in self._files.items()}, recipe)
        if error := port.build_error():
            return Agreement(Answer.DIFFERENT, f"it does not build: {complaint(error.log)}")
        summing = [region_of(kernel) for kernel in self._plan.kernels if kernel.reorders]
        shaken, found = ShakenRuns(self._trial.subject, reference, summing), []
        for case in reference.cases:
            result = port.run(case, env, reference.limit(case, _SLOWDOWN)).result
            if fault := unmapped_access(result, self._project):
                return Agreement(Answer.DIFFERENT, fault.message)
            rounded = None if self._project.options.exact else reference.rounded(case, shaken)
            found.append(compare(expected(case), result, reference.masking[case].masks, rounded))
        port.discard()
        return combine(found)

    def _memory_and_traffic(self) -> Iterator[Finding]:
        files = {str(name): data for name, data in self._target.write(self._plan, observed=True).files.items()}
        port = Executable(self._project, files, observing(without_contraction(self._project, self._recipe)))
        original = ObservedOriginal(self._trial.subject, self._reference, self._plan)
        if error := original.executable.build_error() or port.build_error():
            yield Answer.UNDECIDED, "memory", f"its test build failed: {complaint(error.log)}"
            return
        env, cases = {**self._device.env, **_THREADS, **offloading.REPORTING}, self._reference.cases
        exchange = {**EXCHANGE, offloading.TRAFFIC_FILE: b""}
        runs = [port.run(case, env, self._reference.limit(case, _SLOWDOWN), exchange=exchange) for case in cases]
        observed = [original.compare(case, run) for case, run in zip(cases, runs, strict=True)]
        port.discard()
        original.executable.discard()
        if values := sum(one.values_compared for one in observed):
            detail = f"{count(values, 'value')} that came back from the device agree at full precision"
            yield _finding("memory", combine(one.agreement for one in observed), detail)
        else:
            yield (
                None,
                "memory",
                "no array or sum comes back in a form that can be recorded; the output is the evidence",
            )
        counts = offloading.count_traffic(runs)
        self.traffic = Traffic(launches=counts.launches, bytes_to_device=counts.to_device, bytes_to_host=counts.to_host)
        if counts.kernels < len(self._plan.kernels):
            yield Answer.UNDECIDED, "traffic", "a kernel was never launched on these inputs, or only its fallback ran"
        elif counts.most_at_a_launch > _LAUNCH_BYTES:
            yield Answer.UNDECIDED, "traffic", f"a launch moved {counts.most_at_a_launch:,} bytes outside the plan"
        else:
            moved = f"{counts.to_device:,} bytes went to the device and {counts.to_host:,} came back"
            launches = count(counts.launches, "launch", "launches")
            yield Answer.SAME, "traffic", f"every kernel ran, in {launches}; {moved}; no launch moved an array"

    def _races(self) -> Finding:
        found = detect_races(
            self._project, self._reference.cases, self._files, "port", threads=(3,), timeout=_RACE_SECONDS
        )
        if found.races:
            first = found.races[0].first
            return Answer.DIFFERENT, "races", f"ThreadSanitizer reports a race at {first.file}:{first.line} of the port"
        return (
            None if found.not_run else Answer.SAME,
            "races",
            found.not_run or f"ThreadSanitizer saw none; {found.detail}",
        )


def _finding(name: str, found: Agreement, passed: str) -> Finding:
    if found.answer is not Answer.SAME:
        return found.answer, name, found.detail
    rounding = f", but for rounding of up to {found.deviation:.1e} (relative) in {count(found.moved, 'value')}"
    return Answer.SAME, name, passed + rounding * bool(found.moved)
