"""What an executor takes and gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Job(Generic[Value]):
    """`call` and its result are pickled, and name no file: a worker may have another disk. After a worker's death
    the call may be made again. A job that runs `alone`, as timing must, shares its machine with no other job."""

    call: Callable[[], Value]
    alone: bool = False


class Executor(Protocol):
    def run(self, jobs: Sequence[Job[Value]]) -> Iterator[tuple[int, Value | Exception]]:
        """Each job's index exactly once, as it ends, with its result or with why there is none."""


def perform(job: Job[Value]) -> Value:
    return job.call()
