"""Races between the iterations of a `simd` or `taskloop` loop."""

from collections.abc import Iterator

from portwright.analysis.poly import ONE, Poly, at_least
from portwright.audit.conflicts import Conflict, Overlap, conflicts
from portwright.audit.constructs import Construct
from portwright.audit.meetings import Question, differs, other, progress, same, stride
from portwright.audit.scenes import Scene, Site, Subject
from portwright.ir import tree as t


class Lanes:
    def __init__(self, subject: Subject, construct: Construct) -> None:
        self.construct = construct
        self._loops = construct.loops()
        self.scene = Scene(subject, self._loops[:1])

    def conflicts(self) -> Iterator[Conflict]:
        return conflicts(self.scene, self.construct, self._is_shared, self._overlaps)

    def _is_shared(self, var: t.Var) -> bool:
        copy = self.scene.subject.lowered.copies.get(var)
        return var not in self.scene.declared and not (copy and copy.directive is self.construct.directive)

    def _overlaps(self, a: Site, b: Site) -> Iterator[Overlap]:
        construct, directive = self.construct, self.construct.directive
        scopes = [scope for loop in self._loops if (scope := a.scope_of(loop)) and b.scope_of(loop)]
        if len(scopes) < len(self._loops) or a.locks & b.locks or directive.never(construct.kind):
            return
        shown = scopes[0].index
        if construct.kind == "taskloop":
            if directive.number("num_tasks") != 1:
                yield Overlap(a, b, construct, Question((differs(scopes),), shown=shown))
            return
        # Vector code keeps the order of its statements, so only a dependence that runs backward is broken.
        if a is b and a.access.place.steps:
            return
        limit = directive.number("safelen")
        unknown_limit = limit is None and bool(directive.all("safelen"))
        for depth, scope in enumerate(scopes):
            gap = progress(scope) - other(progress(scope))
            ties = [*map(same, scopes[:depth]), at_least(gap, ONE)]
            if limit is not None:
                ties.append(at_least(Poly.of((limit - 1) * stride(scope)), gap))
            doubtful = unknown_limit or (limit is not None and scope is not scopes[-1])
            yield Overlap(a, b, construct, Question(tuple(ties), shown=scope.index), doubtful=doubtful)
