#include <cuda_runtime.h>

template <class T> static T *on_device(const T *host, size_t count)
{
    T *copy;
    cudaMalloc(&copy, count * sizeof(T));
    cudaMemcpy(copy, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

__global__ void relax(int n, const double *f, const double *u, double *next)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x, i = at / n, j = at % n;
    if (i > 0 && i < n - 1 && j > 0 && j < n - 1)
        next[at] = 0.25 * (f[at] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
}

extern "C" void jacobi(int n, int sweeps, const double *f, double *u)
{
    double *df = on_device(f, n * n), *grids[2] = {on_device(u, n * n), on_device(u, n * n)};
    for (int sweep = 0; sweep < sweeps; sweep++)
        relax<<<(n * n + 127) / 128, 128>>>(n, df, grids[sweep % 2], grids[1 - sweep % 2]);
    cudaMemcpy(u, grids[sweeps % 2], n * n * sizeof *u, cudaMemcpyDeviceToHost);
    cudaFree(df);
    cudaFree(grids[0]);
    cudaFree(grids[1]);
}
