// Fortran's arrays on a CUDA device. A device copy is found by the address of its host array.
#pragma once

#include "../portwright_device.h"
#include "strided.h"

#define PW_CALLER pw_line caller = {__builtin_FILE(), __builtin_LINE()}

namespace pw {
namespace gpu {

struct Bytes {
    char* start;
    long long count;
};

template <class A> Bytes bytes_of(const A& data, pw_line caller) {
    if constexpr (detail::is_array_type<A>) {
        Index dense = sizeof(typename A::element);
        for (int d = 1; d <= A::rank && data.count() > 0; dense *= data.extent(d++)) {
            if (data.extent(d) > 1 && detail::byte_stride(data, d) != dense) pw_check(cudaErrorInvalidPitchValue, caller);
        }
        return {(char*)data.data(), data.data() ? data.count() * (long long)sizeof(typename A::element) : 0};
    } else {
        return {(char*)&data, sizeof data};
    }
}

#define PW_MOVE(name, action, how)                            \
    template <class A> void name(const A& data, PW_CALLER) {  \
        const Bytes bytes = bytes_of(data, caller);           \
        pw_memory().action(how, bytes.start, bytes.count, caller); \
    }
// The start and end of a stay on the device, with a copy and without. Stays nest.
PW_MOVE(copy_in, enter, true)
PW_MOVE(allocate, enter, false)
PW_MOVE(copy_out, leave, true)
PW_MOVE(release, leave, false)
// Copies during a stay. They do nothing to an array that is not on the device.
PW_MOVE(to_host, update, cudaMemcpyDeviceToHost)
PW_MOVE(to_device, update, cudaMemcpyHostToDevice)
#undef PW_MOVE

// Ends all of an array's stays.
template <class A> void remove(const A& data, PW_CALLER) {
    const Bytes bytes = bytes_of(data, caller);
    while (bytes.count > 0 && pw_device(bytes.start) != bytes.start) release(data, caller);
}

// The device's copy of an array, with the same bounds. `resident` is the start of a search for the part that is there.
template <class A> auto view(const A& array, const void* resident = nullptr) {
    using T = typename A::element;
    char* const host = (char*)array.data();
    T* const data = (T*)pw_memory().find(host, resident ? (char*)resident : host, std::size_t(star));
    Shape<A::rank> shape;
    for (int d = 1; d <= A::rank; ++d) shape.dimensions[d - 1] = {array.lower(d), array.upper(d)};
    if (!A::contiguous) bytes_of(array, PW_HERE);
    return Array<T, A::rank>(data, shape);
}

// A variable that a kernel may set. It gets the device's value at the end of the block.
template <class T> class Result : public pw_scratch<T> {
public:
    explicit Result(T& variable) : pw_scratch<T>(1), variable_(variable) { this->load(&variable); }
    ~Result() { this->store(&variable_); }

private:
    T& variable_;
};

// The values of a DO loop's index, or one thread's share of them. They are counted in 64 bits, so none overflows.
struct Loop {
    long long first, last, step = 1;

    PW_HD long long trips() const { return (step > 0 ? first > last : first < last) ? 0 : (last - first) / step + 1; }
    PW_HD long long after() const { return first + trips() * step; }
    PW_HD bool ends_with(long long index) const { return step > 0 ? index + step > last : index + step < last; }

    PW_HD Loop begin() const { return *this; }
    PW_HD Loop end() const { return *this; }
    PW_HD bool operator!=(const Loop&) const { return step > 0 ? first <= last : first >= last; }
    PW_HD long long operator*() const { return first; }
    PW_HD void operator++() { first += step; }
    PW_HD Loop share(long long thread, long long threads) const { return {first + thread * step, last, threads * step}; }
};

#define PW_AXIS(name, axis)                                                                                       \
    inline __device__ Loop name(Loop loop) {                                                                      \
        return loop.share(1LL * blockIdx.axis * blockDim.axis + threadIdx.axis, 1LL * gridDim.axis * blockDim.axis); \
    }
PW_AXIS(along_x, x)
PW_AXIS(along_y, y)
PW_AXIS(along_z, z)
#undef PW_AXIS

// Threads for up to three loops, the innermost first. It is false if they have no iterations.
struct Grid : pw_grid {
    Grid(unsigned most_blocks, Loop x, Loop y = {1, 1}, Loop z = {1, 1})
        : pw_grid(256, most_blocks, some(x), some(y), some(z)), any_(x.trips() && y.trips() && z.trips()) {}
    explicit operator bool() const { return any_; }

private:
    static long long some(Loop loop) { return loop.trips() ? loop.trips() : 1; }
    bool any_;
};

// Room for each thread's own array with the bounds of `like`, behind one that holds its values if they are `copied`.
template <class T, int Rank> class Work {
public:
    template <class A> Work(const A& like, const Grid& grid, bool copied)
        : shape_(bounds_of(like)), room_((1 + grid.thread_count()) * like.count()) {
        const Bytes bytes = bytes_of(like, PW_HERE);
        if (copied && bytes.count) PW_CHECK(cudaMemcpy(room_.device(), bytes.start, bytes.count, cudaMemcpyHostToDevice));
    }
    Array<T, Rank> first() const { return {room_.device(), shape_}; }

private:
    Shape<Rank> shape_;
    pw_scratch<T> room_;
};

template <class T, int Rank> __device__ Array<T, Rank> this_threads(Array<T, Rank> first, bool copied) {
    T* const own = first.data() + (1 + pw_thread_in_grid()) * first.count();
    for (Index i = 0; copied && i < first.count(); ++i) own[i] = first.data()[i];
    return {own, bounds_of(first)};
}

}  // namespace gpu
}  // namespace pw

#undef PW_CALLER
