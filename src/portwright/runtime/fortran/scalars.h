// Logicals of a fixed size, values as arguments, and the turns of a real DO loop.
#pragma once

#include "config.h"

namespace pw {

// A LOGICAL as gfortran stores it, for programs that can see its bytes.
template <class Integer> struct Logical {
    Integer bits;

    Logical() = default;
    PW_HD constexpr Logical(bool value) : bits(value) {}
    PW_HD constexpr operator bool() const { return bits != 0; }
};
using logical = Logical<std::int32_t>;

// A copy of a value, for an argument that the callee may change. It lasts until the end of the statement.
template <class T = void, class Value, class Held = std::conditional_t<std::is_void_v<T>, Value, T>>
PW_HD constexpr Held& temp(const Value& value, std::remove_cv_t<Held>&& place = {}) {
    return place = value;
}

template <class T> PW_HD constexpr int trips(T first, T last, T step) { return int((last - first + step) / step); }

}  // namespace pw
