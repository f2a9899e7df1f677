
/* For verification only: a digest of what each split loop wrote, and blocks chosen to be awkward. */
#ifndef PORTWRIGHT_MPI_OBSERVER_H
#define PORTWRIGHT_MPI_OBSERVER_H
enum { PW_SITES = 4096, PW_VISITS = 0, PW_SPLITS, PW_WORDS, PW_DIGEST, PW_TRIPS, PW_FIGURES };
__attribute__((weak)) pw_long pw_seen[PW_SITES][PW_FIGURES];
__attribute__((weak)) int pw_sites;

/* In turn an empty block, one of a single iteration, and a long one. */
PW_API void pw_skew(void)
{
    int rank, long_blocks = (pw_mpi.ranks + 1) / 3;
    if (!getenv("PW_SKEW") || pw_mpi.ranks < 2)
        return;
    for (pw_mpi.cuts[0] = rank = 0; rank < pw_mpi.ranks; rank++)
        pw_mpi.cuts[rank + 1] = pw_lesser(pw_mpi.trips, pw_mpi.cuts[rank] + (rank % 3 < 2 ? rank % 3 : pw_mpi.trips / long_blocks / 2 + 1));
    pw_mpi.cuts[pw_mpi.ranks] = pw_mpi.trips, pw_mpi.cuts_given = 1;
}

PW_API void pw_report(void)
{
    static pw_long all[PW_SITES][PW_FIGURES];
    FILE *file;
    int site;
    MPI_Reduce(pw_seen, all, pw_sites * PW_FIGURES, MPI_LONG_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (pw_mpi.rank || !getenv("PW_OBSERVED") || !(file = fopen(getenv("PW_OBSERVED"), "w")))
        return;
    for (site = 0; site < pw_sites; site++)
        fprintf(file, "%lld %lld %lld %lld %lld\n", pw_seen[site][PW_VISITS], pw_seen[site][PW_SPLITS], all[site][PW_WORDS],
                all[site][PW_DIGEST] % 2147483647, pw_seen[site][PW_TRIPS]);
    fclose(file);
}

/* Each word is weighted by its place, so the digest does not depend on which rank saw it. */
PW_API void pw_digest(pw_long *seen, pw_long key, pw_long start, pw_long end)
{
    for (key = (key * 48271 + seen[PW_VISITS]) % 2147483647 + 1; start < end; start += 2, seen[PW_WORDS]++) {
        uint16_t word = 0;
        __builtin_memcpy(&word, PW_POINTER(start), end - start > 1 ? 2 : 1);
        key = key * 16807 % 2147483647;
        seen[PW_DIGEST] = (seen[PW_DIGEST] + key * (word + 1)) % 2147483647;
    }
}

PW_API int pw_is_sampled(const pw_long *seen) { return seen[PW_VISITS] <= 4 || !(seen[PW_VISITS] & (seen[PW_VISITS] - 1)); }

PW_API void pw_observe(int site)
{
    pw_long *seen = pw_seen[site], k, n;
    pw_long from = pw_mpi.split ? pw_mpi.cuts[pw_mpi.rank] : 0;
    pw_long to = pw_mpi.split ? pw_mpi.cuts[pw_mpi.rank + 1] : pw_mpi.rank ? 0 : pw_mpi.trips;
    int u;
    if (!pw_sites)
        atexit(pw_report);
    pw_sites = site < pw_sites ? pw_sites : site + 1;
    seen[PW_VISITS]++, seen[PW_SPLITS] += pw_mpi.split, seen[PW_TRIPS] += pw_mpi.trips;
    for (u = 0; u < pw_mpi.use_count && pw_is_sampled(seen); u++)
        for (k = from; k < to && pw_mpi.uses[u].kind >= PW_WRITE; k++)
            for (n = 0; n < pw_range_count(&pw_mpi.uses[u], k, k + 1); n++) {
                pw_range range = pw_range_of(&pw_mpi.uses[u], k, k + 1, n);
                pw_digest(seen, (k * 1021 + n * 31 + u) % 2147483647, range.start, range.end);
            }
}

#define pw_observe_value(site, x) PW_COPY_OF(x, pw_observe_value_array(site, &pw_value, sizeof pw_value > 8 ? 8 : sizeof pw_value))
PW_API void pw_observe_value_array(int site, const void *data, size_t bytes)
{
    if (pw_mpi.rank == pw_mpi.ranks - 1 && pw_is_sampled(pw_seen[site]))
        pw_digest(pw_seen[site], 7, PW_ADDRESS(data), PW_ADDRESS(data) + (pw_long)bytes);
}
#endif
