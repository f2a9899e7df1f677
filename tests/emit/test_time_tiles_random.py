"""Seeded random time loops: whatever time tiles are offered must agree with the original."""

import os
import random

from support.nests import c_kernel, check_against_original


def sweep(pick):
    target, *others = pick.sample("uvw", 3)

    def read(row):
        return f"{pick.choice(others)}[{row} + {pick.randint(-2, 2)}][j + {pick.randint(-2, 2)}]"

    def loop(index, size):
        first, last = pick.choice([2, 3]), f"{size} + {pick.randint(-1, 1)}"
        step = pick.choice([1, 1, 1, 1, -1, 2, -3])
        if step < 0:
            return f"for (int {index} = {last}; {index} >= {first}; {index} += {step})"
        return f"for (int {index} = {first}; {index} <= {last}; {index} += {step})"

    row = pick.choice(["i", "i", "i", "i", "2", "n + 2"])
    update = f"{target}[{row}][j] = ({target}[{row}][j] + {read(row)} + {read(row)}) / 3 + t / 99.0;"
    return f"{loop('i', 'n') if row == 'i' else ''} {loop('j', 'm')} {update}"


def source(seed):
    pick = random.Random(seed)
    sweeps = "\n".join(sweep(pick) for _ in range(pick.randint(2, 4)))
    swap = pick.choice(["", "", "s = u; u = v; v = s;", "s = u; u = v; v = w; w = s;"])
    step = f"{swap}\n{sweeps}" if pick.random() < 0.3 else f"{sweeps}\n{swap}"
    steps = pick.choice(["int t = 0; t < m / 4; t++", "int t = n % 3; t <= 19; t += 2", "long t = -3; t < 8; t++"])
    pointers = "double (*u)[72] = a, (*v)[72] = b, (*w)[72] = c, (*s)[72] = a;"
    return c_kernel(f"\n{pointers}\nfor ({steps}) {{\n{step}\n}}\nu[71][71] = 1, v[71][71] = 2, s[71][70] = 3;\n")


def test_random_time_loops(tmp_path):
    """PORTWRIGHT_FUZZ=first:count tries others."""
    first, count = map(int, os.environ.get("PORTWRIGHT_FUZZ", "0:5").split(":"))
    seeds = range(first, first + count)
    offered = [check_against_original(tmp_path, source(seed), expected=False, only="time tiles") for seed in seeds]
    assert sum(map(bool, offered)) >= count // 3
