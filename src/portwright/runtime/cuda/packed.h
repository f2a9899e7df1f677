// The SIMD intrinsics, which treat a word as two 16-bit or four 8-bit numbers, and the three-way extremes.
#pragma once

#include "language.h"

namespace pw {

template <class T> constexpr long long part(unsigned word, unsigned shift) { return T(word >> shift); }

template <class T, class Operation> constexpr unsigned each_part(Operation operation, unsigned a, unsigned b, unsigned c = 0) {
  unsigned result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T))
    result |= unsigned(std::make_unsigned_t<T>(operation(part<T>(a, shift), part<T>(b, shift), part<T>(c, shift)))) << shift;
  return result;
}

template <class T> constexpr unsigned sum_of_parts(unsigned word) {
  unsigned sum = 0;
  for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T)) sum += part<std::make_unsigned_t<T>>(word, shift);
  return sum;
}

constexpr long long least(long long a, long long b) { return a < b ? a : b; }
constexpr long long most(long long a, long long b) { return a < b ? b : a; }

template <class T> constexpr long long clamped(long long value) {
  long long top = std::make_unsigned_t<T>(-1) >> std::is_signed_v<T>;
  return most(least(value, top), std::is_signed_v<T> ? -top - 1 : 0);
}

}  // namespace pw

#define PW_PARTS(value) [](long long x, [[maybe_unused]] long long y, [[maybe_unused]] long long z) { return value; }
#define PW_ONE(name, T, value) constexpr unsigned __v##name(unsigned a) { return pw::each_part<T>(PW_PARTS(value), a, 0); }
#define PW_TWO(name, T, value) constexpr unsigned __v##name(unsigned a, unsigned b) { return pw::each_part<T>(PW_PARTS(value), a, b); }
#define PW_TEST(name, T, op) PW_TWO(cmp##name, T, -(x op y)) PW_TWO(set##name, T, +(x op y))
#define PW_EITHER_SIGN(s, n, T)                                                                    \
  PW_TWO(absdiff##s##n, T, pw::most(x - y, y - x))                                                 \
  PW_TWO(avg##s##n, T, (x + y + (x + y >= 0)) >> 1)                                                \
  PW_TWO(max##s##n, T, pw::most(x, y)) PW_TWO(min##s##n, T, pw::least(x, y))                       \
  PW_TEST(ge##s##n, T, >=) PW_TEST(gt##s##n, T, >) PW_TEST(le##s##n, T, <=) PW_TEST(lt##s##n, T, <) \
  constexpr unsigned __vsad##s##n(unsigned a, unsigned b) { return pw::sum_of_parts<T>(__vabsdiff##s##n(a, b)); }
#define PW_WIDTH(n, S, U)                                                                          \
  PW_EITHER_SIGN(s, n, S) PW_EITHER_SIGN(u, n, U)                                                  \
  PW_ONE(abs##n, S, pw::most(x, -x)) PW_ONE(absss##n, S, pw::clamped<S>(pw::most(x, -x)))          \
  PW_ONE(neg##n, S, -x) PW_ONE(negss##n, S, pw::clamped<S>(-x))                                    \
  PW_TWO(add##n, U, x + y) PW_TWO(sub##n, U, x - y) PW_TWO(haddu##n, U, (x + y) >> 1)              \
  PW_TWO(addss##n, S, pw::clamped<S>(x + y)) PW_TWO(addus##n, U, pw::clamped<U>(x + y))            \
  PW_TWO(subss##n, S, pw::clamped<S>(x - y)) PW_TWO(subus##n, U, pw::clamped<U>(x - y))            \
  PW_TEST(eq##n, U, ==) PW_TEST(ne##n, U, !=)

PW_WIDTH(2, int16_t, uint16_t)
PW_WIDTH(4, int8_t, uint8_t)

#define PW_THREE(name, W, T, value)                                                                \
  constexpr W __vi##name(W a, W b, W c) { return pw::each_part<T>(PW_PARTS(value), a, b, c); }
#define PW_EXTREME(name, pick, type, W, T)                                                         \
  PW_THREE(name##3_##type, W, T, pick(pick(x, y), z))                                              \
  PW_THREE(add##name##_##type, W, T, pick(T(x + y), z))
#define PW_RELU(name, pick, type, W, T)                                                            \
  PW_THREE(name##3_##type##_relu, W, T, pw::most(pick(pick(x, y), z), 0))                          \
  PW_THREE(add##name##_##type##_relu, W, T, pw::most(pick(T(x + y), z), 0))                        \
  constexpr W __vi##name##_##type##_relu(W a, W b) { return __vi##name##3_##type##_relu(a, b, b); }
#define PW_WHICH(name, op, s, W, T)                                                                \
  constexpr W __vib##name##_##s##32(W a, W b, bool *first) { return (*first = a op b) ? a : b; }   \
  constexpr unsigned __vib##name##_##s##16x2(unsigned a, unsigned b, bool *high, bool *low) {      \
    *high = T(a >> 16) op T(b >> 16), *low = T(a) op T(b);                                         \
    return __v##name##s##2(a, b);                                                                  \
  }
#define PW_DIRECTION(name, pick, op)                                                               \
  PW_EXTREME(name, pick, s32, int, int32_t) PW_EXTREME(name, pick, u32, unsigned, uint32_t)        \
  PW_EXTREME(name, pick, s16x2, unsigned, int16_t) PW_EXTREME(name, pick, u16x2, unsigned, uint16_t) \
  PW_RELU(name, pick, s32, int, int32_t) PW_RELU(name, pick, s16x2, unsigned, int16_t)             \
  PW_WHICH(name, op, s, int, int16_t) PW_WHICH(name, op, u, unsigned, uint16_t)

PW_DIRECTION(min, pw::least, <=)
PW_DIRECTION(max, pw::most, >=)

#undef PW_PARTS
#undef PW_ONE
#undef PW_TWO
#undef PW_THREE
#undef PW_TEST
#undef PW_EITHER_SIGN
#undef PW_WIDTH
#undef PW_EXTREME
#undef PW_RELU
#undef PW_WHICH
#undef PW_DIRECTION
