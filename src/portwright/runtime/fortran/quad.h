// REAL(16), with the 128-bit functions of the GNU C library.
#pragma once

#include "complex.h"

namespace pw {

#ifdef __SIZEOF_FLOAT128__
using quad = __float128;

namespace detail {

constexpr quad power_of_two(int exponent) {
    quad result = 1, factor = exponent < 0 ? quad(0.5) : quad(2);
    for (int rest = exponent < 0 ? -exponent : exponent; rest != 0; rest >>= 1) {
        if (rest & 1) result *= factor;
        if (rest > 1) factor *= factor;
    }
    return result;
}

template <> struct Model<quad> {
    static constexpr quad epsilon = power_of_two(-112), tiny = power_of_two(-16382);
    static constexpr quad huge = (2 - epsilon) * power_of_two(16383);
};
template <> inline constexpr bool is_real<quad> = true;

// Declared here because <cmath> has them only for some compilers.
namespace c {
typedef _Complex float native __attribute__((mode(TC)));
}
#define PW_QUAD_FUNCTION(name) quad name(quad) __asm__(#name "f128") __attribute__((const));
#define PW_QUAD_FUNCTION2(name) quad name(quad, quad) __asm__(#name "f128") __attribute__((const));
#define PW_QUAD_COMPLEX(name) native quad_##name(native) __asm__("c" #name "f128");
#define PW_TRIGONOMETRY(declare)                                                                              \
    declare(sqrt) declare(exp) declare(log) declare(sin) declare(cos) declare(tan) declare(sinh) declare(cosh) \
    declare(tanh) declare(asin) declare(acos) declare(atan) declare(asinh) declare(acosh) declare(atanh)
namespace c {
PW_TRIGONOMETRY(PW_QUAD_FUNCTION)
PW_TRIGONOMETRY(PW_QUAD_COMPLEX)
PW_QUAD_FUNCTION(log10) PW_QUAD_FUNCTION(erf) PW_QUAD_FUNCTION(erfc) PW_QUAD_FUNCTION(tgamma) PW_QUAD_FUNCTION(lgamma)
PW_QUAD_FUNCTION(round) PW_QUAD_FUNCTION(trunc) PW_QUAD_FUNCTION(j0) PW_QUAD_FUNCTION(j1) PW_QUAD_FUNCTION(y0)
PW_QUAD_FUNCTION(y1) PW_QUAD_FUNCTION2(atan2) PW_QUAD_FUNCTION2(hypot) PW_QUAD_FUNCTION2(pow) PW_QUAD_FUNCTION2(fmod)
PW_QUAD_FUNCTION2(nextafter) PW_QUAD_FUNCTION2(copysign)
quad frexp(quad, int*) __asm__("frexpf128");
quad ldexp(quad, int) __asm__("ldexpf128");
native quad_pow(native, native) __asm__("cpowf128");
}  // namespace c

template <> struct Library<quad> {
    static constexpr quad abs(quad x) { return __builtin_fabsf128(x); }
    static constexpr auto copysign = c::copysign, fmod = c::fmod, pow = c::pow, nextafter = c::nextafter, hypot = c::hypot;
    static constexpr auto round = c::round, trunc = c::trunc, sqrt = c::sqrt;
    static constexpr auto frexp = c::frexp;
    static constexpr auto ldexp = c::ldexp;
};

}  // namespace detail

using detail::c::acos, detail::c::acosh, detail::c::asin, detail::c::asinh, detail::c::atan, detail::c::atan2;
using detail::c::atanh, detail::c::cos, detail::c::cosh, detail::c::erf, detail::c::erfc, detail::c::exp;
using detail::c::hypot, detail::c::j0, detail::c::j1, detail::c::lgamma, detail::c::log, detail::c::log10;
using detail::c::sin, detail::c::sinh, detail::c::sqrt, detail::c::tan, detail::c::tanh, detail::c::tgamma;
using detail::c::y0, detail::c::y1;

PW_COMPLEX_FUNCTIONS(quad, detail::c::native, detail::c::quad_, )

namespace detail {

// A whole number of any size up to Limbs * 32 bits, for reading literals.
template <int Limbs> struct Whole {
    std::uint32_t limbs[Limbs] = {};
    int used = 0;

    constexpr void multiply_add(std::uint64_t factor, std::uint64_t carry) {
        for (int i = 0; i < used || carry != 0; ++i) {
            if (i == used) ++used;
            carry += limbs[i] * factor;
            limbs[i] = std::uint32_t(carry);
            carry >>= 32;
        }
    }
    // Gives whether there was a remainder.
    constexpr bool divide(std::uint64_t divisor) {
        std::uint64_t rest = 0;
        for (int i = used - 1; i >= 0; --i) {
            rest = rest << 32 | limbs[i];
            limbs[i] = std::uint32_t(rest / divisor);
            rest %= divisor;
        }
        while (used > 0 && limbs[used - 1] == 0) --used;
        return rest != 0;
    }
};

// The nearest quad to a decimal number.
template <int Limbs> constexpr quad decimal(const char* text) {
    Whole<Limbs> number;
    int tens = 0, twos = 0;
    for (bool after_point = false; *text && *text != 'e'; ++text) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        number.multiply_add(10, *text - '0');
        tens -= after_point;
    }
    if (*text == 'e') {
        const bool negative = *++text == '-';
        int written = 0;
        for (text += negative || *text == '+'; *text; ++text) written = 10 * written + (*text - '0');
        tens += negative ? -written : written;
    }
    if (number.used == 0) return 0;
    for (; tens > 0; --tens) number.multiply_add(10, 0);
    // Leave well over 113 bits after the divisions, so that the lowest can record any remainder.
    for (; number.used < 6 - tens / 9; twos -= 32) number.multiply_add(std::uint64_t(1) << 32, 0);
    bool inexact = false;
    for (; tens <= -9; tens += 9) inexact |= number.divide(1000000000);
    for (; tens < 0; ++tens) inexact |= number.divide(10);
    for (; number.used > 5; twos += 32) inexact |= number.divide(std::uint64_t(1) << 32);
    for (; number.used > 4; twos += 4) inexact |= number.divide(16);
    __extension__ unsigned __int128 top = 0;
    for (int i = 3; i >= 0; --i) top = top << 32 | number.limbs[i];
    return quad(top | inexact) * power_of_two(twos / 2) * power_of_two(twos - twos / 2);
}

template <char... Characters> struct Literal {
    static constexpr char text[] = {Characters..., 0};
    static constexpr quad value = decimal<((Characters == 'e') || ...) ? 600 : 8 + sizeof text / 4>(text);
};

}  // namespace detail
}  // namespace pw

// Strict C++17 has no suffix for 128-bit literals.
template <char... Characters> constexpr pw::quad operator""_q() { return pw::detail::Literal<Characters...>::value; }

#else
static_assert(LDBL_MANT_DIG == 113, "REAL(16) needs __float128 or a long double of 128 bits");
using quad = long double;

using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh, std::cos, std::cosh, std::erf;
using std::erfc, std::exp, std::hypot, std::lgamma, std::log, std::log10, std::sin, std::sinh, std::sqrt, std::tan;
using std::tanh, std::tgamma;

}  // namespace pw

constexpr pw::quad operator""_q(long double value) { return value; }
#endif
