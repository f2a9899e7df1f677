// Conjugate gradients for Poisson's equation on the unit square, without a stored matrix.
// Usage: conjugate_gradients [interior points per side]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Field = std::vector<double>;

double dot(const Field& x, const Field& y)
{
    double sum = 0.0;
    for (std::size_t k = 0; k < x.size(); ++k)
        sum += x[k] * y[k];
    return sum;
}

// y = a x + b y
void axpby(double a, const Field& x, double b, Field& y)
{
    for (std::size_t k = 0; k < y.size(); ++k)
        y[k] = a * x[k] + b * y[k];
}

// The five-point Laplacian, negated. The outer ring of a field stays zero.
void laplacian(int n, const Field& u, Field& out)
{
    const int w = n + 2;
    for (int i = 1; i <= n; ++i)
        for (int j = 1; j <= n; ++j)
            out[i * w + j] = 4.0 * u[i * w + j] - u[(i - 1) * w + j] - u[(i + 1) * w + j] - u[i * w + j - 1]
                             - u[i * w + j + 1];
}

int main(int argc, char** argv)
{
    const int n = argc > 1 ? std::atoi(argv[1]) : 480;
    const int w = n + 2;
    const double h = 1.0 / (n + 1);
    Field exact(w * w), u(w * w), r(w * w), q(w * w);
    for (int i = 1; i <= n; ++i)
        for (int j = 1; j <= n; ++j) {
            const double x = i * h, y = j * h;
            exact[i * w + j] = 16.0 * x * (1 - x) * y * (1 - y) * std::exp(x - 2 * y);
        }
    laplacian(n, exact, r);

    Field p = r;
    double rho = dot(r, r);
    const double target = 1e-20 * rho;
    for (int iteration = 0; iteration < 10 * n && rho > target; ++iteration) {
        laplacian(n, p, q);
        const double alpha = rho / dot(p, q);
        axpby(alpha, p, 1.0, u);
        axpby(-alpha, q, 1.0, r);
        const double previous = rho;
        rho = dot(r, r);
        axpby(1.0, r, rho / previous, p);
    }

    double error = 0.0;
    for (int k = 0; k < w * w; ++k)
        error = std::max(error, std::abs(u[k] - exact[k]));
    std::printf("norm %.17g\ncentre %.17g\n", h * std::sqrt(dot(u, u)), u[w / 2 * w + w / 2]);
    std::printf("quarter %.17g\n", u[w / 4 * w + w / 4]);
    const bool ok = error < 1e-7;
    std::puts(ok ? "PASS" : "FAIL");
    return !ok;
}
