"""The OpenMP offload target."""

from dataclasses import replace
from pathlib import Path

from portwright import runtime
from portwright.emit.offload.program import objection, offload_edits
from portwright.ir import tree as t
from portwright.plan.device.model import DataPlan, Kernel
from portwright.porting.device.job import region_of
from portwright.porting.device.target import Judgement, Trial, Written
from portwright.porting.results import Check
from portwright.run.project import Project
from portwright.verify.comparison import Answer, combine, compare
from portwright.verify.devices import find_device
from portwright.verify.executable import Executable
from portwright.verify.overlay import edited_files
from portwright.verify.probe import complaint
from portwright.verify.shaking import ShakenRuns


class Offload:
    name = "offload"
    build_flags: tuple[str, ...] = ("-fopenmp",)

    def __init__(self, project: Project, program: t.Program) -> None:
        self._project, self._program = project, program

    def objection(self, kernel: Kernel) -> str:
        return objection(self._program, kernel)

    def write(self, plan: DataPlan) -> Written:
        emitted = offload_edits(self._program, plan)
        files = {
            Path(name): data for name, data in edited_files(self._program, [*plan.groundwork, *emitted.edits]).items()
        }
        files |= {Path(file).parent / name: runtime.header(name) for file, name in emitted.headers}
        return Written({self._project.relative(name): data for name, data in files.items()})

    def judge(self, plan: DataPlan, trial: Trial) -> Judgement:
        project, reference = trial.subject.project, trial.reference
        files = {str(name): data for name, data in self.write(plan).files.items()}
        if isinstance(device := find_device(replace(project, files={Path(n): d for n, d in files.items()})), str):
            return Judgement(Answer.UNDECIDED, [Check(name="output", status="not-run", detail=device)], "cpu")
        trial.progress("Running the port on a device with its own memory")
        port = Executable(project, files, replace(device.recipe, side="port"))
        if error := port.build_error():
            failed = Check(name="output", status="failed", detail=f"it does not build: {complaint(error.log)}")
            return Judgement(Answer.DIFFERENT, [failed], "host-device")
        shaken = ShakenRuns(trial.subject, reference, [region_of(kernel) for kernel in plan.kernels if kernel.reorders])
        found = combine(
            compare(
                reference.first[case],
                port.run(case, device.env, reference.limit(case, 100)).result,
                reference.masking[case].masks,
                reference.rounded(case, shaken),
            )
            for case in reference.cases
        )
        port.discard()
        if found.answer is Answer.SAME:
            return Judgement(found.answer, [Check(name="output", status="passed", detail="it agrees")], "host-device")
        return Judgement(found.answer, [Check(name="output", status="failed", detail=found.detail)], "host-device")
