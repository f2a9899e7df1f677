"""Races between the threads of a `parallel` region, or the teams of a `teams` region."""

from collections.abc import Iterator, Sequence

from portwright.analysis.poly import ZERO, Poly, negate, operation
from portwright.analysis.trace import Scope, When
from portwright.audit.callees import Trait
from portwright.audit.conflicts import Conflict, Overlap, conflicts
from portwright.audit.constructs import ENDS_IN_BARRIER, RUN_ONCE, Construct
from portwright.audit.meetings import Question, any_of, common_loops, differs, equal, other, progress, same, stride
from portwright.audit.scenes import Scene, Site, Subject
from portwright.ir import tree as t

_STARTS_THREADS = ("parallel", "teams", "orphans", "target")


class Team:
    def __init__(self, subject: Subject, construct: Construct) -> None:
        self.construct = construct
        self.scene = scene = Scene(subject, construct.body, orphaned=construct.kind == "orphans")
        self._league = construct.kind == "teams"
        dividing = ("distribute",) if self._league else ("for", *RUN_ONCE)
        self._units = {each for each in scene.constructs(*dividing) if self._binds(each)}
        ends = [] if self._league else [c for c in scene.constructs(*ENDS_IN_BARRIER, "barrier") if self._binds(c)]
        self._nowaits = [each for each in ends if each.nowait]
        waiting = [each for each, traits in scene.traits.items() if Trait.BARRIER in traits and self._binds(each)]
        self._barriers = [scene.end[each] for each in ends if not each.nowait] + [scene.start[s] for s in waiting]

    def _binds(self, statement: t.Stmt) -> bool:
        outer = ("teams", "target") if self._league else _STARTS_THREADS
        return not any(isinstance(each, Construct) and each.kind in outer for each in self.scene.around(statement))

    def conflicts(self) -> Iterator[Conflict]:
        return conflicts(self.scene, self.construct, self._is_shared, self._overlaps)

    def _is_shared(self, var: t.Var) -> bool:
        if self.scene.orphaned and var.storage is not t.Storage.STATIC:
            return var.by_reference or (var.storage is t.Storage.PARAMETER and isinstance(var.type, t.Pointer))
        return var not in self.scene.declared

    def _unit(self, site: Site) -> Construct | None:
        """The construct that gives this access to one thread only."""
        unit = next((each for each in reversed(site.constructs) if each in self._units), None)
        if unit is None or unit.kind in RUN_ONCE:
            return unit
        return unit if all(site.scope_of(loop) for loop in unit.loops()) else None

    def _barrier_within(self, start: int, end: int) -> bool:
        return any(start <= barrier <= end for barrier in self._barriers)

    def _has_barrier(self, scope: Scope) -> bool:
        return scope.node is not None and self._barrier_within(self.scene.start[scope.node], self.scene.end[scope.node])

    def _excluded(self, a: Site, b: Site) -> bool:
        """Critical sections and locks do not reach from one team to another."""
        if a.locks & b.locks & ({"`atomic`"} if self._league else a.locks):
            return True
        if a.innermost("target") or b.innermost("target"):
            return True
        for back, site in ((a.innermost("write-back"), b), (b.innermost("write-back"), a)):
            # The run-time library orders a directive's own copying in and out.
            if back and site.access.span == back.directive.span:
                names = back.directive.names
                shares = self.construct.kind != "teams" and {"for", "sections", "loop", "scope"}.intersection(names)
                binds = self._binds(back) and (shares or (self._league and names[0] in ("distribute", "loop")))
                return back.directive is self.construct.directive or bool(binds)
        backs = [site.innermost("write-back") for site in (a, b)]
        return all(back and self._binds(back) and "simd" not in back.directive.names[:1] for back in backs)

    def _overlaps(self, a: Site, b: Site) -> Iterator[Overlap]:
        if not (a.access.when.loops and b.access.when.loops) or self._excluded(a, b):
            return
        thread, *common = common_loops(a, b)
        own = [scope for site in (a, b) for scope in site.access.when.loops[1:] if scope not in common]
        if any(map(self._has_barrier, own)):
            return
        phased = [scope for scope in common if self._has_barrier(scope)]
        apart = negate(same(thread))
        if not self._barrier_within(a.position, b.position):
            yield from self._overlap(a, b, [apart, *map(same, phased)], common, (a.position, b.position))
        if phased and (loop := phased[-1].node):
            start, end = self.scene.start[loop], self.scene.end[loop]
            if not (self._barrier_within(b.position, end) or self._barrier_within(start, a.position)):
                index = Poly.of(phased[-1].index)
                ties = [apart, *map(same, phased[:-1]), equal(index + phased[-1].step, other(index))]
                yield from self._overlap(b, a, ties, common, (b.position, end), (start, a.position))

    def _overlap(
        self, a: Site, b: Site, ties: list[Poly], common: Sequence[Scope], *between: tuple[int, int]
    ) -> Iterator[Overlap]:
        scene, units = self.scene, (self._unit(a), self._unit(b))
        reached = next((scene.entry(unit) for unit in units if unit), When())
        ties += [*self._first_iteration(a, units[0]), *map(other, self._first_iteration(b, units[1]))]
        doubtful = scene.orphaned and not _certain_in_any_caller(a, b, units)
        passed = (c for c in self._nowaits if any(start <= scene.end[c] <= end for start, end in between))
        nowait = next(iter(sorted(passed, key=lambda each: not scene.holds(each, a.position))), None)
        if (unit := units[0]) and unit is units[1]:
            outer = [scope for scope in common if scope.node and not scene.holds(unit, scene.start[scope.node])]
            divided = [scope for loop in unit.loops() if (scope := a.scope_of(loop))]
            if divided and not between[1:]:
                here = (*ties, *map(same, outer), *self._on_different_threads(unit, divided))
                yield Overlap(a, b, unit, Question(here, reached, divided[0].index), None, doubtful)
            ties.append(differs(outer))
            nowait = unit if unit.nowait else nowait
        if units[0] and units[1] and (alike := _alike(a, b, units[0], units[1])):
            ties.append(any_of([negate(equal(progress(x), other(progress(y)))) for x, y in alike]))
        cause = nowait or units[0] or a.innermost("master") or units[1] or self.construct
        in_sections = all(unit and unit.kind.startswith("section") for unit in units) and not nowait
        cause = a.innermost("sections") or cause if in_sections else cause
        yield Overlap(a, b, cause, Question(tuple(ties), reached), nowait, doubtful)

    def _on_different_threads(self, unit: Construct, divided: Sequence[Scope]) -> Iterator[Poly]:
        yield differs(divided)
        schedule = unit.directive.all("dist_schedule" if self._league else "schedule")
        chunk = schedule[0].value.partition(",")[2].strip() if schedule else ""
        if len(divided) == 1 and chunk.isdecimal() and int(chunk) > 1:
            number = operation("floordiv", progress(divided[0]), Poly.of(int(chunk) * stride(divided[0])))
            yield negate(equal(number, other(number)))

    def _first_iteration(self, site: Site, unit: Construct | None) -> Iterator[Poly]:
        """A static schedule gives it to the first thread."""
        if unit and _static_schedule(unit) is not None and (scopes := list(map(site.scope_of, unit.loops()))):
            later = [negate(equal(progress(scope), ZERO)) for scope in scopes if scope]
            yield any_of([*later, equal(Poly.of(site.access.when.loops[0].index), ZERO)])


