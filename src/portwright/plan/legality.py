"""The one legality check. It reads a finished schedule and knows nothing of how that was found."""

from collections import Counter

import islpy as isl

from portwright.analysis.scop import Scop, Statement
from portwright.plan.dependences import Dependence, Dependences
from portwright.plan.schedule import Axis, Nest, Row, Schedule, statements_in


def violation(scop: Scop, dependences: Dependences, schedule: Schedule) -> str | None:
    """Why running `schedule` as marked could change the result, or None when it cannot."""
    if Counter(statements_in(schedule)) != Counter(scop.statements):
        return "a statement is missing or repeated"
    return _in_sequence(schedule, dependences, ())


def _in_sequence(nodes: Schedule, dependences: Dependences, fixed: tuple[Axis, ...]) -> str | None:
    """`dependences` are those within one iteration along each `fixed` axis; the others are already in order."""
    place = {statement: k for k, node in enumerate(nodes) for statement in statements_in([node])}
    for edge in dependences:
        if place[edge.source] > place[edge.sink]:
            return f"{edge.sink.name} runs before {edge.source.name}, on which it depends"
    for node in nodes:
        own = dependences.among(set(statements_in([node])))
        if isinstance(node, Nest):
            if problem := _in_loop(node, own, fixed):
                return problem
        elif own.edges:
            return f"instances of {node.name} that depend on each other are left unordered"
    return None


def _in_loop(loop: Nest, dependences: Dependences, fixed: tuple[Axis, ...]) -> str | None:
    names = ", ".join(statement.name for statement in statements_in([loop]))
    if not all(dependences.allow(axis) for axis in loop.axes):
        return f"a loop over {names} reverses a dependence"
    if (loop.across and not loop.tile) or (loop.tile and (loop.simd or loop.reduces or loop.jam or loop.strip)):
        return f"a loop over {names} has marks that do not go together"
    # With nothing running backwards along either axis, a dependence leads to the same tile or a later wave.
    if (loop.threads or loop.simd or loop.strip) and not loop.across and not dependences.stay_inside(loop.axis):
        return f"a parallel loop over {names} carries a dependence"
    if loop.reduces and not _accumulates(loop.axis, loop.body, dependences, fixed):
        return f"a loop over {names} is not a reduction"
    if loop.jam and not _can_jam(loop, dependences, fixed):
        return f"a loop over {names} cannot move inside the next"
    if loop.strip and not _keeps_in_step(loop, fixed):
        return f"the iterations of a loop over {names} cannot keep in step"
    # Any two instances may share a tile, so a tile loop settles nothing for the loops inside it.
    if loop.tile:
        return _in_sequence(loop.body, dependences, fixed)
    return _in_sequence(loop.body, dependences.inside(loop.axis), (*fixed, loop.axis))


def _keeps_in_step(loop: Nest, fixed: tuple[Axis, ...]) -> bool:
    """The loops inside the statement have the same bounds in every iteration."""
    match loop.body:
        case (Statement() as statement,) if statement.phases:
            together = _together(statement, fixed)
            return all(together.stay_inside(Axis({statement: Row.along(statement, k)})) for k in statement.bounding)
    return False


def _together(statement: Statement, fixed: tuple[Axis, ...]) -> Dependences:
    """Every pair of instances within one iteration along each `fixed` axis."""
    every_pair = isl.Map.from_domain_and_range(statement.domain, statement.domain)
    pairs = Dependences((Dependence(statement, statement, every_pair),))
    for axis in fixed:
        pairs = pairs.inside(axis)
    return pairs


def _can_jam(loop: Nest, dependences: Dependences, fixed: tuple[Axis, ...]) -> bool:
    """No dependence crosses lanes, even between iterations of `loop`, so each lane may run ahead."""
    match loop.body:
        case (Nest(simd=True, axis=lanes, body=body),):
            return dependences.stay_inside(lanes) and _accumulates(loop.axis, body, dependences, (*fixed, lanes))
    return False


def _accumulates(axis: Axis, body: Schedule, dependences: Dependences, fixed: tuple[Axis, ...]) -> bool:
    """Every iteration updates one and the same cell and nothing else looks at it, so a local can stand for it."""
    match body:
        case (Statement() as statement,) if statement.update is not None:
            cells = [access.cells for access in statement.accesses if access.accumulates and access.writes]
            if len(cells) != 1 or not cells[0].is_single_valued():
                return False
            same_cell = cells[0].apply_range(cells[0].reverse())
            one_cell = all(edge.pairs.is_subset(same_cell) for edge in _together(statement, fixed))
            return one_cell and dependences.without_updates().stay_inside(axis)
    return False
