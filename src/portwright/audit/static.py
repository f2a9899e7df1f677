"""Holds every directive of a program against the analysis."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import islpy as isl

from portwright.analysis.program import Analysis
from portwright.audit.callees import Callees
from portwright.audit.clauses import clause_faults
from portwright.audit.conflicts import Conflict
from portwright.audit.constructs import TEAMS, Construct, Placement
from portwright.audit.diagnosis import diagnose
from portwright.audit.faults import Fault
from portwright.audit.lanes import Lanes
from portwright.audit.maps import map_faults
from portwright.audit.meetings import Certainty
from portwright.audit.scenes import Scene, Subject
from portwright.audit.sharing import Lowered, lower
from portwright.audit.shortening import with_short_bounds
from portwright.audit.tasks import Tasks
from portwright.audit.teams import Team
from portwright.ir import tree as t
from portwright.ir.directives import Directive
from portwright.run.workers import WorkerCrashed, map_isolated
from portwright.source.files import Span

_SECONDS = 90  # for one function; isl cannot be interrupted, so each is audited in a process of its own


@dataclass(frozen=True)
class Gap:
    """The analysis of `function`, which is a key, is not complete."""

    function: str
    span: Span
    reason: str


@dataclass(frozen=True)
class Audit:
    faults: tuple[Fault, ...]
    directives: tuple[Directive, ...]
    gaps: tuple[Gap, ...]


def audit_program(program: t.Program) -> Audit:
    program = with_short_bounds(program)
    serial = Analysis(program)
    hosted: dict[str, list[t.Function]] = {}
    for function in program.functions:
        hosted.setdefault(function.host, []).append(function)
    placements = {
        function: Placement(function, program.files[function.span.file], hosted.get(function.key, ()))
        for function in program.functions
        if not function.library and any(mark.kind == "openmp" for mark in function.marks)
    }
    callees = Callees(program, {f.key: placements[f].body if f in placements else f.body for f in program.functions})
    device_globals = _mentions(program, rb"declare\s*target")
    lowered = {
        function: lower(function, placement, threaded=function.key in callees.threaded, device_globals=device_globals)
        for function, placement in placements.items()
    }
    shares_memory = _mentions(program, rb"unified_shared_memory|omp_target_(alloc|associate)")

    def faults_of(function: t.Function) -> tuple[list[Fault], bool]:
        """And whether time was left."""
        subject = Subject(lowered[function], serial, callees)
        found = [*map(diagnose, _races(subject)), *clause_faults(subject)]
        present = function.key in callees.under_data_region or _enters_data_elsewhere(lowered[function], lowered)
        found += () if shares_memory else map_faults(subject, may_be_present=present or device_globals)
        return found, not subject.is_out_of_time()

    faults: list[Fault] = []
    gaps = {
        directive.span: Gap(
            function.key, directive.span, "this directive, or the code that it governs, was not understood"
        )
        for function, each in lowered.items()
        for directive in each.unclear
    }
    audited = [function for function, placement in placements.items() if placement.directives]
    for function, result in zip(audited, map_isolated(faults_of, audited, timeout=_SECONDS), strict=True):
        if isinstance(result, Exception) and not isinstance(result, WorkerCrashed | isl.Error):
            raise result
        found, finished = ([], False) if isinstance(result, Exception) else result
        faults += found
        if not finished:
            span = placements[function].directives[0].span
            gaps[span] = Gap(function.key, span, f"`{function.name}` is too intricate for the analysis")
    directives = {(d.span, d.names): d for each in placements.values() for d in each.directives if not d.is_end}
    return Audit(tuple(_distinct(faults)), tuple(directives.values()), tuple(gaps.values()))


def _mentions(program: t.Program, pattern: bytes) -> bool:
    return any(re.search(pattern, file.data, re.IGNORECASE) for file in program.files.values())


def _enters_data_elsewhere(own: Lowered, lowered: dict[t.Function, Lowered]) -> bool:
    return any(c.kind == "target enter data" for each in lowered.values() if each is not own for c in each.constructs)


def _races(subject: Subject) -> Iterator[Conflict]:
    function, constructs = subject.lowered.function, subject.lowered.constructs
    usage = subject.analysis.region(function, function.body).usage if constructs else None
    threaded = function.key in subject.callees.threaded
    orphaned_tasks = False
    for construct in takewhile(lambda _: not subject.is_out_of_time(), constructs):
        around = (each for each in usage.around(construct) if isinstance(each, Construct)) if usage else ()
        outer = next((each.kind for each in around if each.kind in (*TEAMS, "orphans", "target")), "")
        has_threads = outer in ("parallel", "orphans") or (not outer and threaded)
        if construct.kind in (*TEAMS, "orphans"):
            team = Team(subject, construct)
            yield from team.conflicts()
            if team.scene.constructs("task") and construct.kind != "teams" and not _is_alone(construct):
                yield from Tasks(team.scene).conflicts()
        elif construct.loops() and (construct.kind == "simd" or (construct.kind == "taskloop" and has_threads)):
            yield from Lanes(subject, construct).conflicts()
        orphaned_tasks |= construct.kind == "task" and not outer and threaded
    if orphaned_tasks:
        yield from Tasks(Scene(subject, function.body)).conflicts()


def _is_alone(team: Construct) -> bool:
    return team.directive.never("parallel") or team.directive.number("num_threads") == 1


def _distinct(faults: list[Fault]) -> Iterator[Fault]:
    """A variable gives one finding for each directive, whichever part of it or instantiation shows the fault."""
    certain: dict[object, Fault] = {}
    for fault in (each for each in faults if each.certainty is Certainty.CERTAIN):
        first = certain.setdefault((fault.variable, fault.directive), fault)
        certain[fault.variable, fault.directive] = replace(first, accesses=(*first.accesses, *fault.accesses))
    yield from certain.values()
    yield from (fault for fault in faults if (fault.variable, fault.directive) not in certain)
