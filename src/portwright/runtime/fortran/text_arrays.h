// Strings whose length is known only at run time: arrays of them, pointers to them, and their allocation.
#pragma once

#include <utility>

#include "packed.h"
#include "pointers.h"
#include "strings.h"

namespace pw {

template <int Rank> class TextArray;

// The length of the elements of any array of strings.
template <class A> Index length_of(const A& a) {
    using T = std::remove_const_t<typename A::element>;
    if constexpr (std::is_same_v<T, char>) return a.length();
    else if constexpr (std::is_same_v<T, string>) return a.count() > 0 ? a.data()->size() : 0;
    else return T::size();
}

// A view. Its base has the first character of each element.
template <int Rank> class TextArray : public Pointer<char, Rank> {
    using Starts = Pointer<char, Rank>;

public:
    TextArray() = default;
    TextArray(Absent) {}
    TextArray(std::nullptr_t) {}
    TextArray(Starts starts, Index length) : Starts(starts), length_(length > 0 ? length : 0) {}
    TextArray(chars first, const Shape<Rank>& shape)
        : TextArray(Starts(Strided<char>(first.data(), {shape.count()}, {first.size()}), shape), first.size()) {}
    // From an array of strings of constant length.
    template <class A, detail::require<A::rank == Rank && A::element::size() >= 0> = 0>
    TextArray(const A& a) : Starts(a.data() ? starts_of(a) : Starts()), length_(A::element::size()) {}

    template <class... Subscript> chars operator()(Subscript... i) const { return string_at(&Starts::operator()(i...)); }
    chars string_at(char* start) const { return {start, length_}; }
    Index length() const { return length_; }

private:
    template <class A> static Starts starts_of(const A& a) {
        return Starts(parts(a, *const_cast<char*>(reinterpret_cast<const char*>(a.data())))).with_bounds_of(a);
    }

    Index length_ = 0;
};

// An allocatable or automatic array.
template <int Rank> class TextAllocatable : public TextArray<Rank> {
    using View = TextArray<Rank>;

public:
    TextAllocatable() = default;
    TextAllocatable(Index length, const Shape<Rank>& shape) { allocate(length, shape); }
    TextAllocatable(const TextAllocatable& other) : View() {
        if (other.allocated()) fill(other, bounds_of(other));
    }
    template <class A, detail::require<A::rank == Rank> = 0> TextAllocatable(const A& other) { fill(other, bounds_of(other)); }
    TextAllocatable(TextAllocatable&& other) noexcept : View(std::exchange<View>(other, View())) {}
    TextAllocatable& operator=(TextAllocatable other) noexcept {
        std::swap<View>(*this, other);
        return *this;
    }
    ~TextAllocatable() { reset(); }

    bool allocated() const { return this->associated(); }
    int try_allocate(Index length, const Shape<Rank>& shape) {
        length = length > 0 ? length : 0;
        char* start = allocated() ? nullptr : detail::try_new<char>(length * shape.count());
        if (!start) return stat_allocation_failed;
        static_cast<View&>(*this) = View(chars(start, length), shape);
        return 0;
    }
    int try_deallocate() {
        if (!allocated()) return stat_not_allocated;
        delete[] std::exchange<View>(*this, View()).data();
        return 0;
    }
    void allocate(Index length, const Shape<Rank>& shape) {
        if (try_allocate(length, shape) != 0) detail::refuse_allocation(allocated());
    }
    void deallocate() {
        if (try_deallocate() != 0) detail::refuse_deallocation();
    }
    void reset() { try_deallocate(); }
    template <class A> void assign(const A& values) {
        TextAllocatable fresh;
        fresh.fill(values, detail::same_extents(*this, values) ? bounds_of(*this) : bounds_of(values));
        *this = std::move(fresh);
    }

private:
    template <class A> void fill(const A& values, const Shape<Rank>& shape) {
        allocate(length_of(values), shape);
        for (Index i = 0; i < values.count(); ++i) nth(*this, i) = nth(values, i);
    }
};

// Copy-in and copy-out, as Packed does for other arrays.
template <class A> class PackedText : public TextAllocatable<A::rank> {
public:
    PackedText(const A& original, bool written) : original_(original), written_(written) {
        if (original.data()) this->assign(original);
    }
    PackedText(const PackedText&) = delete;
    ~PackedText() {
        for (Index i = 0; written_ && i < this->count(); ++i) nth(lasting(original_), i) = nth(*this, i);
    }

private:
    const A& original_;
    bool written_;
};
template <class A> PackedText<A> packed_text(const A& a, bool written) { return {a, written}; }

// The first element of a contiguous array, for an argument of explicit shape.
template <class A> chars first_text(const A& a) {
    return {const_cast<char*>(reinterpret_cast<const char*>(a.data())), length_of(a)};
}

// The array of one substring of each element. `first` is that of the first element.
template <class A> TextArray<A::rank> text_parts(const A& a, chars first) { return {parts(a, *first.data()), first.size()}; }

inline string padded(text value, Index length) {
    string made;
    made.allocate(length);
    made(1, length) = value;
    return made;
}

// CHARACTER, POINTER.
class TextPointer {
public:
    TextPointer() = default;
    TextPointer(std::nullptr_t) {}
    explicit TextPointer(chars target) : start_(target.data()), length_(target.size()) {}

    chars operator*() const { return {start_, length_}; }
    bool associated() const { return start_ != nullptr; }
    bool associated(TextPointer target) const { return length_ > 0 && start_ == target.start_ && length_ == target.length_; }

private:
    char* start_ = nullptr;
    Index length_ = 0;
};

inline int try_allocate(TextPointer& pointer, Index length) {
    pointer = TextPointer(chars(new char[length > 0 ? length : 0], length));
    return 0;
}
inline int try_deallocate(TextPointer& pointer) {
    if (!pointer.associated()) return stat_not_allocated;
    delete[] (*std::exchange(pointer, nullptr)).data();
    return 0;
}
inline void allocate(TextPointer& pointer, Index length) { try_allocate(pointer, length); }

// CHARACTER(:), ALLOCATABLE.
inline int try_allocate_string(string& variable, Index length) {
    if (variable.allocated()) return stat_allocation_failed;
    variable.allocate(length);
    return 0;
}
inline int try_deallocate_string(string& variable) {
    if (!variable.allocated()) return stat_not_allocated;
    variable.deallocate();
    return 0;
}
inline void allocate_string(string& variable, Index length) {
    if (try_allocate_string(variable, length) != 0) detail::refuse_allocation(true);
}
inline void deallocate_string(string& variable) {
    if (try_deallocate_string(variable) != 0) detail::refuse_deallocation();
}

}  // namespace pw
