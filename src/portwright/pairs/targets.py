"""Each programming model: how its text is recognised, and how it is built and run."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

from portwright.pairs.text import DIRECTIVE, code_of
from portwright.run.project import Case, Project, Recipe
from portwright.run.workers import cores
from portwright.verify import cuda
from portwright.verify.detector import detect_races
from portwright.verify.devices import find_device
from portwright.verify.executable import Overlay
from portwright.verify.faults import Fault, Site
from portwright.verify.mpi.inspecting import inspect_ranks
from portwright.verify.mpi.launching import rank_counts, why_no_mpi
from portwright.verify.mpi.ranks import rank_settings

RanOn = Literal["cpu", "emulator", "host-device", "gpu"]


class Model(StrEnum):
    SERIAL = "serial"
    THREADS = "threads"
    OPENMP = "openmp"
    OFFLOAD = "offload"
    CUDA = "cuda"
    OPENACC = "openacc"
    MPI = "mpi"


_SIGNS = {
    Model.MPI: re.compile(rb"(?i)\bmpi_(init(_thread)?|comm_rank|send|(all)?reduce|bcast)\s*\("),
    Model.CUDA: None,
    Model.OPENACC: re.compile(rb"(?im)^[ \t]*(#[ \t]*pragma[ \t]+|[!c*]\$)acc\b"),
    Model.OFFLOAD: re.compile(rb"(?im)(pragma[ \t]+|^[ \t]*[!c*]\$|_Pragma *\( *\" *)omp[ \t]+target\b"),
    Model.OPENMP: re.compile(DIRECTIVE.pattern + rb"|\bomp\.h\b|\bomp_lib\b"),
    Model.THREADS: re.compile(rb"\bpthread_create\b|\bthrd_create\b|#\s*include\s*<(thread|future|execution)>"),
}
_SHARING = {"OMP_WAIT_POLICY": "passive", "OMP_PROC_BIND": "false", "OMP_DYNAMIC": "false"}
_RACE_THREADS = (3, 2)


def recognise(project: Project, files: Mapping[Path, bytes]) -> Model:
    """CUDA's words count only in CUDA files: a port to the CPU keeps them as macros."""
    code = b"\n".join(code_of(name, data) for name, data in files.items())
    models = (
        model for model, sign in _SIGNS.items() if (cuda.uses_cuda(project) if sign is None else sign.search(code))
    )
    return next(models, Model.SERIAL)


@dataclass(frozen=True)
class Setting:
    """One way to run a build. A `costly` one is for programs that end quickly."""

    label: str
    env: Mapping[str, str] = field(default_factory=dict)
    threads: int = 1
    costly: bool = False
    ranks: int = 0


@dataclass(frozen=True)
class Inspection:
    """What a model's own checker found. With `not_run`, nothing was checked."""

    faults: tuple[Fault, ...] = ()
    detail: str = ""
    not_run: bool = False
    notes: tuple[str, ...] = ()


Inspect = Callable[[Project, Overlay, Sequence[Case], float], Inspection]


@dataclass(frozen=True)
class Target:
    """`recipe` builds what is compared, and `host` what sanitizers and gcov watch. `calm` is the setting whose
    results are the most repeatable."""

    recipe: Recipe
    host: Recipe
    settings: tuple[Setting, ...]
    calm: Setting
    ran_on: RanOn = "cpu"
    inspect: Inspect | None = None

    @property
    def watched(self) -> Setting:
        """For the `host` build."""
        if self.calm.ranks:
            return self.settings[0]
        return on_threads(self.settings[0].threads) if self.settings and self.settings[0].threads > 1 else self.calm


def on_threads(count: int, schedule: str = "static", env: Mapping[str, str] | None = None) -> Setting:
    settings = {"OMP_NUM_THREADS": str(count), "OMP_SCHEDULE": schedule, **_SHARING, **(env or {})}
    return Setting(f"{count} thread{'s' * (count > 1)}", settings, count, costly=count > cores() + 2)


def _thread_counts(env: Mapping[str, str] | None = None) -> tuple[Setting, ...]:
    """An odd number, which splits loops unevenly; every core; one; and more than short loops have iterations."""
    counts = {max(2, cores()) + 1 | 1: "static,1", max(2, cores()): "dynamic", 1: "static"}
    more = {count: "guided" for count in (7, 17) if count not in counts}
    return tuple(on_threads(count, schedule, env) for count, schedule in (counts | more).items())


