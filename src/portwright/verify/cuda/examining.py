"""Runs a program on the checking emulator, and reads what it reports."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from portwright.run.project import Case, Project, Recipe, Result
from portwright.source.cuda_refusals import UnsupportedCudaError
from portwright.source.files import decode
from portwright.verify.cuda.devices import order_env
from portwright.verify.cuda.faults import Fault
from portwright.verify.executable import Executable, Run

_REPORT = "PORTWRIGHT_CUDA_REPORT"
_ORDERS = (0, 1)
_SHELL_SIGNALS = range(129, 160)


@dataclass(frozen=True)
class Examination:
    """`undecided` says why some input was not checked to its end, and `sampled` what the search for races left out.

    `notes` are hazards that are not faults. The counts are sums over the inputs, of one run each.
    """

    findings: tuple[Fault, ...] = ()
    undecided: str = ""
    sampled: str = ""
    notes: tuple[str, ...] = ()
    launches: int = 0
    bytes_to_device: int = 0
    bytes_to_host: int = 0
    launched: frozenset[str] = frozenset()


def examine(
    project: Project,
    overlay: Mapping[str, bytes] | None = None,
    side: Literal["original", "port"] = "original",
    cases: Sequence[Case] | None = None,
) -> Examination:
    """Raises an InputError if the program does not build, or needs a GPU."""
    limits = dict.fromkeys(project.cases if cases is None else cases, project.options.timeout)
    executable = Executable(project, overlay or {}, Recipe(side=side, cuda="checker"))
    try:
        return examine_runs(executable, overlay or (), limits, {})[0]
    finally:
        executable.discard()


def examine_runs(
    executable: Executable,
    added: Iterable[str | Path],
    limits: Mapping[Case, float],
    exchange: Mapping[str, bytes],
    *,
    both_orders: bool = True,
) -> tuple[Examination, dict[Case, list[Run]]]:
    """With each case's runs. `added` are the executable's files that its project may lack."""
    project = executable.project
    reader = _Reader(project, [*project.files, *map(project.relative, added)])
    runs: dict[Case, list[Run]] = {case: [] for case in limits}
    for case, limit in limits.items():
        for order in _ORDERS if both_orders else _ORDERS[:1]:
            runs[case].append(run := executable.run(case, order_env(order), limit, exchange={**exchange, _REPORT: b""}))
            if not reader.read(decode(run.exchanged[_REPORT]), run.result, case, order):
                break
    return reader.examination(), runs


class _Reader:
    def __init__(self, project: Project, files: Sequence[Path]) -> None:
        self._project = project
        self._files = set(files)
        self._undecided = ""
        self._faults: dict[object, Fault] = {}
        self._notes: dict[str, None] = {}
        self._totals = [0] * 5
        self._launched: set[str] = set()

    def read(self, report: str, result: Result, case: Case, order: int) -> bool:
        """Whether the run came to its end."""
        crashed = result.status < 0 or result.status in _SHELL_SIGNALS
        stopped = f"the run {result.describe()}" if result.timed_out or crashed else ""
        for kind, *fields in (line.split("\t") for line in report.split("\n")):
            match kind, fields:
                case "fault", [code, message, place, other]:
                    here, there = self._place(place), self._place(other)
                    self._faults.setdefault((code, *sorted([here, there])), Fault(code, message, *here, *there))
                case "totals", _ if order == _ORDERS[0]:
                    self._totals = [total + int(field) for total, field in zip(self._totals, fields, strict=True)]
                case "launched", [name]:
                    self._launched.add(name.partition("<")[0])
                case "lockstep", [place]:
                    self._notes[
                        "{}:{}: the lanes of a warp share volatile memory without __syncwarp(), which GPUs since "
                        "Volta do not promise to keep in step".format(*self._place(place))
                    ] = None
                case "refused", [reason, place]:
                    file, line = self._place(place)
                    remedy = "give the host and the device a function each, and launch from the host alone"
                    raise UnsupportedCudaError(reason, remedy, self._project.home / file, line)
                case "stalled", [reason, _] if order != _ORDERS[0]:
                    self._notes[f"{reason}, so it needs blocks to start in ascending order"] = None
                    return False
                case "stalled" | "stopped", [reason, _]:
                    stopped = reason
        if stopped and not self._undecided:
            self._undecided = f"on the emulator, with {case.label}, {stopped}"
        return not stopped

    def examination(self) -> Examination:
        launches, blocks, tracked, to_device, to_host = self._totals
        coverage = f"{tracked:,} of {blocks:,} blocks in full, and the start of some others"
        sampled = f"the search for races was sampled: {coverage}" if tracked < blocks else ""
        findings = sorted(self._faults.values(), key=lambda fault: (fault.file, fault.line, fault.code))
        counts = launches, to_device, to_host, frozenset(self._launched)
        return Examination(tuple(findings), self._undecided, sampled, tuple(self._notes), *counts)

    def _place(self, frames: str) -> tuple[str, int]:
        """The innermost of the calls that is in the project."""
        for frame in frames.split("\x1f"):
            if (found := re.match(r"(.+):(\d+)(?: \(|$)", frame)) and (file := self._own_file(found[1])):
                return str(file), int(found[2])
        return "", 0

    def _own_file(self, name: str) -> Path | None:
        path = Path(os.path.normpath(name))
        if path.is_absolute():
            own = path.relative_to(self._project.home) if path.is_relative_to(self._project.home) else None
            return own if own in self._files else None
        # It is relative to the folder where the compiler ran.
        tail = tuple(part for part in path.parts if part != "..")
        alike = (file for file in self._files if file.parts[-len(tail) :] == tail)
        return min(alike, key=lambda file: (len(file.parts), file), default=None)
