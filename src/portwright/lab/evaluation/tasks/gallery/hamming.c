/* Nearest-neighbour search among binary codes under a weighted Hamming distance: each word has its own weight.
 * Usage: hamming [codes] [queries] */
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define WORDS 16

static uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

static int distance(const uint64_t *a, const uint64_t *b, const int *weight)
{
    int d = 0;
    for (int w = 0; w < WORDS; w++)
        d += weight[w] * __builtin_popcountll(a[w] ^ b[w]);
    return d;
}

static void search(int codes, const uint64_t *database, int queries, const uint64_t *query, const int *weight,
                   int *nearest, int *nearest_distance)
{
    for (int q = 0; q < queries; q++) {
        int best = INT_MAX, best_code = -1;
        for (int c = 0; c < codes; c++) {
            int d = distance(&query[q * WORDS], &database[c * WORDS], weight);
            if (d < best) {
                best = d;
                best_code = c;
            }
        }
        nearest[q] = best_code;
        nearest_distance[q] = best;
    }
}

int main(int argc, char **argv)
{
    int codes = argc > 1 ? atoi(argv[1]) : 50000;
    int queries = argc > 2 ? atoi(argv[2]) : 2000;
    uint64_t *database = malloc(sizeof(uint64_t) * codes * WORDS), *query = malloc(sizeof(uint64_t) * queries * WORDS);
    int *source = malloc(sizeof(int) * queries), *nearest = malloc(sizeof(int) * queries);
    int *nearest_distance = malloc(sizeof(int) * queries);
    int weight[WORDS];
    for (int w = 0; w < WORDS; w++)
        weight[w] = 1 + mix(codes + w) % 7;
    for (int k = 0; k < codes * WORDS; k++)
        database[k] = mix(k + 1);

    /* A query is a stored code with about an eighth of its bits flipped. */
    for (int q = 0; q < queries; q++) {
        source[q] = mix(q + 77) % codes;
        for (int w = 0; w < WORDS; w++) {
            uint64_t noise = mix(~(uint64_t)(q * WORDS + w));
            query[q * WORDS + w] = database[source[q] * WORDS + w] ^ (noise & mix(noise) & mix(noise + 1));
        }
    }

    search(codes, database, queries, query, weight, nearest, nearest_distance);

    long total_distance = 0, total_index = 0;
    int recovered = 0;
    for (int q = 0; q < queries; q++) {
        total_distance += nearest_distance[q];
        total_index += nearest[q];
        recovered += nearest[q] == source[q];
    }
    printf("total distance %ld\nsum of indices %ld\nrecovered %d of %d\n", total_distance, total_index, recovered, queries);
    puts(recovered == queries ? "PASS" : "FAIL");
    return recovered != queries;
}
