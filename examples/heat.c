/* Heat spreading through a square plate whose left edge is held hot, with a flame under its middle. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void step(int n, double time, const double *old, double *new)
{
    for (int i = 1; i < n - 1; i++) {
        for (int j = 1; j < n - 1; j++) {
            double x = (double)i / n - 0.5, y = (double)j / n - 0.5;
            double flame = exp(-40.0 * (x * x + y * y) * (1.0 + time));
            double around = old[(i - 1) * n + j] + old[(i + 1) * n + j] + old[i * n + j - 1] + old[i * n + j + 1];
            new[i * n + j] = 0.2 * (old[i * n + j] + around) + 0.1 * flame;
        }
    }
}

static double mean(int n, const double *plate)
{
    double total = 0.0;
    for (int i = 0; i < n * n; i++)
        total += plate[i];
    return total / (n * n);
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 500;
    int steps = argc > 2 ? atoi(argv[2]) : 100;
    double *old = calloc((size_t)n * n, sizeof *old);
    double *new = calloc((size_t)n * n, sizeof *new);
    if (n < 3 || !old || !new) {
        fprintf(stderr, "usage: heat [SIDE [STEPS]]\n");
        return 1;
    }

    for (int i = 0; i < n; i++)
        old[i * n] = new[i * n] = 100.0;

    for (int t = 0; t < steps; t++) {
        step(n, (double)t / steps, old, new);
        double *swap = old;
        old = new;
        new = swap;
    }

    printf("middle %.10f\nmean   %.10f\n", old[n / 2 * n + n / 2], mean(n, old));
    free(old);
    free(new);
    return 0;
}
