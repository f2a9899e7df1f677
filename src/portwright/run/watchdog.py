"""Holds a sandboxed command to the limits that the kernel cannot, and makes what it leaves behind safe to touch.

Memory is measured, not capped: sanitizers reserve terabytes of address space, and control groups need privileges.
"""

import os
import re
import select
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from portwright.run.sandbox import Sandbox

POLL_SECONDS = 0.02
_LEAST_SCAN_PAUSE = 0.2
_FOLDER_BYTES = 4096  # charged for each entry, so that empty files count too
_LONGEST_PATH = 3000
_DYING_SECONDS = 60
_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap|VmPTE):\s*(\d+) kB", re.MULTILINE)


class Watchdog:
    """`status` is the file on which bubblewrap reports."""

    def __init__(self, sandbox: Sandbox, status: IO[bytes]) -> None:
        self._writable, self._limits, self._status = sandbox.writable, sandbox.limits, status
        before = dict(_entries(self._writable))
        self._sizes = {path: entry.st_size for path, entry in before.items()}
        self._links = {path: _target(path) for path, entry in before.items() if stat.S_ISLNK(entry.st_mode)}
        self._next_scan = time.monotonic() + _LEAST_SCAN_PAUSE
        self.exceeded = ""

    def _reported(self, name: str) -> int | None:
        found = re.search(rb'"%s": *(\d+)' % name.encode(), os.pread(self._status.fileno(), 4096, 0))
        return int(found[1]) if found else None

    @property
    def started(self) -> bool:
        """Whether bubblewrap, now ended by itself, had got as far as the command."""
        return self._reported("exit-code") is not None

    def barks(self) -> bool:
        tasks = memory = 0
        unnamed: dict[tuple[int, int], int] = {}
        for process in self._processes():
            with suppress(OSError):
                threads = list((process / "task").iterdir())
                tasks += len(threads)
                # A main thread that has ended reports no memory, so ask until one does.
                sizes = next(filter(None, (_MEMORY.findall((one / "status").read_bytes()) for one in threads)), [])
                memory += 1024 * sum(map(int, sizes))
                unnamed.update(_unnamed_files(process))
            if tasks > self._limits.tasks:
                self.exceeded = f"{self._limits.tasks} processes and threads"
                return True
        if memory + sum(unnamed.values()) > self._limits.memory:
            self.exceeded = f"{self._limits.memory / 2**20:.0f} MiB of memory"
        elif (started := time.monotonic()) >= self._next_scan:
            self._check_growth(dict(_entries(self._writable)))
            self._next_scan = time.monotonic() + max(_LEAST_SCAN_PAUSE, 20 * (time.monotonic() - started))
        return bool(self.exceeded)

    def _processes(self) -> list[Path]:
        """As the sandbox's own /proc lists them. Until that is mounted, the path shows the machine's."""
        if (first := self._reported("child-pid")) is not None:
            inside = Path(f"/proc/{first}/root/proc")
            with suppress(OSError):
                listed = [entry for entry in inside.iterdir() if entry.name.isdigit()]
                return listed if inside.stat().st_dev != Path("/proc").stat().st_dev else []
        return []

    def _check_growth(self, now: dict[str, os.stat_result]) -> bool:
        growth = sum(entry.st_size - self._sizes.get(path, -_FOLDER_BYTES) for path, entry in now.items())
        if growth > self._limits.files:
            self.exceeded = self.exceeded or f"{self._limits.files / 2**20:.0f} MiB of files"
        return growth > self._limits.files

    def clear_up(self) -> None:
        """Waits until nothing inside runs. Then removes what would make our own reads and writes leave the
        scratch folder or hang: new links that lead out of it, pipes and sockets."""
        if (first := self._reported("child-pid")) is not None:
            with suppress(ProcessLookupError):
                handle = os.pidfd_open(first)
                select.select([handle], [], [], _DYING_SECONDS)
                os.close(handle)
        now = dict(_entries(self._writable, thorough=True))
        too_much = self._check_growth(now)
        # Past the longest path, a link cannot be followed to its end, though the kernel still would.
        too_deep = any(len(os.fsencode(path)) > _LONGEST_PATH for path in now)
        doomed = []
        for path, entry in now.items():
            if stat.S_ISLNK(entry.st_mode):
                doomed += [path] * (self._links.get(path) != _target(path) and (too_deep or self._leads_out(path)))
            elif stat.S_ISREG(entry.st_mode):
                special = entry.st_mode & (stat.S_ISUID | stat.S_ISGID) and path not in self._sizes
                doomed += [path] * bool(special or (too_much and entry.st_size != self._sizes.get(path)))
            elif not stat.S_ISDIR(entry.st_mode):
                doomed.append(path)
        for path in doomed:
            Path(path).unlink(missing_ok=True)

    def _leads_out(self, link: str) -> bool:
        """Also by its text alone, since the links on its way may be gone when it is followed."""
        by_text = os.path.normpath(Path(link).parent / Path(link).readlink())
        return not all(any(map(Path(end).is_relative_to, self._writable)) for end in (by_text, os.path.realpath(link)))


def _target(link: str) -> tuple[str, str]:
    with suppress(OSError):
        return str(Path(link).readlink()), os.path.realpath(link)
    return "", ""


def _entries(tops: Sequence[Path], *, thorough: bool = False) -> Iterator[tuple[str, os.stat_result]]:
    """With `thorough`, folders that were locked are opened again, so that nothing can hide in one."""
    yield from ((str(top), top.stat()) for top in tops if top.is_file())
    pending = [str(top) for top in tops]
    for folder in pending:
        with suppress(OSError):
            if thorough and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                Path(folder).chmod(0o700)
            for entry in list(os.scandir(folder)):
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    pending += [entry.path] * stat.S_ISDIR(status.st_mode)
                    yield entry.path, status


def _unnamed_files(process: Path) -> Iterator[tuple[tuple[int, int], int]]:
    """Open files without a name hold memory or disk that no other count sees. Output has a limit of its own."""
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            if int(descriptor.name) > 2 and (status := descriptor.stat()).st_nlink == 0:
                yield (status.st_dev, status.st_ino), status.st_blocks * 512
