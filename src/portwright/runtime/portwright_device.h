// What a CUDA port by Portwright calls. SPDX-License-Identifier: Apache-2.0
//
// A device copy is found by the address of its host array. So swapping pointers moves nothing, and a function can use
// what its callers copied in. Any call of CUDA that fails ends the program with its file and line.
#ifndef PORTWRIGHT_DEVICE_H
#define PORTWRIGHT_DEVICE_H
extern "C++" {

#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PW_HERE pw_line{__FILE__, __LINE__}
#define PW_CHECK(call) pw_check(call, PW_HERE)
#define PW_BYTES(start, count) (char *)(start), (long long)(count) * (long long)sizeof *(start), PW_HERE

// The start and end of a stay of `count` elements on the device, with a copy and without.
#define PW_COPY_IN(start, count) pw_memory().enter(true, PW_BYTES(start, count))
#define PW_ALLOCATE(start, count) pw_memory().enter(false, PW_BYTES(start, count))
#define PW_COPY_OUT(start, count) pw_memory().leave(true, PW_BYTES(start, count))
#define PW_RELEASE(start, count) pw_memory().leave(false, PW_BYTES(start, count))
// Copies during a stay. They do nothing to an array that is not on the device.
#define PW_TO_HOST(start, count) pw_memory().update(cudaMemcpyDeviceToHost, PW_BYTES(start, count))
#define PW_TO_DEVICE(start, count) pw_memory().update(cudaMemcpyHostToDevice, PW_BYTES(start, count))
// Points the device's copy of a pointer at the device's copy of its row, which holds the element `first`.
#define PW_ATTACH(pointer, first) pw_memory().attach((char **)&(pointer), (char *)((pointer) + (first)), PW_HERE)

struct pw_line {
    const char *file;
    int number;
};

inline void pw_check(cudaError_t error, pw_line line)
{
    if (error == cudaSuccess) return;
    fprintf(stderr, "%s:%d: CUDA error: %s\n", line.file, line.number, cudaGetErrorString(error));
    exit(EXIT_FAILURE);
}

// Standard containers would bring their names into programs that use namespace std.
template <class T> struct pw_list {
    T *items;
    size_t count, room;

    void insert(size_t at, T item)
    {
        if (count == room && !(items = (T *)realloc(items, (room = 2 * room + 8) * sizeof(T))))
            PW_CHECK(cudaErrorMemoryAllocation);
        memmove(items + at + 1, items + at, (count++ - at) * sizeof(T));
        items[at] = item;
    }
    void erase(size_t at) { memmove(items + at, items + at + 1, (--count - at) * sizeof(T)); }
    T *begin() const { return items; }
    T *end() const { return items + count; }
};

class pw_device_memory {
public:
    void enter(bool copy, char *start, long long bytes, pw_line line)
    {
        if (bytes <= 0 || !start) return;
        Lock lock(busy_);
        size_t first = position(start), past = first;
        Stay whole = {start, start + bytes, nullptr, 1, false, {}};
        for (; past < stays_.count && stays_.items[past].start < start + bytes; past++) {
            if (stays_.items[past].start < whole.start) whole.start = stays_.items[past].start;
            if (stays_.items[past].end > whole.end) whole.end = stays_.items[past].end;
        }
        if (past == first + 1 && whole.end - whole.start == stays_.items[first].end - stays_.items[first].start) {
            stays_.items[first].users++;
            return;
        }
        pw_check(cudaMalloc((void **)&whole.device, whole.end - whole.start), line);
        char *next = whole.start;
        for (size_t n = first; n < past; n++) {  // arrays that overlap share one copy
            Stay part = stays_.items[first];
            if (copy) transfer(whole, cudaMemcpyHostToDevice, next, part.start, line);
            next = part.end;
            pw_check(cudaMemcpy(whole.at(part.start), part.device, next - part.start, cudaMemcpyDeviceToDevice), line);
            whole.users += part.users;
            whole.merged = true;
            for (Link link : part.links) whole.links.insert(whole.links.count, link);
            remove(first, line);
        }
        if (copy) transfer(whole, cudaMemcpyHostToDevice, next, whole.end, line);
        stays_.insert(first, whole);
        if (past > first)
            for (Stay &stay : stays_)
                for (Link link : stay.links) point(stay, link, line);
    }

    void leave(bool copy, char *start, long long bytes, pw_line line)
    {
        Lock lock(busy_);
        Stay *stay = bytes > 0 ? holder(start) : nullptr;
        if (!stay) return;
        // A stay inside a longer one leaves the copy to that.
        if (copy && (stay->users == 1 || stay->merged)) transfer(*stay, cudaMemcpyDeviceToHost, start, start + bytes, line);
        if (--stay->users == 0) remove(stay - stays_.items, line);
    }

    void update(cudaMemcpyKind kind, char *start, long long bytes, pw_line line)
    {
        if (bytes <= 0) return;
        Lock lock(busy_);
        char *end = start + bytes;
        for (Stay *stay = stays_.items + position(start); stay < stays_.end() && stay->start < end; stay++)
            transfer(*stay, kind, start > stay->start ? start : stay->start, end < stay->end ? end : stay->end, line);
    }

    void attach(char **slot, char *inside, pw_line line)
    {
        Lock lock(busy_);
        if (Stay *stay = holder((char *)slot)) {
            Link link = {slot, *slot, inside};
            stay->links.insert(stay->links.count, link);
            point(*stay, link, line);
        }
    }

    // By the first resident one of some bytes.
    char *find(char *pointer, char *start, size_t bytes)
    {
        Lock lock(busy_);
        Stay *stay = stays_.items + position(start);
        return stay < stays_.end() && stay->start < start + bytes ? stay->at(pointer) : pointer;
    }

private:
    struct Link {
        char **slot, *value, *inside;
    };
    struct Stay {
        char *start, *end, *device;
        long long users;
        bool merged;
        pw_list<Link> links;
        char *at(const void *host) const { return device + ((const char *)host - start); }
    };
    struct Lock {
        bool &flag;
        explicit Lock(bool &flag) : flag(flag) { while (__atomic_test_and_set(&flag, __ATOMIC_ACQUIRE)) {} }
        ~Lock() { __atomic_clear(&flag, __ATOMIC_RELEASE); }
    };

    // Of the first stay that ends after the address.
    size_t position(const char *address) const
    {
        size_t low = 0, high = stays_.count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (stays_.items[middle].end <= address) low = middle + 1;
            else high = middle;
        }
        return low;
    }

    Stay *holder(const char *address) const
    {
        Stay *stay = stays_.items + position(address);
        return stay < stays_.end() && stay->start <= address ? stay : nullptr;
    }

    void point(const Stay &stay, Link link, pw_line line) const
    {
        Stay *target = holder(link.inside);
        char *row = target ? target->at(link.value) : link.value;
        pw_check(cudaMemcpy(stay.at(link.slot), &row, sizeof row, cudaMemcpyHostToDevice), line);
    }

    // Each side keeps its own value of an attached pointer.
    void transfer(const Stay &stay, cudaMemcpyKind kind, char *start, char *end, pw_line line) const
    {
        if (end <= start) return;
        bool back = kind == cudaMemcpyDeviceToHost;
        pw_check(cudaMemcpy(back ? start : stay.at(start), back ? stay.at(start) : start, end - start, kind), line);
        for (Link link : stay.links) {
            if ((char *)link.slot < start || (char *)link.slot >= end) continue;
            if (back) memcpy(link.slot, &link.value, sizeof link.value);
            else point(stay, link, line);
        }
    }

    void remove(size_t at, pw_line line)
    {
        pw_check(cudaFree(stays_.items[at].device), line);
        free(stays_.items[at].links.items);
        stays_.erase(at);
    }

    pw_list<Stay> stays_;  // apart, and in order
    bool busy_;
};

