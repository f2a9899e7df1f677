// The functions of CUDA's maths library that C++ lacks. The fast, approximate forms are exact here.
#pragma once

#include "language.h"

#define PW_EXTREMES(R, A, B)                                                                       \
  constexpr R min(A a, B b) { return (R)a < (R)b ? a : b; }                                  \
  constexpr R max(A a, B b) { return (R)a > (R)b ? a : b; }
#define PW_INTEGER_EXTREMES(T)                                                                     \
  PW_EXTREMES(T, T, T) PW_EXTREMES(unsigned T, unsigned T, unsigned T)                             \
  PW_EXTREMES(unsigned T, T, unsigned T) PW_EXTREMES(unsigned T, unsigned T, T)
// As fmin and fmax, a NaN loses; written so that it vectorizes.
#define PW_REAL_EXTREMES(R, A, B)                                                                  \
  constexpr R min(A a, B b) { return a < b || b != b ? a : b; }                                    \
  constexpr R max(A a, B b) { return a > b || b != b ? a : b; }

PW_INTEGER_EXTREMES(int)
PW_INTEGER_EXTREMES(long)
PW_INTEGER_EXTREMES(long long)
PW_REAL_EXTREMES(float, float, float)
PW_REAL_EXTREMES(double, double, double)
PW_REAL_EXTREMES(double, float, double)
PW_REAL_EXTREMES(double, double, float)

#undef PW_EXTREMES
#undef PW_INTEGER_EXTREMES
#undef PW_REAL_EXTREMES

constexpr unsigned umin(unsigned a, unsigned b) { return min(a, b); }
constexpr unsigned umax(unsigned a, unsigned b) { return max(a, b); }
constexpr long long llmin(long long a, long long b) { return min(a, b); }
constexpr long long llmax(long long a, long long b) { return max(a, b); }
constexpr unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
constexpr unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

namespace pw {

// sin(pi x) and cos(pi x), exact at multiples of a half.
inline double sin_pi(double x) {
  double turn = remainder(x, 2.0);
  if (fabs(turn) > 0.5) turn = copysign(1.0, turn) - turn;
  return turn == 0 ? copysign(0.0, x) : sin(M_PI * turn);
}

inline double cos_pi(double x) {
  double turn = fabs(remainder(x, 2.0));
  return turn < 0.25 ? cos(M_PI * turn) : sin(M_PI * (0.5 - turn));
}

inline double scaled_erfc(double x) {
  if (x < 100) return double(expl((long double)x * x) * erfcl(x));
  double t = 0.5 / (x * x);
  return (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t)))) / (x * sqrt(M_PI));
}

// Newton's method on the logarithm of erfc, which is concave.
inline double inverse_erfc(double y);

inline double inverse_erf(double y) {
  if (!(fabs(y) < 0.5)) return copysign(inverse_erfc(1 - fabs(y)), y);
  double x = y / M_2_SQRTPI;
  for (int step = 0; step < 5; step++) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
  return x;
}

inline double inverse_erfc(double y) {
  if (!(y > 0)) return y == 0 ? INFINITY : NAN;
  if (y > 0.5) return y < 1.5 ? inverse_erf(1 - y) : -inverse_erfc(2 - y);
  double x = sqrt(-log(y));
  for (int step = 0; step < 7; step++) {
    double scaled = scaled_erfc(x);
    x += (log(scaled) - x * x - log(y)) * scaled / M_2_SQRTPI;
  }
  return x;
}

template <class T> T euclidean(int count, const T *values) {
  long double sum = 0;
  for (int n = 0; n < count; n++) {
    if (isinf(values[n])) return INFINITY;
    sum += (long double)values[n] * values[n];
  }
  return T(sqrtl(sum));
}

}  // namespace pw

// Templates, so that they yield to a C library or a program that has the same functions.
#define PW_BOTH(name, parameters, value)                                                           \
  template <class = void> inline double name parameters(double) { using T [[maybe_unused]] = double; return value; } \
  template <class = void> inline float name##f parameters(float) { using T [[maybe_unused]] = float; return value; }
#define PW_1(T) (T x)
#define PW_2(T) (T x, T y)
#define PW_3(T) (T x, T y, T z)
#define PW_4(T) (T x, T y, T z, T w)
#define PW_ARRAY(T) (int count, const T *values)
#define PW_UNARY(name, value)                                                                      \
  PW_BOTH(name, PW_1, value)                                                                       \
  template <class T, class = std::enable_if_t<std::is_same_v<T, float>>> inline T name(T x) { return name##f(x); }

PW_UNARY(rsqrt, 1 / sqrt(x))
PW_UNARY(rcbrt, 1 / cbrt(x))
PW_UNARY(sinpi, pw::sin_pi(x))
PW_UNARY(cospi, pw::cos_pi(x))
PW_UNARY(erfcx, pw::scaled_erfc(x))
PW_UNARY(erfinv, pw::inverse_erf(x))
PW_UNARY(erfcinv, pw::inverse_erfc(x))
PW_UNARY(normcdf, 0.5 * erfc(-M_SQRT1_2 * x))
PW_UNARY(normcdfinv, -M_SQRT2 * pw::inverse_erfc(2.0 * x))
PW_BOTH(rhypot, PW_2, 1 / hypot(x, y))
PW_BOTH(fdivide, PW_2, x / y)
PW_BOTH(norm3d, PW_3, hypot(hypot(x, y), z))
PW_BOTH(rnorm3d, PW_3, 1 / hypot(hypot(x, y), z))
PW_BOTH(norm4d, PW_4, hypot(hypot(x, y), hypot(z, w)))
PW_BOTH(rnorm4d, PW_4, 1 / hypot(hypot(x, y), hypot(z, w)))
PW_BOTH(norm, PW_ARRAY, pw::euclidean(count, values))
PW_BOTH(rnorm, PW_ARRAY, 1 / pw::euclidean(count, values))

#undef PW_BOTH
#undef PW_UNARY
#undef PW_1
#undef PW_2
#undef PW_3
#undef PW_4
#undef PW_ARRAY

inline void sincos(float x, float *sine, float *cosine) { *sine = sinf(x), *cosine = cosf(x); }
inline void sincospi(double x, double *sine, double *cosine) { *sine = pw::sin_pi(x), *cosine = pw::cos_pi(x); }
inline void sincospif(float x, float *sine, float *cosine) { *sine = pw::sin_pi(x), *cosine = pw::cos_pi(x); }
inline void sincospi(float x, float *sine, float *cosine) { sincospif(x, sine, cosine); }
constexpr float __fdividef(float x, float y) { return x / y; }
constexpr float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }

// Macros, since the C library declares these names for itself.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf

#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN
#define CUDART_INF double(INFINITY)
#define CUDART_NAN double(NAN)
#define CUDART_PI M_PI
#define CUDART_PI_F float(M_PI)
#define CUDART_MAX_NORMAL_F __FLT_MAX__
