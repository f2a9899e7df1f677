"""Jobs on Dask workers, behind a running scheduler or started through Slurm or PBS."""

import asyncio
import importlib
import os
import pickle
import queue
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import distributed
import yaml

from portwright.run.executors import remote
from portwright.run.executors.jobs import Job, Value
from portwright.run.workers import WorkerCrashed, unpickle
from portwright.source.errors import InputError, UndecidedError
from portwright.source.keys import without_keys

_CONNECT_SECONDS = 15
_LOOK_SECONDS = 2
_WITHOUT_WORKERS_SECONDS = 600
_IN_FLIGHT = 4096
_BATCH_SYSTEMS = {"slurm": ("SLURMCluster", "sbatch"), "pbs": ("PBSCluster", "qsub")}


class DaskExecutor:
    """`patience` is how long it waits without any worker; None is for ever, as a batch queue may need."""

    def __init__(self, client: Any, patience: float | None, progress: Callable[[str], None]) -> None:
        self.client, self.patience, self.progress = client, patience, progress
        self._deserted_since: float | None = None

    def run(self, jobs: Sequence[Job[Value]]) -> Iterator[tuple[int, Value | Exception]]:
        # Those that run alone go last, so that they do not keep stopping the others.
        waiting = iter(sorted(range(len(jobs)), key=lambda index: jobs[index].alone))
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        flying: dict[str, tuple[int, Any]] = {}
        try:
            while True:
                for index in islice(waiting, _IN_FLIGHT - len(flying)):
                    future = self._submit(jobs[index])
                    flying[future.key] = index, future
                    future.add_done_callback(ended.put)
                if not flying:
                    return
                try:
                    future = ended.get(timeout=_LOOK_SECONDS)
                    result = self._result(future)
                except queue.Empty:
                    self._check_cluster()
                except TimeoutError:  # the worker that held the result died, so the job runs again
                    ended.put(future)
                    self._check_cluster()
                else:
                    yield flying.pop(future.key)[0], result
        finally:
            for _, future in flying.values():
                future.release()

    def _submit(self, job: Job[Value]) -> Any:
        sent = pickle.dumps((job.alone, pickle.dumps(job)))
        key = f"portwright-{uuid.uuid4().hex}"
        return self.client.submit(remote.on_worker, sent, remote.stamp(), key=key, priority=-job.alone)

    def _result(self, future: Any) -> Any:
        try:
            return unpickle(future.result(timeout=_LOOK_SECONDS))
        except TimeoutError:
            raise
        except distributed.KilledWorker:
            return WorkerCrashed("every worker that took it died")
        except Exception as error:
            if future.cancelled():
                raise _scheduler_lost() from None
            return error

    def _check_cluster(self) -> None:
        try:
            has_workers = bool(self.client.nthreads())
        except (OSError, AttributeError, RuntimeError):  # a client that is reconnecting has no scheduler
            raise _scheduler_lost() from None
        if has_workers:
            self._deserted_since = None
        elif self._deserted_since is None:
            self._deserted_since = time.monotonic()
            self.progress("Waiting for a worker")
        elif self.patience is not None and time.monotonic() - self._deserted_since > self.patience:
            problem = f"the scheduler has had no worker for {self.patience:g} s"
            raise UndecidedError(problem, "start `dask worker ADDRESS`, and run this command again")


def _scheduler_lost() -> UndecidedError:
    return UndecidedError("the connection to the scheduler was lost", "start it again, and run this command again")


@contextmanager
def connected(
    scheduler: str, jobs: int, options: Sequence[str], progress: Callable[[str], None]
) -> Iterator[DaskExecutor]:
    with ExitStack() as stack:
        where: dict[str, Any]
        if scheduler in _BATCH_SYSTEMS:
            cluster = stack.enter_context(_batch_cluster(scheduler, options))
            with _keys_hidden():
                _submit_workers(cluster, jobs)
            where = {"address": cluster}
        elif Path(scheduler).is_file():
            where = {"scheduler_file": scheduler}
        elif scheduler.rpartition(":")[2].isdecimal():
            where = {"address": scheduler}
        else:
            remedy = "give an address such as tcp://HOST:8786, a scheduler file, slurm or pbs"
            raise InputError(f"`{scheduler}` is not a scheduler", remedy)
        try:
            client = distributed.Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            problem = f"the scheduler {scheduler} cannot be reached: {error}"
            raise UndecidedError(problem, "start it with `dask scheduler`, and check the address") from None
        stack.callback(client.close)
        yield DaskExecutor(client, None if scheduler in _BATCH_SYSTEMS else _WITHOUT_WORKERS_SECONDS, progress)


@contextmanager
def _keys_hidden() -> Iterator[None]:
    """sbatch hands its whole environment to the job."""
    keys = {name: os.environ.pop(name) for name in os.environ.keys() - without_keys(os.environ).keys()}
    try:
        yield
    finally:
        os.environ.update(keys)


def _jobqueue() -> Any:
    """Importing it takes over Ctrl-C, and so fails in any thread but the main one."""
    with mock.patch("signal.signal"):
        return importlib.import_module("dask_jobqueue")


def _batch_cluster(system: str, options: Sequence[str]) -> Any:
    """What `options` leave out comes from Dask's own jobqueue.yaml."""
    name, command = _BATCH_SYSTEMS[system]
    if not shutil.which(command):
        raise UndecidedError(f"--scheduler {system} needs {command}", "run this on a login node of the cluster")
    remedy = "give dask-jobqueue's options, as in --cluster-option cores=8 --cluster-option memory=16GB"
    settings: dict[str, Any] = {"scheduler_options": {"dashboard_address": None}}
    for option in options:
        key, equals, text = option.partition("=")
        if not equals:
            raise InputError(f"--cluster-option {option} is not NAME=VALUE", remedy)
        try:
            # YAML would read the wall time 1:30:00 as a number of seconds.
            is_text = ":" in text and not text.lstrip().startswith(("{", "["))
            settings[key.strip().replace("-", "_")] = text if is_text else yaml.safe_load(text)
        except yaml.YAMLError:
            raise InputError(f"the value in --cluster-option {option} cannot be read", remedy) from None
    try:
        return getattr(_jobqueue(), name)(**settings)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the cluster cannot be set up: {error}", remedy) from None


def _submit_workers(cluster: Any, jobs: int) -> None:
    """Waits for the submissions, whose failure would otherwise be a log line and an endless wait."""

    async def submitted() -> None:
        cluster.scale(jobs=jobs)
        await cluster
        await asyncio.gather(*cluster.workers.values())

    try:
        cluster.sync(submitted)
    except RuntimeError as error:
        for job in cluster.workers.values():  # the cluster does not close while one is still `created`
            if job.job_id is None:
                job.status = distributed.Status.failed
        cluster.scale(0)
        raise InputError(f"the batch system refused the job: {error}", "check each --cluster-option") from None