inline pw_device_memory &pw_memory()
{
    static pw_device_memory memory;
    return memory;
}

// The device's counterpart of a pointer. `inside` is a resident element, for a pointer that is not at one itself.
template <class T> T *pw_device(T *pointer, const void *inside) { return (T *)pw_memory().find((char *)pointer, (char *)inside, 1); }
template <class T> T *pw_device(T *pointer) { return pw_device(pointer, (const void *)pointer); }

// For a member of the copy of a structure that goes to a kernel.
template <class T> void pw_translate(T *const &member, long long first = 0) { (T *&)member = pw_device(member, member + first); }

// Device memory for one launch. It is kept for the next, since allocating waits for the device.
template <class T> class pw_scratch;
template <> class pw_scratch<void> {
public:
    void *start;

    explicit pw_scratch(size_t bytes)
    {
        pw_list<Buffer> &idle = pool();
        buffer_ = idle.count ? idle.items[--idle.count] : Buffer{nullptr, 0};
        if (buffer_.bytes < bytes) {
            PW_CHECK(cudaFree(buffer_.start));
            PW_CHECK(cudaMalloc(&buffer_.start, buffer_.bytes = bytes));
        }
        start = buffer_.start;
    }
    pw_scratch(const pw_scratch &) = delete;
    ~pw_scratch() { pool().insert(pool().count, buffer_); }

private:
    struct Buffer {
        void *start;
        size_t bytes;
    } buffer_;

    static pw_list<Buffer> &pool()
    {
        static thread_local pw_list<Buffer> idle;
        return idle;
    }
};

