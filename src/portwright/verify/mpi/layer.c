/* Linked into an MPI program, this counts its messages and finds its faults, through the profiling interface.
 *
 * PW_MPI_LOG names a file with one record for each rank. With PW_MPI_SYNCHRONOUS, no send is buffered.
 * PW_MPI_PLACE names a file for the source lines of the call that is at fault.
 * Every blocking call polls and sleeps, so ranks can outnumber cores, and a deadlock shows as all of them polling. */
#define _DEFAULT_SOURCE 1
#include <execinfo.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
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

typedef struct {
    void *frames[24];
    int depth;
} place;

static record unlogged, *records, *own = &unlogged;
static int rank, ranks, synchronous;

static place here(void)
{
    place at = {{NULL}, 0};
    if (getenv("PW_MPI_PLACE"))
        at.depth = backtrace(at.frames, 24);
    return at;
}

static void note_place(place at)
{
    extern const char __executable_start[], etext[];
    char command[800];
    /* A position-independent program's debug information counts from its start. */
    const char *base = ((const unsigned short *)__executable_start)[8] == 3 ? __executable_start : NULL;
    int n, length = sprintf(command, "addr2line -i -e /proc/%d/exe", (int)getpid());
    for (n = 0; n < at.depth; n++)
        if ((char *)at.frames[n] > __executable_start && (char *)at.frames[n] <= etext)
            length += sprintf(command + length, " %lx", (unsigned long)at.frames[n] - (unsigned long)base - 1);
    strcat(command, " </dev/null >>\"$PW_MPI_PLACE\"");
    if (system(command))
        return;
}

static void note_early_exit(int status, void *unused)
{
    if (!status && own->state != FINISHED && !unused)
        snprintf(own->fault, sizeof own->fault, "rank %d ends without MPI_Finalize", rank);
}

static void stop(const char *fault, place at)
{
    if (at.depth)
        note_place(at);
    snprintf(own->fault, sizeof own->fault, "%s", fault);
    if (records)
        msync(records, MOST_RANKS * sizeof *records, MS_SYNC);
    PMPI_Abort(MPI_COMM_WORLD, 71);
}

/* In place of MPI's own fatal handler, whose message mpiexec sometimes loses. */
static void stop_at_error(MPI_Comm *comm, int *error, ...)
{
    char fault[MPI_MAX_ERROR_STRING + 40] = "rejected: ";
    int kind, length;
    (void)comm;
    PMPI_Error_class(*error, &kind);
    PMPI_Error_string(kind, fault + strlen(fault), &length);
    stop(fault, here());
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
    if (getenv("PW_MPI_PLACE")) {
        MPI_Errhandler handler;
        PMPI_Comm_create_errhandler(stop_at_error, &handler);
        PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        PMPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
        PMPI_Errhandler_free(&handler);
        on_exit(note_early_exit, NULL);
    }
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
    stop(fault, here());
}

/* All ranks must be in the same collective, with the same root, operation and size. */
typedef struct {
    const char *call;
    long long root, op, bytes;
} terms;

/* The ranks' greatest and least terms, on their way. */
typedef struct comparison {
    const char *call;
    long long mine[8], most[8];
    MPI_Request request;
    place at;
    struct comparison *next;
} comparison;

static void start_comparing(comparison *one, MPI_Comm comm, terms given)
{
    const char *letter;
    int n, two_groups = 0;
    *one = (comparison){given.call, {0, given.root, given.op, given.bytes}};
    PMPI_Comm_test_inter(comm, &two_groups);
    if (two_groups) /* each names the root in its own way */
        one->mine[1] = one->mine[3] = 0;
    for (letter = given.call; *letter; letter++)
        one->mine[0] = one->mine[0] * 31 % 1000000007 + *letter;
    for (n = 0; n < 4; n++)
        one->mine[4 + n] = -one->mine[n];
    PMPI_Iallreduce(one->mine, one->most, 8, MPI_LONG_LONG, MPI_MAX, comm, &one->request);
}

static void stop_if_mismatched(const comparison *one)
{
    const char *what[] = {"another collective", "another root", "another operation", "another size"};
    char fault[200];
    int n;
    for (n = 0; n < 4; n++)
        if (one->most[n] != -one->most[4 + n]) {
            snprintf(fault, sizeof fault, "mismatched collectives: rank %d calls %s, and a second rank has %s", rank, one->call, what[n]);
            if (!strcmp(one->call, "MPI_Finalize") && getenv("PW_MPI_PLACE"))
                sleep(60); /* until the other rank has told its place */
            stop(fault, one->at.depth ? one->at : here());
        }
}

/* A nonblocking collective must not wait for the others, so its comparison stays in this queue until they have come. */
static comparison *oldest, **after_newest = &oldest;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;

