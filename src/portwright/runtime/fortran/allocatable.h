// Allocatable and automatic arrays. They own their elements, and a copy copies them all.
#pragma once

#include <initializer_list>
#include <new>

#include "array.h"

namespace pw {

// gfortran's STAT= values.
inline constexpr int stat_not_allocated = 1, stat_allocation_failed = 5014;

namespace detail {

// Null if there is no room.
template <class T> PW_INLINE T* try_new(Index count) {
    if (count > PTRDIFF_MAX / Index(sizeof(T))) return nullptr;
    return new (std::nothrow) T[count];
}

template <class T> void release(T* elements) { delete[] elements; }

[[noreturn]] inline void refuse_allocation(bool allocated) {
    if (allocated) fail("Attempting to allocate an already allocated variable");
    fail("Allocation would exceed memory limit", 1);
}

[[noreturn]] inline void refuse_deallocation() { fail("Attempt to DEALLOCATE an unallocated variable"); }

template <int Rank> PW_INLINE constexpr Shape<Rank> first_of(std::initializer_list<Bounds> all) {
    Shape<Rank> shape{};
    for (int d = 0; d < Rank; ++d) shape.dimensions[d] = all.begin()[d];
    return shape;
}

}  // namespace detail

template <class T, int Rank = 1> class Allocatable : public Array<T, Rank> {
    using View = Array<T, Rank>;

public:
    PW_INLINE Allocatable() = default;
    explicit Allocatable(const Shape<Rank>& shape) { allocate(shape); }
    Allocatable(const Allocatable& other) : View() {
        if (other.allocated()) assign(other);
    }
    Allocatable(Allocatable&& other) noexcept : View(other) { other.data_ = nullptr; }
    // A copy of any contiguous array, with its bounds.
    template <class A, detail::require<A::rank == Rank && A::contiguous && !std::is_base_of_v<Allocatable, A>> = 0>
    Allocatable(const A& other) {
        assign(other);
    }
    Allocatable& operator=(Allocatable other) noexcept {
        const View old = *this;
        static_cast<View&>(*this) = other;
        static_cast<View&>(other) = old;
        return *this;
    }
    PW_INLINE ~Allocatable() { detail::release(this->data_); }

    PW_INLINE bool allocated() const { return this->data_ != nullptr; }

    // These two give the value for STAT=.
    PW_INLINE int try_allocate(const Shape<Rank>& shape) {
        T* data = allocated() ? nullptr : detail::try_new<T>(shape.count());
        if (!data) return stat_allocation_failed;
        static_cast<View&>(*this) = View(data, shape);
        return 0;
    }
    PW_INLINE int try_deallocate() {
        if (!allocated()) return stat_not_allocated;
        reset();
        return 0;
    }

    PW_INLINE void allocate(const Shape<Rank>& shape) {
        if (try_allocate(shape) != 0) detail::refuse_allocation(allocated());
    }
    PW_INLINE void allocate(Index n) { allocate(Bounds(n)); }
    PW_INLINE void allocate(Bounds a, Bounds b = {}, Bounds c = {}, Bounds d = {}, Bounds e = {}, Bounds f = {}, Bounds g = {}) {
        allocate(detail::first_of<Rank>({a, b, c, d, e, f, g}));
    }
    PW_INLINE void deallocate() {
        if (try_deallocate() != 0) detail::refuse_deallocation();
    }
    // Deallocates it if it is allocated.
    PW_INLINE void reset() {
        detail::release(this->data_);
        this->data_ = nullptr;
    }

    // Makes room for an assignment: the array keeps its bounds and elements if it has these extents already.
    PW_INLINE void fit(const Shape<Rank>& shape) {
        if (fits(shape)) return;
        reset();
        allocate(shape);
    }
    PW_INLINE void fit(Index n) { fit(Bounds(n)); }
    PW_INLINE void fit(Bounds a, Bounds b = {}, Bounds c = {}, Bounds d = {}, Bounds e = {}, Bounds f = {}, Bounds g = {}) {
        fit(detail::first_of<Rank>({a, b, c, d, e, f, g}));
    }

    void start_at_one() { static_cast<View&>(*this) = View(this->data_, extents_of(*this)); }

    // Fortran's assignment of a whole contiguous array, which may be part of one of this array's elements.
    template <class A> void assign(const A& source) {
        const Shape<Rank> shape = bounds_of(source);
        Allocatable fresh;
        if (!fits(shape)) fresh.allocate(shape);
        T* to = fresh.allocated() ? fresh.data() : this->data();
        const auto* from = source.data();
        for (Index i = 0, count = shape.count(); i < count; ++i) to[i] = from[i];
        if (fresh.allocated()) *this = static_cast<Allocatable&&>(fresh);
    }

    void assign(Allocatable&& source) {
        if (fits(bounds_of(source))) assign(source);
        else *this = static_cast<Allocatable&&>(source);
    }

private:
    PW_INLINE bool fits(const Shape<Rank>& shape) const {
        for (int d = 0; d < Rank; ++d) {
            if (this->extent_[d] != shape.dimensions[d].extent()) return false;
        }
        return allocated();
    }
};

// A local array whose bounds are known on entry.
template <class T, int Rank = 1> class Automatic : public Allocatable<T, Rank> {
public:
    Automatic(const Automatic&) = default;
    Automatic(Automatic&&) = default;
    Automatic& operator=(const Automatic&) = default;  // for LASTPRIVATE
    PW_INLINE ~Automatic() = default;
    PW_INLINE explicit Automatic(const Shape<Rank>& shape) { this->allocate(shape); }
    PW_INLINE explicit Automatic(Index n) { this->allocate(n); }
    PW_INLINE explicit Automatic(Bounds a) { this->allocate(a); }
    template <int R = Rank, detail::require<(R > 1)> = 0>
    PW_INLINE explicit Automatic(Bounds a, Bounds b, Bounds c = {}, Bounds d = {}, Bounds e = {}, Bounds f = {}, Bounds g = {}) {
        this->allocate(a, b, c, d, e, f, g);
    }
};

// The value of a function, whose bounds start at 1 whatever they were inside it.
template <class A> A&& result(A& array) {
    array.start_at_one();
    return static_cast<A&&>(array);
}

// For any allocatable variables.
template <class From, class To> void move_alloc(From& from, To& to) {
    To moved(static_cast<From&&>(from));
    to = static_cast<To&&>(moved);
}

// An array constructor whose length is not known in advance.
template <class T> class List {
public:
    using element = T;
    static constexpr int rank = 1;
    static constexpr bool contiguous = true;

    template <class Value> void add(const Value& value) {
        if (count_ == room_.count()) {
            Allocatable<T> larger(Shape<1>{{2 * count_}});
            for (Index i = 1; i <= count_; ++i) larger(i) = static_cast<T&&>(room_(i));
            room_ = static_cast<Allocatable<T>&&>(larger);
        }
        room_(++count_) = value;
    }

    T& operator()(Index i) const { return room_(i); }
    T* data() const { return room_.data(); }
    static constexpr Index lower(int) { return 1; }
    Index upper(int) const { return count_; }
    Index extent(int) const { return count_; }
    Index count() const { return count_; }

private:
    Allocatable<T> room_{Shape<1>{{8}}};
    Index count_ = 0;
};

}  // namespace pw
