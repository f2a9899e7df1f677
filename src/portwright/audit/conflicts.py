"""Pairs of accesses that race, or may."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, islice

from portwright.audit.constructs import Construct
from portwright.audit.meetings import Certainty, Meeting, Question, meet
from portwright.audit.scenes import Scene, Site
from portwright.ir import tree as t

_MOST_PAIRS = 20_000
_MOST_DOUBTS = 12


@dataclass(frozen=True)
class Overlap:
    """A way for two accesses to run at once. `cause` is the construct at fault; `first` comes first in the code."""

    first: Site
    second: Site
    cause: Construct
    question: Question
    nowait: Construct | None = None
    doubtful: bool = False


@dataclass(frozen=True)
class Conflict:
    """`source` is the construct that makes the two concurrent; `sites` are all the accesses to their object."""

    scene: Scene
    source: Construct
    overlap: Overlap
    meeting: Meeting
    sites: Sequence[Site]


def conflicts(
    scene: Scene,
    source: Construct | None,
    is_shared: Callable[[t.Var], bool],
    overlaps: Callable[[Site, Site], Iterable[Overlap]],
) -> Iterator[Conflict]:
    """For each object and cause, one certain conflict or a few doubtful ones."""
    for sites in scene.written_objects():
        if not is_shared(sites[0].access.place.root):
            continue
        found: dict[Construct, list[Conflict]] = {}
        asked: Counter[Construct] = Counter()
        pairs = (pair for pair in combinations_with_replacement(sites, 2) if any(s.access.write for s in pair))
        for overlap in (each for a, b in islice(pairs, _MOST_PAIRS) for each in overlaps(a, b)):
            a, b, known = overlap.first, overlap.second, found.setdefault(overlap.cause, [])
            doubtful = overlap.doubtful or scene.may_be_ordered(a, b)
            hopeless = doubtful or not (a.trusted and b.trusted) or asked[overlap.cause] > 10 * _MOST_DOUBTS
            if (known and known[0].meeting.certainty is Certainty.CERTAIN) or (hopeless and known[_MOST_DOUBTS:]):
                continue
            if (meeting := meet(scene, a, b, overlap.question)) is None:
                continue
            asked[overlap.cause] += 1
            if doubtful and meeting.certainty is Certainty.CERTAIN:
                meeting = replace(meeting, certainty=Certainty.CONTROL)
            if meeting.certainty is Certainty.CERTAIN:
                known.clear()
            known.append(Conflict(scene, source or overlap.cause, overlap, meeting, sites))
        yield from (conflict for known in found.values() for conflict in known)
