"""One valid kernel for each seed: even seeds in C, odd seeds in Fortran."""

import random
from dataclasses import replace

from portwright.lab.loops import families
from portwright.lab.loops.irregular import irregular
from portwright.lab.loops.kernel import Assign, At, Expr, Kernel, Layout, Op, Style, loops_of
from portwright.lab.loops.writer import Writer

_WEIGHTS = {
    irregular: 7,
    families.stencil: 3,
    families.contraction: 2,
    families.triangular: 2,
    families.reduction: 4,
    families.workspace: 2,
}


def generate(seed: int) -> Kernel:
    chance = random.Random(seed)
    (family,) = chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
    style = _style(chance, fortran=seed % 2 == 1, rank=3 if family is families.stencil and chance.random() < 0.2 else 2)
    writer = Writer(chance, style, slips=chance.choice([0, 0, 0.04, 0.1]))
    body = tuple(family(writer))
    if not (style.fortran or writer.needs_sign) and chance.random() < 0.5:
        style = replace(style, index=chance.choice(("unsigned", "size_t")))
    indices = [] if style.declares_indices else sorted({loop.index for loop in loops_of(body)})
    locals_: list[Expr] = ["t", At("w", (style.origin + 1,)), *(Op("element", name) for name in ("q", *indices))]
    kept = ["s", *chance.sample(locals_, chance.choice([0, 0, 0, 1, 2]))]
    results = (Assign(At("out", (style.origin + 10 + n,)), value) for n, value in enumerate(kept))
    return Kernel(seed, family.__name__, style, (*body, *results))


def _style(chance: random.Random, *, fortran: bool, rank: int) -> Style:
    layouts: list[Layout] = ["fixed", "fixed", "adjustable", "flat", "adjustable" if fortran or rank == 3 else "rows"]
    layout = chance.choice(layouts)
    return Style(
        fortran=fortran,
        element=chance.choice(("double", "double", "double", "float", "long", "long")),
        layout=layout,
        rank=rank,
        origin=chance.choice((1, 1, 0)) if fortran else 0,
        overlaps=chance.random() < (0.1 if fortran else 0.5),
        index="long" if chance.random() < 0.2 else "int",
        declares_indices=not fortran and chance.random() < 0.6,
        storage=chance.choice(("static", "common" if fortran else "static")) if chance.random() < 0.15 else "local",
    )
