// Vector types such as float4, with the alignments of the CUDA programming guide.
#pragma once

#include "language.h"

#define PW_VECTORS_1_2_4(name, T)                                                                  \
  struct name##1 { T x; };                                                                         \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                               \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                    \
  constexpr name##1 make_##name##1(T x) { return {x}; }                                            \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                                    \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                            \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define PW_VECTORS(name, T) struct name##3 { T x, y, z; }; PW_VECTORS_1_2_4(name, T)

PW_VECTORS(char, signed char)
PW_VECTORS(uchar, unsigned char)
PW_VECTORS(short, short)
PW_VECTORS(ushort, unsigned short)
PW_VECTORS(int, int)
PW_VECTORS_1_2_4(uint, unsigned)
PW_VECTORS(long, long)
PW_VECTORS(ulong, unsigned long)
PW_VECTORS(longlong, long long)
PW_VECTORS(ulonglong, unsigned long long)
PW_VECTORS(float, float)
PW_VECTORS(double, double)

#undef PW_VECTORS
#undef PW_VECTORS_1_2_4

#define PW_ALIGNED_VECTORS(name, T)                                                                \
  struct alignas(16) name##4_16a { T x, y, z, w; };                                                \
  struct alignas(32) name##4_32a { T x, y, z, w; };                                                \
  constexpr name##4_16a make_##name##4_16a(T x, T y, T z, T w) { return {x, y, z, w}; }            \
  constexpr name##4_32a make_##name##4_32a(T x, T y, T z, T w) { return {x, y, z, w}; }

PW_ALIGNED_VECTORS(long, long)
PW_ALIGNED_VECTORS(ulong, unsigned long)
PW_ALIGNED_VECTORS(longlong, long long)
PW_ALIGNED_VECTORS(ulonglong, unsigned long long)
PW_ALIGNED_VECTORS(double, double)

#undef PW_ALIGNED_VECTORS
