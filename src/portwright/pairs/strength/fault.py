"""A fault that can be planted."""

from dataclasses import dataclass
from enum import StrEnum

from portwright.source.edits import Edit


class Kind(StrEnum):
    CLAUSE = "dropped-clause"
    BOUND = "bound-off-by-one"
    INDEX = "swapped-indices"
    BIT = "bit-flip"


@dataclass(frozen=True, slots=True)
class Fault:
    """All `edits` are in one file. A flip's `relative_size` is about how far it moves a real value."""

    kind: Kind
    line: int
    change: str
    edits: tuple[Edit, ...]
    relative_size: float | None = None

    @property
    def file(self) -> str:
        return self.edits[0].file
