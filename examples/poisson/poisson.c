/* Reads a grid size and a number of sweeps from a file, and writes the diagonal of the solution to solution.txt. */
#include <stdio.h>
#include <stdlib.h>

#include "grid.h"

int main(int argc, char **argv)
{
    int n, sweeps;
    FILE *input = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!input || fscanf(input, "%d %d", &n, &sweeps) != 2 || n < 3) {
        fprintf(stderr, "usage: poisson FILE, where FILE holds a size and a number of sweeps\n");
        return 1;
    }
    fclose(input);

    struct grid u = {n, calloc((size_t)n * n, sizeof(double))};
    struct grid v = {n, calloc((size_t)n * n, sizeof(double))};
    FILE *output = fopen("solution.txt", "w");
    if (!u.value || !v.value || !output) {
        perror("poisson");
        return 1;
    }

    double change = 0.0;
    for (int sweep = 0; sweep < sweeps; sweep += 2) {
        relax(&u, &v);
        change = relax(&v, &u);
    }
    printf("last change %.12e\n", change);

    for (int i = 0; i < n; i++)
        fprintf(output, "%.15e\n", AT(&u, i, i));
    free(u.value);
    free(v.value);
    return fclose(output) != 0;
}
