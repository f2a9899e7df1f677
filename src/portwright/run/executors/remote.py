"""One job on a Dask worker. It gets a process of its own: the sandbox is per process, and a parser may crash."""

import fcntl
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from portwright.run import cache, process
from portwright.run.executors.jobs import perform
from portwright.run.locks import lock_handle
from portwright.run.workers import WorkerCrashed, pickled_outcome
from portwright.source.errors import UndecidedError


def stamp() -> str:
    return cache.code_stamp(".")


def on_worker(pickled_job: bytes, client_stamp: str) -> bytes:
    if client_stamp != stamp():
        raise UndecidedError("a worker has another version of Portwright", "install the same one on every machine")
    # -P: the worker's current folder may hold anything.
    outcome = process.run(
        [sys.executable, "-P", "-m", __spec__.name], stdin=pickled_job, timeout=None, keep_tmpdir=True
    )
    if not outcome.ok:
        last_words = os.fsdecode(outcome.stderr).strip().rpartition("\n")[2]
        raise WorkerCrashed(f"{outcome.describe()}: {last_words}".removesuffix(": "))
    return outcome.stdout


@contextmanager
def _turn(*, alone: bool) -> Iterator[None]:
    """Among all this user's workers on the machine. While a job waits to be alone, it holds the door shut."""
    prefix = Path(tempfile.gettempdir(), f"portwright-{os.getuid()}")
    flags = os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW
    with lock_handle(f"{prefix}.door", flags) as door, lock_handle(f"{prefix}.room", flags) as room:
        fcntl.flock(door, fcntl.LOCK_EX)
        fcntl.flock(room, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(door, fcntl.LOCK_UN)
        yield


def _main() -> None:
    result = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    alone, pickled_job = pickle.load(sys.stdin.buffer)
    # Unpickling imports the job's modules, which is work too.
    with result, _turn(alone=alone), process.stopping_on_signals():
        result.write(pickled_outcome(lambda data: perform(pickle.loads(data)), pickled_job))


if __name__ == "__main__":
    _main()
