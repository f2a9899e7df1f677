"""The audit of an MPI program, through the profiling layer."""

import re
from collections.abc import Callable

from portwright.audit.joining import place_at
from portwright.audit.results import CheckReport, Finding, report_of
from portwright.porting.results import Check
from portwright.run.project import Project, Recipe
from portwright.verify.faults import Site
from portwright.verify.mpi.inspecting import inspect_ranks
from portwright.verify.mpi.launching import launched

_STARTS = re.compile(rb"(?im)^(?![c*] )[^!/\n]*\bmpi_init(_thread)?\s*\(")
_OPENMP = re.compile(rb"(?im)^[ \t]*(#[ \t]*pragma[ \t]+|[!c*]\$)omp\b")


def mpi_start(project: Project) -> Site | None:
    """Where the program starts MPI, if it does."""
    found = ((name, data, _STARTS.search(data)) for name, data in project.files.items())
    return next((Site(str(name), data.count(b"\n", 0, at.end()) + 1) for name, data, at in found if at), None)


def check_ranks(project: Project, start: Site, progress: Callable[[str], None]) -> CheckReport:
    """A fault that has no place of its own is put at `start`."""
    progress("Running on several numbers of ranks")
    threaded = [str(name) for name, data in project.files.items() if _OPENMP.search(data)]
    recipe = Recipe(flags=("-fopenmp",) * bool(threaded))
    found = inspect_ranks(launched(project), {}, project.cases, project.options.timeout, recipe)
    findings = [
        Finding(
            code=fault.code,
            message=fault.message,
            **place_at(project, (fault.site or start).file, (fault.site or start).line).model_dump(),
            remedy=fault.remedy,
            found_by=["ranks"],
        )
        for fault in found.faults
    ]
    undecided = ""
    if found.timed_out or not any(ranks > 1 for ranks in found.passed):
        undecided = f"no run on several ranks was seen to its end: {found.describe()}; name other numbers with --ranks"
    status = "failed" if findings else "not-run" if undecided else "passed"
    detail = findings[0].message if findings else found.describe()
    checks = [Check.model_validate({"name": "ranks", "status": status, "detail": detail})]
    if threaded:
        why = f"directives in an MPI program are not audited: {', '.join(threaded)}"
        checks.append(Check(name="OpenMP", status="not-run", detail=why))
        undecided = undecided or f"its MPI has no finding, but {why}"
    return report_of(findings, checks, undecided=undecided)
