"""Whether a decomposition leaves the heart of a program serial, and which loop is to blame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from portwright.analysis.facts import LoopFacts
from portwright.analysis.usage import blocks_of
from portwright.ir import tree as t
from portwright.ir.walk import children, loops_in, walk
from portwright.plan import profit
from portwright.plan.mpi.model import Decomposition, Split
from portwright.plan.mpi.scene import Scene

_SHORT = 16


@dataclass(frozen=True)
class _Nest:
    """`depth` counts the loops around it, in its callers too, and the deepest inside it."""

    depth: int
    loops: tuple[t.Loop | t.While, ...]
    split: Split | None = None


def blocking_loop(scene: Scene, plan: Decomposition) -> LoopFacts | None:
    """A serial nest that is deeper than every split one, or as deep where those only set first values.

    Of its loops, this is the outermost that is not a time loop, since no program's time loop can be split.
    """
    splits = {split.statement: split for split in plan.splits if not isinstance(split.statement, t.If)}
    nests = list(_nests(scene, splits, plan.main, plan.main.body, (), ()))
    serial = max((nest for nest in nests if nest.split is None), key=lambda nest: nest.depth, default=None)
    depths = (nest.depth + _computes(scene, nest.split) for nest in nests if nest.split)
    if serial is None or max(depths, default=0) > serial.depth:
        return None
    facts = [scene.analysis.facts(loop) for loop in serial.loops]
    return next((one for one in facts if _moves_through_arrays(scene, one)), facts[-1])


def _computes(scene: Scene, split: Split) -> bool:
    trace = scene.region(split.function, split.statement).trace
    reads = any(not access.write and access.place.level for access in trace.accesses)
    return reads or bool(split.facts and split.facts.reductions) or bool(scene.callees(split.statement))


def _moves_through_arrays(scene: Scene, facts: LoopFacts) -> bool:
    trace = scene.region(facts.function, facts.loop).trace
    scope = trace.scopes.get(facts.loop)
    subscripts = (
        sub for access in trace.accesses if access.write for sub in access.place.subscripts if sub is not None
    )
    return scope is not None and any(scope.index in sub.parts() for sub in subscripts)


def _is_long(scene: Scene, loop: t.Loop | t.While) -> bool:
    trips = scene.analysis.facts(loop).trips
    return not (trips and profit.is_literal(trips) and (profit.estimate(trips) or 0) < _SHORT)


def _nests(
    scene: Scene,
    splits: dict[t.Stmt, Split],
    function: t.Function,
    statements: Sequence[t.Stmt],
    around: tuple[t.Loop | t.While, ...],
    callers: tuple[t.Function, ...],
) -> Iterator[_Nest]:
    for statement in statements:
        if split := splits.get(statement):
            accesses = scene.region(function, statement).trace.accesses
            ranks = (len(one.section.subscripts) for one in split.operands)
            yield _Nest(len(around) + max([1, *ranks, *(len(access.when.loops) for access in accesses)]), around, split)
            continue
        inner = around
        if isinstance(statement, t.Loop | t.While) and _is_long(scene, statement):
            inner = (*around, statement)
            if _is_serial_work(scene, function, statement, splits):
                yield _Nest(len(inner), inner)
        calls = walk(*(child for child in children(statement) if isinstance(child, t.Expr)))
        for callee in {scene.functions.get(call.key) for call in calls if isinstance(call, t.Call)}:
            if callee and not callee.library and callee not in callers and len(callers) < 8:
                yield from _nests(scene, splits, callee, callee.body, inner, (*callers, callee))
        for block in blocks_of(statement):
            yield from _nests(scene, splits, function, block, inner, callers)


def _is_serial_work(scene: Scene, function: t.Function, loop: t.Loop | t.While, splits: dict[t.Stmt, Split]) -> bool:
    """An innermost loop that holds nothing split, and does no input or output."""
    homes = {split.function for split in splits.values()}
    if any(_is_long(scene, inner) for inner in loops_in(*loop.body)) or scene.callees(loop) & homes:
        return False
    if any(node in splits for node in walk(loop)):
        return False
    return not any(obstacle.code == "input-output" for obstacle in scene.region(function, loop).trace.obstacles)
