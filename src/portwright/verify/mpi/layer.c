/* Linked into an MPI program, this counts its messages and finds its faults, through the profiling interface.
 *
 * PW_MPI_LOG names a file with one record for each rank. With PW_MPI_SYNCHRONOUS, no send is buffered.
 * PW_MPI_PLACE names a file for the source lines of the call that is at fault.
 * Every blocking call polls and sleeps, so ranks can outnumber cores, and a deadlock shows as all of them polling. */
#define _DEFAULT_SOURCE 1
#include <execinfo.h>
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { RUNNING = 1, WAITING, FINISHED, MOST_RANKS = 64, QUIET_POLLS = 3000 };
typedef struct {
    long long state, calls, polls, ranks, messages, bytes, receives, collectives, collective_bytes, peak_bytes;
    char call[32], fault[400];
} record;

static record unlogged, *records, *own = &unlogged;
static int rank, ranks, synchronous;

static void note_place(void)
{
    extern const char __executable_start[], etext[];
    void *frames[24];
    char command[800];
    /* A position-independent program's debug information counts from its start. */
    const char *base = ((const unsigned short *)__executable_start)[8] == 3 ? __executable_start : NULL;
    int n, depth = backtrace(frames, 24), length = sprintf(command, "addr2line -i -e /proc/%d/exe", (int)getpid());
    for (n = 0; n < depth; n++)
        if ((char *)frames[n] > __executable_start && (char *)frames[n] <= etext)
            length += sprintf(command + length, " %lx", (unsigned long)frames[n] - (unsigned long)base - 1);
    strcat(command, " </dev/null >>\"$PW_MPI_PLACE\"");
    if (system(command))
        return;
}

static void note_early_exit(int status, void *unused)
{
    if (!status && own->state != FINISHED && !unused)
        snprintf(own->fault, sizeof own->fault, "rank %d ends without MPI_Finalize", rank);
}

static void stop(const char *fault)
{
    if (getenv("PW_MPI_PLACE"))
        note_place();
    snprintf(own->fault, sizeof own->fault, "%s", fault);
    if (records)
        msync(records, MOST_RANKS * sizeof *records, MS_SYNC);
    PMPI_Abort(MPI_COMM_WORLD, 71);
}

