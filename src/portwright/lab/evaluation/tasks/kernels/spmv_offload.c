void spmv(int n, const int *start, const int *column, const double *value, const double *x, double *y)
{
    int entries = start[n];
#pragma omp target teams distribute parallel for \
    map(to: start[0:n + 1], column[0:entries], value[0:entries], x[0:n]) map(from: y[0:n])
    for (int row = 0; row < n; row++) {
        double sum = 0;
        for (int entry = start[row]; entry < start[row + 1]; entry++)
            sum += value[entry] * x[column[entry]];
        y[row] = sum;
    }
}
