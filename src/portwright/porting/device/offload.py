"""The OpenMP offload target, and its checks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import accumulate
from pathlib import Path

from portwright import runtime
from portwright.emit.device.insertions import Insertions
from portwright.emit.offload.program import add_moves, launches_of, objection, offload_edits, parallel_regions
from portwright.ir import tree as t
from portwright.plan.device.blocks import is_many
from portwright.plan.device.model import DataPlan, Kernel
from portwright.porting.device.checks import SLOWDOWN, Agreements, Finding, Runner
from portwright.porting.device.target import Judgement, Trial, Written
from portwright.porting.evidence import check_of, count
from portwright.porting.results import Check, CompiledKernel, Traffic
from portwright.run.project import Project, Recipe, Result
from portwright.source.files import Language
from portwright.verify import offloading
from portwright.verify.comparison import Answer
from portwright.verify.cuda.nvcc import ARCHITECTURE
from portwright.verify.detector import detect_races
from portwright.verify.devices import Device, find_device, unmapped_access
from portwright.verify.executable import Executable
from portwright.verify.gpus import find_gpu
from portwright.verify.nvidia import Built, build_for_nvidia
from portwright.verify.observing import add_observations
from portwright.verify.overlay import edited_files
from portwright.verify.stopwatch import add_timed_moves, with_stopwatch

_THREADS = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive", "OMP_PROC_BIND": "false", "KMP_WARNINGS": "0"}
_LAUNCH_BYTES, _ROW_TABLE_BYTES = 4096, 2**20
_RACE_SECONDS = 10


class Offload:
    name = "offload"
    merges = repeats = False
    build_flags: tuple[str, ...] = ("-fopenmp",)

    def __init__(self, project: Project, program: t.Program, *, for_nvidia: bool = True) -> None:
        self._project, self._program, self.for_nvidia = project, program, for_nvidia

    def objection(self, kernel: Kernel) -> str:
        return objection(self._program, kernel)

    def write(self, plan: DataPlan, *, observed: bool = False, stopwatch: bool = False) -> Written:
        insertions = Insertions(self._program)
        if stopwatch:
            declarations = add_timed_moves(self._program, plan, insertions, add_moves)
        else:
            add_moves(plan, insertions)
            declarations = add_observations(self._program, plan, insertions) if observed else []
        emitted = offload_edits(self._program, plan, insertions)
        edited = edited_files(self._program, [*declarations, *plan.groundwork, *emitted.edits])
        files = {Path(name): data for name, data in edited.items()}
        files |= {Path(file).parent / name: runtime.header(name) for file, name in emitted.headers}
        return Written({self._project.relative(name): data for name, data in files.items()})

    def judge(self, plan: DataPlan, trial: Trial) -> Judgement:
        """Stops at the first check that does not pass."""
        device = offloading.SHADOWS if _is_fortran(plan) else find_device(trial.subject.project)
        if isinstance(device, str):
            return Judgement(Answer.UNDECIDED, [Check(name="output", status="not-run", detail=device)], "cpu")
        checks, run = [], _Checks(self, plan, trial, device)
        for answer, name, detail in run.all():
            checks.append(check_of(answer, name, detail))
            if answer not in (None, Answer.SAME):
                return Judgement(answer or Answer.UNDECIDED, checks, "host-device")
        if self.has_gpu(plan):
            return Judgement(Answer.SAME, checks, "gpu", run.traffic, compiled=run.compiled)
        notes = ["No GPU ran this port, so nothing is claimed about its speed."]
        return Judgement(Answer.SAME, checks, "host-device", run.traffic, notes, run.compiled)

    def has_gpu(self, plan: DataPlan) -> bool:
        return find_gpu(fortran=_is_fortran(plan)) is not None

    def for_timing(self, plan: DataPlan, project: Project, *, stopwatch: bool) -> Executable:
        gpu = find_gpu(fortran=_is_fortran(plan))
        assert gpu is not None
        files = {str(name): data for name, data in self.write(plan, stopwatch=stopwatch).files.items()}
        return Executable(project, files, replace(with_stopwatch(gpu.recipe) if stopwatch else gpu.recipe, side="port"))


def _is_fortran(plan: DataPlan) -> bool:
    return any(kernel.facts.function.language is Language.FORTRAN for kernel in plan.kernels)


def _compiled(plan: DataPlan, built: Built) -> Iterator[CompiledKernel]:
    """Of a kernel's regions, the last is its loop. A function whose symbol is not clear is left out."""
    for function in dict.fromkeys(kernel.facts.function for kernel in plan.kernels):
        kernels = sorted((k for k in plan.kernels if k.facts.function is function), key=lambda k: k.loop.span.start)
        name = re.escape(function.name.rpartition("::")[2])
        symbol = re.compile(rf"(?i){'main(__)?|' * function.is_main}(\w*_MOD_)?{name}(_|\$\d+)?|_Z\w*?\d{name}\w*")
        own = [
            one
            for key, one in built.bodies.items()
            if symbol.fullmatch(key) and len(one) == sum(map(parallel_regions, kernels))
        ]
        for kernel, end in zip(kernels, accumulate(map(parallel_regions, kernels)), strict=True) if own else ():
            shape = {
                "loop": kernel.loop.id,
                "name": f"{function.name}:{kernel.loop.span.line}",
                "threads": 0,
                "tiled": False,
            }
            yield CompiledKernel.model_validate(shape | asdict(own[0][end - 1]))


