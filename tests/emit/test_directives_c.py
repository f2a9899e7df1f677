"""Ported C prints what the original does. All values are small whole numbers, so sums are exact in any order."""

from support.c_prelude import PRELUDE
from support.emitting import port

WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-misleading-indentation", "-Wno-maybe-uninitialized"]


def test_overlapping_arguments_take_the_untouched_loop(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
void axpy(int n, double *out, const double *in)
{
    for (int i = 0; i < n; i++)
        out[i] = in[i] + 1;
}

void flat(int n, int m, int ld, double *a)
{
    int i, j;
    for (i = 0; i < n; i++)
        for (j = 0; j < m; j++)
            a[i * ld + j] = a[i * ld + j] * 2 - i;
}

void rows(int n, int m, double **a, double **b)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            a[i][j] = 2 * b[i][j] - a[i][j] + i;
}

void skipping(int n, double *out, const double *in)
{
    int i;
    for (i = 0; i < n; i++) {
        if (in[i] > 3) goto next;
        out[i] = in[i] + 1;
    next:;
    }
}

int main(void)
{
    double *a[20], *b[20];
    show("start", 0);
    for (int shift = -2; shift <= 2; shift++) {
        axpy(900, x + 10 + shift, x + 10), show("shifted", 0);
        skipping(900, x + 10 + shift, x + 10), show("skipping", 0);
    }
    axpy(900, x, y), axpy(0, 0, 0), skipping(900, x, y), show("apart", 0);
    for (int ld = 0; ld < 40; ld += 13) flat(20, 26, ld, x), show("flat", 0);
    for (int stride = 0; stride < 40; stride += 13) {
        /* portwright: skip */
        for (int i = 0; i < 20; i++) a[i] = x + (19 - i) * stride, b[i] = y + i * stride;
        rows(20, 26, a, b), show("rows", 0);
        b[3] = a[17];
        rows(20, 26, a, b), show("crossed", 0);
    }
    rows(0, 26, 0, 0);
    return 0;
}
""",
    )
    assert ported.check(warnings=WARNINGS) == {"axpy", "flat", "rows", "skipping"}
    assert "portwright: skip" in ported.function("axpy")
    assert "restrict" not in ported.text()
    assert ported.is_stable()


def test_last_values_survive_also_without_iterations(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
double scalar(int n)
{
    double t = -1;
    for (int i = 0; i < n; i++) {
        t = x[i] * 2;
        y[i] = t;
    }
    return t;
}

int up(int from, int n)
{
    int i = 99;
    for (i = from; i < n; i += 3)
        y[i] = x[i];
    return i;
}

long down(size_t n)
{
    size_t i;
    if (n != 5) for (i = n; i > 0; i--) y[i] = x[i]; else i = 77;
    return (long)i;
}

int inner_index(int n)
{
    int i, j = 55;
    for (i = 0; i < n; i++)
        for (j = 0; j < 9; j++)
            y[i * 9 + j] = j;
    return j;
}

double small_array(int n)
{
    double w[4] = {9, 9, 9, 9};
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < 3; k++) w[k] = x[i + k];
        y[i] = w[0] + w[2] + w[3];
    }
    return w[0] + 10 * w[3];
}

int main(void)
{
    show("start", 0);
    for (int n = 0; n < 300; n = 2 * n + 1) {
        show("scalar", scalar(n));
        show("up", up(4, n));
        show("down", down(n)), show("down", down(5));
        show("inner", inner_index(n));
        show("array", small_array(n));
    }
    return 0;
}
""",
    )
    assert ported.check(warnings=WARNINGS) >= {"scalar", "up", "down", "inner_index", "small_array"}
    assert "lastprivate(t)" in ported.function("scalar")
    assert ported.is_stable()


def test_big_work_arrays_are_copied_on_the_heap(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
#define BIG 3000000
static double huge[BIG];

void through_pointer(int n, int m, double *restrict work)
{
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < m; j++) work[j] = x[i + j];
        for (int j = 0; j < m; j++) y[i] += work[m - 1 - j] * j;
    }
}

void too_big_for_a_stack(int n)
{
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < BIG; j++) huge[j] = i + j % 3;
        y[i] = huge[BIG - 1 - i];
    }
}

void own_buffer(int n, int m)
{
    float *work = malloc(m * sizeof *work + 1);
    for (int i = n - 1; i >= 0; i--) {
        for (int j = 0; j < m; j++) work[j] = x[i + j];
        for (int j = 0; j < m; j++) y[i] += work[m - 1 - j] * j;
    }
    free(work);
}

double variable_length(int n, int m)
{
    double work[m][2];
    memset(work, 0, sizeof work);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < m; j++) work[j][0] = work[j][1] = x[i + j];
        for (int j = 0; j < m; j++) y[i] += work[m - 1 - j][1] * work[j][0];
    }
    return work[m - 1][1];
}

void measured(int n)
{
    static double table[40000];
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < 40000; j++) table[j] = i;
        y[i] = table[5] + sizeof table;
    }
}

int main(void)
{
    double work[40] = {0};
    show("start", 0);
    for (int n = 0; n < 100; n = 3 * n + 1) {
        through_pointer(n, 30, work), show("pointer", work[0] + 10 * work[29] + 100 * work[30]);
        own_buffer(n, 30), own_buffer(n, 0), show("own", 0);
        show("vla", variable_length(n, 11));
        measured(n), show("measured", 0);
    }
    too_big_for_a_stack(3), show("huge", huge[7]);
    return 0;
}
""",
    )
    assert ported.check(warnings=WARNINGS) >= {"through_pointer", "too_big_for_a_stack", "own_buffer"}
    for name in ("through_pointer", "too_big_for_a_stack", "own_buffer"):
        assert "pw_free" in ported.function(name)
    assert ported.races() == []
    assert ported.is_stable()


REDUCTIONS = (
    PRELUDE
    + r"""
