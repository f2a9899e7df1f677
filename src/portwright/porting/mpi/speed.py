"""The time of an MPI port as the user will build it, with a rank on each core."""

import statistics
from collections.abc import Mapping

from portwright.porting.results import Timing, Timings
from portwright.porting.running import StopError
from portwright.run.project import Recipe
from portwright.run.workers import cores
from portwright.verify.executable import Executable
from portwright.verify.mpi.ranks import Launchable, time_limit
from portwright.verify.reference import Reference

_TIMING_SECONDS = 4


def time_port(reference: Reference, files: Mapping[str, bytes], recipe: Recipe) -> Timings | None:
    """Whole runs in turn, the launcher's start included. None if there is one core."""
    if (ranks := cores()) < 2:
        return None
    project, rows = reference.project, []
    original, port = Executable(project, {}, Recipe()), Launchable(project, files, recipe, watched=False)
    for repeat in range(max(2, min(5, int(_TIMING_SECONDS / reference.seconds)))):
        ours, theirs = 0.0, 0.0
        for case in reference.cases:
            ours += original.run(case, {}, repeat=repeat, timed=True).result.seconds
            result = port.run(case, ranks, time_limit(reference, case), {"OMP_NUM_THREADS": "1"}, repeat=repeat).result
            if result.timed_out or result.status != reference.first[case].status:
                raise StopError("inconclusive", f"the timed port, on {ranks} ranks, {result.describe()}")
            theirs += result.seconds
        rows.append((ours, theirs))
    before, after = (
        Timing(seconds=statistics.median(side), spread=max(side) - min(side), runs=len(side))
        for side in zip(*rows, strict=True)
    )
    return Timings(original=before, port=after, speedup=before.seconds / after.seconds, threads=ranks)
