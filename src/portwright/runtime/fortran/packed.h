// Copy-in and copy-out, for a procedure that needs adjacent elements.
#pragma once

#include "allocatable.h"
#include "strided.h"

namespace pw {

// Copies the elements if they are apart or `always`, and copies them back when it ends unless T is const.
template <class T, int Rank> class Packed : public Array<T, Rank> {
public:
    Packed(Pointer<T, Rank> original, bool always)
        : Array<T, Rank>(original.data(), extents_of(original)), original_(original) {
        if (!original.present() || (!always && is_contiguous(original))) return;
        copy_.allocate(extents_of(original));
        for (Index i = 0, count = copy_.count(); i < count; ++i) copy_.data()[i] = nth(original, i);
        this->data_ = copy_.data();
    }
    Packed(const Packed&) = delete;
    ~Packed() {
        if constexpr (!std::is_const_v<T>) {
            if (!copy_.allocated()) return;
            for (Index i = 0, count = copy_.count(); i < count; ++i) nth(original_, i) = copy_.data()[i];
        }
    }

private:
    Pointer<T, Rank> original_;
    Allocatable<std::remove_const_t<T>, Rank> copy_;
};

template <class A> auto packed(A&& a, bool always = false) {
    return Packed<detail::element_of<A&>, std::remove_reference_t<A>::rank>(a, always);
}

// For an argument that is only read.
template <class A> auto packed_in(const A& a, bool always = false) {
    return Packed<const typename A::element, A::rank>(a, always);
}

// A copy with the same bounds.
template <class T = void, class A> auto owned(const A& a) {
    Allocatable<std::conditional_t<std::is_void_v<T>, std::remove_const_t<typename A::element>, T>, A::rank> copy(bounds_of(a));
    for (Index i = 0, count = copy.count(); i < count; ++i) copy.data()[i] = nth(a, i);
    return copy;
}

}  // namespace pw
