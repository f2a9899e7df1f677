"""Seeded formats and values, written and read by gfortran and by the runtime."""

import math
import random
import re
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest

from portwright import runtime

DRIVERS = Path(__file__).parent / "fortran_io"
HEADERS = Path(runtime.__file__).parent / "fortran"
# By the drivers' number for a real kind: the bits of exponent and fraction, and whether the top bit is hidden.
REALS = {3: (8, 23, True), 4: (11, 52, True), 5: (15, 63, False), 6: (15, 112, True)}
INTEGERS, LOGICAL, STRING, COMPLEX = (1, 2), 7, 8, {9: 3, 10: 4}


def real_bits(rng, which):
    exponent_bits, fraction_bits, hidden = REALS[which]
    top = 2**exponent_bits - 1
    if rng.random() < 0.12:
        biased = rng.choice([0, 0, top, rng.randrange(1, top)])
        fraction = rng.choice([0, rng.getrandbits(fraction_bits)])
    else:
        digits = rng.choice([1, 5, 25, 125, 95, 995, 9995, 99999, rng.randrange(1, 1000), rng.randrange(1, 10**9)])
        value = digits * Fraction(10) ** rng.choice([rng.randint(-5, 1), rng.randint(-14, 14)])
        power = value.numerator.bit_length() - value.denominator.bit_length()
        power -= value < Fraction(2) ** power
        biased = power + top // 2
        fraction = min(round((value / Fraction(2) ** power - 1) * 2**fraction_bits), 2**fraction_bits - 1)
    if not hidden:
        fraction, fraction_bits = fraction | bool(biased) << fraction_bits, fraction_bits + 1
    return ((rng.random() < 0.35) << exponent_bits | biased) << fraction_bits | fraction


def value_bits(rng, which):
    if which in REALS:
        return real_bits(rng, which)
    if which in COMPLEX:
        return real_bits(rng, COMPLEX[which]) | real_bits(rng, COMPLEX[which]) << (32 if which == 9 else 64)
    if which == STRING:
        return int.from_bytes(bytes(rng.choices(b"abc' XY", k=5)), "little")
    return rng.choice([0, 1, -1]) * rng.getrandbits(rng.choice([3, 10, 31, 63])) % 2**128


def data_edit(rng, which, writes):
    width = rng.choice([0] * writes + [rng.randint(1, 8), rng.randint(6, 16), rng.randint(12, 30)])
    if which in INTEGERS:
        least = f".{rng.randint(0, width or 5)}" if rng.random() < 0.4 else ""
        return f"{rng.choice('iiiiboz')}{width}{least}" if rng.random() < 0.9 else f"g{width or 4}.2"
    if which == LOGICAL:
        return rng.choice([f"l{width or 1}", f"g{width or 1}.1"])
    if which == STRING:
        return rng.choice(["a", f"a{width or 1}", f"g{width or 2}.1"])
    letter = rng.choice(["f", "f", "e", "d", "es", "en", "g", "g"])
    decimals = rng.choice([rng.randint(0, 4), rng.randint(1, 9), rng.randint(1, 20)])
    exponent = f"e{rng.randint(1, 4)}" if letter not in "fd" and width and rng.random() < 0.3 else ""
    if width == 0 and letter == "g" and rng.random() < 0.5:
        return "g0"
    return f"{letter}{width}.{decimals or int(width == 0 and letter != 'f')}{exponent}"


def simple_format(rng, which, writes):
    modes = ["sp", "ru", "rd", "rz", "rn", "rc", "dc"] if writes else ["bz", "bn", "ru", "rd", "rz"]
    before = [mode for mode in (rng.choice(modes), f"{rng.randint(-3, 4)}p") if rng.random() < 0.3]
    return f"({','.join([*before, '6' + data_edit(rng, which, writes)])})"


def nested_format(rng, which, depth=0):
    def part():
        n = rng.randint(1, 9)
        if depth < 2 and rng.random() < 0.25:
            return f"{rng.choice(['', '2'])}{nested_format(rng, which, depth + 1)}"
        return rng.choice(["'it''s'", "3ha b", f"{n}x", f"t{n}", f"tl{n}", f"tr{n}", "/", ":", "sp", "ss"])

    parts = [part() for _ in range(rng.randint(0, 2))]
    parts.insert(rng.randint(0, len(parts)), rng.choice(["", "2"]) + ("i4" if which in INTEGERS else "a"))
    return f"({','.join(parts)})"


