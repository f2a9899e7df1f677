"""Fortran to CUDA C++. The data plan is written as offload directives, which the translation turns into CUDA."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace

from portwright.ir import tree as t
from portwright.plan.device.model import DataPlan, Kernel
from portwright.porting.cpp import building, checks
from portwright.porting.cpp.building import Version
from portwright.porting.cpp.drafts import Draft, fixed_value_notes, without_harness, write_draft
from portwright.porting.device.checks import Finding
from portwright.porting.device.offload import Offload
from portwright.porting.device.target import Judgement, Trial, Written
from portwright.porting.evidence import check_of, count
from portwright.porting.results import Traffic
from portwright.run.cuda import find_nvcc, gpu_compiler
from portwright.run.project import BuildError, Project
from portwright.source.errors import InputError
from portwright.verify.comparison import Answer
from portwright.verify.cuda.examining import examine_runs
from portwright.verify.cuda.nvcc import ARCHITECTURE, compile_port
from portwright.verify.executable import Executable
from portwright.verify.probe import complaint
from portwright.verify.reference import Reference

_CHECKING_SECONDS = 30
_KERNEL = re.compile(rb"__global__ void (\w+)")
_OF_THE_PLAN = ("memory", "traffic")


class TranslatedCuda:
    name = "cuda"
    merges = repeats = False

    def __init__(self, project: Project, program: t.Program) -> None:
        """Raises `InputError` for what the translation does not cover."""
        self._fixed_values = fixed_value_notes(write_draft(project, {}))
        self._project, self._offload = project, Offload(project, program, for_nvidia=False)
        self._whole = project
        self._traffic: Traffic | None = None
        self.build_flags: tuple[str, ...] = ()

    def objection(self, kernel: Kernel) -> str:
        if any(not one.constant for one in kernel.globals):
            return "a procedure that it calls names module or COMMON data; pass that as arguments"
        if any(callee.host for callee in kernel.callees):
            return "it calls an internal procedure; move that to a module"
        return self._offload.objection(kernel)

    def _draft(self, plan: DataPlan) -> Draft:
        files = self._offload.write(plan).files
        return write_draft(self._whole, {str(name): data for name, data in files.items()}, cuda=True)

    def write(self, plan: DataPlan) -> Written:
        draft = self._draft(plan)
        if self._whole is not self._project:
            draft = without_harness(draft, self._whole, self._project)
        translation = building.with_cmake(self._project, draft, self.build_flags, [])
        new = {name: data for name, data in translation.files.items() if self._project.files.get(name) != data}
        return Written(new, translation.replaced)

    def judge(self, plan: DataPlan, trial: Trial) -> Judgement:
        """The plan is checked in the Fortran, array by array. Then the CUDA is held against the original."""
        self._whole = trial.subject.project
        planned = self._offload.judge(plan, trial)
        if planned.answer is not Answer.SAME:
            return planned
        found = [
            check.model_copy(update={"name": f"planned {check.name}", "detail": f"in the Fortran, {check.detail}"})
            for check in planned.checks
            if check.name in _OF_THE_PLAN
        ]
        judgement = replace(planned, checks=found, ran_on="gpu" if gpu_compiler() else "emulator", compiled=[])
        for answer, name, detail in self._findings(plan, trial):
            found.append(check_of(answer, name, detail))
            if answer and answer is not Answer.SAME:
                return replace(judgement, answer=answer)
        notes = ["This port was not timed on a GPU.", *self._fixed_values]
        return replace(judgement, traffic=self._traffic, notes=notes)

    def _findings(self, plan: DataPlan, trial: Trial) -> Iterator[Finding]:
        try:
            draft = self._draft(plan)
        except InputError as error:
            yield Answer.UNDECIDED, "translation", error.message.rpartition(": ")[2] + " is not covered"
            return
        port = building.version_of(self._whole, draft, ())
        trial.progress(f"Compiling {count(len(plan.kernels), 'kernel')} with nvcc")
        apart = any(c.span.file != k.facts.function.span.file for k in plan.kernels for c in k.callees)
        self.build_flags = ("-std=c++17", *["-rdc=true"] * apart)
        yield self._nvcc(draft, port)
        trial.progress("Running the CUDA on the checking emulator")
        try:
            yield self._faults(draft, port, trial.reference)
            found = checks.compare_output(trial.reference, port, (1,), reorders=True)
        except BuildError as error:
            yield Answer.UNDECIDED, "output", f"it does not build: {complaint(error.log or error.message)}"
            return
        yield found.agreement.answer, "output", checks.output_detail(trial.reference, found)

    def _nvcc(self, draft: Draft, port: Version) -> Finding:
        if not (nvcc := find_nvcc()):
            return None, "nvcc", "nvcc was not found, so only the emulator compiled the port"
        units = [unit for unit in draft.translation.units if unit.path.suffix == ".cu"]
        found = compile_port(nvcc, port.project, draft.translation.files, units, self.build_flags[1:])
        if found.complaint:
            return Answer.UNDECIDED, "nvcc", f"nvcc does not accept the port: {found.complaint}"
        used = [asdict(resources) for resources in found.kernels.values()]
        registers, spills = (max((one[what] for one in used), default=0) for what in ("registers", "spill_stores"))
        most = f"its kernels take up to {registers} registers and spill up to {spills} bytes"
        return Answer.SAME, "nvcc", f"nvcc compiles the port for {ARCHITECTURE}; {most}"

    def _faults(self, draft: Draft, port: Version, reference: Reference) -> Finding:
        checker = Executable(port.project, port.overlay, replace(port.recipe, cuda="checker"))
        try:
            limits = dict.fromkeys(reference.cases, _CHECKING_SECONDS)
            found, runs = examine_runs(checker, draft.translation.files, limits, {})
        finally:
            checker.discard()
        cut_short = any(run.result.timed_out for own in runs.values() for run in own)
        if found.findings or (found.undecided and not cut_short):
            faults = (f"{one.code} at {one.file}:{one.line}: {one.message}" for one in found.findings)
            return Answer.DIFFERENT, "faults", next(faults, found.undecided)
        written = {name.decode() for data in draft.written.values() for name in _KERNEL.findall(data)}
        if not cut_short and (idle := sorted(written - {name.rpartition("::")[2] for name in found.launched})):
            return Answer.UNDECIDED, "faults", f"`{idle[0]}` was never launched on these inputs"
        moved = {"bytes_to_device": found.bytes_to_device, "bytes_to_host": found.bytes_to_host}
        self._traffic = None if cut_short else Traffic(launches=found.launches, **moved)
        watched = (
            f"in the first {_CHECKING_SECONDS} s" if cut_short else f"in {count(found.launches, 'launch', 'launches')}"
        )
        return Answer.SAME, "faults", f"the emulator found no race, bad access or bad call {watched}"

    def has_gpu(self, plan: DataPlan) -> bool:
        """A translation is kept whatever its speed."""
        return False

    def for_timing(self, plan: DataPlan, project: Project, *, stopwatch: bool) -> Executable:
        raise AssertionError("only a target that has a GPU is timed")