def _static_schedule(unit: Construct) -> str | None:
    """The chunk size as written. Every compiler in use takes no schedule to mean a static one."""
    kind, _, chunk = (
        unit.directive.value("schedule" if unit.kind == "for" else "dist_schedule") or "static"
    ).partition(",")
    return chunk.strip() if kind.strip() == "static" and unit.kind not in RUN_ONCE else None


def _alike(a: Site, b: Site, first: Construct, second: Construct) -> list[tuple[Scope, Scope]]:
    """The two loops, if they may be as long as each other and so give equal iterations to one thread."""
    if _static_schedule(first) is None or _static_schedule(first) != _static_schedule(second):
        return []
    loops = zip(map(a.scope_of, first.loops()), map(b.scope_of, second.loops()), strict=False)
    pairs = [(x, y) for x, y in loops if x and y]
    gaps = [((x.last - x.first) - (y.last - y.first)).constant if x.step == y.step else None for x, y in pairs]
    return [] if any(gaps) else pairs


def _certain_in_any_caller(a: Site, b: Site, units: Sequence[Construct | None]) -> bool:
    """Each thread may pass its own array, but then no iteration can expect to read what another wrote."""
    if a.access.place.root.storage is t.Storage.STATIC:
        return True
    if units[0] is None or units[0] is not units[1] or a.access.write == b.access.write:
        return False
    indices = {scope.index for loop in units[0].loops() if (scope := a.scope_of(loop))}
    subscripts = [filter(None, site.access.place.subscripts) for site in (a, b)]
    follow = all(any(indices.intersection(sub.atoms()) for sub in subs) for subs in subscripts)
    return follow and not (a.access.update or b.access.update)
