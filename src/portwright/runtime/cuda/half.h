// The 16-bit types __half and __nv_bfloat16, and their pairs. Each operation is rounded once, to nearest even.
#pragma once

#include "atomics.h"
#include "rounding.h"
#include "vectors.h"

namespace pw {

template <int fraction_bits> struct Raw16 {
  unsigned short x;
};

template <int fraction_bits> struct Real16 {
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1, infinity = 0x7fff >> fraction_bits << fraction_bits;
  unsigned short __x;

  Real16() = default;
  Real16(Raw16<fraction_bits> raw) : __x(raw.x) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> Real16(T value) : __x(encode(double(value))) {}

  operator Raw16<fraction_bits>() const { return {__x}; }
  operator float() const {
    uint32_t sign = uint32_t(__x & 0x8000) << 16, magnitude = __x & 0x7fff, shifted = magnitude << (23 - fraction_bits);
    if (bias == 127 || magnitude >= infinity) return bits_as<float>(sign | shifted | (bias == 127 ? 0 : 0x7f800000));
    float value = magnitude >> fraction_bits ? bits_as<float>(shifted + ((127 - bias) << 23)) : magnitude * 0x1p-24f;
    return sign ? -value : value;
  }

  static unsigned short encode(double value, int mode = FE_TONEAREST) {
    if (value != value) return 0x7fff;
    uint64_t bits = bits_as<uint64_t>(value), significand = bits << 12 >> 12 | uint64_t(1) << 52;
    int sign = bits >> 63 << 15, exponent = int(bits >> 52 & 0x7ff) - 1023 + bias;
    if (value == 0 || isinf(value)) return sign | (value == 0 ? 0 : infinity);
    int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 54) dropped = 54;
    uint64_t kept = (significand >> dropped) + (exponent < 1 ? 0 : uint64_t(exponent - 1) << fraction_bits);
    uint64_t rest = significand << (64 - dropped), half = uint64_t(1) << 63;
    bool away = mode == FE_TONEAREST || mode == (sign ? FE_DOWNWARD : FE_UPWARD);
    kept += mode == FE_TONEAREST ? rest > half || (rest == half && kept % 2) : away && rest;
    return sign | (kept < infinity ? kept : infinity - !away);
  }

#define PW_ARITHMETIC(op)                                                                          \
  template <class T, class = std::enable_if_t<std::is_same_v<T, Real16>>>                          \
  friend Real16 operator op(Real16 a, T b) { return double(float(a)) op double(float(b)); }        \
  Real16 &operator op##=(Real16 b) { return *this = *this op b; }
  PW_ARITHMETIC(+) PW_ARITHMETIC(-) PW_ARITHMETIC(*) PW_ARITHMETIC(/)
#undef PW_ARITHMETIC
  Real16 operator-() const { return Raw16<fraction_bits>{(unsigned short)(__x ^ 0x8000)}; }
  Real16 &operator++() { return *this += 1; }
  Real16 &operator--() { return *this -= 1; }
};

template <class T> struct alignas(4) Pair16 {
  T x, y;

  Pair16() = default;
  Pair16(T x, T y) : x(x), y(y) {}

#define PW_ARITHMETIC(op)                                                                          \
  friend Pair16 operator op(Pair16 a, Pair16 b) { return {a.x op b.x, a.y op b.y}; }               \
  Pair16 &operator op##=(Pair16 b) { return *this = *this op b; }
  PW_ARITHMETIC(+) PW_ARITHMETIC(-) PW_ARITHMETIC(*) PW_ARITHMETIC(/)
#undef PW_ARITHMETIC
  Pair16 operator-() const { return {-x, -y}; }
  friend bool operator==(Pair16 a, Pair16 b) { return a.x == b.x && a.y == b.y; }
  friend bool operator!=(Pair16 a, Pair16 b) { return a.x != b.x && a.y != b.y; }
};

}  // namespace pw

