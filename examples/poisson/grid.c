#include "grid.h"

#include <math.h>

double relax(const struct grid *from, struct grid *to)
{
    int n = from->n;
    double h = 1.0 / (n - 1), largest = 0.0;
    for (int i = 1; i < n - 1; i++) {
        for (int j = 1; j < n - 1; j++) {
            double around = AT(from, i - 1, j) + AT(from, i + 1, j) + AT(from, i, j - 1) + AT(from, i, j + 1);
            AT(to, i, j) = (around + h * h * sin(M_PI * i * h * j * h)) / 4;
            double change = fabs(AT(to, i, j) - AT(from, i, j));
            if (change > largest)
                largest = change;
        }
    }
    return largest;
}
