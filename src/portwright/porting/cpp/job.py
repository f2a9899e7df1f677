"""Translates a Fortran program, and holds the result against the original."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from portwright.analysis.program import Analysis
from portwright.porting import evidence
from portwright.porting.cpp import building, checks
from portwright.porting.cpp.building import Version
from portwright.porting.cpp.drafts import Draft, fixed_value_notes, fortran_units, without_harness, write_draft
from portwright.porting.results import Check, PortReport, Timings, timing
from portwright.porting.running import Runnable, Status, StopError, require_steady, runnable
from portwright.porting.scaling import scaling
from portwright.porting.translation import Translated, Translation
from portwright.run import toolchain
from portwright.run.project import BuildError, Project
from portwright.run.workers import cores
from portwright.source.files import Language
from portwright.verify.comparison import Answer
from portwright.verify.probe import complaint
from portwright.verify.reference import Reference

_DIRECTIVE = re.compile(rb"(?im)^[ \t]*[!c*]\$(omp\b|\s)")
_SHORTEST_TIMED = 0.05
_NOTHING = Translation({}, (), ())


def port_to_cpp(
    project: Project,
    analyse: Callable[[], Analysis],
    progress: Callable[[str], None],
    changed: Mapping[str, bytes] | None = None,
) -> Translated:
    """`changed` is a parallel port of the Fortran, which is translated in the original's place."""
    job = _Job(project, analyse, progress, changed or {})
    try:
        return job.run()
    except StopError as stop:
        return Translated(job.report(stop.status, stop.summary), _NOTHING)


class _Job:
    def __init__(
        self,
        project: Project,
        analyse: Callable[[], Analysis],
        progress: Callable[[str], None],
        changed: Mapping[str, bytes],
    ) -> None:
        self._analyse, self._progress, self._changed = analyse, progress, changed
        self._had_directives = any(_DIRECTIVE.search(data) for data in project.files.values())
        self._project = _awakened(project) if self._had_directives and not project.own_build else project
        self._checks: list[Check] = []
        self._notes: list[str] = []

    def run(self) -> Translated:
        self._progress("Translating")
        draft = write_draft(self._project, self._changed)
        whole = self._runnable(draft)
        tested = write_draft(whole.project, self._changed) if whole.generated else draft
        self._progress("Building and running the original")
        reference = Reference(whole.project, whole.checks)
        for case in reference.cases:
            reference.find_masks(case)
        require_steady(reference)
        self._require_results(reference)
        asks_for_threads = any("-fopenmp" in unit.flags for unit in fortran_units(self._project))
        flags = ["-fopenmp"] * (bool(self._changed) or asks_for_threads)
        port = building.version_of(whole.project, tested, flags)
        flags += self._verify(reference, port, threaded=bool(flags) and tested.has_directives)
        self._checks.append(checks.coverage_check(reference, draft, self._project))
        self._notes += evidence.output_notes(reference)
        if whole.generated:
            draft = without_harness(tested, whole.project, self._project)
        self._notes += fixed_value_notes(draft)
        count = evidence.count(len(fortran_units(self._project)), "file")
        if draft.program.beside_fortran:
            moved = [one for one in draft.program.procedures.values() if one.kind != "interface" and one.code]
            count = evidence.count(len(moved), "procedure")
        report = self.report("verified", f"{count} translated to C++")
        timings = None if whole.generated else self._time(reference, port)
        report = report.model_copy(update={"timings": timings, "build_flags": [*draft.flags, *flags]})
        return Translated(report, building.with_cmake(self._project, draft, flags, self._notes))

    def _runnable(self, draft: Draft) -> Runnable:
        project = self._project
        if draft.mains or project.own_build:
            return Runnable(project, project.cases, project.cases)
        analysis = self._analyse()
        functions = [f for f in analysis.program.functions if f.language is Language.FORTRAN and not f.library]
        whole = runnable(project, analysis, functions, self._notes, timing=False)
        self._notes.append("There is no main program, so a generated one called the procedures.")
        return whole

    def _require_results(self, reference: Reference) -> None:
        if evidence.prints_results(reference):
            return
        if not checks.checks_itself(self._project):
            remedy = "print a result, or name a file that it writes with --compare"
            raise StopError("inconclusive", f"the original prints nothing, so nothing can be compared; {remedy}")
        self._notes.append("The program prints no results, so its exit status is all the evidence.")

    def _verify(self, reference: Reference, port: Version, *, threaded: bool) -> list[str]:
        """The further flags that the agreement depends on."""
        self._progress("Building the C++ and running it against the original")
        # A program with directives of its own may print how many threads it has.
        threads = (cores(),) if self._had_directives else reference.thread_counts() if threaded else (1,)
        try:
            found = checks.compare_output(reference, port, threads)
        except BuildError as error:
            place = f" ({Path(error.file or '').name}:{error.line})"
            detail = complaint(error.log) + place * bool(error.file)
            self._checks.append(Check(name="build", status="failed", detail=detail))
            raise StopError("inconclusive", f"the translation does not build: {detail}") from None
        self._checks.append(evidence.check_of(found.agreement.answer, "output", checks.output_detail(reference, found)))
        if found.agreement.answer is Answer.DIFFERENT:
            raise StopError("differs", f"the translation differs from the original: {found.agreement.detail}")
        if found.agreement.answer is Answer.UNDECIDED:
            raise StopError("inconclusive", f"the translation could not be judged: {found.agreement.detail}")
        if threaded:
            self._progress("Looking for races")
            self._checks.append(races := checks.race_check(reference, port))
            if races.status == "failed":
                raise StopError("differs", races.detail)
        needed = [flag for flag in found.flags if flag.startswith(("-ffp", "-fno", "-m"))]
        if needed:
            self._notes.append(f"The results are identical only if both are built with {' '.join(needed)}.")
        return needed

    def _time(self, reference: Reference, port: Version) -> Timings | None:
        if reference.seconds < _SHORTEST_TIMED:
            return None
        self._progress("Timing the port against the original")
        before, after = reference.time(port.overlay, port.recipe, reference.cases, port.project)
        threads = cores() if port.recipe.flags else 1
        speedup = before.median / after.median
        timings = Timings(original=timing(before.seconds), port=timing(after.seconds), speedup=speedup, threads=threads)
        if "-fopenmp" not in port.recipe.flags:
            return timings
        built = reference.port(port.overlay, port.recipe, port.project)
        points = scaling(
            self._project.options, timings.port.runs, lambda n, runs: reference.time_on(built, n, reference.cases, runs)
        )
        return timings.model_copy(update={"scaling": points})

    def report(self, status: Status, summary: str) -> PortReport:
        versions = toolchain.versions()
        return PortReport(
            status=status,
            target="cpp",
            summary=summary,
            loops=[],
            checks=self._checks,
            notes=self._notes,
            toolchain=versions,
        )


def _awakened(project: Project) -> Project:
    """Directives carry over, so both sides are run with them on."""
    units = (replace(unit, flags=(*unit.flags, "-fopenmp")) for unit in project.units)
    return project.with_units(units, project.files)
