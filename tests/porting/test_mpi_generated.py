"""Random sequences of stencils, edges, swaps and serial code, which must print the same on any number of ranks."""

import os
import random

import pytest

from support.ranks import build, compile_layer, decompose, run

SEEDS = range(*map(int, os.environ.get("MPI_SEEDS", "0:3").split(":")))
STATEMENTS = 24
MARGIN = 3


class Generator:
    """Arrays are n by m from 0, and hold small whole numbers. The layouts are C rows, flat C and Fortran."""

    def __init__(self, seed):
        self.random, self.layout = random.Random(seed), ("rows", "flat", "fortran")[seed % 3]
        self.fortran = self.layout == "fortran"

    def at(self, name, row, column):
        forms = {"rows": "{0}[{1}][{2}]", "flat": "{0}[({1}) * m + ({2})]", "fortran": "{0}({2}, {1})"}
        return forms[self.layout].format(name, row, column)

    def mod(self, value, period):
        return f"mod({value}, {period})" if self.fortran else f"({value}) % {period}"

    def loop(self, index, first, last, body, step=1):
        if self.fortran:
            return f"do {index} = {first}, {last}, {step}\n{body}\nend do"
        test = f"{index} {'<=' if step > 0 else '>='} {last}"
        return f"for (int {index} = {first}; {test}; {index} += {step}) {{\n{body}\n}}"

    def assign(self, target, value):
        return f"{target} = {self.mod(value, 101)}{';' * (not self.fortran)}"

    def near(self, index, size, below, above):
        shift = self.random.randint(-below, above)
        far = self.random.randint(-2, 2)
        wrapped = self.mod(f"{index} + {size} + ({far})", size)
        return self.random.choice([f"{index} + ({shift})"] * 6 + [wrapped] * 2 + [f"{size} - 1 - {index}", "1"])

    def stencil(self):
        target, *sources = self.random.sample("abc", 3)
        up, down, left, right = (self.random.randint(0, MARGIN) for _ in range(4))
        terms = [
            self.at(self.random.choice(sources), self.near("i", "n", up, down), self.near("j", "m", left, right))
            for _ in range(self.random.randint(1, 3))
        ]
        body = self.assign(self.at(target, "i", "j"), " + ".join([*terms, self.at(target, "i", "j")]))
        if self.random.random() < 0.3:
            body = f"if ({self.at(sources[0], 'i', 'j')} > 40) {body}"
        if self.random.random() < 0.3:
            body += f"\ntotal = total + {self.at(target, 'i', 'j')}{';' * (not self.fortran)}"
        step = self.random.choice([1, 1, 1, 2, -1])
        rows, columns = ("i", *(up, f"n - 1 - {down}")[:: 1 if step > 0 else -1]), ("j", left, f"m - 1 - {right}")
        if self.random.random() < 0.2:
            return self.loop(*columns, self.loop(*rows, body, step))
        return self.loop(*rows, self.loop(*columns, body), step)

    def edge(self):
        name, (row, other) = self.random.choice("abc"), self.random.choice([("0", "n - 2"), ("n - 1", "1"), ("0", "1")])
        return self.loop("j", 0, "m - 1", self.assign(self.at(name, row, "j"), self.at(name, other, "j") + " + j"))

    def serial(self):
        name, other = self.random.sample("abc", 2)
        row = self.random.choice(["0", "n / 2", "n - 1"])
        if self.random.random() < 0.6:
            return self.assign(self.at(name, row, "1"), f"{self.at(other, 'n / 3', '2')} + total")
        return self.loop("i", 1, "n - 1", self.assign(self.at(name, "i", "0"), self.at(name, "i - 1", "0") + " + 1"))

    def swap(self):
        one, other = self.random.sample("abc", 2)
        if self.fortran:
            return "\n".join(f"call move_alloc({a}, {b})" for a, b in ((one, "d"), (other, one), ("d", other)))
        return f"d = {one}; {one} = {other}; {other} = d;"

    def program(self):
        kinds = [self.stencil] * 6 + [self.edge, self.serial, self.swap]
        work = self.loop("t", 1, 2, "\n".join(self.random.choice(kinds)() for _ in range(STATEMENTS)))
        first = "\n".join(self.assign(self.at(name, "i", "j"), f"i * {k + 3} + j * j") for k, name in enumerate("abc"))
        values = ", ".join(["total", *(self.at(name, "i", "j") for name in "abc")])
        shown = f"print *, {values}" if self.fortran else f'printf("%d %d %d %d\\n", {values});'
        setting, showing = (self.loop("i", 0, "n - 1", self.loop("j", 0, "m - 1", body)) for body in (first, shown))
        if self.fortran:
            head = "integer, allocatable, dimension(:, :) :: a, b, c, d\ninteger :: n, m, i, j, t, total\nread *, n, m"
            allocation = "allocate (a(0:m - 1, 0:n - 1), b(0:m - 1, 0:n - 1), c(0:m - 1, 0:n - 1))\ntotal = 0"
            return f"program p\n{head}\n{allocation}\n{setting}\n{work}\n{showing}\nend\n"
        pointer = "(*{})[m]" if self.layout == "rows" else "*{}"
        arrays = "".join(f"int {pointer.format(name)} = malloc(n * m * sizeof(int));\n" for name in "abcd")
        head = (
            '#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\nint n, m, total = 0;\nscanf("%d %d", &n, &m);'
        )
        return f"{head}\n{arrays}{setting}\n{work}\n{showing}\nreturn 0;\n}}\n"


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_programs_agree(tmp_path, seed):
    generator = Generator(seed)
    source, port = tmp_path / ("p.f90" if generator.fortran else "p.c"), tmp_path / "port"
    source.write_text(generator.program())
    plan = decompose([source], port)
    assert len(plan.splits) > STATEMENTS / 3
    assert not any(one.why_replicated for one in plan.placements)
    original = build(tmp_path / "original", [source], "-ffree-line-length-none" * generator.fortran or "-w", mpi=False)
    flags = [compile_layer(tmp_path), *["-ffree-line-length-none"] * generator.fortran]
    build(port, [port / source.name], *flags, mpi=True)
    for sizes, ranks in (("4 9", 5), ("23 8", 3)):
        seen, counts = run(port, ranks, stdin=f"{sizes}\n")
        assert (seen, counts.fault) == (run(original, stdin=f"{sizes}\n")[0], "")
