#include <stdlib.h>

void cg(int n, const double *a, const double *b, double *x)
{
    double *r = malloc(n * sizeof *r), *p = malloc(n * sizeof *p), *q = malloc(n * sizeof *q);
    double squared = 0;
    for (int i = 0; i < n; i++) {
        x[i] = 0;
        r[i] = p[i] = b[i];
        squared += b[i] * b[i];
    }
    double goal = 1e-24 * squared;
#pragma omp target data map(to: a[0:n * n])
    while (squared > goal) {
#pragma omp target teams distribute parallel for map(to: a[0:n * n], p[0:n]) map(from: q[0:n])
        for (int i = 0; i < n; i++) {
            double sum = 0;
            for (int j = 0; j < n; j++)
                sum += a[i * n + j] * p[j];
            q[i] = sum;
        }
        double curvature = 0, previous = squared;
        for (int i = 0; i < n; i++)
            curvature += p[i] * q[i];
        squared = 0;
        for (int i = 0; i < n; i++) {
            x[i] += previous / curvature * p[i];
            r[i] -= previous / curvature * q[i];
            squared += r[i] * r[i];
        }
        for (int i = 0; i < n; i++)
            p[i] = r[i] + squared / previous * p[i];
    }
    free(r);
    free(p);
    free(q);
}
