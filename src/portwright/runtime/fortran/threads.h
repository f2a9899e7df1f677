// What OpenMP offers Fortran and not C++. Without OpenMP, all of it describes one thread.
#pragma once

#include <sched.h>

#include <limits>

#include "allocatable.h"
#include "strided.h"
#include "strings.h"

#ifdef _OPENMP
#include <omp.h>
#define PW_WITH_OPENMP(call, alone) call
#else
#define PW_WITH_OPENMP(call, alone) alone
#endif

namespace pw {

// Guards the statements that stood on `!$` lines.
inline constexpr bool openmp = PW_WITH_OPENMP(true, false);

inline int omp_get_thread_num() { return PW_WITH_OPENMP(::omp_get_thread_num(), 0); }
inline int omp_get_num_threads() { return PW_WITH_OPENMP(::omp_get_num_threads(), 1); }
inline int omp_get_max_threads() { return PW_WITH_OPENMP(::omp_get_max_threads(), 1); }
inline int omp_get_num_procs() { return PW_WITH_OPENMP(::omp_get_num_procs(), 1); }
inline int omp_get_thread_limit() { return PW_WITH_OPENMP(::omp_get_thread_limit(), 1); }
inline int omp_get_level() { return PW_WITH_OPENMP(::omp_get_level(), 0); }
inline int omp_get_max_active_levels() { return PW_WITH_OPENMP(::omp_get_max_active_levels(), 1); }
inline bool omp_get_nested() { return omp_get_max_active_levels() > 1; }
inline bool omp_get_dynamic() { return PW_WITH_OPENMP(::omp_get_dynamic(), false); }
inline bool omp_in_parallel() { return PW_WITH_OPENMP(::omp_in_parallel(), false); }
inline double omp_get_wtick() { return PW_WITH_OPENMP(::omp_get_wtick(), 1e-9); }
inline void omp_set_num_threads(int count) { PW_WITH_OPENMP(::omp_set_num_threads, void)(+count); }
inline void omp_set_dynamic(bool allowed) { PW_WITH_OPENMP(::omp_set_dynamic, void)(+allowed); }
inline void omp_set_max_active_levels(int levels) { PW_WITH_OPENMP(::omp_set_max_active_levels, void)(+levels); }
inline void omp_set_nested(bool allowed) { omp_set_max_active_levels(allowed ? 255 : 1); }

// Fortran keeps a lock in an integer, which need not have room for the C library's.
template <class Lock> void omp_init_lock(Lock& lock) { lock = 0; }
template <class Lock> void omp_destroy_lock(Lock&) {}
template <class Lock> bool omp_test_lock(Lock& lock) { return !__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE); }
template <class Lock> void omp_unset_lock(Lock& lock) { __atomic_store_n(&lock, 0, __ATOMIC_RELEASE); }
template <class Lock> void omp_set_lock(Lock& lock) {
    while (!omp_test_lock(lock)) sched_yield();
}

namespace detail {

// For values too wide for the processor's atomic instructions.
template <class Action> void exclusively(Action action) {
#ifdef _OPENMP
#pragma omp critical(pw_atomic)
#endif
    action();
}

}  // namespace detail

template <class T> std::remove_cv_t<T> atomic_read(T& variable) {
    std::remove_cv_t<T> value;
    if constexpr (sizeof(T) > 8) detail::exclusively([&] { value = variable; });
    else __atomic_load(&variable, &value, __ATOMIC_SEQ_CST);
    return value;
}

template <class T> void atomic_write(T& variable, std::remove_cv_t<T> value) {
    if constexpr (sizeof(T) > 8) detail::exclusively([&] { variable = value; });
    else __atomic_store(&variable, &value, __ATOMIC_SEQ_CST);
}

template <class T> struct Change {
    T before, after;
};

template <class T, class Update> Change<T> atomic_update(T& variable, Update update) {
    Change<T> change{};
    if constexpr (sizeof(T) > 8) {
        detail::exclusively([&] {
            change.before = variable;
            variable = change.after = T(update(change.before));
        });
    } else {
        change.before = atomic_read(variable);
        do {
            change.after = T(update(change.before));
        } while (!__atomic_compare_exchange(&variable, &change.before, &change.after, true, __ATOMIC_SEQ_CST,
                                            __ATOMIC_SEQ_CST));
    }
    return change;
}

