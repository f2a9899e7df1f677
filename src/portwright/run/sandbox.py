"""What untrusted code may see and use, and the bubblewrap command that holds it to that."""

import os
import platform
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.source.errors import InputError, UndecidedError

# Of /etc, only what compilers and the loader need.
SYSTEM = tuple(
    Path(name)
    for name in (
        *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
        *("/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/localtime"),
        *("/etc/os-release", "/etc/debian_version", "/sys/devices/system/cpu", "/sys/devices/system/node"),
    )
)
REMEDY = "install bubblewrap 0.8 or later and util-linux, and allow user namespaces; nothing ran outside the sandbox"
_DEVICE_CODE_BYTES = 128 * 2**20
_MESSAGE_BYTES = 512 * 2**20
_SPARE_TASKS = 16  # so that the watchdog, which can name the limit, sees it passed before the kernel refuses


@dataclass(frozen=True)
class Limits:
    """For one command with all that it starts. `memory` is resident bytes, `tasks` counts processes and threads,
    `printed` is both output streams, and `files` is the growth of the scratch folder."""

    seconds: float = 3600
    memory: int = 4 * 2**30
    tasks: int = 512 + 8 * (os.cpu_count() or 1)
    printed: int = 512 * 2**20
    files: int = 4 * 2**30


@dataclass(frozen=True)
class Sandbox:
    """`scratch` can be written. `readable` files and folders are seen at their own paths, beside the system's.
    With `parts`, the rest of `scratch` is hidden, and the first of them is the temporary folder."""

    scratch: Path
    readable: tuple[Path, ...] = ()
    limits: Limits = Limits()
    parts: tuple[Path, ...] = ()

    @property
    def temporary(self) -> Path:
        return self.parts[0] if self.parts else self.scratch / "tmp"

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.parts or (self.scratch,)

    @property
    def visible(self) -> tuple[Path, ...]:
        return (*SYSTEM, *self.readable, *self.writable)

    def shows(self, path: Path | str) -> bool:
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(place) for place in self.visible)

    def command(
        self, argv: Sequence[str | Path], cwd: Path | None, env: Mapping[str, str], status_fd: int
    ) -> list[str]:
        """bubblewrap reports on `status_fd`. Start it with an empty environment."""
        self.temporary.mkdir(exist_ok=True)
        words = [_tool("bwrap"), "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
        words += ["--die-with-parent", "--hostname", "sandbox", "--json-status-fd", str(status_fd)]
        for place in SYSTEM:
            is_link = place.is_symlink() and len(place.parts) == 2
            words += ["--symlink", str(place.readlink())] if is_link else ["--ro-bind-try", str(place)]
            words.append(str(place))
        words += ["--proc", "/proc", "--dev", "/dev"]
        # LLVM's OpenMP library complains without it, and MPI passes messages through it.
        words += ["--size", str(_MESSAGE_BYTES if "RANKS" in env else 2**20), "--tmpfs", "/dev/shm"]
        words += ["--dir", "/sys/class/net"]  # UCX, under MPICH, prints an error if it cannot list the interfaces
        if "OMP_TARGET_OFFLOAD" in env:
            # LLVM's offload library loads a device's code through a file in /tmp, whatever TMPDIR says.
            words += ["--size", str(_DEVICE_CODE_BYTES), "--tmpfs", "/tmp"]
        # Sorted, so that a folder is mounted before what lies in it. The scratch folder may lie in a readable one.
        mounts = [(place, 0, ["--ro-bind-try", str(place)]) for place in self.readable]
        mounts += [(self.scratch, 1, ["--tmpfs"])] * bool(self.parts)
        mounts += [(place, 2, ["--bind", str(place)]) for place in self.writable]
        words += [word for place, _, how in sorted(mounts) for word in (*how, str(place))]
        words += ["--remount-ro", str(self.scratch)] * bool(self.parts)
        words += [word for place in ("/proc", "/dev", "/") for word in ("--remount-ro", place)]
        words += ["--chdir", str(cwd or self.temporary)]
        words += [word for name, value in {**self._environment(), **env}.items() for word in ("--setenv", name, value)]
        words += ["--", _tool("prlimit"), "--core=0", f"--fsize={self.limits.files + 1}"]
        if _kernel() >= (5, 14):  # before, the count took in the user's processes outside
            words.append(f"--nproc={self.limits.tasks + _SPARE_TASKS}")
        return [*words, "--", *map(str, argv)]

    def _environment(self) -> dict[str, str]:
        return {
            "PATH": os.pathsep.join(folder for folder in os.get_exec_path() if self.shows(folder)),
            "HOME": str(self.temporary),
            "TMPDIR": str(self.temporary),
            "LANG": "C.UTF-8",
            # For the compiler wrappers inside. Nothing outside may load from it: it holds pickles.
            "PORTWRIGHT_CACHE": str(self.temporary / "untrusted-cache"),
        }


def _tool(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise UndecidedError(f"the sandbox needs {name}, which is not installed", REMEDY)


def _kernel() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


_active: Sandbox | None = None
_turn = threading.RLock()


def active() -> Sandbox | None:
    return _active


@contextmanager
def confined(sandbox: Sandbox) -> Iterator[None]:
    """Within it, every process that any thread starts is in the sandbox, and temporary folders are in its scratch.

    Another thread's block waits for this one to end. A nested block adds what it can read to the outer one.
    """
    global _active
    with _turn:
        outer, temporary = _active, tempfile.tempdir
        _active = replace(outer, readable=(*outer.readable, *sandbox.readable)) if outer else sandbox
        try:
            _active.temporary.mkdir(exist_ok=True)
            tempfile.tempdir = str(_active.temporary)
            yield
        finally:
            _active, tempfile.tempdir = outer, temporary


@contextmanager
def apart(written: Iterable[Path | str], read: Iterable[Path | str] = ()) -> Iterator[Sandbox | None]:
    """For one build or run, which must not see or touch any other. Of the scratch folder it gets what these paths,
    flags or variables name, and a temporary folder of its own. None outside a sandbox."""
    if (box := _active) is None:
        yield None
        return
    inside = re.compile(re.escape(f"{box.scratch}/") + r"[^:,]+")

    def named(words: Iterable[Path | str]) -> list[Path]:
        paths = (path for word in words for path in ([word] if isinstance(word, Path) else inside.findall(word)))
        found = {Path(path).resolve() for path in paths}
        return sorted(path for path in found if box.scratch in path.parents and path.exists())

    with tempfile.TemporaryDirectory(prefix="tmp-", dir=box.scratch, ignore_cleanup_errors=True) as temporary:
        parts = named(written)
        outermost = [part for part in parts if not any(other in part.parents for other in parts)]
        seen = [path for path in named(read) if not any(path.is_relative_to(part) for part in parts)]
        yield replace(box, readable=(*box.readable, *seen), parts=(Path(temporary), *outermost))


def may_read(path: Path | str) -> bool:
    """Whether Portwright may read this file on the word of the code that it was given."""
    return _active is None or _active.shows(path)


def require_readable(path: Path | str, by: Path | str | None = None, line: int = 0) -> None:
    if not may_read(path):
        remedy = "if the code may see it, add --sandbox-read with that file or its folder"
        raise InputError(f"{os.path.realpath(path)} lies outside the sandbox", remedy, by, line)
