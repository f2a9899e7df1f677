"""Locks that end with the run that took them, whatever processes it has forked."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from portwright.source.errors import InputError

_handles: set[int] = set()


def _let_go() -> None:
    """A forked worker shares its parent's locks, and may outlive a kill. Each number stays open, to be closed once."""
    nothing = os.open(os.devnull, os.O_RDONLY)
    while _handles:
        os.dup2(nothing, _handles.pop(), inheritable=False)
    os.close(nothing)


os.register_at_fork(after_in_child=_let_go)


@contextmanager
def lock_handle(path: Path | str, flags: int = os.O_RDONLY) -> Iterator[int]:
    """A descriptor for `flock` that no child keeps."""
    handle = os.open(path, flags, 0o600)
    try:
        _handles.add(handle)
        yield handle
    finally:
        _handles.discard(handle)
        os.close(handle)


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Keeps two runs from writing to one folder at once. The lock is on the folder itself, so it leaves no file."""
    with lock_handle(folder) as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            remedy = "wait for it to end, or choose another folder"
            raise InputError("another run is writing to this folder", remedy, folder) from None
        except OSError:
            pass  # some network file systems have no locks
        yield
