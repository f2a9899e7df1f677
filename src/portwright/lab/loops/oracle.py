"""Dependences by brute force: which iterations of one execution of a loop touch the same cell, and how."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from portwright.lab.loops.claims import Claim, Combined, Copy
from portwright.lab.loops.inputs import POOL
from portwright.lab.loops.interpreter import Cell, Entry, Run
from portwright.lab.loops.kernel import SHORT


@dataclass(slots=True)
class Use:
    """The iterations that touch a cell, write it, and read it before they write it; under which names, and how."""

    touching: set[int] = field(default_factory=set)
    writing: set[int] = field(default_factory=set)
    exposed: set[int] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)

    @property
    def conflicts(self) -> bool:
        return bool(self.writing) and len(self.touching) > 1

    @property
    def carries(self) -> bool:
        """Whether an iteration's first read could see what another wrote."""
        return bool(self.exposed and self.writing) and len(self.exposed | self.writing) > 1

    def reduces(self, op: str) -> bool:
        stores_one_constant = len(self.kinds) == 1 and min(self.kinds).startswith("=")
        return self.kinds == {op} or (stores_one_constant and op in ("&&", "||"))


class Oracle:
    def __init__(self, run: Run) -> None:
        self.run = run

    @cached_property
    def _times(self) -> dict[Cell, list[int]]:
        times: dict[Cell, list[int]] = defaultdict(list)
        for time, access in enumerate(self.run.accesses):
            times[access[0]].append(time)
        return times

    def _is_needed(self, cell: Cell, entry: Entry) -> bool:
        """Whether the value that the loop leaves is read, by the kernel or by its caller."""
        times = self._times.get(cell, [])
        after = bisect_left(times, entry.end)
        return not self.run.accesses[times[after]][2] if after < len(times) else isinstance(cell, int) and cell < POOL

    def uses(self, entry: Entry) -> dict[Cell, Use]:
        uses: dict[Cell, Use] = defaultdict(Use)
        for iteration, (start, end) in enumerate(pairwise(entry.marks)):
            for cell, name, write, kind in dict.fromkeys(self.run.accesses[start:end]):
                use = uses[cell]
                use.touching.add(iteration)
                use.names.add(name)
                use.kinds.add(kind)
                if write:
                    use.writing.add(iteration)
                elif iteration not in use.writing:
                    use.exposed.add(iteration)
        return uses

    def is_independent(self, entry: Entry, uses: dict[Cell, Use]) -> bool:
        """No cell is shared, except local variables that could be private, and scalars that are only accumulated."""
        final = len(entry.marks) - 2
        for cell, use in uses.items():
            if not use.conflicts or (isinstance(cell, str) and any(map(use.reduces, ("+", "*", "min", "max")))):
                continue
            local = isinstance(cell, str) or cell >= POOL
            if not local or use.carries or (final not in use.writing and self._is_needed(cell, entry)):
                return False
        return not entry.left_early

    def objections(self, entry: Entry, uses: dict[Cell, Use], claim: Claim) -> Iterator[str]:
        """The ways in which running this execution as claimed could change the result."""
        if claim.fault:
            yield claim.fault
        if entry.left_early:
            yield "the loop was left early"
        index = entry.loop.index
        if self._is_needed(index, entry) and not claim.private.get(index, Copy(False, False)).last:
            yield f"`{index}` is read afterwards, and its last value is not kept"
        for cell, use in uses.items():
            name = min(use.names & {*claim.private, *claim.reductions} or use.names)
            combined = [one for one in claim.reductions.get(name, ()) if one.whole or cell in (one.cells or [cell])]
            if (name in claim.private or combined) and len(use.names) > 1 and use.writing:
                yield f"each thread has its own `{name}`, which is also reached as `{max(use.names - {name})}`"
            elif name in claim.private:
                yield from self._against_copy(entry, cell, use, name, claim.private[name])
            elif combined:
                yield from _against_reduction(cell, use, name, combined[0])
            elif use.conflicts:
                yield f"iterations {sorted(use.touching)[:4]} share a cell of `{name}` that one writes"
        for name, copy in claim.private.items():
            if copy.last and name != index:
                yield from self._against_last_value(entry, uses, name, copy, claim.needs_a_trip)

    def _against_copy(self, entry: Entry, cell: Cell, use: Use, name: str, copy: Copy) -> Iterator[str]:
        if copy.cells is not None and cell not in copy.cells:
            yield f"the copy of `{name}` is too short"
        if use.carries or (use.exposed and not copy.first):
            yield f"iteration {min(use.exposed)} reads the private `{name}` before it writes it"
        if use.writing and not (copy.last and len(entry.marks) - 2 in use.writing) and self._is_needed(cell, entry):
            yield f"`{name}` is read afterwards, and its last value is not kept"

    def _against_last_value(
        self, entry: Entry, uses: dict[Cell, Use], name: str, copy: Copy, needs_a_trip: bool
    ) -> Iterator[str]:
        """All of the last iteration's copy replaces the original, also the parts that it never set."""
        final = len(entry.marks) - 2
        if copy.first or (final < 0 and needs_a_trip):
            return
        cells = copy.cells or (range(POOL, POOL + SHORT) if name == "w" else [name])
        if any(
            (cell not in uses or final not in uses[cell].writing) and self._is_needed(cell, entry) for cell in cells
        ):
            yield f"a part of `{name}` that the last iteration does not set is read afterwards"


def _against_reduction(cell: Cell, use: Use, name: str, combined: Combined) -> Iterator[str]:
    if combined.cells is not None and cell not in combined.cells:
        yield f"the copy of `{name}` is too short"
    if (use.conflicts or combined.whole or combined.cells) and not use.reduces(combined.op):
        yield f"`{name}` is not only updated with {combined.op}"
