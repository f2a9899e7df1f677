"""Every loop's verdict, worked out in parallel and cached. A failure of the analysis costs one loop."""

import gc
import os
from collections.abc import Sequence

from portwright.analysis.facts import LoopFacts, Reason, Verdict
from portwright.analysis.program import Analysis
from portwright.ir import tree as t
from portwright.ir.walk import loops_in
from portwright.porting.describe import describe_loop
from portwright.porting.results import Loop
from portwright.run import cache
from portwright.run.project import Project
from portwright.run.sources import needed_files
from portwright.run.trees import content_stamp
from portwright.run.workers import cores, map_isolated

_MOST_LOOPS_A_CHUNK = 50
_FEWEST_LOOPS_A_CHUNK = 10
_SECONDS_A_CHUNK, _SECONDS_A_LOOP = 300, 0.2
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_INTERNAL_ERROR = "internal-error"

_Place = tuple[t.Function, t.Loop | t.While]


def survey_loops(analysis: Analysis, project: Project) -> list[Loop]:
    """In source order. Each chunk is cached as it ends, so an interrupted survey resumes."""
    found = {loop.id: (function, loop) for function in analysis.functions() for loop in loops_in(*function.body)}
    places = sorted(found.values(), key=lambda place: (place[1].span.file, place[1].span.start))
    stamp = _stamp(analysis, project)

    def name(chunk: Sequence[_Place]) -> str:
        return cache.key("verdicts", stamp, [loop.id for _, loop in chunk])

    def judge(chunk: Sequence[_Place]) -> list[Loop]:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # only in this worker
        loops = [describe_loop(_facts(analysis, *place), analysis.program, project.root) for place in chunk]
        if all(loop.reasons[0].code != _INTERNAL_ERROR for loop in loops):
            cache.store(name(chunk), loops)
        return loops

    described: dict[str, Loop] = {}
    size = min(max(len(places) // (4 * cores()), _FEWEST_LOOPS_A_CHUNK), _MOST_LOOPS_A_CHUNK)
    chunks = [places[start : start + size] for start in range(0, len(places), size)]
    gc.freeze()  # a collection in a worker would copy every page of the tree
    try:
        # One worker for each core goes through many chunks, so it works out each callee's summary only once.
        described |= {loop.id: loop for chunk in chunks for loop in cache.load(name(chunk)) or ()}
        left = [chunk for chunk in chunks if chunk[0][1].id not in described]
        shares = [left[first :: cores()] for first in range(min(cores(), len(left)))]
        limit = _SECONDS_A_CHUNK + _SECONDS_A_LOOP * len(places)
        for judged in map_isolated(
            lambda share: [loop for chunk in share for loop in judge(chunk)], shares, timeout=limit
        ):
            described |= {} if isinstance(judged, Exception) else {loop.id: loop for loop in judged}
        # What a crash left undone is retried in smaller and smaller pieces.
        while chunks:
            described |= {loop.id: loop for chunk in chunks for loop in cache.load(name(chunk)) or ()}
            stale = [chunk for chunk in chunks if chunk[0][1].id not in described]
            chunks = []
            for chunk, result in zip(stale, map_isolated(judge, stale, timeout=_SECONDS_A_CHUNK), strict=True):
                if not isinstance(result, Exception):
                    described |= {loop.id: loop for loop in result}
                elif os.environ.get("PORTWRIGHT_DEBUG"):
                    raise result
                elif len(chunk) > 1:
                    chunks += [[place] for place in chunk]
                else:
                    described[chunk[0][1].id] = describe_loop(
                        _failed(*chunk[0], result), analysis.program, project.root
                    )
    finally:
        gc.unfreeze()
    return [described[loop.id] for _, loop in places]


def _stamp(analysis: Analysis, project: Project) -> str:
    """A verdict can depend on any file, through calls and aliases."""
    program, options = analysis.program, analysis.options
    return cache.key(
        cache.code_stamp("source", "ir", "front", "analysis", "porting"),
        (project.root, project.units, program.closed, options.pure, options.safe, options.exclude),
        content_stamp(needed_files(project.units)[0]),
        *(program.files[name].data for name in sorted(program.files)),
    )


def _facts(analysis: Analysis, function: t.Function, loop: t.Loop | t.While) -> LoopFacts:
    try:
        return analysis.facts(loop)
    except Exception as error:
        if os.environ.get("PORTWRIGHT_DEBUG"):
            raise
        return _failed(function, loop, error)


def _failed(function: t.Function, loop: t.Loop | t.While, error: Exception) -> LoopFacts:
    depth = sum(loop in loops_in(outer) for outer in loops_in(*function.body))
    message = f"its analysis failed ({type(error).__name__}: {error})"
    remedy = "this is a bug; please report it with what PORTWRIGHT_DEBUG=1 prints"
    return LoopFacts(
        loop, function, depth, Verdict.UNKNOWN, (Reason(_INTERNAL_ERROR, message, loop.span.line, remedy),)
    )
