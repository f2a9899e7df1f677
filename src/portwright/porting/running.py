"""What every job needs before it can verify anything: a whole program to run, with results that hold still."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from portwright.analysis.program import Analysis
from portwright.ir import tree as t
from portwright.run.project import Case, Project
from portwright.verify.reference import Reference

Status = Literal["verified", "unchanged", "differs", "inconclusive"]


class StopError(Exception):
    """Ends the job without a port."""

    def __init__(self, status: Status, summary: str) -> None:
        super().__init__(summary)
        self.status, self.summary = status, summary


@dataclass(frozen=True)
class Runnable:
    """A whole program, the cases to compare it on, and those to time it on. Its main program may be `generated`."""

    project: Project
    checks: Sequence[Case]
    timed: Sequence[Case]
    generated: bool = False


def has_main(project: Project, program: t.Program) -> bool:
    return bool(project.own_build) or any(function.is_main for function in program.functions)


def runnable(
    project: Project, analysis: Analysis, changed: Iterable[t.Function], notes: list[str], *, timing: bool = True
) -> Runnable:
    """Generates a main program that calls the `changed` functions, if there is none. Raises `StopError`."""
    if has_main(project, analysis.program):
        return Runnable(project, project.cases, project.cases)
    from portwright.verify.harness import generate_harness

    functions = list(dict.fromkeys(changed))
    harness = generate_harness(analysis, functions, project, timing=timing)
    skipped = [function for function in functions if function.key in harness.skipped]
    notes += [f"No test could be generated for {f.name}: {harness.skipped[f.key]}." for f in skipped]
    if len(skipped) == len(functions):
        raise StopError("inconclusive", "there is no main program, and none could be generated; add a driver")
    return Runnable(harness.project, harness.checks, [harness.timing] if harness.timing else [], generated=True)


def require_steady(reference: Reference) -> None:
    """Raises `StopError` if the original's results vary in a way that cannot be masked."""
    for masking in reference.masking.values():
        if masking.cause:
            cause = f"the original's results vary from run to run, because {masking.cause}"
            raise StopError("inconclusive", f"{cause}; remedy: {masking.remedy}")
