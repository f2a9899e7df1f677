"""Whether an iteration writes the elements of a work array before it reads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import islpy as isl

from portwright.analysis.conditions import Conditions, Tests
from portwright.analysis.dependences import touched
from portwright.analysis.poly import TESTS, ZERO, Atom, Poly, at_least, operation
from portwright.analysis.relations import Relations, System
from portwright.analysis.subscripts import reshape
from portwright.analysis.trace import Access, Scope, Sub, When, common_subscripts
from portwright.ir import tree as t

_MOST_FILLS = 48
_MOST_CHOICES = 3


@dataclass(frozen=True)
class Scratch:
    """No value passes from one iteration to another, if `tests` hold. With `reads_old`, some come from before."""

    tests: Tests
    reads_old: bool
    accesses: tuple[Access, ...]


def as_scratch(accesses: Sequence[Access], loop: Scope, conditions: Conditions) -> Scratch | Access:
    """The read that may see another iteration's value, if there is one."""
    if not any(access.exposed and not access.write for access in accesses):
        return Scratch(Tests(), False, tuple(accesses))
    first = accesses[0]
    every_time = not any(a.place.steps or any(not c.level for c in a.when.conditions) for a in accesses)
    if every_time and not first.write and first.exposed and not first.when.conditions:
        return first
    relations = conditions.relations
    shaped = reshape(accesses, conditions)
    tests, reads_old = shaped.tests, False
    writes = [access for access in shaped.accesses if access.write]
    seen = set()
    for position, read in enumerate(shaped.accesses):
        if read.write or not read.exposed or (read.place, read.when) in seen:
            continue
        seen.add((read.place, read.when))
        fills = [(w, n < position) for n, w in enumerate(shaped.accesses) if w.must and _fills(w, read)]
        fills.sort(key=lambda fill: fill[1])
        unfilled = _unfilled(read, fills, relations)
        if conditions.impossible(unfilled):
            continue
        reads_old = True
        for write in {w.place.shape: w for w in writes}.values():
            rank = common_subscripts(write.place, read.place)
            if rank is None:
                continue
            alike = [w for w in writes if w.place.shape == write.place.shape]
            elements = unfilled.project_out(isl.dim_type.set, rank, len(read.place.subscripts) - rank)
            stale = elements.intersect(touched(alike, loop, rank, relations).range())
            found = conditions.exclude(stale, (read.when, *(w.when for w in alike)))
            if found is None:
                return accesses[position]
            tests.add(found)
    return Scratch(tests, reads_old, shaped.accesses)


def _contains(write: Access, read: Access) -> bool:
    """Whether the write's path is the start of the read's, so that equal subscripts mean it is covered."""
    return write.place.shape == read.place.shape.prefix(len(write.place.steps))


def _fills(write: Access, read: Access) -> bool:
    """A store to `w(:)` also covers a read of all of `w`."""
    whole = read.place.then(*[Sub(None)] * len(read.type.dims)) if isinstance(read.type, t.Array) else None
    return _contains(write, read) or write.place == whole


def _data_in(access: Access) -> dict[Atom, None]:
    """The varying values in an access that isl cannot derive from the indices."""
    found: dict[Atom, None] = {}
    stack = [*access.when.polys(), *filter(None, access.place.subscripts)]
    while stack:
        for atom in stack.pop().atoms():
            if atom.level and atom.kind == "op" and atom.place is None and _is_definable(atom):
                stack += atom.args
            elif atom.level and atom.kind != "index":
                found[atom] = None
    return found


def _is_definable(atom: Atom) -> bool:
    return atom.op in (*TESTS, "min", "max", "abs", "select") or (atom.args[-1].constant or 0) > 0


class _Exact(System):
    """Takes every condition as it is, and the atoms in `given` as coordinates that the caller shows."""

    def __init__(self, relations: Relations, given: Sequence[Atom]) -> None:
        super().__init__(relations)
        self.locals.update(((atom,), f"g{n}") for n, atom in enumerate(given))

    def require(self, when: When) -> None:
        for scope in when.loops:
            self.bound(scope)
        self.constraints += [self.test(condition) for condition in when.conditions]


def _unfilled(read: Access, writes: Sequence[tuple[Access, bool]], relations: Relations) -> isl.Set:
    """`{ [subscripts] }` that `read` may see without an earlier write in the same outermost iteration.

    Each write comes with whether it stands before the read in the source.
    """
    indices = [scope.index for scope in read.when.loops]
    pinned = [(w, above, depth) for w, above in writes if (depth := _pinned_depth(w, read)) is not None]
    usable = [(w, above, depth) for w, above, depth in pinned if above or _shared_depth(w, read) > depth][-_MOST_FILLS:]
    data = list(dict.fromkeys(atom for write, *_ in usable for atom in _data_in(write)))
    coordinates = [Atom(f"element{n}", "index", 1) for n in range(len(read.place.subscripts))]
    given = [*coordinates, *indices, *data]
    shown = [Poly.of(atom) for atom in given]
    relevant = tuple(c for c in read.when.conditions if not c.level or _mentions(c, given))
    reader = _Exact(relations, given)
    reader.require(When(read.when.loops, relevant + _ties(coordinates, read)))
    left = reader.points(shown)
    for write, above, depth in reversed(usable):
        system = _Exact(relations, given)
        system.require(_earlier(write, read, depth, coordinates, above=above))
        if system.exact:
            left = left.subtract(system.points(shown))
            if left.is_empty():
                break
    return left.project_out(isl.dim_type.set, len(coordinates), len(given) - len(coordinates))


