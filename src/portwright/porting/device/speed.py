"""Which kernels stay and with what size of block, where a GPU can be timed. It knows nothing of builds."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from portwright.porting.tuning.contest import Sample
from portwright.porting.tuning.duels import verdict
from portwright.verify.stopwatch import Breakdown

BLOCK_SIZES = (64, 128, 512)
"""Tried against the target's own."""
_MARGIN = 1.03
_REPEATS = 3


@dataclass(frozen=True)
class Choice:
    """Kernels go by the ids of their loops."""

    reverted: frozenset[str] = frozenset()
    sizes: Mapping[str, int] = field(default_factory=dict)


class Bench(Protocol):
    """Each `repeat` is another measurement."""

    def seconds(self, choice: Choice | None, repeat: int) -> float:
        """Of the whole program, which is the original for None. Infinite if it fails."""

    def breakdown(self, choice: Choice, repeat: int) -> Breakdown | None:
        """None if it fails, as a block that needs too many registers does."""


@dataclass(frozen=True)
class Decision:
    """`pairs` has the port's and the original's seconds, from runs in turn."""

    choice: Choice
    faster: bool
    pairs: Sequence[tuple[float, float]]


class Tuner:
    """`groups` has each function's kernels, and `on_host` the seconds that each loop took in the original. The search
    stops when the `budget` is spent; the last comparison with the original is always made."""

    def __init__(
        self,
        bench: Bench,
        groups: Sequence[Sequence[str]],
        on_host: Mapping[str, float],
        budget: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._bench, self._groups, self._on_host, self._clock = bench, groups, on_host, clock
        self._kernels = frozenset(kernel for group in groups for kernel in group)
        self._deadline = clock() + budget

    def decide(self, *, may_revert: bool) -> Decision:
        choice, on_device = self._sized()
        for kernels in self._suspects(on_device) if may_revert else ():
            if self._clock() >= self._deadline:
                break
            fewer = replace(choice, reverted=choice.reverted | kernels)
            if fewer.reverted not in (choice.reverted, self._kernels) and self._duel(fewer, choice)[0]:
                choice = fewer
        return Decision(choice, *self._duel(choice, None))

    def _kernel_seconds(self, choice: Choice) -> dict[str, float]:
        runs = []
        for repeat in range(_REPEATS):
            if (found := self._bench.breakdown(choice, repeat)) is None:
                return {}
            runs.append(found.kernels)
        return {kernel: statistics.median(run[kernel] for run in runs) for kernel in runs[0]}

    def _sized(self) -> tuple[Choice, dict[str, float]]:
        """One build times a size for all kernels at once."""
        best, sizes = self._kernel_seconds(Choice()), dict[str, int]()
        for size in BLOCK_SIZES:
            if self._clock() >= self._deadline:
                break
            for kernel, seconds in self._kernel_seconds(Choice(sizes=dict.fromkeys(self._kernels, size))).items():
                if kernel not in best or seconds * _MARGIN < best[kernel]:
                    best[kernel], sizes[kernel] = seconds, size
        return Choice(sizes=sizes), best

    def _suspects(self, on_device: Mapping[str, float]) -> Iterator[frozenset[str]]:
        """Those that gain least come first. A kernel's own time does not settle it: it may save copies, or cause
        them, alone or with its neighbours."""
        sets = dict.fromkeys([*(frozenset([one]) for one in sorted(self._kernels)), *map(frozenset, self._groups)])
        yield from sorted(sets, key=lambda some: sum(self._on_host.get(k, 0) - on_device.get(k, 0) for k in some))

    def _duel(self, ours: Choice, theirs: Choice | None) -> tuple[bool, list[tuple[float, float]]]:
        pairs: list[tuple[float, float]] = []
        while (faster := verdict([(Sample(a), Sample(b)) for a, b in pairs], _MARGIN)) is None:
            pairs.append((self._bench.seconds(ours, len(pairs)), self._bench.seconds(theirs, len(pairs))))
        return faster, pairs
