// The bit intrinsics. Unlike C++'s shifts, they are defined for negative values and for the full width.
#pragma once

#include "config.h"

namespace pw {

namespace detail {
template <class T> inline constexpr int width = 8 * sizeof(T);
template <class T> PW_HD constexpr std::uint64_t bits_of(T i) { return std::make_unsigned_t<T>(i); }
PW_HD constexpr std::uint64_t low_bits(int count) { return count >= 64 ? ~std::uint64_t(0) : (std::uint64_t(1) << count) - 1; }
}  // namespace detail

template <class T> PW_HD constexpr T shiftl(T i, int n) { return n >= detail::width<T> ? 0 : T(detail::bits_of(i) << n); }
template <class T> PW_HD constexpr T shiftr(T i, int n) { return n >= detail::width<T> ? 0 : T(detail::bits_of(i) >> n); }
template <class T> PW_HD constexpr T shifta(T i, int n) { return i >> (n >= detail::width<T> ? detail::width<T> - 1 : n); }
template <class T> PW_HD constexpr T ishft(T i, int n) { return n >= 0 ? shiftl(i, n) : shiftr(i, -n); }

// Rotates the lowest `size` bits to the left.
template <class T> PW_HD constexpr T ishftc(T i, int n, int size = detail::width<T>) {
    const int left = n < 0 ? n + size : n;
    if (left == 0 || left == size) return i;
    const std::uint64_t mask = detail::low_bits(size), field = detail::bits_of(i) & mask;
    return T((detail::bits_of(i) & ~mask) | (((field << left) | (field >> (size - left))) & mask));
}

template <class T> PW_HD constexpr T dshiftl(T i, detail::same<T> j, int n) {
    return shiftl(i, n) | shiftr(j, detail::width<T> - n);
}
template <class T> PW_HD constexpr T dshiftr(T i, detail::same<T> j, int n) { return dshiftl(i, j, detail::width<T> - n); }

template <class T> PW_HD constexpr bool btest(T i, int position) { return (detail::bits_of(i) >> position) & 1; }
template <class T> PW_HD constexpr T ibset(T i, int position) { return i | shiftl(T(1), position); }
template <class T> PW_HD constexpr T ibclr(T i, int position) { return i & ~shiftl(T(1), position); }
template <class T> PW_HD constexpr T ibits(T i, int position, int length) {
    return T(detail::bits_of(shiftr(i, position)) & detail::low_bits(length));
}
template <class T> PW_HD constexpr T merge_bits(T i, detail::same<T> j, detail::same<T> mask) { return (i & mask) | (j & ~mask); }
template <class T> PW_HD constexpr void mvbits(detail::same<T> from, int from_position, int length, T& to, int to_position) {
    const T field = shiftl(ibits(from, from_position, length), to_position);
    to = merge_bits(field, to, shiftl(T(detail::low_bits(length)), to_position));
}
template <class T = int> PW_HD constexpr T maskr(int count) { return T(detail::low_bits(count)); }
template <class T = int> PW_HD constexpr T maskl(int count) { return shiftl(maskr<T>(count), detail::width<T> - count); }

template <class T> PW_HD constexpr int popcnt(T i) { return __builtin_popcountll(detail::bits_of(i)); }
template <class T> PW_HD constexpr int poppar(T i) { return popcnt(i) & 1; }
template <class T> PW_HD constexpr int trailz(T i) { return i == 0 ? detail::width<T> : __builtin_ctzll(detail::bits_of(i)); }
template <class T> PW_HD constexpr int leadz(T i) {
    return i == 0 ? detail::width<T> : __builtin_clzll(detail::bits_of(i)) - (64 - detail::width<T>);
}

// Comparisons without a sign.
template <class T, class U> PW_HD constexpr bool bge(T i, U j) { return detail::bits_of(i) >= detail::bits_of(j); }
template <class T, class U> PW_HD constexpr bool bgt(T i, U j) { return !bge(j, i); }
template <class T, class U> PW_HD constexpr bool ble(T i, U j) { return bge(j, i); }
template <class T, class U> PW_HD constexpr bool blt(T i, U j) { return !bge(i, j); }

}  // namespace pw
