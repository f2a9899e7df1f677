// Complex numbers with Fortran's arithmetic. std::complex checks each product for NaN, which costs time, and
// divides by another method, which changes the last bit. The layout is the same.
#pragma once

#include "numeric.h"

namespace pw {

template <class T> struct Complex {
    T re, im;

    Complex() = default;
    PW_HD PW_INLINE constexpr Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
    // From another kind, or from std::complex.
    template <class Z, class = decltype(static_cast<const Z*>(nullptr)->imag())>
    PW_HD PW_INLINE constexpr Complex(const Z& z) : re(T(z.real())), im(T(z.imag())) {}

    PW_HD constexpr T real() const { return re; }
    PW_HD constexpr T imag() const { return im; }

    PW_HD friend constexpr Complex operator+(Complex a) { return a; }
    PW_HD friend constexpr Complex operator-(Complex a) { return {-a.re, -a.im}; }
    PW_HD friend constexpr Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    PW_HD friend constexpr Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    // A real operand is first made complex, as gfortran does: that decides the sign of a zero.
    PW_HD friend constexpr Complex operator*(Complex a, Complex b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    // Smith's method, which avoids overflow.
    PW_HD friend constexpr Complex operator/(Complex a, Complex b) {
        if (pw::abs(b.re) < pw::abs(b.im)) {
            const T ratio = b.re / b.im, divisor = b.re * ratio + b.im;
            return {(a.re * ratio + a.im) / divisor, (a.im * ratio - a.re) / divisor};
        }
        const T ratio = b.im / b.re, divisor = b.im * ratio + b.re;
        return {(a.im * ratio + a.re) / divisor, (a.im - a.re * ratio) / divisor};
    }
    PW_HD friend constexpr bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
    PW_HD friend constexpr bool operator!=(Complex a, Complex b) { return !(a == b); }

    PW_HD constexpr Complex& operator+=(Complex b) { return *this = *this + b; }
    PW_HD constexpr Complex& operator-=(Complex b) { return *this = *this - b; }
    PW_HD constexpr Complex& operator*=(Complex b) { return *this = *this * b; }
    PW_HD constexpr Complex& operator/=(Complex b) { return *this = *this / b; }
};

template <class T> PW_HD constexpr Complex<T> conjg(Complex<T> z) { return {z.re, -z.im}; }
template <class T> PW_HD T abs(Complex<T> z) { return detail::Library<T>::hypot(z.re, z.im); }

namespace detail {
// Calls a function of the C library, whose complex types are not C++'s.
template <class Native, class T> Native native(Complex<T> z) {
    Native value;
    __builtin_memcpy(&value, &z, sizeof value);
    return value;
}
template <class T, class Native> Complex<T> from_native(Native z) { return {__real__ z, __imag__ z}; }
}  // namespace detail

#define PW_COMPLEX_FUNCTION(name, T, Native, function) \
    inline Complex<T> name(Complex<T> z) { return detail::from_native<T>(function(detail::native<Native>(z))); }
#define PW_COMPLEX_FUNCTIONS(T, Native, prefix, suffix)                \
    PW_COMPLEX_FUNCTION(sqrt, T, Native, prefix##sqrt##suffix)         \
    PW_COMPLEX_FUNCTION(exp, T, Native, prefix##exp##suffix)           \
    PW_COMPLEX_FUNCTION(log, T, Native, prefix##log##suffix)           \
    PW_COMPLEX_FUNCTION(sin, T, Native, prefix##sin##suffix)           \
    PW_COMPLEX_FUNCTION(cos, T, Native, prefix##cos##suffix)           \
    PW_COMPLEX_FUNCTION(tan, T, Native, prefix##tan##suffix)           \
    PW_COMPLEX_FUNCTION(sinh, T, Native, prefix##sinh##suffix)         \
    PW_COMPLEX_FUNCTION(cosh, T, Native, prefix##cosh##suffix)         \
    PW_COMPLEX_FUNCTION(tanh, T, Native, prefix##tanh##suffix)         \
    PW_COMPLEX_FUNCTION(asin, T, Native, prefix##asin##suffix)         \
    PW_COMPLEX_FUNCTION(acos, T, Native, prefix##acos##suffix)         \
    PW_COMPLEX_FUNCTION(atan, T, Native, prefix##atan##suffix)         \
    PW_COMPLEX_FUNCTION(asinh, T, Native, prefix##asinh##suffix)       \
    PW_COMPLEX_FUNCTION(acosh, T, Native, prefix##acosh##suffix)       \
    PW_COMPLEX_FUNCTION(atanh, T, Native, prefix##atanh##suffix)       \
    inline Complex<T> pow(Complex<T> z, Complex<T> w) {                \
        return detail::from_native<T>(prefix##pow##suffix(detail::native<Native>(z), detail::native<Native>(w))); \
    }

PW_COMPLEX_FUNCTIONS(float, __complex__ float, __builtin_c, f)
PW_COMPLEX_FUNCTIONS(double, __complex__ double, __builtin_c, )
PW_COMPLEX_FUNCTIONS(long double, __complex__ long double, __builtin_c, l)

}  // namespace pw
