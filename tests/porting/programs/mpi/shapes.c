/* Whole numbers keep every sum exact. A loop that must be split says so. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define N 9
struct body { double x, v; int hits; };
struct grid { int n; double *value; };
static double plate[N][N], older[N][N];

static void show(const char *name, const double *a, int count)
{
    printf("%s", name);
    for (int k = 0; k < count; k++)
        printf(" %.0f", a[k]);
    printf("\n");
}

static void smooth(int n, const double *from, double *to)
{
    for (int i = 1; i < n - 1; i++) /* split */
        for (int j = 1; j < n - 1; j++)
            to[i * n + j] = from[(i - 1) * n + j] + from[(i + 1) * n + j] - from[i * n + j - 1] + from[i * n + j + 1];
}

static void flat_with_swap(int n)
{
    double *u = malloc(n * n * sizeof *u), *v = malloc(n * n * sizeof *v);
    memset(v, 0, n * n * sizeof *v);
    for (int k = 0; k < n * n; k++) /* split */
        u[k] = k % 7;
    for (int t = 0; t < 3; t++) {
        smooth(n, u, v);
        for (int j = 0; j < n; j++) /* split */
            v[j] = v[n + j];
        v[n * n - 1] = t;
        double *old = u;
        u = v, v = old;
        if (t == 1)
            printf("probe %.0f\n", u[n * n / 2]);
    }
    memcpy(v, u, n * n * sizeof *u);
    smooth(n, v, v);
    show("flat", v, n * n);
    free(u);
    free(v);
}

static void periodic(int n)
{
    double *a = calloc(n, sizeof *a), *b = calloc(n, sizeof *b);
    for (int i = 0; i < n; i++) /* split */
        a[i] = i * i;
    for (int t = 0; t < 2; t++) {
        for (int i = 0; i < n; i++) /* split */
            b[i] = a[(i + 1) % n] - a[(i + n - 2) % n];
        for (int i = 0; i < n; i++) { /* split */
            int left = i == 0 ? n - 1 : i - 1, right = i + 1;
            if (right == n)
                right = 0;
            a[i] = b[left] + 2 * b[right];
        }
    }
    for (int i = n - 1; i >= 3; i--) /* split */
        b[i] = a[i - 3] + a[n - 1 - i];
    for (int i = 1; i <= n - 2; i += 2) /* split */
        a[i] = a[i - 1] + a[i + 1];
    for (int i = 0; i < n; i++) /* split */
        if (b[i] > 4)
            a[i] = i > 0 ? b[i - 1] : 0;
    show("periodic", a, n);
    show("lopsided", b, n);
}

static void statics(void)
{
    int i, j;
    for (i = 0; i < N; i++) /* split */
        for (j = 0; j < N; j++)
            plate[i][j] = i * 3 + j;
    for (j = 0; j < N; j++) /* split */
        for (i = 0; i < N; i++)
            older[i][j] = plate[j][i] + (i ? older[i - 1][j] : 0);
    for (i = 0; i < N; i++) /* split */
        for (j = 0; j <= i; j++)
            plate[i][j] += older[i][N - 1 - j];
    printf("indices %d %d\n", i, j);
    for (i = 0; i < N; i++)
        show("static", plate[i], N);
}

static void cubes(int n)
{
    double (*a)[n][n] = calloc(n, sizeof *a), b[n][n][n];
    for (int i = 0; i < n; i++) /* split */
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                b[i][j][k] = (i + 2 * j + 3 * k) % 5;
    for (int t = 0; t < 2; t++) {
        for (int i = 2; i < n - 1; i++) /* split */
            for (int j = 1; j < n - 1; j++)
                for (int k = 1; k < n - 2; k++)
                    a[i][j][k] = b[i - 2][j][k + 1] + b[i + 1][j - 1][k] - b[i][j + 1][k + 2];
        for (int i = 1; i < n; i++) /* split */
            for (int j = 0; j < n; j++)
                b[i][j][1] += a[i - 1][j][1] + a[i][j][n - 1];
    }
    for (int i = 0; i < n; i++)
        show("cube", &b[i][0][0], n * n);
}

static double **table(int n)
{
    double **rows = malloc(n * sizeof *rows);
    for (int i = 0; i < n; i++)
        rows[i] = calloc(n, sizeof **rows);
    return rows;
}

