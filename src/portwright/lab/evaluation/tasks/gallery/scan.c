/* A linear scan, h[t] = a[t] h[t-1] + b[t], as in a gated state-space layer: each channel of a signal is smoothed
 * with a decay that depends on the input, and the layers are stacked.
 * Usage: scan [length] [channels] [layers] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void linear_scan(int channels, int length, const double *a, const double *b, double *h)
{
    for (int c = 0; c < channels; c++) {
        double state = 0.0;
        for (int t = 0; t < length; t++) {
            state = a[c * length + t] * state + b[c * length + t];
            h[c * length + t] = state;
        }
    }
}

int main(int argc, char **argv)
{
    int length = argc > 1 ? atoi(argv[1]) : 4000;
    int channels = argc > 2 ? atoi(argv[2]) : 128;
    int layers = argc > 3 ? atoi(argv[3]) : 200;
    int count = channels * length;
    double *a = malloc(count * sizeof(double)), *b = malloc(count * sizeof(double));
    double *h = malloc(count * sizeof(double));
    for (int c = 0; c < channels; c++)
        for (int t = 0; t < length; t++)
            h[c * length + t] = 0.5 + sin(0.002 * (c + 1) * t);

    for (int layer = 0; layer < layers; layer++) {
        for (int k = 0; k < count; k++) {
            a[k] = 0.3 / sqrt(1.0 + h[k] * h[k]);
            b[k] = (1.0 - a[k]) * h[k];
        }
        linear_scan(channels, length, a, b, h);
    }

    /* The last state in closed form: each input, times all the decays after it. */
    double worst = 0.0, energy = 0.0;
    for (int c = 0; c < channels; c++) {
        double sum = 0.0, decay = 1.0;
        for (int t = length - 1; t >= 0 && decay > 1e-30; t--) {
            sum += decay * b[c * length + t];
            decay *= a[c * length + t];
        }
        worst = fmax(worst, fabs(sum - h[c * length + length - 1]));
    }
    for (int k = 0; k < count; k++)
        energy += h[k] * h[k];
    printf("mean square %.17g\nfirst channel %.17g\nlast channel %.17g\n", energy / count, h[length - 1], h[count - 1]);
    int ok = worst < 1e-12;
    puts(ok ? "PASS" : "FAIL");
    free(a);
    free(b);
    free(h);
    return !ok;
}
