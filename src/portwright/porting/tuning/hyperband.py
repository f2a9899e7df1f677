"""Incremental Hyperband, where a configuration's resource is the number of times that it has been run."""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

Config = TypeVar("Config", bound=Hashable)

_RATE = 3
_FINALISTS = 2
_HOPELESS = 1.4


class Hyperband(Generic[Config]):
    """At stage k, bracket j starts 2 * 3**(k - j) configurations on 3**j runs each. The best third go on to three
    times the runs, up to 3**k. A later stage enlarges the brackets and repeats no run."""

    def __init__(self) -> None:
        self.stage = 0
        self._brackets: list[list[Config]] = []
        self._times: dict[Config, list[float]] = {}

    def growth(self) -> int:
        """How many configurations the next stage adds."""
        return sum(_FINALISTS * _RATE**j for j in range(1, self.stage + 2)) - len(self._times)

    def widen(self, draw: Callable[[], Config | None]) -> list[Config]:
        """Starts the next stage, and returns the configurations that it may run. `draw` gives one not seen before."""
        self.stage += 1
        self._brackets.append([])
        for start, bracket in enumerate(self._brackets):
            while len(bracket) < _FINALISTS * _RATE ** (self.stage - start) and (config := draw()) is not None:
                bracket.append(config)
                self._times[config] = []
        return [config for config in self._times if not self._is_hopeless(config)]

    def runs(self) -> Iterator[Config]:
        """What to run next, a rung's configurations in turn. Each time goes to `record` before the next is asked."""
        for start, alive in enumerate(self._brackets):
            for rung in range(start, self.stage + 1):
                wanted = _RATE**rung
                for done in range(wanted):
                    for config in alive:
                        if len(self._times[config]) == done and not self._is_hopeless(config):
                            yield config
                alive = self._ranked(alive, wanted)[: math.ceil(len(alive) / _RATE)]

    def record(self, config: Config, seconds: float) -> None:
        """Infinite for a run that was cut off or failed."""
        self._times[config].append(seconds)

    def best(self) -> Config | None:
        """Of those that were run most often."""
        hopeful = [config for config, times in self._times.items() if times and not self._is_hopeless(config)]
        most = max((len(self._times[config]) for config in hopeful), default=0)
        return next(iter(self._ranked([one for one in hopeful if len(self._times[one]) == most], most)), None)

    def _ranked(self, configs: list[Config], runs: int) -> list[Config]:
        """By equally many runs, since the least of more is lower."""
        return sorted(configs, key=lambda config: min(self._times[config][:runs], default=math.inf))

    def _is_hopeless(self, config: Config) -> bool:
        if not (own := self._times[config]):
            return False
        best = min(min(times[: len(own)]) for times in self._times.values() if times)
        return math.isinf(min(own)) or min(own) > _HOPELESS * best
