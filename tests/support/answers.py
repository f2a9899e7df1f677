"""A small program, and answers for it such as a model might give."""

WAVE = r"""#include <stdio.h>
#include <stdlib.h>

void smooth(int n, const double *a, double *b) {
  for (int i = 0; i < n; i++) {
    b[i] = a[i];
    for (int k = 0; k < 20; k++)
      b[i] = 0.5 * b[i] + k;
  }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 50;
  double *a = (double *)malloc(n * sizeof(double)), *b = (double *)calloc(n, sizeof(double));
  for (int i = 0; i < n; i++)
    a[i] = i * 4096;
  smooth(n, a, b);
  for (int i = 0; i < n; i++)
    printf("%.17g\n", b[i]);
  free(a);
  free(b);
}
"""
LOOP = WAVE[WAVE.index("  for (int i") : WAVE.index("}\n\nint main")]
PARALLEL = "#pragma omp parallel for\n"


def fenced(code, label="c"):
    return f"Here is the port.\n\n```{label}\n{code}\n```\nIt should be faster."


def smooth(body, before=""):
    return fenced(f"{before}void smooth(int n, const double *a, double *b) {{\n{body}}}")


GOOD = smooth(PARALLEL + LOOP)
