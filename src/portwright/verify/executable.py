"""A version of a program that is built only when needed, and whose runs are remembered by content."""

import functools
import os
import platform
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.run import cache, toolchain
from portwright.run.project import Build, BuildError, Case, Project, Recipe, Result
from portwright.run.workers import cores
from portwright.verify.rules import Rules, ruled

NATIVE = Path(__file__).parent / "native"
_LARGEST_CACHED_OUTPUT = 2**24
_SHARING = {"OMP_WAIT_POLICY": "passive", "OMP_PROC_BIND": "false"}

Overlay = Mapping[str, bytes]


@dataclass(frozen=True)
class Run:
    """`exchanged` has the final contents of the files that were handed to the program. A `disturbed` run had other
    programs competing for the cores."""

    result: Result
    exchanged: Mapping[str, bytes]
    disturbed: bool = False


@functools.cache
def _machine() -> str:
    native = (file.read_bytes() for file in sorted(NATIVE.iterdir()) if file.is_file())
    return cache.key(
        platform.node(), cores(), toolchain.versions(), cache.code_stamp("source", "run", "runtime"), *native
    )


def project_key(project: Project, *parts: object) -> str:
    return cache.key("verify", _machine(), project.fingerprint, *parts)


def thread_settings(threads: int) -> dict[str, str]:
    """Threads are pinned while each has a core, and sleep while they wait when there are more."""
    if threads > cores():
        return {"OMP_NUM_THREADS": str(threads), **_SHARING}
    return {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "true"}


def machine_is_busy() -> bool:
    """Whether, at each of a few instants, more processes are running than the cores that are not ours can hold."""
    room = 1 + (os.cpu_count() or 1) - cores()
    try:
        for _ in range(3):
            if int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) <= room:
                return False
            time.sleep(0.002)
    except (OSError, ValueError, IndexError):
        return False
    return True


class Executable:
    def __init__(self, project: Project, overlay: Overlay, recipe: Recipe) -> None:
        self.project = project
        self._overlay = overlay
        self._recipe = recipe
        self._build: Build | None = None
        files = sorted((str(project.relative(path)), cache.key(data)) for path, data in overlay.items())
        self._key = project_key(project, files, recipe)

    def _built(self) -> Build:
        if self._build is None:
            self._build = self.project.build(self._overlay, self._recipe)
            cache.store(self._key, True)
        return self._build

    def build_error(self) -> BuildError | None:
        try:
            if not cache.load(self._key):
                self._built()
        except BuildError as error:
            return error
        return None

    def run(
        self,
        case: Case,
        env: Mapping[str, str],
        timeout: float | None = None,
        *,
        repeat: int = 0,
        exchange: Mapping[str, bytes] | None = None,
        prefix: tuple[str, ...] = (),
        may_time_out: bool = False,
        timed: bool = False,
    ) -> Run:
        """Each `repeat` is another measurement. Each name in `exchange` becomes a variable with a file's path.
        A `timed` run that was disturbed is made again once the machine is quiet."""
        exchange = exchange or {}
        stdin = case.stdin.read_bytes() if case.stdin else None
        deadline = timeout if may_time_out else None
        name = cache.key(self._key, case.args, cache.key(stdin), sorted(env.items()), repeat, exchange, deadline)
        if isinstance(known := cache.load(name), Run) and not (timed and known.disturbed and not machine_is_busy()):
            return self._ruled(known)
        build, pinned = self._built(), env.get("OMP_PROC_BIND") == "true"

        def start(*, busy: bool) -> Run:
            # A pinned thread that spins can wait a whole time slice for another that has lost its core.
            settings = {**env, **_SHARING} if busy and pinned else dict(env)
            with tempfile.TemporaryDirectory(dir=self.project.scratch) as folder:
                paths = {variable: Path(folder, variable) for variable in exchange}
                for variable, path in paths.items():
                    path.write_bytes(exchange[variable])
                    settings[variable] = str(path)
                ended = build.run(case, settings, timeout, prefix)
                return Run(ended, {variable: path.read_bytes() for variable, path in paths.items()}, busy)

        run = start(busy=machine_is_busy())
        if run.result.timed_out and pinned and not (run.disturbed or timed or may_time_out):
            run = start(busy=True)  # other programs may have started meanwhile
        result = run.result
        size = sum(len(data or b"") for data in (result.stdout, result.stderr, *result.files.values()))
        # A failure may be the machine's, so it gets another chance next time.
        if size <= _LARGEST_CACHED_OUTPUT and result.status < 126 and (result.status >= 0 or may_time_out):
            cache.store(name, run)
        return self._ruled(run)

    def _ruled(self, run: Run) -> Run:
        return replace(run, result=ruled(run.result, Rules.of(self.project.options)))

    def discard(self) -> None:
        if self._build is not None:
            self._build.discard()
            self._build = None
