"""Races between tasks, or between a task and the code that goes on after making it."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from portwright.analysis.poly import ONE, Poly, at_least
from portwright.analysis.trace import Scope, When
from portwright.audit.callees import Trait
from portwright.audit.conflicts import Conflict, Overlap, conflicts
from portwright.audit.constructs import ENDS_IN_BARRIER, TEAMS, Construct
from portwright.audit.meetings import Question, common_loops, other, progress, same
from portwright.audit.scenes import Scene, Site
from portwright.ir import tree as t

_Stretch = tuple[int, int]


class Tasks:
    """Those that one thread makes. Tasks of different threads are the team's matter."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._parents = {each: self._task_around(each) for each in scene.start}
        self._waits = [c for c in scene.constructs("taskwait") if not c.directive.all("depend")]
        self._calls = [each for each, traits in scene.traits.items() if Trait.TASKWAIT in traits]
        self._barriers = [scene.end[c] for c in scene.constructs(*ENDS_IN_BARRIER, "barrier") if not c.nowait]
        self._barriers += [scene.start[each] for each, traits in scene.traits.items() if Trait.BARRIER in traits]

    def _task_around(self, statement: t.Stmt) -> Construct | None:
        return next((c for c in self.scene.around(statement) if isinstance(c, Construct) and c.kind == "task"), None)

    def conflicts(self) -> Iterator[Conflict]:
        return conflicts(self.scene, None, lambda _: True, self._overlaps)

    def _overlaps(self, a: Site, b: Site) -> Iterator[Overlap]:
        scene = self.scene
        chains = [[each for each in site.constructs if each.kind == "task"] for site in (a, b)]
        if a.locks & b.locks or a.innermost(*TEAMS, "target") or b.innermost(*TEAMS, "target"):
            return
        shared = len(list(takewhile(lambda pair: pair[0] is pair[1], zip(*chains, strict=False))))
        common = common_loops(a, b)
        if chains[0][shared:]:
            ties = list(map(same, common))
            yield from self._overlap(a, b, chains[0][shared:], chains[1][shared:], ties, [(a.position, b.position)])
        declaration = scene.declarations.get(a.access.place.root)
        for depth, scope in enumerate(common):
            loop = scope.node
            if not (isinstance(loop, t.Loop | t.While) and loop.id):
                continue
            if declaration and scene.holds(loop, scene.start[declaration]):
                continue
            ties = [*map(same, common[:depth]), at_least(other(progress(scope)) - progress(scope), ONE)]
            inside = [[task for task in chain if scene.holds(loop, scene.start[task])] for chain in chains]
            whole = [(scene.start[loop], scene.end[loop])]
            if inside[0]:
                yield from self._overlap(a, b, inside[0], inside[1], ties, whole, scope)
            if inside[1] and a is not b:
                yield from self._overlap(b, a, inside[1], inside[0], ties, whole, scope)

    def _overlap(
        self,
        a: Site,
        b: Site,
        made: Sequence[Construct],
        later: Sequence[Construct],
        ties: list[Poly],
        between: Sequence[_Stretch],
        loop: Scope | None = None,
    ) -> Iterator[Overlap]:
        """`made` are the nested tasks around `a`, and `later` those around `b`, from the task that makes both."""
        scene, task = self.scene, made[0]
        start, end = between[0] if loop else (scene.end[task], b.position)
        if any(start <= barrier <= end for barrier in self._barriers):
            return
        for group in (each for each in a.constructs if each.kind == "taskgroup"):
            if not scene.holds(group, b.position) or (loop and start <= scene.start[group]):
                return
        within = all(self._is_awaited(inner, scene.end[inner], scene.end[self._parent(inner)]) for inner in made[1:])
        if within and (self._is_awaited(task, start, end) or self._is_followed(task, later, start, end, loop)):
            return
        entry = scene.entry(task)
        shown = loop.index if loop and isinstance(loop.node, t.Loop) else None
        yield Overlap(a, b, task, Question(tuple(ties), When(entry.loops, entry.conditions), shown))

    def _parent(self, task: Construct) -> Construct:
        return self._parents[task] or task

    def _beside(self, task: Construct, statements: Sequence[t.Stmt], start: int, end: int) -> list[t.Stmt]:
        siblings = (each for each in statements if self._parents[each] is self._parents[task])
        return [each for each in siblings if start <= self.scene.start[each] <= end]

    def _is_awaited(self, task: Construct, start: int, end: int) -> bool:
        """Whether its parent waits for it in this stretch. That is not to wait for its children."""
        parent = self._parents[task]
        included = parent is not None and parent.directive.number("final") not in (None, 0)
        waits = self._beside(task, [*self._waits, *self._calls], start, end)
        return included or task.directive.never("task") or bool(waits)

    def _is_followed(
        self, task: Construct, later: Sequence[Construct], start: int, end: int, loop: Scope | None
    ) -> bool:
        """Whether `depend` clauses may lead from the task to the later one, or to something that its parent awaits."""
        siblings = self._beside(task, self.scene.constructs("task", "taskwait"), start, end)
        waiting = [each for each in siblings if isinstance(each, Construct)]
        reached = [task]
        for each in waiting * (len(waiting) if loop else 1):
            if any(_may_depend(earlier, each) for earlier in reached):
                if each in later[:1] or each.kind == "taskwait" or each.directive.never("task"):
                    return True
                reached += [] if each in reached else [each]
        return False


def _may_depend(first: Construct, second: Construct) -> bool:
    """Only two plain variables of different names are sure to be different storage."""
    for x in first.directive.all("depend"):
        for y in second.directive.all("depend"):
            plain = all(part.isidentifier() for clause in (x, y) for part in clause.value.replace(",", " ").split())
            special = "depobj" in (*x.modifiers, *y.modifiers) or "omp_all_memory" in x.value + y.value
            named_twice = {item.name for item in x.items} & {item.name for item in y.items}
            if (named_twice or special or not plain) and not x.modifiers[-1:] == y.modifiers[-1:] == ["in"]:
                return True
    return False
