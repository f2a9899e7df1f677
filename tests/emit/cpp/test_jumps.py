import re

import pytest

from support.jump_programs import program
from support.translated import agree, translated


@pytest.mark.slow
def test_generated_jumps_take_gfortrans_path(tmp_path):
    source = program(range(80))
    made = agree(tmp_path, {"jumps.f90": source})["jumps.cpp"]
    assert 0 < made.count("goto ") < source.count("go to ") / 2


SHAPES = {
    "if and else": (
        "if (n > 0) go to 10; n = 1; go to 20\n10 n = 2\n20 n = 3",
        "if (n <= 0) { n = 1; } else { n = 2; } n = 3;",
    ),
    "a NaN fails both tests": ("if (x > 0) go to 10; n = 1\n10 n = 2", "if (!(x > 0.0f)) { n = 1; }"),
    "while": ("10 if (n > 9) go to 20; n = n + 1; go to 10\n20 n = 0", "while (n <= 9) { n += 1; } n = 0;"),
    "test at the end": ("go to 20\n10 n = n + 1\n20 if (n < 9) go to 10; n = 0", "while (n < 9) { n += 1; } n = 0;"),
    "do while": ("10 n = n + 1; if (n < 9) go to 10", "do { n += 1; } while (n < 9);"),
    "break and continue": (
        "do 10 i = 1, 9; if (i == n) go to 20; if (i == 2) go to 10; n = n + 1\n10 continue\n20 n = 0",
        "if (i == n) { break; } if (i == 2) { continue; } n += 1; } n = 0;",
    ),
    "arithmetic if": (
        "if (n - 4) 10, 20, 30\n10 n = 1; go to 40\n20 n = 2; go to 40\n30 n = 3\n40 x = 0",
        "if (n < 4) { n = 1; } else if (n == 4) { n = 2; } else { n = 3; } x = 0.0f;",
    ),
    "computed": (
        "go to (10, 20), n; n = 0; go to 30\n10 n = 5; go to 30\n20 n = 6\n30 x = 0",
        "switch (n) { case 1: n = 5; break; case 2: n = 6; break; default: n = 0; break; } x = 0.0f;",
    ),
    "error exit": ("if (n < 0) go to 90; n = 1; return\n90 stop 1", "if (n < 0) { pw::stop(1); } n = 1;"),
    "end of file": (
        "10 read (5, *, end=20) x; n = n + 1; go to 10\n20 x = 0",
        "if (at_end) { break; } n += 1; } x = 0.0f;",
    ),
}


@pytest.mark.parametrize(("fortran", "expected"), SHAPES.values(), ids=SHAPES)
def test_jumps_become_structure(tmp_path, fortran, expected):
    made = translated(tmp_path, {"a.f90": f"subroutine s(n, x)\n{fortran}\nend\n"})["a.cpp"]
    assert "goto" not in made
    assert expected in re.sub(r"\s+", " ", made)
