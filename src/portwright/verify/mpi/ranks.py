"""An MPI program on several numbers of ranks, against a serial original."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from portwright.run import mpi
from portwright.run.project import Case, Project, Recipe, Result
from portwright.source.files import Language
from portwright.source.options import Options
from portwright.verify.comparison import Agreement, Answer, combine, compare
from portwright.verify.executable import Executable, Overlay, Run
from portwright.verify.mpi import layer
from portwright.verify.mpi.layer import Counts
from portwright.verify.reference import Reference

RANKS = (1, 2, 3, 5)
SYNCHRONOUS_RANKS = (2, 5)
_SLOWDOWN = 100
LAUNCHED = re.compile(r"\b(mpiexec|mpirun|srun)\b")
_THREADS = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", "OMP_PROC_BIND": "false"}


def rank_settings(options: Options, ranks: int) -> dict[str, str]:
    return {**_THREADS, "RANKS": str(ranks), "PW_LAUNCHER": options.launcher}


class Launchable:
    """A version of the program, built against MPI. If it is `watched`, the profiling layer is linked in."""

    def __init__(self, project: Project, overlay: Overlay, recipe: Recipe, *, watched: bool = True) -> None:
        self._options, self._watched = project.options, watched
        recipe = mpi.with_mpi(recipe, fortran=any(unit.language is Language.FORTRAN for unit in project.units))
        self.executable = Executable(project, overlay, layer.layered(project, recipe) if watched else recipe)

    def run(
        self,
        case: Case,
        ranks: int,
        timeout: float,
        env: Mapping[str, str] | None = None,
        exchange: Mapping[str, bytes] | None = None,
        repeat: int = 0,
    ) -> Run:
        """A run command that has its own launcher finds the number of ranks in `RANKS`."""
        own = LAUNCHED.search(self._options.port_run or "")
        prefix = () if own else mpi.launch_prefix(self._options, ranks)
        settings = {**rank_settings(self._options, ranks), **(env or {})}
        files = {**({layer.LOG: b""} if self._watched else {}), **(exchange or {})}
        return self.executable.run(
            case, settings, timeout, exchange=files, prefix=prefix, repeat=repeat, timed=not self._watched
        )


@dataclass(frozen=True)
class RankRuns:
    """`fault` is what the layer found, if that is why the `agreement` is not "same". `counts` are of the first case."""

    agreement: Agreement
    counts: tuple[Counts, ...] = ()
    fault: str = ""


def time_limit(reference: Reference, case: Case) -> float:
    return min(reference.project.options.timeout, 100 + reference.limit(case, _SLOWDOWN))


def judge_ranks(
    port: Launchable,
    reference: Reference,
    expected: Callable[[Case], Result],
    rounded: Callable[[Case], Iterable[Result] | None],
) -> RankRuns:
    """Stops at the first run that does not agree. `rounded` is as for `compare`."""
    found, counted = [], []
    for ranks in RANKS:
        synchronous = ranks in SYNCHRONOUS_RANKS
        for case in reference.cases:
            run = port.run(case, ranks, time_limit(reference, case), layer.SYNCHRONOUS if synchronous else None)
            counts = layer.read_counts(run.exchanged[layer.LOG])
            where = f"on {ranks} rank{'s' * (ranks > 1)}{' with synchronous sends' * synchronous}"
            where += f" and {case.label}" * bool(case.args)
            agreement = compare(expected(case), run.result, reference.masking[case].masks, rounded(case))
            # A rank that crashed leaves the others unfinished, and the crash says more.
            if counts and counts.fault and (agreement.answer is Answer.SAME or "without MPI_Fin" not in counts.fault):
                return RankRuns(Agreement(Answer.DIFFERENT, f"{where}, {counts.fault}"), fault=counts.fault)
            if counts is None or counts.ranks != ranks:
                started = f"it ran on {counts.ranks}" if counts else f"MPI did not start: it {run.result.describe()}"
                return RankRuns(Agreement(Answer.UNDECIDED, f"asked to run {where}, {started}"))
            if agreement.answer is not Answer.SAME:
                return RankRuns(replace(agreement, detail=f"{where}, {agreement.detail}"))
            found.append(agreement)
            counted += [counts] * (case is reference.cases[0])
    return RankRuns(combine(found), tuple(counted))
