"""The original program's behaviour, and the comparison of any other version with it. Knows nothing of regions."""

import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from portwright.run import toolchain
from portwright.run.project import Case, Project, Recipe, Result
from portwright.run.workers import cores
from portwright.source.errors import InputError, UndecidedError
from portwright.source.files import Language
from portwright.verify import masking
from portwright.verify.comparison import Agreement, Answer, combine, compare
from portwright.verify.executable import NATIVE, Executable, Overlay, Run, thread_settings
from portwright.verify.fusing import may_multiply_complex, unfused_flags
from portwright.verify.masking import CLOCK_LOG, Masking

FALSE_CLOCK = NATIVE / "clock.c"
REASSOCIATED = ("-O3", "-march=native", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math")
_SLOW_SECONDS = 3
_TIMING_SECONDS = 2
_MOST_TIMING_RUNS = 7

Rounded = Callable[[Case], Iterable[Result]]
"""Runs of the original in which only the rounding is changed."""


@dataclass(frozen=True)
class Comparison:
    """`flags` are those that the port needs, beyond its recipe's, for this answer to hold."""

    agreement: Agreement
    threads: tuple[int, ...]
    identical_without_contraction: bool = False
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Durations:
    seconds: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class Repeatable:
    produce: Callable[[], Iterator[Result]]

    def __iter__(self) -> Iterator[Result]:
        return self.produce()


def without_contraction(project: Project, recipe: Recipe) -> Recipe:
    """A build in which each operation rounds as written."""
    flags = ["-ffp-contract=off"]
    if any(flag in ("-Ofast", "-ffast-math") for unit in project.units for flag in unit.flags):
        flags.append("-fno-fast-math")
    if may_multiply_complex(project):
        flags += unfused_flags(project)
    fortran_flags: tuple[str, ...] = ()
    if any(unit.language is Language.FORTRAN for unit in project.units):
        # Without -nostdinc, gfortran calls vector maths functions, which round unlike those for a loop's remainder.
        modules = toolchain.library(toolchain.require(Language.FORTRAN), "finclude")
        fortran_flags = ("-nostdinc", f"-fintrinsic-modules-path={modules}", f"-I{modules}") if modules else ()
    return replace(recipe, flags=(*recipe.flags, *flags), fortran_flags=(*recipe.fortran_flags, *fortran_flags))


class Reference:
    def __init__(self, project: Project, cases: Sequence[Case]) -> None:
        """Runs the original once on each case. Raises if it fails to build, crashes or does not end."""
        self.project = project
        self.cases = tuple(cases)
        self._original = Executable(project, {}, Recipe())
        self._clocked = Executable(project, {}, Recipe(extra=(FALSE_CLOCK,), link_flags=("-ldl",)))
        self._exact = Executable(project, {}, without_contraction(project, Recipe()))
        maths = Recipe(extra=(NATIVE / "maths.c",), link_flags=("-ldl",))
        self._rounded = [
            Executable(project, {}, replace(maths, flags=flags)) for flags in (REASSOCIATED, ("-ffp-contract=off",))
        ]
        self.first = {case: self._first_run(case) for case in self.cases}
        self.masking: dict[Case, Masking] = {}
        self._latest: tuple[Project, Overlay, Recipe, Executable] | None = None

    @property
    def seconds(self) -> float:
        return sum(result.seconds for result in self.first.values())

    def limit(self, case: Case, factor: float = 10) -> float:
        """The time allowed to a version that should be no slower than `factor` times the original."""
        return min(self.project.options.timeout, 20 + factor * self.first[case].seconds)

    def _first_run(self, case: Case) -> Result:
        result = self._original.run(case, thread_settings(cores()), timed=True).result
        check_ended(self.project, case, result)
        return result

    def find_masks(self, case: Case, clocked: Run | None = None) -> bool:
        """`clocked` is a run of an equivalent program under the false clock, which may save a run here.
        Returns whether that run agreed with the original."""
        first = self.first[case]
        found = masking.obvious_masks(self.project, first, clocked) if clocked else None
        self.masking[case] = found or masking.diagnose(
            self.project, first, lambda clock, repeat: self._run_clocked(case, clock, repeat)
        )
        return bool(clocked and compare(first, clocked.result, self.masking[case].masks).answer is Answer.SAME)

    def _run_clocked(self, case: Case, clock: Mapping[str, str], repeat: int) -> Run:
        env = {**thread_settings(cores()), **clock}
        return self._clocked.run(case, env, self.limit(case), repeat=repeat, exchange={CLOCK_LOG: b""})

    def rounded(self, case: Case, more: Rounded | None = None) -> Iterable[Result]:
        def produce() -> Iterator[Result]:
            yield from more(case) if more else ()
            for seed in (1, 2, 3, 4):
                for executable in self._rounded[seed > 2 :]:
                    if not executable.build_error():
                        yield executable.run(case, {"PW_MATHS_SEED": str(seed)}, self.limit(case)).result

        return Repeatable(produce)

    def thread_counts(self) -> tuple[int, ...]:
        """Every core; an odd number above that, which splits loops unevenly; and more where runs are cheap."""
        counts = [max(2, cores()), max(2, cores()) + 1 | 1]
        counts += [1] * (self.seconds < _SLOW_SECONDS) + [7] * (self.seconds < 0.5)
        return tuple(dict.fromkeys(counts))

    def port(self, overlay: Overlay, recipe: Recipe, project: Project | None = None) -> Executable:
        """The latest one is kept built. A translation is a `project` of its own."""
        wanted = project or self.project, overlay, recipe
        if self._latest is None or self._latest[:3] != wanted:
            if self._latest:
                self._latest[3].discard()
            self._latest = *wanted, Executable(*wanted)
        return self._latest[3]

    def _compare_runs(
        self, port: Executable, threads: Sequence[int], expected: Callable[[Case], Result], rounded: Rounded | None
    ) -> Agreement:
        def each() -> Iterator[Agreement]:
            for count in threads:
                for case in self.cases:
                    actual = port.run(case, thread_settings(count), self.limit(case)).result
                    found = compare(expected(case), actual, self.masking[case].masks, rounded and rounded(case))
                    if found.answer is not Answer.SAME:
                        label = f" and {case.label}" if case.args else ""
                        yield replace(found, detail=f"with {count} thread{'s' * (count > 1)}{label}, {found.detail}")
                        return
                    yield found

        return combine(each())

    def compare(
        self,
        overlay: Overlay,
        recipe: Recipe,
        *,
        reorders: bool,
        more_rounding: Rounded | None = None,
        project: Project | None = None,
        threads: tuple[int, ...] = (),
    ) -> Comparison:
        """Judges the port as the user will build it. Raises `BuildError` if it does not build."""
        threads = threads or self.thread_counts()
        uncontracted = without_contraction(self.project, recipe)
        port = self.port(overlay, recipe, project)
        exact_port = Executable(port.project, overlay, uncontracted)

        def rounded(case: Case) -> Iterable[Result]:
            return self.rounded(case, more_rounding)

        def exact_original(case: Case) -> Result:
            return self._exact.run(case, thread_settings(cores()), self.limit(case)).result

        try:
            found = self._compare_runs(port, threads, self.first.__getitem__, rounded if reorders else None)
            if reorders or found.answer is not Answer.DIFFERENT:
                return Comparison(found, threads)
            # The compiler may fuse other multiplications and additions in the port than in the original.
            exact = self._compare_runs(exact_port, threads[:2], exact_original, None)
            if exact.answer is not Answer.SAME:
                return Comparison(exact, threads)
            if not self.project.options.exact:
                found = self._compare_runs(port, threads, self.first.__getitem__, rounded)
            if found.answer is Answer.SAME:
                return Comparison(found, threads, identical_without_contraction=True)
            needed = (*uncontracted.flags[len(recipe.flags) :], *uncontracted.fortran_flags)
            return Comparison(exact, threads[:2], True, needed)
        finally:
            exact_port.discard()

    def time(
        self, overlay: Overlay, recipe: Recipe, cases: Sequence[Case], project: Project | None = None
    ) -> tuple[Durations, Durations]:
        """The original's and the port's times for `cases`, from runs in turn. The first runs are those compared."""
        port = self.port(overlay, recipe, project)
        seconds = sum(self.first[case].seconds for case in cases)
        runs = max(1 + (seconds < 2 * _SLOW_SECONDS), min(_MOST_TIMING_RUNS, int(_TIMING_SECONDS / seconds)))

        def timed(side: Executable, case: Case, repeat: int) -> float:
            result = side.run(case, thread_settings(cores()), repeat=repeat, timed=True).result
            if side is port and not result.timed_out and result.status != self.first[case].status:
                problem = f"the port agreed with the original, but in a timed run it {result.describe()}"
                raise UndecidedError(problem, "look for a race or a memory error in the original", self.project.home)
            return result.seconds

        rows = [[sum(timed(side, x, k) for x in cases) for side in (self._original, port)] for k in range(runs)]
        return Durations(tuple(row[0] for row in rows)), Durations(tuple(row[1] for row in rows))

    def time_on(self, port: Executable, threads: int, cases: Sequence[Case], runs: int) -> list[float]:
        """Empty if a run does not end as the original's does."""
        rows = [
            [port.run(case, thread_settings(threads), repeat=k, timed=True).result for case in cases]
            for k in range(runs)
        ]
        expected = [self.first[case].status for case in cases]
        if any([result.status for result in row] != expected for row in rows):
            return []
        return [sum(result.seconds for result in row) for row in rows]


def check_ended(project: Project, case: Case, result: Result) -> None:
    """Raises unless this run of the original can serve as a reference."""
    file = project.home if project.own_build else project.units[0].path
    message = f"the original, run with {case.label}, {result.describe()}"
    if result.timed_out:
        raise UndecidedError(message, "give it a smaller input with --args, or more time with --timeout", file)
    runtime_error = result.status and b"Fortran runtime error: " in result.stderr
    if result.overflowed or runtime_error or not 0 <= result.status < 126:
        raise InputError(message + last_words(result), "fix it, or give it other input with --args or --stdin", file)
    if missing := [name for name, data in result.files.items() if data is None]:
        message = f"the original, run with {case.label}, does not write {missing[0]}"
        raise InputError(message, "give --compare the path as the program spells it", file)


def last_words(result: Result) -> str:
    said = re.split(rb"Error termination. Backtrace:|Backtrace for this error:", result.stderr)[0]
    lines = (said.strip() or result.stdout.strip())[-2000:].decode(errors="replace").splitlines()[-4:]
    return "".join(f"\n    {line[:200]}" for line in lines)
