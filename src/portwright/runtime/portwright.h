/* Run-time checks and buffers for loops ported by Portwright. SPDX-License-Identifier: Apache-2.0
 *
 * For C89 and later and for C++, with any compiler that has the GNU builtins. It includes no other header and
 * starts every name with pw_, so it cannot disturb feature macros or clash with the program's own names.
 */
#ifndef PORTWRIGHT_H
#define PORTWRIGHT_H

#define PW_FUNCTION static __inline__ __attribute__((__unused__))
#define PW_QUOTE_(pw_x) #pw_x
#define PW_QUOTE(pw_x) PW_QUOTE_(pw_x)
#define PW_SYMBOL(pw_name) __asm__(PW_QUOTE(__USER_LABEL_PREFIX__) pw_name)

typedef __SIZE_TYPE__ pw_size;
typedef __UINTPTR_TYPE__ pw_address;

extern void pw_perror(const char *) PW_SYMBOL("perror");

/* The number of threads in the current team, and in the next one. */
#ifdef _OPENMP
extern int pw_threads(void) PW_SYMBOL("omp_get_num_threads");
extern int pw_max_threads(void) PW_SYMBOL("omp_get_max_threads");
#else
PW_FUNCTION int pw_threads(void) { return 1; }
PW_FUNCTION int pw_max_threads(void) { return 1; }
#endif

/* For the bounds of tiled loops. The divisor is positive. */
PW_FUNCTION long pw_min(long pw_a, long pw_b) { return pw_a < pw_b ? pw_a : pw_b; }
PW_FUNCTION long pw_max(long pw_a, long pw_b) { return pw_a > pw_b ? pw_a : pw_b; }
PW_FUNCTION long pw_floor_div(long pw_a, long pw_b) { return pw_a / pw_b - (pw_a % pw_b < 0); }

/* Spans: the bytes from pw_begin up to, but not including, pw_end. */

typedef struct pw_span {
    pw_address pw_begin, pw_end;
} pw_span;

#define PW_NO_SPAN {~(pw_address)0, 0}

/* The memory from one element through another, given their addresses in either order. */
#define PW_SPAN(pw_first, pw_last) \
    pw_between((pw_address)(pw_first), sizeof *(pw_first), (pw_address)(pw_last), sizeof *(pw_last))

/* Grows a span to take in another. */
PW_FUNCTION void pw_span_add(pw_span *pw_all, pw_span pw_more)
{
    if (pw_more.pw_begin < pw_all->pw_begin) pw_all->pw_begin = pw_more.pw_begin;
    if (pw_more.pw_end > pw_all->pw_end) pw_all->pw_end = pw_more.pw_end;
}

PW_FUNCTION pw_span pw_between(pw_address pw_a, pw_size pw_a_size, pw_address pw_b, pw_size pw_b_size)
{
    pw_span pw_result;
    pw_result.pw_begin = pw_a < pw_b ? pw_a : pw_b;
    pw_result.pw_end = pw_a + pw_a_size > pw_b + pw_b_size ? pw_a + pw_a_size : pw_b + pw_b_size;
    return pw_result;
}

PW_FUNCTION int pw_apart(pw_span pw_a, pw_span pw_b)
{
    return pw_a.pw_end <= pw_b.pw_begin || pw_b.pw_end <= pw_a.pw_begin;
}

/* Rows: a set of spans. If memory runs out, every question about the set is answered with "may overlap". */

typedef struct pw_rows {
    pw_span *pw_items;
    pw_size pw_count, pw_room;
    int pw_unsorted, pw_failed;
} pw_rows;

#define PW_NO_ROWS {0, 0, 0, 0, 0}

