#include "portwright.h"
void kernel(int n, int m, double a[restrict][72], double b[restrict][72], double c[restrict][72])
{
    if (pw_apart(PW_SPAN(a, &a[n - 1]), PW_SPAN(&b[1], &b[n - 2]))) {
        /* Restructured: skewed, tiled, threads over wavefronts of tiles, simd. */
        /* portwright: skip (restructured) */
        {
            const long TILE_T = 16, TILE_I = 16, TILE_J = 16;
            for (long wave = 0;
                 wave <= ((m - 1) / TILE_T) + ((2L * m + n - 3) / TILE_I); wave++)
                #pragma omp parallel for schedule(dynamic) if(1.0 * m * n * n > 1000000)
                for (long tile = pw_max(0, pw_max(wave - ((2L * m + n - 3) / TILE_I),
                    ((TILE_I * wave - n + 1) / (2 * TILE_T + TILE_I)) - 1));
                     tile <= pw_min((m - 1) / TILE_T,
                    pw_min(wave, (TILE_I * (wave + 1) - 1) / (2 * TILE_T + TILE_I))); tile++) {
                    const long t_tile = TILE_T * tile;
                    const long i_tile = TILE_I * (wave - tile);
                    for (long j_tile = pw_max(i_tile - n + 3, pw_max(2 * t_tile + 1, 1));
                         j_tile < pw_min(i_tile + TILE_I + n - 3,
                        pw_min(2L * m + n - 2, 2 * t_tile + 2 * TILE_T + n - 2)); j_tile += TILE_J)
                        for (int t = pw_max(0, pw_max(t_tile,
                            pw_max(pw_floor_div(i_tile + n, 2) - n + 1, pw_floor_div(j_tile + n, 2) - n
                            + 1)));
                             t < pw_min(m, pw_min(t_tile + TILE_T,
                            pw_min((j_tile + TILE_J) / 2, pw_floor_div(i_tile + TILE_I, 2)))); t++) {
                            for (int i = pw_max(1, i_tile - 2L * t);
                                 i < pw_min(n - 1, i_tile + TILE_I - 2L * t); i++)
                                #pragma omp simd
                                for (int j = pw_max(1, j_tile - 2L * t);
                                     j < pw_min(n - 1, j_tile + TILE_J - 2L * t); j++)
                                    b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
                            for (int i = pw_max(1, i_tile - 2L * t - 1);
                                 i < pw_min(n - 1, i_tile + TILE_I - 2L * t - 1); i++)
                                #pragma omp simd
                                for (int j = pw_max(1, j_tile - 2L * t - 1);
                                     j < pw_min(n - 1, j_tile + TILE_J - 2L * t - 1); j++)
                                    a[i][j] = b[i][j];
                        }
                }
        }
    } else {
        /* portwright: skip (serial fallback) */
        for (int t = 0; t < m; t++) {
            for (int i = 1; i < n - 1; i++)
                for (int j = 1; j < n - 1; j++)
                    b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
            for (int i = 1; i < n - 1; i++)
                for (int j = 1; j < n - 1; j++)
                    a[i][j] = b[i][j];
        }
    }
}
