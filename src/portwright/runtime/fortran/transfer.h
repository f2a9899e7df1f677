// TRANSFER: the same bytes as another type.
#pragma once

#include <cstring>

#include "allocatable.h"
#include "strings.h"

namespace pw {

struct Bytes {
    const void* start;
    Index count;

    // Fills the rest with zeros.
    void copy_to(void* to, Index room) const {
        std::memset(to, 0, std::size_t(room));
        std::memcpy(to, start, std::size_t(count < room ? count : room));
    }
};

template <class T> Bytes bytes_of_value(const T& value) { return {&value, sizeof value}; }
inline Bytes bytes_of_text(text value) { return {value.data(), value.size()}; }
template <class A> Bytes bytes_of_texts(const A& a) { return {a.data(), a.count() * a.length()}; }
template <class A> Bytes bytes_of(const A& a) { return {a.data(), a.count() * Index(sizeof(typename A::element))}; }

template <class T> T transfer(Bytes bytes) {
    T value;
    bytes.copy_to(&value, sizeof value);
    return value;
}

template <class T> Allocatable<T> transfer_array(Bytes bytes, Index count = -1) {
    const Index each = sizeof(T);
    Allocatable<T> made(Shape<1>{{count < 0 ? (bytes.count + each - 1) / each : count}});
    bytes.copy_to(made.data(), made.count() * each);
    return made;
}

inline string transfer_text(Bytes bytes, Index length) {
    string made;
    made.allocate(length);
    bytes.copy_to(made.data(), length);
    return made;
}

}  // namespace pw