typedef pw::Real16<10> __half, half, __nv_half;
typedef pw::Real16<7> __nv_bfloat16, nv_bfloat16;
typedef pw::Raw16<10> __half_raw;
typedef pw::Raw16<7> __nv_bfloat16_raw;
typedef pw::Pair16<__half> __half2, half2;
typedef pw::Pair16<__nv_bfloat16> __nv_bfloat162, nv_bfloat162;

#define PW_UNARY(H, H2, single, pair, value)                                                       \
  inline H single(H h) { float a = h; return value; }                                              \
  inline H2 pair(H2 a) { return {single(a.x), single(a.y)}; }
#define PW_BINARY(H, H2, name, suffix, value)                                                      \
  inline H __h##name##suffix(H a, H b) { return value; }                                           \
  inline H2 __h##name##2##suffix(H2 a, H2 b) { return {__h##name##suffix(a.x, b.x), __h##name##suffix(a.y, b.y)}; }
#define PW_COMPARE(H, H2, name, op)                                                                \
  inline bool __h##name(H a, H b) { return a op b && a == a && b == b; }                           \
  inline H2 __h##name##2(H2 a, H2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }        \
  inline bool __hb##name##2(H2 a, H2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define PW_INTEGER(H, name, letters, I, suffix, mode, whole)                                       \
  inline I __##name##2##letters##suffix(H h) { return pw::saturated<I>(whole(float(h))); }         \
  inline H __##letters##2##name##suffix(I i) { return name##_raw{H::encode(double(i), mode)}; }
#define PW_MODE(H, name, suffix, mode, whole)                                                      \
  inline H __float2##name##suffix(float x) { return name##_raw{H::encode(x, mode)}; }              \
  PW_INTEGER(H, name, short, short, suffix, mode, whole)                                           \
  PW_INTEGER(H, name, ushort, unsigned short, suffix, mode, whole)                                 \
  PW_INTEGER(H, name, int, int, suffix, mode, whole)                                               \
  PW_INTEGER(H, name, uint, unsigned, suffix, mode, whole)                                         \
  PW_INTEGER(H, name, ll, long long, suffix, mode, whole)
