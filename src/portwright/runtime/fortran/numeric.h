// The numeric intrinsics that C++ lacks or defines otherwise.
#pragma once

#include <cfloat>
#include <cmath>

#include "config.h"

namespace pw {

namespace detail {
template <class T> struct Model;
template <> struct Model<float> { static constexpr float huge = FLT_MAX, tiny = FLT_MIN, epsilon = FLT_EPSILON; };
template <> struct Model<double> { static constexpr double huge = DBL_MAX, tiny = DBL_MIN, epsilon = DBL_EPSILON; };
template <> struct Model<long double> {
    static constexpr long double huge = LDBL_MAX, tiny = LDBL_MIN, epsilon = LDBL_EPSILON;
};
template <> struct Model<std::int8_t> { static constexpr std::int8_t huge = INT8_MAX; };
template <> struct Model<std::int16_t> { static constexpr std::int16_t huge = INT16_MAX; };
template <> struct Model<int> { static constexpr int huge = INT32_MAX; };
template <> struct Model<long> { static constexpr long huge = long(~0UL >> 1); };
template <> struct Model<long long> { static constexpr long long huge = INT64_MAX; };

// The C library's functions for one real type; quad.h adds those for 128 bits.
template <class T> struct Library {
    PW_HD static constexpr T abs(T x) { return std::fabs(x); }
    PW_HD static constexpr T copysign(T x, T y) { return std::copysign(x, y); }
    PW_HD static constexpr T fmod(T x, T y) { return std::fmod(x, y); }
    PW_HD static constexpr T pow(T x, T y) { return std::pow(x, y); }
    PW_HD static constexpr T round(T x) { return std::round(x); }
    PW_HD static constexpr T trunc(T x) { return std::trunc(x); }
    PW_HD static T frexp(T x, int* e) { return std::frexp(x, e); }
    PW_HD static T ldexp(T x, int e) { return std::ldexp(x, e); }
    PW_HD static T nextafter(T x, T y) { return std::nextafter(x, y); }
    PW_HD static T hypot(T x, T y) { return std::hypot(x, y); }
    PW_HD static T sqrt(T x) { return std::sqrt(x); }
};

template <class T> inline constexpr bool is_real = std::is_floating_point_v<T>;
template <class T> inline constexpr bool is_number = std::is_integral_v<T> || is_real<T>;
}  // namespace detail

template <class T> inline constexpr T huge = detail::Model<T>::huge;
template <class T> inline constexpr T tiny = detail::Model<T>::tiny;
template <class T> inline constexpr T epsilon = detail::Model<T>::epsilon;
template <class T> inline constexpr T infinity = T(__builtin_inf());
template <class T> inline constexpr T not_a_number = T(__builtin_nan(""));

template <class T, detail::require<detail::is_number<T>> = 0> PW_HD constexpr T abs(T x) {
    if constexpr (std::is_integral_v<T>) return x < 0 ? -x : x;
    else return detail::Library<T>::abs(x);
}

template <class T, class U> PW_HD constexpr auto min(T a, U b) { return a < b ? a : b; }
template <class T, class U> PW_HD constexpr auto max(T a, U b) { return a > b ? a : b; }
template <class T, class U, class V, class... More> PW_HD constexpr auto min(T a, U b, V c, More... more) {
    return pw::min(pw::min(a, b), c, more...);
}
template <class T, class U, class V, class... More> PW_HD constexpr auto max(T a, U b, V c, More... more) {
    return pw::max(pw::max(a, b), c, more...);
}

// The remainder with the sign of a.
template <class A, class P, class T = std::common_type_t<A, P>> PW_HD constexpr T mod(A a, P p) {
    if constexpr (std::is_integral_v<T>) return a % p;
    else return detail::Library<T>::fmod(a, p);
}

// The remainder with the sign of p.
template <class A, class P, class T = std::common_type_t<A, P>> PW_HD constexpr T modulo(A a, P p) {
    const T rest = pw::mod(a, p);
    if constexpr (!std::is_integral_v<T>) {
        if (rest == 0) return detail::Library<T>::copysign(0, p);
    }
    return rest != 0 && (rest < 0) != (p < 0) ? rest + p : rest;
}

template <class T> PW_HD constexpr T sign(T a, detail::same<T> b) {
    if constexpr (std::is_integral_v<T>) return (a < 0) == (b < 0) ? a : -a;
    else return detail::Library<T>::copysign(a, b);
}

template <class A, class B, class T = std::common_type_t<A, B>> PW_HD constexpr T dim(A a, B b) {
    return a - b <= 0 ? T(0) : T(a - b);
}

template <class T> PW_HD constexpr T aint(T x) { return detail::Library<T>::trunc(x); }
template <class T> PW_HD constexpr T anint(T x) { return detail::Library<T>::round(x); }
template <class Integer = int, class T> PW_HD constexpr Integer nint(T x) { return Integer(pw::anint(x)); }
template <class Integer = int, class T> PW_HD constexpr Integer floor(T x) { return Integer(x) - (x < T(Integer(x))); }
template <class Integer = int, class T> PW_HD constexpr Integer ceiling(T x) { return Integer(x) + (x > T(Integer(x))); }

template <class T> PW_HD constexpr T merge(const T& chosen, const detail::same<T>& otherwise, bool mask) {
    return mask ? chosen : otherwise;
}

namespace detail {
// The smaller factor's exponent in GCC's expansion of x**n, so that the products round as in gfortran's code.
PW_HD constexpr int power_split(int n) {
    const unsigned char table[] = {
        0,  1,  1,  2,  2,  3,  3,  4,  4,  6,  5,  6,  6,  10, 7,  9,  8,  16, 9,  16, 10, 12, 11, 13, 12, 17,
        13, 18, 14, 24, 15, 26, 16, 17, 17, 19, 18, 33, 19, 26, 20, 25, 21, 40, 22, 27, 23, 44, 24, 32, 25, 34,
        26, 29, 27, 44, 28, 31, 29, 34, 30, 60, 31, 36, 32};
    return n < int(sizeof table) ? table[n] : n % 2 ? n % 8 : n / 2;
}
}  // namespace detail

// x**N for a constant N.
template <int N, class T> PW_HD constexpr T pow(T x) {
    if constexpr (N == 0) {
        return T(1);
    } else if constexpr (N == 1) {
        return x;
    } else if constexpr (N < 0 && std::is_integral_v<T>) {
        return x == 1 ? 1 : x == -1 ? (N % 2 ? -1 : 1) : 0;
    } else if constexpr (N < 0) {
        return T(1) / pw::pow<-N>(x);
    } else if constexpr (2 * detail::power_split(N) == N) {
        const T half = pw::pow<N / 2>(x);
        return half * half;
    } else {
        return pw::pow<N - detail::power_split(N)>(x) * pw::pow<detail::power_split(N)>(x);
    }
}

// x**n by repeated squaring.
template <class T, class N, detail::require<std::is_integral_v<N>> = 0> PW_HD constexpr auto pow(T base, N n) {
    using Result = typename std::conditional_t<std::is_integral_v<T>, std::common_type<T, N>, detail::Same<T>>::type;
    Result x = base, product = Result(1);
    // gfortran inverts last for a real number with a default integer exponent, and first otherwise.
    constexpr bool invert_last = detail::is_real<T> && sizeof(N) <= 4;
    if constexpr (std::is_integral_v<T>) {
        if (n < 0) return Result(x == 1 ? 1 : x == -1 ? (n % 2 ? -1 : 1) : 0);
    } else {
        if (n < 0 && !invert_last) x = T(1) / x;
    }
    for (std::uint64_t rest = n < 0 ? 0 - std::uint64_t(n) : std::uint64_t(n); rest != 0; rest >>= 1) {
        if (rest & 1) product = product * x;
        if (rest > 1) x = x * x;
    }
    return n < 0 && invert_last ? Result(Result(1) / product) : product;
}

template <class T, class U, detail::require<detail::is_number<T> && detail::is_real<U>> = 0>
PW_HD constexpr auto pow(T x, U y) {
    return detail::Library<decltype(x * y)>::pow(x, y);
}

template <class T> PW_HD constexpr bool is_nan(T x) { return x != x; }
template <class T> PW_HD constexpr bool is_finite(T x) { return pw::abs(x) <= huge<T>; }

// The number model: x = fraction(x) * 2**exponent(x).
template <class T> PW_HD int exponent(T x) {
    int e = 0;
    detail::Library<T>::frexp(x, &e);
    return pw::is_finite(x) ? e : huge<int>;
}
template <class T> PW_HD T fraction(T x) {
    int e = 0;
    return pw::is_finite(x) ? detail::Library<T>::frexp(x, &e) : x - x;
}
template <class T> PW_HD T scale(T x, int e) { return detail::Library<T>::ldexp(x, e); }
template <class T> PW_HD T set_exponent(T x, int e) { return pw::scale(pw::fraction(x), e); }
template <class T> PW_HD T spacing(T x) {
    if (!pw::is_finite(x)) return x - x;
    return x == 0 ? tiny<T> : pw::max(pw::scale(epsilon<T>, pw::exponent(x) - 1), tiny<T>);
}
template <class T> PW_HD T rrspacing(T x) { return pw::abs(pw::fraction(x)) * 2 / epsilon<T>; }
template <class T, class S> PW_HD T nearest(T x, S direction) {
    return detail::Library<T>::nextafter(x, T(direction < 0 ? -HUGE_VAL : HUGE_VAL));
}

}  // namespace pw