template <class T> class pw_scratch : pw_scratch<void> {
public:
    explicit pw_scratch(size_t count) : pw_scratch<void>(count * sizeof(T)), count_(count) {}
    T *device() const { return (T *)start; }
    // The other end may be the host's or the device's.
    void load(const void *from) { if (count_) PW_CHECK(cudaMemcpy(start, from, count_ * sizeof(T), cudaMemcpyDefault)); }
    void store(void *to) const { if (count_) PW_CHECK(cudaMemcpy(to, start, count_ * sizeof(T), cudaMemcpyDefault)); }

    // Of the blocks' parts of a reduction, in a fixed order: so every run rounds alike.
    template <class Op, class Result = T> Result total(T value, Op op) const
    {
        pw_list<T> parts = {(T *)malloc(count_ * sizeof(T)), count_, count_};
        if (!parts.items) PW_CHECK(cudaErrorMemoryAllocation);
        store(parts.items);
        for (T part : parts) value = op(value, part);
        free(parts.items);
        return value;
    }

private:
    size_t count_;
};

// Launches

// The iterations of a loop that has some, up to `stop` and through `last`.
inline long long pw_trips_through(long long first, long long last, long long step = 1) { return (last - first) / step + 1; }
inline long long pw_trips(long long first, long long stop, long long step = 1)
{
    return pw_trips_through(first, step > 0 ? stop - 1 : stop + 1, step);
}

enum { PW_MOST_BLOCKS = 0x7fffffff, PW_MOST_PARTS = 1024, PW_TILE = 16 };

inline unsigned pw_blocks(long long count, unsigned threads, unsigned most = PW_MOST_BLOCKS)
{
    long long blocks = (count - 1) / threads + 1;
    return blocks < most ? (unsigned)blocks : most;
}

// Of a work array, and the most blocks whose threads can each have so many bytes in about 256 MiB.
inline size_t pw_length(long long count) { return count > 0 ? count : 0; }
inline unsigned pw_blocks_with_room(size_t bytes) { return pw_blocks((1 << 28) / (bytes + 1) + 1, 256, PW_MOST_PARTS); }

// A grid over x by y by z iterations. A block has whole warps, and up to `size` threads, which is a power of two.
struct pw_grid {
    dim3 blocks, threads;

    pw_grid(unsigned size, unsigned most, long long x, long long y = 1, long long z = 1)
    {
        threads.y = fit(y, size / fit(x, 32));
        threads.z = fit(z, least(64, size / fit(x, 32) / threads.y));
        threads.x = fit(x, size / threads.y / threads.z);
        while (threads.x * threads.y * threads.z < 32) threads.x *= 2;
        cover(most, x, y, z);
    }
    pw_grid(dim3 block, unsigned most, long long x, long long y = 1, long long z = 1) : threads(block) { cover(most, x, y, z); }
    size_t block_count() const { return (size_t)blocks.x * blocks.y * blocks.z; }
    size_t thread_count() const { return block_count() * threads.x * threads.y * threads.z; }

private:
    static unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }
    static unsigned fit(long long count, unsigned most)
    {
        while (most > 1 && most / 2 >= count) most /= 2;
        return most;
    }
    void cover(unsigned most, long long x, long long y, long long z)
    {
        blocks.x = pw_blocks(x, threads.x, most);
        blocks.y = pw_blocks(y, threads.y, least(65535, most / blocks.x));
        blocks.z = pw_blocks(z, threads.z, least(65535, most / blocks.x / blocks.y));
    }
};

