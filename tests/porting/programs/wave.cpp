// Classes, templates, containers and complex numbers around kernels.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <vector>
using namespace std;
using Amplitude = complex<double>;

struct Body { double x, v; };

class Field {
public:
    explicit Field(int n) : n(n), now(n, 1.5), next(n) {}
    void advance()
    {
        for (int i = 1; i < n - 1; ++i) next[i] = max(now[i - 1], now[i + 1]) + i;
        now.swap(next);
    }
    int n;
    vector<double> now, next;
};

template <class T> T norm1(const vector<T> &x)
{
    T total = 0;
    for (size_t i = 0; i < x.size(); ++i) total += std::abs(x[i]) / T(x.size());
    return total;
}

int main()
{
    typedef float real;
    Field field(300);
    for (int t = 0; t < 4; ++t) field.advance();
    printf("%.17g\n", norm1(field.now));

    vector<Body> bodies(100, Body{1, 2});
    for (Body &body : bodies) body.x += real(0.1) * body.v;
    vector<vector<double>> rows(35, vector<double>(33));
    for (int i = 0; i < 35; ++i)
        for (int j = 0; j < 33; ++j) rows[i][j] = std::sin(i) * bodies[j].x + __builtin_popcount(j);
    printf("%.17g\n", rows[34][31]);

    vector<Amplitude> psi(200);
    const Amplitude phase = polar(1.0, 0.3);
    Amplitude overlap = 0;
    for (size_t k = 0; k < psi.size(); ++k) {
        const Amplitude wave = polar(1.0, 0.01 * k);
        psi[k] = wave * phase;
    }
    for (size_t k = 0; k < psi.size(); ++k) overlap += conj(phase) * psi[k];
    printf("%.15g %.15g\n", overlap.real(), psi[7].imag());

    static int cube[3][4][5][6];
    for (int a = 0; a < 3; ++a)
        for (int b = 0; b < 4; ++b)
            for (int c = 0; c < 5; ++c)
                for (int d = 5; d >= 0; --d) cube[a][b][c][d] = ((a * 10 + b) * 10 + c) * 10 + d;
    printf("%d %d\n", cube[2][1][4][3], cube[1][3][0][5]);
}
