"""Seeded random loop nests: whatever is offered must agree with the original."""

import random

import pytest

from support.nests import c_kernel, check_against_original, fortran_kernel


class Generator:
    """Indices stay within 1..66 and subscripts within 1..69; values stay positive, so sums do not cancel."""

    def __init__(self, seed, fortran):
        self.random, self.fortran = random.Random(seed), fortran

    def element(self, indices):
        pick = self.random.choice
        pair = self.random.sample(indices, 2) if len(indices) > 1 and pick([1, 1, 1, 0]) else [pick(indices), "2"]
        self.random.shuffle(pair)
        row, column = (f"{index} + {pick([0, 1, 1, 1, 1, 2])}" for index in pair)
        array = pick("abcc")
        return f"{array}({row}, {column})" if self.fortran else f"{array}[{row}][{column}]"

    def statement(self, indices):
        target, x, y = (self.element(indices) for _ in range(3))
        branch = f"if ({x} > 0.005) {target} = {y} / 2"
        forms = [
            [f"{target} = ({x} + {y}) / 2"],
            [f"{target} = {target} + {x} / 999"],
            [f"{target} = {target} + {x} / 999"],
            [f"{target} = {x} / 2 + {self.random.choice(indices)}"],
            [f"w = {x} + 1", f"{target} = {y} / w"],
            [branch],
            self.summed(indices, target),
            [f"w = w + {x} / 999"],
        ]
        lines = self.random.choice(forms)
        return lines if self.fortran else [line if line[-1] in "{}" else f"{line};" for line in lines]

    def summed(self, indices, target):
        last = self.random.choice(["m", *indices])
        term = f"w = w + {self.element([*indices[-1:], 't'])}"
        store = f"{self.element([*indices[-1:], 't'])} = w / 99"
        body = self.random.choice([[term], [term], [store, term], [term, store]])
        loop = [f"do t = 1, {last}", *body, "end do"]
        if not self.fortran:
            loop = [f"for (t = 1; t <= {last}; t++) {{", *body, "}"]
        return ["w = 0", *loop, f"{target} = w / 99"]

    def loop(self, outer):
        pick = self.random.choice
        index = pick([name for name in "ijk" if name not in outer])
        first, last = pick([("1", "n"), ("1", "n"), ("2", "m"), *(r for o in outer for r in (("1", o), (o, "n")))])
        step = pick([1, 1, 1, 1, 1, -1, 2, -3])
        if step < 0:
            first, last = last, first
        indices, body = [*outer, index], []
        for _ in range(pick([1, 1, 2])):
            deeper = self.random.random() < (0.9, 0.5, 0)[len(outer)]
            body += self.loop(indices) if deeper else self.statement(indices)
        if self.fortran:
            return [f"do {index} = {first}, {last}, {step}", *body, "end do"]
        test = f"{index} {'<=' if step > 0 else '>='} {last}"
        return [f"for ({index} = {first}; {test}; {index} += {step}) {{", *body, "}"]

    def source(self):
        lines = "\n".join(line for _ in range(self.random.choice([1, 2])) for line in self.loop([]))
        if self.fortran:
            return fortran_kernel(f"double precision :: w\nw = 1\n{lines}\n")
        return c_kernel(f"\nint i, j, k, t;\ndouble w = 1;\n{lines}\n")


@pytest.mark.parametrize(("name", "seeds"), [("t.c", range(8)), ("t.f90", range(8, 14))])
def test_random_nests(tmp_path, name, seeds):
    sources = [Generator(seed, name != "t.c").source() for seed in seeds]
    offered = [check_against_original(tmp_path, source, name, expected=False) for source in sources]
    assert sum(map(bool, offered)) >= len(sources) // 2
