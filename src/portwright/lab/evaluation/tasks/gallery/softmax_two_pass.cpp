// Row-wise softmax in two passes: a running maximum with a rescaled running sum, then the output.
// Usage: softmax_two_pass [rows] [columns] [temperatures]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

void softmax(const std::vector<float>& logits, std::vector<float>& prob, int rows, int cols, float beta)
{
    for (int i = 0; i < rows; ++i) {
        float largest = beta * logits[i * cols];
        float sum = 0.0f;
        for (int j = 0; j < cols; ++j) {
            const float x = beta * logits[i * cols + j];
            const float raised = std::max(largest, x);
            sum = sum * std::exp(largest - raised) + std::exp(x - raised);
            largest = raised;
        }
        for (int j = 0; j < cols; ++j)
            prob[i * cols + j] = std::exp(beta * logits[i * cols + j] - largest) / sum;
    }
}

int main(int argc, char** argv)
{
    const int rows = argc > 1 ? std::atoi(argv[1]) : 2000;
    const int cols = argc > 2 ? std::atoi(argv[2]) : 1000;
    const int temperatures = argc > 3 ? std::atoi(argv[3]) : 30;
    std::vector<float> logits(rows * cols), prob(rows * cols);

    // Each row is a rotated ramp, so its partition function is a geometric series.
    for (int i = 0; i < rows; ++i)
        for (int j = 0; j < cols; ++j)
            logits[i * cols + j] = i % 50 + 8.0f * ((i + j) % cols) / cols;

    double worst = 0.0, mean_first = 0.0;
    for (int t = 1; t <= temperatures; ++t) {
        const float beta = 2.0f * t / temperatures;
        softmax(logits, prob, rows, cols, beta);
        const double ratio = std::exp(-8.0 * beta / cols);
        const double peak = (1.0 - ratio) / (1.0 - std::pow(ratio, cols));
        for (int i = 0; i < rows; ++i) {
            worst = std::max(worst, std::abs(prob[i * cols + cols - 1 - i % cols] / peak - 1.0));
            mean_first += prob[i * cols];
        }
    }

    double expected_column = 0.0;
    for (int i = 0; i < rows; ++i)
        for (int j = 0; j < cols; ++j)
            expected_column += double(j) * prob[i * cols + j];
    std::printf("mean first probability %.17g\n", mean_first / rows / temperatures);
    std::printf("mean expected column %.17g\n", expected_column / rows);
    std::printf("last probability %.9g\n", prob.back());
    const bool ok = worst < 2e-4;
    std::puts(ok ? "PASS" : "FAIL");
    return !ok;
}
