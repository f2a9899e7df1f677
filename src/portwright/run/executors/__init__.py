"""One interface for work that builds and runs programs, on this machine or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from portwright.run.executors.jobs import Executor, Job
from portwright.run.executors.local import LocalExecutor
from portwright.source.errors import InputError
from portwright.source.extras import require_extra

__all__ = ["Executor", "Job", "open_executor"]


@contextmanager
def open_executor(
    scheduler: str | None = None,
    workers: int | None = None,
    cluster_options: Sequence[str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Iterator[Executor]:
    """`scheduler` is a Dask scheduler's address or file, `slurm` or `pbs`; without one, jobs run in local processes.

    `workers` counts those processes, or the batch jobs to ask for. `cluster_options` are dask-jobqueue's,
    each as NAME=VALUE.
    """
    if cluster_options and scheduler not in ("slurm", "pbs"):
        raise InputError("--cluster-option is for a batch system", "add --scheduler slurm or --scheduler pbs")
    if scheduler is None:
        yield LocalExecutor(workers)
        return
    require_extra("cluster", "--scheduler", "distributed", "dask_jobqueue")
    from portwright.run.executors.cluster import connected

    with connected(scheduler, workers or 1, cluster_options, progress) as executor:
        yield executor
