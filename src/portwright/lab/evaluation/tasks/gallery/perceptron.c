/* Inference with a multi-layer perceptron: two tanh layers and a linear one, on a batch of samples.
 * Usage: perceptron [samples] [hidden units] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { INPUTS = 64, OUTPUTS = 10, LAYERS = 3 };

struct layer {
    int inputs, outputs;
    float *weight, *bias;
};

static float uniform(void)
{
    static unsigned state = 12345;
    state = state * 1664525u + 1013904223u;
    return (state >> 8) / 8388608.0f - 1.0f;
}

static struct layer random_layer(int inputs, int outputs)
{
    struct layer l = {inputs, outputs, malloc(sizeof(float) * inputs * outputs), malloc(sizeof(float) * outputs)};
    for (int k = 0; k < inputs * outputs; k++)
        l.weight[k] = uniform() * sqrtf(3.0f / inputs);
    for (int o = 0; o < outputs; o++)
        l.bias[o] = 0.1f * uniform();
    return l;
}

static void dense(int samples, int inputs, int outputs, const float *weight, const float *bias, const float *x, float *y)
{
    for (int s = 0; s < samples; s++)
        for (int o = 0; o < outputs; o++) {
            float sum = bias[o];
            for (int i = 0; i < inputs; i++)
                sum += weight[o * inputs + i] * x[s * inputs + i];
            y[s * outputs + o] = sum;
        }
}

static void activate(int count, float *y)
{
    for (int k = 0; k < count; k++)
        y[k] = tanhf(y[k]);
}

/* One unit's value for one sample, straight from the definition and in double precision. */
static double unit(const struct layer *net, int depth, int o, const float *x)
{
    double sum = net[depth].bias[o];
    for (int i = 0; i < net[depth].inputs; i++)
        sum += net[depth].weight[o * net[depth].inputs + i] * (depth ? tanh(unit(net, depth - 1, i, x)) : x[i]);
    return sum;
}

int main(int argc, char **argv)
{
    int samples = argc > 1 ? atoi(argv[1]) : 10000;
    int hidden = argc > 2 ? atoi(argv[2]) : 256;
    int width[LAYERS + 1] = {INPUTS, hidden, hidden, OUTPUTS};
    struct layer net[LAYERS];
    float *values[LAYERS + 1];
    for (int l = 0; l <= LAYERS; l++)
        values[l] = malloc(sizeof(float) * samples * width[l]);
    for (int l = 0; l < LAYERS; l++)
        net[l] = random_layer(width[l], width[l + 1]);
    for (int k = 0; k < samples * INPUTS; k++)
        values[0][k] = uniform();

    for (int l = 0; l < LAYERS; l++) {
        dense(samples, net[l].inputs, net[l].outputs, net[l].weight, net[l].bias, values[l], values[l + 1]);
        if (l < LAYERS - 1)
            activate(samples * net[l].outputs, values[l + 1]);
    }

    const float *scores = values[LAYERS];
    for (int o = 0; o < OUTPUTS; o++) {
        double square = 0.0;
        for (int s = 0; s < samples; s++)
            square += scores[s * OUTPUTS + o] * scores[s * OUTPUTS + o];
        printf("output %d: root mean square %.17g\n", o, sqrt(square / samples));
    }
    int last = samples - 1;
    int ok = fabs(scores[last * OUTPUTS + 3] - unit(net, LAYERS - 1, 3, values[0] + last * INPUTS)) < 1e-4;
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
