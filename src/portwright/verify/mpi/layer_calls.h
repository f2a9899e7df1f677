/* The layer's calls that take counts. MPI 4 has each twice, and one rank's MPI_Send may meet another's MPI_Recv_c, so this
 * is included once for each `COUNT`. `SIZED` gives a name its suffix, and `OFFSET` is a displacement's type. */

#define SENT const void *data, COUNT count, MPI_Datatype type, int to, int tag, MPI_Comm comm
#define RECEIVED void *data, COUNT count, MPI_Datatype type, int from, int tag, MPI_Comm comm
#define SEND(kind, request) SIZED(kind)(data, count, type, to, tag, comm, request)

int SIZED(MPI_Issend)(SENT, MPI_Request *request) { return count_send(to, count, type), SEND(PMPI_Issend, request); }
int SIZED(MPI_Ibsend)(SENT, MPI_Request *request) { return count_send(to, count, type), SEND(PMPI_Ibsend, request); }

int SIZED(MPI_Isend)(SENT, MPI_Request *request)
{
    count_send(to, count, type);
    return synchronous ? SEND(PMPI_Issend, request) : SEND(PMPI_Isend, request);
}

int SIZED(MPI_Irecv)(RECEIVED, MPI_Request *request)
{
    count_receive(from);
    return SIZED(PMPI_Irecv)(data, count, type, from, tag, comm, request);
}

int SIZED(MPI_Irsend)(SENT, MPI_Request *request) { return SEND(MPI_Isend, request); }
int SIZED(MPI_Send)(SENT) { THEN_WAIT(SEND(MPI_Isend, &request), MPI_STATUS_IGNORE); }
int SIZED(MPI_Rsend)(SENT) { THEN_WAIT(SEND(MPI_Isend, &request), MPI_STATUS_IGNORE); }
int SIZED(MPI_Ssend)(SENT) { THEN_WAIT(SEND(MPI_Issend, &request), MPI_STATUS_IGNORE); }
int SIZED(MPI_Bsend)(SENT) { THEN_WAIT(SEND(MPI_Ibsend, &request), MPI_STATUS_IGNORE); }
int SIZED(MPI_Recv)(RECEIVED, MPI_Status *status) { THEN_WAIT(SIZED(MPI_Irecv)(data, count, type, from, tag, comm, &request), status); }

#define MATCHED void *data, COUNT count, MPI_Datatype type, MPI_Message *one
int SIZED(MPI_Mrecv)(MATCHED, MPI_Status *status) { UNCOUNTED(SIZED(PMPI_Mrecv)(data, count, type, one, status)); }
int SIZED(MPI_Imrecv)(MATCHED, MPI_Request *request) { UNCOUNTED(SIZED(PMPI_Imrecv)(data, count, type, one, request)); }

#define OUT const void *out, COUNT out_count, MPI_Datatype out_type
#define IN void *in, COUNT in_count, MPI_Datatype in_type
#define REPLACED void *data, COUNT count, MPI_Datatype type, int to, int out_tag, int from, int in_tag, MPI_Comm comm

int SIZED(MPI_Sendrecv)(OUT, int to, int out_tag, IN, int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    MPI_Request sending, receiving;
    int error = SIZED(MPI_Irecv)(in, in_count, in_type, from, in_tag, comm, &receiving);
    error = error ? error : SIZED(MPI_Isend)(out, out_count, out_type, to, out_tag, comm, &sending);
    error = error ? error : await_one(__func__, &receiving, status);
    return error ? error : await_one(__func__, &sending, MPI_STATUS_IGNORE);
}

int SIZED(MPI_Sendrecv_replace)(REPLACED, MPI_Status *status)
{
    COUNT size = 0, length = 0;
    int error = SIZED(PMPI_Pack_size)(count, type, comm, &size);
    void *copy = malloc(size + 1);
    error = error ? error : SIZED(PMPI_Pack)(data, count, type, copy, size, &length, comm);
    error = error ? error : SIZED(MPI_Sendrecv)(copy, length, MPI_PACKED, to, out_tag, data, count, type, from, in_tag, comm, status);
    free(copy);
    return error;
}

#if MPI_VERSION >= 4
int SIZED(MPI_Isendrecv)(OUT, int to, int out_tag, IN, int from, int in_tag, MPI_Comm comm, MPI_Request *request)
{
    count_send(to, out_count, out_type), count_receive(from);
    return SIZED(PMPI_Isendrecv)(out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, request);
}

int SIZED(MPI_Isendrecv_replace)(REPLACED, MPI_Request *request)
{
    count_send(to, count, type), count_receive(from);
    return SIZED(PMPI_Isendrecv_replace)(data, count, type, to, out_tag, from, in_tag, comm, request);
}
#endif

/* A collective and its nonblocking form. The last arguments are the terms that the ranks must agree on, and the blocking
 * form is then `POLLED` or `DIRECT`. */