static void rows_of_pointers(int n)
{
    double **a = table(n), **b = table(n), **c = table(n);
    for (int i = 0; i < n; i++) /* split */
        for (int j = 0; j < n; j++)
            a[i][j] = i + 2 * j;
    for (int i = 1; i < n - 1; i++) /* split */
        for (int j = 1; j < n - 1; j++)
            b[i][j] = a[i - 1][j] * a[i + 1][j - 1];
    for (int i = 0; i < n; i++) /* split */
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[k][j];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            printf("%.0f%c", c[i][j], j == n - 1 ? '\n' : ' ');
}

static unsigned mix(unsigned x) { return (x * 2654435761u) >> 16; }

static void sums(int n)
{
    struct body *bodies = malloc(n * sizeof *bodies);
    double total = 100, product = 3, last = -1, work[4];
    long histogram[5] = {1, 1, 1, 1, 1};
    int largest = -5, any = 0;
    for (int i = 0; i < n; i++) /* split */
        bodies[i] = (struct body){i % 4, 0, 0};
    for (int i = 0; i < n; i++) /* split */
        for (int j = 0; j < n; j++) {
            bodies[i].v += bodies[j].x - bodies[i].x;
            bodies[i].hits += bodies[j].x == bodies[i].x;
        }
    for (int i = 0; i < n; i++) { /* split */
        for (int k = 0; k < 4; k++)
            work[k] = bodies[i].v * k;
        last = work[3] + work[1];
        total += last;
        product *= 1 + i % 2;
        histogram[mix(i) % 5] += bodies[i].hits;
        if (bodies[i].hits > largest)
            largest = bodies[i].hits;
        any = any || bodies[i].v < 0;
    }
    printf("sums %.0f %.0f %.0f %d %d %ld %ld\n", total, product, last, largest, any, histogram[0], histogram[4]);
}

static void sparse(int n)
{
    int *start = malloc((n + 1) * sizeof *start), *column = malloc(2 * n * sizeof *column);
    struct grid x = {n, malloc(n * sizeof(double))}, y = {n, malloc(n * sizeof(double))};
    for (int i = 0; i <= n; i++) /* split */
        start[i] = 2 * i;
    for (int k = 0; k < 2 * n; k++)
        column[k] = rand() % n;
    for (int i = 0; i < n; i++) /* split */
        x.value[i] = i;
    for (int t = 0; t < 3; t++) {
        for (int i = 0; i < n; i++) { /* split */
            double sum = 0;
            for (int k = start[i]; k < start[i + 1]; k++)
                sum += x.value[column[k]];
            y.value[i] = sum;
        }
        struct grid old = x;
        x = y, y = old;
    }
    for (int i = 1; i < n; i++)
        x.value[i] += x.value[i - 1];
    show("sparse", x.value, n);
}

static int order(const void *a, const void *b) { return (*(const float *)a > *(const float *)b) * 2 - 1; }

static void handed_to_a_library(int n)
{
    float *sorted = malloc(n * sizeof *sorted);
    for (int i = 0; i < n; i++) /* split */
        sorted[i] = (i * 5) % n;
    qsort(sorted, n, sizeof *sorted, order);
    printf("sorted %.0f %.0f\n", sorted[0], sorted[n - 1]);
}

static int spin(int n)
{
    int total = 0;
    for (int i = 0; i < n; i++) /* split */
        total += i;
    return total;
}

int main(int argc, char **argv)
{
    int n, offset;
    FILE *input = fopen("input.txt", "r"), *output = fopen("output.txt", "a");
    if (scanf("%d", &n) != 1 || !input || fscanf(input, "%d", &offset) != 1 || fopen("missing.txt", "r"))
        return 9;
    /* Ranks that disagreed about the time would make different numbers of turns. */
    for (clock_t start = clock(); clock() - start < 2000;)
        spin(n);
    flat_with_swap(n);
    periodic(n);
    statics();
    cubes(n);
    rows_of_pointers(n);
    sums(n);
    sparse(n);
    handed_to_a_library(n);
    fprintf(output, "written %d\n", n + offset);
    fprintf(stderr, "done\n");
    exit(argc + (argv[0] != NULL));
}
