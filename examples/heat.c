/* Heat spreading through a square plate whose left edge is held hot, with a flame under its middle. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void step(int n, double time, const double old[restrict n][n], double next[restrict n][n])
{
    for (int i = 1; i < n - 1; i++) {
        for (int j = 1; j < n - 1; j++) {
            double x = (double)i / n - 0.5, y = (double)j / n - 0.5;
            double flame = exp(-40.0 * (x * x + y * y) * (1.0 + time));
            double around = old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1];
            next[i][j] = 0.2 * (old[i][j] + around) + 0.1 * flame;
        }
    }
}

static double mean(int n, const double plate[n][n])
{
    double total = 0.0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            total += plate[i][j];
    return total / (n * n);
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 500;
    int steps = argc > 2 ? atoi(argv[2]) : 100;
    if (n < 3) {
        fprintf(stderr, "usage: heat [SIDE [STEPS]]\n");
        return 1;
    }
    double (*old)[n] = calloc(n, sizeof *old);
    double (*next)[n] = calloc(n, sizeof *next);
    if (!old || !next) {
        perror("heat");
        return 1;
    }

    for (int i = 0; i < n; i++)
        old[i][0] = next[i][0] = 100.0;

    for (int t = 0; t < steps; t += 2) {
        step(n, (double)t / steps, old, next);
        step(n, (t + 1.0) / steps, next, old);
    }

    printf("middle %.10f\nmean   %.10f\n", old[n / 2][n / 2], mean(n, old));
    free(old);
    free(next);
    return 0;
}