static void begin(void)
{
    int file = getenv("PW_MPI_LOG") ? open(getenv("PW_MPI_LOG"), O_RDWR) : -1;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    synchronous = getenv("PW_MPI_SYNCHRONOUS") != NULL;
    if (file >= 0 && ranks <= MOST_RANKS && !ftruncate(file, MOST_RANKS * sizeof *records))
        records = mmap(NULL, MOST_RANKS * sizeof *records, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (records == MAP_FAILED)
        records = NULL;
    own = records ? &records[rank] : own;
    own->state = RUNNING, own->ranks = ranks;
    if (getenv("PW_MPI_PLACE"))
        on_exit(note_early_exit, NULL);
}

/* A deadlock: since this rank last looked, each has stayed in one call and has polled long enough for any message. */
static void look_for_deadlock(void)
{
    static long long calls[MOST_RANKS], polls[MOST_RANKS];
    static time_t since;
    char fault[sizeof own->fault] = "deadlock:";
    int r, stuck = 1, changed = 0;
    for (r = 0; r < ranks; r++)
        changed |= records[r].state != WAITING || records[r].calls != calls[r];
    for (r = 0; r < ranks; r++) {
        if (changed)
            calls[r] = records[r].calls, polls[r] = records[r].polls, since = time(NULL);
        stuck &= records[r].polls - polls[r] > QUIET_POLLS;
    }
    /* The fault is not in MPI_Finalize, so a rank that waits there lets another tell its place first. */
    if (!stuck || time(NULL) - since < (strcmp(own->call, "MPI_Finalize") ? 3 : 60))
        return;
    for (r = 0; r < ranks && r < 8; r++)
        snprintf(fault + strlen(fault), sizeof fault - strlen(fault), "%s rank %d waits in %s", r ? "," : "", r, records[r].call);
    stop(fault);
}

static void rest(int tries)
{
    __atomic_add_fetch(&own->polls, 1, __ATOMIC_SEQ_CST);
    if (tries < 4) {
        sched_yield();
        return;
    }
    usleep(tries < 99 ? 30 : 300);
    if (records)
        look_for_deadlock();
}

/* The body of a blocking call: repeats `test` until it sets `done`. */
#define POLL(name, test) \
    int done = 0, error, tries; \
    snprintf(own->call, sizeof own->call, "%s", name); \
    own->calls++, own->state = WAITING; \
    for (tries = 0; !(error = test) && !done; tries += tries < 99) \
        rest(tries); \
    own->state = RUNNING; \
    return error

static int await(const char *call, int count, MPI_Request *requests, MPI_Status *statuses)
{
    POLL(call, PMPI_Testall(count, requests, &done, statuses));
}

static int await_one(const char *call, MPI_Request *request, MPI_Status *status)
{
    return await(call, 1, request, status == MPI_STATUS_IGNORE ? MPI_STATUSES_IGNORE : status);
}

static long long bytes_in(int count, MPI_Datatype type)
{
    MPI_Count size = 0;
    PMPI_Type_size_x(type, &size);
    return count * (long long)size;
}

/* All ranks must be in the same collective, with the same root, operation and size. */
static void agree(const char *call, MPI_Comm comm, int root, int op, long long bytes)
{
    long long mine[8] = {0, root, op, bytes}, most[8];
    const char *letter, *what[] = {"another collective", "another root", "another operation", "another size"};
    char fault[200];
    MPI_Request request;
    int n, two_groups = 0;
    PMPI_Comm_test_inter(comm, &two_groups);
    if (two_groups) /* each names the root in its own way */
        mine[1] = mine[3] = 0;
    for (letter = call; *letter; letter++)
        mine[0] = mine[0] * 31 % 1000000007 + *letter;
    for (n = 0; n < 4; n++)
        mine[4 + n] = -mine[n];
    PMPI_Iallreduce(mine, most, 8, MPI_LONG_LONG, MPI_MAX, comm, &request);
    await_one(call, &request, MPI_STATUS_IGNORE);
    for (n = 0; n < 4; n++)
        if (most[n] != -most[4 + n]) {
            snprintf(fault, sizeof fault, "mismatched collectives: rank %d calls %s, and a second rank has %s", rank, call, what[n]);
            if (!strcmp(call, "MPI_Finalize") && getenv("PW_MPI_PLACE"))
                sleep(60); /* until the other rank has told its place */
            stop(fault);
        }
}

static int number_of(MPI_Op op)
{
    const MPI_Op known[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_BAND, MPI_BOR, MPI_BXOR};
    int n = sizeof known / sizeof *known;
    while (n && known[n - 1] != op)
        n--;
    return n;
}

int MPI_Init(int *argc, char ***argv)
{
    int error = PMPI_Init(argc, argv);
    begin();
    return error;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    int error = PMPI_Init_thread(argc, argv, required, provided);
    begin();
    return error;
}

int MPI_Finalize(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[200];
    while (status && fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %lld", &own->peak_bytes) == 1)
            own->peak_bytes *= 1024;
    if (status)
        fclose(status);
    agree("MPI_Finalize", MPI_COMM_WORLD, 0, 0, 0);
    own->state = FINISHED;
    if (records)
        msync(records, MOST_RANKS * sizeof *records, MS_SYNC);
    return PMPI_Finalize();
}

#define SENT const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm
#define RECEIVED void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm

static int start_send(SENT, MPI_Request *request, int waits_for_receiver)
{
    if (to != MPI_PROC_NULL)
        own->messages++, own->bytes += bytes_in(count, type);
    return (waits_for_receiver ? PMPI_Issend : PMPI_Isend)(data, count, type, to, tag, comm, request);
}

int MPI_Isend(SENT, MPI_Request *request) { return start_send(data, count, type, to, tag, comm, request, synchronous); }
int MPI_Issend(SENT, MPI_Request *request) { return start_send(data, count, type, to, tag, comm, request, 1); }

int MPI_Irecv(RECEIVED, MPI_Request *request)
{
    own->receives += from != MPI_PROC_NULL;
    return PMPI_Irecv(data, count, type, from, tag, comm, request);
}

#define THEN_WAIT(start, status) \
    MPI_Request request; \
    int error = start; \
    return error ? error : await_one(__func__, &request, status)

int MPI_Send(SENT) { THEN_WAIT(MPI_Isend(data, count, type, to, tag, comm, &request), MPI_STATUS_IGNORE); }
int MPI_Ssend(SENT) { THEN_WAIT(MPI_Issend(data, count, type, to, tag, comm, &request), MPI_STATUS_IGNORE); }
int MPI_Recv(RECEIVED, MPI_Status *status) { THEN_WAIT(MPI_Irecv(data, count, type, from, tag, comm, &request), status); }
int MPI_Wait(MPI_Request *request, MPI_Status *status) { return await_one(__func__, request, status); }
int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) { return await(__func__, count, requests, statuses); }
int MPI_Rsend(SENT) { return MPI_Send(data, count, type, to, tag, comm); }
int MPI_Irsend(SENT, MPI_Request *request) { return MPI_Isend(data, count, type, to, tag, comm, request); }
int MPI_Probe(int from, int tag, MPI_Comm comm, MPI_Status *status) { POLL(__func__, PMPI_Iprobe(from, tag, comm, &done, status)); }

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    POLL(__func__, PMPI_Testany(count, requests, index, &done, status));
}

