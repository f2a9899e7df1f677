#include <stdlib.h>

void jacobi(int n, int sweeps, const double *f, double *u)
{
    double *next = malloc(sizeof(double) * n * n);
    for (int sweep = 0; sweep < sweeps; sweep++) {
#pragma omp parallel for
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) {
                int at = i * n + j;
                next[at] = 0.25 * (f[at] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
            }
#pragma omp parallel for
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                u[i * n + j] = next[i * n + j];
    }
    free(next);
}
