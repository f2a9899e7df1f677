// A 1-D electrostatic particle-in-cell code: cold electrons oscillate at the plasma frequency, here 1.
// Usage: particle_in_cell [particles] [steps] [cells]
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Particle {
    double x, v;
};

const double pi = 3.14159265358979323846;
const double length = 2 * pi;

// Cloud-in-cell weighting onto a periodic grid, over a uniform background of ions.
void deposit(const std::vector<Particle>& particles, std::vector<double>& rho)
{
    const int cells = rho.size();
    const double dx = length / cells, charge = -double(cells) / particles.size();
    for (int c = 0; c < cells; ++c)
        rho[c] = 1.0;
    for (const Particle& p : particles) {
        const double s = p.x / dx;
        const int left = int(s);
        const double f = s - left;
        rho[left % cells] += charge * (1.0 - f);
        rho[(left + 1) % cells] += charge * f;
    }
}

// Integrates Gauss's law, and removes the mean.
void solve_field(const std::vector<double>& rho, std::vector<double>& field)
{
    const int cells = rho.size();
    const double dx = length / cells;
    double mean = field[0] = 0.0;
    for (int c = 1; c < cells; ++c) {
        field[c] = field[c - 1] + 0.5 * dx * (rho[c - 1] + rho[c]);
        mean += field[c] / cells;
    }
    for (int c = 0; c < cells; ++c)
        field[c] -= mean;
}

// One leapfrog step. Returns the mean kinetic energy.
double push(std::vector<Particle>& particles, const std::vector<double>& field, double kick, double dt)
{
    const int cells = field.size();
    const double dx = length / cells;
    double kinetic = 0.0;
    for (Particle& p : particles) {
        const double s = p.x / dx;
        const int left = int(s);
        const double f = s - left;
        p.v -= kick * ((1.0 - f) * field[left % cells] + f * field[(left + 1) % cells]);
        p.x += dt * p.v;
        p.x -= length * std::floor(p.x / length);
        kinetic += 0.5 * p.v * p.v;
    }
    return kinetic / particles.size();
}

int main(int argc, char** argv)
{
    const int count = argc > 1 ? std::atoi(argv[1]) : 500000;
    const int steps = argc > 2 ? std::atoi(argv[2]) : 120;
    const int cells = argc > 3 ? std::atoi(argv[3]) : 256;
    const double dt = 0.04, amplitude = 0.05;

    std::vector<Particle> particles(count);
    for (int i = 0; i < count; ++i) {
        const double golden = (i + 0.5) * 0.6180339887498949;
        const double x = length * (golden - std::floor(golden));
        particles[i] = {x + amplitude * std::sin(x), 0.0};
    }

    std::vector<double> rho(cells), field(cells);
    double kinetic = 0.0;
    for (int step = 0; step < steps; ++step) {
        deposit(particles, rho);
        solve_field(rho, field);
        kinetic = push(particles, field, step == 0 ? dt / 2 : dt, dt);
    }

    const double peak = amplitude * amplitude / 4, expected = peak * std::pow(std::sin((steps - 0.5) * dt), 2);
    std::printf("kinetic energy %.17g\nfield at a quarter %.17g\n", kinetic, field[cells / 4]);
    std::printf("first particle %.17g %.17g\n", particles[0].x, particles[0].v);
    const bool ok = std::abs(kinetic - expected) < 0.02 * peak;
    std::puts(ok ? "PASS" : "FAIL");
    return !ok;
}
