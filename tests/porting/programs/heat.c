/* What C allows and C++ does not, with each way for data to reach a kernel. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define CELL(g, i) (g)->cells[i]
#define NEW(p, n) p = calloc(n, sizeof *p)
#define ROOT(x) sqrt(x)
typedef int bool;
struct grid { int n; double *cells; };
static double table[40][48];
static double decay(double x);
static double max(double a, double b) { return a > b ? a : b; }

/* One step. */
static void step(const struct grid *old, struct grid *new) {
  if (!old->n) goto done;
  const double rate = 0.7, least = rate + 0.3;
  char *const note = malloc(1);
  for (int i = 1; i < old->n - 1; i++) new->cells[i] = (old->cells[i - 1] + old->cells[i + 1]) * decay(rate);
  for (int i = 0; i < old->n; i++) CELL(new, i) += max(CELL(old, i), least);
  free(note);
done:;
}
static double decay(double x) { return exp(-x); }

void relax(int n, double *restrict u, double v[restrict n]) {
  for (int t = 0; t < 30; t++) {
    for (int i = 1; i < n - 1; i++) v[i] = (u[i - 1] + u[i + 1]) / 2;
    double *old = u; u = v; v = old;
    if (t % 10 == 0) printf("%.17g\n", u[5]);
  }
}

static void product(int n, int m, double a[n][m], double b[m][n], double c[n][n]) {
  int i, j, k;
  for (i = 0; i < n; i++)
    for (j = 0; j < n; j++) {
      c[i][j] = 0;
      for (k = 0; k < m; k++) c[i][j] += a[i][k] * b[k][j];
    }
}

int main(void) {
  const int width = 3;
  int n = 700, bins[8] = {0}, i, rows = 19, columns = 37;
  register bool odd = 0;
  double *u = malloc(n * sizeof *u), *v = malloc(n * sizeof *v), sum = 0, largest = -INFINITY, last = 0, work[3];
  float *single;
  NEW(single, n);
  for (i = 0; i < n; i++) u[i] = v[i] = single[i] = i % 7;
  relax(n, u, v);
  for (i = 0; i < n; i++) bins[(int)u[i]]++;
  for (i = n - 1; i >= 2; i -= 3) {
    if (i == 3) continue;
    sum += u[i];
    largest = fmax(largest, v[i]);
    odd |= u[i] > 4;
  }
  printf("%d %.17g %.17g %d %d\n", i, sum, largest, odd, bins[3]);
  for (i = 0; i < n; i++) {
    for (int k = 0; k < width; k++) work[k] = sqrt(single[i]) + ROOT(single[i] + k);
    last = work[0] * work[2] + abs(u[i] - 3);
    v[i] = last;
  }
  printf("%.17g %.17g\n", last, v[2]);

  struct grid a = {n, calloc(n, 8)}, b = {n, calloc(n, 8)};
  a.cells[9] = 5;
  step(&a, &b);
  printf("%.17g\n", b.cells[10]);

  double (*x)[columns] = malloc(rows * sizeof *x), (*y)[rows] = malloc(columns * sizeof *y), z[rows][rows];
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < columns; c++) x[r][c] = r + c, y[c][r] = 1.0 / (1 + r + c);
  product(rows, columns, x, y, z);
  printf("%.17g %.17g\n", z[18][17], z[3][18]);

  double **ragged = malloc(40 * sizeof *ragged);
  for (int r = 0; r < 40; r++) ragged[r] = calloc(48, sizeof **ragged), ragged[r][r] = rand() % 5;
  for (int c = 0; c < 48; c++)
    for (int r = 0; r < 40; r++) table[r][c] = ragged[r][c] + c;
  printf("%g %g\n", table[7][7], table[39][47]);
}
