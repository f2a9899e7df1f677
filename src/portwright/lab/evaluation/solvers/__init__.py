"""Who answers: a model, an agent, the compiler engine, or a baseline."""

from portwright.engines.model.notes import read_notes
from portwright.lab.evaluation.solvers.baselines import Copier, Reference
from portwright.lab.evaluation.solvers.compiler import Compiler
from portwright.lab.evaluation.solvers.models import ModelSolver, model_named
from portwright.lab.evaluation.solvers.protocol import Solver
from portwright.source.extras import require_extra
from portwright.source.options import Options


def open_solver(name: str, options: Options) -> Solver:
    """`name` is compiler, copy, reference, a2a:URL, or a model."""
    if name == "compiler":
        return Compiler(options)
    if name in ("copy", "reference"):
        return Copier() if name == "copy" else Reference()
    notes = read_notes(options.notes) if options.notes or options.retrieve else []
    if name.startswith("a2a:"):
        require_extra("eval", "an A2A agent", "a2a")
        from portwright.lab.evaluation.solvers.agents import Agent

        return Agent(name.removeprefix("a2a:"), notes, options.model_timeout)
    return ModelSolver(model_named(name, options.base_url, options), notes, options)
