#include <cuda_runtime.h>

template <class T> static T *on_device(const T *host, size_t count)
{
    T *copy;
    cudaMalloc(&copy, count * sizeof(T));
    cudaMemcpy(copy, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

__global__ void multiply(int m, int n, const double *a, const double *x, double *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m)
        return;
    double sum = 0;
    for (int j = 0; j < n; j++)
        sum += a[i * n + j] * x[j];
    y[i] = sum;
}

extern "C" void gemv(int m, int n, const double *a, const double *x, double *y)
{
    double *da = on_device(a, m * n), *dx = on_device(x, n), *dy = on_device(y, m);
    multiply<<<(m + 127) / 128, 128>>>(m, n, da, dx, dy);
    cudaMemcpy(y, dy, m * sizeof *y, cudaMemcpyDeviceToHost);
    cudaFree(da);
    cudaFree(dx);
    cudaFree(dy);
}