#define PW_MATHS(H, H2, name, value) PW_UNARY(H, H2, h##name, h2##name, value)
#define PW_TYPE(H, H2, name)                                                                       \
  PW_MODE(H, name, _rn, FE_TONEAREST, rintf) PW_MODE(H, name, _rz, FE_TOWARDZERO, truncf)          \
  PW_MODE(H, name, _ru, FE_UPWARD, ceilf) PW_MODE(H, name, _rd, FE_DOWNWARD, floorf)               \
  inline H __float2##name(float x) { return x; }                                                   \
  inline H __double2##name(double x) { return x; }                                                 \
  inline float __##name##2float(H h) { return h; }                                                 \
  inline short __##name##_as_short(H h) { return h.__x; }                                          \
  inline unsigned short __##name##_as_ushort(H h) { return h.__x; }                                \
  inline H __short_as_##name(short bits) { return name##_raw{(unsigned short)bits}; }              \
  inline H __ushort_as_##name(unsigned short bits) { return name##_raw{bits}; }                    \
  inline H2 make_##name##2(H x, H y) { return {x, y}; }                                            \
  inline H2 __halves2##name##2(H x, H y) { return {x, y}; }                                        \
  inline H2 __##name##2##name##2(H x) { return {x, x}; }                                           \
  inline H2 __float2##name##2_rn(float x) { return {x, x}; }                                       \
  inline H2 __floats2##name##2_rn(float x, float y) { return {x, y}; }                             \
  inline H2 __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                                 \
  inline float2 __##name##22float2(H2 a) { return {a.x, a.y}; }                                    \
  inline H __low2##name(H2 a) { return a.x; }                                                      \
  inline H __high2##name(H2 a) { return a.y; }                                                     \
  inline H2 __low2##name##2(H2 a) { return {a.x, a.x}; }                                           \
  inline H2 __high2##name##2(H2 a) { return {a.y, a.y}; }                                          \
  inline H2 __lows2##name##2(H2 a, H2 b) { return {a.x, b.x}; }                                    \
  inline H2 __highs2##name##2(H2 a, H2 b) { return {a.y, b.y}; }                                   \
  inline H2 __lowhigh2highlow(H2 a) { return {a.y, a.x}; }                                         \
  inline float __low2float(H2 a) { return a.x; }                                                   \
  inline float __high2float(H2 a) { return a.y; }                                                  \
  PW_BINARY(H, H2, add, , a + b) PW_BINARY(H, H2, sub, , a - b) PW_BINARY(H, H2, mul, , a * b)     \
  PW_BINARY(H, H2, add, _rn, a + b) PW_BINARY(H, H2, sub, _rn, a - b) PW_BINARY(H, H2, mul, _rn, a * b) \
  PW_BINARY(H, H2, max, , fmaxf(a, b)) PW_BINARY(H, H2, min, , fminf(a, b))                        \
  inline H __hdiv(H a, H b) { return a / b; }                                                      \
  inline H2 __h2div(H2 a, H2 b) { return a / b; }                                                  \
  inline H __hfma(H a, H b, H c) { return fma(double(float(a)), double(float(b)), double(float(c))); } \
  inline H2 __hfma2(H2 a, H2 b, H2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }   \
  inline bool __hisnan(H h) { return h != h; }                                                     \
  inline int __hisinf(H h) { return isinf(float(h)) ? (h > 0 ? 1 : -1) : 0; }                      \
  PW_COMPARE(H, H2, eq, ==) PW_COMPARE(H, H2, ne, !=) PW_COMPARE(H, H2, lt, <)                     \
  PW_COMPARE(H, H2, le, <=) PW_COMPARE(H, H2, gt, >) PW_COMPARE(H, H2, ge, >=)                     \
  PW_UNARY(H, H2, __hneg, __hneg2, -a) PW_UNARY(H, H2, __habs, __habs2, fabsf(a))                  \
  PW_MATHS(H, H2, sqrt, sqrtf(a)) PW_MATHS(H, H2, rsqrt, 1 / sqrtf(a)) PW_MATHS(H, H2, rcp, 1 / a) \
  PW_MATHS(H, H2, exp, expf(a)) PW_MATHS(H, H2, exp2, exp2f(a)) PW_MATHS(H, H2, exp10, powf(10, a)) \
  PW_MATHS(H, H2, log, logf(a)) PW_MATHS(H, H2, log2, log2f(a)) PW_MATHS(H, H2, log10, log10f(a))  \
  PW_MATHS(H, H2, sin, sinf(a)) PW_MATHS(H, H2, cos, cosf(a)) PW_MATHS(H, H2, tanh, tanhf(a))      \
  PW_MATHS(H, H2, ceil, ceilf(a)) PW_MATHS(H, H2, floor, floorf(a))                                \
  PW_MATHS(H, H2, rint, rintf(a)) PW_MATHS(H, H2, trunc, truncf(a))                                \
  PW_INLINE H atomicAdd(H *p, H v) { return pw::atomic_change(p, [v](H old) { return old + v; }); } \
  PW_INLINE H2 atomicAdd(H2 *p, H2 v) { return pw::atomic_change(p, [v](H2 old) { return old + v; }); }

#define half_raw __half_raw
#define bfloat16_raw __nv_bfloat16_raw
PW_TYPE(__half, __half2, half)
PW_TYPE(__nv_bfloat16, __nv_bfloat162, bfloat16)

#undef half_raw
#undef bfloat16_raw
#undef PW_UNARY
#undef PW_BINARY
#undef PW_COMPARE
#undef PW_INTEGER
#undef PW_MODE
#undef PW_MATHS
#undef PW_TYPE

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
