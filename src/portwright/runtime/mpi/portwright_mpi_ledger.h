/* The inner workings of portwright_mpi.h: who holds what, and the messages that follow from that.
 *
 * For each distributed array, every rank keeps the same ledger: which rank wrote each run of bytes last, and which
 * others have a current copy. So both ends of a message know of it without asking, only the last writer ever sends,
 * and nothing is sent twice. A rank gets what it is about to write as well, so all that it owns is current. */

#define PW_API static __inline__ __attribute__((unused))
#define PW_ADDRESS(pointer) ((pw_long)(intptr_t)(pointer))
#define PW_POINTER(address) ((char *)(intptr_t)(address))
#define PW_FAR ((pw_long)1 << 60)
#ifndef PW_MOST_BYTES
#define PW_MOST_BYTES ((pw_long)1 << 30) /* in one MPI call, whose counts are ints */
#endif
#define PW_WINDOW ((pw_long)1 << 20)
#define PW_PAGE ((pw_long)1 << 16) /* a multiple of every page size */
#define PW_APPEND(type, items, count, room) \
    ((count) == (room) ? (items) = (type *)pw_resized(items, (size_t)((room) = 2 * (room) + 8) * sizeof(type)) : 0, \
     &(items)[(count)++])

typedef long long pw_long;
typedef struct { pw_long first, end; int more; } pw_part;

/* It ends where the next begins. `holders` has a bit for each of the 64 ranks nearest to the owner. */
typedef struct { pw_long start; int owner, everywhere; uint64_t holders; } pw_run;
typedef struct {
    pw_long start, end, window_start, window_end, exchange;
    pw_run *runs;
    int count, room, order, scattered;
} pw_array;

typedef pw_long pw_row_finder(const void *rows, pw_long number);
enum { PW_READ, PW_READ_FIXED, PW_WRITE, PW_WRITE_REPLICATED };
/* Iteration k, counted from the lowest, uses the bytes from stride * k + low up to stride * k + high. With `rows`,
 * those are offsets into each of rows[step * k + first_row] to rows[step * k + last_row].
 * The first `below` and the last `above` of a block's bytes are its halo. If there is a `line`, the only bytes used of
 * each `slab` there are face[2] up to face[3] of the lines that start from face[0] up to face[1]. */
typedef struct {
    int kind;
    pw_array *array;
    pw_long base, stride, low, high, planes, distance, floor, ceiling, first_row, last_row;
    pw_long slab, below, above, line, face[4];
    const void *rows;
    pw_row_finder *row_at;
} pw_use;
typedef struct { pw_array *array; pw_long start, end; } pw_range;
typedef struct { int peer, sends, order, writer; pw_long start, end; } pw_piece;

/* Rank r runs iterations cuts[r] up to cuts[r + 1]. It is `inside` while it is `looping` over a loop that is `split`. */
struct pw_state {
    int rank, ranks, looping, inside, split, downward, in_order, cuts_given, part, part_count, early_parts, next_order;
    int array_count, array_room, use_count, use_room, piece_count, piece_room, request_count, request_room;
    int file_count, file_room, has_stdin;
    pw_long lowest, step, trips, exchange, parts[3][2], *cuts;
    pw_part whole;
    pw_array **arrays;
    pw_use *uses;
    pw_piece *pieces;
    MPI_Request *requests;
    char **files;
};
__attribute__((weak)) struct pw_state pw_mpi;

PW_API pw_long pw_lesser(pw_long a, pw_long b) { return a < b ? a : b; }
PW_API pw_long pw_greater(pw_long a, pw_long b) { return a > b ? a : b; }
PW_API pw_long pw_round_down(pw_long a, pw_long b) { return a / b - (a % b < 0); }

