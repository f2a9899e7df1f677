// FINAL procedures, and the reset of an INTENT(OUT) argument. Destructors only free memory: C++ runs them on
// temporaries too, which Fortran does not finalize.
#pragma once

#include <new>

#include "strided.h"

namespace pw {

namespace detail {
template <class T, class = void> inline constexpr bool has_finalizers = false;
template <class T> inline constexpr bool has_finalizers<T, std::void_t<decltype(&T::run_finalizers)>> = true;
template <class T, class = void> inline constexpr bool has_dynamic_type = false;
template <class T> inline constexpr bool has_dynamic_type<T, std::void_t<decltype(&T::dynamic_type)>> = true;
}  // namespace detail

// Of a value, an array, an optional argument or an allocatable.
template <class T> void finalize(T& value) {
    if constexpr (detail::has_finalizers<std::remove_const_t<T>>) {
        value.run_finalizers(true);
    } else if constexpr (detail::is_array_type<T>) {
        if constexpr (detail::has_finalizers<typename T::element>) {
            for (Index i = 0; value.data() && i < value.count(); ++i) nth(value, i).run_finalizers(false);
        }
    } else if (value.get()) {
        finalize(*value.get());
    }
}

template <class T> void finalize_target(T* pointer) {
    if (pointer) finalize(*pointer);
}
template <class T, int Rank> void finalize_target(Pointer<T, Rank> pointer) { finalize(pointer); }

// Finalizes a local variable when its scope ends.
template <class T> class Finalizer {
public:
    explicit Finalizer(T& variable) : variable_(variable) {}
    Finalizer(const Finalizer&) = delete;
    ~Finalizer() { finalize(variable_); }

private:
    T& variable_;
};

// Deallocates its parts and gives them their default values.
template <class T> void reinitialize(T& value) {
    if constexpr (detail::is_array_type<T>) {
        for (Index i = 0; i < value.count(); ++i) reinitialize(nth(value, i));
    } else if constexpr (detail::has_dynamic_type<T>) {
        const auto& type = value.dynamic_type();
        type.destroy(&value);
        type.create(&value, nullptr);
    } else {
        value.~T();
        new (&value) T();
    }
}

}  // namespace pw
