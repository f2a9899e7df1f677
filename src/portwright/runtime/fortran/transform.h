// The intrinsics that rearrange arrays. They take contiguous arrays, and give new ones whose bounds start at 1.
#pragma once

#include "allocatable.h"

namespace pw {

namespace detail {

template <class A> using value_of = std::remove_const_t<typename A::element>;

// The i-th element of an array, or a scalar that stands for all of them.
template <class A> decltype(auto) item(const A& a, Index i) {
    if constexpr (is_array_type<A>) return a.data()[i];
    else return (a);
}

template <class A> inline constexpr bool is_absent = std::is_same_v<A, Absent>;

// Calls move(to, from, line) for each element, where `from` is -1 beyond the ends unless the shift is circular.
template <class A, class Shift, class Move> void shift(const A& a, const Shift& by, int dim, bool circular, Move move) {
    const Index length = a.extent(dim), count = a.count();
    Index inner = 1;
    for (int d = 1; d < dim; ++d) inner *= a.extent(d);
    for (Index start = 0, line = 0; start < count; start += inner * length, line += inner) {
        for (Index k = 0; k < length; ++k) {
            for (Index i = 0; i < inner; ++i) {
                Index from = k + Index(item(by, line + i));
                const bool outside = from < 0 || from >= length;
                if (outside && circular) from = (from % length + length) % length;
                move(start + k * inner + i, outside && !circular ? -1 : start + from * inner + i, line + i);
            }
        }
    }
}

template <class A, class B> auto product_of(const A& a, const B& b) {
    if (a.extent(A::rank) != b.extent(1)) fail("Incorrect extent in argument B in MATMUL intrinsic");
    if constexpr (A::rank == 1) return Allocatable<value_of<A>>(Shape<1>{{b.extent(2)}});
    else if constexpr (B::rank == 1) return Allocatable<value_of<A>>(Shape<1>{{a.extent(1)}});
    else return Allocatable<value_of<A>, 2>(Shape<2>{{a.extent(1), b.extent(2)}});
}

// Adds four columns of `a` at a time to each column of the product, in the order of the plain loops.
template <class T>
void multiply(T* PW_RESTRICT c, const T* PW_RESTRICT a, const T* PW_RESTRICT b, Index rows, Index depth, Index columns) {
    for (Index i = 0; i < rows * columns; ++i) c[i] = T(0);
    const Index block = 64;  // of the columns of `a`, which then stay in the cache
    for (Index first = 0; first < depth; first += block) {
        const Index end = first + block < depth ? first + block : depth;
        for (Index j = 0; j < columns; ++j) {
            T* to = c + j * rows;
            Index k = first;
            for (; k + 4 <= end; k += 4) {
                const T *x = a + k * rows, *y = b + j * depth + k;
                for (Index i = 0; i < rows; ++i) {
                    to[i] = to[i] + x[i] * y[0] + x[i + rows] * y[1] + x[i + 2 * rows] * y[2] + x[i + 3 * rows] * y[3];
                }
            }
            for (; k < end; ++k) {
                for (Index i = 0; i < rows; ++i) to[i] += a[k * rows + i] * b[j * depth + k];
            }
        }
    }
}

}  // namespace detail

template <class A, class B> auto matmul(const A& a, const B& b) {
    auto c = detail::product_of(a, b);
    const Index rows = A::rank == 1 ? 1 : a.extent(1), columns = B::rank == 1 ? 1 : b.extent(B::rank);
    detail::multiply<detail::value_of<A>>(c.data(), a.data(), b.data(), rows, b.extent(1), columns);
    return c;
}

template <class A, class B> auto logical_matmul(const A& a, const B& b) {
    auto c = detail::product_of(a, b);
    const Index rows = A::rank == 1 ? 1 : a.extent(1), depth = b.extent(1);
    for (Index n = 0; n < c.count(); ++n) {
        bool any = false;
        for (Index k = 0; k < depth; ++k) any = any || (a.data()[k * rows + n % rows] && b.data()[n / rows * depth + k]);
        c.data()[n] = any;
    }
    return c;
}

template <int Rank, class A, class Sizes, class Pad = Absent, class Order = Absent>
auto reshape(const A& source, const Sizes& sizes, const Pad& pad = {}, const Order& order = {}) {
    Shape<Rank> shape{};
    for (int d = 0; d < Rank; ++d) shape.dimensions[d] = Index(sizes.data()[d]);
    Allocatable<detail::value_of<A>, Rank> made(shape);
    const Index given = source.count();
    for (Index i = 0, count = made.count(); i < count; ++i) {
        Index to = i;
        if constexpr (!detail::is_absent<Order>) {
            Index at[Rank] = {}, rest = i;
            for (int d = 0; d < Rank; ++d) {
                const int next = int(order.data()[d]);
                at[next - 1] = rest % made.extent(next);
                rest /= made.extent(next);
            }
            to = 0;
            for (int d = Rank; d >= 1; --d) to = to * made.extent(d) + at[d - 1];
        }
        if (i < given) made.data()[to] = source.data()[i];
        else if constexpr (detail::is_absent<Pad>) fail("Incorrect size in SOURCE argument to RESHAPE intrinsic");
        else made.data()[to] = pad.data()[(i - given) % pad.count()];
    }
    return made;
}

template <class A, class Shift> auto cshift(const A& a, const Shift& by, int dim = 1) {
    Allocatable<detail::value_of<A>, A::rank> made(extents_of(a));
    detail::shift(a, by, dim, true, [&](Index to, Index from, Index) { made.data()[to] = a.data()[from]; });
    return made;
}

template <class A, class Shift, class Boundary>
auto eoshift(const A& a, const Shift& by, const Boundary& boundary, int dim = 1) {
    Allocatable<detail::value_of<A>, A::rank> made(extents_of(a));
    detail::shift(a, by, dim, false, [&](Index to, Index from, Index line) {
        if (from < 0) made.data()[to] = detail::item(boundary, line);
        else made.data()[to] = a.data()[from];
    });
    return made;
}

template <class A, class Mask, class Vector = Absent> auto pack(const A& a, const Mask& mask, const Vector& vector = {}) {
    Allocatable<detail::value_of<A>> made;
    if constexpr (detail::is_absent<Vector>) {
        Index chosen = 0;
        for (Index i = 0; i < a.count(); ++i) chosen += bool(detail::item(mask, i));
        made.allocate(chosen);
    } else {
        made.allocate(vector.count());
        made.assign(vector);
    }
    for (Index i = 0, next = 0; i < a.count(); ++i) {
        if (detail::item(mask, i)) made.data()[next++] = a.data()[i];
    }
    return made;
}

template <class A, class Mask, class Field> auto unpack(const A& vector, const Mask& mask, const Field& field) {
    Allocatable<detail::value_of<A>, Mask::rank> made(extents_of(mask));
    for (Index i = 0, next = 0; i < mask.count(); ++i) {
        if (mask.data()[i]) made.data()[i] = vector.data()[next++];
        else made.data()[i] = detail::item(field, i);
    }
    return made;
}

}  // namespace pw
