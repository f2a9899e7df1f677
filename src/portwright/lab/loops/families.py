"""The shapes of scientific loops, each with random variations."""

from collections.abc import Callable, Iterator

from portwright.lab.loops.kernel import GRIDS, VECTORS, Assign, At, Expr, Fill, If, Op, Stmt, Swap, Target, plus
from portwright.lab.loops.writer import Writer


def stencil(w: Writer) -> list[Stmt]:
    """Sweeps over one to three dimensions, mostly inside a time loop."""
    rank = 3 if w.style.rank == 3 else w.pick(1, 2, 2)
    old, new, third = w.shuffled(VECTORS if rank == 1 else GRIDS)
    loops = list(zip("ijk"[:rank], ("n", w.pick("m", "n"), "m"), strict=False))
    radius = w.pick(1, 1, 1, 2)
    periodic = w.chance(0.08)

    def cell(name: str, offset: bool = False) -> At:
        subscripts: list[Expr] = [index for index, _ in loops]
        for axis in w.shuffled(range(rank))[: w.pick(1, 1, 2) * offset]:
            moved = plus(subscripts[axis], w.pick(-radius, -1, 1, radius))
            size = loops[axis][1]
            subscripts[axis] = Op("%", plus(moved, size), size) if periodic else moved
        return w.at(name, *subscripts)

    def sweep(target: str, source: str, *, own: bool = False) -> list[Stmt]:
        def body() -> list[Stmt]:
            terms = [cell(source, True) for _ in range(w.pick(1, 2, 3))] + [cell(target if own else source)]
            if w.chance(0.15):
                return [Assign("t", w.blend(*terms)), Assign(cell(target), w.blend("t", cell(third)))]
            extra = [w.update("s", w.pick("+", "max"), w.product(cell(target)))] if w.chance(0.1) else []
            return [Assign(cell(target), w.blend(*terms)), *extra]

        return w.nest(w.shuffled(loops) if w.chance(0.15) else loops, body, radius)

    def two_levels() -> list[Stmt]:
        """One array holds both time levels, chosen by the step's parity or by a toggle."""
        w.ranges["q"], toggles = (0, 1), w.chance(0.5)
        now, then = ("q", Op("-", 1, "q")) if toggles else (Op("%", "it", 2), Op("%", plus("it", 1), 2))

        def body() -> list[Stmt]:
            terms = (w.at("g", now, *cell(old, True).subscripts) for _ in range(w.pick(2, 3)))
            return [Assign(w.at("g", then, *cell(old).subscripts), w.blend(*terms))]

        return [*w.nest(loops, body, radius), *[Assign("q", then)] * toggles]

    def step() -> list[Stmt]:
        edge: list[Stmt] = []
        if w.indices and w.chance(0.2):
            edge = w.nest(loops[1:], lambda: [Assign(w.at(old, 0, *"jk"[: rank - 1]), w.blend(Op("element", "it")))])
        pointers = ["pointers"] * 3 * (w.style.overlaps and not w.style.fortran)
        match w.pick("there and back", "there and back", "copy", "in place", "fields", "once", "levels", *pointers):
            case "pointers":
                return [*edge, *sweep(new, old), Swap(old, new)]
            case "levels" if w.indices and rank == 1:
                return two_levels()
            case "there and back":
                return edge + sweep(new, old) + sweep(old, new)
            case "copy":
                return edge + sweep(new, old) + w.nest(loops, lambda: [Assign(cell(old), cell(new))], radius)
            case "in place":
                return edge + sweep(old, old)
            case "fields":
                return edge + sweep(new, old, own=True) + sweep(old, new, own=True)
        return sweep(new, old)

    return [w.over("it", "steps", step)] if w.chance(0.7) else step()


