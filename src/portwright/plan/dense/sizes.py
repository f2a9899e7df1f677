"""The sizes from which a blocked plan's tuning starts, from the machine's caches and registers."""

from dataclasses import dataclass

from portwright.ir import tree as t
from portwright.plan.dense.blocks import Blocked, Kernel, Lanes, Pivots, Split, Tiles, steps_in
from portwright.run.machine import Machine

_SIDES = (48, 96, 144, 192, 288, 384, 576)
_DEPTHS = (32, 48, 64, 96, 128, 192, 256, 384)


@dataclass(frozen=True, slots=True)
class Size:
    value: int
    choices: tuple[int, ...]

    @staticmethod
    def near(wish: float, choices: tuple[int, ...]) -> "Size":
        return Size(min(choices, key=lambda choice: abs(choice - wish)), choices)

    @staticmethod
    def fixed(value: int) -> "Size":
        return Size(value, (value,))


def first_sizes(plan: Blocked, machine: Machine) -> dict[str, Size]:
    """A tile's sums take most of the second cache, and the operands of one block of registers most of the first."""
    steps = list(steps_in(plan.steps))
    first = next(step for step in steps if isinstance(step, Kernel | Pivots | Lanes))
    element = first.contraction.formula.target.type
    assert isinstance(element, t.Scalar)
    lanes = machine.vector_bytes * 8 // element.bits
    # Smaller tiles leave less to the slow code beside the kernel, and make wider waves.
    waves = any(isinstance(step, Tiles) and step.waves for step in steps)
    share = 0.25 if waves or any(isinstance(step, Split) for step in steps) else 0.6
    rows = columns = (share * machine.second_cache * 8 / element.bits) ** 0.5
    depth = machine.first_cache / (4 * machine.vector_bytes)
    if isinstance(first, Pivots):
        rows, depth = 96, 64
    elif isinstance(first, Lanes):
        rows, columns = (48, 48) if waves else (16, 576)
    # The block, one row of vectors of an operand and one value of the other must all fit in registers.
    block_rows, block_vectors = (8, 3) if machine.vector_registers >= 32 else (6, 2)
    return {
        "tile_rows": Size.near(rows, (16, *_SIDES) if isinstance(first, Lanes) else _SIDES),
        "tile_columns": Size.near(columns, _SIDES),
        "tile_depth": Size.near(depth, _DEPTHS),
        "tile_inner": Size.near(min(32, 3 * lanes), (16, 24, 32, 48)),
        "tile_lanes": Size.near(6 * lanes, (8, 16, 24, 48, 96)),
        "block_rows": Size.fixed(block_rows),
        "block_columns": Size.fixed(block_vectors * lanes),
        "block_lanes": Size.fixed(lanes),
    }