static int review_queue(int *is_empty)
{
    comparison *one;
    int done, error = MPI_SUCCESS;
    pthread_mutex_lock(&queue_lock);
    while ((one = oldest) && !(error = PMPI_Test(&one->request, &done, MPI_STATUS_IGNORE)) && done) {
        stop_if_mismatched(one);
        oldest = one->next;
        free(one);
    }
    if ((*is_empty = !oldest))
        after_newest = &oldest;
    pthread_mutex_unlock(&queue_lock);
    return error;
}

static void agree_later(MPI_Comm comm, terms given)
{
    comparison *one = malloc(sizeof *one);
    int is_empty;
    review_queue(&is_empty);
    start_comparing(one, comm, given);
    one->at = here();
    pthread_mutex_lock(&queue_lock);
    *after_newest = one, after_newest = &one->next;
    pthread_mutex_unlock(&queue_lock);
}

static void rest(int tries)
{
    int is_empty;
    review_queue(&is_empty);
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

static int await_queue(const char *call) { POLL(call, review_queue(&done)); }

static long long bytes_in(long long count, MPI_Datatype type)
{
    MPI_Count size = 0;
    PMPI_Type_size_x(type, &size);
    return count * (long long)size;
}

/* Once all ranks agree, none can be left waiting in the collective itself. */
static void agree(MPI_Comm comm, terms given)
{
    comparison one;
    start_comparing(&one, comm, given);
    await_one(given.call, &one.request, MPI_STATUS_IGNORE);
    stop_if_mismatched(&one);
}

static terms counted(terms given) { return own->collectives++, own->collective_bytes += given.bytes, given; }

static int number_of(MPI_Op op)
{
    const MPI_Op known[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR,
                            MPI_MINLOC, MPI_MAXLOC};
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
    if (oldest)
        await_queue(oldest->call);
    agree(MPI_COMM_WORLD, (terms){__func__});
    own->state = FINISHED;
    if (records)
        msync(records, MOST_RANKS * sizeof *records, MS_SYNC);
    return PMPI_Finalize();
}

static void count_send(int to, long long count, MPI_Datatype type)
{
    if (to != MPI_PROC_NULL)
        own->messages++, own->bytes += bytes_in(count, type);
}

static void count_receive(int from) { own->receives += from != MPI_PROC_NULL; }

#define THEN_WAIT(start, status) \
    MPI_Request request; \
    int error = start; \
    return error ? error : await_one(__func__, &request, status)

int MPI_Wait(MPI_Request *request, MPI_Status *status) { return await_one(__func__, request, status); }
int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) { return await(__func__, count, requests, statuses); }
int MPI_Probe(int from, int tag, MPI_Comm comm, MPI_Status *status) { POLL(__func__, PMPI_Iprobe(from, tag, comm, &done, status)); }

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    POLL(__func__, PMPI_Testany(count, requests, index, &done, status));
}

int MPI_Waitsome(int count, MPI_Request requests[], int *ended, int indices[], MPI_Status statuses[])
{
    POLL(__func__, (error = PMPI_Testsome(count, requests, ended, indices, statuses), done = *ended, error));
}

/* Messages of these kinds are not followed, so sends and receives can no longer be told to match. */
#define UNCOUNTED(call) return own->receives = -(1LL << 50), call
int MPI_Start(MPI_Request *request) { UNCOUNTED(PMPI_Start(request)); }
int MPI_Startall(int count, MPI_Request requests[]) { UNCOUNTED(PMPI_Startall(count, requests)); }
int MPI_Cancel(MPI_Request *request) { UNCOUNTED(PMPI_Cancel(request)); }

int MPI_Barrier(MPI_Comm comm) { return agree(comm, counted((terms){__func__})), MPI_SUCCESS; }
int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request) { return agree_later(comm, counted((terms){__func__})), PMPI_Ibarrier(comm, request); }

/* These are collective too, though they carry none of the program's data. */
#define LIST(...) __VA_ARGS__
#define MAKER(name, parameters, ...) \
    int MPI_##name(MPI_Comm comm, LIST parameters, MPI_Comm *made) \
    { \
        return agree(comm, (terms){__func__}), PMPI_##name(comm, __VA_ARGS__, made); \
    }
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *made) { return agree(comm, (terms){__func__}), PMPI_Comm_dup(comm, made); }
MAKER(Comm_create, (MPI_Group group), group)
MAKER(Comm_split, (int colour, int key), colour, key)
MAKER(Comm_split_type, (int kind, int key, MPI_Info info), kind, key, info)
MAKER(Cart_create, (int count, const int extents[], const int wraps[], int reorder), count, extents, wraps, reorder)
MAKER(Cart_sub, (const int kept[]), kept)

#define COUNT int
#define OFFSET int
#define SIZED(name) name
#include "layer_calls.h"

#if MPI_VERSION >= 4
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#define SIZED(name) name##_c
#include "layer_calls.h"
#endif
