"""What the host reads to work out a section's bounds, and whether those still mean the same after some code."""

from collections.abc import Iterable, Iterator

from portwright.analysis.region import RegionAnalysis
from portwright.analysis.summaries import is_unknown
from portwright.analysis.trace import DESCRIPTOR, Access, Anywhere, Field, Place, Through
from portwright.ir import tree as t
from portwright.ir.walk import children, walk
from portwright.plan.device.blocks import block_of, leads_to, place_of
from portwright.plan.device.model import Block, Section

_SIZES = ("size", "lbound", "ubound", "is_contiguous", "sizeof")


def _loads(expr: t.Expr, *, whole: bool = True) -> Iterator[tuple[Place, t.Type]]:
    """A vector's size goes with its elements, so asking for it reads nothing."""
    if isinstance(expr, t.Intrinsic) and expr.name in _SIZES:
        return
    if isinstance(expr, t.Call | t.Opaque):
        yield from ((Place(node.var, (Anywhere(),)), t.VOID) for node in walk(expr) if isinstance(node, t.Ref))
        return
    if whole and (place := place_of(expr)):
        yield place, expr.type
    base = expr.base if isinstance(expr, t.Index | t.Member) and not isinstance(expr.base.type, t.Pointer) else None
    for child in children(expr):
        if isinstance(child, t.Expr):
            yield from _loads(child, whole=child is not base)


def blocks_read(program: t.Program, expressions: Iterable[t.Expr]) -> list[Block]:
    places = (place for expr in expressions for place, _ in _loads(expr) if place.steps)
    return list(dict.fromkeys(block_of(program, place) for place in places))


def _changes(written: Place, read: Place) -> bool:
    if written.root != read.root:
        return False
    for one, other in zip(written.steps, read.steps, strict=False):
        if isinstance(one, Anywhere) or isinstance(other, Anywhere):
            return True
        if DESCRIPTOR not in (one, other) and isinstance(one, Field) and isinstance(other, Field) and one != other:
            return False
    return not any(isinstance(step, Through) for step in written.steps[len(read.steps) :])


def _is_overwritten(region: RegionAnalysis, read: Place, type_: t.Type, access: Access, block: Block) -> bool:
    if _changes(access.place, read):
        return not leads_to(access.place, block)
    # Arrays that may be one are tested for that, or move together. A variable behind a pointer is neither.
    reachable = not read.steps and read.root in region.aliases.points_to.address_taken and access.place.base_length
    aliases, function = region.aliases, region.function
    return bool(reachable) and aliases.places_may_alias(access.place, access.type, read, type_, function, region.usage)


def stays_valid(region: RegionAnalysis, section: Section) -> bool:
    """Whether its bounds mean the same after the region as before."""
    reads = dict.fromkeys(load for expr in section.expressions for load in _loads(expr))
    writes = {(access.place.shape, access.type): access for access in region.trace.accesses if access.write}
    if any(_is_overwritten(region, *read, access, section.block) for read in reads for access in writes.values()):
        return False
    if region.program.closed or not any(map(is_unknown, region.trace.obstacles)):
        return True
    return not any(read.base_length or read.root.storage is t.Storage.STATIC for read, _ in reads)
