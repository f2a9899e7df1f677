"""Where the inputs of a comparison come from, and how they are varied and made smaller."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from portwright.pairs.baseline import Baseline
from portwright.pairs.outputs import Compared, Decoder
from portwright.run.project import Case, Result
from portwright.source.errors import PortwrightError
from portwright.verify.arrays import arrays_in

_WHOLE = re.compile(r"((?:--?[\w-]*=|-[A-Za-z]|\w+=)?)(\d{1,12})")
_SMALL = (1, 2, 3, 4, 5, 8)
_MOST_VARIED = 8
_QUICK_SECONDS = 1.0
_SHRINKING_SECONDS = 20


@dataclass(frozen=True)
class Failure:
    """The port's `result` on `case`, which did not agree."""

    case: Case
    compared: Compared
    result: Result


Retry = Callable[[Case], Failure | None]


@dataclass(frozen=True)
class Located:
    input: str
    compared: Compared
    function: str = ""


class Inputs:
    """The arguments of whole programs. A harness has inputs of its own kind. `guesses` are arguments to try as well."""

    made_up = False

    def __init__(self, baseline: Baseline, cases: Sequence[Case], guesses: Sequence[Case] = ()) -> None:
        self.baseline = baseline
        self.cases = list(cases)
        self._guesses = guesses

    def describe(self) -> str:
        return f"{len(self.cases)} input{'s' * (len(self.cases) > 1)}"

    def decoder(self, case: Case) -> Decoder:
        return arrays_in

    def locate(self, failure: Failure) -> Located:
        return Located(failure.case.label, failure.compared)

    def hint(self, failure: Failure) -> str:
        """What to do if this input is one that never occurs."""
        return ""

    def extend(self) -> bool:
        """Adds cases that may reach more of the code; False if there are none to add."""
        return False

    def overlapping(self) -> Sequence[Case]:
        """Cases in which arguments share memory."""
        return ()

    def varied(self) -> Iterator[Case]:
        """Smaller and odd sizes, which show an unhandled remainder, and output that is merely remembered."""
        quick = [case for case in self.cases[:2] if self.baseline.first(case).seconds < _QUICK_SECONDS]
        tries = [
            (rank, case, _with_number(case, position, value))
            for case in quick
            for position, number in _numbers(case)
            for rank, value in enumerate((number - 1, number // 2 | 1, 1, 2))
            if 0 < value < number
        ]
        tries += [(0, case, guess) for case in quick[:1] for guess in self._guesses]
        fresh = {new: case for _, case, new in sorted(tries, key=lambda each: each[0]) if new not in self.cases}
        return (new for new, case in islice(fresh.items(), _MOST_VARIED) if self._is_valid(new, case))

    def redrawn(self, draw: Callable[[int], int], count: int) -> Iterator[tuple[Case, Case]]:
        """Cases in which `draw` has replaced whole numbers, each with the case that it came from."""
        like = self.cases[0]
        positions = [position for position, _ in _numbers(like)]
        fresh: dict[Case, None] = {}
        for chosen in [positions] * count + [[position] for position in positions]:
            case = like
            for position, number in _numbers(like):
                case = _with_number(case, position, draw(number)) if position in chosen and number else case
            fresh[case] = None
        fresh |= {Case((str(draw(int(self._guesses[0].args[0]))),)): None for _ in range(count) if self._guesses}
        valid = (case for case in fresh if case not in self.cases and self._is_valid(case, like))
        return ((case, like) for case in islice(valid, count))

    def _is_valid(self, case: Case, like: Case) -> bool:
        """Whether the original accepts an input that the user did not give."""
        known = self.baseline.first(like)
        try:
            result = self.baseline.first(case, 3 + 3 * known.seconds)
        except PortwrightError:
            return False
        return result.status == known.status and not self.baseline.masking(case).cause

    def shrink(self, failure: Failure, retry: Retry) -> Failure:
        """Each whole number in turn, by a few small values and then by halving."""
        deadline = time.monotonic() + _SHRINKING_SECONDS

        def attempt(position: int, value: int) -> Failure | None:
            case = _with_number(failure.case, position, value)
            found = retry(case) if time.monotonic() < deadline and self._is_valid(case, failure.case) else None
            return found if found and not self.baseline.memory_faults([case]) else None

        for position, high in _numbers(failure.case):
            low, small = 0, [value for value in _SMALL if value < high]
            while high - low > 1:
                value = small.pop(0) if small else min(4 * low, (low + high) // 2)
                if found := attempt(position, value):
                    failure, high, small = found, value, []
                else:
                    low = value
        return failure


def _numbers(case: Case) -> list[tuple[int, int]]:
    return [(position, int(found[2])) for position, word in enumerate(case.args) if (found := _WHOLE.fullmatch(word))]


def _with_number(case: Case, position: int, value: int) -> Case:
    word = _WHOLE.sub(lambda found: f"{found[1]}{value}", case.args[position])
    return replace(case, args=(*case.args[:position], word, *case.args[position + 1 :]))
