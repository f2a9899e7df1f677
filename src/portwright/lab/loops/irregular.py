"""Nests of no known shape: odd bounds and steps, flattened and indirect subscripts, branches, jumps and calls."""

from portwright.lab.loops.kernel import GRIDS, Assign, At, Expr, Fill, If, Jump, Op, Stmt, plus
from portwright.lab.loops.writer import Writer


def irregular(w: Writer) -> list[Stmt]:
    nests = _Nests(w)
    return [nests.loop() for _ in range(w.pick(1, 1, 1, 2))]


class _Nests:
    def __init__(self, writer: Writer) -> None:
        self.w = writer
        self.usual: dict[tuple[str, int], tuple[Expr, ...]] = {}

    def loop(self) -> Stmt:
        w, outer = self.w, self.w.indices
        first = w.one_of(0, 0, 0, 1, *outer, *(plus(index, 1) for index in outer))
        lasts: list[Expr] = ["n", plus("n", -1), "m", plus("m", -1), Op("/", "n", 2), 4, Op("min", "n", "m"), *outer]
        last = w.pick(*lasts)
        if outer and w.chance(0.12):
            last = w.one_of(w.at("x", outer[-1]), "q")

        def body() -> list[Stmt]:
            return [self.statement() for _ in range(w.pick(1, 1, 1, 2, 2, 3))]

        return w.loop("ijk"[len(outer)], first, last, body, w.pick(*[1] * 9, 2, 2, -1, -1, -3, plus("steps", 1)))

    def statement(self) -> Stmt:
        w, indices = self.w, self.w.indices
        roll = w.random.random()
        if roll < 0.3 and len(indices) < 3:
            return self.loop()
        if 0.3 <= roll < 0.38:
            inner = w.pick(Jump("continue"), Jump("break")) if w.chance(0.3) else self.statement()
            otherwise = (self.statement(),) if w.chance(0.2) else ()
            if isinstance(inner, Assign) and w.chance(0.3):
                otherwise = (Assign(inner.target, inner.value if inner.target in ("q", "r") else self.value()),)
            return If(w.condition(self.element()), (inner,), otherwise)
        if 0.38 <= roll < 0.48:
            return Assign("t", self.value(), by_call=w.chance(0.25))
        if 0.48 <= roll < 0.52:
            row = Op("*", Op("min", "i", "n"), "m")
            return w.pick(Assign("q", Op("min", indices[-1], "n")), Assign("q", 1), Assign("r", row), Assign("r", row))
        if 0.52 <= roll < 0.58:
            return w.update("s", w.pick("+", "min"), w.product(self.element()))
        if 0.58 <= roll < 0.62:
            origin = w.style.origin
            rows = w.at("g", "i", 1).subscripts[0], origin + 1
            start = w.pick(At("w", (origin,)), At("a", (Op("*", Op("min", "i", "n"), "m"),)), At("g", rows))
            return Fill(start, w.pick("m", "n", plus("m", 1)), self.value())
        target = self.element()
        return w.update(target, "+", w.product(self.element())) if w.chance(0.3) else Assign(target, self.value())

    def value(self) -> Expr:
        w = self.w
        last = w.one_of(Op("element", w.pick(*w.indices)), Op("element", 3), Op("element", 3), "t")
        return w.blend(*(self.element() for _ in range(w.pick(1, 1, 2))), last)

    def element(self) -> At:
        """Mostly with the subscripts that this array had before, so that many loops are independent."""
        name = self.w.pick("a", "a", "b", "b", "g", "g", "h", "w")
        key = name, len(self.w.indices)
        if key not in self.usual or self.w.chance(0.2):
            self.usual[key] = self.subscripts(name)
        return self.w.at(name, *(self.w.at("x", s.name) if isinstance(s, At) else s for s in self.usual[key]))

    def subscripts(self, name: str) -> tuple[Expr, ...]:
        """An `At` stands for x at the index that it names."""
        w, first, last = self.w, self.w.indices[0], self.w.indices[-1]
        short: list[Expr] = [last, last, plus(last, 1), Op("+", first, last), 1, At(last, ()), Op("-", 50, last)]
        if name == "w":
            return (w.pick(last, last, plus(last, 1), 0, 1, At(last, ())),)
        if name in GRIDS:
            return w.pick(first, first, plus(first, 1), last, "q"), w.pick(*short)
        row: Expr = w.pick("m", "m", plus("m", 1), "n", "p", 12)
        flat = [
            Op("+", Op("*", first, row), last),
            plus(Op("+", Op("*", plus(first, 1), row), last), -1),
            Op("+", Op("*", last, row), first),
        ]
        odd = Op("+", first, "p"), plus(Op("*", 2, first), 1), Op("-", "n", first), Op("/", first, 2)
        return (w.pick(*flat, *flat, first, first, *odd, Op("+", "r", last), *short),)