#define COLLECTIVE(name, started, how, parameters, arguments, ...) \
    int SIZED(MPI_##name)(LIST parameters, MPI_Comm comm) \
    { \
        agree(comm, counted((terms){"MPI_" #name, __VA_ARGS__})); \
        how(SIZED(PMPI_##name), SIZED(PMPI_##started), LIST arguments, comm); \
    } \
    int SIZED(MPI_##started)(LIST parameters, MPI_Comm comm, MPI_Request *request) \
    { \
        agree_later(comm, counted((terms){"MPI_" #started, __VA_ARGS__})); \
        return SIZED(PMPI_##started)(LIST arguments, comm, request); \
    }
#define POLLED(blocking, started, ...) THEN_WAIT(started(__VA_ARGS__, &request), MPI_STATUS_IGNORE)
#define DIRECT(blocking, started, ...) return blocking(__VA_ARGS__)

#define COMBINED const void *in, void *out, COUNT count, MPI_Datatype type, MPI_Op op
#define COMBINING in, out, count, type, op
#define SAME_WORK .op = number_of(op), .bytes = bytes_in(count, type)

COLLECTIVE(Bcast, Ibcast, POLLED, (void *data, COUNT count, MPI_Datatype type, int root), (data, count, type, root),
           .root = root, .bytes = bytes_in(count, type))
COLLECTIVE(Reduce, Ireduce, POLLED, (COMBINED, int root), (COMBINING, root), .root = root, SAME_WORK)
COLLECTIVE(Allreduce, Iallreduce, POLLED, (COMBINED), (COMBINING), SAME_WORK)
COLLECTIVE(Scan, Iscan, DIRECT, (COMBINED), (COMBINING), SAME_WORK)
COLLECTIVE(Exscan, Iexscan, DIRECT, (COMBINED), (COMBINING), SAME_WORK)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, DIRECT, (COMBINED), (COMBINING), SAME_WORK)

static long long SIZED(total_of)(const COUNT counts[], MPI_Comm comm)
{
    long long total = 0;
    int n = 0;
    for (PMPI_Comm_size(comm, &n); n > 0; n--)
        total += counts[n - 1];
    return total;
}

COLLECTIVE(Reduce_scatter, Ireduce_scatter, DIRECT, (const void *in, void *out, const COUNT counts[], MPI_Datatype type, MPI_Op op),
           (in, out, counts, type, op), .op = number_of(op), .bytes = bytes_in(SIZED(total_of)(counts, comm), type))

#define OUT_PARTS const void *out, const COUNT out_counts[], const OFFSET out_offsets[], MPI_Datatype out_type
#define IN_PARTS void *in, const COUNT in_counts[], const OFFSET in_offsets[], MPI_Datatype in_type
#define TYPED_PARTS(offset) \
    const void *out, const COUNT out_counts[], const offset out_offsets[], const MPI_Datatype out_type[], \
    void *in, const COUNT in_counts[], const offset in_offsets[], const MPI_Datatype in_type[]
#define EVEN out, out_count, out_type, in, in_count, in_type
#define GATHERED out, out_count, out_type, in, in_counts, in_offsets, in_type
#define SCATTERED out, out_counts, out_offsets, out_type, in, in_count, in_type
#define UNEVEN out, out_counts, out_offsets, out_type, in, in_counts, in_offsets, in_type

COLLECTIVE(Gather, Igather, DIRECT, (OUT, IN, int root), (EVEN, root), .root = root)
COLLECTIVE(Gatherv, Igatherv, DIRECT, (OUT, IN_PARTS, int root), (GATHERED, root), .root = root)
COLLECTIVE(Scatter, Iscatter, DIRECT, (OUT, IN, int root), (EVEN, root), .root = root)
COLLECTIVE(Scatterv, Iscatterv, DIRECT, (OUT_PARTS, IN, int root), (SCATTERED, root), .root = root)
COLLECTIVE(Allgather, Iallgather, DIRECT, (OUT, IN), (EVEN), .bytes = bytes_in(in_count, in_type))
COLLECTIVE(Allgatherv, Iallgatherv, DIRECT, (OUT, IN_PARTS), (GATHERED), 0)
COLLECTIVE(Alltoall, Ialltoall, DIRECT, (OUT, IN), (EVEN), .bytes = bytes_in(in_count, in_type))
COLLECTIVE(Alltoallv, Ialltoallv, DIRECT, (OUT_PARTS, IN_PARTS), (UNEVEN), 0)
COLLECTIVE(Alltoallw, Ialltoallw, DIRECT, (TYPED_PARTS(OFFSET)), (UNEVEN), 0)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, DIRECT, (OUT, IN), (EVEN), 0)
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, DIRECT, (OUT, IN_PARTS), (GATHERED), 0)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, DIRECT, (OUT, IN), (EVEN), 0)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, DIRECT, (OUT_PARTS, IN_PARTS), (UNEVEN), 0)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, DIRECT, (TYPED_PARTS(MPI_Aint)), (UNEVEN), 0)

#undef COUNT
#undef OFFSET
#undef SIZED
