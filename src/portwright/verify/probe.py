"""Probe builds, and their runs under orders that say which variant of each region to take."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from portwright.analysis.program import Analysis
from portwright.emit.candidate import Candidate, Region
from portwright.run.project import Case, Project, Recipe, Result
from portwright.source.edits import Edit
from portwright.verify import table
from portwright.verify.executable import NATIVE, Executable, Run
from portwright.verify.probe_text import Variants, probe_files
from portwright.verify.table import Header, Order, Row

Item = TypeVar("Item")

PORT_RECIPE = Recipe(flags=("-fopenmp",), side="port")
PROBE_RECIPE = replace(
    PORT_RECIPE,
    flags=("-fopenmp", "-w"),
    fortran_flags=("-std=legacy",),
    link_flags=("-ldl",),
    extra=(NATIVE / "probe.c",),
)


def with_flags(recipe: Recipe, candidates: Iterable[Candidate]) -> Recipe:
    """With the flags that these candidates need for their speed."""
    return replace(recipe, flags=(*recipe.flags, *sorted({flag for one in candidates for flag in one.flags})))


@dataclass(frozen=True)
class Subject:
    """The program under test. `groundwork` holds the edits that it needs before it can be built with OpenMP."""

    project: Project
    analysis: Analysis
    groundwork: tuple[Edit, ...] = ()
    has_openmp_sums: bool = False  # of its own, whose rounding may change from run to run
    counting: tuple[Edit, ...] = ()  # for the profile
    probed_as_original: bool = False  # the port's own commands are for other sources


@dataclass(frozen=True)
class ProbeRun:
    run: Run
    header: Header
    rows: Mapping[Region, Row]

    @property
    def result(self) -> Result:
        return self.run.result


class Probe:
    def __init__(self, subject: Subject, variants: Sequence[Variants], recipe: Recipe = PROBE_RECIPE) -> None:
        self.regions = [one.region for one in variants]
        files = probe_files(subject.analysis.program, variants, subject.groundwork, subject.counting)
        candidates = (candidate for one in variants for candidate in one.candidates)
        recipe = replace(recipe, side="original") if subject.probed_as_original else recipe
        self.executable = Executable(subject.project, files, with_flags(recipe, candidates))

    def run(
        self,
        case: Case,
        orders: Mapping[Region, Order],
        env: Mapping[str, str],
        timeout: float,
        *,
        stop_early: bool = False,
        threads: Sequence[int] = (),
        repeat: int = 0,
        exchange: Mapping[str, bytes] | None = None,
        prefix: tuple[str, ...] = (),
        may_time_out: bool = False,
        timed: bool = False,
    ) -> ProbeRun:
        numbered = {k: orders[region] for k, region in enumerate(self.regions) if region in orders}
        packed = table.pack(len(self.regions), numbered, stop_early=stop_early, threads=threads, seed=repeat)
        files = {**(exchange or {}), table.VARIABLE: packed}
        run = self.executable.run(
            case, env, timeout, exchange=files, prefix=prefix, may_time_out=may_time_out, timed=timed
        )
        header, rows = table.unpack(run.exchanged[table.VARIABLE])
        return ProbeRun(run, header, dict(zip(self.regions, rows, strict=True)))


def find_guilty(items: Sequence[Item], fault: Callable[[Sequence[Item]], str]) -> dict[Item, str]:
    """The items to leave out so that the rest have no fault together, each with the fault that it causes.

    `fault` gives "" for a good set. Of two items that only fail together, the later one is left out.
    """
    good: list[Item] = []
    guilty: dict[Item, str] = {}
    waiting = [items] if items else []
    while waiting:
        group = waiting.pop()
        if not (found := fault([*good, *group])):
            good += group
        elif len(group) == 1:
            guilty[group[0]] = found
        else:
            waiting += [group[len(group) // 2 :], group[: len(group) // 2]]
    return guilty


def build_probe(
    subject: Subject, items: Sequence[Item], variants_of: Callable[[Sequence[Item]], Sequence[Variants]], recipe: Recipe
) -> tuple[Probe, dict[Item, str]]:
    """A probe of the items that build, and the compiler's complaint about each of the others."""
    built: dict[tuple[Item, ...], Probe] = {}

    def fault(some: Sequence[Item]) -> str:
        try:
            probe = Probe(subject, variants_of(some), recipe)
        except ValueError as overlap:
            return str(overlap)
        if error := probe.executable.build_error():
            return complaint(error.log or error.message)
        for older in built.values():
            older.executable.discard()
        built[tuple(some)] = probe
        return ""

    # With no item at all, a failure is the program's own, and a search would only repeat it.
    if (found := fault(items)) and fault([]):
        return Probe(subject, [], recipe), dict.fromkeys(items, found)
    guilty = find_guilty(items, fault) if found else {}
    return built[tuple(item for item in items if item not in guilty)], guilty


def complaint(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    first = next((line for line in lines if "error" in line.lower() or "undefined" in line), lines[-1] if lines else "")
    return first[:300]
