"""One region's candidates, and what has been measured of them."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from portwright.emit.candidate import Candidate, Region
from portwright.verify.profile import Use

CLEARLY = 1.1
"""A change, or a larger diff, is only worth having if it is faster by this factor."""
SLIGHTLY = 1.03
"""The same between two versions that cost the reader alike."""

Version = Candidate | None
"""None is the original."""


@dataclass(frozen=True)
class Trial:
    """A request for one time. The version is cut off after `limit` seconds in the region."""

    version: Version
    limit: float = math.inf


@dataclass(frozen=True)
class Sample:
    """With `cut`, the version would have taken more than `seconds`."""

    seconds: float
    cut: bool = False


@dataclass(eq=False)
class Contest:
    """`candidates` come smallest diff first. `challengers` have run against the original, and `proven` beat it."""

    region: Region
    use: Use
    candidates: list[Candidate]
    hot: bool
    profiled: float = 0
    samples: dict[Version, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    challengers: set[Candidate] = field(default_factory=set)
    rejected: dict[Candidate, str] = field(default_factory=dict)
    proven: Candidate | None = None

    @property
    def standing(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate not in self.rejected]

    def times(self, version: Version) -> list[float]:
        """Those of the runs that were not cut off."""
        return [sample.seconds for sample in self.samples.get(version, ()) if not sample.cut]

    def least(self, version: Version) -> float:
        """Other programs only ever add time, so the least is the best guess at a version's own."""
        return min(self.times(version), default=self.profiled if version is None else math.inf)

    @property
    def leader(self) -> Version:
        return min((None, *self.standing), key=self.least)

    def favourite(self) -> Candidate | None:
        """The smallest diff that no other candidate is worth preferring to."""
        if not (timed := [candidate for candidate in self.standing if self.times(candidate)]):
            return None
        fastest = min(timed, key=self.least)
        return next(one for one in timed if self.least(one) <= margin(fastest, one) * self.least(fastest))

    def winner(self, *, keep_all: bool) -> Candidate | None:
        if self.proven and self.proven not in self.rejected:
            return self.proven
        if not (keep_all and self.standing):
            return None
        first = self.standing[0]
        was_too_slow = self.samples.get(first) and not self.times(first)
        return (self.favourite() if was_too_slow else None) or first

    def unscreened(self) -> list[Candidate]:
        """Those never timed, or cut off by a rival that has since been withdrawn. The most promising come first,
        so that the others can be cut off early."""
        best = self.least(self.leader)
        left = [one for one in self.standing if all(s.cut and s.seconds < best for s in self.samples.get(one, ()))]
        return sorted(left, key=lambda candidate: not candidate.restructures)


def margin(challenger: Candidate, holder: Version) -> float:
    return SLIGHTLY if holder and holder.restructures == challenger.restructures else CLEARLY
