"""What a sweep counted and found."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from portwright.lab.loops.kernel import Kernel

# "missed" is an independent loop that was refused; "broken" means that a kernel could not be checked.
Kind = Literal["unsound", "wrong port", "broken", "missed"]


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    seed: int
    message: str

    def __str__(self) -> str:
        return f"{self.kind}: seed {self.seed}: {self.message}"


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)

    def count(self, *names: str) -> None:
        self.counts.update(names)

    def report(self, kind: Kind, kernel: Kernel, message: str) -> None:
        self.counts[kind] += 1
        self.findings.append(Finding(kind, kernel.seed, message))

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        self.findings += other.findings

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind != "missed"]