struct totals { double sum; int hits; };
static int bin[4000];
static double counts[30000];

double scalars(int n, int all)
{
    double sum = 1, most = -INFINITY;
    int bits = 0;
    for (int i = 0; i < n; i++) {
        sum += x[i];
        if (x[i] > most) most = x[i];
        all = all && x[i] > 0;
        bits ^= i;
    }
    return n ? sum + 1e4 * most + 1e5 * all + 1e6 * bits : isinf(most) ? all : -1;
}

void member(int n, struct totals *restrict out)
{
    for (int i = 0; i < n; i++) out->sum += x[i];
}

double few_bins(int n)
{
    double q[4] = {1, 2, 3, 4};
    for (int i = 0; i < n; i++) q[bin[i] & 3] += x[i];
    return q[0] + 1e3 * q[1] + 1e6 * q[3];
}

void many_bins(int n)
{
    for (int i = 0; i < n; i++) counts[bin[i]] += x[i];
}

void unknown_bins(int n, double *restrict out)
{
    for (int i = 0; i < n; i++)
        if (x[i] > 2) out[bin[i]] += x[i];
}

void columns(int n, int m, double *restrict out)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            out[j] += x[i * m + j];
}

int main(void)
{
    struct totals totals = {2, 0};
    show("start", 0);
    /* portwright: skip */
    for (int i = 0; i < 4000; i++) bin[i] = i * i % 11;
    member(0, 0), columns(0, 9, 0);
    for (int n = 0; n < 400; n = 3 * n + 1) {
        double out[11] = {1, 2};
        show("scalars", scalars(n, 1)), show("scalars", scalars(n, 5));
        member(n, &totals), show("member", totals.sum);
        show("few", few_bins(n));
        many_bins(n), show("many", counts[1] + 1e4 * counts[9]);
        unknown_bins(n, out), show("unknown", out[1] + 1e4 * out[9]);
        columns(n, 9, out), show("columns", out[0] + 1e4 * out[8] + 1e8 * out[9]);
    }
    return 0;
}
"""
)


def test_reductions_of_every_form(tmp_path):
    ported = port(tmp_path, REDUCTIONS)
    assert ported.check(warnings=WARNINGS) == {"scalars", "member", "few_bins", "many_bins", "unknown_bins", "columns"}
    assert "reduction(max:most)" in ported.function("scalars")
    assert "omp ordered" in ported.function("many_bins")
    assert ported.races() == []
    assert ported.is_stable()


def test_exact_ports_reorder_no_sum(tmp_path):
    ported = port(tmp_path, REDUCTIONS, exact=True)
    assert not any(candidate.reorders for _, candidates in ported.proposals for candidate in candidates)
    assert {region.function.name for region, _ in ported.proposals} == {"columns"}
    assert all("reduction" not in ported.text(label) for label in ported.labels)


def test_nothing_is_touched_that_the_original_leaves_alone(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
void optional(int n, int k, double *restrict out)
{
    for (int i = 0; i < n; i++)
        if (k >= 0) out[k] += x[i];
}

void optional_maximum(int n, double *restrict most)
{
    for (int i = 0; i < n; i++)
        if (x[i] < 0)
            if (y[i] > *most) *most = y[i];
}

void unsigned_stop(int from, size_t n)
{
    for (int i = from; i < n; i++) y[i + 5] += 1;
}

int main(void)
{
    double out[2] = {1, 2};
    show("start", 0);
    optional(50, -100000000, out), optional(50, 1, out), optional_maximum(50, 0), show("optional", out[1]);
    unsigned_stop(-3, 50), show("skipped", 0);
    unsigned_stop(3, 50), show("ran", 0);
    return 0;
}
""",
    )
    assert ported.check() >= {"optional", "unsigned_stop"}


def test_wide_sums_link_without_another_library(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
double wide(int n)
{
    double _Complex z = 1;
    long double s = 2;
    for (int i = 0; i < n; i++) z += x[i] * 1.0i, s += x[i];
    return __real__ z + 10 * __imag__ z + s;
}

int main(void) { show("start", 0), show("wide", wide(100)); }
""",
    )
    assert ported.check() == {"wide"}


def test_simd_relies_on_an_enclosing_guard_only_for_the_same_arrays(tmp_path):
    ported = port(
        tmp_path,
        PRELUDE
        + r"""
void covered(int n, double *a, double *b)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < 32; j++) a[i * 32 + j] = b[i * 32 + j] + 1;
}

void within_a_row(int n, double *a)
{
    for (int i = 0; i < n; i++) {
        double *from = a + i * 64, *to = from + 1;
        for (int j = 0; j < 32; j++) to[j] = from[j] + 1;
    }
}

void (*kernels[])() = {covered, within_a_row};

int main(void)
{
    show("start", 0);
    covered(9, x, y), covered(9, x + 1, x), within_a_row(9, y), show("simd", 0);
}
""",
        flags=["-std=gnu17", "-w"],
    )
    assert ported.check() == {"covered", "within_a_row"}
    assert "omp simd" in ported.function("covered", "parallel loops with simd")
    assert "omp simd" not in ported.function("within_a_row", "parallel loops with simd")