def contraction(w: Writer) -> list[Stmt]:
    """Products of matrices and vectors: transposed, triangular, scaled, and sometimes reading their own result."""
    out, left, right = w.shuffled(GRIDS)
    left, right = w.pick(*[(left, right)] * 6, (left, left), (out, right))
    sizes: dict[str, Expr] = {"i": "n", "j": w.pick("m", "n"), "k": w.pick("m", "n", plus("p", 20))}
    if w.chance(0.25):
        x, y, z = w.shuffled(VECTORS)

        def both() -> Iterator[Stmt]:
            yield w.update(w.at(y, "i"), "+", w.product(w.at(left, *w.shuffled("ij")), w.at(x, "j")))
            if w.chance(0.4):
                yield w.update(w.at(z, "j"), "+", w.product(w.at(left, "i", "j"), w.at(x, "i")))

        return w.nest([(index, sizes[index]) for index in w.shuffled("ij")], both)

    def term() -> Expr:
        factors = w.at(left, *w.shuffled("ik")), w.at(right, *w.shuffled("kj"))
        return w.product(*factors, scaled=left == out or w.chance(0.5))

    def loop(index: str, *inside: str, body: str) -> list[Stmt]:
        def rest() -> list[Stmt]:
            return loop(*inside, body=body) if inside else bodies[body]()

        if w.indices and w.chance(0.15):
            outer = w.pick(*w.indices)
            ends = w.pick((w.style.origin, outer), (plus(outer, 1), plus(sizes[index], w.style.origin - 1)))
            return [w.loop(index, *ends, rest)]
        return [w.over(index, sizes[index], rest)]

    def start() -> list[Stmt]:
        cell = w.at(out, "i", "j")
        return [w.pick(w.zero(cell), Assign(cell, w.blend(cell)))]

    bodies: dict[str, Callable[[], list[Stmt]]] = {
        "start": start,
        "add": lambda: [w.update(w.at(out, "i", "j"), w.pick("+", "+", "-"), term())],
        "add to t": lambda: [w.update("t", "+", term())],
        "dot": lambda: [*start(), *loop("k", body="add")],
        "temporary": lambda: [w.zero("t"), *loop("k", body="add to t"), Assign(w.at(out, "i", "j"), w.blend("t"))],
        "rows": lambda: [*loop("j", body="start"), *loop("k", "j", body="add")],
    }
    match w.pick("perfect", "perfect", "dot", "temporary", "rows"):
        case "perfect":
            return (loop("i", "j", body="start") if w.chance(0.3) else []) + loop(*w.shuffled("ijk"), body="add")
        case "rows":
            return loop("i", body="rows")
        case body:
            return loop(*w.shuffled("ij"), body=body)


def triangular(w: Writer) -> list[Stmt]:
    """Factorizations, substitutions and dynamic programs."""
    g, h, _ = w.shuffled(GRIDS)
    x, y, _ = w.shuffled(VECTORS)
    low, high = w.style.origin, plus("n", w.style.origin - 1)

    def eliminate(second: str = "kj") -> list[Stmt]:
        return [w.update(w.at(g, "i", "j"), "-", w.product(w.at(g, "i", "k"), w.at(g, *second)))]

    def scale(row: str, column: str) -> Stmt:
        return Assign(w.at(g, row, column), w.blend(w.at(g, row, column), w.at(g, column, column)))

    def right_looking() -> Iterator[Stmt]:
        yield w.loop("i", plus("k", 1), high, lambda: [scale("i", "k")])
        yield w.loop("i", plus("k", 1), high, lambda: [w.loop("j", plus("k", 1), w.pick(high, "i"), eliminate)])

    def row_by_row() -> Iterator[Stmt]:
        second = w.pick("kj", "jk")

        def below() -> list[Stmt]:
            return [w.loop("k", low, plus("j", -1), lambda: eliminate(second)), scale("i", "j")]

        yield w.loop("j", low, plus("i", -1), below)
        if second == "kj":
            yield w.loop("j", "i", high, lambda: [w.loop("k", low, plus("i", -1), eliminate)])

    def substitute(first: Expr, last: Expr) -> Iterator[Stmt]:
        def subtract() -> list[Stmt]:
            return [w.update("t", "-", w.product(w.at(g, *w.shuffled("ij")), w.at(x, "j")))]

        yield Assign("t", w.at(y, "i"))
        yield w.loop("j", first, last, subtract)
        yield Assign(w.at(x, "i"), w.blend("t"))

    def path(op: str, second: Expr) -> list[Stmt]:
        through = Op("+", w.at(g, "i", "k"), w.at(g, second, "j"))
        if op == "min" and not w.whole:
            return [w.update(w.at(g, "i", "j"), "min", through)]
        return [w.update(w.at(g, "i", "j"), "max", w.blend(through.left, through.right) if w.whole else through)]

    def interval() -> Iterator[Stmt]:
        yield w.update(w.at(g, "i", "j"), "max", w.at(g, "i", plus("j", -1)))
        yield w.loop("k", plus("i", 1), plus("j", -1), lambda: path("max", plus("k", 1)))

    def alignment() -> list[Stmt]:
        above, before = w.at(g, plus("i", -1), plus("j", w.pick(0, 0, -1, 1))), w.at(g, "i", plus("j", -1))
        return [
            Assign(w.at(g, "i", "j"), w.blend(w.one_of(Op("max", above, before), above, before), w.at(h, "i", "j")))
        ]

    def mirror() -> list[Stmt]:
        return [Assign(w.at(g, "j", "i"), w.blend(w.at(w.pick(g, h), "i", "j")))]

    shapes: tuple[Callable[[], list[Stmt]], ...] = (
        lambda: [w.over("k", "n", right_looking)],
        lambda: [w.over("i", "n", row_by_row)],
        lambda: [w.over("i", "n", lambda: substitute(low, plus("i", -1)))],
        lambda: [w.loop("i", low, high, lambda: substitute(plus("i", 1), high), -1)],
        lambda: w.nest([(index, "n") for index in w.pick("kij", "kij", "ikj")], lambda: path("min", "k")),
        lambda: [w.loop("i", low, high, lambda: [w.loop("j", plus("i", 1), high, interval)], -1)],
        lambda: w.nest([("i", "n"), ("j", "m")], alignment, 1),
        lambda: [w.over("i", "n", lambda: [w.loop("j", w.one_of("i", low), high, mirror)])],
    )

    return w.pick(*shapes)()