inline __device__ unsigned pw_thread_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline __device__ size_t pw_block_in_grid() { return ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
inline __device__ size_t pw_thread_in_grid() { return pw_block_in_grid() * blockDim.x * blockDim.y * blockDim.z + pw_thread_in_block(); }

// Reductions. Threads start a minimum, a maximum or a logical one from the variable's own value, so a part that
// equals it must change nothing, and a NaN loses as in fmax.

#define PW_OPERATION(name, result) \
    struct name { template <class A, class B> __host__ __device__ A operator()(A a, B b) const { return result; } }
PW_OPERATION(pw_plus, a + b);
PW_OPERATION(pw_minus, a - b);
PW_OPERATION(pw_times, a * b);
PW_OPERATION(pw_minimum, b < a || a != a ? b : a);
PW_OPERATION(pw_maximum, b > a || a != a ? b : a);
PW_OPERATION(pw_both, a == b ? a : A(a && b));
PW_OPERATION(pw_either, a == b ? a : A(a || b));
PW_OPERATION(pw_bit_and, a & b);
PW_OPERATION(pw_bit_or, a | b);
PW_OPERATION(pw_bit_xor, a ^ b);
#undef PW_OPERATION

// Lane 0 gets the result of the first `lanes` lanes.
template <class T, class Op> __device__ T pw_warp_reduce(T value, unsigned lanes, Op op)
{
    for (unsigned distance = lanes / 2; distance; distance /= 2) {
        unsigned words[(sizeof(T) + 3) / 4] = {};
        T other;
        __builtin_memcpy(words, &value, sizeof(T));
        for (unsigned &word : words) word = __shfl_xor_sync(0xffffffffu, word, distance);
        __builtin_memcpy((void *)&other, words, sizeof(T));
        value = op(value, other);
    }
    return value;
}

// Stores the block's result in its place among `parts`. Every thread of the block must call it.
template <class T, class Op> __device__ void pw_block_reduce(T *parts, T value, Op op)
{
    __shared__ long long storage[32 * ((sizeof(T) + 7) / 8)];
    T *of_warp = (T *)storage;
    unsigned thread = pw_thread_in_block(), warps = blockDim.x * blockDim.y * blockDim.z / 32;
    value = pw_warp_reduce(value, 32, op);
    if (thread % 32 == 0) of_warp[thread / 32] = value;
    __syncthreads();
    if (thread < 32) value = pw_warp_reduce(of_warp[thread % warps], warps, op);
    if (thread == 0) parts[pw_block_in_grid()] = value;
    __syncthreads();
}

template <int Bytes> struct pw_word { typedef unsigned type; };
template <> struct pw_word<8> { typedef unsigned long long type; };

// `place = op(place, value)` for a type of 4 or 8 bytes, as one step.
template <class T, class Value, class Op> __device__ void pw_atomic(T &place, Op op, Value value)
{
    typedef typename pw_word<sizeof(T)>::type Word;
    for (Word seen = *(volatile Word *)&place, expected, wanted;;) {
        T current;
        __builtin_memcpy(&current, &(expected = seen), sizeof(T));
        current = op(current, value);
        __builtin_memcpy(&wanted, &current, sizeof(T));
        if ((seen = atomicCAS((Word *)&place, expected, wanted)) == expected) return;
    }
}

// Arguments that stand for what device code cannot name

// A std::vector or std::array.
template <class T> struct pw_vector {
    T *start;
    size_t count;

    template <class Constant> __device__ operator pw_vector<Constant>() const { return {start, count}; }
    __device__ T &operator[](size_t i) const { return start[i]; }
    __device__ T &front() const { return start[0]; }
    __device__ T &back() const { return start[count - 1]; }
    __device__ T *data() const { return start; }
    __device__ T *begin() const { return start; }
    __device__ T *end() const { return start + count; }
    __device__ size_t size() const { return count; }
    __device__ bool empty() const { return !count; }
};

template <class T, class Vector> pw_vector<T> pw_vector_of(Vector &vector)
{
    char *start = (char *)vector.data();
    return {(T *)pw_memory().find(start, start, vector.size() * sizeof(T)), vector.size()};
}

// The rows of a vector of vectors.
template <class T> struct pw_vectors : pw_scratch<pw_vector<T>> {
    size_t count;

    template <class Rows> explicit pw_vectors(Rows &rows) : pw_scratch<pw_vector<T>>(rows.size()), count(rows.size())
    {
        pw_list<pw_vector<T>> table = {};
        for (auto &row : rows) table.insert(table.count, pw_vector_of<T>(row));
        this->load(table.items);
        free(table.items);
    }
    operator pw_vector<pw_vector<T>>() const { return {this->device(), count}; }
};

// An array of C whose rows have a length that is only known at run time. `strides` are in elements.
template <class T, int Rank> struct pw_array {
    T *start;
    size_t strides[Rank - 1];

    __device__ pw_array<T, Rank - 1> operator[](long long i) const
    {
        pw_array<T, Rank - 1> part = {start + i * (long long)strides[0], {}};
        for (int n = 1; n < Rank - 1; n++) part.strides[n - 1] = strides[n];
        return part;
    }
};
template <class T> struct pw_array<T, 2> {
    T *start;
    size_t strides[1];

    __device__ T *operator[](long long i) const { return start + i * (long long)strides[0]; }
};

template <class T, class... Strides> pw_array<T, sizeof...(Strides) + 1> pw_array_of(T *start, Strides... strides)
{
    return {start, {strides...}};
}

template <class, class> struct pw_same { enum { value = 0 }; };
template <class T> struct pw_same<T, T> { enum { value = 1 }; };

// Converts to any pointer, as `void *` does in C.
struct pw_any {
    void *pointer;

    explicit pw_any(const void *pointer) : pointer((void *)pointer) {}
    template <class T> operator T *() const { return (T *)pointer; }
};

}
#endif
