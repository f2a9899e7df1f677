"""What a CUDA port must pass."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from portwright.emit.cuda.program import CudaPort, cuda_name
from portwright.emit.device.insertions import region_of
from portwright.plan.device.blocks import is_many
from portwright.plan.device.model import DataPlan
from portwright.porting.device.target import Judgement, Trial
from portwright.porting.evidence import count
from portwright.porting.results import Check, CompiledKernel, Traffic
from portwright.run.cuda import find_nvcc, gpu_compiler
from portwright.run.project import BuildError, Case, Project, Recipe, Result
from portwright.source.cuda_refusals import UnsupportedCudaError
from portwright.verify.comparison import Agreement, Answer, combine, compare
from portwright.verify.cuda.examining import Examination, examine_runs
from portwright.verify.cuda.nvcc import ARCHITECTURE, compile_port
from portwright.verify.cuda.ports import PLANNED, Version, planned_traffic, version_of
from portwright.verify.devices import UNSET_MEMORY
from portwright.verify.executable import Executable, Run
from portwright.verify.observed import ObservedOriginal
from portwright.verify.observing import EXCHANGE, observing
from portwright.verify.probe import complaint
from portwright.verify.reference import without_contraction
from portwright.verify.shaking import ShakenRuns

_CHECKING_SECONDS = 30
_LAUNCH_BYTES = 2**16
_ROW_BYTES = 16
_RELAXED = "--expt-relaxed-constexpr"
_FILES = {**EXCHANGE, PLANNED: b""}

Finding = tuple[Answer | None, str, str]
"""An answer, or None for a check that could not run; the check's name; and its detail."""
Runs = Mapping[Case, list[Run]]


