void gemm(int m, int n, int k, const double *a, const double *b, double *c)
{
#pragma omp target teams distribute parallel for map(to: a[0:m * k], b[0:k * n]) map(from: c[0:m * n])
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++)
            c[i * n + j] = 0;
        for (int p = 0; p < k; p++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * k + p] * b[p * n + j];
    }
}
