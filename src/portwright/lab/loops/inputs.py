"""The arguments that kernels are called with. All their arrays lie in one pool, so overlap is equality of addresses."""

from dataclasses import dataclass, replace

from portwright.lab.loops.kernel import EXTENTS, GRIDS, LARGEST_3D, REACH, SHORT, TARGETS, VECTORS, Style

_ROOM = EXTENTS[2] ** 2 + 3 * EXTENTS[2]
_APART = {
    **{name: REACH + 10 + number * (2 * REACH + 20) for number, name in enumerate(VECTORS)},
    **{name: 15_000 + number * _ROOM for number, name in enumerate(GRIDS)},
    "out": 15_000 + 3 * _ROOM,
}
POOL = _APART["out"] + SHORT


@dataclass(frozen=True, slots=True)
class Input:
    """`moved` lays an array over another, at a distance in elements. Row r of a `T **` is row r % `rows`."""

    n: int
    m: int
    p: int
    steps: int
    moved: tuple[tuple[str, str, int], ...] = ()
    rows: int = EXTENTS[2]

    @property
    def apart(self) -> bool:
        return not self.moved and self.rows == EXTENTS[2]

    @property
    def starts(self) -> dict[str, int]:
        """Where each array begins; for a vector, where its element 0 is."""
        return _APART | {name: _APART[onto] + distance for name, onto, distance in self.moved}

    @property
    def targets(self) -> list[int]:
        """The index array x."""
        return [(cell * cell // 2 + cell * self.m + self.n) % TARGETS for cell in range(SHORT)]


_SMALL = (
    Input(0, 3, 1, 1),
    Input(1, 1, 0, 2),
    Input(3, 0, 2, 0),
    Input(5, 4, 0, 3),
    Input(6, 6, -1, 2),
    Input(4, 8, 3, 2),
    Input(11, 9, 1, 2),
)
_IN_C = (
    Input(5, 5, 1, 2, (("b", "a", 0), ("h", "g", 0))),
    Input(6, 5, 0, 2, (("b", "a", 1), ("c", "a", -3), ("h", "g", 1), ("u", "g", 2 * EXTENTS[2]))),
    Input(5, 6, 2, 2, (("c", "b", 4), ("u", "h", 0), ("out", "a", 2))),
    Input(5, 5, 0, 2, (("a", "g", EXTENTS[2] + 1),), rows=3),
)
_IN_FORTRAN = (Input(5, 5, 1, 2, (("b", "a", 0),)), Input(6, 5, 0, 2, (("b", "a", 1),)))
MEDIUM = Input(19, 17, 2, 3)
LARGE = (Input(45, 38, 1, 7), Input(33, 45, -2, 4), Input(32, 32, 9, 5))


def small_inputs(style: Style) -> tuple[Input, ...]:
    """Few enough iterations to enumerate every access."""
    return _SMALL + ((_IN_FORTRAN if style.fortran else _IN_C) if style.overlaps else ())


def fitted(given: Input, style: Style) -> Input:
    if style.rank < 3:
        return given
    n, m = (size if size <= LARGEST_3D else LARGEST_3D - size % 4 for size in (given.n, given.m))
    return replace(given, n=n, m=m)


def first_value(cell: int, style: Style) -> float:
    """What the pool holds at the start: positive, so that sums do not cancel. driver.c has the same formula."""
    whole = (cell * cell // 7 + cell * 37) % 97 + 1
    return whole if style.element == "long" else whole / 97
