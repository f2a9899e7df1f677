"""Random nests that look like contractions. Whatever is made of them must give the original's bits.

`PORTWRIGHT_FUZZ=first:count` tries other seeds.
"""

import os
import random

from support.dense import ODD_TILES, block_all, compare_with_originals

FIRST, COUNT = map(int, os.environ.get("PORTWRIGHT_FUZZ", "0:30").split(":"))


def header(rng, index, outside):
    """Every index stays between 1 and the side less 2, so that its neighbours exist."""
    low = rng.choice(["1", "1", "2", *(name + step for name in outside for step in ("", " + 1"))])
    high = rng.choice(
        ["n - 1", "n - 1", "m - 1", *(name + step for name in outside for step in ("", " + 1") if name != low[0])]
    )
    if rng.random() < 0.25:
        return f"for (int {index} = {high} - 1; {index} >= {low}; {index}--)"
    return f"for (int {index} = {low}; {index} < {high}; {index}++)"


def element(rng, arrays, *indices):
    subscripts = [index + rng.choice(["", "", "", "", "", " + 1", " - 1"]) for index in indices]
    if rng.random() < 0.2:
        subscripts.reverse()
    return rng.choice(arrays) + "".join(f"[{subscript}]" for subscript in subscripts)


def update(rng, target):
    left, right = element(rng, "aac", "i", "k"), element(rng, "bbc", "k", "j")
    forms = ["{t} += {l} * {r};", "{t} = 3 * {t} + ({l} ^ {r});", "if ({l} + {r} < {t}) {t} = {l} + {r};"]
    return rng.choice(forms).format(t=target, l=left, r=right)


def aside(rng, *indices):
    first, second = (rng.sample(indices, 2) if rng.random() < 0.2 else indices) if len(indices) == 2 else indices * 2
    target = rng.choice([f"c[{first}][{second}]"] * 4 + [element(rng, "abc", first, second)])
    forms = [f"{target} = 5 * {target} + {element(rng, 'abc', first, second)};", f"{target} *= 7;", "", "", ""]
    return rng.choice(forms)


def nest(rng):
    x, y, z = order = rng.choice(["ijk", "ijk", "jik", "ikj", "kij", "kji"])
    outer, middle, inner = (header(rng, index, order[:depth]) for depth, index in enumerate(order))
    body = f"{inner} {update(rng, 'c[i][j]')}"
    if z == "k" and rng.random() < 0.5:
        body = f"unsigned w = {element(rng, 'bc', 'i', 'j')}; {inner} {update(rng, 'w')} c[i][j] = w + c[{x}][{x}];"
    elif z == "j" and rng.random() < 0.3:
        body = f"unsigned f = {element(rng, 'ac', 'i', 'k')}; {inner} c[i][j] += f * {element(rng, 'bc', 'k', 'j')};"
    pair = sorted((x, y), key="ikj".index)
    return (
        f"{outer} {{ {aside(rng, x)} {middle} {{ {aside(rng, *pair)} {body} {aside(rng, *pair)} }} {aside(rng, x)} }}"
    )


def test_random_contractions(tmp_path):
    parameters = "int n, int m, int s, unsigned a[][s], unsigned b[][s], unsigned c[][s]"
    nests = {seed: nest(random.Random(seed)).replace("; ", ";\n") for seed in range(FIRST, FIRST + COUNT)}
    text = "".join(f"void try_{seed}_i({parameters})\n{{\n{body}\n}}\n" for seed, body in nests.items())
    blocked = block_all(tmp_path, text, "t.c")
    assert sum(candidate is not None for _, candidate in blocked.found.values()) >= COUNT // 5
    complaints = compare_with_originals(tmp_path, blocked, "gcc", ["-O0", "-fsanitize=address"], ODD_TILES)
    assert complaints == ""
