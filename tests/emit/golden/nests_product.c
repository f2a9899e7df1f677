#include "portwright.h"
void kernel(int n, int m, double a[restrict][72], double b[restrict][72], double c[restrict][72])
{
    int i, j, k;
    if (pw_apart(PW_SPAN(c, &c[n - 1]), PW_SPAN(a, &a[n - 1])) &&
        pw_apart(PW_SPAN(c, &c[n - 1]), PW_SPAN(b, &b[n - 1]))) {
        /* Restructured: distributed, interchanged, tiled, threads, unrolled and jammed, simd. */
        /* portwright: skip (restructured) */
        {
            const long TILE_I = 16, TILE_K = 16, TILE_J = 16;
            enum { GROUP = 16 };
            int k_group;
            #pragma omp parallel for private(j) schedule(static) if(1.0 * n * m > 50000)
            for (i = 0; i < n; i++)
                #pragma omp simd
                for (j = 0; j < m; j++)
                    /* Start from nothing. */
                    c[i][j] = 0;
            #pragma omp parallel for private(i, k_group, j, k) schedule(static) \
                if(1.0 * n * m * n > 50000)
            for (long i_tile = 0; i_tile < n; i_tile += TILE_I)
                for (long k_tile = 0; k_tile < n; k_tile += TILE_K)
                    for (long j_tile = 0; j_tile < m; j_tile += TILE_J)
                        for (i = i_tile; i < pw_min(n, i_tile + TILE_I); i++) {
                            for (k_group = k_tile;
                                 k_group <= pw_min(k_tile + TILE_K, n) - GROUP; k_group += GROUP)
                                #pragma omp simd private(k)
                                for (j = j_tile; j < pw_min(j_tile + TILE_J, m); j++) {
                                    double acc = c[i][j];
                                    #pragma GCC unroll 16
                                    for (k = k_group; k < k_group + GROUP; k++)
                                        acc += a[i][k] * b[k][j]; // row times column
                                    c[i][j] = acc;
                                }
                            for (k = k_group; k < pw_min(k_tile + TILE_K, n); k++)
                                #pragma omp simd
                                for (j = j_tile; j < pw_min(j_tile + TILE_J, m); j++)
                                    c[i][j] += a[i][k] * b[k][j]; // row times column
                        }
        }
    } else {
        /* portwright: skip (serial fallback) */
        for (i = 0; i < n; i++)
            for (j = 0; j < m; j++) {
                /* Start from nothing. */
                c[i][j] = 0;
                for (k = 0; k < n; k++)
                    c[i][j] += a[i][k] * b[k][j];  // row times column
            }
    }
}
