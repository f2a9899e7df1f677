"""Child processes, with limits on time and output, that never outlive the call."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

OUTPUT_LIMIT = 512 * 2**20
_POLL_SECONDS = 0.1

_sessions: set[int] = set()
_stopping = threading.Event()
os.register_at_fork(after_in_child=_sessions.clear)


@dataclass(frozen=True)
class Outcome:
    """A negative `status` is the signal that ended the process. `overflowed`: it was ended for printing too much."""

    status: int
    stdout: bytes
    stderr: bytes
    seconds: float
    timed_out: bool = False
    overflowed: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out and not self.overflowed

    def describe(self) -> str:
        """How it ended, as a predicate: "exited with status 1"."""
        if self.timed_out:
            return f"was still running after {self.seconds:.3g} s"
        if self.overflowed:
            return "printed more than the limit on output"
        if self.status < 0:
            return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Path | bytes | None = None,
    timeout: float | None = 300,
    output_limit: int = OUTPUT_LIMIT,
) -> Outcome:
    """`env` is added to this process's environment. A program that cannot start has status 127, as in a shell."""
    if _stopping.is_set():
        raise KeyboardInterrupt
    with ExitStack() as stack:
        # Files, not pipes: a reader would compete for a core with the program being timed.
        out, err = (stack.enter_context(tempfile.TemporaryFile("a+b")) for _ in range(2))
        source = stack.enter_context(_open_input(stdin))
        environment = {**os.environ, **({"PWD": os.fspath(Path(cwd).absolute())} if cwd else {}), **(env or {})}
        started = time.perf_counter()
        try:
            child = subprocess.Popen(
                argv, cwd=cwd, env=environment, stdin=source, stdout=out, stderr=err, start_new_session=True
            )
        except OSError as error:
            return Outcome(127, b"", os.fsencode(f"{argv[0]}: {error.strerror}\n"), 0.0)
        try:
            _sessions.add(child.pid)
            ended = _wait(child.pid, None if timeout is None else started + timeout, (out, err), output_limit)
            seconds = (ended or time.perf_counter()) - started
        finally:
            _kill_session(child.pid)
            _sessions.discard(child.pid)
            child.wait()
        if _stopping.is_set():
            raise KeyboardInterrupt
        overflowed = _size((out, err)) > output_limit
        kept = min(output_limit, 2**20) if overflowed else -1
        out.seek(0)
        err.seek(0)
        timed_out = ended is None and not overflowed
        return Outcome(child.returncode, out.read(kept), err.read(kept), seconds, timed_out, overflowed)


@contextmanager
def _open_input(stdin: Path | bytes | None) -> Iterator[IO[bytes]]:
    if isinstance(stdin, bytes):
        with tempfile.TemporaryFile() as file:
            file.write(stdin)
            file.seek(0)
            yield file
    else:
        with Path(stdin or os.devnull).open("rb") as named:
            yield named


def _size(files: Sequence[IO[bytes]]) -> int:
    return sum(os.fstat(file.fileno()).st_size for file in files)


def _wait(pid: int, deadline: float | None, outputs: Sequence[IO[bytes]], output_limit: int) -> float | None:
    """When the process ended, or None at a limit. It is left unreaped, so its id cannot pass to another."""
    ended: list[float] = []

    def watch() -> None:
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        ended.append(time.perf_counter())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    while not ended:
        left = _POLL_SECONDS if deadline is None else deadline - time.perf_counter()
        if left <= 0 or _size(outputs) > output_limit or _stopping.is_set():
            return None
        watcher.join(min(left, _POLL_SECONDS))
    return ended[0]


def _kill_session(leader: int) -> None:
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    # Ninja and `timeout` give their children process groups of their own, within our session.
    with suppress(OSError):
        for entry in os.scandir("/proc"):
            with suppress(OSError):
                if entry.name.isdigit() and os.getsid(int(entry.name)) == leader:
                    os.killpg(os.getpgid(int(entry.name)), signal.SIGKILL)


def kill_children() -> None:
    """Ends everything that `run` has started, in any thread."""
    for leader in list(_sessions):
        _kill_session(leader)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Within it, Ctrl-C, SIGTERM and SIGHUP end all children and unwind the stack, so scratch files go too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, _frame: object) -> None:
        if _stopping.is_set():
            return
        _stopping.set()
        kill_children()
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    defaults = (signal.SIG_DFL, signal.default_int_handler)
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) in defaults]
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        _stopping.clear()
