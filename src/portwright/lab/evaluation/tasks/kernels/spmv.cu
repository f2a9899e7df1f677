#include <cuda_runtime.h>

template <class T> static T *on_device(const T *host, size_t count)
{
    T *copy;
    cudaMalloc(&copy, count * sizeof(T));
    cudaMemcpy(copy, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

__global__ void multiply(int n, const int *start, const int *column, const double *value, const double *x, double *y)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n)
        return;
    double sum = 0;
    for (int entry = start[row]; entry < start[row + 1]; entry++)
        sum += value[entry] * x[column[entry]];
    y[row] = sum;
}

extern "C" void spmv(int n, const int *start, const int *column, const double *value, const double *x, double *y)
{
    int *dstart = on_device(start, n + 1), *dcolumn = on_device(column, start[n]);
    double *dvalue = on_device(value, start[n]), *dx = on_device(x, n), *dy = on_device(y, n);
    multiply<<<(n + 127) / 128, 128>>>(n, dstart, dcolumn, dvalue, dx, dy);
    cudaMemcpy(y, dy, n * sizeof *y, cudaMemcpyDeviceToHost);
    cudaFree(dstart);
    cudaFree(dcolumn);
    cudaFree(dvalue);
    cudaFree(dx);
    cudaFree(dy);
}
