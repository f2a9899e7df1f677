"""What the porting loop asks of an engine."""

from collections.abc import Iterator
from typing import Protocol

from portwright.emit.candidate import Candidate, Region


class Engine(Protocol):
    def regions(self) -> list[Region]:
        """The places that the engine may have candidates for. They never overlap."""

    def propose(self, region: Region, restructure: bool) -> Iterator[Candidate]:
        """Candidates, made on demand: the smallest diff first, then the most promising."""
