#include <cuda_runtime.h>

template <class T> static T *on_device(const T *host, size_t count)
{
    T *copy;
    cudaMalloc(&copy, count * sizeof(T));
    cudaMemcpy(copy, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

__global__ void update(int n, double a, const double *x, double *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = a * x[i] + y[i];
}

extern "C" void axpy(int n, double a, const double *x, double *y)
{
    double *dx = on_device(x, n), *dy = on_device(y, n);
    update<<<(n + 127) / 128, 128>>>(n, a, dx, dy);
    cudaMemcpy(y, dy, n * sizeof *y, cudaMemcpyDeviceToHost);
    cudaFree(dx);
    cudaFree(dy);
}
