// Dense matrix-vector products, plain and transposed: power iteration for the largest singular value.
// Usage: gemv [order] [iterations]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char **argv)
{
    const int n = argc > 1 ? std::atoi(argv[1]) : 3000, iterations = argc > 2 ? std::atoi(argv[2]) : 60;
    const double pi = 3.14159265358979323846;
    std::vector<double> a(std::size_t(n) * n), x(n, 1.0), y(n);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            a[j * n + i] = double(std::min(i, j) + 1) / n;

    double sigma = 0;
    for (int it = 0; it < iterations; it++) {
        std::fill(y.begin(), y.end(), 0.0);
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++)
                y[i] += a[j * n + i] * x[j];
        double squares = 0;
        for (int j = 0; j < n; j++) {
            x[j] = 0;
            for (int i = 0; i < n; i++)
                x[j] += a[j * n + i] * y[i];
            squares += x[j] * x[j];
        }
        sigma = std::sqrt(std::sqrt(squares));
        for (double &value : x)
            value /= sigma * sigma;
    }

    const double exact = 0.25 / (n * std::pow(std::sin(pi / (4 * n + 2)), 2));
    std::printf("largest singular value%25.17E\nends of its vector%25.17E%25.17E\n", sigma, x.front(), x.back());
    if (std::fabs(sigma / exact - 1) < 1e-10) {
        std::puts("PASS");
        return 0;
    }
    std::puts("FAIL");
    std::fputs("STOP 1\n", stderr);
    return 1;
}
