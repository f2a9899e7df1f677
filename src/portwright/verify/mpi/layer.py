"""The profiling layer, and what it recorded of one run."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.run import mpi, process
from portwright.run.project import Project, Recipe
from portwright.source.errors import UndecidedError

LOG = "PW_MPI_LOG"
SYNCHRONOUS = {"PW_MPI_SYNCHRONOUS": "1"}
_SOURCE = Path(__file__).with_name("layer.c")
_RECORD = struct.Struct("10q32s400s")
_FINISHED = 3


@dataclass(frozen=True)
class Counts:
    """Messages and their bytes are summed over the ranks. Collectives and their bytes are rank 0's, and
    `peak_bytes` is the most memory that any one rank had resident."""

    ranks: int
    messages: int
    bytes: int
    collectives: int
    collective_bytes: int
    peak_bytes: int
    fault: str


def layered(project: Project, recipe: Recipe) -> Recipe:
    compiled = project.scratch / "mpi_layer.o"
    if not compiled.exists():
        outcome = process.run([mpi.wrapper(), "-O1", "-fPIC", "-c", str(_SOURCE), "-o", str(compiled)], timeout=120)
        if not outcome.ok:
            raise UndecidedError(f"mpicc {outcome.describe()} on the profiling layer", "check that mpicc works")
    return replace(recipe, extra=(*recipe.extra, compiled))


def read_counts(log: bytes) -> Counts | None:
    """None if no rank started MPI."""
    records = [record for record in _RECORD.iter_unpack(log[: len(log) - len(log) % _RECORD.size]) if record[0]]
    if not records:
        return None
    states, _, _, ranks, messages, sent, receives, collectives, collected, peaks, _, faults = zip(*records, strict=True)
    fault = next((text for one in faults if (text := one.partition(b"\0")[0].decode(errors="replace"))), "")
    if not fault and (len(records) < ranks[0] or any(state != _FINISHED for state in states)):
        fault = "a rank ended without MPI_Finalize"
    elif not fault and min(receives) >= 0 and sum(messages) != sum(receives):
        fault = f"unmatched messages: {sum(messages):,} sends and {sum(receives):,} receives"
    return Counts(ranks[0], sum(messages), sum(sent), collectives[0], collected[0], max(peaks), fault)
