// ALLOCATE, DEALLOCATE and ASSOCIATED for pointers.
#pragma once

#include "allocatable.h"
#include "strided.h"

namespace pw {

// The functions that begin with try_ give the value for STAT=.
template <class T> int try_allocate(T*& pointer) {
    pointer = new T;
    return 0;
}
template <class T, int Rank> int try_allocate(Pointer<T, Rank>& pointer, const detail::same<Shape<Rank>>& shape) {
    T* data = detail::try_new<T>(shape.count());
    if (!data) return stat_allocation_failed;
    pointer = Array<T, Rank>(data, shape);
    return 0;
}

template <class T> int try_deallocate(T*& pointer) {
    if (!pointer) return stat_not_allocated;
    delete pointer;
    pointer = nullptr;
    return 0;
}
template <class T, int Rank> int try_deallocate(Pointer<T, Rank>& pointer) {
    if (!pointer.associated()) return stat_not_allocated;
    delete[] pointer.data();
    pointer = nullptr;
    return 0;
}

template <class T> void allocate(T*& pointer) { try_allocate(pointer); }
template <class T, int Rank> void allocate(Pointer<T, Rank>& pointer, const detail::same<Shape<Rank>>& shape) {
    if (try_allocate(pointer, shape) != 0) detail::refuse_allocation(false);
}
template <class T> void allocate(Pointer<T, 1>& pointer, Index n) { allocate(pointer, Shape<1>{{n}}); }
template <class T, int Rank>
void allocate(Pointer<T, Rank>& pointer, Bounds a, Bounds b = {}, Bounds c = {}, Bounds d = {}, Bounds e = {},
              Bounds f = {}, Bounds g = {}) {
    allocate(pointer, detail::first_of<Rank>({a, b, c, d, e, f, g}));
}

template <class P> void deallocate(P& pointer) {
    if (try_deallocate(pointer) != 0) detail::refuse_deallocation();
}

// A null pointer is associated with nothing, not even with another null pointer.
template <class T, class U> constexpr bool associated(T* pointer, U* target) { return pointer && pointer == target; }

}  // namespace pw
