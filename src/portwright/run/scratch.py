"""Temporary folders that go whatever happens, and the check that their disk had room."""

import errno
import fcntl
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from portwright.run.locks import lock_handle
from portwright.run.signals import uninterrupted
from portwright.source.errors import InputError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_LITTLE_ROOM = 256 * 2**20


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It is locked while it is in use, so a later run can tell one that SIGKILL has left behind."""
    _clear_abandoned(tempfile.gettempdir())
    stack = ExitStack()
    try:
        with uninterrupted():
            folder = _new_folder(stack)
        yield folder
    finally:
        with uninterrupted():
            stack.close()


@functools.cache
def _prefix() -> str:
    """It names the running kernel: machines that share a folder may not see each other's locks."""
    try:
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    except OSError:
        kernel = os.urandom(4).hex()
    return f"portwright-{kernel}-"


def _new_folder(stack: ExitStack) -> Path:
    while True:  # until it is locked, another run may clear it
        name = stack.enter_context(tempfile.TemporaryDirectory(prefix=_prefix(), ignore_cleanup_errors=True))
        with suppress(FileNotFoundError, BlockingIOError):
            _lock(stack.enter_context(lock_handle(name)))
            if Path(name).exists():
                return Path(name)


def _lock(handle: int) -> bool:
    """False on a file system without locks. Raises BlockingIOError if another has it."""
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


@functools.cache
def _clear_abandoned(temporary: str) -> None:
    for folder in Path(temporary).glob(_prefix() + "?" * 8):
        with suppress(OSError), lock_handle(folder, os.O_DIRECTORY | os.O_NOFOLLOW) as handle:
            if os.fstat(handle).st_uid == os.getuid() and _lock(handle):
                shutil.rmtree(folder, ignore_errors=True)


def check_runnable(folder: Path, *, on_path: bool = False) -> None:
    """Or else the user's program or build would get the blame."""
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        message = "programs cannot run in the temporary folder, which is mounted noexec"
    elif on_path and os.pathsep in str(folder):
        message = "the temporary folder cannot go on PATH, since its name has a colon"
    else:
        return
    raise InputError(message, "set TMPDIR to another folder", tempfile.gettempdir())


def check_room(output: IO[bytes], complaint: bytes) -> None:
    """Raises if a process that printed to `output` may have met a full disk: two programs whose output was cut off
    would agree. A compiler frees the space as it fails, so its `complaint` counts too."""
    disk = os.fstatvfs(output.fileno())
    try:
        os.write(output.fileno(), os.urandom(2 * 4096))
        if os.strerror(errno.ENOSPC).encode() in complaint and disk.f_bavail * disk.f_frsize < _LITTLE_ROOM:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.write(output.fileno(), b"\n")  # the first write may have been cut short
    except OSError as error:
        if error.errno in DISK_FULL:
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None