namespace detail {

template <class T, class = void> constexpr bool has_elements = false;
template <class T> constexpr bool has_elements<T, std::void_t<decltype(T::rank)>> = true;
template <class T, class = void> constexpr bool is_allocatable = false;
template <class T> constexpr bool is_allocatable<T, std::void_t<decltype(&T::allocated)>> = true;

// Calls `visit` with each pair of matching elements, or with the two scalars.
template <class A, class B, class Visit> void pairwise(A& a, B& b, Visit visit) {
    if constexpr (has_elements<A>) {
        for (Index i = 0, count = a.count(); i < count; ++i) visit(nth(a, i), nth(b, i));
    } else {
        visit(a, b);
    }
}

template <class T, class = void> constexpr bool has_own_size = false;
template <class T>
constexpr bool has_own_size<T, std::void_t<decltype(T::total)>> = T::total * sizeof(typename T::element) <= 65536;

}  // namespace detail

// A private copy: the same bounds or length, with no values.
template <class T> auto shaped_like(const T& original) {
    if constexpr (detail::has_own_size<T>) {
        T copy;
        return copy;
    } else if constexpr (detail::has_elements<T>) {
        Allocatable<std::remove_const_t<typename T::element>, T::rank> copy;
        if (original.data()) copy.allocate(bounds_of(original));
        return copy;
    } else if constexpr (std::is_same_v<T, text> || std::is_same_v<T, chars>) {
        return automatic(original.size());
    } else {
        return original;
    }
}

template <class To, class From> void copy_elements(To&& to, const From& from) {
    detail::pairwise(to, from, [](auto& target, const auto& value) { target = value; });
}

template <class T> auto copy_of(const T& original) {
    auto copy = shaped_like(original);
    if constexpr (detail::has_elements<T>) {
        if (!original.data()) return copy;
    }
    copy_elements(copy, original);
    return copy;
}

// COPYIN. The master's variable is its own original.
template <class T> void copy_in(T& own, const T& masters) {
    if constexpr (detail::has_elements<T> && !detail::is_allocatable<T>) {
        if constexpr (T::contiguous) {
            if (own.data() != masters.data()) copy_elements(own, masters);
            return;
        }
    }
    if (&own != &masters) own = masters;
}

#define PW_REDUCTION(first, combined)                        \
    template <class T> static T start() { return T(first); } \
    template <class T> static T join(T a, T b) { return T(combined); }
// clang-format off
struct Sum { PW_REDUCTION(, a + b) };
struct Product { PW_REDUCTION(1, a * b) };
struct Greatest { PW_REDUCTION(std::numeric_limits<T>::lowest(), a < b ? b : a) };
struct Least { PW_REDUCTION(std::numeric_limits<T>::max(), b < a ? b : a) };
struct All { PW_REDUCTION(true, a && b) };
struct Any { PW_REDUCTION(false, a || b) };
struct Even { PW_REDUCTION(true, bool(a) == bool(b)) };
struct Odd { PW_REDUCTION(false, bool(a) != bool(b)) };
struct CommonBits { PW_REDUCTION(-1, a & b) };
struct AnyBits { PW_REDUCTION(0, a | b) };
struct OddBits { PW_REDUCTION(0, a ^ b) };
// clang-format on
#undef PW_REDUCTION

// One thread's part of a reduction over an array, or over a type that C++ cannot reduce.
template <class Operation, class T> auto start_reduction(const T& shared) {
    auto part = [&] {
        if constexpr (detail::has_elements<T>) return shaped_like(shared);
        else return T();
    }();
    detail::pairwise(part, part, [](auto& to, auto&) { to = Operation::template start<std::decay_t<decltype(to)>>(); });
    return part;
}

template <class Operation, class T, class Part> void finish_reduction(T& shared, const Part& part) {
#ifdef _OPENMP
#pragma omp critical(pw_reduction)
#endif
    detail::pairwise(shared, part, [](auto& to, const auto& from) { to = Operation::join(to, from); });
}

}  // namespace pw