def target_for(project: Project, model: Model, *, is_original: bool) -> Target | str:
    """Or the reason why this model cannot be run."""
    openmp = Recipe(flags=("-fopenmp",))
    match model:
        case Model.SERIAL:
            return Target(Recipe(), Recipe(), (Setting(""),), Setting(""))
        case Model.THREADS:
            threaded = Recipe(flags=("-pthread",))
            repeats = tuple(Setting("", {"PW_REPEAT": str(number)}) for number in range(3))
            return Target(threaded, threaded, repeats, repeats[0], inspect=_races)
        case Model.OPENMP:
            return Target(openmp, openmp, _thread_counts(), on_threads(1), inspect=_races)
        case Model.OFFLOAD:
            # Where gcc has a GPU compiler, it would start that too.
            openmp = Recipe(flags=("-fopenmp", "-foffload=disable"))
            device = find_device(project)
            if isinstance(device, str):
                return Target(openmp, openmp, (), on_threads(1), inspect=_races) if is_original else device
            settings = _thread_counts(device.env)[:3]
            return Target(device.recipe, openmp, settings, on_threads(1, env=device.env), "host-device", _races)
        case Model.CUDA:
            place = cuda.ran_on(project)
            names = ("ascending", "descending", "shuffled") if place == "emulator" else ("their own",)
            orders = tuple(Setting(f"CUDA threads in {name} order", cuda.order_env(k)) for k, name in enumerate(names))
            return Target(Recipe(), Recipe(cuda="emulator"), orders, orders[0], place, _kernel_faults)
        case Model.MPI:
            return _mpi_target(project)
    return "this version cannot run OpenACC programs"


def _mpi_target(project: Project) -> Target | str:
    """For a project that is `launched`. The first setting splits sizes unevenly, if one does."""
    if obstacle := why_no_mpi(project):
        return obstacle
    counts = sorted(rank_counts(project), key=lambda count: (count != 3, count == 1))
    settings = tuple(Setting(f"{n} rank{'s' * (n > 1)}", rank_settings(project.options, n), ranks=n) for n in counts)
    recipe = Recipe(flags=("-fopenmp",))
    return Target(recipe, recipe, settings, min(settings, key=lambda each: each.ranks), inspect=_rank_faults)


def _rank_faults(project: Project, overlay: Overlay, cases: Sequence[Case], limit: float) -> Inspection:
    found = inspect_ranks(project, overlay, cases, limit, Recipe(flags=("-fopenmp",)))
    return Inspection(tuple(found.faults), found.describe(), not found.faults and (found.timed_out or not found.passed))


def _races(project: Project, overlay: Overlay, cases: Sequence[Case], limit: float) -> Inspection:
    detection = detect_races(project, cases, overlay, threads=_RACE_THREADS, timeout=limit)
    if detection.not_run:
        return Inspection(detail=detection.not_run, not_run=True)
    faults = []
    for race in detection.races:
        first, second = (Site(x.file, x.line, x.function) if x else None for x in (race.first, race.second))
        other = "an access" if race.second is None else "a write" if race.second.write else "a read"
        name = f" of {race.variable}" * bool(race.variable)
        message = f"a {'write' if race.first.write else 'read'}{name} races with {other} by another thread"
        remedy = "`portwright check` on this file names the missing clause, or the dependence"
        faults.append(Fault("data-race", message, remedy, "ThreadSanitizer", first, second))
    if detection.crashed and not faults:
        return Inspection(detail=f"under ThreadSanitizer, {detection.failure}", not_run=True)
    watched = detection.detail if detection.finished else f"only its start was watched: {detection.detail}"
    return Inspection(tuple(faults), watched)


def _kernel_faults(project: Project, overlay: Overlay, cases: Sequence[Case], _limit: float) -> Inspection:
    found = cuda.examine(project, overlay, cases=cases)
    faults = tuple(
        Fault(
            each.code,
            each.message,
            each.remedy,
            "the CUDA emulator",
            Site(each.file, each.line) if each.file else None,
            Site(each.other_file, each.other_line) if each.other_file else None,
        )
        for each in found.findings
    )
    checked = f"the emulator checked {found.launches:,} launches for races, bounds and barriers"
    detail = found.undecided or "; ".join(filter(None, [checked, found.sampled]))
    return Inspection(faults, detail, bool(found.undecided and not faults), found.notes)
