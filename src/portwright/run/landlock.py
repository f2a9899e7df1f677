"""Keeps a library in this process, such as a parser, to the files that the sandbox shows."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from portwright.run import sandbox

Value = TypeVar("Value")

# From linux/landlock.h; the calls have these numbers on every current architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_READ_FILE, _READ_DIR, _ALL_OF_VERSION_1 = 1 << 2, 1 << 3, (1 << 13) - 1
_NO_NEW_PRIVILEGES = 38


def reading_only_sandbox(work: Callable[[], Value]) -> Value:
    """Landlock binds one thread for good, so `work` gets its own. On a kernel without Landlock it is not bound:
    the caller must also check which files were read."""
    if (box := sandbox.active()) is None:
        return work()

    def bound() -> Value:
        _restrict(box.visible)
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(bound).result()


def is_available() -> bool:
    return _call(_CREATE_RULESET, None, 0, 1) > 0


def _call(number: int, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments))
    return int(ctypes.CDLL(None, use_errno=True).syscall(*words))


def _restrict(places: Iterable[Path]) -> None:
    if not is_available():
        return
    rules = _call(_CREATE_RULESET, struct.pack("Q", _ALL_OF_VERSION_1), 8, 0)
    for place in places:
        with suppress(FileNotFoundError):
            handle = os.open(place, os.O_PATH)
            rights = _READ_FILE | _READ_DIR * place.is_dir()
            _call(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
            os.close(handle)
    ctypes.CDLL(None).prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if _call(_RESTRICT_SELF, rules, 0) != 0:
        raise OSError(ctypes.get_errno(), "Landlock could not be applied")
    os.close(rules)
