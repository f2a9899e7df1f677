// Dense matrix product, C = alpha A B + beta C.
// Usage: gemm [order]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Vector = std::vector<double>;

void gemm(int n, double alpha, const Vector& a, const Vector& b, double beta, Vector& c)
{
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j) {
            double sum = 0.0;
            for (int k = 0; k < n; ++k)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
}

Vector times(int n, const Vector& m, const Vector& x)
{
    Vector y(n, 0.0);
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j)
            y[i] += m[i * n + j] * x[j];
    return y;
}

int main(int argc, char** argv)
{
    const int n = argc > 1 ? std::atoi(argv[1]) : 900;
    const double alpha = 1.5, beta = 0.25;
    Vector a(n * n), b(n * n), c(n * n), x(n);
    for (int i = 0; i < n; ++i) {
        x[i] = 1.0 + std::sin(i);
        for (int j = 0; j < n; ++j) {
            a[i * n + j] = 1.0 / (1 + (i + 2 * j) % 17);
            b[i * n + j] = (3 * i + j) % 11 / 7.0;
            c[i * n + j] = double(i - j) / n;
        }
    }
    const Vector abx = times(n, a, times(n, b, x)), cx = times(n, c, x);

    gemm(n, alpha, a, b, beta, c);

    // Freivalds' check: the product must act on a vector as its factors do.
    const Vector result = times(n, c, x);
    double worst = 0.0, trace = 0.0;
    for (int i = 0; i < n; ++i) {
        worst = std::max(worst, std::abs(result[i] / (alpha * abx[i] + beta * cx[i]) - 1.0));
        trace += c[i * n + i];
    }
    std::printf("trace %.17g\ntop right %.17g\nbottom left %.17g\n", trace, c[n - 1], c[(n - 1) * n]);
    const bool ok = worst < 1e-11;
    std::puts(ok ? "PASS" : "FAIL");
    return !ok;
}
