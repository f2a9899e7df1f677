"""What every solver offers."""

from typing import Literal, Protocol

from portwright.lab.evaluation.samples import Answer, Sample


class Solver(Protocol):
    """One that `runs` in workers builds code, and is pickled. One that runs in threads waits for a server."""

    name: str
    runs: Literal["here", "threads", "workers"]

    def identity(self, sample: Sample) -> object:
        """All that its answer depends on, beside the sample."""

    def solve(self, sample: Sample, attempt: int) -> Answer | None:
        """None if this is no kind of work for it. An exception leaves the sample unscored."""
