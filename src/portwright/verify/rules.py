"""The user's tolerances and ignore patterns."""

import os
import re
from dataclasses import dataclass

from portwright.run.project import Result
from portwright.source.options import Options


@dataclass(frozen=True)
class Rules:
    rtol: float | None = None
    atol: float | None = None
    ignore: tuple[str, ...] = ()

    @staticmethod
    def of(options: Options) -> "Rules":
        return Rules(options.rtol, options.atol, options.ignore)

    @property
    def has_tolerance(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def ignores(self, name: str) -> bool:
        """For an argument or a data set, whose whole name a pattern must match."""
        return any(re.fullmatch(pattern, name) for pattern in self.ignore)

    def sift(self, text: bytes) -> tuple[bytes, list[bytes]]:
        """What is left of `text`, and the lines that lost something. A pattern with groups removes only those."""
        if not self.ignore:
            return text, []
        patterns = [re.compile(pattern) for pattern in self.ignore]
        kept, touched = [], []
        for line in text.split(b"\n"):
            left: str | None = os.fsdecode(line)
            for pattern in patterns:
                if left and pattern.search(left):
                    left = pattern.sub(_without_groups, left) if pattern.groups else None
            if left is not None:
                kept.append(os.fsencode(left))
            if left is None or kept[-1] != line:
                touched.append(line)
        return b"\n".join(kept), touched


def _without_groups(match: re.Match[str]) -> str:
    spans = [range(*match.span(group)) for group in range(1, match.re.groups + 1)]
    return "".join(match.string[k] for k in range(*match.span()) if not any(k in span for span in spans))


@dataclass(frozen=True)
class RuledResult(Result):
    """A run's result, with the rules under which every comparison reads it."""

    rules: Rules = Rules()


def ruled(result: Result, rules: Rules) -> Result:
    return result if rules == Rules() else RuledResult(**{**vars(result), "rules": rules})


def rules_of(result: Result) -> Rules:
    return result.rules if isinstance(result, RuledResult) else Rules()
