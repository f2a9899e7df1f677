"""What a call to a function does, cut down from the trace of its body."""

from dataclasses import replace

from portwright.analysis.poly import Poly
from portwright.analysis.trace import Access, Anywhere, Obstacle, Trace, When
from portwright.ir import tree as t

# Past these sizes a summary names whole objects, so that its cost does not multiply along a call chain.
_MOST_ACCESSES = 160
_MOST_OBSTACLES = 4
_DEEPEST = 6


def summarise(trace: Trace, own: frozenset[t.Var]) -> Trace:
    """`own` are the function's automatic variables and value parameters, which no caller sees."""
    unique: dict[object, Access] = {}
    for access in trace.accesses:
        if access.place.base_length or access.place.root not in own:
            op = access.update and access.update.op
            when = access.when if access.write or access.place.steps else _outer_conditions(access.when)
            key = access.place, access.write, access.must, access.exposed, op, when
            unique.setdefault(key, replace(access, when=when, statements=()))
    accesses = list(unique.values())
    if len(accesses) > _MOST_ACCESSES or any(len(access.when.loops) > _DEEPEST for access in accesses):
        accesses = _coarsened(accesses)
    return replace(trace, accesses=tuple(accesses), obstacles=_few(trace.obstacles), declared=own, entries={},
                   defined=trace.defined - own)  # fmt: skip


def _is_plain(condition: Poly) -> bool:
    return not any(atom.level or atom.kind in ("unknown", "text") for atom in condition.parts())


def _outer_conditions(when: When) -> When:
    """A superset of the instances, in terms of the arguments alone."""
    return When((), tuple(filter(_is_plain, when.conditions))[:2])


def _coarsened(accesses: list[Access]) -> list[Access]:
    unique: dict[object, Access] = {}
    for access in accesses:
        place = access.place
        if place.steps:
            steady = not place.prefix(place.base_length).level
            place = (place.prefix(place.base_length) if steady else place.base).then(Anywhere())
        when = When((), _outer_conditions(access.when).conditions[:1])
        coarse = replace(access, place=place, when=when, must=False, update=None)
        unique.setdefault((place, access.write, access.exposed, when), coarse)
    return list(unique.values())


def _few(obstacles: tuple[Obstacle, ...]) -> tuple[Obstacle, ...]:
    unique: dict[tuple[When, bool], Obstacle] = {}
    for obstacle in obstacles:
        when = _outer_conditions(obstacle.when)
        if len(unique) >= _MOST_OBSTACLES:
            when = When()
        unique.setdefault((when, is_unknown(obstacle)), replace(obstacle, when=when, statements=()))
    return tuple(unique.values())


def is_unknown(obstacle: Obstacle) -> bool:
    """Whether it may also touch memory that the trace does not list."""
    return obstacle.code in ("unknown-call", "not-understood")
