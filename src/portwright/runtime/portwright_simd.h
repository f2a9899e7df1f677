/* Maths functions and reductions that vectorize, for loops ported by Portwright. SPDX-License-Identifier: Apache-2.0
 *
 * pw_exp is exp, and so on. With gcc and glibc on x86-64, a vectorized loop calls the vector versions in libmvec,
 * which -lm links, and whose results are within 4 units in the last place. <math.h> offers them only under
 * -ffast-math. Elsewhere these are the ordinary functions. Like portwright.h, this includes no other header.
 */
#ifndef PORTWRIGHT_SIMD_H
#define PORTWRIGHT_SIMD_H

#define PW_INLINE static __inline__ __attribute__((__unused__))

#if defined __x86_64__ && !defined __clang__ && !defined __INTEL_COMPILER && !defined __NVCOMPILER \
    && defined __has_include
#if __has_include(<bits/libm-simd-decl-stubs.h>)
#define PW_GLIBC_2_22
/* Most vector functions came with glibc 2.35. So did this header, and <features.h> must not be included yet. */
#if __has_include(<sys/rseq.h>)
#define PW_GLIBC_2_35
#endif
#endif
#endif

#define PW_VECTOR(pw_type, pw_name, pw_builtin, pw_symbol, pw_parameters, pw_arguments) \
    extern pw_type pw_name pw_parameters __asm__(pw_symbol) \
        __attribute__((__const__, __nothrow__, __simd__("notinbranch")));
#define PW_SCALAR(pw_type, pw_name, pw_builtin, pw_symbol, pw_parameters, pw_arguments) \
    PW_INLINE pw_type pw_name pw_parameters { return pw_builtin pw_arguments; }

#ifdef PW_GLIBC_2_22
#define PW_SINCE_2_22 PW_VECTOR
#else
#define PW_SINCE_2_22 PW_SCALAR
#endif
#ifdef PW_GLIBC_2_35
#define PW_SINCE_2_35 PW_VECTOR
#else
#define PW_SINCE_2_35 PW_SCALAR
#endif

