"""The faults of any MPI program, from runs on several numbers of ranks with buffered and with synchronous sends."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from portwright.run.project import Case, Project, Recipe, Result
from portwright.verify.executable import Executable, Overlay
from portwright.verify.faults import Fault, Site, source_named
from portwright.verify.mpi import layer
from portwright.verify.mpi.launching import rank_counts
from portwright.verify.mpi.ranks import rank_settings

TOOL = "the MPI profiling layer"
REMEDIES = {
    "deadlock": "give each receive a send with its tag and communicator, and post with MPI_Irecv or use MPI_Sendrecv",
    "unsafe-send": "post the receives first with MPI_Irecv, or exchange with MPI_Sendrecv",
    "unmatched-message": "receive every message that is sent; at the edges of a domain, send to MPI_PROC_NULL",
    "mismatched-collective": "have every rank call the same collectives in order, with one root, operation and size",
    "missing-finalize": "call MPI_Finalize on every rank before it ends, or MPI_Abort after an error",
    "rank-crash": "check block sizes and neighbours for this number of ranks; if it is not meant for it, give --ranks",
}
_PLACE = "PW_MPI_PLACE"
_CODES = {"deadlock": "deadlock", "unmatched": "unmatched-message", "mismatched": "mismatched-collective"}
_CRASH = re.compile(rb"\(signal (?:4|7|8|11)\)|signal SIG(?:SEGV|FPE|BUS|ILL)|Caught signal \d+|Fatal error in [^\n]+")


@dataclass
class RankFindings:
    """`passed` has the counts of the first input on each number of ranks. `left` says why other runs show nothing."""

    faults: list[Fault] = field(default_factory=list)
    passed: dict[int, layer.Counts] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)
    timed_out: bool = False

    def describe(self) -> str:
        if not self.passed:
            return "; ".join(self.left)
        most = self.passed[max(self.passed)]
        ran = f"on {', '.join(map(str, self.passed))} ranks, also with synchronous sends"
        counted = f"{most.messages:,} messages of {most.bytes:,} bytes and {most.collectives:,} collectives"
        return "; ".join([f"{ran}; on {most.ranks} there are {counted}", *self.left])


def inspect_ranks(
    project: Project, overlay: Overlay, cases: Sequence[Case], limit: float, recipe: Recipe
) -> RankFindings:
    """`project` is `launched`. It stops at the first fault, since the run does."""
    executable = Executable(project, overlay, replace(recipe, flags=(*recipe.flags, "-g1")))
    found = RankFindings()
    try:
        for ranks in rank_counts(project):
            for case in cases:
                if not (found.faults or found.timed_out):
                    _Runs(project, executable, case, ranks, limit).examine(found)
    finally:
        executable.discard()
    return found


@dataclass(frozen=True)
class _Runs:
    project: Project
    executable: Executable
    case: Case
    ranks: int
    limit: float

    def _run(self, *, synchronous: bool) -> tuple[Result, layer.Counts | None, Site | None]:
        env = {**rank_settings(self.project.options, self.ranks), **(layer.SYNCHRONOUS if synchronous else {})}
        run = self.executable.run(self.case, env, self.limit, exchange={layer.LOG: b"", _PLACE: b""})
        frames = re.findall(r"(?m)^(.+):(\d+)", os.fsdecode(run.exchanged[_PLACE]))
        sites = (Site(str(name), int(line)) for file, line in frames if (name := source_named(self.project, file)))
        return run.result, layer.read_counts(run.exchanged[layer.LOG]), next(sites, None)

    def examine(self, found: RankFindings) -> None:
        result, counts, site = self._run(synchronous=False)
        ranks = counts.ranks if counts else self.ranks
        where = f"on {ranks} rank{'s' * (ranks > 1)}" + f" with {self.case.label}" * bool(self.case.args)
        code, message = _fault_of(result, counts)
        # An unbuffered send waits where it is, which gives the place of a message that nobody receives.
        if counts and (code == "unmatched-message" or (not counts.fault and result.ok)):
            result, again, site = self._run(synchronous=True)
            if not code:
                code, message = _fault_of(result, again)
            if code == "deadlock":
                code, message = "unsafe-send", f"it relies on MPI to buffer a send; if none is, there is a {message}"
        if code:
            found.faults.append(Fault(code, f"{where}, {message}", REMEDIES[code], TOOL, site))
        elif counts is None:
            found.left.append(f"{where}, no call of MPI_Init was seen, and it {result.describe()}")
        elif not result.ok:
            found.left.append(f"{where}, it {result.describe()}")
        else:
            found.passed.setdefault(ranks, counts)
        found.timed_out = result.timed_out and not code


def _fault_of(result: Result, counts: layer.Counts | None) -> tuple[str, str]:
    """A program that gives up with a status of its own, as on a number of ranks that it cannot use, has none."""
    fault = counts.fault if counts else ""
    if code := _CODES.get(re.split(r"[ :]", fault)[0]):
        return code, fault
    if fault.startswith("rejected: "):
        return "rank-crash", f"MPI ends a rank for a wrong call: {fault.removeprefix('rejected: ')}"
    if crash := _CRASH.search(result.stderr + result.stdout) if counts and not result.ok else None:
        return "rank-crash", f"a rank crashes: {crash[0].decode(errors='replace').strip('()')[:200]}"
    return ("missing-finalize", fault) if fault.startswith("rank ") else ("", "")
