"""Jobs in processes on this machine."""

from collections.abc import Iterator, Sequence

from portwright.run.executors.jobs import Job, Value, perform
from portwright.run.workers import cores, each_isolated


class LocalExecutor:
    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or cores()

    def run(self, jobs: Sequence[Job[Value]]) -> Iterator[tuple[int, Value | Exception]]:
        for alone, processes in ((False, self.workers), (True, 1)):
            chosen = [index for index, job in enumerate(jobs) if job.alone == alone]
            for place, result in each_isolated(perform, [jobs[index] for index in chosen], processes):
                yield chosen[place], result
