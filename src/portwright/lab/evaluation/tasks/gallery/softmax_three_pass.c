/* Row-wise softmax in three passes: maximum, exponentials and their sum, normalisation.
 * Usage: softmax_three_pass [rows] [columns] [temperatures] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void softmax(int rows, int cols, float beta, const float *logits, float *prob)
{
    for (int i = 0; i < rows; i++) {
        const float *x = logits + (size_t)i * cols;
        float *p = prob + (size_t)i * cols;
        float largest = x[0];
        for (int j = 1; j < cols; j++)
            if (x[j] > largest)
                largest = x[j];
        float sum = 0.0f;
        for (int j = 0; j < cols; j++) {
            p[j] = expf(beta * (x[j] - largest));
            sum += p[j];
        }
        for (int j = 0; j < cols; j++)
            p[j] /= sum;
    }
}

int main(int argc, char **argv)
{
    int rows = argc > 1 ? atoi(argv[1]) : 2000;
    int cols = argc > 2 ? atoi(argv[2]) : 1000;
    int temperatures = argc > 3 ? atoi(argv[3]) : 60;
    float *logits = malloc((size_t)rows * cols * sizeof(float));
    float *prob = malloc((size_t)rows * cols * sizeof(float));

    /* Each row is a rotated ramp, so its partition function is a geometric series. */
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            logits[(size_t)i * cols + j] = i % 50 + 8.0f * ((i + j) % cols) / cols;

    double worst = 0.0, mean_first = 0.0;
    for (int t = 1; t <= temperatures; t++) {
        float beta = 2.0f * t / temperatures;
        softmax(rows, cols, beta, logits, prob);
        double ratio = exp(-8.0 * beta / cols);
        double peak = (1.0 - ratio) / (1.0 - pow(ratio, cols));
        for (int i = 0; i < rows; i++) {
            worst = fmax(worst, fabs(prob[(size_t)i * cols + cols - 1 - i % cols] / peak - 1.0));
            mean_first += prob[(size_t)i * cols];
        }
    }

    double expected_column = 0.0;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            expected_column += (double)j * prob[(size_t)i * cols + j];
    printf("mean first probability %.17g\n", mean_first / rows / temperatures);
    printf("mean expected column %.17g\n", expected_column / rows);
    printf("last probability %.9g\n", prob[(size_t)rows * cols - 1]);
    int ok = worst < 1e-4;
    puts(ok ? "PASS" : "FAIL");
    free(logits);
    free(prob);
    return !ok;
}
