"""Child processes, with limits on time and output, that never outlive the call."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from portwright.run.sandbox import REMEDY, Sandbox, active
from portwright.run.watchdog import POLL_SECONDS, Watchdog
from portwright.source.errors import UndecidedError
from portwright.source.keys import without_keys

OUTPUT_LIMIT = 512 * 2**20
_POLL_SECONDS = 0.1
# bubblewrap reports a signal as a shell does, as the status 128 + its number.
_FATAL = {signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGKILL, signal.SIGSEGV}

_sessions: set[int] = set()
_stopping = threading.Event()
os.register_at_fork(after_in_child=_sessions.clear)


@dataclass(frozen=True)
class Outcome:
    """A negative `status` is the signal that ended the process. `overflowed`: it printed too much, or passed the
    sandbox's limit that `exceeded` names."""

    status: int
    stdout: bytes
    stderr: bytes
    seconds: float
    timed_out: bool = False
    overflowed: bool = False
    exceeded: str = ""

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out and not self.overflowed

    def describe(self) -> str:
        """How it ended, as a predicate: "exited with status 1"."""
        if self.timed_out:
            return f"was still running after {self.seconds:.3g} s"
        if self.exceeded:
            return f"passed the sandbox's limit of {self.exceeded}"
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
    sandbox: Sandbox | None = None,
) -> Outcome:
    """`env` is added to this process's environment less its keys, or to the sandbox's. A program that cannot start has
    status 127, as in a shell. Without `sandbox`, that of an enclosing `confined` block applies."""
    if _stopping.is_set():
        raise KeyboardInterrupt
    folder = Path(cwd).absolute() if cwd else None
    added = {**({"PWD": os.fspath(folder)} if folder else {}), **(env or {})}
    if (sandbox := sandbox or active()) is None:
        with _open_input(stdin) as source:
            return _run(_Launch(argv, cwd, {**without_keys(os.environ), **added}), source, timeout, output_limit)
    timeout = min(sandbox.limits.seconds, timeout or sandbox.limits.seconds)
    with tempfile.TemporaryFile() as status, _open_input(stdin, copy=True) as source:
        command = sandbox.command(argv, folder, added, status.fileno())
        watchdog = Watchdog(sandbox, status)
        launch = _Launch(command, None, {}, (status.fileno(),), watchdog.barks, POLL_SECONDS)
        try:
            outcome = _run(launch, source, timeout, min(output_limit, sandbox.limits.printed))
        finally:
            watchdog.clear_up()
        if watchdog.exceeded:
            return replace(outcome, timed_out=False, overflowed=True, exceeded=watchdog.exceeded)
        if outcome.status >= 0 and not watchdog.started:
            raise UndecidedError(f"the sandbox could not start: {os.fsdecode(outcome.stderr).strip()[:300]}", REMEDY)
    return replace(outcome, status=128 - outcome.status) if outcome.status - 128 in _FATAL else outcome


@dataclass(frozen=True)
class _Launch:
    """`must_end` is asked every `poll` seconds."""

    argv: Sequence[str | Path]
    cwd: Path | str | None
    env: Mapping[str, str]
    descriptors: tuple[int, ...] = ()
    must_end: Callable[[], bool] = bool
    poll: float = _POLL_SECONDS


def _run(launch: _Launch, source: IO[bytes], timeout: float | None, output_limit: int) -> Outcome:
    with ExitStack() as stack:
        # Files, not pipes: a reader would compete for a core with the program being timed.
        out, err = (stack.enter_context(tempfile.TemporaryFile("a+b")) for _ in range(2))
        started = time.perf_counter()
        try:
            child = subprocess.Popen(
                launch.argv, cwd=launch.cwd, env=launch.env, stdin=source, stdout=out, stderr=err,
                start_new_session=True, pass_fds=launch.descriptors,
            )  # fmt: skip
        except OSError as error:
            return Outcome(127, b"", os.fsencode(f"{launch.argv[0]}: {error.strerror}\n"), 0.0)
        try:
            _sessions.add(child.pid)
            deadline = None if timeout is None else started + timeout
            ended = _wait(child.pid, deadline, launch, lambda: _size((out, err)) > output_limit)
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
def _open_input(stdin: Path | bytes | None, *, copy: bool = False) -> Iterator[IO[bytes]]:
    """A process can open its input again for writing, through /proc; a `copy` protects the file."""
    if isinstance(stdin, bytes) or copy:
        with tempfile.TemporaryFile() as file:
            if isinstance(stdin, Path):
                with stdin.open("rb") as named:
                    shutil.copyfileobj(named, file)
            else:
                file.write(stdin or b"")
            file.seek(0)
            yield file
    else:
        with Path(stdin or os.devnull).open("rb") as named:
            yield named


def _size(files: Sequence[IO[bytes]]) -> int:
    return sum(os.fstat(file.fileno()).st_size for file in files)


def _wait(pid: int, deadline: float | None, launch: _Launch, overflows: Callable[[], bool]) -> float | None:
    """When the process ended, or None at a limit. It is left unreaped, so its id cannot pass to another."""
    ended: list[float] = []

    def watch() -> None:
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        ended.append(time.perf_counter())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    while not ended:
        left = launch.poll if deadline is None else deadline - time.perf_counter()
        if left <= 0 or overflows() or launch.must_end() or _stopping.is_set():
            return None
        watcher.join(min(left, launch.poll))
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
