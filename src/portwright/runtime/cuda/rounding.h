// Arithmetic and conversions that name their rounding: to nearest (_rn), to zero (_rz), up (_ru) or down (_rd).
#pragma once

#include <fenv.h>

#include <limits>

#include "language.h"

namespace pw {

// The compiler can neither fuse nor move arithmetic across this.
template <class T> PW_INLINE T settled(T value) {
  asm volatile("" : "+m"(value));
  return value;
}

template <int mode, class Operation, class... Operands> PW_INLINE auto rounded(Operation operation, Operands... operands) {
  if constexpr (mode != FE_TONEAREST) fesetround(mode);
  auto result = settled(operation(settled(operands)...));
  if constexpr (mode != FE_TONEAREST) fesetround(FE_TONEAREST);
  return result;
}

// Out of range gives the nearest integer there is. NaN gives 0 from a float to 32 bits, and otherwise the top bit alone.
template <class Integer, class Real> PW_INLINE Integer saturated(Real whole) {
  using Limits = std::numeric_limits<Integer>;
  if (whole != whole) return sizeof(Real) == 4 && sizeof(Integer) == 4 ? 0 : Integer(1ull << (8 * sizeof(Integer) - 1));
  return whole <= Real(Limits::min()) ? Limits::min() : whole >= Real(Limits::max()) ? Limits::max() : Integer(whole);
}

}  // namespace pw

#define PW_UNARY(name, R, T, mode, value)                                                          \
  inline R name(T a) { return pw::rounded<mode>([](T x) -> R { return value; }, a); }
#define PW_BINARY(name, T, mode, value)                                                            \
  inline T name(T a, T b) { return pw::rounded<mode>([](T x, T y) { return value; }, a, b); }
#define PW_FUSED(name, T, mode)                                                                    \
  inline T name(T a, T b, T c) { return pw::rounded<mode>([](T x, T y, T z) { return fma(x, y, z); }, a, b, c); }
#define PW_INTEGER(name, I, T, suffix, mode, whole)                                                \
  inline I __##T##2##name##suffix(T x) { return pw::saturated<I>(whole(x)); }                      \
  PW_UNARY(__##name##2##T##suffix, T, I, mode, x)
#define PW_REAL(letter, T, suffix, mode, whole)                                                    \
  PW_BINARY(__##letter##add##suffix, T, mode, x + y)                                               \
  PW_BINARY(__##letter##sub##suffix, T, mode, x - y)                                               \
  PW_BINARY(__##letter##mul##suffix, T, mode, x * y)                                               \
  PW_BINARY(__##letter##div##suffix, T, mode, x / y)                                               \
  PW_UNARY(__##letter##rcp##suffix, T, T, mode, 1 / x)                                             \
  PW_UNARY(__##letter##sqrt##suffix, T, T, mode, sqrt(x))                                          \
  PW_INTEGER(int, int, T, suffix, mode, whole)                                                     \
  PW_INTEGER(uint, unsigned, T, suffix, mode, whole)                                               \
  PW_INTEGER(ll, long long, T, suffix, mode, whole)                                                \
  PW_INTEGER(ull, unsigned long long, T, suffix, mode, whole)
#define PW_MODE(suffix, mode, whole)                                                               \
  PW_REAL(f, float, suffix, mode, whole)                                                           \
  PW_REAL(d, double, suffix, mode, whole)                                                          \
  PW_FUSED(__fmaf##suffix, float, mode)                                                            \
  PW_FUSED(__fmaf_ieee##suffix, float, mode)                                                       \
  PW_FUSED(__fma##suffix, double, mode)                                                            \
  PW_UNARY(__double2float##suffix, float, double, mode, x)

PW_MODE(_rn, FE_TONEAREST, rint)
PW_MODE(_rz, FE_TOWARDZERO, trunc)
PW_MODE(_ru, FE_UPWARD, ceil)
PW_MODE(_rd, FE_DOWNWARD, floor)

#undef PW_UNARY
#undef PW_BINARY
#undef PW_FUSED
#undef PW_INTEGER
#undef PW_REAL
#undef PW_MODE

inline float __frsqrt_rn(float x) { return float(1 / sqrt(double(x))); }
