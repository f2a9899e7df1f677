// Callees that only the host can run as they stand, work arrays, and a template with two instantiations.
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <vector>

static const double weights[3] = {0.25, 0.5, 0.25};
static double *samples;
static int stride = 2;

static double sample(int i) { return samples[i * stride]; }
static double smoothed(int i) { return weights[0] * sample(i) + weights[1] * sample(i + 1) + weights[2] * sample(i + 2); }
static double last_of(const std::vector<double> &v, int back) { return v[v.size() - 1 - back]; }
static double power(std::complex<double> z) { return std::norm(z * z); }

class Table {
public:
    Table(int rows, int columns) : columns_(columns), cells_(rows * columns, 0.5) {}
    double &operator()(int row, int column) { return cells_[row * columns_ + column]; }

private:
    int columns_;
    std::vector<double> cells_;
};

template <class T> T total(const std::vector<T> &x, int n)
{
    T sum = 0;
    for (int i = 0; i < n; ++i) sum += x[i] * T(2);
    return sum;
}

int main(int argc, char **)
{
    const int n = 99 + argc, width = 4 + argc;
    samples = (double *)calloc(400, sizeof *samples);
    for (int i = 1; i < 400; ++i) samples[i] = samples[i - 1] + i % 3;
    std::vector<double> y(n), z(n);
#pragma omp parallel for
    for (int i = 0; i < n; ++i) y[i] = smoothed(i);
    for (int i = 0; i < n; ++i) z[i] = last_of(y, i) + power(std::complex<double>(i, 1));
    printf("%.17g %.17g\n", y[n - 1], z[3]);

    Table table(n, width);
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < width; ++j) table(i, j) += y[i] * j;
    printf("%.17g\n", table(n - 1, 2));

    double *work = (double *)calloc(width, sizeof *work);
    std::vector<double> row(width);
    for (int i = 0; i < n; ++i) {
        for (int k = 0; k < width; ++k) work[k] = y[i] + k;
        for (int k = 0; k < width; ++k) row[k] = work[width - 1 - k] * k;
        z[i] = row[1] + row[2];
    }
    printf("%.17g %.17g %.17g\n", z[50], work[1], row[3]);
    printf("%.17g %ld\n", total(z, n), total(std::vector<long>(n, 3), n));
}
