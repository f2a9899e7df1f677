"""New C text is valid wherever the loop stands, and in other builds of the same file."""

import pytest

from support.c_prelude import PRELUDE
from support.emitting import port

PLACES = (
    PRELUDE
    + r"""
void unbraced(int n, int which, double *a, double *b)
{
    int i;
    if (which == 0)
        for (i = 0; i < n; i++) a[i] = b[i] + 1;
    else if (which == 1)
        for (i = 0; i < n; i++) y[i] = 2;
    else
        y[0] = 9;
}

void labelled(int n, int which)
{
    int i;
    switch (which) {
    case 0: for (i = 0; i < n; i++) y[i] += 3;
        break;
    default:
        for (i = 0; i < n; i++) y[i] += 4;
    }
again:
    for (i = 0; i < n; i++) y[i] += x[i];
    if (which-- > 0) goto again;
}

void crowded(int n) { int i, j; y[0] = 1; for (i = 0; i < n; i++) for (j = 0; j < 20; j++) y[i * 20 + j] += j; x[1] = 2;
  /* caf\xe9 */ for (i = 0; i < n; i++) x[i] += 1; for (i = 0; i < n; i++) y[i] += 1; // the end
}

void chosen(int n, double *a, double *b)
{
#ifndef OTHER
    for (int i = 0; i < n; i++) a[i] = b[i] + 5;
#else
    for (int i = 0; i < n; i++) a[i] = b[i] + 6;
#endif
#pragma GCC unroll 2
    for (int i = 0; i < n; i++) x[i] += 1;
}

int main(void)
{
    show("start", 0);
    for (int which = 0; which < 3; which++) {
        unbraced(100, which, y, x), unbraced(100, which, x + 1, x), show("unbraced", 0);
        labelled(100, which), show("labelled", 0);
    }
    crowded(100), show("crowded", 0);
    chosen(100, y, x), chosen(100, x + 1, x), show("chosen", 0);
    return 0;
}
"""
)


@pytest.mark.parametrize("saved_as", ["plain", "windows"])
def test_text_is_valid_wherever_a_loop_stands(tmp_path, saved_as):
    data = PLACES.encode().replace(rb"\xe9", b"\xe9")
    if saved_as == "windows":
        data = b"\xef\xbb\xbf" + data.replace(b"    ", b"\t").replace(b"\n", b"\r\n")
    ported = port(tmp_path, data, flags=["-w"])
    assert ported.check() == {"unbraced", "labelled", "crowded", "chosen"}
    new = ported.data()
    assert b"caf\xe9" in new
    if saved_as == "windows":
        assert new.startswith(b"\xef\xbb\xbf#include")
        assert new.count(b"\n") == new.count(b"\r\n")
        assert b"\n " not in new.replace(b"\n  /* caf", b"").replace(b"\n  #pragma", b"").replace(b"\n  for", b"")
    else:
        ported.check(["-DOTHER"])


def test_a_plain_loop_gains_one_line(tmp_path):
    before = "double a[9000], b[9000];\nvoid f(int n)\n{\n  int i;\n"
    after = "  for (i = 0; i < n; i++)\n    a[i] = b[i];\n}\n"
    added = "  #pragma omp parallel for shared(a, b, n) schedule(static) if(n > 10000)\n"
    text = port(tmp_path, before + after).text()
    assert text.replace("n, a, b", "a, b, n").replace("n, b, a", "a, b, n") == before + added + after


SIZES = (
    PRELUDE
    + r"""
#ifndef WIDTH
#define WIDTH 20
#endif
#ifndef STRIDE
#define STRIDE 30
#endif

void sized(void)
{
    for (int i = 0; i < WIDTH; i++)
        for (int j = 0; j < WIDTH; j++)
            y[i * STRIDE + j] += i;
}

void switched(int n)
{
    for (int i = 1; i < n; i++) {
        y[i] = x[i];
#ifdef RUNNING
        y[i] += y[i - 1];
#endif
    }
}

int main(void)
{
    show("start", 0);
    sized(), show("sized", 0);
    switched(500), show("switched", 0);
    return 0;
}
"""
)


def test_a_rebuild_with_other_macros_is_right_or_does_not_compile(tmp_path):
    ported = port(tmp_path, SIZES)
    assert "sized" in ported.check(["-DWIDTH=7", "-DSTRIDE=9"])
    assert "relies on this" in ported.compile(ported.data(), ["-DWIDTH=40"]).stderr
    assert ported.compile(ported.data(), ["-DRUNNING"]).returncode != 0


def test_the_runtime_header_leaves_feature_macros_working(tmp_path):
    ported = port(
        tmp_path,
        r"""/* Licence. */

#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
static int div = 2;
void scale(int n, double *a, double *b) { for (int i = 0; i < n; i++) a[i] = b[i] / div; }
int main(void)
{
    double a[4] = {2, 4};
    scale(2, a + 1, a), scale(2, a + 2, a);
    printf("%g %s\n", a[3], strchrnul("ab", 98));
}
""",
        flags=["-Werror=implicit-function-declaration"],
    )
    assert ported.check() == {"scale"}
    assert ported.text().startswith('/* Licence. */\n\n#include "portwright.h"\n#define _GNU_SOURCE')
