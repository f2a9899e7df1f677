/* Sparse matrix-vector products in CSR form: PageRank on a random graph with uneven degrees.
 * Usage: spmv [vertices] [iterations] */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int rows;
    int *row_start;
    int *column;
    double *value;
} csr_matrix;

static uint64_t rng_state = 2024;

static uint32_t next_random(void)
{
    rng_state = rng_state * 6364136223846793005ULL + 1442695040888963407ULL;
    return rng_state >> 33;
}

/* Links go to nearby vertices, and every column sums to one. */
static csr_matrix link_matrix(int n)
{
    csr_matrix m = {n, malloc((n + 1) * sizeof(int)), NULL, NULL};
    m.row_start[0] = 0;
    for (int i = 0; i < n; i++)
        m.row_start[i + 1] = m.row_start[i] + 8 + next_random() % 48;
    int nonzeros = m.row_start[n];
    m.column = malloc(nonzeros * sizeof(int));
    m.value = malloc(nonzeros * sizeof(double));
    int *degree = calloc(n, sizeof(int));
    for (int i = 0; i < n; i++) {
        m.column[m.row_start[i]] = i;
        for (int k = m.row_start[i] + 1; k < m.row_start[i + 1]; k++)
            m.column[k] = (i + next_random() % 2000) % n;
    }
    for (int k = 0; k < nonzeros; k++)
        degree[m.column[k]]++;
    for (int k = 0; k < nonzeros; k++)
        m.value[k] = 1.0 / degree[m.column[k]];
    free(degree);
    return m;
}

static void spmv(const csr_matrix *m, const double *x, double *y)
{
    for (int i = 0; i < m->rows; i++) {
        double sum = 0.0;
        for (int k = m->row_start[i]; k < m->row_start[i + 1]; k++)
            sum += m->value[k] * x[m->column[k]];
        y[i] = sum;
    }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 100000;
    int iterations = argc > 2 ? atoi(argv[2]) : 200;
    const double damping = 0.85;
    csr_matrix links = link_matrix(n);
    double *rank = malloc(n * sizeof(double)), *incoming = malloc(n * sizeof(double));
    for (int i = 0; i < n; i++)
        rank[i] = 1.0 / n;

    double change = 0.0;
    for (int it = 0; it < iterations; it++) {
        spmv(&links, rank, incoming);
        change = 0.0;
        for (int i = 0; i < n; i++) {
            double updated = (1.0 - damping) / n + damping * incoming[i];
            change += fabs(updated - rank[i]);
            rank[i] = updated;
        }
    }

    double total = 0.0;
    int top = 0;
    for (int i = 0; i < n; i++) {
        total += rank[i];
        if (rank[i] > rank[top])
            top = i;
    }
    printf("nonzeros %d\ntop vertex %d, rank %.17g\n", links.row_start[n], top, rank[top]);
    printf("first rank %.17g\nlast rank %.17g\n", rank[0], rank[n - 1]);
    /* Probability is conserved, and the iteration contracts by the damping factor. */
    int ok = fabs(total - 1.0) < 1e-10 && change < 2.0 * pow(damping, iterations) + 1e-13;
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