def _mentions(condition: Poly, atoms: Sequence[Atom]) -> bool:
    return any(part in atoms for part in condition.parts())


def _ties(coordinates: Sequence[Atom], access: Access) -> tuple[Poly, ...]:
    pairs = zip(coordinates, access.place.subscripts, strict=False)
    return tuple(operation("==0", Poly.of(coordinate) - sub) for coordinate, sub in pairs if sub is not None)


def _shared_depth(write: Access, read: Access) -> int:
    pairs = zip(write.when.loops, read.when.loops, strict=False)
    return sum(a.index == b.index for a, b in pairs)


def _pinned_depth(write: Access, read: Access) -> int | None:
    """How many outer loops must be in the same iteration for the write's data to be what the read sees."""
    strided = [n + 1 for n, scope in enumerate(write.when.loops) if scope.step.constant is None]
    depth = max([1, *strided, *(atom.level for atom in _data_in(write))])
    return depth if depth <= _shared_depth(write, read) else None


def _earlier(write: Access, read: Access, depth: int, coordinates: Sequence[Atom], *, above: bool) -> When:
    """The instances of `write` that store the element before `read`, given the read's indices."""
    renamed = {s.index: Poly.of(replace(s.index, key=f"w{s.index.key}")) for s in write.when.loops[depth:]}

    def rename(poly: Poly) -> Poly:
        return poly.substitute(
            lambda a: renamed.get(a) or (operation(a.op, *map(rename, a.args)) if a.level > depth else Poly.of(a))
        )

    order = Poly.of(int(above))
    for scope in reversed(write.when.loops[depth : _shared_depth(write, read)]):
        ahead = (Poly.of(scope.index) - renamed[scope.index]) * (1 if (scope.step.constant or 0) > 0 else -1)
        order = operation("or", at_least(ahead, Poly.of(1)), operation("and", operation("==0", ahead), order))
    conditions = map(rename, (*write.when.conditions, *_ties(coordinates, write)))
    return When(tuple(scope.map(rename) for scope in write.when.loops[depth:]), (*conditions, order))


def last_iteration_fills(accesses: Sequence[Access], loop: Scope, conditions: Conditions) -> Tests | None:
    """The tests under which the final iteration surely writes all that any iteration may write."""
    relations, tests = conditions.relations, Tests()
    writes = [access for access in accesses if access.write]
    for write in {(w.place, w.when): w for w in writes}.values():
        subscripts = write.place.subscripts
        left = relations.instances(write.when, subscripts)
        fills = [w for w in writes if w.must and _contains(w, write)]
        for other in (w for w in fills if not _data_in(w)):
            if (filled := _finally_filled(other, loop, len(subscripts), (), relations)) is not None:
                left = left.subtract(filled)
        # Writes under complementary choices fill what is filled whatever the last iteration chooses.
        chosen = [w for w in fills if _data_in(w) and _only_chooses(w)]
        data = list(dict.fromkeys(atom for w in chosen for atom in _data_in(w)))
        if len(chosen) > 1 and len(data) <= _MOST_CHOICES:
            missed = left.add_dims(isl.dim_type.set, len(data))
            for other in chosen:
                if (filled := _finally_filled(other, loop, len(subscripts), data, relations)) is not None:
                    missed = missed.subtract(filled)
            left = missed.project_out(isl.dim_type.set, len(subscripts), len(data))
        found = conditions.exclude(left, (w.when for w in writes))
        if found is None:
            return None
        tests.add(found)
    return tests


def _only_chooses(write: Access) -> bool:
    """Whether data decides only if the write happens, once in each outermost iteration."""
    unconditional = replace(write, when=When(write.when.loops))
    return not _data_in(unconditional) and all(atom.level == 1 for atom in _data_in(write))


def _finally_filled(
    write: Access, loop: Scope, rank: int, data: Sequence[Atom], relations: Relations
) -> isl.Set | None:
    """`{ [subscripts, data] }` that the final iteration stores, if that is known exactly."""
    system, step = _Exact(relations, data), loop.step.constant
    polys = [*write.when.polys(), *filter(None, write.place.subscripts)]
    if step is not None:
        final = at_least((Poly.of(loop.index) + step - loop.last) * step, Poly.of(1))
        system.require(When(write.when.loops, (*write.when.conditions, final)))
    elif not any(_mentions(poly, [loop.index]) for poly in polys):
        system.require(When(write.when.loops[1:], write.when.conditions))
    else:
        return None
    subscripts = write.place.subscripts
    filled = system.points([*subscripts, *[None] * (rank - len(subscripts)), *map(Poly.of, data)])
    return filled if system.exact else None


def starts_at_or_after_zero(accesses: Sequence[Access], conditions: Conditions) -> bool:
    """Whether the first subscript is never negative, so that a buffer from element 0 holds every access."""
    for when, first in dict.fromkeys((a.when, a.place.subscripts[0]) for a in accesses if a.place.subscripts):
        if first is not None and all(factor.constant is not None for v, factor in first.coefficients().items() if v):
            below = When(when.loops, (*when.conditions, at_least(ZERO, first + 1)))
            if not conditions.impossible(conditions.relations.instances(below, ())):
                return False
    return True
