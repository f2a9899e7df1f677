"""Candidates that restructure a region's loops."""

from collections.abc import Iterator

from portwright.analysis.program import Analysis
from portwright.analysis.quota import TooHardError
from portwright.emit.candidate import Candidate, Region
from portwright.emit.openmp.nests_job import Job, open_job
from portwright.emit.openmp.nests_steps import steps_of
from portwright.ir.printer import UnprintableError
from portwright.plan.schedules import propose_schedules
from portwright.source.options import Options


def restructured_candidates(analysis: Analysis, region: Region, options: Options) -> Iterator[Candidate]:
    """A few distinct candidates, the most promising first; none where the region is no scop."""
    if job := open_job(analysis, region, options):
        yield from _scheduled(job)


def _scheduled(job: Job) -> Iterator[Candidate]:
    seen: set[object] = set()
    for schedule in propose_schedules(job.scop, job.dependences, exact=job.exact):
        steps = steps_of(schedule)
        # Directives on the original give these, with a smaller diff.
        if set(steps) <= {"threads", "simd"}:
            continue
        try:
            nests = job.code(schedule)
            if nests.code not in seen:
                seen.add(nests.code)
                yield job.candidate(nests, steps, by_loop={loop: steps_of(schedule, loop) for loop in job.loops})
        except (TooHardError, UnprintableError):
            continue