class _Checks:
    def __init__(self, target: Offload, plan: DataPlan, trial: Trial, device: Device) -> None:
        self._target, self._plan, self._trial, self._device = target, plan, trial, device
        self._project, self._reference = trial.subject.project, trial.reference
        self._files, self._env = target.write(plan).files, {**device.env, **_THREADS}
        self.traffic: Traffic | None = None
        self.compiled: list[CompiledKernel] = []

    def all(self) -> Iterator[Finding]:
        self._trial.progress(f"Running {count(len(self._plan.kernels), 'kernel')} with the device's memory kept apart")
        shadowed = self._device is offloading.SHADOWS
        where = "with every copy replayed against shadow memory" if shadowed else "on a device with its own memory"
        agreements = Agreements(
            self._plan, self._trial, Runner(self._build, where, self._env, self._fault, self._device.recipe.family)
        )
        try:
            yield from agreements.findings()
            yield self._traffic(agreements.port)
        finally:
            agreements.port.discard()
        self._trial.progress("Looking for races, and compiling for NVIDIA")
        yield self._races()
        if self._target.for_nvidia:
            yield self._nvidia()

    def _nvidia(self) -> Finding:
        if (built := build_for_nvidia(self._project, self._files)) is None:
            return None, "nvidia", "no compiler here builds these sources for an NVIDIA GPU"
        if built.complaint:
            return Answer.UNDECIDED, "nvidia", f"{built.compiler} does not compile it for NVIDIA: {built.complaint}"
        self.compiled = list(_compiled(self._plan, built))
        how = "to PTX" if built.compiler == "clang" else "and links them"
        return Answer.SAME, "nvidia", f"{built.compiler} compiles the kernels {how} for {ARCHITECTURE}"

    def _build(self, plan: DataPlan, observed: bool, adjusted: Callable[[Recipe], Recipe]) -> Executable:
        files = {str(name): data for name, data in self._target.write(plan, observed=observed).files.items()}
        return Executable(self._project, files, adjusted(replace(self._device.recipe, side="port")))

    def _fault(self, result: Result) -> str:
        return fault.message if (fault := unmapped_access(result, self._project)) else ""

    def _traffic(self, port: Executable) -> Finding:
        env, exchange = {**self._env, **offloading.REPORTING}, {offloading.TRAFFIC_FILE: b""}
        cases, limit = self._reference.cases, self._reference.limit
        runs = [port.run(case, env, limit(case, SLOWDOWN), exchange=exchange) for case in cases]
        counts = offloading.count_traffic(runs)
        self.traffic = Traffic(launches=counts.launches, bytes_to_device=counts.to_device, bytes_to_host=counts.to_host)
        entries = sum(
            self._trial.entries.get(kernel.loop.id, 0) * launches_of(self._plan, kernel)
            for kernel in self._plan.kernels
        )
        if any(run.result.overflowed or run.result.timed_out for run in runs):
            return Answer.UNDECIDED, "traffic", "the run was too long to count its launches; give smaller inputs"
        if counts.kernels < sum(launches_of(self._plan, kernel) for kernel in self._plan.kernels):
            return Answer.UNDECIDED, "traffic", "a kernel was never launched on these inputs, or only its fallback ran"
        has_rows = any(is_many(block) for kernel in self._plan.kernels for block in kernel.arrays)
        if counts.most_at_a_launch > (_ROW_TABLE_BYTES if has_rows else _LAUNCH_BYTES):
            return Answer.UNDECIDED, "traffic", f"a launch moved {counts.most_at_a_launch:,} bytes outside the plan"
        moved = f"{counts.to_device:,} bytes went to the device and {counts.to_host:,} came back"
        launches = count(counts.launches, "launch", "launches")
        idle = f"; {entries - counts.launches:,} times a loop was empty or fell back" * (entries > counts.launches)
        return Answer.SAME, "traffic", f"every kernel ran, in {launches}; {moved}; no launch moved an array{idle}"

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
