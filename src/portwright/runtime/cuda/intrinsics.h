// Integer intrinsics, casts of bits, and loads and stores with cache hints.
#pragma once

#include "language.h"

constexpr int __popc(unsigned x) { return __builtin_popcount(x); }
constexpr int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
constexpr int __clz(int x) { return x ? __builtin_clz(x) : 32; }
constexpr int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
constexpr int __ffs(int x) { return __builtin_ffs(x); }
constexpr int __ffsll(long long x) { return __builtin_ffsll(x); }

constexpr unsigned __brev(unsigned x) {
  x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
  x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
  return __builtin_bswap32((x >> 4 & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4);
}
constexpr unsigned long long __brevll(unsigned long long x) { return uint64_t(__brev(x)) << 32 | __brev(x >> 32); }

constexpr unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  unsigned result = 0;
  for (int n = 0; n < 4; n++) result |= unsigned((uint64_t(y) << 32 | x) >> 8 * (selector >> 4 * n & 7) & 255) << 8 * n;
  return result;
}

constexpr unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) { return (uint64_t(high) << 32 | low) << (n & 31) >> 32; }
constexpr unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) { return (uint64_t(high) << 32 | low) >> (n & 31); }
constexpr unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned n) { return n < 32 ? __funnelshift_l(low, high, n) : low; }
constexpr unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned n) { return n < 32 ? __funnelshift_r(low, high, n) : high; }

constexpr int __mul24(int x, int y) { return unsigned(int(unsigned(x) << 8) >> 8) * unsigned(int(unsigned(y) << 8) >> 8); }
constexpr unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
constexpr int __mulhi(int x, int y) { return int64_t(x) * y >> 32; }
constexpr unsigned __umulhi(unsigned x, unsigned y) { return uint64_t(x) * y >> 32; }
constexpr long long __mul64hi(long long x, long long y) { return __int128_t(x) * y >> 64; }
constexpr unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return __uint128_t(x) * y >> 64; }
constexpr int __hadd(int x, int y) { return (int64_t(x) + y) >> 1; }
constexpr int __rhadd(int x, int y) { return (int64_t(x) + y + 1) >> 1; }
constexpr unsigned __uhadd(unsigned x, unsigned y) { return (uint64_t(x) + y) >> 1; }
constexpr unsigned __urhadd(unsigned x, unsigned y) { return (uint64_t(x) + y + 1) >> 1; }
constexpr unsigned __sad(int x, int y, unsigned z) { return (x > y ? unsigned(x) - y : unsigned(y) - x) + z; }
constexpr unsigned __usad(unsigned x, unsigned y, unsigned z) { return (x > y ? x - y : y - x) + z; }

constexpr int __dp4a(int a, int b, int sum) {
  for (int n = 0; n < 32; n += 8) sum = unsigned(sum) + int8_t(a >> n) * int8_t(b >> n);
  return sum;
}

constexpr unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int n = 0; n < 32; n += 8) sum += (a >> n & 255) * (b >> n & 255);
  return sum;
}

PW_INLINE int __float_as_int(float x) { return pw::bits_as<int>(x); }
PW_INLINE unsigned __float_as_uint(float x) { return pw::bits_as<unsigned>(x); }
PW_INLINE float __int_as_float(int x) { return pw::bits_as<float>(x); }
PW_INLINE float __uint_as_float(unsigned x) { return pw::bits_as<float>(x); }
PW_INLINE long long __double_as_longlong(double x) { return pw::bits_as<long long>(x); }
PW_INLINE double __longlong_as_double(long long x) { return pw::bits_as<double>(x); }
PW_INLINE int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
PW_INLINE int __double2loint(double x) { return int(__double_as_longlong(x)); }
PW_INLINE double __hiloint2double(int high, int low) { return pw::bits_as<double>(uint64_t(high) << 32 | unsigned(low)); }

#define PW_LOAD(name) template <class T> PW_INLINE T name(const T *address) { return *address; }
#define PW_STORE(name) template <class T> PW_INLINE void name(T *address, std::common_type_t<T> value) { *address = value; }

PW_LOAD(__ldg) PW_LOAD(__ldca) PW_LOAD(__ldcg) PW_LOAD(__ldcs) PW_LOAD(__ldlu) PW_LOAD(__ldcv)
PW_STORE(__stwb) PW_STORE(__stcg) PW_STORE(__stcs) PW_STORE(__stwt)

#undef PW_LOAD
#undef PW_STORE

[[noreturn]] inline void __trap() { pw::fatal("a kernel called __trap"); }

// The device's clock runs at 1 GHz.
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
