"""Tile loops around a band: with one of them on threads, or as a wavefront when none is parallel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from portwright.plan import strides
from portwright.plan.points import Free, Group, heaviest
from portwright.plan.schedule import Axis, Nest, Schedule


@dataclass(frozen=True, slots=True)
class TileSizes:
    """`long` is for the loop that walks consecutive elements, `shared` for that loop when threads divide it."""

    short: int = 32
    long: int = 512
    shared: int = 128


def tile_loops(band: Sequence[Axis], group: Group, free: Free, sizes: TileSizes, threaded: int) -> list[Nest]:
    """for i: for j: S   ->   for i_tile: for j_tile: <the points of one tile>

    Threads will divide the first `threaded` axes. Deep bands get smaller tiles, so that a tile stays in cache.
    """
    short = sizes.short if len(band) <= 3 else max(4, sizes.short // 4)
    tiles = []
    for place, axis in enumerate(band):
        size = short
        if any(
            free[s] and free[s][-1] in axis.rows[s].indices and strides.is_consecutive(s, free[s][-1])
            for s in heaviest(group, free)
            if not s.inner_depth and (threaded == 1 or len(free[s]) <= len(band))
        ):
            size = sizes.shared if place < threaded and len(band) > 2 else sizes.long
        elif any(
            free[s] and free[s][-1] in axis.rows[s].indices and strides.suits_strips(s, free[s][-1]) for s in group
        ):
            size = sizes.shared
        tiles.append(Nest(axis, tile=size))
    return tiles


def wavefront(tiles: Sequence[Nest]) -> list[Nest]:
    """for t_tile: for i_tile:   ->   for wave = t_tile + i_tile: parallel for t_tile:"""
    first, second, *others = tiles
    return [replace(first, across=(second.axis, second.tile), threads=True, uneven=True), *others]


def wrap(loops: Sequence[Nest], body: Schedule) -> Schedule:
    for loop in reversed(loops):
        body = (replace(loop, body=body),)
    return body
