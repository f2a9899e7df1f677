"""Runs the program, or generated callers of its functions, under the race detector."""

from collections.abc import Callable
from dataclasses import dataclass, field

from portwright.analysis.program import Analysis
from portwright.audit.fixes import Editor, patched
from portwright.audit.static import Audit
from portwright.ir import tree as t
from portwright.ir.directives import Directive
from portwright.ir.walk import walk
from portwright.run import toolchain
from portwright.run.project import BuildError, Case, Project, Recipe
from portwright.source.errors import InputError
from portwright.verify.detector import Detection, detect_races
from portwright.verify.harness import generate_harness
from portwright.verify.probe import complaint
from portwright.verify.reference import check_ended

_QUICK_SECONDS = 2
_INTERLEAVED_THREADS = 7  # a prime above the short distances that most dependences have


@dataclass
class Watched:
    """`project` and `cases` are what ran. With `generated` inputs, a race may be those inputs' doing, and the
    functions in `unreached` did not run."""

    detection: Detection
    project: Project
    cases: tuple[Case, ...] = ()
    generated: bool = False
    unreached: dict[str, str] = field(default_factory=dict)


def watch(project: Project, analysis: Analysis, audit: Audit, progress: Callable[[str], None]) -> Watched:
    if project.options.run or any(function.is_main for function in analysis.program.functions):
        watched = Watched(Detection(), project, project.cases)
    else:
        progress("Generating callers for the functions that hold directives")
        watched = _generated(project, analysis, audit)
    if not watched.cases:
        return watched
    if not any({"parallel", "teams"}.intersection(directive.names) for directive in audit.directives):
        watched.detection.not_run = "no directive starts threads"
        return watched
    progress("Running under the race detector")
    try:
        detection = watched.detection = detect_races(watched.project, watched.cases)
    except InputError as error:
        if not project.own_build or project.options.run:
            raise
        return Watched(Detection(not_run=f"{error.message}; {error.remedy}"), project)
    if detection.finished and detection.threaded and detection.seconds < _QUICK_SECONDS:
        overlay = _interleaved(analysis.program, audit.directives, project)
        again = detect_races(watched.project, watched.cases, overlay, threads=(_INTERLEAVED_THREADS,),
                             timeout=min(project.options.timeout, 10 * _QUICK_SECONDS), optimise=False)  # fmt: skip
        detection.races += again.races
        detection.detail += ", and again with loops dealt out in turn" * (again.finished and bool(overlay))
    return watched


def _generated(project: Project, analysis: Analysis, audit: Audit) -> Watched:
    if toolchain.race_detector() is None:
        return Watched(detect_races(project), project)
    program = analysis.program
    spans = {directive.span for directive in audit.directives}
    holders = [f for f in program.functions if any(mark.span in spans for mark in f.marks)]
    called = {node.key for f in holders for node in walk(*f.body) if isinstance(node, t.Call) and node.key != f.key}
    outermost = [function for function in holders if function.key not in called] or holders
    try:
        harness = generate_harness(analysis, outermost, project, overlaps=False)
    except BuildError as error:
        return Watched(Detection(not_run=f"generated callers do not build: {complaint(error.log)}"), project)
    why = "" if harness.checks else f"no caller could be generated: {next(iter(harness.skipped.values()), 'none fits')}"
    return Watched(Detection(not_run=why), harness.project, harness.checks, True, dict(harness.skipped))


def _interleaved(program: t.Program, directives: tuple[Directive, ...], project: Project) -> dict[str, bytes]:
    """Sources in which neighbouring iterations go to different threads, wherever the directives allow that.

    The usual schedule keeps them on one thread, and a dynamic one may give a short loop to a single thread.
    """
    has_nowait = any("nowait" in mark.text for function in program.functions for mark in function.marks)
    fixes = []
    for directive in directives:
        kind, _, chunk = (directive.value("schedule") or "").partition(",")
        modified = any(clause.modifiers for clause in directive.all("schedule"))
        if "for" not in directive.names or "distribute" in directive.names or not project.editable(directive.span.file):
            continue
        editor = Editor(program.files[directive.span.file], directive)
        if kind.strip() == "dynamic" and not modified:
            editor.drop("schedule").add(f"schedule(static,{chunk.strip() or 1})")
        elif not kind and ("parallel" in directive.names or not has_nowait):
            editor.add("schedule(static,1)")
        fixes.append(editor.fix())
    lines_kept = (fix for fix in fixes if not any("\n" in edit.text for edit in fix))
    changed = patched(program.files, lines_kept)
    return {path: data for path, data in changed.items() if data.count(b"\n") == program.files[path].data.count(b"\n")}


def blame_the_program(watched: Watched) -> None:
    """Raises if it fails to build, or crashes, without the detector too."""
    project, detection = watched.project, watched.detection
    if watched.generated or not watched.cases or not (detection.crashed or "does not build" in detection.not_run):
        return
    build = project.build(recipe=Recipe(flags=("-fopenmp",)))
    for case in watched.cases if detection.crashed else ():
        check_ended(project, case, build.run(case))
    build.discard()
