"""Jobs for the executors' tests. Workers import this module by name."""

import os
import signal
import time
from pathlib import Path


def square(number):
    print("a job may print")
    return number * number


def fail():
    raise ValueError("no good")


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def interval():
    started = time.monotonic()
    time.sleep(0.15)
    return started, time.monotonic()


def wait_once(marker):
    """The first call names its worker in `marker` and waits for that worker's death; a later call returns."""
    worker = os.getppid()
    try:
        Path(marker).symlink_to(str(worker))
    except FileExistsError:
        return "again"
    while os.getppid() == worker and Path(marker).is_symlink():
        time.sleep(0.05)
    return "first"
