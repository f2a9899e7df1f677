// Contiguous arrays in column-major order that keep their Fortran bounds. Dimensions count from 1.
#pragma once

#include "config.h"

namespace pw {

// The upper bound of an assumed-size array, as in a(lda, *).
inline constexpr Index star = Index(1) << 40;

// The bounds of one dimension: `n` means 1:n, and `{0, n}` means 0:n.
struct Bounds {
    Index lower = 1, upper = 0;

    constexpr Bounds() = default;
    PW_HD PW_INLINE constexpr Bounds(Index last) : upper(last) {}
    PW_HD PW_INLINE constexpr Bounds(Index first, Index last) : lower(first), upper(last) {}
    PW_HD PW_INLINE constexpr Index extent() const { return upper < lower ? 0 : upper - lower + 1; }
};

// The bounds of all dimensions.
template <int Rank> struct Shape {
    Bounds dimensions[Rank];

    PW_HD PW_INLINE constexpr Index count() const {
        Index total = 1;
        for (int d = 0; d < Rank; ++d) total *= dimensions[d].extent();
        return total;
    }
};

// A view of elements that someone else owns. It is cheap to copy, also into a CUDA kernel.
template <class T, int Rank = 1> class Array {
public:
    using element = T;
    static constexpr int rank = Rank;

    constexpr Array() = default;
    PW_HD PW_INLINE constexpr Array(Absent) {}
    PW_HD PW_INLINE constexpr Array(T* data, const Shape<Rank>& shape) : data_(data) {
        for (int d = 0; d < Rank; ++d) {
            lower_[d] = shape.dimensions[d].lower;
            extent_[d] = shape.dimensions[d].extent();
        }
    }
    PW_HD PW_INLINE constexpr Array(T* data, Bounds a) : data_(data), lower_{a.lower}, extent_{a.extent()} {
        static_assert(Rank == 1);
    }
    PW_HD PW_INLINE constexpr Array(T* data, Index n) : Array(data, Bounds(n)) {}
    PW_HD PW_INLINE constexpr Array(T* data, Bounds a, Bounds b)
        : data_(data), lower_{a.lower, b.lower}, extent_{a.extent(), b.extent()} {
        static_assert(Rank == 2);
    }
    PW_HD PW_INLINE constexpr Array(T* data, Bounds a, Bounds b, Bounds c)
        : data_(data), lower_{a.lower, b.lower, c.lower}, extent_{a.extent(), b.extent(), c.extent()} {
        static_assert(Rank == 3);
    }
    PW_HD PW_INLINE constexpr Array(T* data, Bounds a, Bounds b, Bounds c, Bounds d, Bounds e = {}, Bounds f = {}, Bounds g = {})
        : data_(data) {
        static_assert(Rank >= 4 && Rank <= 7);
        const Bounds all[] = {a, b, c, d, e, f, g};
        for (int k = 0; k < Rank; ++k) {
            lower_[k] = all[k].lower;
            extent_[k] = all[k].extent();
        }
    }
    // From any other contiguous array.
    template <class A, class Plain = std::remove_reference_t<A>,
              detail::require<Plain::rank == Rank && Plain::contiguous && !std::is_base_of_v<Array, Plain> &&
                              std::is_convertible_v<typename Plain::element (*)[], T (*)[]>> = 0>
    PW_HD PW_INLINE constexpr Array(A&& other) : data_(const_cast<T*>(other.data())) {
        for (int d = 0; d < Rank; ++d) {
            lower_[d] = other.lower(d + 1);
            extent_[d] = other.extent(d + 1);
        }
    }

    PW_HD PW_INLINE constexpr T& operator()(Index i) const { return data_[i - lower_[0]]; }
    PW_HD PW_INLINE constexpr T& operator()(Index i, Index j) const {
        return data_[(i - lower_[0]) + extent_[0] * (j - lower_[1])];
    }
    PW_HD PW_INLINE constexpr T& operator()(Index i, Index j, Index k) const {
        return data_[(i - lower_[0]) + extent_[0] * (j - lower_[1]) + extent_[0] * extent_[1] * (k - lower_[2])];
    }
    template <class... More> PW_HD PW_INLINE constexpr T& operator()(Index i, Index j, Index k, Index l, More... more) const {
        const Index at[] = {i, j, k, l, Index(more)...};
        Index offset = 0;
        for (int d = Rank - 1; d >= 0; --d) offset = offset * extent_[d] + (at[d] - lower_[d]);
        return data_[offset];
    }

    PW_HD PW_INLINE constexpr T* data() const { return data_; }
    PW_HD constexpr bool present() const { return data_ != nullptr; }
    PW_HD PW_INLINE constexpr Index lower(int d) const { return lower_[d - 1]; }
    PW_HD PW_INLINE constexpr Index upper(int d) const { return lower_[d - 1] + extent_[d - 1] - 1; }
    PW_HD PW_INLINE constexpr Index extent(int d) const { return extent_[d - 1]; }
    PW_HD PW_INLINE constexpr Index count() const {
        Index total = 1;
        for (int d = 0; d < Rank; ++d) total *= extent_[d];
        return total;
    }
    // Gives the same elements new lower bounds.
    template <class... Lower> PW_HD constexpr void rebase(Lower... lower) {
        const Index first[Rank] = {Index(lower)...};
        for (int d = 0; d < Rank; ++d) lower_[d] = first[d];
    }

    static constexpr bool contiguous = true;

protected:
    T* data_ = nullptr;
    Index lower_[Rank] = {};
    Index extent_[Rank] = {};
};

// A dimension of a Fixed array that does not start at 1. Both bounds are packed into one template argument.
PW_HD constexpr std::int64_t bounds(std::int64_t lower, std::int64_t upper) {
    return (lower - 1) * (std::int64_t(1) << 32) + (upper < lower ? 0 : upper - lower + 1);
}

namespace detail {
PW_HD constexpr Index packed_lower(std::int64_t dimension) { return (dimension >> 32) + 1; }
PW_HD constexpr Index packed_extent(std::int64_t dimension) { return dimension & 0xffffffff; }

template <class A, class = void> inline constexpr bool is_array_type = false;
template <class A> inline constexpr bool is_array_type<A, std::void_t<typename A::element>> = true;

// Whether an assignment leaves an allocatable array its bounds.
template <class A, class B> bool same_extents(const A& allocatable, const B& values) {
    for (int d = 1; d <= A::rank; ++d) {
        if (allocatable.extent(d) != values.extent(d)) return false;
    }
    return allocatable.allocated();
}
}  // namespace detail

// An array with constant bounds that holds its elements, as in `Fixed<double, 3, bounds(0, 8)>`.
template <class T, std::int64_t... Dimensions> struct Fixed {
    using element = T;
    static constexpr int rank = sizeof...(Dimensions);
    static constexpr bool contiguous = true;
    static constexpr Index total = (detail::packed_extent(Dimensions) * ...);

    T elements[total > 0 ? total : 1];

    template <class... Subscript> PW_HD PW_INLINE constexpr T& operator()(Subscript... i) { return elements[offset<Dimensions...>(i...)]; }
    template <class... Subscript> PW_HD constexpr const T& operator()(Subscript... i) const {
        return elements[offset<Dimensions...>(i...)];
    }

    PW_HD PW_INLINE constexpr T* data() { return elements; }
    PW_HD constexpr const T* data() const { return elements; }
    PW_HD static constexpr Index lower(int d) { return detail::packed_lower(dimension(d)); }
    PW_HD static constexpr Index upper(int d) { return lower(d) + extent(d) - 1; }
    PW_HD static constexpr Index extent(int d) { return detail::packed_extent(dimension(d)); }
    PW_HD static constexpr Index count() { return total; }

private:
    PW_HD static constexpr std::int64_t dimension(int d) {
        const std::int64_t all[] = {Dimensions...};
        return all[d - 1];
    }
    template <std::int64_t First, std::int64_t... Rest, class... Subscript>
    PW_HD static constexpr Index offset(Index i, Subscript... rest) {
        constexpr Index lower = detail::packed_lower(First), extent = detail::packed_extent(First);
        if constexpr (sizeof...(Rest) == 0) {
            return i - lower;
        } else {
            return (i - lower) + extent * offset<Rest...>(rest...);
        }
    }
};

// A Fixed array with one value in every element.
template <class A, class T> constexpr A filled(const T& value) {
    A result{};
    for (auto& element : result.elements) element = value;
    return result;
}

// The same from the elements of any contiguous array.
template <class A, class B> constexpr A copied(const B& values) {
    A result{};
    for (Index i = 0; i < A::total; ++i) result.elements[i] = values.data()[i];
    return result;
}

// A Fixed array that is too large for the stack.
template <class A> class Heap {
public:
    Heap() : array_(new A) {}
    Heap(const Heap&) = delete;
    ~Heap() { delete array_; }
    A& operator*() const { return *array_; }

private:
    A* const array_;
};

// Stands for an array expression of which only the shape is asked.
template <class... Extent> PW_HD constexpr auto extents(Extent... extent) {
    return Array<char, sizeof...(Extent)>(nullptr, Shape<sizeof...(Extent)>{{Index(extent)...}});
}

template <class Integer = int, class A> PW_HD PW_INLINE constexpr Integer size(const A& a) { return Integer(a.count()); }
template <class Integer = int, class A> PW_HD PW_INLINE constexpr Integer size(const A& a, int d) { return Integer(a.extent(d)); }

// An empty dimension has the bounds 1:0, however it was declared.
template <class Integer = int, class A> PW_HD PW_INLINE constexpr Integer lbound(const A& a, int d) {
    return Integer(a.extent(d) == 0 ? 1 : a.lower(d));
}
template <class Integer = int, class A> PW_HD PW_INLINE constexpr Integer ubound(const A& a, int d) {
    return Integer(a.extent(d) == 0 ? 0 : a.upper(d));
}

// LBOUND, UBOUND and SHAPE without a dimension.
template <class Integer = int, class A> PW_HD constexpr auto lbounds(const A& a) {
    Fixed<Integer, A::rank> all{};
    for (int d = 1; d <= A::rank; ++d) all(d) = lbound<Integer>(a, d);
    return all;
}
template <class Integer = int, class A> PW_HD constexpr auto ubounds(const A& a) {
    Fixed<Integer, A::rank> all{};
    for (int d = 1; d <= A::rank; ++d) all(d) = ubound<Integer>(a, d);
    return all;
}
template <class Integer = int, class A> PW_HD constexpr auto shape(const A& a) {
    Fixed<Integer, A::rank> all{};
    for (int d = 1; d <= A::rank; ++d) all(d) = size<Integer>(a, d);
    return all;
}

// The bounds of an array, to give another the same.
template <class A> PW_HD PW_INLINE constexpr Shape<A::rank> bounds_of(const A& a) {
    Shape<A::rank> shape{};
    for (int d = 1; d <= A::rank; ++d) shape.dimensions[d - 1] = {lbound<Index>(a, d), ubound<Index>(a, d)};
    return shape;
}

// Its extents, with bounds that start at 1.
template <class A> PW_HD PW_INLINE constexpr Shape<A::rank> extents_of(const A& a) {
    Shape<A::rank> shape{};
    for (int d = 1; d <= A::rank; ++d) shape.dimensions[d - 1] = a.extent(d);
    return shape;
}

}  // namespace pw
