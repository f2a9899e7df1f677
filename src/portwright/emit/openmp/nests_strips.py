"""Runs the instances of a statement that holds loops side by side, a strip of them at a time."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from portwright.analysis.scop import Phase, Statement
from portwright.emit.openmp.nests_bounds import Name, Sum
from portwright.emit.openmp.nests_tree import Buffers, Carry, Code, For, Original, Run, Variable
from portwright.ir import tree as t


def in_strips(
    loop: For, index: Name, statement: Statement, width: tuple[Name, int], name: Callable[[t.Var | str], Variable]
) -> For:
    """for j: { s = 0; for k: s += x[k][j]; y[j] = s }   ->

    for j_strip: { simd for j: s[j] = 0;  for k: simd for j: s[j] += x[k][j];  simd for j: y[j] = s[j] }

    The statements keep their text: each copies its temporaries out of a buffer and back. `name` gives the
    variable for one of the user's, or a new one for a wish.
    """
    strip = name(f"{index.text}_strip")
    start = Sum.of(Name(strip.name, wide=True))
    last = Sum.apply("min", loop.last, start + Sum.of(width[0]) + -1)
    kept = list(dict.fromkeys(var for phase in statement.phases for var in phase.stores))
    # Temporaries of one name may differ in type from one statement to the next.
    buffers = {var: replace(name(var), name=name(f"{var.name}_{statement.name.lower()}").name) for var in kept}

    def code(phase: Phase) -> Code:
        loads, stores = (tuple((name(var), buffers[var].name) for var in side) for side in (phase.loads, phase.stores))
        carry = Carry(loads, stores, Sum.of(index) + start * -1, (Run(phase.statement),))
        return For(loop.index, start, last, 1, (carry,), simd=True)

    steps: list[Code] = []
    for inner, phases in groupby(statement.phases, lambda phase: phase.loop):
        lanes = tuple(map(code, phases))
        steps += [Original(inner, name(inner.index), lanes)] if inner else lanes
    held = tuple(replace(buffer, existing=False) for buffer in buffers.values())
    body = Buffers(held, width[0].text, tuple(steps))
    return For(strip, loop.first, loop.last, width[1], (body,), width[0].text)