PW_FUNCTION void pw_rows_add(pw_rows *pw_set, pw_span pw_row)
{
    if (pw_set->pw_failed) return;
    if (pw_set->pw_count == pw_set->pw_room) {
        pw_size pw_room = pw_set->pw_room ? 2 * pw_set->pw_room : 256;
        void *pw_items = __builtin_realloc(pw_set->pw_items, pw_room * sizeof(pw_span));
        if (!pw_items) {
            pw_set->pw_failed = 1;
            return;
        }
        pw_set->pw_items = (pw_span *)pw_items;
        pw_set->pw_room = pw_room;
    }
    if (pw_set->pw_count && pw_row.pw_begin < pw_set->pw_items[pw_set->pw_count - 1].pw_begin) pw_set->pw_unsorted = 1;
    pw_set->pw_items[pw_set->pw_count++] = pw_row;
}

PW_FUNCTION void pw_rows_free(pw_rows *pw_set) { __builtin_free(pw_set->pw_items); }

PW_FUNCTION void pw_rows_sift(pw_span *pw_heap, pw_size pw_parent, pw_size pw_count)
{
    pw_span pw_row = pw_heap[pw_parent];
    pw_size pw_child;
    /* portwright: skip */
    while ((pw_child = 2 * pw_parent + 1) < pw_count) {
        if (pw_child + 1 < pw_count && pw_heap[pw_child + 1].pw_begin > pw_heap[pw_child].pw_begin) pw_child++;
        if (pw_heap[pw_child].pw_begin <= pw_row.pw_begin) break;
        pw_heap[pw_parent] = pw_heap[pw_child];
        pw_parent = pw_child;
    }
    pw_heap[pw_parent] = pw_row;
}

/* Heapsort by first address. Rows that were added in ascending order, the usual case, need none. */
PW_FUNCTION void pw_rows_sort(pw_rows *pw_set)
{
    pw_span *pw_items = pw_set->pw_items;
    pw_size pw_i;
    if (!pw_set->pw_unsorted) return;
    /* portwright: skip */
    for (pw_i = pw_set->pw_count / 2; pw_i > 0; pw_i--) pw_rows_sift(pw_items, pw_i - 1, pw_set->pw_count);
    /* portwright: skip */
    for (pw_i = pw_set->pw_count - 1; pw_i > 0; pw_i--) {
        pw_span pw_highest = pw_items[0];
        pw_items[0] = pw_items[pw_i];
        pw_items[pw_i] = pw_highest;
        pw_rows_sift(pw_items, 0, pw_i);
    }
    pw_set->pw_unsorted = 0;
}

/* Whether no two rows of the set overlap. */
PW_FUNCTION int pw_rows_distinct(pw_rows *pw_set)
{
    pw_size pw_i;
    if (pw_set->pw_failed) return 0;
    pw_rows_sort(pw_set);
    /* portwright: skip */
    for (pw_i = 1; pw_i < pw_set->pw_count; pw_i++)
        if (pw_set->pw_items[pw_i].pw_begin < pw_set->pw_items[pw_i - 1].pw_end) return 0;
    return 1;
}

/* Whether no row overlaps the span. */
PW_FUNCTION int pw_rows_avoid(const pw_rows *pw_set, pw_span pw_other)
{
    pw_size pw_i;
    /* portwright: skip */
    for (pw_i = 0; pw_i < pw_set->pw_count; pw_i++)
        if (!pw_apart(pw_set->pw_items[pw_i], pw_other)) return 0;
    return !pw_set->pw_failed;
}

/* Whether no row of one set overlaps a row of the other. */
PW_FUNCTION int pw_rows_apart(pw_rows *pw_a, pw_rows *pw_b)
{
    pw_size pw_i = 0, pw_j = 0;
    if (pw_a->pw_failed || pw_b->pw_failed) return 0;
    pw_rows_sort(pw_a);
    pw_rows_sort(pw_b);
    /* portwright: skip */
    while (pw_i < pw_a->pw_count && pw_j < pw_b->pw_count) {
        if (pw_a->pw_items[pw_i].pw_end <= pw_b->pw_items[pw_j].pw_begin) pw_i++;
        else if (pw_b->pw_items[pw_j].pw_end <= pw_a->pw_items[pw_i].pw_begin) pw_j++;
        else return 0;
    }
    return 1;
}

/* memset and memcpy on threads. Each takes the part that schedule(static) would, so fresh pages land near it. */

