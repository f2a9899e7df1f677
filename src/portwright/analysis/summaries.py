"""What a call to a function does, cut down from the trace of its body."""

from dataclasses import replace
from functools import lru_cache
from itertools import islice

from portwright.analysis.poly import ONE, Atom, Poly
from portwright.analysis.trace import Access, Anywhere, Obstacle, Place, Scope, Sub, Trace, When
from portwright.ir import tree as t

# Past these sizes a summary names whole objects, so that its cost does not multiply along a call chain.
_MOST_ACCESSES = 120
_MOST_OBSTACLES = 4
_DEEPEST = 6
_MOST_CONDITION_PARTS = 16


def summarise(trace: Trace, own: frozenset[t.Var], *, thorough: bool) -> Trace:
    """`own` are the function's automatic variables and value parameters, which no caller sees."""
    obstacles = _few(tuple(one for one in trace.obstacles if not (one.allocated and one.allocated <= own)))
    stopped = not thorough and any(obstacle.when == When() and not obstacle.allocated for obstacle in obstacles)
    accesses = _sketched(trace, own) if stopped else _detailed(trace, own)
    return replace(
        trace, accesses=tuple(accesses), obstacles=obstacles, declared=own, entries={}, defined=trace.defined - own
    )


def _sketched(trace: Trace, own: frozenset[t.Var]) -> list[Access]:
    seen = {(a.place.shape, a.write): a for a in trace.accesses if a.place.base_length or a.place.root not in own}
    return _coarsened(
        [replace(a, place=a.place.shape, when=When(), exposed=True, statements=()) for a in seen.values()]
    )


def _detailed(trace: Trace, own: frozenset[t.Var]) -> list[Access]:
    unique: dict[object, Access] = {}
    for access in (_element_by_element(access, trace) for access in trace.accesses):
        if access.place.base_length or access.place.root not in own:
            op = access.update and access.update.op
            when = _simplified(access) if access.write or access.place.steps else _outer_conditions(access.when)
            must = access.must and when == access.when
            key = access.place, access.write, must, access.exposed, op, when
            if key not in unique:
                unique[key] = replace(access, when=when, must=must, statements=())
    accesses = list(unique.values())
    if len(accesses) > _MOST_ACCESSES or any(len(access.when.loops) > _DEEPEST for access in accesses):
        return _coarsened(accesses)
    return accesses


def outline_of(summary: Trace) -> Trace:
    """Only the objects that a call may write."""
    writes = [replace(access, when=When()) for access in summary.accesses if access.write]
    unknown = [replace(obstacle, when=When()) for obstacle in summary.obstacles if is_unknown(obstacle)]
    return replace(summary, accesses=tuple(_coarsened(writes)), obstacles=tuple(unknown[:1]), result=None)


def _element_by_element(access: Access, trace: Trace) -> Access:
    """A store to all of a Fortran dummy fills, in the caller's array, just the elements that the dummy declares."""
    place, when = access.place, access.when
    explicit = getattr(place.root.type, "shape", "") == "explicit"
    if access.update or any(step != Sub(None) for step in place.steps) or not (access.must and explicit):
        return access
    scopes = tuple(
        Scope(Atom(f"element{level}", "index", level), lower, upper, ONE)
        for level, (lower, upper) in enumerate(reversed(trace.bounds.get(place.root, ())), len(when.loops) + 1)
        if upper is not None
    )
    if not scopes or len(scopes) < len(trace.bounds[place.root]):
        return access
    elements = Place(place.root).then(*(Sub(Poly.of(scope.index)) for scope in scopes))
    return replace(access, place=elements, when=When(when.loops + scopes, when.conditions))


def _simplified(access: Access) -> When:
    """Long chains of argument checks would slow every caller down, and say little."""
    conditions = access.when.conditions
    if sum(map(_size, conditions)) <= _MOST_CONDITION_PARTS:
        return access.when
    kept = [c for c in conditions if c.level and any(atom.kind == "index" for atom in c.parts())]
    return When(access.when.loops, (*_outer_conditions(access.when).conditions, *kept[-2:]))


@lru_cache(maxsize=4096)
def _size(condition: Poly) -> int:
    return len(list(islice(condition.parts(), _MOST_CONDITION_PARTS + 1)))


def _is_plain(condition: Poly) -> bool:
    small = not condition.level and _size(condition) <= 6
    return small and not any(atom.kind in ("unknown", "text") for atom in condition.parts())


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
    unique: dict[tuple[When, bool, bool], Obstacle] = {}
    for obstacle in obstacles:
        when = _outer_conditions(obstacle.when)
        if len(unique) >= _MOST_OBSTACLES:
            when = When()
        # A library reaches less than other unknown code does, and a throw skips what follows the call.
        special = (is_unknown(obstacle) and not obstacle.what.endswith("not visible")) or "throw" in obstacle.what
        unique.setdefault((when, is_unknown(obstacle), special), replace(obstacle, when=when, statements=()))
    return tuple(unique.values())


def is_unknown(obstacle: Obstacle) -> bool:
    """Whether it may also touch memory that the trace does not list."""
    return obstacle.code in ("unknown-call", "not-understood")
