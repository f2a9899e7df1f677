// What every part of the Fortran runtime shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <type_traits>

#ifdef __CUDACC__
#define PW_HD __host__ __device__
#else
#define PW_HD
#endif

// An array's bounds and address stay in registers only if every use of them is inlined, in cold code too. GCC also
// refuses to inline constructors after a `#pragma GCC optimize` unless it is told to.
#define PW_INLINE __attribute__((always_inline)) inline

// Fortran's promise that a procedure's arguments do not overlap.
#define PW_RESTRICT __restrict

namespace pw {

using Index = std::ptrdiff_t;

// Ends the program as gfortran does after a run-time error.
[[noreturn]] inline void fail(const char* message, int status = 2) {
    std::fprintf(stderr, "Fortran runtime error: %s\n", message);
    std::exit(status);
}

// Stands for an optional argument that is left out.
struct Absent {
    template <class T> PW_HD constexpr operator T*() const { return nullptr; }
};
inline constexpr Absent absent{};

// TYPE(C_PTR), and C_LOC.
using c_ptr = void*;
PW_HD constexpr c_ptr c_loc(const void* target) { return const_cast<void*>(target); }

// Fortran lets a constant be passed to, or pointed at by, what could change it but does not.
template <class T> PW_HD constexpr T* writable(const T* pointer) { return const_cast<T*>(pointer); }
template <class T> PW_HD constexpr T& lasting(const T& value) { return const_cast<T&>(value); }

namespace detail {
template <bool Condition> using require = std::enable_if_t<Condition, int>;
template <class T> struct Same { using type = T; };
// A parameter of this type takes no part in deduction.
template <class T> using same = typename Same<T>::type;
}  // namespace detail

}  // namespace pw
