void spmv(int n, const int *start, const int *column, const double *value, const double *x, double *y)
{
#pragma omp parallel for
    for (int row = 0; row < n; row++) {
        double sum = 0;
        for (int entry = start[row]; entry < start[row + 1]; entry++)
            sum += value[entry] * x[column[entry]];
        y[row] = sum;
    }
}
