// The parts of the standard library and of gcc's built-in functions that kernels use, and that nvcc has for the host
// alone. SPDX-License-Identifier: Apache-2.0
#ifndef PORTWRIGHT_DEVICE_STD_H
#define PORTWRIGHT_DEVICE_STD_H
extern "C++" {

#include <cmath>
#include <cstdlib>

#define PW_ANYWHERE inline __host__ __device__

#ifdef __CUDA_ARCH__
#define PW_BITS(device, host) device
#else
#define PW_BITS(device, host) host
#endif
PW_ANYWHERE int pw_popcountll(unsigned long long x) { return PW_BITS(__popcll(x), __builtin_popcountll(x)); }
PW_ANYWHERE int pw_popcount(unsigned x) { return PW_BITS(__popc(x), __builtin_popcount(x)); }
PW_ANYWHERE int pw_clzll(unsigned long long x) { return PW_BITS(__clzll(x), __builtin_clzll(x)); }
PW_ANYWHERE int pw_clz(unsigned x) { return PW_BITS(__clz(x), __builtin_clz(x)); }
PW_ANYWHERE int pw_ctzll(unsigned long long x) { return PW_BITS(__ffsll(x) - 1, __builtin_ctzll(x)); }
PW_ANYWHERE int pw_ctz(unsigned x) { return PW_BITS(__ffs(x) - 1, __builtin_ctz(x)); }
PW_ANYWHERE int pw_popcountl(unsigned long x) { return pw_popcountll(x); }
PW_ANYWHERE int pw_clzl(unsigned long x) { return pw_clzll(x); }
PW_ANYWHERE int pw_ctzl(unsigned long x) { return pw_ctzll(x); }
#undef PW_BITS

namespace pw_std {

template <class T> constexpr PW_ANYWHERE const T &min(const T &a, const T &b) { return b < a ? b : a; }
template <class T> constexpr PW_ANYWHERE const T &max(const T &a, const T &b) { return a < b ? b : a; }
template <class T> constexpr PW_ANYWHERE const T &clamp(const T &x, const T &low, const T &high)
{
    return x < low ? low : high < x ? high : x;
}
template <class T> PW_ANYWHERE void swap(T &a, T &b)
{
    T old = a;
    a = b;
    b = old;
}

// It has the layout of std::complex, and converts from and to it. Infinite parts are not recovered from NaNs.
template <class T> struct complex {
    typedef T value_type;
    T re, im;

    PW_ANYWHERE complex(T re = 0, T im = 0) : re(re), im(im) {}
    template <class U> PW_ANYWHERE complex(const complex<U> &z) : re(z.re), im(z.im) {}
    template <class Host, class = typename Host::value_type> complex(const Host &z) : re(z.real()), im(z.imag()) {}
    template <class Host> Host as() const { return Host(re, im); }

    PW_ANYWHERE T real() const { return re; }
    PW_ANYWHERE T imag() const { return im; }
    PW_ANYWHERE void real(T value) { re = value; }
    PW_ANYWHERE void imag(T value) { im = value; }

    friend PW_ANYWHERE complex operator+(complex a) { return a; }
    friend PW_ANYWHERE complex operator-(complex a) { return {-a.re, -a.im}; }
    friend PW_ANYWHERE complex operator+(complex a, complex b) { return {a.re + b.re, a.im + b.im}; }
    friend PW_ANYWHERE complex operator+(complex a, T b) { return {a.re + b, a.im}; }
    friend PW_ANYWHERE complex operator+(T a, complex b) { return {a + b.re, b.im}; }
    friend PW_ANYWHERE complex operator-(complex a, complex b) { return {a.re - b.re, a.im - b.im}; }
    friend PW_ANYWHERE complex operator-(T a, complex b) { return {a - b.re, -b.im}; }
    friend PW_ANYWHERE complex operator*(complex a, complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
    friend PW_ANYWHERE complex operator*(complex a, T b) { return {a.re * b, a.im * b}; }
    friend PW_ANYWHERE complex operator*(T a, complex b) { return b * a; }
    friend PW_ANYWHERE complex operator/(complex a, T b) { return {a.re / b, a.im / b}; }
    friend PW_ANYWHERE complex operator/(complex a, complex b)  // Smith's method
    {
        if (std::fabs(b.re) < std::fabs(b.im)) {
            T ratio = b.re / b.im;
            return complex(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im);
        }
        T ratio = b.im / b.re;
        return complex(a.im * ratio + a.re, a.im - a.re * ratio) / (b.im * ratio + b.re);
    }
    friend PW_ANYWHERE bool operator==(complex a, complex b) { return a.re == b.re && a.im == b.im; }
    friend PW_ANYWHERE bool operator!=(complex a, complex b) { return !(a == b); }
    template <class U> PW_ANYWHERE complex &operator+=(U b) { return *this = *this + b; }
    template <class U> PW_ANYWHERE complex &operator-=(U b) { return *this = *this - b; }
    template <class U> PW_ANYWHERE complex &operator*=(U b) { return *this = *this * b; }
    template <class U> PW_ANYWHERE complex &operator/=(U b) { return *this = *this / b; }
};

using std::abs;
using std::cos;
using std::exp;
using std::log;
using std::sin;

template <class T> PW_ANYWHERE T real(complex<T> z) { return z.re; }
template <class T> PW_ANYWHERE T imag(complex<T> z) { return z.im; }
template <class T> PW_ANYWHERE T norm(complex<T> z) { return z.re * z.re + z.im * z.im; }
template <class T> PW_ANYWHERE T abs(complex<T> z) { return std::hypot(z.re, z.im); }
template <class T> PW_ANYWHERE T arg(complex<T> z) { return std::atan2(z.im, z.re); }
template <class T> PW_ANYWHERE complex<T> conj(complex<T> z) { return {z.re, -z.im}; }
template <class T> PW_ANYWHERE complex<T> polar(T r, T angle = 0) { return {r * cos(angle), r * sin(angle)}; }
template <class T> PW_ANYWHERE complex<T> exp(complex<T> z) { return polar(exp(z.re), z.im); }
template <class T> PW_ANYWHERE complex<T> log(complex<T> z) { return {log(abs(z)), arg(z)}; }

}  // namespace pw_std

#undef PW_ANYWHERE
}
#endif
