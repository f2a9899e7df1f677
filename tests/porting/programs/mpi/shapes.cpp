// Whole numbers keep every sum exact. A loop that must be split says so.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

using Field = std::vector<double>;
struct Particle {
    double x, v;
};

static void show(const std::string& name, const Field& field)
{
    std::cout << name;
    for (double value : field)
        std::cout << ' ' << value;
    std::cout << std::endl;
}

static void step(const Field& from, Field& to, double& change)
{
    for (std::size_t i = 1; i < from.size() - 1; ++i) { // split
        to[i] = from[i - 1] - from[i + 1];
        change += to[i];
    }
}

static Field doubled(const Field& field)
{
    Field result(field.size());
    for (std::size_t i = 0; i < field.size(); ++i) // split
        result[i] = 2 * field[i];
    return result;
}

class Line {
public:
    explicit Line(int n) : cells(n) {}
    void fill()
    {
        for (std::size_t i = 0; i < cells.size(); ++i) // split
            cells[i] = 3 * i;
    }
    double last() const { return cells.back(); }

private:
    Field cells;
};

class Grid {
public:
    explicit Grid(int n) : side(n), values(n * n, 0.0), weights(n, 2.0) {}
    double& operator()(int i, int j) { return values[i * side + j]; }
    double operator()(int i, int j) const { return values[i * side + j]; }
    int size() const { return side; }
    void weigh()
    {
        for (int i = 0; i < side; ++i) // split
            weights[i] += values[i * side + 1];
        show("weights", weights);
    }

private:
    int side;
    Field values, weights;
};

static void advance(const Grid& from, Grid& to)
{
    for (int i = 1; i < from.size() - 1; ++i) // split
        for (int j = 0; j < from.size(); ++j)
            to(i, j) = from(i - 1, j) + from(i + 1, j) + i;
}

static void classes_and_tables(int n)
{
    Grid now(n), next(n);
    now(0, 1) = 5;
    std::vector<Field> table(n, Field(n, 1.0)), older = table;
    for (int t = 0; t < 3; ++t) {
        advance(now, next);
        std::swap(now, next);
        for (int i = 1; i < n - 1; ++i) // split
            for (int j = 1; j < n; ++j)
                table[i][j] = older[i - 1][j - 1] - older[i + 1][j] + now(i, j);
        older = table;
        table.swap(older);
    }
    now.weigh();
    std::cout << now(n / 2, 1) << '\n';
    for (const Field& row : table)
        show("row", row);
}

int main()
{
    int n, offset;
    std::ifstream input("input.txt");
    std::ofstream output;
    output.open(std::string("output") + ".txt", std::ios::app);
    if (!(std::cin >> n) || !(input >> offset))
        return 9;
    const auto start = std::chrono::steady_clock::now();

    Field u(n), v(n, 0.0), ones(n, 1.0);
    for (int i = 0; i < n; ++i) // split
        u[i] = i * i + ones[i];
    double change = 5;
    for (int t = 0; t < 3; ++t) {
        step(u, v, change);
        std::swap(u, v);
        step(u, v, change);
        u.swap(v);
        v = u;
    }
    Field kept = u;
    std::fill(u.begin(), u.end(), 2.0);
    std::copy(kept.begin(), kept.begin() + n / 2, u.begin() + 1);
    v.resize(n + 3, 7.0);
    step(v, v, change);
    v.push_back(4);
    show("u", u);
    show("v", v);
    const Field twice = doubled(kept);
    show("twice", twice);
    std::cout << change << ' ' << std::accumulate(kept.begin(), kept.end(), 0.0) << ' '
              << *std::max_element(u.begin(), u.end()) << '\n';

    std::vector<Particle> particles(n);
    double* force = new double[n];
    std::vector<int> counts(3, 1);
    for (int i = 0; i < n; ++i) // split
        particles[i] = {double(i), 1.0}, force[i] = i % 3;
    for (Particle& p : particles) // split
        p.x += p.v + force[int(p.x) / 2];
    for (const Particle& p : particles) // split
        counts[int(p.x) % 3]++;
    delete[] force;
    Line line(n);
    line.fill();
    const Line copy = line;
    classes_and_tables(n);
    output << particles.back().x << ' ' << counts[0] << ' ' << counts[2] << ' ' << copy.last() + offset << '\n';
    return std::chrono::steady_clock::now() < start;
}
