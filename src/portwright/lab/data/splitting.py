"""Duplicates out, and the rest into splits that share no family and no near copy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from portwright.engines.model.outlines import pieces
from portwright.lab.data.rows import SPLITS, Row, digest
from portwright.lab.data.shapes import code_family, identity, skeleton

NEAR = 0.7
"""Two texts are near copies if they share this much of all their runs of `_RUN` tokens."""
_RUN = 5

Runs = frozenset[tuple[str, ...]]


@dataclass(frozen=True)
class Division:
    """`bridging` rows were left out because they resemble rows of two splits."""

    splits: dict[str, list[Row]]
    duplicates: int
    bridging: int


def divide(
    rows: Iterable[Row], validation: float = 0.1, test: float = 0.1, settled: Mapping[str, Sequence[Row]] = {}
) -> Division:
    """A row joins its earlier relatives, so that later rows never move it. One without any goes where its family's
    digest says. The `settled` rows stay in their splits."""
    given = [*((row, split) for split, own in settled.items() for row in own), *((row, "") for row in rows)]
    distinct: dict[str, tuple[Row, str]] = {}
    for row, split in given:
        named = row if row.family else row.model_copy(update={"family": code_family(row.source, row.language)})
        distinct.setdefault(identity(row), (named, split))
    runs = [_runs(row) for row, _ in distinct.values()]
    copies, homes = _NearCopies(runs), dict[str, str]()
    splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
    for (row, fixed), own in zip(distinct.values(), runs, strict=True):
        kin = _kin(row)
        found = {fixed} if fixed else {homes[key] for key in kin if key in homes} | copies.splits_near(own)
        if len(found) <= 1:
            split = found.pop() if found else _drawn(row.family, validation, test)
            splits[split].append(row)
            homes |= dict.fromkeys(kin, split)
            copies.add(own, split)
    return Division(splits, len(given) - len(distinct), len(distinct) - sum(map(len, splits.values())))


def join(sets: Sequence[Mapping[str, Sequence[Row]]]) -> Division:
    """Data sets that were split apart from each other. Every row stays in its split, or is left out because an earlier
    set has it or a relative of it in another."""
    if len(sets) == 1:
        return Division({split: list(sets[0][split]) for split in SPLITS}, 0, 0)
    given = [[(row, split, _runs(row)) for split in SPLITS for row in each[split]] for each in sets]
    copies, homes = _NearCopies(runs for own in given for *_, runs in own), defaultdict[str, set[str]](set)
    splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
    for own in given:
        kept = [
            (row, split, runs)
            for row, split, runs in own
            if copies.splits_near(runs).union(*(homes[key] for key in _kin(row))) <= {split}
        ]
        for row, split, runs in kept:
            splits[split].append(row)
            copies.add(runs, split)
            for key in _kin(row):
                homes[key].add(split)
    return Division(splits, 0, sum(map(len, given)) - sum(map(len, splits.values())))


def _kin(row: Row) -> list[str]:
    """A function's loops go with it, and so do the procedures that it contains. So does code that is a pair's port."""
    kin = [row.family or code_family(row.source, row.language)]
    if row.kind == "pair" and kin[0].startswith("code:"):
        kin.append(code_family(row.port, "cpp" if row.target in ("cpp", "cuda") else row.language))
    file, _, line = row.origin.rpartition(":")
    if row.name and line.isdigit():
        inner = pieces(row.source, True) if row.language == "fortran" and "contains" in row.source.lower() else []
        kin += [digest(row.repository, file, name) for name in (row.name, *(piece.name for piece in inner))]
    return kin


def _drawn(family: str, validation: float, test: float) -> str:
    place = int(digest(family), 16) / 16**16
    return "test" if place < test else "validation" if place < test + validation else "train"


def _runs(row: Row) -> Runs:
    """Also for a generated row: graphs that differ in one operator are two families, and may be near copies."""
    words = skeleton(row.source, row.language)
    return frozenset(zip(*(words[start:] for start in range(_RUN)), strict=False))


class _NearCopies:
    """Near copies must share one of their rarest runs, so only those are indexed."""

    def __init__(self, everything: Iterable[Runs]) -> None:
        self._counts = Counter(run for runs in everything for run in runs)
        self._index: dict[tuple[str, ...], dict[Runs, str]] = defaultdict(dict)

    def _rarest(self, runs: Runs) -> list[tuple[str, ...]]:
        return sorted(runs, key=lambda run: (self._counts[run], run))[: len(runs) - ceil(NEAR * len(runs) - 1e-9) + 1]

    def add(self, runs: Runs, split: str) -> None:
        for run in self._rarest(runs):
            self._index[run][runs] = split

    def splits_near(self, runs: Runs) -> set[str]:
        found = set[str]()
        candidates = {other: split for run in self._rarest(runs) for other, split in self._index[run].items()}
        for other, split in candidates.items():
            if split not in found and (shared := len(runs & other)) >= NEAR * (len(runs) + len(other) - shared):
                found.add(split)
        return found
