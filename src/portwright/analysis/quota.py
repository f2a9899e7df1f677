"""Limits on the effort that isl may spend."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import islpy as isl


class TooHardError(Exception):
    """The operation quota or the clock ran out."""


class Clock:
    """Counts this process's CPU time, so that a busy machine gets the same schedules as an idle one."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.process_time() + seconds

    def check(self) -> None:
        if time.process_time() > self._deadline:
            raise TooHardError


@contextmanager
def quota(operations: int) -> Iterator[None]:
    """Stop isl after so many steps. Inside another quota, the outer one starts afresh on the way out."""
    context = isl.DEFAULT_CONTEXT
    outer = context.get_max_operations()
    context.reset_operations()
    context.set_max_operations(operations)
    try:
        yield
    except isl.Error as error:
        # isl reports the end of the quota as whatever failed at that moment, a syntax error included.
        raise TooHardError from error
    finally:
        context.set_max_operations(outer)
        context.reset_operations()
