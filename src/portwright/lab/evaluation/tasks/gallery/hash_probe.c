/* The probe side of a hash join: look-ups in an open-addressing table with linear probing.
 * Usage: hash_probe [keys] [probes per key] */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uint32_t key; /* 0 marks an empty slot */
    uint32_t value;
} entry;

static uint32_t hash(uint32_t x)
{
    x = (x ^ (x >> 16)) * 0x85ebca6bu;
    x = (x ^ (x >> 13)) * 0xc2b2ae35u;
    return x ^ (x >> 16);
}

static void insert(entry *table, uint32_t mask, uint32_t key, uint32_t value)
{
    uint32_t slot = hash(key) & mask;
    while (table[slot].key != 0)
        slot = (slot + 1) & mask;
    table[slot].key = key;
    table[slot].value = value;
}

static int lookup(const entry *table, uint32_t mask, uint32_t key, uint32_t *value)
{
    for (uint32_t slot = hash(key) & mask; table[slot].key != 0; slot = (slot + 1) & mask)
        if (table[slot].key == key) {
            *value = table[slot].value;
            return 1;
        }
    return 0;
}

int main(int argc, char **argv)
{
    long keys = argc > 1 ? atol(argv[1]) : 500000;
    long probes = keys * (argc > 2 ? atol(argv[2]) : 48);
    uint32_t capacity = 2;
    while (capacity < 2 * keys)
        capacity *= 2;
    entry *table = calloc(capacity, sizeof(entry));
    uint32_t *wanted = malloc(probes * sizeof(uint32_t));

    /* The table holds the even numbers, and each one's value is its half. */
    for (long k = 1; k <= keys; k++)
        insert(table, capacity - 1, 2 * k, k);
    long expected_matches = 0, expected_sum = 0;
    for (long p = 0; p < probes; p++) {
        wanted[p] = 1 + hash(p + 1) % (uint32_t)(2 * keys);
        if (wanted[p] % 2 == 0) {
            expected_matches++;
            expected_sum += wanted[p] / 2;
        }
    }

    long matches = 0, sum = 0;
    for (long p = 0; p < probes; p++) {
        uint32_t value;
        if (lookup(table, capacity - 1, wanted[p], &value)) {
            matches++;
            sum += value;
        }
    }

    printf("load %.17g\nmatches %ld of %ld\nsum of values %ld\n", (double)keys / capacity, matches, probes, sum);
    int ok = matches == expected_matches && sum == expected_sum;
    puts(ok ? "PASS" : "FAIL");
    free(table);
    free(wanted);
    return !ok;
}
