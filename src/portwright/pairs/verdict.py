"""What the checks of one port add up to."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from portwright.pairs.results import Coverage, Difference
from portwright.porting.results import Check
from portwright.verify.comparison import Answer
from portwright.verify.faults import Fault
from portwright.verify.gcov import Counts

Cause = Literal["", "output", "crash", "race", "memory", "timeout", "build", "unshown", "tool"]
Status = Literal["passed", "failed", "not-run"]
_RANK = {Answer.SAME: 0, Answer.UNDECIDED: 1, Answer.DIFFERENT: 2}


@dataclass
class Verdict:
    """`faults` are the port's own; `inherited` ones are the original's, at its own lines."""

    answer: Answer = Answer.SAME
    cause: Cause = ""
    detail: str = ""
    remedy: str = ""
    difference: Difference | None = None
    faults: list[Fault] = field(default_factory=list)
    inherited: list[Fault] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    coverage: Coverage | None = None
    counts: Counts | None = None
    idle_lines: set[tuple[Path, int]] = field(default_factory=set)
    masked: list[str] = field(default_factory=list)
    ignored: list[bytes] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def object(self, answer: Answer, cause: Cause, detail: str, remedy: str = "") -> None:
        """A difference outranks a doubt; among equals the first stands."""
        if _RANK[answer] > _RANK[self.answer]:
            self.answer, self.cause, self.detail, self.remedy = answer, cause, detail, remedy

    def record(self, name: str, status: Status, detail: str) -> None:
        check = Check(name=name, status=status, detail=detail)
        if check not in self.checks:
            self.checks.append(check)
