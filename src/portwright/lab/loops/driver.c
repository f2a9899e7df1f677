/* Calls each port and its original on the same inputs, and compares all their memory.
 *
 * trials.h defines POOL, SHORT, TARGETS, REACH, the inputs and the trials. The argument is the first trial to run,
 * so that the rest can go on after a crash. The lines printed are read by ports.py.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

typedef void kernel(int n, int m, int p, int steps, int ld, int shift, int *x, void *out, void *a, void *b, void *c,
                    void *g, void *h, void *u);
enum element { DOUBLE, FLOAT, LONG };
struct input {
    int n, m, p, steps, rows, starts[7]; /* of a, b, c, g, h, u and out */
};
struct trial {
    kernel *original, *port;
    enum element element;
    int ld, by_rows, fortran;
    double tolerance;
    int inputs[20]; /* ends with -1 */
};
#include "trials.h"

typedef union {
    double doubles[POOL];
    float floats[POOL];
    long longs[POOL];
} pool;

static pool first[3], expected, actual;
static int entered;

void pw_trace(int change) { (void)change, __atomic_store_n(&entered, 1, __ATOMIC_RELAXED); }
void pw_trace_(int *change) { pw_trace(*change); }

static double value(const pool *memory, enum element element, int cell)
{
    return element == DOUBLE ? memory->doubles[cell] : element == FLOAT ? memory->floats[cell] : memory->longs[cell];
}

static void call(kernel *function, const struct trial *trial, const struct input *in, pool *memory)
{
    int size = trial->element == FLOAT ? 4 : 8, x[SHORT];
    void *arrays[7], *rows[3][SHORT];
    /* A plain loop: ThreadSanitizer would watch memcpy. */
    for (int cell = 0; cell < POOL; cell++) memory->longs[cell] = first[trial->element].longs[cell];
    for (int cell = 0; cell < SHORT; cell++) x[cell] = (cell * cell / 2 + cell * in->m + in->n) % TARGETS;
    for (int a = 0; a < 7; a++) arrays[a] = (char *)memory + size * (in->starts[a] - (trial->fortran && a < 3) * REACH);
    for (int g = 0; g < 3 && trial->by_rows; g++) {
        for (int r = 0; r < SHORT; r++) rows[g][r] = (char *)arrays[3 + g] + size * trial->ld * (r % in->rows);
        arrays[3 + g] = rows[g];
    }
    function(in->n, in->m, in->p, in->steps, trial->ld, in->starts[1] - in->starts[0], x, arrays[6], arrays[0],
             arrays[1], arrays[2], arrays[3], arrays[4], arrays[5]);
}

static double checksum(enum element element)
{
    double sum = 0;
    for (int cell = 0; cell < POOL; cell++)
        sum += fabs(value(&expected, element, cell) - value(&first[element], element, cell)) * (cell % 89 + 1);
    return sum;
}

static int agree(const struct trial *trial, int input)
{
    long bits = 0;
    for (int cell = 0; cell < POOL; cell++) bits |= expected.longs[cell] ^ actual.longs[cell];
    for (int cell = 0; bits && cell < POOL; cell++) {
        double want = value(&expected, trial->element, cell), got = value(&actual, trial->element, cell);
        if (want == got || (isnan(want) && isnan(got))) continue;
        if (isfinite(want) && fabs(want - got) <= trial->tolerance * fmax(fabs(want), 1)) continue;
        if (trial->tolerance && !isfinite(want)) continue; /* where a sum overflows depends on its order */
        printf("differs %d cell %d holds %.17g in place of %.17g\n", input, cell, got, want);
        return 0;
    }
    return 1;
}

int main(int argc, char **argv)
{
    for (long cell = 0; cell < POOL; cell++) {
        long whole = (cell * cell / 7 + cell * 37) % 97 + 1;
        first[LONG].longs[cell] = whole;
        first[FLOAT].floats[cell] = first[DOUBLE].doubles[cell] = whole / 97.0;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (unsigned number = argc > 1 ? atoi(argv[1]) : 0; number < sizeof trials / sizeof *trials; number++) {
        const struct trial *trial = &trials[number];
        /* Processor time, so that a busy machine is not taken for an endless loop. */
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = 30}, NULL);
        printf("trial %u\n", number);
        entered = 0;
        for (const int *input = trial->inputs; *input >= 0; input++) {
            call(trial->original, trial, &inputs[*input], &expected);
            if (!trial->port) {
                printf("checksum %d %.17g\n", *input, checksum(trial->element));
                continue;
            }
            call(trial->port, trial, &inputs[*input], &actual);
            if (!agree(trial, *input)) break;
        }
        if (entered) puts("entered");
    }
    return 0;
}