def reduction(w: Writer) -> list[Stmt]:
    """Sums and extremes into scalars, elements, rows and histograms; some are spoiled by a use inside the loop."""
    loops = [("i", "n"), ("j", "m")][: w.pick(1, 2, 2)]
    x, y, z = w.shuffled(VECTORS)

    def one() -> Iterator[Stmt]:
        inner = w.indices[-1]
        source = w.at(w.pick(*GRIDS), "i", inner) if w.chance(0.6) else w.at(x, inner)
        bins = w.at(w.pick(y, "w"), w.one_of(w.at("x", inner), Op("%", inner, 3), inner, "i"))
        targets: list[Target] = ["s", "s", "t", w.at("out", 3), w.at(y, w.one_of(0, "n", "p")), bins, bins]
        target = w.pick(*targets)
        statement: Stmt = w.update(target, w.pick("+", "+", "+", "-", "min", "max"), w.product(source))
        if not w.whole and w.chance(0.08):
            statement = w.update(target, "*", Op("+", 1.0, w.product("alpha", source)))
        yield If(w.condition(source), (statement,)) if w.chance(0.25) else statement
        if w.chance(0.12):
            yield Assign(w.at(z, inner), w.blend(target))

    return w.nest(loops, lambda: [statement for _ in range(w.pick(1, 1, 2)) for statement in one()])


def workspace(w: Writer) -> list[Stmt]:
    """Scratch arrays and counters that each iteration sets up, wholly or in part."""
    g, h, _ = w.shuffled(GRIDS)
    work, flat = w.pick("w", "w", "a"), w.pick("b", "c")

    def scratch() -> Iterator[Stmt]:
        def store() -> list[Stmt]:
            statement = Assign(w.at(work, "j"), w.blend(w.at(g, "i", "j")))
            return [If(w.condition(w.at(g, "i", "j")), (statement,)) if w.chance(0.1) else statement]

        def use() -> list[Stmt]:
            return [Assign(w.at(h, "i", "j"), w.blend(w.at(work, "j"), w.at(work, plus("j", w.pick(0, 0, -1, 1)))))]

        size = w.one_of("m", "m", 5)
        filled = Fill(At(work, (w.style.origin,)), size, w.blend(w.at(g, "i", 1)))
        yield filled if w.chance(0.25) else w.over("j", size, store)
        yield w.over("j", w.one_of(size, size, size, "n"), use, w.pick(0, 1, 1))

    def counted() -> Iterator[Stmt]:
        yield Assign("r", Op("*", "i", w.pick("m", "m", "n")))
        yield w.over("j", "m", lambda: [Assign(w.at(flat, "r"), w.at(g, "i", "j")), w.update("r", "+", 1)])

    return [w.over("i", "n", w.pick(scratch, scratch, counted))]
