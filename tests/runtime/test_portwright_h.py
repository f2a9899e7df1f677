import signal
import subprocess

import pytest

from portwright.run import toolchain
from portwright.runtime import header
from portwright.source.files import Language

CHECKS = r"""
#define size 1
#define count 2
#include "portwright.h"
#include "portwright.h"
#undef size
#undef count
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#endif

static double cells[4096];

static int overlap(int a, int a_length, int b, int b_length) { return a < b + b_length && b < a + a_length; }

static void spans(void)
{
    pw_span all = PW_NO_SPAN;
    assert(pw_apart(PW_SPAN(cells, &cells[9]), PW_SPAN(&cells[10], &cells[19])));
    assert(!pw_apart(PW_SPAN(cells, &cells[10]), PW_SPAN(&cells[10], &cells[19])));
    assert(!pw_apart(PW_SPAN(&cells[10], cells), PW_SPAN(&cells[3], &cells[3])));
    assert(!pw_apart(PW_SPAN(cells, cells), PW_SPAN((char *)cells + 7, (char *)cells + 20)));
    assert(pw_apart(all, PW_SPAN(cells, &cells[9])));
    pw_span_add(&all, PW_SPAN(&cells[8], &cells[9]));
    pw_span_add(&all, PW_SPAN(&cells[1], &cells[2]));
    assert(!pw_apart(all, PW_SPAN(&cells[5], &cells[5])) && pw_apart(all, PW_SPAN(cells, cells)));
}

/* Random sets of rows, against comparing every pair. */
static void rows(void)
{
    int round, seen[3][2] = {{0, 0}, {0, 0}, {0, 0}};
    for (round = 0; round < 3000; round++) {
        pw_rows sets[2] = {PW_NO_ROWS, PW_NO_ROWS};
        int starts[2][16], lengths[2][16], n[2], side, i, j, distinct = 1, apart = 1, avoids = 1;
        for (side = 0; side < 2; side++) {
            n[side] = rand() % 16;
            for (i = 0; i < n[side]; i++) {
                int start = starts[side][i] = rand() % 400, length = lengths[side][i] = 1 + rand() % 8;
                pw_rows_add(&sets[side], PW_SPAN(&cells[start], &cells[start + length - 1]));
            }
        }
        for (i = 0; i < n[0]; i++) {
            for (j = 0; j < i; j++) distinct &= !overlap(starts[0][i], lengths[0][i], starts[0][j], lengths[0][j]);
            for (j = 0; j < n[1]; j++) apart &= !overlap(starts[0][i], lengths[0][i], starts[1][j], lengths[1][j]);
            avoids &= !overlap(starts[0][i], lengths[0][i], 100, 20);
        }
        assert(pw_rows_avoid(&sets[0], PW_SPAN(&cells[100], &cells[119])) == avoids);
        assert(pw_rows_apart(&sets[0], &sets[1]) == apart);
        assert(pw_rows_distinct(&sets[0]) == distinct);
        seen[0][distinct] = seen[1][apart] = seen[2][avoids] = 1;
        pw_rows_free(&sets[0]);
        pw_rows_free(&sets[1]);
    }
    for (round = 0; round < 6; round++) assert(seen[round / 2][round % 2]);
}

static void many_rows(void)
{
    pw_rows set = PW_NO_ROWS;
    int i;
    for (i = 4095; i >= 0; i--) pw_rows_add(&set, PW_SPAN(&cells[i], &cells[i]));
    assert(pw_rows_distinct(&set));
    pw_rows_add(&set, PW_SPAN(&cells[77], &cells[77]));
    assert(!pw_rows_distinct(&set));
    pw_rows_free(&set);
}

static void buffers(void)
{
    double *copy;
    cells[99] = 5;
    copy = (double *)pw_copy(cells, 100, sizeof *cells);
    assert(copy != cells && copy[99] > 4 && (pw_address)copy % 64 == 0);
    pw_free(copy);
    pw_free(pw_copy(0, -3, 8));
}

int main(int argc, char **argv)
{
    int threads = 0;
    (void)argv;
    if (argc > 1) pw_buffer(1L << 61, 8);
    spans();
    rows();
    many_rows();
    buffers();
#ifdef _OPENMP
#pragma omp parallel num_threads(3) reduction(max : threads)
#endif
    threads = pw_threads();
    printf("%d\n", threads);
    return 0;
}
"""


def build(tmp_path, language, family, flags):
    (tmp_path / "portwright.h").write_bytes(header("portwright.h"))
    source = tmp_path / ("checks.c" if language is Language.C else "checks.cpp")
    source.write_text(CHECKS)
    strict = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
    subprocess.run(
        [toolchain.require(language, family), *strict, *flags, source, "-o", tmp_path / "checks"], check=True
    )
    return tmp_path / "checks"


@pytest.mark.parametrize(
    ("language", "family", "flags"),
    [
        (Language.C, "gcc", ["-std=c89", "-O2", "-fopenmp"]),
        (Language.C, "gcc", ["-std=c17", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]),
        (Language.C, "clang", ["-std=gnu89", "-fopenmp"]),
        (Language.CPP, "gcc", ["-std=c++98", "-fopenmp"]),
        (Language.CPP, "clang", ["-std=c++20", "-O2"]),
    ],
)
def test_header_is_right_and_quiet(tmp_path, language, family, flags):
    result = subprocess.run([build(tmp_path, language, family, flags)], capture_output=True, text=True)
    assert (result.returncode, result.stderr, result.stdout) == (0, "", "3\n" if "-fopenmp" in flags else "1\n")


def test_a_buffer_too_large_stops_the_program_with_advice(tmp_path):
    result = subprocess.run([build(tmp_path, Language.C, "gcc", []), "huge"], capture_output=True, text=True)
    assert result.returncode == -signal.SIGABRT
    assert "lower OMP_NUM_THREADS" in result.stderr
