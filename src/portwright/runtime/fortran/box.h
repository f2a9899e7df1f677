// Allocatable scalars.
#pragma once

#include "allocatable.h"

namespace pw {

// Holds one value or none. A copy copies the value.
template <class T> class Box {
public:
    Box() = default;
    explicit Box(const T& value) : value_(new T(value)) {}
    Box(const Box& other) : value_(other.value_ ? new T(*other.value_) : nullptr) {}
    Box(Box&& other) noexcept : value_(other.release()) {}
    Box& operator=(Box other) noexcept {
        T* old = value_;
        value_ = other.value_;
        other.value_ = old;
        return *this;
    }
    ~Box() { delete value_; }

    T& operator*() const { return *value_; }
    T* operator->() const { return value_; }
    T* get() const { return value_; }
    bool allocated() const { return value_ != nullptr; }

    // These two give the value for STAT=.
    int try_allocate() {
        if (allocated()) return stat_allocation_failed;
        value_ = new T;
        return 0;
    }
    int try_deallocate() {
        if (!allocated()) return stat_not_allocated;
        reset();
        return 0;
    }

    void allocate() {
        if (try_allocate() != 0) detail::refuse_allocation(true);
    }
    void deallocate() {
        if (try_deallocate() != 0) detail::refuse_deallocation();
    }
    void reset() { delete release(); }
    T* release() {
        T* value = value_;
        value_ = nullptr;
        return value;
    }

    // Fortran's assignment, which allocates if need be. The value may be a part of the old one.
    void assign(T value) {
        if (!allocated()) allocate();
        *value_ = static_cast<T&&>(value);
    }

private:
    T* value_ = nullptr;
};

}  // namespace pw
