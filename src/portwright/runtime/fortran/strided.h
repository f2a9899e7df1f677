// Arrays whose elements need not be adjacent: assumed-shape arguments, pointers and sections.
#pragma once

#include "array.h"

namespace pw {

namespace detail {

// Strides count in units of the alignment, which for a plain number is one element. That also reaches one
// component of each element in an array of records.
template <class T> PW_HD constexpr Index adjacent() { return sizeof(T) / alignof(T); }

template <class T> PW_HD constexpr T* advance(T* data, Index units) {
    if constexpr (sizeof(T) == alignof(T)) {
        return data + units;
    } else {
        using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
        return reinterpret_cast<T*>(reinterpret_cast<Byte*>(data) + units * Index(alignof(T)));
    }
}

// The distance in bytes between neighbours along one dimension of any array.
template <class A> PW_HD constexpr Index byte_stride(const A& a, int d) {
    if constexpr (A::contiguous) {
        Index bytes = sizeof(typename A::element);
        for (int inner = 1; inner < d; ++inner) bytes *= a.extent(inner);
        return bytes;
    } else {
        return a.byte_stride(d);
    }
}

template <class A, class T, int Rank, class Plain = std::remove_reference_t<A>>
using viewable = require<Plain::rank == Rank && std::is_convertible_v<typename Plain::element*, const T*>>;

// The type of an array's elements, const if they cannot be changed through it.
template <class A> using element_of = std::remove_pointer_t<decltype(static_cast<A (*)()>(nullptr)().data())>;

}  // namespace detail

// An assumed-shape array. Its bounds start at 1, and it overlaps no other argument that is written.
template <class T, int Rank = 1> class Strided {
public:
    using element = T;
    static constexpr int rank = Rank;
    static constexpr bool contiguous = false;

    constexpr Strided() = default;
    PW_HD PW_INLINE constexpr Strided(Absent) {}
    PW_HD PW_INLINE constexpr Strided(T* data, const Index (&extents)[Rank], const Index (&byte_strides)[Rank]) : data_(data) {
        for (int d = 0; d < Rank; ++d) {
            extent_[d] = extents[d];
            stride_[d] = byte_strides[d] / Index(alignof(T));
        }
    }
    template <class A, detail::viewable<A, T, Rank> = 0>
    PW_HD PW_INLINE constexpr Strided(const A& other) : data_(const_cast<T*>(static_cast<const T*>(other.data()))) {
        for (int d = 0; d < Rank; ++d) {
            extent_[d] = other.extent(d + 1);
            stride_[d] = detail::byte_stride(other, d + 1) / Index(alignof(T));
        }
    }

    PW_HD constexpr T& operator()(Index i) const { return *detail::advance<T>(data_, (i - 1) * stride_[0]); }
    PW_HD constexpr T& operator()(Index i, Index j) const {
        return *detail::advance<T>(data_, (i - 1) * stride_[0] + (j - 1) * stride_[1]);
    }
    template <class... More> PW_HD constexpr T& operator()(Index i, Index j, Index k, More... more) const {
        const Index at[] = {i, j, k, Index(more)...};
        Index offset = 0;
        for (int d = 0; d < Rank; ++d) offset += (at[d] - 1) * stride_[d];
        return *detail::advance<T>(data_, offset);
    }

    PW_HD constexpr T* data() const { return data_; }
    PW_HD constexpr bool present() const { return data_ != nullptr; }
    PW_HD static constexpr Index lower(int) { return 1; }
    PW_HD constexpr Index upper(int d) const { return extent_[d - 1]; }
    PW_HD constexpr Index extent(int d) const { return extent_[d - 1]; }
    PW_HD constexpr Index byte_stride(int d) const { return stride_[d - 1] * Index(alignof(T)); }
    PW_HD constexpr Index count() const {
        Index total = 1;
        for (int d = 0; d < Rank; ++d) total *= extent_[d];
        return total;
    }

private:
    T* PW_RESTRICT data_ = nullptr;
    Index extent_[Rank] = {};
    Index stride_[Rank] = {};
};

// An array pointer. It keeps the bounds of its target, and may overlap anything.
template <class T, int Rank = 1> class Pointer {
public:
    using element = T;
    static constexpr int rank = Rank;
    static constexpr bool contiguous = false;

    constexpr Pointer() = default;
    PW_HD PW_INLINE constexpr Pointer(Absent) {}
    PW_HD PW_INLINE constexpr Pointer(std::nullptr_t) {}
    template <class A, detail::viewable<A, T, Rank> = 0>
    PW_HD PW_INLINE constexpr Pointer(const A& target) : data_(const_cast<T*>(static_cast<const T*>(target.data()))) {
        for (int d = 0; d < Rank; ++d) {
            lower_[d] = target.lower(d + 1);
            extent_[d] = target.extent(d + 1);
            stride_[d] = detail::byte_stride(target, d + 1) / Index(alignof(T));
        }
    }
    // Lays new bounds over the elements of a target of rank one, or of a contiguous one.
    template <class A> PW_HD PW_INLINE constexpr Pointer(const A& target, const Shape<Rank>& shape)
        : data_(const_cast<T*>(target.data())) {
        Index stride = detail::byte_stride(target, 1) / Index(alignof(T));
        for (int d = 0; d < Rank; ++d) {
            lower_[d] = shape.dimensions[d].lower;
            extent_[d] = shape.dimensions[d].extent();
            stride_[d] = stride;
            stride *= extent_[d];
        }
    }

    template <class... Subscript> PW_HD constexpr T& operator()(Subscript... i) const {
        const Index at[] = {Index(i)...};
        Index offset = 0;
        for (int d = 0; d < Rank; ++d) offset += (at[d] - lower_[d]) * stride_[d];
        return *detail::advance(data_, offset);
    }

    PW_HD constexpr T* data() const { return data_; }
    PW_HD constexpr bool present() const { return data_ != nullptr; }
    PW_HD constexpr bool associated() const { return data_ != nullptr; }
    PW_HD constexpr Index lower(int d) const { return lower_[d - 1]; }
    PW_HD constexpr Index upper(int d) const { return lower_[d - 1] + extent_[d - 1] - 1; }
    PW_HD constexpr Index extent(int d) const { return extent_[d - 1]; }
    PW_HD constexpr Index byte_stride(int d) const { return stride_[d - 1] * Index(alignof(T)); }
    PW_HD constexpr Index count() const {
        Index total = 1;
        for (int d = 0; d < Rank; ++d) total *= extent_[d];
        return total;
    }
    // Gives the same elements new lower bounds.
    template <class... Lower> PW_HD constexpr void rebase(Lower... lower) {
        const Index first[Rank] = {Index(lower)...};
        for (int d = 0; d < Rank; ++d) lower_[d] = first[d];
    }

    PW_HD constexpr void start_at_one() {
        for (int d = 0; d < Rank; ++d) lower_[d] = 1;
    }
    template <class A> PW_HD constexpr Pointer with_bounds_of(const A& other) const {
        Pointer view = *this;
        for (int d = 0; d < Rank; ++d) view.lower_[d] = other.lower(d + 1);
        return view;
    }

    // Whether it points at exactly these elements, in this order.
    template <class A> PW_HD constexpr bool associated(const A& target) const {
        if (!data_ || data_ != target.data() || count() == 0) return false;
        for (int d = 1; d <= Rank; ++d) {
            if (extent(d) != target.extent(d)) return false;
            if (extent(d) > 1 && byte_stride(d) != detail::byte_stride(target, d)) return false;
        }
        return true;
    }

private:
    T* data_ = nullptr;
    Index lower_[Rank] = {};
    Index extent_[Rank] = {};
    Index stride_[Rank] = {};
};

// A subscript triplet.
struct Range {
    Index first, last, step;
};
PW_HD constexpr Range range(Index first, Index last, Index step = 1) { return {first, last, step}; }

// A subscript that is only a colon.
struct WholeRange {};
inline constexpr WholeRange all{};

// How many values a triplet has.
PW_HD constexpr Index trips(Index first, Index last, Index step = 1) {
    const Index count = (last - first + step) / step;
    return count < 0 ? 0 : count;
}

namespace detail {
template <class A> PW_HD constexpr Range as_range(const A&, int, Range r) { return r; }
template <class A> PW_HD constexpr Range as_range(const A&, int, Index i) { return {i, i, 0}; }
template <class A> PW_HD constexpr Range as_range(const A& a, int d, WholeRange) { return {a.lower(d), a.upper(d), 1}; }
}  // namespace detail

// `section(a, range(1, n, 2), j, all)` is a(1:n:2, j, :).
template <class A, class... Subscript> PW_HD auto section(A&& a, Subscript... subscripts) {
    using T = detail::element_of<A&>;
    constexpr int rank = ((std::is_integral_v<Subscript> ? 0 : 1) + ...);
    int d = 0, kept = 0;
    const Range ranges[] = {detail::as_range(a, ++d, subscripts)...};
    Index extents[rank] = {}, strides[rank] = {}, bytes = 0;
    for (d = 1; d <= int(sizeof...(Subscript)); ++d) {
        const Range& r = ranges[d - 1];
        const Index stride = detail::byte_stride(a, d);
        bytes += (r.first - a.lower(d)) * stride;
        if (r.step == 0) continue;
        extents[kept] = trips(r.first, r.last, r.step);
        strides[kept++] = stride * r.step;
    }
    return Strided<T, rank>(detail::advance<T>(a.data(), bytes / Index(alignof(T))), extents, strides);
}

// The array of one part of each element, as in points(:)%x. `first` is that part of the first element.
template <class A, class T> PW_HD Strided<T, A::rank> parts(const A& a, T& first) {
    Index extents[A::rank] = {}, strides[A::rank] = {};
    for (int d = 1; d <= A::rank; ++d) {
        extents[d - 1] = a.extent(d);
        strides[d - 1] = detail::byte_stride(a, d);
    }
    return {&first, extents, strides};
}

// The same elements with other lower bounds.
template <class A, class... Lower> PW_HD auto rebased(A&& a, Lower... lower) {
    Pointer<detail::element_of<A&>, sizeof...(Lower)> view(a);
    view.rebase(lower...);
    return view;
}

template <class A> PW_HD constexpr bool is_contiguous(const A& a) {
    Index bytes = sizeof(typename A::element);
    for (int d = 1; d <= A::rank; ++d) {
        if (a.extent(d) > 1 && detail::byte_stride(a, d) != bytes) return a.count() == 0;
        bytes *= a.extent(d);
    }
    return true;
}

// The element at a position in array element order, counted from 0.
template <class A> PW_HD decltype(auto) nth(A&& a, Index position) {
    using Plain = std::remove_reference_t<A>;
    if constexpr (Plain::contiguous) {
        return a.data()[position];
    } else {
        Index bytes = 0;
        for (int d = 1; d < Plain::rank; ++d) {
            bytes += position % a.extent(d) * a.byte_stride(d);
            position /= a.extent(d);
        }
        bytes += position * a.byte_stride(Plain::rank);
        auto* found = detail::advance(a.data(), bytes / Index(alignof(typename Plain::element)));
        if constexpr (std::is_same_v<typename Plain::element, char>) return a.string_at(found);  // a TextArray
        else return *found;
    }
}

}  // namespace pw
