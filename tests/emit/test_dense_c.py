"""Contractions and factorizations in register tiles, against the original, by real compilers."""

import platform
import shutil
import subprocess

import pytest

from portwright.analysis.program import Analysis
from portwright.engines.compiler import CompilerEngine
from portwright.source.options import Options
from support.dense import ODD_TILES, SMALL_TILES, block_all, compare_with_originals, write_headers
from support.parsing import parse

PRELUDE = """#include <math.h>
#include <stddef.h>
#define AT(x, i, j) x[(i) * s + (j)]
#define LARGER(x, y) ((x) > (y) ? (x) : (y))
#define HALF 0.5
"""

BLOCKED = {
    "product": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
            c[i][j] *= HALF;
            for (int k = 0; k < n; k++)
                c[i][j] += HALF * a[i][k] * b[k][j];
        }""",
    "flat_sum_f": """
    float *x = &a[0][0], *y = &b[0][0], *z = &c[0][0], sum;
    size_t i, j, k;
    for (i = 0; i < (size_t) n; i++)
        for (j = 0; j < (size_t) m; j++) {
            /* Start from the bias. */
            sum = y[j];
            for (k = 0; k < (size_t) m; k++)
                sum = AT(y, j, k) * AT(x, i, k) + sum;
            AT(z, i, j) = sum > 0 ? sum : 0;
        }""",
    "hoisted_i": """
    for (int i = 0; i < n; i++) {
        int *row = c[i], *factors = a[i];
        for (int k = 1; k < m; k++) {
            const int factor = factors[k] - 50;
            for (int j = 2; j < n; j++)
                row[j] += factor * (b[k - 1][j] & 15);
        }
    }""",
    "distances": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) {
            double squares = 0, sizes = 0;
            for (int k = 0; k < m; k++) {
                double gap = a[i][k] - b[j][k];
                squares += gap * gap;
            }
            for (int k = m - 1; k >= 0; k--)
                sizes += fabs(a[i][k] - b[j][k]);
            c[j][i] = c[i][j] = sqrt(squares) + sizes;
        }""",
    "nearest": """
    for (int i = 0; i < n; i++) {
        double best = 1e9;
        int which = -1;
        for (int j = 0; j < m; j++) {
            double score = 0;
            for (int k = 0; k < n; k++)
                score -= a[i][k] * b[j][k];
            if (score < best) {
                best = score;
                which = j;
            }
        }
        c[0][i] = which + best;
    }""",
    "ratios": """
    for (int k = 0; k < n; k++)
        for (int j = 0; j < m; j++)
            for (int i = 0; i < n; i++)
                c[j][i] += a[k][i] / (1 + b[k][j] * b[k][j]);""",
    "mixed_f": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i][k] * b[k][j];
            c[i][j] = (float) sum;
        }""",
    "bits_i": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += (k + 1) * __builtin_popcount(a[i][k] ^ b[j][k]);""",
    "convolution": """
    for (int y = 0; y < n / 8; y++)
        for (int out = 0; out < n / 8; out++)
            for (int x = 0; x < m - 2; x++) {
                double sum = 0;
                for (int in = 0; in < 2; in++)
                    for (int p = 0; p < 2; p++)
                        for (int q = 2; q >= 0; q--)
                            sum += a[2 * out + in][3 * p + q] * b[4 * in + y + p][x + q];
                c[out * 8][x] += y * sum;
            }""",
    "one_image_f": """
    int y, x, p, q;
    for (y = 1; y < n - 1; y++)
        for (x = 1; x < m - 1; x++) {
            float sum = 0;
            for (p = 1; p >= -1; p--)
                for (q = -1; q <= 1; q++)
                    sum += a[p + 1][q + 1] * b[y + p][x + q];
            c[y][x] = sum / 9;
        }""",
    "projections": """
    for (int k = 0; k < n; k++) {
        c[k][k] = 1 + a[0][k] * a[0][k];
        for (int i = 0; i < m; i++)
            b[i][k] = a[i][k] / c[k][k];
        for (int j = k + 1; j < n; j++) {
            double dot = 0;
            for (int i = 0; i < m; i++)
                dot += b[i][k] * a[i][j];
            for (int i = 0; i < m; i++)
                a[i][j] -= dot * b[i][k];
        }
    }""",
    "powers": """
    for (int t = 0; t < 3; t++) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                for (int k = 0; k < m; k++)
                    c[i][j] += a[i][k] * b[k][j] * t;
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                a[i][j] = c[j][i];
    }""",
    "scratch_row": """
    double *row = c[0];
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < m; j++) {
            row[j] = 0;
            for (int k = 0; k < m; k++)
                row[j] += a[i][k] * b[k][j];
        }
        for (int j = 0; j < m; j++)
            a[i][j] = row[j];
    }""",
    "both_triangles": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            for (int k = j; k <= i; k++)
                c[i][j] += a[i][k] * b[k][j];""",
    "back_substitution": """
    for (int j = 0; j < m; j++)
        for (int i = n - 1; i >= 0; i--) {
            for (int k = n - 1; k > i; k--)
                b[i][j] -= a[i][k] * b[k][j];
            b[i][j] /= a[i][i];
        }""",
    "elimination": """
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            a[i][k] /= a[k][k];
            for (int j = k + 1; j < m; j++)
                a[i][j] -= a[i][k] * a[k][j];
        }""",
    "two_halves": """
    double w;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < i; j++) {
            w = a[i][j];
            for (int k = 0; k < j; k++)
                w -= a[i][k] * a[k][j];
            a[i][j] = w / a[j][j];
        }
        for (int j = i; j < n; j++) {
            w = a[i][j];
            for (int k = 0; k < i; k++)
                w -= a[i][k] * a[k][j];
            a[i][j] = w;
        }
    }""",
    "square_root": """
    for (int j = 0; j < n; j++) {
        double diagonal = a[j][j];
        for (int k = 0; k < j; k++)
            diagonal -= c[j][k] * c[j][k];
        c[j][j] = sqrt(diagonal);
        for (int i = j + 1; i < n; i++) {
            double sum = a[i][j];
            for (int k = 0; k < j; k++)
                sum -= c[i][k] * c[j][k];
            c[i][j] = sum / c[j][j];
        }
    }""",
    "intervals_i": """
    for (int i = n - 2; i >= 0; i--)
        for (int j = i + 1; j < n; j++) {
            if (b[i][j] > 90)
                a[i][j] = LARGER(a[i][j], a[i + 1][j - 1] + 300);
            for (int k = i; k < j; k++)
                a[i][j] = LARGER(a[i][j], a[i][k] + a[k + 1][j] - 60);
        }""",
    "chain_i": """
    for (int length = 2; length < n; length++)
        for (int i = 0; i < n - length; i++) {
            int j = i + length - 1;
            int best = 1 << 30;
            for (int k = i; k < j; k++) {
                int cost = a[i][k] + a[k + 1][j] + b[0][i] * b[0][k + 1] * b[0][j + 1];
                if (cost < best)
                    best = cost;
            }
            a[i][j] = best;
        }""",
    "interval_sums": """
    for (int j = 0; j < n; j++)
        for (int i = j - 1; i >= 0; i--)
            for (int k = i + 1; k < j; k++)
                a[i][j] += a[i][k] * a[k][j];""",
    "paths": """
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                if (a[i][k] + a[k][j] < a[i][j])
                    a[i][j] = a[i][k] + a[k][j];""",
    "pivots": """
    for (int k = 1; k < n; k++)
        for (int j = 1; j < n; j++)
            for (int i = 1; i < n; i++)
                a[i][j] = HALF * a[i][j] + (a[i][k] - b[k][i]) * a[k][j];""",
}

# Each looks like a contraction. A candidate, if there is one, must still be right.
NEAR_MISSES = {
    "reads_its_own_row": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += c[i][k] * b[k][j] / 4;""",
    "stale_factor": """
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            double factor = a[i][k] / a[k][k];
            for (int j = k; j < n; j++)
                a[i][j] -= factor * a[k][j];
        }""",
    "guarded_read": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += k + 1 < s ? a[i][k] * b[k + 1][j] : 0;""",
    "divides_by_a_gap": """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++)
            for (int k = 0; k < m; k++)
                c[i][j] += a[i][k] / ((i + k + HALF) - (j + k + HALF));""",
    "running_total": """
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < m; j++) {
            for (int k = 0; k < n; k++)
                sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
    }""",
    "row_never_cleared": """
    double *row = c[0];
    for (int i = 0; i < n; i++) {
        for (int j = 1; j < m; j++)
            row[j] = 0;
        for (int j = 0; j < m; j++)
            for (int k = 0; k < m; k++)
                row[j] += a[i][k] * b[k][j];
        for (int j = 0; j < m; j++)
            a[i][j] = row[j];
    }""",
    "pivot_in_both": """
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                a[i][j] += a[k][i] * a[k][j] / 64;""",
    "hidden_name": """
    int k = m;
    for (int i = 0; i < n; i++) {
        const double scale = k;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                c[i][j] += scale * a[i][k] * b[k][j];
    }""",
    "along_a_diagonal_i": """
    for (int length = 1; length < n - 1; length++)
        for (int i = 1; i < n - length; i++) {
            int j = i + length;
            a[i][j] = a[i - 1][j - 1] % 99;
            for (int k = i; k < j; k++)
                a[i][j] = LARGER(a[i][j], a[i][k] + a[k + 1][j] - 60);
        }""",
    "mixed_extremes_i": """
    for (int i = n - 2; i >= 0; i--)
        for (int j = i + 1; j < n; j++) {
            if (a[i + 1][j] < a[i][j])
                a[i][j] = a[i + 1][j];
            a[i][j] -= a[i][j - 1] / 2;
            for (int k = i; k < j; k++)
                a[i][j] = LARGER(a[i][j], a[i][k] + a[k + 1][j] - 60);
        }""",
}

CPP = """#include <algorithm>
#include <cmath>
#include <vector>
using Rows = std::vector<std::vector<double>>;
namespace {
struct Matrix {
    int columns;
    double *data;
    double &operator()(int i, int j) const { return data[i * columns + j]; }
};
}
extern "C" void try_nested(int n, int m, int s, double *a, double *b, double *c)
{
    Rows x(n, std::vector<double>(m)), z(n, std::vector<double>(n, 1.0));
    for (int i = 0; i < n; i++)
        std::copy(a + i * s, a + i * s + m, x[i].begin());
    for (int i = 0; i < n; ++i) {
        const auto &row = x[i];
        for (int j = 0; j < n; ++j)
            for (int k = 0; k < m; ++k)
                z[i][j] = std::min(z[i][j], std::abs(row[k] - b[k * s + j]));
    }
    for (int i = 0; i < n; i++)
        std::copy(z[i].begin(), z[i].end(), c + i * s);
}
extern "C" void try_accessors(int n, int m, int s, double *a, double *b, double *c)
{
    const Matrix x{s, a}, y{s, b}, z{s, c};
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < m; ++j) {
            auto sum = 0.0;
            for (int k = 0; k < n; ++k)
                sum += std::pow(x(i, k) - y(k, j), 2);
            z(i, j) = sum;
        }
}
extern "C" void try_paths_i(int n, int, int s, int *a, int *, int *)
{
    for (int k = 0; k < n; ++k)
        for (int i = 0; i < n; ++i)
            for (int j = 0; j < n; ++j)
                a[i * s + j] = std::min(a[i * s + j], a[i * s + k] + a[k * s + j]);
}
"""

WARNINGS = ["-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]
X86 = platform.machine() == "x86_64"


def source(kernels):
    text = PRELUDE
    for name, body in kernels.items():
        kind = {"_f": "float", "_i": "int"}.get(name[-2:], "double")
        text += f"void try_{name}(int n, int m, int s, {kind} a[][s], {kind} b[][s], {kind} c[][s])\n{{{body}\n}}\n"
    return text


@pytest.fixture(scope="module")
def blocked(tmp_path_factory):
    return block_all(tmp_path_factory.mktemp("dense"), source(BLOCKED | NEAR_MISSES), "t.c")


def test_every_kind_of_contraction_gets_register_tiles(blocked):
    assert [name for name in BLOCKED if blocked.candidate(name) is None] == []


def test_only_a_sum_that_overtakes_others_counts_as_reordered(blocked, tmp_path):
    assert [name for name in BLOCKED if blocked.candidate(name).reorders] == ["interval_sums"]
    exact = block_all(tmp_path, source({"sums": BLOCKED["interval_sums"]}), "t.c", exact=True)
    assert exact.candidate("sums") is None


@pytest.mark.parametrize(
    ("compiler", "flags", "sizes"),
    [
        ("gcc", ["-O0", "-fsanitize=address,undefined", "-fno-sanitize=vla-bound", *WARNINGS], ODD_TILES),
        ("gcc", ["-O1", *["-mavx2"] * X86, *WARNINGS], SMALL_TILES),
        ("clang", ["-O0", "-march=native", *WARNINGS], ODD_TILES | {"TILE_COLUMNS": 53}),
    ],
    ids=["baseline vectors, sanitized", "avx2", "native"],
)
def test_ports_give_the_originals_bits_and_never_trap(blocked, tmp_path, compiler, flags, sizes):
    assert compare_with_originals(tmp_path, blocked, compiler_named(compiler), flags, sizes) == ""


def compiler_named(name):
    return next(filter(shutil.which, (f"{name}-22", name)))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_containers_and_accessors(tmp_path, compiler):
    found = block_all(tmp_path, CPP, "t.cpp")
    assert [name for name, (_, candidate) in found.found.items() if candidate is None] == []
    assert compare_with_originals(tmp_path, found, compiler_named(compiler), ["-O0", *WARNINGS], ODD_TILES) == ""


def test_without_memory_the_original_runs(tmp_path):
    found = block_all(tmp_path, source({"paths": BLOCKED["paths"]}), "t.c")
    complaints = compare_with_originals(tmp_path, found, "gcc", ["-D__builtin_malloc(size)=0"], None)
    assert complaints == "try_paths ran only its fallback\nexit status 1"


def test_the_engine_offers_register_tiles_once(tmp_path):
    """Only the loop over `i` holds the row pointer, so no other schedule exists for this nest."""

    def proposals(text):
        program = parse(tmp_path, text)
        engine = CompilerEngine(Analysis(program, Options()), Options())
        return [candidate.label for region in engine.regions() for candidate in engine.propose(region, True)]

    text = source({"hoisted_i": BLOCKED["hoisted_i"]})
    assert any("register tiles" in label for label in proposals(text))
    write_headers(tmp_path)
    assert proposals(block_all(tmp_path, text, "t.c").ported(traced=False)) == []


def test_text_keeps_macros_and_comments(blocked):
    product, flat = (blocked.candidate(name).text.partition("} else {")[0] for name in ("product", "flat_sum_f"))
    assert "= HALF * a[i][k];" in product
    assert "= AT(y, j, k);" in flat
    assert flat.count("/* Start from the bias. */") == 1


def test_a_rebuild_that_changes_one_of_two_types_is_refused(tmp_path):
    text = "#ifndef REAL\n#define REAL float\n#endif\n" + source({"product_f": BLOCKED["product"]})
    found = block_all(tmp_path, text.replace("float a[]", "REAL a[]"), "t.c")
    (tmp_path / "port.c").write_text(found.ported(traced=False))
    write_headers(tmp_path)

    def errors(*flags):
        return subprocess.run(["gcc", "-fsyntax-only", *flags, "port.c"], cwd=tmp_path, capture_output=True).stderr

    assert errors() == b""
    assert b"the buffers below rely on this" in errors("-DREAL=double")