int MPI_Waitsome(int count, MPI_Request requests[], int *ended, int indices[], MPI_Status statuses[])
{
    POLL(__func__, (error = PMPI_Testsome(count, requests, ended, indices, statuses), done = *ended, error));
}

int MPI_Ibsend(SENT, MPI_Request *request)
{
    if (to != MPI_PROC_NULL)
        own->messages++, own->bytes += bytes_in(count, type);
    return PMPI_Ibsend(data, count, type, to, tag, comm, request);
}

int MPI_Bsend(SENT) { THEN_WAIT(MPI_Ibsend(data, count, type, to, tag, comm, &request), MPI_STATUS_IGNORE); }

/* Messages of these kinds are not followed, so sends and receives can no longer be told to match. */
#define UNCOUNTED(call) return own->receives = -(1LL << 50), call
int MPI_Start(MPI_Request *request) { UNCOUNTED(PMPI_Start(request)); }
int MPI_Startall(int count, MPI_Request requests[]) { UNCOUNTED(PMPI_Startall(count, requests)); }
int MPI_Cancel(MPI_Request *request) { UNCOUNTED(PMPI_Cancel(request)); }
int MPI_Mrecv(void *data, int count, MPI_Datatype type, MPI_Message *one, MPI_Status *status) { UNCOUNTED(PMPI_Mrecv(data, count, type, one, status)); }
int MPI_Imrecv(void *data, int count, MPI_Datatype type, MPI_Message *one, MPI_Request *request) { UNCOUNTED(PMPI_Imrecv(data, count, type, one, request)); }

int MPI_Sendrecv_replace(void *data, int count, MPI_Datatype type, int to, int out_tag, int from, int in_tag, MPI_Comm comm,
                         MPI_Status *status)
{
    int size = 0, length = 0, error = PMPI_Pack_size(count, type, comm, &size);
    void *copy = malloc(size + 1);
    error = error ? error : PMPI_Pack(data, count, type, copy, size, &length, comm);
    error = error ? error : MPI_Sendrecv(copy, length, MPI_PACKED, to, out_tag, data, count, type, from, in_tag, comm, status);
    free(copy);
    return error;
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in, int in_count,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    MPI_Request sending, receiving;
    int error = MPI_Irecv(in, in_count, in_type, from, in_tag, comm, &receiving);
    error = error ? error : MPI_Isend(out, out_count, out_type, to, out_tag, comm, &sending);
    error = error ? error : await_one(__func__, &receiving, status);
    return error ? error : await_one(__func__, &sending, MPI_STATUS_IGNORE);
}

