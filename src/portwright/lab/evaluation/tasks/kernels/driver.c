/* Calls the kernel that a macro names, on seeded values, and prints every result.
 * Usage: driver size seed */
#include <stdio.h>
#include <stdlib.h>

static unsigned long long state;

static double draw(void)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (double)(state >> 11) / 9007199254740992.0;
}

static double *drawn(long count)
{
    double *values = malloc(count * sizeof *values);
    for (long i = 0; i < count; i++)
        values[i] = 0.25 + draw();
    return values;
}

/* A timed run has a third argument, and prints a sum. */
static void show(int brief, long count, const double *values)
{
    double sum = 0;
    for (long i = 0; i < count; i++)
        if (brief)
            sum += values[i];
        else
            printf("%.17g\n", values[i]);
    if (brief)
        printf("%.17g\n", sum);
}

void axpy(int n, double a, const double *x, double *y);
void gemv(int m, int n, const double *a, const double *x, double *y);
void gemm(int m, int n, int k, const double *a, const double *b, double *c);
void spmv(int n, const int *start, const int *column, const double *value, const double *x, double *y);
void jacobi(int n, int sweeps, const double *f, double *u);
void cg(int n, const double *a, const double *b, double *x);

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int n = atoi(argv[1]), timed = argc > 3, repeats = timed ? atoi(argv[3]) : 1;
    long count = n;
    state = atol(argv[2]);
#if defined(AXPY)
    double *x = drawn(n), *result = drawn(n), a = 1 + draw();
    while (repeats--)
        axpy(n, a, x, result);
#elif defined(GEMV)
    int columns = n + 3;
    double *a = drawn((long)n * columns), *x = drawn(columns), *result = drawn(n);
    while (repeats--)
        gemv(n, columns, a, x, result);
#elif defined(GEMM)
    int columns = n + 3, inner = n + 5;
    count = (long)n * columns;
    double *a = drawn((long)n * inner), *b = drawn((long)inner * columns), *result = drawn(count);
    while (repeats--)
        gemm(n, columns, inner, a, b, result);
#elif defined(SPMV)
    int *start = calloc(n + 1, sizeof *start), *column = malloc(9L * n * sizeof *column);
    for (int row = 0; row < n; row++) {
        start[row + 1] = start[row] + (row == 0 ? 1 : (int)(9 * draw()));
        for (int entry = start[row]; entry < start[row + 1]; entry++)
            column[entry] = (int)(n * draw());
    }
    double *value = drawn(start[n]), *x = drawn(n), *result = drawn(n);
    while (repeats--)
        spmv(n, start, column, value, x, result);
#elif defined(JACOBI)
    count = (long)n * n;
    double *f = drawn(count), *result = drawn(count);
    while (repeats--)
        jacobi(n, 4 + n % 3, f, result);
#elif defined(CG)
    double *a = drawn((long)n * n), *b = drawn(n), *result = drawn(n);
    for (long i = 0; i < n; i++) {
        for (long j = 0; j < i; j++)
            a[i * n + j] = a[j * n + i];
        a[i * n + i] += 2 * n + i;
    }
    while (repeats--)
        cg(n, a, b, result);
#endif
    show(timed, count, result);
    return 0;
}
