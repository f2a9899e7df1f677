// Optional scalar arguments.
#pragma once

#include "config.h"

namespace pw {

// Refers to the caller's variable or value, or to nothing.
template <class T> class Optional {
public:
    constexpr Optional() = default;
    PW_HD constexpr Optional(Absent) {}
    PW_HD constexpr Optional(T& value) : value_(&value) {}
    PW_HD constexpr Optional(std::remove_const_t<T>&& value) : value_(&value) {}
    // A null pointer, or an allocatable that is not allocated, counts as absent.
    template <class U, detail::require<std::is_convertible_v<U*, T*>> = 0>
    PW_HD constexpr Optional(U* value) : value_(value) {}
    template <class U, detail::require<std::is_convertible_v<U*, T*>> = 0>
    PW_HD constexpr Optional(Optional<U> other) : value_(other.get()) {}

    PW_HD constexpr bool present() const { return value_ != nullptr; }
    PW_HD constexpr T& operator*() const { return *value_; }
    PW_HD constexpr T* operator->() const { return value_; }
    PW_HD constexpr T* get() const { return value_; }
    // For a pointer or an allocatable that is passed on: an empty one stands in if it is absent.
    const T& or_empty() const {
        static const T empty{};
        return value_ ? *value_ : empty;
    }

private:
    T* value_ = nullptr;
};

}  // namespace pw