/* Once all ranks agree, none can be left waiting in the collective itself. */
#define AGREE(root, op, bytes) (agree(__func__, comm, root, op, bytes), own->collectives++, own->collective_bytes += bytes)

int MPI_Barrier(MPI_Comm comm) { return AGREE(0, 0, 0), MPI_SUCCESS; }

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    AGREE(root, 0, bytes_in(count, type));
    THEN_WAIT(PMPI_Ibcast(data, count, type, root, comm, &request), MPI_STATUS_IGNORE);
}

int MPI_Reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm)
{
    AGREE(root, number_of(op), bytes_in(count, type));
    THEN_WAIT(PMPI_Ireduce(in, out, count, type, op, root, comm, &request), MPI_STATUS_IGNORE);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    AGREE(0, number_of(op), bytes_in(count, type));
    THEN_WAIT(PMPI_Iallreduce(in, out, count, type, op, comm, &request), MPI_STATUS_IGNORE);
}

#define OUT const void *out, int out_count, MPI_Datatype out_type
#define OUT_PARTS const void *out, const int out_counts[], const int out_offsets[], MPI_Datatype out_type
#define IN void *in, int in_count, MPI_Datatype in_type
#define IN_PARTS void *in, const int in_counts[], const int in_offsets[], MPI_Datatype in_type
#define EVEN out, out_count, out_type, in, in_count, in_type

int MPI_Gather(OUT, IN, int root, MPI_Comm comm) { return AGREE(root, 0, 0), PMPI_Gather(EVEN, root, comm); }
int MPI_Scatter(OUT, IN, int root, MPI_Comm comm) { return AGREE(root, 0, 0), PMPI_Scatter(EVEN, root, comm); }
int MPI_Allgather(OUT, IN, MPI_Comm comm) { return AGREE(0, 0, bytes_in(in_count, in_type)), PMPI_Allgather(EVEN, comm); }
int MPI_Alltoall(OUT, IN, MPI_Comm comm) { return AGREE(0, 0, bytes_in(in_count, in_type)), PMPI_Alltoall(EVEN, comm); }

int MPI_Gatherv(OUT, IN_PARTS, int root, MPI_Comm comm)
{
    return AGREE(root, 0, 0), PMPI_Gatherv(out, out_count, out_type, in, in_counts, in_offsets, in_type, root, comm);
}

int MPI_Scatterv(OUT_PARTS, IN, int root, MPI_Comm comm)
{
    return AGREE(root, 0, 0), PMPI_Scatterv(out, out_counts, out_offsets, out_type, in, in_count, in_type, root, comm);
}

int MPI_Allgatherv(OUT, IN_PARTS, MPI_Comm comm)
{
    return AGREE(0, 0, 0), PMPI_Allgatherv(out, out_count, out_type, in, in_counts, in_offsets, in_type, comm);
}

int MPI_Alltoallv(OUT_PARTS, IN_PARTS, MPI_Comm comm)
{
    return AGREE(0, 0, 0), PMPI_Alltoallv(out, out_counts, out_offsets, out_type, in, in_counts, in_offsets, in_type, comm);
}

#define COMBINED const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm
int MPI_Scan(COMBINED) { return AGREE(0, number_of(op), bytes_in(count, type)), PMPI_Scan(in, out, count, type, op, comm); }
int MPI_Exscan(COMBINED) { return AGREE(0, number_of(op), bytes_in(count, type)), PMPI_Exscan(in, out, count, type, op, comm); }
