"""Fortran to parallel C++. The loops are judged in the Fortran, which knows that its arguments do not overlap."""

from collections.abc import Callable
from dataclasses import replace

from portwright.analysis.program import Analysis
from portwright.front.load import Loaded
from portwright.porting.cpp.drafts import write_draft
from portwright.porting.cpp.job import port_to_cpp
from portwright.porting.port import port_program
from portwright.porting.results import PortReport
from portwright.porting.translation import Translated
from portwright.run.project import Project
from portwright.source.errors import InputError


def port_to_openmp_cpp(
    project: Project, loaded: Loaded, analysis: Analysis, progress: Callable[[str], None]
) -> Translated:
    """Falls back on plain directives, and then on the serial translation."""
    write_draft(project, {})  # what is not covered is listed before any time goes into tuning
    options, withdrawn = analysis.options, list[str]()
    for directives_only in dict.fromkeys((options.directives_only, True)):
        chosen = options.model_copy(update={"directives_only": directives_only})
        parallel = port_program(project, loaded, analysis, chosen, progress)
        if parallel.report.status != "verified":
            break
        try:
            translated = port_to_cpp(project, lambda: analysis, progress, parallel.files)
        except InputError as error:
            withdrawn.append(f"The parallel Fortran: {error.message}")
            continue
        if translated.report.status == "verified":
            return replace(translated, report=joined(parallel.report, translated.report, withdrawn))
        withdrawn.append(f"The parallel C++: {translated.report.summary}")
    translated = port_to_cpp(project, lambda: analysis, progress)
    why = "the parallel version could not be translated" if parallel.files else parallel.report.summary
    loops = [] if parallel.files else parallel.report.loops
    serial = parallel.report.model_copy(update={"summary": f"no loop was made parallel: {why}", "loops": loops})
    return replace(translated, report=joined(serial.model_copy(update={"checks": []}), translated.report, withdrawn))


def joined(fortran: PortReport, cpp: PortReport, withdrawn: list[str]) -> PortReport:
    """Loops are reported at their Fortran lines. Checks and timings are the C++'s, with the Fortran's regions."""
    named = {check.name for check in cpp.checks}
    earlier = [
        check.model_copy(update={"detail": f"in the Fortran, {check.detail}"})
        for check in fortran.checks
        if check.name not in named
    ]
    changes = {
        "target": fortran.target,
        "summary": f"{cpp.summary}; {fortran.summary.partition(';')[0]}",
        "loops": fortran.loops,
        "device": fortran.device,
        "checks": [*cpp.checks, *earlier],
        "withdrawn": [*fortran.withdrawn, *withdrawn],
    }
    return cpp.model_copy(update=changes)
