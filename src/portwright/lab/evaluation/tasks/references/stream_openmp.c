/* STREAM: copy, scale, add and triad on three long vectors.
 * Usage: stream [length] [repeats] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long n = argc > 1 ? atol(argv[1]) : 8000000;
    int repeats = argc > 2 ? atoi(argv[2]) : 25;
    const double scalar = 0.42;
    double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), *c = malloc(n * sizeof *c);
    if (!a || !b || !c) {
        fprintf(stderr, "out of memory\n");
        return 2;
    }

    for (long i = 0; i < n; i++) {
        a[i] = 1.0 + (double)i / n;
        b[i] = 2.0;
        c[i] = 0.0;
    }

    for (int r = 0; r < repeats; r++) {
#pragma omp parallel for
        for (long i = 0; i < n; i++)
            c[i] = a[i];
#pragma omp parallel for
        for (long i = 0; i < n; i++)
            b[i] = scalar * c[i];
#pragma omp parallel for
        for (long i = 0; i < n; i++)
            c[i] = a[i] + b[i];
#pragma omp parallel for
        for (long i = 0; i < n; i++)
            a[i] = b[i] + scalar * c[i];
    }

    /* Each repeat multiplies a by the same factor. */
    double growth = pow(scalar * (2.0 + scalar), repeats);
    double sum_a = 0, sum_b = 0, sum_c = 0, error = 0;
    for (long i = 0; i < n; i++) {
        sum_a += a[i];
        sum_b += b[i];
        sum_c += c[i];
        error += fabs(a[i] / growth - (1.0 + (double)i / n));
    }
    printf("mean a %.17g\nmean b %.17g\nmean c %.17g\n", sum_a / n, sum_b / n, sum_c / n);
    int ok = error / n < 1e-12;
    puts(ok ? "PASS" : "FAIL");
    free(a);
    free(b);
    free(c);
    return !ok;
}
