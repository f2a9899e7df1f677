"""Ported C++ prints what the original does."""

from support.emitting import port

PROGRAM = r"""#include <array>
#include <complex>
#include <cstdio>
#include <vector>

static void show(const char *name, const std::vector<double> &values, double extra = 0)
{
    unsigned long hash = 0;
    for (double value : values) hash = hash * 31 + (unsigned long)(long)value;
    std::printf("%s %lu %.17g\n", name, hash, extra);
}

void shift(std::vector<double> &out, const std::vector<double> &in)
{
    for (std::size_t i = 1; i < in.size(); ++i) out[i] = in[i - 1] + 1;
}

void each(std::vector<double> &values)
{
    for (double &value : values) value = 2 * value + 1;
}

void total(const std::vector<double> &values, double &sum)
{
    for (std::size_t i = 0; i < values.size(); ++i) sum += values[i];
}

double work_vector(std::vector<double> &out, int n, int m)
{
    std::vector<double> work(m);
    for (int i = 0; i < n; ++i) {
        for (int j = 0; j < m; ++j) work[j] = i + j;
        for (int j = 0; j < m; ++j) out[i] += work[m - 1 - j] * j;
    }
    return work[0];
}

double work_array(std::vector<double> &out, int n)
{
    std::array<double, 50000> work{};
    for (int i = 0; i < n; ++i) {
        for (int j = 0; j < 50000; ++j) work[j] = i + j % 3;
        out[i] = work[49999];
    }
    return work[1];
}

std::vector<double> histogram(const std::vector<double> &values)
{
    std::vector<double> counts(7, 1);
    for (std::size_t i = 0; i < values.size(); ++i) counts[(int)values[i] % 7] += 1;
    return counts;
}

double phase(const std::vector<double> &values)
{
    std::complex<double> sum = 1;
    for (double value : values) sum += std::complex<double>(value, 1);
    return sum.real() + 100 * sum.imag();
}

struct Grid {
    static double weights[900];
    int n = 0;
    double *cells = nullptr, *old = nullptr;
    double energy = 1;
    double &at(int i, int j) { return cells[i * n + j]; }
    void relax()
    {
        for (int i = 0; i < n; ++i)
            for (int j = 0; j < n; ++j) at(i, j) = old[i * n + j] + i;
    }
    void measure()
    {
        for (int i = 0; i < n * n; ++i) energy += cells[i] + weights[i];
    }
};

double Grid::weights[900] = {1, 2};

template <typename T, int Step> T generic(const T *values, int n)
{
    T sum = 0;
    for (int i = 0; i < n; ++i) sum += values[i] * Step;
    return sum;
}

template <int Lag> void lagged(double *values, int n)
{
    for (int i = Lag; i < n; ++i) values[i] += values[i - Lag];
}

int main()
{
    for (int n = 0; n < 30; n = 3 * n + 2) {
        std::vector<double> a(n * n, 2), b(n * n, 3);
        double sum = 1;
        shift(a, b), shift(b, b), show("shift", a), show("shift", b);
        each(b), show("each", b);
        total(b, sum), show("total", b, sum);
        if (n) total(a, a[1]), show("total in place", a);
        show("vector", a, work_vector(a, n, 9));
        show("array", a, work_array(a, n));
        show("histogram", histogram(b), phase(b));
        Grid grid;
        grid.n = n, grid.cells = a.data(), grid.old = b.data();
        grid.relax(), grid.measure(), show("grid", a, grid.energy);
        int whole[3] = {1, 2, 3};
        show("generic", a, generic<int, 3>(whole, 3) + generic<double, 2>(a.data(), n));
        lagged<0>(a.data(), n * n), lagged<1>(a.data(), n * n), show("lagged", a);
    }
}
"""


def test_containers_references_members_and_templates(tmp_path):
    ported = port(tmp_path, PROGRAM, "t.cpp")
    ran = {name.rpartition("::")[2] for name in ported.check(warnings=["-Wall", "-Wextra", "-Werror"])}
    assert ran == {
        "phase",
        "shift",
        "each",
        "total",
        "work_vector",
        "work_array",
        "histogram",
        "relax",
        "measure",
        "generic",
    }
    assert ported.races() == []
    generic = [candidates[0] for region, candidates in ported.proposals if region.function.name == "generic"]
    assert [candidate.reorders for candidate in generic] == [True]
