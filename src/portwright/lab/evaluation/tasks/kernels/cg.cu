#include <cuda_runtime.h>
#include <vector>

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

extern "C" void cg(int n, const double *a, const double *b, double *x)
{
    std::vector<double> r(b, b + n), p(r), q(n);
    double *da = on_device(a, n * n), *dp = on_device(b, n), *dq = on_device(b, n);
    double squared = 0;
    for (int i = 0; i < n; i++) {
        x[i] = 0;
        squared += b[i] * b[i];
    }
    for (double goal = 1e-24 * squared; squared > goal;) {
        cudaMemcpy(dp, p.data(), n * sizeof *dp, cudaMemcpyHostToDevice);
        multiply<<<(n + 127) / 128, 128>>>(n, n, da, dp, dq);
        cudaMemcpy(q.data(), dq, n * sizeof *dq, cudaMemcpyDeviceToHost);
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
    cudaFree(da);
    cudaFree(dp);
    cudaFree(dq);
}
