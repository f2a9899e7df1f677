#ifndef GRID_H
#define GRID_H

/* Values on the unit square, zero on its edge. */
struct grid {
    int n;
    double *value;
};

#define AT(g, i, j) ((g)->value[(i) * (g)->n + (j)])

/* One Jacobi sweep for -u'' = sin(pi x y). Returns the largest change. */
double relax(const struct grid *from, struct grid *to);

#endif
