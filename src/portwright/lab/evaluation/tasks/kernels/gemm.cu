#include <cuda_runtime.h>

template <class T> static T *on_device(const T *host, size_t count)
{
    T *copy;
    cudaMalloc(&copy, count * sizeof(T));
    cudaMemcpy(copy, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

__global__ void multiply(int m, int n, int k, const double *a, const double *b, double *c)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= m * n)
        return;
    double sum = 0;
    for (int p = 0; p < k; p++)
        sum += a[at / n * k + p] * b[p * n + at % n];
    c[at] = sum;
}

extern "C" void gemm(int m, int n, int k, const double *a, const double *b, double *c)
{
    double *da = on_device(a, m * k), *db = on_device(b, k * n), *dc = on_device(c, m * n);
    multiply<<<(m * n + 127) / 128, 128>>>(m, n, k, da, db, dc);
    cudaMemcpy(c, dc, m * n * sizeof *c, cudaMemcpyDeviceToHost);
    cudaFree(da);
    cudaFree(db);
    cudaFree(dc);
}
