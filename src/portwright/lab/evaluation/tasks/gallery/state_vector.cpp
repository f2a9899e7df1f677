// A state-vector simulation of the quantum Fourier transform, applied to a basis state.
// Usage: state_vector [qubits]
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Amplitude = std::complex<double>;
using State = std::vector<Amplitude>;

const double pi = 3.14159265358979323846;

void apply_gate(State& psi, int target, const Amplitude gate[2][2])
{
    const std::size_t bit = std::size_t(1) << target;
    for (std::size_t block = 0; block < psi.size(); block += 2 * bit)
        for (std::size_t i = block; i < block + bit; ++i) {
            const Amplitude zero = psi[i], one = psi[i + bit];
            psi[i] = gate[0][0] * zero + gate[0][1] * one;
            psi[i + bit] = gate[1][0] * zero + gate[1][1] * one;
        }
}

void controlled_phase(State& psi, int control, int target, double angle)
{
    const std::size_t both = (std::size_t(1) << control) | (std::size_t(1) << target);
    const Amplitude phase = std::polar(1.0, angle);
    for (std::size_t i = 0; i < psi.size(); ++i)
        if ((i & both) == both)
            psi[i] *= phase;
}

std::size_t reversed(std::size_t i, int bits)
{
    std::size_t r = 0;
    for (int b = 0; b < bits; ++b)
        r |= (i >> b & 1) << (bits - 1 - b);
    return r;
}

int main(int argc, char** argv)
{
    const int qubits = argc > 1 ? std::atoi(argv[1]) : 21;
    const std::size_t size = std::size_t(1) << qubits, input = size / 3;
    const double s = std::sqrt(0.5);
    const Amplitude hadamard[2][2] = {{s, s}, {s, -s}};

    State psi(size);
    psi[input] = 1.0;
    for (int target = qubits - 1; target >= 0; --target) {
        apply_gate(psi, target, hadamard);
        for (int control = target - 1; control >= 0; --control)
            controlled_phase(psi, control, target, pi / (std::size_t(1) << (target - control)));
    }

    // The transform of a basis state is a plane wave, in bit-reversed order.
    Amplitude overlap = 0.0;
    double norm = 0.0;
    for (std::size_t k = 0; k < size; ++k) {
        const Amplitude wave = std::polar(1.0 / std::sqrt(size), 2 * pi * (input * reversed(k, qubits) % size) / size);
        overlap += std::conj(wave) * psi[k];
        norm += std::norm(psi[k]);
    }
    std::printf("norm %.17g\nfidelity %.17g\n", norm, std::norm(overlap));
    std::printf("last amplitude %.17g %.17g\n", psi[size - 1].real(), psi[size - 1].imag());
    const bool ok = std::abs(norm - 1.0) < 1e-9 && std::abs(overlap - 1.0) < 1e-9;
    std::puts(ok ? "PASS" : "FAIL");
    return !ok;
}
