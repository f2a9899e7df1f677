// Hyperdimensional classification: samples are encoded as long bipolar vectors, bundled into one prototype per
// class, and classified by cosine similarity.
// Usage: hypervector [samples] [dimensions]
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

constexpr int features = 64, levels = 16, classes = 10;

struct Encoder {
    int dimensions;
    std::vector<int> position, level;

    Encoder(int d, std::mt19937& rng) : dimensions(d), position(features * d), level(levels * d)
    {
        for (int& x : position)
            x = rng() % 2 ? 1 : -1;
        // Neighbouring levels differ in few places.
        for (int k = 0; k < d; ++k) {
            const int sign = rng() % 2 ? 1 : -1, flip = rng() % levels;
            for (int l = 0; l < levels; ++l)
                level[l * d + k] = l > flip ? -sign : sign;
        }
    }

    // Binds each feature's position to its level, and takes the majority.
    void encode(const int* sample, int* code) const
    {
        for (int k = 0; k < dimensions; ++k)
            code[k] = 0;
        for (int f = 0; f < features; ++f)
            for (int k = 0; k < dimensions; ++k)
                code[k] += position[f * dimensions + k] * level[sample[f] * dimensions + k];
        for (int k = 0; k < dimensions; ++k)
            code[k] = code[k] > 0 ? 1 : -1;
    }
};

double cosine(const int* code, const double* prototype, int dimensions)
{
    double product = 0.0, square = 0.0;
    for (int k = 0; k < dimensions; ++k) {
        product += code[k] * prototype[k];
        square += prototype[k] * prototype[k];
    }
    return product / std::sqrt(square * dimensions);
}

int main(int argc, char** argv)
{
    const int samples = argc > 1 ? std::atoi(argv[1]) : 3000;
    const int dimensions = argc > 2 ? std::atoi(argv[2]) : 4000;
    std::mt19937 rng(7);
    const Encoder encoder(dimensions, rng);

    std::vector<int> centre(classes * features), data(samples * features), label(samples);
    for (int& x : centre)
        x = rng() % (levels - 6);
    for (int s = 0; s < samples; ++s) {
        label[s] = s % classes;
        for (int f = 0; f < features; ++f)
            data[s * features + f] = centre[label[s] * features + f] + rng() % 7;
    }

    const int training = samples / 4;
    std::vector<double> prototype(classes * dimensions, 0.0);
    for (int s = 0; s < training; ++s) {
        std::vector<int> code(dimensions);
        encoder.encode(&data[s * features], code.data());
        for (int k = 0; k < dimensions; ++k)
            prototype[label[s] * dimensions + k] += code[k];
    }

    int correct = 0;
    double similarity = 0.0;
    for (int s = training; s < samples; ++s) {
        std::vector<int> code(dimensions);
        encoder.encode(&data[s * features], code.data());
        int guess = 0;
        double best = -1.0;
        for (int c = 0; c < classes; ++c) {
            const double score = cosine(code.data(), &prototype[c * dimensions], dimensions);
            if (score > best) {
                best = score;
                guess = c;
            }
        }
        correct += guess == label[s];
        similarity += best;
    }

    const int tested = samples - training;
    std::printf("correct %d of %d\nmean similarity %.17g\n", correct, tested, similarity / tested);
    std::printf("first prototype starts %.17g %.17g\n", prototype[0], prototype[1]);
    const bool ok = correct > 0.95 * tested;
    std::puts(ok ? "PASS" : "FAIL");
    return !ok;
}
