"""The CUDA target."""

from collections.abc import Callable
from pathlib import Path

from portwright.emit.cuda.data import add_moves
from portwright.emit.cuda.program import CudaPort, CudaWriter, cuda_name
from portwright.emit.device.insertions import Insertions
from portwright.ir import tree as t
from portwright.plan.device.model import DataPlan, Kernel
from portwright.porting.device.cuda_checks import CudaChecks
from portwright.porting.device.target import Judgement, Trial, Written
from portwright.run.cuda import gpu_compiler
from portwright.run.project import Project
from portwright.source.edits import Edit
from portwright.verify.cuda.ports import version_of
from portwright.verify.executable import Executable
from portwright.verify.observing import add_observations
from portwright.verify.stopwatch import add_timed_moves, with_stopwatch


class Cuda:
    name = "cuda"
    merges = repeats = True

    def __init__(self, project: Project, program: t.Program) -> None:
        self._project, self._program = project, program
        self._writer = CudaWriter(program, project.units)
        self.build_flags: tuple[str, ...] = ()

    def objection(self, kernel: Kernel) -> str:
        return self._writer.objection(kernel)

    def _written(self, plan: DataPlan, add: Callable[[Insertions], list[Edit]]) -> CudaPort:
        insertions = Insertions(self._program)
        declarations = add(insertions)
        return self._writer.write(plan, insertions, declarations)

    def _port(self, plan: DataPlan, observed: bool = False) -> CudaPort:
        def add(insertions: Insertions) -> list[Edit]:
            add_moves(plan, insertions)
            return add_observations(self._program, plan, insertions) if observed else []

        return self._written(plan, add)

    def write(self, plan: DataPlan) -> Written:
        port, relative = self._port(plan), self._project.relative
        sources = tuple(relative(unit.path) for unit in port.units)
        files = {relative(Path(name)): data for name, data in port.files.items()}
        return Written({cuda_name(name) if name in sources else name: data for name, data in files.items()}, sources)

    def judge(self, plan: DataPlan, trial: Trial) -> Judgement:
        checks = CudaChecks(self._project, plan, trial, self._port)
        judgement = checks.judge()
        self.build_flags = checks.flags
        return judgement

    def has_gpu(self, plan: DataPlan) -> bool:
        return gpu_compiler() is not None

    def for_timing(self, plan: DataPlan, project: Project, *, stopwatch: bool) -> Executable:
        def add(insertions: Insertions) -> list[Edit]:
            return add_timed_moves(self._program, plan, insertions, add_moves, "PW_CHECK(cudaDeviceSynchronize());")

        version = version_of(project, self._written(plan, add) if stopwatch else self._port(plan))
        return Executable(project, version.overlay, with_stopwatch(version.recipe) if stopwatch else version.recipe)
