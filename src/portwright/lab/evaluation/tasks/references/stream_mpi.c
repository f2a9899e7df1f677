/* STREAM: copy, scale, add and triad on three long vectors.
 * Usage: stream [length] [repeats] */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long n = argc > 1 ? atol(argv[1]) : 8000000;
    int repeats = argc > 2 ? atoi(argv[2]) : 25;
    const double scalar = 0.42;
    long first = n * rank / size, own = n * (rank + 1) / size - first;
    double *a = calloc(own + 1, sizeof *a), *b = calloc(own + 1, sizeof *b), *c = calloc(own + 1, sizeof *c);
    if (!a || !b || !c) {
        fprintf(stderr, "out of memory\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    for (long i = 0; i < own; i++) {
        a[i] = 1.0 + (double)(first + i) / n;
        b[i] = 2.0;
        c[i] = 0.0;
    }

    for (int r = 0; r < repeats; r++) {
        for (long i = 0; i < own; i++)
            c[i] = a[i];
        for (long i = 0; i < own; i++)
            b[i] = scalar * c[i];
        for (long i = 0; i < own; i++)
            c[i] = a[i] + b[i];
        for (long i = 0; i < own; i++)
            a[i] = b[i] + scalar * c[i];
    }

    /* Each repeat multiplies a by the same factor. */
    double growth = pow(scalar * (2.0 + scalar), repeats);
    double sum_a = 0, sum_b = 0, sum_c = 0, error = 0;
    for (long i = 0; i < own; i++) {
        sum_a += a[i];
        sum_b += b[i];
        sum_c += c[i];
        error += fabs(a[i] / growth - (1.0 + (double)(first + i) / n));
    }
    double sums[] = {sum_a, sum_b, sum_c, error};
    MPI_Allreduce(MPI_IN_PLACE, sums, 4, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    int ok = sums[3] / n < 1e-12;
    if (rank == 0) {
        printf("mean a %.17g\nmean b %.17g\nmean c %.17g\n", sums[0] / n, sums[1] / n, sums[2] / n);
        puts(ok ? "PASS" : "FAIL");
    }
    MPI_Finalize();
    free(a);
    free(b);
    free(c);
    return !ok;
}
