"""Jobs for the executors' tests. Workers import this module by name."""

import os
import signal
import time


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