#define PW_LEAST_SHARED_BYTES (1 << 18)

#ifdef _OPENMP
extern int pw_thread(void) PW_SYMBOL("omp_get_thread_num");
#else
PW_FUNCTION int pw_thread(void) { return 0; }
#endif

/* Copies from pw_from or, without it, fills with pw_byte. */
PW_FUNCTION void pw_move(void *pw_to, const void *pw_from, int pw_byte, pw_size pw_bytes)
{
#ifdef _OPENMP
#pragma omp parallel shared(pw_to, pw_from, pw_byte, pw_bytes)
#endif
    {
        pw_size pw_each = pw_bytes / (pw_size)pw_threads(), pw_start = pw_each * (pw_size)pw_thread();
        if (pw_thread() == pw_threads() - 1) pw_each = pw_bytes - pw_start;
        if (pw_from) __builtin_memcpy((char *)pw_to + pw_start, (const char *)pw_from + pw_start, pw_each);
        else if (pw_each) __builtin_memset((char *)pw_to + pw_start, pw_byte, pw_each);
    }
}

/* Test builds take the threads at every size. */
#define pw_memset_always(pw_to, pw_byte, pw_bytes) pw_move(pw_to, 0, pw_byte, pw_bytes)
#define pw_memcpy_always(pw_to, pw_from, pw_bytes) pw_move(pw_to, pw_from, 0, pw_bytes)

PW_FUNCTION void pw_memset(void *pw_to, int pw_byte, pw_size pw_bytes)
{
    if (pw_bytes < PW_LEAST_SHARED_BYTES) __builtin_memset(pw_to, pw_byte, pw_bytes);
    else pw_move(pw_to, 0, pw_byte, pw_bytes);
}

PW_FUNCTION void pw_memcpy(void *pw_to, const void *pw_from, pw_size pw_bytes)
{
    if (pw_bytes < PW_LEAST_SHARED_BYTES) __builtin_memcpy(pw_to, pw_from, pw_bytes);
    else pw_move(pw_to, pw_from, 0, pw_bytes);
}

/* Buffers: a thread's own copy of an array. */

#define PW_ALIGNMENT 128

/* Room for pw_count elements that shares no cache line. Without memory the program stops with a message. */
PW_FUNCTION void *pw_buffer(long pw_count, pw_size pw_each)
{
    pw_size pw_wanted = pw_count > 0 ? (pw_size)pw_count : 0;
    pw_size pw_most = ~(pw_size)0 / 2 - 2 * PW_ALIGNMENT;
    char *pw_block = 0, *pw_start;
    if (!pw_each || pw_wanted <= pw_most / pw_each)
        pw_block = (char *)__builtin_malloc(pw_wanted * pw_each + 2 * PW_ALIGNMENT);
    if (!pw_block) {
        pw_perror("no memory for a thread's copy of an array; lower OMP_NUM_THREADS");
        __builtin_abort();
    }
    pw_start = pw_block + (PW_ALIGNMENT - (pw_address)pw_block % PW_ALIGNMENT);
    __builtin_memcpy(pw_start - sizeof pw_block, &pw_block, sizeof pw_block);
    return pw_start;
}

/* A buffer that starts as a copy of pw_source. */
PW_FUNCTION void *pw_copy(const void *pw_source, long pw_count, pw_size pw_each)
{
    void *pw_start = pw_buffer(pw_count, pw_each);
    return pw_count > 0 ? __builtin_memcpy(pw_start, pw_source, (pw_size)pw_count * pw_each) : pw_start;
}

PW_FUNCTION void *pw_zeros(long pw_count, pw_size pw_each)
{
    void *pw_start = pw_buffer(pw_count, pw_each);
    return pw_count > 0 ? __builtin_memset(pw_start, 0, (pw_size)pw_count * pw_each) : pw_start;
}

PW_FUNCTION void pw_free(void *pw_start)
{
    void *pw_block;
    __builtin_memcpy(&pw_block, (char *)pw_start - sizeof pw_block, sizeof pw_block);
    __builtin_free(pw_block);
}

#endif