/* C++ gets the overloads of <cmath>: the widest argument decides, and an integer counts as a double. */
#ifdef __cplusplus
extern "C++" {
template <class PwType> struct pw_real {
    typedef char pw_takes_no_class[__is_class(PwType) ? -1 : 1];
    typedef double pw_type;
};
template <> struct pw_real<float> { typedef float pw_type; };
template <> struct pw_real<long double> { typedef long double pw_type; };
#define PW_REAL(pw_of) typename pw_real<pw_of>::pw_type
template <class PwX, class PwY> struct pw_wider { typedef __typeof__(PW_REAL(PwX)() + PW_REAL(PwY)()) pw_type; };
#define PW_WIDER typename pw_wider<PwX, PwY>::pw_type

#define PW_OVERLOADS_1(pw_name, pw_float, pw_long) \
    PW_INLINE float pw_name(float pw_x) { return pw_float(pw_x); } \
    PW_INLINE long double pw_name(long double pw_x) { return pw_long(pw_x); } \
    template <class PwX> PW_INLINE double pw_name(PwX pw_x) { return pw_name(static_cast<PW_REAL(PwX)>(pw_x)); }
#define PW_OVERLOADS_2(pw_name, pw_float, pw_long) \
    PW_INLINE float pw_name(float pw_x, float pw_y) { return pw_float(pw_x, pw_y); } \
    PW_INLINE long double pw_name(long double pw_x, long double pw_y) { return pw_long(pw_x, pw_y); } \
    template <class PwX, class PwY> PW_INLINE PW_WIDER pw_name(PwX pw_x, PwY pw_y) \
    { \
        return pw_name(static_cast<PW_WIDER>(pw_x), static_cast<PW_WIDER>(pw_y)); \
    }
#else
#define PW_OVERLOADS_1(pw_name, pw_float, pw_long)
#define PW_OVERLOADS_2(pw_name, pw_float, pw_long)
#endif

#define PW_UNARY(pw_how, pw_f) \
    pw_how(double, pw_##pw_f, __builtin_##pw_f, #pw_f, (double pw_x), (pw_x)) \
    pw_how(float, pw_##pw_f##f, __builtin_##pw_f##f, #pw_f "f", (float pw_x), (pw_x)) \
    PW_OVERLOADS_1(pw_##pw_f, pw_##pw_f##f, __builtin_##pw_f##l)
#define PW_BINARY(pw_how, pw_f) \
    pw_how(double, pw_##pw_f, __builtin_##pw_f, #pw_f, (double pw_x, double pw_y), (pw_x, pw_y)) \
    pw_how(float, pw_##pw_f##f, __builtin_##pw_f##f, #pw_f "f", (float pw_x, float pw_y), (pw_x, pw_y)) \
    PW_OVERLOADS_2(pw_##pw_f, pw_##pw_f##f, __builtin_##pw_f##l)

PW_UNARY(PW_SINCE_2_22, cos)
PW_UNARY(PW_SINCE_2_22, exp)
PW_UNARY(PW_SINCE_2_22, log)
PW_UNARY(PW_SINCE_2_22, sin)
PW_BINARY(PW_SINCE_2_22, pow)
PW_UNARY(PW_SINCE_2_35, acos)
PW_UNARY(PW_SINCE_2_35, acosh)
PW_UNARY(PW_SINCE_2_35, asin)
PW_UNARY(PW_SINCE_2_35, asinh)
PW_UNARY(PW_SINCE_2_35, atan)
PW_UNARY(PW_SINCE_2_35, atanh)
PW_UNARY(PW_SINCE_2_35, cbrt)
PW_UNARY(PW_SINCE_2_35, cosh)
PW_UNARY(PW_SINCE_2_35, erf)
PW_UNARY(PW_SINCE_2_35, erfc)
PW_UNARY(PW_SINCE_2_35, exp2)
PW_UNARY(PW_SINCE_2_35, expm1)
PW_UNARY(PW_SINCE_2_35, log10)
PW_UNARY(PW_SINCE_2_35, log1p)
PW_UNARY(PW_SINCE_2_35, log2)
PW_UNARY(PW_SINCE_2_35, sinh)
PW_UNARY(PW_SINCE_2_35, tan)
PW_UNARY(PW_SINCE_2_35, tanh)
PW_BINARY(PW_SINCE_2_35, atan2)
PW_BINARY(PW_SINCE_2_35, hypot)

/* fmin and fmax without a call. As with them, a NaN loses to a number. */
#define PW_CHOICE(pw_type, pw_name, pw_beats) \
    PW_INLINE pw_type pw_name(pw_type pw_x, pw_type pw_y) \
    { \
        return ((pw_y pw_beats pw_x) | (pw_x != pw_x)) ? pw_y : pw_x; \
    }
PW_CHOICE(double, pw_fmin, <)
PW_CHOICE(float, pw_fminf, <)
PW_OVERLOADS_2(pw_fmin, pw_fminf, __builtin_fminl)
PW_CHOICE(double, pw_fmax, >)
PW_CHOICE(float, pw_fmaxf, >)
PW_OVERLOADS_2(pw_fmax, pw_fmaxf, __builtin_fmaxl)

#ifdef __cplusplus
}
#endif

/* OpenMP's min and max start from the largest finite number in clang, which would replace an infinite result. */
#define PW_PRAGMA(pw_text) _Pragma(#pw_text)
#define PW_EXTREME(pw_name, pw_type, pw_beats) PW_PRAGMA(omp declare reduction(pw_name : pw_type : \
    omp_out = ((omp_in pw_beats omp_out) | (omp_out != omp_out)) ? omp_in : omp_out) initializer(omp_priv = omp_orig))
PW_EXTREME(pw_smallest, float, <)
PW_EXTREME(pw_smallest, double, <)
PW_EXTREME(pw_smallest, long double, <)
PW_EXTREME(pw_largest, float, >)
PW_EXTREME(pw_largest, double, >)
PW_EXTREME(pw_largest, long double, >)

#endif
