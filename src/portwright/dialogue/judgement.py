"""What becomes of one answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from portwright.pairs.results import VerifyReport
from portwright.porting.results import Timings

Outcome = Literal[
    "passed", "no-code", "forbidden", "build", "crash", "wrong", "race", "memory", "timeout", "off-target",
    "remembered", "undecided",
]  # fmt: skip


@dataclass(frozen=True)
class Judgement:
    """`detail` is written for the model's next attempt. `files` are those that the port changes or adds, and
    `share` is the part of its work that the target does."""

    outcome: Outcome
    detail: str
    compiled: bool = False
    files: Mapping[Path, bytes] = field(default_factory=dict)
    report: VerifyReport | None = None
    timings: Timings | None = None
    share: float = 0

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def speedup(self) -> float | None:
        return self.timings.speedup if self.timings else None


class Rejection(Exception):
    def __init__(self, outcome: Outcome, detail: str) -> None:
        super().__init__(outcome, detail)
        self.outcome, self.detail = outcome, detail
