"""What the C programs of the directive tests start with: two arrays, and `show`, which prints and resets them."""

PRELUDE = r"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <math.h>

static double x[4000], y[4000];

static void show(const char *name, double value)
{
    unsigned long hash = 0;
    int i;
    for (i = 0; i < 4000; i++) hash = hash * 31 + (unsigned long)(long)(x[i] + 3 * y[i]);
    printf("%s %.17g %lu\n", name, value, hash);
    /* portwright: skip */
    for (i = 0; i < 4000; i++) x[i] = i % 7 + 1, y[i] = i % 5;
}
"""