PW_API void pw_fail(const char *why)
{
    fprintf(stderr, "portwright_mpi: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 70);
    abort();
}

PW_API void *pw_resized(void *memory, size_t bytes)
{
    if (!(memory = realloc(memory, bytes)))
        pw_fail("out of memory");
    return memory;
}

/* The ledger */

PW_API int pw_arrays_up_to(pw_long address)
{
    int low = 0, high = pw_mpi.array_count;
    while (low < high)
        if (pw_mpi.arrays[(low + high) / 2]->start <= address)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

PW_API pw_array *pw_find(pw_long address)
{
    int n = pw_arrays_up_to(address);
    return n && address < pw_mpi.arrays[n - 1]->end ? pw_mpi.arrays[n - 1] : NULL;
}

PW_API pw_array *pw_array_at(pw_long address)
{
    pw_array *array = pw_find(address);
    if (!array)
        pw_fail("an array is used as a distributed one, but was never announced");
    return array;
}

/* A new array ends the entries of those that had its addresses before. */
PW_API void *pw_enter(const volatile void *memory, size_t bytes)
{
    pw_long start = PW_ADDRESS(memory), end = start + (pw_long)(bytes ? bytes : 1);
    pw_run shared = {0, -1, 1, 0};
    pw_array *array;
    int from, to;
    if (!memory || pw_mpi.inside)
        return PW_POINTER(start);
    for (from = to = pw_arrays_up_to(end - 1); from && pw_mpi.arrays[from - 1]->end > start; from--) {
        free(pw_mpi.arrays[from - 1]->runs);
        free(pw_mpi.arrays[from - 1]);
    }
    array = (pw_array *)__builtin_memset(pw_resized(NULL, sizeof *array), 0, sizeof *array);
    array->start = shared.start = start, array->end = start + (pw_long)bytes + !bytes, array->exchange = -1;
    *PW_APPEND(pw_run, array->runs, array->count, array->room) = shared;
    (void)PW_APPEND(pw_array *, pw_mpi.arrays, pw_mpi.array_count, pw_mpi.array_room);
    __builtin_memmove(pw_mpi.arrays + from + 1, pw_mpi.arrays + to, (size_t)(pw_mpi.array_count - 1 - to) * sizeof array);
    pw_mpi.array_count -= to - from;
    pw_mpi.arrays[from] = array;
    return PW_POINTER(start);
}

PW_API pw_long pw_run_end(const pw_array *array, int n) { return n + 1 < array->count ? array->runs[n + 1].start : array->end; }

PW_API int pw_run_at(const pw_array *array, pw_long address)
{
    int low = 0, high = array->count - 1;
    while (low < high)
        if (array->runs[(low + high + 1) / 2].start <= address)
            low = (low + high + 1) / 2;
        else
            high = (low + high + 1) / 2 - 1;
    return low;
}

/* Makes a run start at this address, and returns its number. */
PW_API int pw_cut_at(pw_array *array, pw_long address)
{
    int n = pw_run_at(array, address);
    if (address >= array->end || array->runs[n].start == address)
        return address >= array->end ? array->count : n;
    (void)PW_APPEND(pw_run, array->runs, array->count, array->room);
    __builtin_memmove(array->runs + n + 1, array->runs + n, (size_t)(array->count - 1 - n) * sizeof(pw_run));
    array->runs[n + 1].start = address;
    return n + 1;
}

PW_API void pw_join_runs(pw_array *array)
{
    int n, kept = 0;
    for (n = 1; n < array->count; n++) {
        pw_run *last = &array->runs[kept], *run = &array->runs[n];
        if (run->owner != last->owner || run->everywhere != last->everywhere || run->holders != last->holders)
            array->runs[++kept] = *run;
    }
    array->count = kept + 1;
}

/* No bit for a far rank, which is then sent the run whenever it needs it. */
PW_API uint64_t pw_holder_bit(const pw_run *run, int rank)
{
    int place = (rank - run->owner + pw_mpi.ranks + 32) % pw_mpi.ranks;
    return place < 64 ? (uint64_t)1 << place : 0;
}

PW_API int pw_holds(const pw_run *run, int rank)
{
    return run->everywhere || run->owner == rank || (run->holders & pw_holder_bit(run, rank));
}

/* Messages */

PW_API void pw_add_piece(int peer, int sends, int order, pw_long start, pw_long end)
{
    pw_piece *piece = PW_APPEND(pw_piece, pw_mpi.pieces, pw_mpi.piece_count, pw_mpi.piece_room);
    piece->peer = peer, piece->sends = sends, piece->order = order, piece->start = start, piece->end = end;
}

PW_API void pw_transfer(int from, int to, int order, pw_long start, pw_long end)
{
    if (from != to && start < end && (from == pw_mpi.rank || to == pw_mpi.rank))
        pw_add_piece(from == pw_mpi.rank ? to : from, from == pw_mpi.rank, order, start, end);
}

/* Addresses differ between ranks, so arrays go into a message in the order in which they were first asked for. */
PW_API int pw_order_of(pw_array *array)
{
    if (array->exchange != pw_mpi.exchange)
        array->exchange = pw_mpi.exchange, array->order = pw_mpi.next_order++;
    return array->order;
}

PW_API int pw_compare_pieces(const void *left, const void *right)
{
    const pw_piece *a = (const pw_piece *)left, *b = (const pw_piece *)right;
    if (a->sends != b->sends || a->peer != b->peer || a->order != b->order)
        return a->sends != b->sends ? a->sends - b->sends : a->peer != b->peer ? a->peer - b->peer : a->order - b->order;
    return (a->start > b->start) - (a->start < b->start);
}

PW_API void pw_post_message(const pw_piece *piece, int count, const int *lengths, const MPI_Aint *offsets, char *start)
{
    MPI_Request *request = PW_APPEND(MPI_Request, pw_mpi.requests, pw_mpi.request_count, pw_mpi.request_room);
    MPI_Datatype type = MPI_BYTE;
    if (count > 1) {
        MPI_Type_create_hindexed(count, lengths, offsets, MPI_BYTE, &type);
        MPI_Type_commit(&type);
    }
    if (piece->sends)
        MPI_Isend(start, count > 1 ? 1 : *lengths, type, piece->peer, 0, MPI_COMM_WORLD, request);
    else
        MPI_Irecv(start, count > 1 ? 1 : *lengths, type, piece->peer, 0, MPI_COMM_WORLD, request);
    if (count > 1)
        MPI_Type_free(&type);
}

/* One message to or from each peer, with a derived datatype where its pieces lie apart. */
PW_API void pw_post(void)
{
    int n, kept = 0, count = 0, *lengths;
    pw_long bytes = 0, origin = 0;
    MPI_Aint *offsets;
    pw_mpi.exchange++, pw_mpi.next_order = 0;
    if (!pw_mpi.piece_count)
        return;
    qsort(pw_mpi.pieces, (size_t)pw_mpi.piece_count, sizeof(pw_piece), pw_compare_pieces);
    for (n = 1; n < pw_mpi.piece_count; n++) {
        pw_piece *last = &pw_mpi.pieces[kept], *next = &pw_mpi.pieces[n];
        if (next->sends == last->sends && next->peer == last->peer && next->order == last->order && next->start <= last->end)
            last->end = pw_greater(last->end, next->end);
        else
            pw_mpi.pieces[++kept] = *next;
    }
    lengths = (int *)pw_resized(NULL, (size_t)(kept + 1) * sizeof(int));
    offsets = (MPI_Aint *)pw_resized(NULL, (size_t)(kept + 1) * sizeof(MPI_Aint));
    for (n = 0; n <= kept;) {
        pw_piece *piece = &pw_mpi.pieces[n];
        origin = count ? origin : piece->start;
        offsets[count] = (MPI_Aint)(piece->start - origin);
        lengths[count] = (int)pw_lesser(piece->end - piece->start, PW_MOST_BYTES - bytes);
        piece->start += lengths[count], bytes += lengths[count++];
        n += piece->start == piece->end;
        if (bytes == PW_MOST_BYTES || n > kept || pw_mpi.pieces[n].peer != piece->peer || pw_mpi.pieces[n].sends != piece->sends) {
            pw_post_message(piece, count, lengths, offsets, PW_POINTER(origin));
            bytes = count = 0;
        }
    }
    free(lengths);
    free(offsets);
    pw_mpi.piece_count = 0;
}

PW_API void pw_wait(void)
{
    MPI_Status status;
    int n;
    for (n = 0; n < pw_mpi.request_count; n++)
        MPI_Wait(&pw_mpi.requests[n], &status);
    pw_mpi.request_count = 0;
}

PW_API void pw_broadcast(void *data, size_t bytes, int root)
{
    pw_long done;
    for (done = 0; done < (pw_long)bytes; done += PW_MOST_BYTES)
        MPI_Bcast((char *)data + done, (int)pw_lesser((pw_long)bytes - done, PW_MOST_BYTES), MPI_BYTE, root, MPI_COMM_WORLD);
}

PW_API MPI_Datatype pw_datatype(size_t bytes, int real, int has_sign)
{
    if (real)
        return bytes == sizeof(float) ? MPI_FLOAT : bytes == sizeof(double) ? MPI_DOUBLE : MPI_LONG_DOUBLE;
    if (has_sign)
        return bytes == 1 ? MPI_INT8_T : bytes == 2 ? MPI_INT16_T : bytes == 4 ? MPI_INT32_T : MPI_INT64_T;
    return bytes == 1 ? MPI_UINT8_T : bytes == 2 ? MPI_UINT16_T : bytes == 4 ? MPI_UINT32_T : MPI_UINT64_T;
}

PW_API void pw_reduce(void *data, size_t bytes, MPI_Datatype type, MPI_Op op)
{
    pw_long done;
    int each;
    MPI_Type_size(type, &each);
    for (done = 0; pw_mpi.split && done < (pw_long)bytes; done += PW_MOST_BYTES) {
        int count = (int)(pw_lesser((pw_long)bytes - done, PW_MOST_BYTES) / each);
        MPI_Allreduce(MPI_IN_PLACE, (char *)data + done, count, type, op, MPI_COMM_WORLD);
    }
}

/* What a loop uses */

PW_API pw_use *pw_note(int kind, const volatile void *base, size_t each, pw_long stride, pw_long low, pw_long high)
{
    pw_use *use = PW_APPEND(pw_use, pw_mpi.uses, pw_mpi.use_count, pw_mpi.use_room);
    pw_long origin = PW_ADDRESS(base) + stride * (pw_long)each * pw_mpi.lowest;
    __builtin_memset(use, 0, sizeof *use);
    use->kind = kind, use->base = PW_ADDRESS(base), use->stride = stride * (pw_long)each * pw_mpi.step, use->ceiling = PW_FAR;
    use->low = origin + low * (pw_long)each, use->high = origin + (high + 1) * (pw_long)each;
    use->slab = (pw_long)each, use->below = -low * use->slab, use->above = high * use->slab;
    use->planes = base && pw_mpi.trips;
    if (use->planes && kind != PW_WRITE_REPLICATED) {
        use->array = pw_array_at(PW_ADDRESS(base));
        use->floor = use->array->start, use->ceiling = use->array->end;
    }
    /* The bounds were worked out for a stride that is positive. */
    pw_mpi.split = pw_mpi.split && (kind == PW_READ_FIXED || stride > 0);
    use->planes = use->planes && low <= high;
    return use;
}

PW_API pw_long pw_pointer_at(const void *rows, pw_long number) { return PW_ADDRESS(((char *const *)rows)[number]); }

PW_API void pw_note_rows(int kind, const void *rows, pw_row_finder *row_at, size_t each,
                         pw_long low, pw_long high, pw_long left, pw_long right)
{
    pw_use *use = pw_note(kind, NULL, each, 1, 0, 0);
    use->rows = rows, use->row_at = row_at, use->first_row = pw_mpi.lowest + low, use->last_row = pw_mpi.lowest + high;
    use->low = left * (pw_long)each, use->high = (right + 1) * (pw_long)each, use->stride = 0;
    use->planes = rows && pw_mpi.trips && left <= right;
}

/* How many ranges iterations `from` up to `to` use, and the n-th of them, which may be empty. */
PW_API pw_long pw_range_count(const pw_use *use, pw_long from, pw_long to)
{
    if (from >= to || !use->planes)
        return 0;
    return use->rows ? (to - 1 - from) * pw_mpi.step + use->last_row - use->first_row + 1 : use->planes;
}

PW_API pw_range pw_range_of(const pw_use *use, pw_long from, pw_long to, pw_long n)
{
    pw_range range = {NULL, 0, 0};
    if (!use->rows) {
        range.array = use->array;
        range.start = pw_greater(use->stride * from + use->low + n * use->distance, use->floor);
        range.end = pw_lesser(use->stride * (to - 1) + use->high + n * use->distance, use->ceiling);
    } else if ((n = use->row_at(use->rows, pw_mpi.step * from + use->first_row + n))) {
        range.array = pw_array_at(n);
        range.start = pw_greater(n + use->low, range.array->start);
        range.end = pw_lesser(n + use->high, range.array->end);
    }
    return range;
}

#define PW_EACH_RANGE(use, rank, n, range) \
    for (rank = 0; rank < pw_mpi.ranks; rank++) \
        for (n = 0; n < pw_range_count(use, pw_mpi.cuts[rank], pw_mpi.cuts[rank + 1]); n++) \
            if (range = pw_range_of(use, pw_mpi.cuts[rank], pw_mpi.cuts[rank + 1], n), range.start < range.end)

/* The decomposition */

/* Gives each iteration to the rank that owns the middle of what it uses, if that makes fair blocks. */
PW_API int pw_follow(const pw_use *use)
{
    pw_long k = 0, largest = 0, middle = (use->low + use->high) / 2;
    int rank = -1, r;
    if (!use->planes || use->kind == PW_READ_FIXED || use->kind == PW_WRITE_REPLICATED)
        return 0;
    while (k < pw_mpi.trips) {
        pw_range row = pw_range_of(use, k, k + 1, (use->last_row - use->first_row) / 2);
        pw_long at = use->rows ? (row.start + row.end) / 2 : use->stride * k + middle, next = k + 1;
        if (row.array && at >= row.array->start && at < row.array->end) {
            int n = pw_run_at(row.array, at), owner = row.array->runs[n].owner;
            if (owner >= 0 && owner < rank)
                return 0;
            for (r = rank + 1; r <= owner; r++)
                pw_mpi.cuts[r] = rank < 0 ? 0 : k;
            rank = owner > rank ? owner : rank;
            next = use->rows ? next : k + (pw_run_end(row.array, n) - at + use->stride - 1) / use->stride;
        } else if (!use->rows)
            next = at < use->floor ? k + (use->floor - at + use->stride - 1) / use->stride : pw_mpi.trips;
        k = next;
    }
    for (r = rank + 1; r <= pw_mpi.ranks; r++)
        pw_mpi.cuts[r] = pw_mpi.trips;
    for (r = 0; r < pw_mpi.ranks; r++)
        largest = pw_greater(largest, pw_mpi.cuts[r + 1] - pw_mpi.cuts[r]);
    /* A loop along an edge of the array stays with the rank that has that edge. */
    return rank >= 0 && (largest <= (pw_mpi.trips + pw_mpi.ranks - 1) / pw_mpi.ranks * 9 / 8 + 2
                         || (!use->rows && use->stride * pw_mpi.trips <= (use->ceiling - use->floor) / (4 * pw_mpi.ranks)));
}

PW_API void pw_choose_cuts(void)
{
    int n, r;
    for (n = 0; n < pw_mpi.use_count; n++)
        if (pw_mpi.uses[n].kind == PW_WRITE && pw_follow(&pw_mpi.uses[n]))
            return;
    for (n = 0; n < pw_mpi.use_count; n++)
        if (pw_mpi.uses[n].kind == PW_READ && pw_follow(&pw_mpi.uses[n]))
            return;
    for (r = 0; r <= pw_mpi.ranks; r++)
        pw_mpi.cuts[r] = pw_mpi.trips / pw_mpi.ranks * r + pw_mpi.trips % pw_mpi.ranks * r / pw_mpi.ranks;
}

/* Two ranks that claimed the same bytes would overwrite each other's values with stale ones. */
PW_API int pw_writes_are_apart(void)
{
    pw_long n, reached = 0;
    pw_range range;
    int u, rank, holder = -1, apart = 1;
    for (u = 0; u < pw_mpi.use_count; u++)
        if (pw_mpi.uses[u].kind >= PW_WRITE)
            PW_EACH_RANGE(&pw_mpi.uses[u], rank, n, range) {
                pw_add_piece(0, 0, 0, range.start, range.end);
                pw_mpi.pieces[pw_mpi.piece_count - 1].writer = rank;
            }
    if (pw_mpi.piece_count)
        qsort(pw_mpi.pieces, (size_t)pw_mpi.piece_count, sizeof(pw_piece), pw_compare_pieces);
    for (u = 0; u < pw_mpi.piece_count && apart; u++) {
        apart = pw_mpi.pieces[u].start >= reached || pw_mpi.pieces[u].writer == holder;
        reached = pw_greater(reached, pw_mpi.pieces[u].end), holder = pw_mpi.pieces[u].writer;
    }
    pw_mpi.piece_count = 0;
    return apart;
}

/* The communication */

/* For all ranks. With `lent`, the ledger does not count on them keeping it. */
PW_API void pw_fetch_for_all(pw_array *array, pw_long start, pw_long end, int lent)
{
    int n, rank, order = pw_order_of(array);
    start = pw_greater(start, array->start), end = pw_lesser(end, array->end);
    for (n = pw_run_at(array, start); array->scattered && start < end && n < array->count && array->runs[n].start < end; n++) {
        if (array->runs[n].everywhere)
            continue;
        if (!lent)
            n = pw_cut_at(array, pw_greater(start, array->runs[n].start)), pw_cut_at(array, pw_lesser(end, pw_run_end(array, n)));
        for (rank = 0; rank < pw_mpi.ranks; rank++)
            if (!pw_holds(&array->runs[n], rank))
                pw_transfer(array->runs[n].owner, rank, order, pw_greater(start, array->runs[n].start),
                            pw_lesser(end, pw_run_end(array, n)));
        if (!lent)
            array->runs[n].everywhere = 1, array->runs[n].holders = 0;
    }
    if (!lent && start == array->start && end == array->end)
        array->scattered = 0;
}

PW_API void pw_fetch_whole(const pw_use *use)
{
    pw_long n;
    for (n = 0; use->rows && n < pw_range_count(use, 0, pw_mpi.trips); n++) {
        pw_array *array = pw_range_of(use, 0, pw_mpi.trips, n).array;
        if (array)
            pw_fetch_for_all(array, 0, PW_FAR, 0);
    }
    if (use->array)
        pw_fetch_for_all(use->array, 0, PW_FAR, 0);
}

PW_API void pw_fetch(pw_range range, pw_long start, pw_long end, int rank)
{
    int run, stop, order = pw_order_of(range.array);
    start = pw_greater(start, range.start), end = pw_lesser(end, range.end);
    if (start >= end || !range.array->scattered)
        return;
    for (run = pw_cut_at(range.array, start), stop = pw_cut_at(range.array, end); run < stop; run++) {
        pw_run *one = &range.array->runs[run];
        if (!pw_holds(one, rank)) {
            pw_transfer(one->owner, rank, order, one->start, pw_run_end(range.array, run));
            one->holders |= pw_holder_bit(one, rank);
        }
    }
}

/* Only the two ends of a message note a face, so the work does not grow with the number of ranks. */
PW_API void pw_fetch_face(const pw_use *use, pw_range range, pw_long slab, int rank)
{
    const pw_array *array = range.array;
    int n, concerned = rank == pw_mpi.rank;
    pw_long line;
    for (n = pw_run_at(array, slab); n < array->count && array->runs[n].start < slab + use->slab; n++)
        concerned |= array->runs[n].owner == pw_mpi.rank;
    for (line = use->face[0]; concerned && line < use->face[1]; line += use->line)
        pw_fetch(range, slab + line + use->face[2], slab + line + use->face[3], rank);
}

PW_API void pw_fetch_use(const pw_use *use)
{
    pw_range range;
    pw_long n, slab;
    int rank;
    if (use->kind == PW_READ_FIXED)
        for (n = 0; n < use->planes; n++)
            range = pw_range_of(use, 0, 1, n), pw_fetch_for_all(range.array, range.start, range.end, 0);
    else if (use->kind != PW_WRITE_REPLICATED)
        PW_EACH_RANGE(use, rank, n, range) {
            pw_long start = use->stride * pw_mpi.cuts[rank] + use->low + n * use->distance;
            pw_long end = use->stride * (pw_mpi.cuts[rank + 1] - 1) + use->high + n * use->distance;
            pw_fetch(range, use->line ? start + use->below : 0, use->line ? end - use->above : PW_FAR, rank);
            for (slab = 0; use->line && slab < use->below; slab += use->slab)
                pw_fetch_face(use, range, start + slab, rank);
            for (slab = use->above; use->line && slab > 0; slab -= use->slab)
                pw_fetch_face(use, range, end - slab, rank);
        }
}

PW_API void pw_take_over(const pw_use *use)
{
    pw_array *last = NULL;
    pw_range range;
    pw_long n;
    int rank, run, stop;
    PW_EACH_RANGE(use, rank, n, range) {
        if (last && last != range.array)
            pw_join_runs(last);
        last = range.array, last->scattered = 1, last->window_end = last->window_start;
        run = pw_cut_at(last, range.start), stop = pw_cut_at(last, range.end);
        for (; run < stop; run++)
            last->runs[run].owner = rank, last->runs[run].everywhere = 0, last->runs[run].holders = 0;
    }
    if (last)
        pw_join_runs(last);
}

PW_API void pw_spread(const pw_use *use, int order)
{
    pw_range range;
    pw_long n;
    int rank, other;
    PW_EACH_RANGE(use, rank, n, range)
        for (other = rank == pw_mpi.rank ? 0 : pw_mpi.rank; other < (rank == pw_mpi.rank ? pw_mpi.ranks : pw_mpi.rank + 1); other++)
            pw_transfer(rank, other, order, range.start, range.end);
}

/* The interior of this rank's block is what reads nothing that is arriving, and writes nothing that is leaving. */
PW_API void pw_order_parts(void)
{
    pw_long from = pw_mpi.cuts[pw_mpi.rank], to = pw_mpi.cuts[pw_mpi.rank + 1], low = from, high = to, n, bounds[4];
    int p, u, waits = pw_mpi.in_order;
    /* Where pieces and ranges are both many, finding the interior would take longer than the messages. */
    for (u = 0; u < pw_mpi.use_count; u++)
        waits |= pw_mpi.piece_count * pw_range_count(&pw_mpi.uses[u], from, to) > 50000;
    for (p = 0; p < pw_mpi.piece_count && !waits; p++)
        for (u = 0; u < pw_mpi.use_count; u++) {
            const pw_use *use = &pw_mpi.uses[u];
            const pw_piece *piece = &pw_mpi.pieces[p];
            if (piece->sends && use->kind != PW_WRITE)
                continue;
            for (n = 0; n < pw_range_count(use, from, to) && low < high; n++) {
                pw_range range = pw_range_of(use, from, to, n);
                pw_long first = from, last = to - 1;
                if (range.start >= piece->end || piece->start >= range.end)
                    continue;
                if (use->rows) {
                    first = from - pw_round_down(use->last_row - use->first_row - n, pw_mpi.step), last = from + n / pw_mpi.step;
                } else if (use->stride) {
                    first = pw_round_down(piece->start - use->high - n * use->distance, use->stride) + 1;
                    last = pw_round_down(piece->end - 1 - use->low - n * use->distance, use->stride);
                }
                if (first < high && last >= low && first - low < high - 1 - last)
                    low = last + 1;
                else if (first < high && last >= low)
                    high = first;
            }
        }
    pw_mpi.early_parts = !waits && low < high;
    if (!pw_mpi.early_parts)
        low = from, high = to;
    bounds[0] = low, bounds[1] = high, bounds[2] = from, bounds[3] = to;
    for (p = 0; p < 3; p++) {
        pw_mpi.parts[pw_mpi.part_count][0] = bounds[p == 0 ? 0 : p == 1 ? 2 : 1];
        pw_mpi.parts[pw_mpi.part_count][1] = bounds[p == 0 ? 1 : p == 1 ? 0 : 3];
        pw_mpi.part_count += pw_mpi.parts[pw_mpi.part_count][0] < pw_mpi.parts[pw_mpi.part_count][1];
    }
}

/* Gives whole pages back to the system. What they held is lost. */
PW_API void pw_release(pw_long start, pw_long end)
{
    start = (start + PW_PAGE - 1) / PW_PAGE * PW_PAGE, end = end / PW_PAGE * PW_PAGE;
    if (start < end)
        madvise(PW_POINTER(start), (size_t)(end - start), MADV_DONTNEED);
}

PW_API void pw_bring(const volatile void *base, pw_long low, pw_long high, int streams)
{
    pw_long start = PW_ADDRESS(base) + low, end = PW_ADDRESS(base) + high;
    pw_array *array = pw_find(PW_ADDRESS(base)), *before = pw_find(PW_ADDRESS(base) - 1);
    int n;
    /* It may point just past the end of an array. */
    if (before && before != array && low < 0 && (!array || high <= 0))
        array = before, streams = 0;
    /* A pointer that leads to no array is not going to be followed. */
    if (pw_mpi.inside || low >= high || !array || !array->scattered)
        return;
    start = pw_greater(start, array->start), end = pw_lesser(end, array->end);
    if (start >= end || (streams && start >= array->window_start && end <= array->window_end))
        return;
    for (n = pw_run_at(array, start); array->runs[n].everywhere; n++)
        if (end <= pw_run_end(array, n))
            return;
    /* Only a pass that moves on through the array gives anything up. After a jump back, what comes is kept. */
    if (streams && array->window_start < array->window_end && start < array->window_start)
        streams = 0, start -= PW_WINDOW, end += PW_WINDOW;
    if (streams) {
        pw_long behind = pw_greater(array->window_start - PW_PAGE, array->start);
        for (n = pw_run_at(array, behind); array->window_start < array->window_end && n < array->count && array->runs[n].start < start; n++)
            if (!pw_holds(&array->runs[n], pw_mpi.rank))
                pw_release(pw_greater(array->runs[n].start, behind), pw_lesser(pw_run_end(array, n), start));
        array->window_start = start, array->window_end = end = pw_greater(end, start + PW_WINDOW);
    }
    pw_fetch_for_all(array, start, end, streams);
    pw_join_runs(array);
    pw_post();
    pw_wait();
}

PW_API void pw_bring_rows(const void *rows, pw_row_finder *row_at, pw_long first, pw_long last)
{
    for (; rows && !pw_mpi.inside && first <= last; first++) {
        pw_array *array = pw_find(row_at(rows, first));
        if (array)
            pw_fetch_for_all(array, 0, PW_FAR, 0);
    }
    if (!pw_mpi.inside)
        pw_post(), pw_wait();
}

/* Rank 0 reads `file` to its end. Returns the name of this rank's own copy, which lasts until the program ends. */
PW_API const char *pw_copy_file(FILE *file, int on_rank_0)
{
    const char *folder = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    char *name = (char *)pw_resized(NULL, __builtin_strlen(folder) + 20), *buffer = (char *)pw_resized(NULL, PW_WINDOW);
    FILE *copy = NULL;
    size_t bytes;
    sprintf(name, "%s/portwright-XXXXXX", folder);
    if (pw_mpi.rank || on_rank_0) {
        if (!(copy = fdopen(mkstemp(name), "wb")))
            pw_fail("a temporary file cannot be made");
        *PW_APPEND(char *, pw_mpi.files, pw_mpi.file_count, pw_mpi.file_room) = name;
    }
    do {
        bytes = pw_mpi.rank ? 0 : fread(buffer, 1, PW_WINDOW, file);
        pw_broadcast(&bytes, sizeof bytes, 0);
        pw_broadcast(buffer, bytes, 0);
    } while (bytes && (!copy || fwrite(buffer, 1, bytes, copy) == bytes));
    if (bytes || (copy && fclose(copy)))
        pw_fail("a temporary file cannot be written");
    free(buffer);
    return name;
}