class CudaChecks:
    """`observed` is the port with lines that record its arrays; without it, the output shows them."""

    def __init__(self, home: Project, plan: DataPlan, trial: Trial, port: CudaPort, observed: CudaPort | None) -> None:
        self._home, self._plan, self._trial, self._port, self._observed = home, plan, trial, port, observed
        self._project, self._reference = trial.subject.project, trial.reference
        self.flags: tuple[str, ...] = ("-rdc=true",) * port.separate
        self._traffic: Traffic | None = None
        self._compiled: list[CompiledKernel] = []

    def judge(self) -> Judgement:
        """Stops at the first check that does not pass."""
        checks: list[Check] = []
        for answer, name, detail in self._findings():
            status = "passed" if answer is Answer.SAME else "failed" if answer is Answer.DIFFERENT else "not-run"
            checks.append(Check.model_validate({"name": name, "status": status, "detail": detail}))
            if answer and answer is not Answer.SAME:
                return Judgement(answer, checks, "gpu" if gpu_compiler() else "emulator")
        ran_on = "gpu" if gpu_compiler() else "emulator"
        return Judgement(Answer.SAME, checks, ran_on, self._traffic, list(self._notes()), self._compiled)

    def _notes(self) -> Iterator[str]:
        if not gpu_compiler():
            yield "No GPU ran this port, so nothing is claimed about its speed."
        if self._home.own_build and not self._home.options.port_build:
            names = ", ".join(str(cuda_name(self._home.relative(unit.path))) for unit in self._port.units)
            yield f"Have the build compile {names} with nvcc, and link with nvcc; --port-build tests such a build."
        for old, new in self._port.renamed.items():
            yield f"`{old}` is now `{new}`, since C++ or CUDA has taken that name."

    def _findings(self) -> Iterator[Finding]:
        self._trial.progress(f"Compiling {count(len(self._plan.kernels), 'kernel')} with nvcc")
        yield self._nvcc()
        self._trial.progress("Running the port on the checking emulator")
        try:
            yield from self._run()
        except BuildError as error:
            yield Answer.UNDECIDED, "output", f"it does not build: {complaint(error.log or error.message)}"
        except UnsupportedCudaError as error:
            yield Answer.UNDECIDED, "output", f"the emulator cannot run it: {error.message}"

    def _nvcc(self) -> Finding:
        if not (nvcc := find_nvcc()):
            return None, "nvcc", "nvcc was not found, so only the emulator compiled the port"
        home, port = self._home, self._port
        sources = {str(unit.path) for unit in port.units}
        files = {home.relative(cuda_name(Path(n)) if n in sources else n): data for n, data in port.files.items()}
        units = [replace(unit, path=cuda_name(unit.path)) for unit in port.units]
        found = compile_port(nvcc, home, files, units, self.flags)
        if _RELAXED in found.complaint:
            self.flags += (_RELAXED,)
            found = compile_port(nvcc, home, files, units, self.flags)
        if found.complaint:
            return Answer.UNDECIDED, "nvcc", f"nvcc does not accept the port: {found.complaint}"
        for kernel, name in port.kernels.items():
            if resources := found.of(name):
                shape = {"threads": port.threads[kernel], "tiled": kernel in port.tiled}
                self._compiled.append(
                    CompiledKernel.model_validate({"loop": kernel.loop.id, "name": name, **shape, **asdict(resources)})
                )
        return Answer.SAME, "nvcc", f"nvcc compiles the port for {ARCHITECTURE}"

    def _run(self) -> Iterator[Finding]:
        version = version_of(self._project, self._observed or self._port)
        recipe = without_contraction(self._project, version.recipe)
        version = replace(version, recipe=observing(recipe) if self._observed else recipe)
        limits = {case: min(self._project.options.timeout, _CHECKING_SECONDS) for case in self._reference.cases}
        checked, runs = self._emulate(version, "checker", limits)
        cut_short = any(run.result.timed_out for own in runs.values() for run in own)
        yield self._faults(checked, cut_short=cut_short)
        if cut_short:
            limits = dict.fromkeys(self._reference.cases, self._project.options.timeout)
            checked, runs = self._emulate(version, "emulator", limits)
        results, where = runs, "on the emulator"
        if gpu_compiler():
            self._trial.progress("Running the port on the GPU")
            results, where = self._on_gpu(version), "on the GPU"
        yield self._output(results, where)
        if self._observed:
            yield self._memory(results)
        yield self._against_plan(checked, runs)

    def _emulate(self, version: Version, device: str, limits: Mapping[Case, float]) -> tuple[Examination, Runs]:
        recipe = replace(version.recipe, cuda="checker" if device == "checker" else "emulator")
        return examine_runs(self._project, version.tallied().overlay, recipe, limits, UNSET_MEMORY, _FILES)

    def _on_gpu(self, version: Version) -> Runs:
        port = Executable(self._project, version.overlay, replace(version.recipe, cuda="gpu"))
        try:
            return {case: [port.run(case, UNSET_MEMORY, exchange=_FILES)] for case in self._reference.cases}
        finally:
            port.discard()

    def _faults(self, checked: Examination, *, cut_short: bool) -> Finding:
        if checked.findings:
            first = checked.findings[0]
            return Answer.DIFFERENT, "faults", f"{first.code} at line {first.line} of the port: {first.message}"
        if checked.undecided and not cut_short:
            return Answer.DIFFERENT, "faults", checked.undecided
        detail = "the emulator found no race, bad access or bad call"
        if cut_short:
            return (
                Answer.SAME,
                "faults",
                f"{detail} in the first {_CHECKING_SECONDS} s; smaller --args would let it finish",
            )
        return Answer.SAME, "faults", "; ".join(filter(None, (f"{detail}, in two orders of threads", checked.sampled)))

    def _output(self, runs: Runs, where: str) -> Finding:
        reference, passed = self._reference, f"output and exit status agree {where}"
        found = self._compare(runs, reference.first.__getitem__)
        if found.answer is Answer.SAME:
            return _finding("output", found, passed)
        # The port was built without fused multiplications and additions, which an ill-conditioned program magnifies.
        original = Executable(self._project, {}, without_contraction(self._project, Recipe()))
        found = self._compare(runs, lambda case: original.run(case, {}, reference.limit(case)).result)
        original.discard()
        return _finding("output", found, f"{passed}, if the original has -ffp-contract=off")

    def _compare(self, runs: Runs, expected: Callable[[Case], Result]) -> Agreement:
        reference = self._reference
        summing = [region_of(kernel) for kernel in self._plan.kernels if kernel.reorders]
        shaken, found = ShakenRuns(self._trial.subject, reference, summing), []
        for case, own in runs.items():
            rounded = None if self._project.options.exact else reference.rounded(case, shaken)
            results = {
                (run.result.stdout, run.result.stderr, run.result.status, *run.result.files.values()): run.result
                for run in own
            }
            found += [compare(expected(case), one, reference.masking[case].masks, rounded) for one in results.values()]
        return combine(found)

    def _memory(self, runs: Runs) -> Finding:
        original = ObservedOriginal(self._trial.subject, self._reference, self._plan, gives_sums=False)
        if error := original.executable.build_error():
            return Answer.UNDECIDED, "memory", f"its test build failed: {complaint(error.log)}"
        observed = [original.compare(case, own[-1]) for case, own in runs.items()]
        original.executable.discard()
        if values := sum(one.values_compared for one in observed):
            detail = f"{count(values, 'value')} that came back from the device agree at full precision"
            return _finding("memory", combine(one.agreement for one in observed), detail)
        return None, "memory", "no array or sum comes back in a form that can be recorded; the output is the evidence"

    def _against_plan(self, counted: Examination, runs: Runs) -> Finding:
        launches, moved = counted.launches, (counted.bytes_to_device, counted.bytes_to_host)
        self._traffic = Traffic(launches=launches, bytes_to_device=moved[0], bytes_to_host=moved[1])
        if unlaunched := [name for name in self._port.kernels.values() if name not in counted.launched]:
            return (
                Answer.UNDECIDED,
                "traffic",
                f"`{unlaunched[0]}` was never launched on these inputs; only its fallback ran",
            )
        *planned, sections = planned_traffic(own[0] for own in runs.values())
        has_rows = any(is_many(block) for kernel in self._plan.kernels for block in kernel.arrays)
        allowed = launches * _LAUNCH_BYTES + has_rows * sections * _ROW_BYTES * (launches + 1)
        if (beyond := sum(max(0, actual - most) for actual, most in zip(moved, planned, strict=True))) > allowed:
            return Answer.UNDECIDED, "traffic", f"{beyond:,} bytes moved outside the plan"
        detail = f"every kernel ran, in {count(launches, 'launch', 'launches')}; {moved[0]:,} bytes went to the device"
        detail += f" and {moved[1]:,} came back, where the plan has {planned[0]:,} and {planned[1]:,} for arrays"
        return Answer.SAME, "traffic", detail


def _finding(name: str, found: Agreement, passed: str) -> Finding:
    if found.answer is not Answer.SAME:
        return found.answer, name, found.detail
    rounding = f", but for rounding of up to {found.deviation:.1e} (relative) in {count(found.moved, 'value')}"
    return Answer.SAME, name, passed + rounding * bool(found.moved)
