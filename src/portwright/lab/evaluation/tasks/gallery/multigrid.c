/* Multigrid decomposition of a 2-D field, as error-bounded compressors do it: at each level, nodes that the next
 * coarser grid lacks keep only their difference from linear interpolation. Small differences are dropped, and
 * the field is rebuilt.
 * Usage: multigrid [intervals, a power of two] [tolerances] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(u, i, j) u[(size_t)(i) * (n + 1) + (j)]

/* Adds sign times the interpolant of the grid with spacing 2h to the new nodes of the grid with spacing h. */
static void interpolate(double *u, int n, int h, double sign)
{
    for (int i = 0; i <= n; i += 2 * h)
        for (int j = h; j < n; j += 2 * h)
            AT(u, i, j) += sign * 0.5 * (AT(u, i, j - h) + AT(u, i, j + h));
    for (int i = h; i < n; i += 2 * h) {
        for (int j = 0; j <= n; j += 2 * h)
            AT(u, i, j) += sign * 0.5 * (AT(u, i - h, j) + AT(u, i + h, j));
        for (int j = h; j < n; j += 2 * h)
            AT(u, i, j) += sign * 0.25 * (AT(u, i - h, j - h) + AT(u, i - h, j + h)
                                          + AT(u, i + h, j - h) + AT(u, i + h, j + h));
    }
}

static long drop_small(double *u, size_t count, double threshold)
{
    long kept = 0;
    for (size_t k = 0; k < count; k++) {
        if (fabs(u[k]) < threshold)
            u[k] = 0.0;
        else
            kept++;
    }
    return kept;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 2048;
    int tolerances = argc > 2 ? atoi(argv[2]) : 24;
    if (n < 2 || (n & (n - 1))) {
        fprintf(stderr, "the number of intervals must be a power of two\n");
        return 2;
    }
    size_t count = (size_t)(n + 1) * (n + 1);
    double *field = malloc(count * sizeof(double)), *u = malloc(count * sizeof(double));
    for (int i = 0; i <= n; i++)
        for (int j = 0; j <= n; j++) {
            double x = (double)i / n - 0.4, y = (double)j / n - 0.55;
            AT(field, i, j) = sin(9.0 * x) * cos(7.0 * y) + exp(-200.0 * (x * x + y * y));
        }

    int levels = (int)round(log2(n)), ok = 1;
    for (int t = 0; t < tolerances; t++) {
        double tolerance = 0.1 * pow(0.7, t);
        memcpy(u, field, count * sizeof(double));
        for (int h = 1; h < n; h *= 2)
            interpolate(u, n, h, -1.0);
        long kept = drop_small(u, count, tolerance / (levels + 1));
        for (int h = n / 2; h >= 1; h /= 2)
            interpolate(u, n, h, 1.0);

        /* Each level adds at most one threshold to the error. */
        double error = 0.0;
        for (size_t k = 0; k < count; k++)
            error = fmax(error, fabs(u[k] - field[k]));
        ok = ok && error <= tolerance;
        printf("tolerance %.3e: kept %ld, centre %.17g\n", tolerance, kept, AT(u, n / 2 + 1, n / 2 + 1));
    }
    puts(ok ? "PASS" : "FAIL");
    free(field);
    free(u);
    return !ok;
}
