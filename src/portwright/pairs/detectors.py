"""The sanitizers and the race detector on the port, and whose fault each finding is."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from portwright.pairs.sides import Side
from portwright.pairs.targets import Model
from portwright.pairs.text import bare_lines, directives
from portwright.pairs.trial import Trial
from portwright.pairs.verdict import Cause, Verdict
from portwright.runtime.cuda import FOLDER
from portwright.verify import sanitizers
from portwright.verify.comparison import Answer
from portwright.verify.faults import Fault
from portwright.verify.probe import complaint


def check_memory(trial: Trial, verdict: Verdict) -> None:
    runner, cases = trial.runner, trial.inputs.cases
    recipe = sanitizers.sanitized(runner.target.host)
    if runner.target.ran_on in ("emulator", "gpu") or _uses_fibers(trial):
        return verdict.record("sanitizers", "not-run", "they cannot follow CUDA threads")
    if error := runner.build_error(recipe):
        return verdict.record("sanitizers", "not-run", f"the port does not build with them: {complaint(error.log)}")
    env = {**runner.target.watched.env, **sanitizers.SETTINGS}
    runs = {case: runner.run(recipe, case, env, trial.limit(case)) for case in cases}
    faults = [fault for run in runs.values() for fault in sanitizers.sanitizer_faults(run, runner.project)]
    ended = next((run for case, run in runs.items() if run.status != trial.baseline.first(case).status), None)
    if not _share_out(trial, verdict, "sanitizers", "memory", faults, lambda: trial.baseline.memory_faults(cases)):
        if ended:
            return verdict.record("sanitizers", "not-run", f"under them the port {ended.describe()}")
        none = "no fault that the original does not have" if faults else "no fault"
        verdict.record("sanitizers", "passed", f"the address and undefined-behaviour sanitizers saw {none}")
    return None


def check_races(trial: Trial, verdict: Verdict) -> None:
    if (inspect := trial.runner.target.inspect) is None:
        return
    if trial.port.model is Model.MPI:
        if any(directives(*file) for file in trial.files.items()):
            verdict.record("races", "not-run", "the threads of an MPI program are not watched")
        return
    if _uses_fibers(trial):
        return verdict.record("races", "not-run", "ThreadSanitizer cannot follow CUDA threads")
    runner, cases = trial.rescheduled or trial.runner, trial.inputs.cases
    found = inspect(runner.project, runner.overlay, cases, max(map(trial.limit, cases)))
    verdict.notes += found.notes
    if found.not_run:
        verdict.record("races", "not-run", found.detail)
    elif not _share_out(trial, verdict, "races", "race", found.faults, lambda: trial.baseline.races(cases)):
        none = "no race that the original does not have" if found.faults else "no race"
        verdict.record("races", "passed", f"{none}; {found.detail}")


def check_ranks(trial: Trial, verdict: Verdict) -> bool:
    """Whether the port's results are worth comparing."""
    runner, cases = trial.runner, trial.inputs.cases
    assert runner.target.inspect
    found = runner.target.inspect(runner.project, runner.overlay, cases, max(map(trial.limit, cases)))
    if found.not_run:
        verdict.record("ranks", "not-run", found.detail)
        return True

    def olds() -> Sequence[Fault]:
        return trial.baseline.races(cases) if trial.original.model is Model.MPI else ()

    if _share_out(trial, verdict, "ranks", "race", found.faults, olds):
        return False
    detail = "no fault that the original does not have" if found.faults else f"no fault {found.detail}"
    verdict.record("ranks", "passed", detail)
    return True


def _uses_fibers(trial: Trial) -> bool:
    """As a port from CUDA to the CPU may."""
    return trial.port.model is not Model.CUDA and any(name.parent.name == FOLDER for name in trial.files)


def told(side: Side, fault: Fault) -> str:
    return (f"{side.shown(fault.site.file)}:{fault.site.line}: " if fault.site else "") + fault.message


def _share_out(
    trial: Trial,
    verdict: Verdict,
    check: str,
    cause: Cause,
    faults: Sequence[Fault],
    olds: Callable[[], Sequence[Fault]],
) -> bool:
    """Returns whether the port has a fault of its own."""
    own: list[Fault] = []
    for fault in {(fault.code, fault.site): fault for fault in reversed(faults)}.values():
        if old := next((old for old in olds() if _is_inherited(trial, fault, old)), None):
            verdict.inherited += [old] * (old not in verdict.inherited)
        else:
            own.insert(0, fault)
    if own:
        verdict.faults += own
        verdict.object(Answer.DIFFERENT, cause, told(trial.port, own[0]), own[0].remedy)
        verdict.record(check, "failed", told(trial.port, own[0]))
    return bool(own)


def _is_inherited(trial: Trial, new: Fault, old: Fault) -> bool:
    """The same fault on the same statement, or one of its kind where the port has rewritten that statement.
    Across languages, one of its kind in a function of a like name."""
    if new.code != old.code:
        return False
    if trial.across_languages:
        names = [re.findall(r"[a-z0-9]+", f.site.function.lower().partition("(")[0]) for f in (new, old) if f.site]
        # Fortran decorates a name with its module and underscores, and C++ with its namespace.
        return len(names) < 2 or not all(names) or bool(set(names[0]) & set(names[1]))
    if not (new.site and old.site):
        return new.site is old.site
    name, file = Path(old.site.file), Path(new.site.file)
    before = bare_lines(name, trial.original.files[name])[old.site.line - 1 : old.site.line]
    lines = bare_lines(file, trial.files[file])
    if before == lines[new.site.line - 1 : new.site.line]:
        return True
    return not set(before) & set(lines) and _kind(new) == _kind(old)


def _kind(fault: Fault) -> str:
    return re.sub(r"'[^']*'|[-\d.]+|0x\w+", "", fault.message)