def number_text(rng, which):
    if which == LOGICAL:
        return rng.choice(["t", "F", ".true.", ".f", "Txy", "false", "x"])
    if which == STRING:
        return rng.choice(["ab", "abcdefg", "'a b'", '"x""y"', "'a,/'", "12ab", "''"])
    if which in COMPLEX:
        return f"({number_text(rng, 4)}{rng.choice([',', ' , '])}{number_text(rng, 4)})"
    whole = rng.choice(["", "", "-", "+"]) + str(rng.getrandbits(rng.choice([3, 10, 10, 33])))
    if which in INTEGERS or rng.random() < 0.2:
        return whole
    if rng.random() < 0.05:
        return rng.choice(["inf", "-Infinity", "NaN", "1e", "1.2.3", "abc", ".5"])
    power = rng.choice(["e", "E+", "d-", "+", "-", "q"]) + str(rng.randint(0, 50)) if rng.random() < 0.4 else ""
    return f"{whole}.{rng.choice(['', str(rng.getrandbits(20))])}{power}"


def is_gfortrans_fault(which, form, given, bits):
    """Where gfortran 12 is wrong or erratic, and the runtime follows the standard."""
    kind = COMPLEX.get(which, which)
    if kind not in REALS:
        # A tab to the left goes astray after a move that has written nothing yet.
        return bool(re.search(r"t\d|tl", form) and (re.search("x|tr", form) or form.count("(") > 1))
    size = REALS[kind][0] + REALS[kind][1] + 2 - REALS[kind][2]
    values = [number >> shift for number in bits for shift in ((0, size) if which in COMPLEX else (0,))]
    powers = [
        (value >> size - 1 - REALS[kind][0]) % 2 ** REALS[kind][0] - 2 ** (REALS[kind][0] - 1) for value in values
    ]
    # Directed rounding sees only the first digits, and EN miscounts just below a power of ten.
    unseen = re.search("r[udz].*f", form) and min(powers) < -30
    near_ten = "en" in form and any(is_just_below_a_power_of_ten(value, kind) for value in values)
    long_exponent = re.search(r"es\d\.0", form) and max(map(abs, powers)) > 3000
    return bool(unseen or near_ten or long_exponent or (form and re.search("[iIN]", given)))


def is_just_below_a_power_of_ten(bits, which):
    exponent_bits, fraction_bits, hidden = REALS[which]
    power = (bits >> fraction_bits + (not hidden)) % 2**exponent_bits - 2 ** (exponent_bits - 1) + 1
    logarithm = math.log10(1 + bits % 2**fraction_bits / 2**fraction_bits) + power * math.log10(2)
    return abs(logarithm - round(logarithm)) < 1e-6


def case(rng):
    action = rng.choice("wwwwwnlrfss")
    which = rng.choice([1, STRING] if action == "n" else [1, 2, 3, 3, 4, 4, 4, 5, 6, LOGICAL, STRING, *COMPLEX])
    form = given = ""
    if action == "n":
        action, form = "w", nested_format(rng, which)
    elif action in "wrf":
        form = simple_format(rng, which, action == "w")
    if action in "rf":
        words = [number_text(rng, COMPLEX.get(which, which)) for _ in range(4)]
        # gfortran 12 loses its place after a comma in a string, though not in a file.
        given = "".join(word + " " * rng.choice([0, 1, 3, 8]) + rng.choice(["", "", ","]) for word in words)
        given = given if action == "f" else given.replace(",", "")
    if action == "s":
        # gfortran 12 refuses to repeat a real(10), and after a logical takes " , " for a null value.
        count = "" if which == 5 else "2*"
        comma = "," if which == LOGICAL else " , "
        words = [rng.choice(["", "", "", count]) + number_text(rng, which) for _ in range(rng.choice([2, 3, 3, 3]))]
        given = "".join(word + rng.choice([" ", ",", comma, "  ", ",,", " 1* ", " /"]) for word in words)
    bits = [value_bits(rng, which) for _ in range(3)]
    if max(len(form), len(given)) > 80 or is_gfortrans_fault(which, form, given, bits):
        return case(rng)
    return f"{action}{which:2}{''.join(f'{value:032X}' for value in bits)}{form:80}{given:80}"


def build(folder):
    gfortran = ["gfortran", "-ffree-line-length-none", DRIVERS / "fields.F90", "-o", folder / "fortran"]
    subprocess.run(gfortran, check=True)
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsanitize=address", f"-I{HEADERS}"]
    subprocess.run(["g++", *flags, DRIVERS / "fields.cpp", "-o", folder / "cpp"], check=True)


def differences(folder, seed, count):
    rng = random.Random(seed)
    cases = [case(rng) for _ in range(count)]
    given = "".join(f"{line}\n" for line in cases)
    theirs, ours = (
        subprocess.run([folder / name], input=given, capture_output=True, encoding="latin-1", check=True).stdout
        for name in ("fortran", "cpp")
    )
    rows = zip(cases, theirs.split("\n")[:-1], ours.split("\n")[:-1], strict=True)
    return [(line[:3], line[99:179].strip(), line[179:].rstrip(), a, b) for line, a, b in rows if a != b]


@pytest.mark.slow
def test_fields_are_gfortrans(tmp_path):
    build(tmp_path)
    assert differences(tmp_path, 1, 20_000)[:5] == []
