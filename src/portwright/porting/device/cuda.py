"""The CUDA target."""

from pathlib import Path

from portwright.emit.cuda.data import add_moves
from portwright.emit.cuda.program import CudaPort, CudaWriter, cuda_name
from portwright.emit.device.insertions import Insertions
from portwright.ir import tree as t
from portwright.plan.device.model import DataPlan, Kernel
from portwright.porting.device.cuda_checks import CudaChecks
from portwright.porting.device.target import Judgement, Trial, Written
from portwright.run.project import Project
from portwright.verify.observing import add_observations


class Cuda:
    name = "cuda"

    def __init__(self, project: Project, program: t.Program) -> None:
        self._project, self._program = project, program
        self._writer = CudaWriter(program, project.units)
        self.build_flags: tuple[str, ...] = ()
        self.block_sizes: dict[str, int] = {}

    def objection(self, kernel: Kernel) -> str:
        return self._writer.objection(kernel)

    def _port(self, plan: DataPlan, observed: bool = False) -> CudaPort:
        insertions = Insertions(self._program)
        add_moves(plan, insertions)
        declarations = add_observations(self._program, plan, insertions) if observed else []
        return self._writer.write(plan, insertions, self.block_sizes, declarations)

    def write(self, plan: DataPlan) -> Written:
        port, relative = self._port(plan), self._project.relative
        sources = tuple(relative(unit.path) for unit in port.units)
        files = {relative(Path(name)): data for name, data in port.files.items()}
        return Written({cuda_name(name) if name in sources else name: data for name, data in files.items()}, sources)

    def judge(self, plan: DataPlan, trial: Trial) -> Judgement:
        # A generated main program prints all that the functions write, at full precision.
        observed = self._port(plan, observed=True) if trial.subject.project is self._project else None
        checks = CudaChecks(self._project, plan, trial, self._port(plan), observed)
        judgement = checks.judge()
        self.build_flags = checks.flags
        return judgement
