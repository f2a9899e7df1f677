"""All that is asked of the original, each answer found once and only when needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from portwright.pairs.outputs import Expectation
from portwright.pairs.runner import Runner, with_native
from portwright.run.project import Case, Recipe, Result
from portwright.verify import masking, sanitizers
from portwright.verify.executable import Run
from portwright.verify.faults import Fault
from portwright.verify.masking import CLOCK_LOG, Masking
from portwright.verify.reference import REASSOCIATED, check_ended
from portwright.verify.transcript import Masks

_SEEDS = 8
_SLOW_SECONDS = 5
_SHAKEN = ("-O1", "-frounding-math", "-ffp-contract=off", "-fsanitize-coverage=trace-pc")


@dataclass(frozen=True)
class _Samples:
    """Runs that are made as they are first read, and then remembered."""

    source: Iterator[Result]
    made: list[Result]

    def __iter__(self) -> Iterator[Result]:
        position = 0
        while position < len(self.made) or self._more():
            yield self.made[position]
            position += 1

    def _more(self) -> bool:
        if (result := next(self.source, None)) is not None:
            self.made.append(result)
        return result is not None


def clocked_run(
    runner: Runner, recipe: Recipe, case: Case, env: Mapping[str, str], limit: float, repeat: int = 0
) -> Run:
    executable = runner.executable(with_native(recipe, "clock.c"))
    return executable.run(case, env, limit, repeat=repeat, exchange={CLOCK_LOG: b""})


class Baseline:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._env = runner.target.calm.env
        self._first: dict[Case, Result] = {}
        self._masking: dict[Case, Masking] = {}
        self._expected: dict[tuple[Case, bool, bool], Expectation | None] = {}
        self._faults: dict[tuple[str, tuple[Case, ...]], Sequence[Fault]] = {}

    def first(self, case: Case, limit: float | None = None) -> Result:
        """Raises if the original does not build, crashes or does not end."""
        if case not in self._first:
            result = self.runner.run(self.runner.recipe(), case, self._env, limit)
            check_ended(self.runner.project, case, result)
            self._first[case] = result
        return self._first[case]

    def limit(self, case: Case) -> float:
        """For a build that is instrumented, or runs on more threads than there are cores."""
        return min(self.runner.project.options.timeout, 60 + 100 * self.first(case).seconds)

    def masking(self, case: Case) -> Masking:
        def clocked(clock: Mapping[str, str], repeat: int) -> Run:
            return clocked_run(
                self.runner, self.runner.recipe(), case, {**self._env, **clock}, self.limit(case), repeat
            )

        if case not in self._masking:
            self._masking[case] = masking.diagnose(self.runner.project, self.first(case), clocked)
        return self._masking[case]

    def expect(self, case: Case, *, wide: bool = False, exact: bool = False) -> Expectation | None:
        """None if the original does not bear that build."""
        if (case, wide, exact) not in self._expected:
            self._expected[case, wide, exact] = self._expectation(case, wide, exact)
        return self._expected[case, wide, exact]

    def _expectation(self, case: Case, wide: bool, exact: bool) -> Expectation | None:
        result, masks = self.first(case), self.masking(case).masks
        if wide or exact:
            recipe = self.runner.recipe(wide=wide, exact=exact)
            if self.runner.build_error(recipe):
                return None
            usual, result = result, self.runner.run(recipe, case, self._env, self.limit(case))
            if result.status != usual.status or result.timed_out or None in result.files.values():
                return None
            if wide and masks and (masks := self._wide_masks(recipe, case, result, masks)) == {}:
                return None
        families = () if exact else [_Samples(runs(case, wide), []) for runs in (self._shaken, self._rebuilt)]
        return Expectation(result, masks, families, exact, wide)

    def _wide_masks(self, recipe: Recipe, case: Case, result: Result, masks: Masks) -> Masks:
        env = {**self._env, **masking.false_clock(self.runner.project)}
        clocked = clocked_run(self.runner, recipe, case, env, self.limit(case)).result
        if (found := masking.differences_between(result, clocked)) is None:
            return {}
        return {place: masks.get(place, frozenset()) | found.get(place, frozenset()) for place in {*masks, *found}}

    def _shaken(self, case: Case, wide: bool) -> Iterator[Result]:
        host = with_native(self.runner.target.host, "rounding.c", *["digits.c"] * wide)
        recipe = replace(host, c_flags=(*host.c_flags, *_SHAKEN), fortran_flags=(*host.fortran_flags, *_SHAKEN))
        for seed in range(1, _SEEDS + 1) if not self.runner.build_error(recipe) else ():
            result = self.runner.run(recipe, case, {**self._env, "PW_ROUNDING_SEED": str(seed)}, self.limit(case))
            yield result
            if result.timed_out or (result.seconds > _SLOW_SECONDS and seed >= 3):
                return

    def _rebuilt(self, case: Case, wide: bool) -> Iterator[Result]:
        host = with_native(self.runner.target.host, "maths.c", *["digits.c"] * wide)
        for seed in (1, 2):
            for flags in (REASSOCIATED, ("-ffp-contract=off",)):
                if not self.runner.build_error(recipe := replace(host, flags=(*host.flags, *flags))):
                    yield self.runner.run(recipe, case, {**self._env, "PW_MATHS_SEED": str(seed)}, self.limit(case))

    def _once(self, kind: str, cases: Sequence[Case], find: Callable[[], Sequence[Fault]]) -> Sequence[Fault]:
        if (kind, tuple(cases)) not in self._faults:
            self._faults[kind, tuple(cases)] = find()
        return self._faults[kind, tuple(cases)]

    def memory_faults(self, cases: Sequence[Case]) -> Sequence[Fault]:
        def find() -> list[Fault]:
            recipe, env = sanitizers.sanitized(self.runner.target.host), {**self._env, **sanitizers.SETTINGS}
            if self.runner.build_error(recipe):
                return []
            runs = (self.runner.run(recipe, case, env, self.limit(case)) for case in cases)
            return [fault for run in runs for fault in sanitizers.sanitizer_faults(run, self.runner.project)]

        return self._once("memory", cases, find)

    def races(self, cases: Sequence[Case]) -> Sequence[Fault]:
        if (inspect := self.runner.target.inspect) is None:
            return ()
        limit = max(map(self.limit, cases))
        return self._once("races", cases, lambda: inspect(self.runner.project, {}, cases, limit).faults)
