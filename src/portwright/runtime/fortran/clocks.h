// Wall and processor time.
#pragma once

#include <sys/resource.h>
#include <time.h>

#include "config.h"

namespace pw {

namespace detail {

inline std::int64_t nanoseconds(clockid_t clock) {
    timespec now;
    clock_gettime(clock, &now);
    return std::int64_t(now.tv_sec) * 1000000000 + now.tv_nsec;
}

template <class T> inline constexpr bool is_given = !std::is_same_v<std::decay_t<T>, Absent>;
template <class T> inline constexpr bool is_wide = !is_given<T> || sizeof(T) >= 8;

}  // namespace detail

template <class T> void cpu_time(T& seconds) { seconds = T(detail::nanoseconds(CLOCK_PROCESS_CPUTIME_ID) / 1000 * 1e-6); }
inline float second() { return float(detail::nanoseconds(CLOCK_PROCESS_CPUTIME_ID) * 1e-9); }
inline void second(float& seconds) { seconds = second(); }
inline int mclock() { return int(clock()); }
inline int time() { return int(::time(nullptr)); }
inline double omp_get_wtime() { return detail::nanoseconds(CLOCK_MONOTONIC) * 1e-9; }

// Gives the user's and the system's time, and their sum.
template <class A> float etime(A&& times) {
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    float& user = times(times.lower(1)) = float(usage.ru_utime.tv_sec + usage.ru_utime.tv_usec * 1e-6);
    float& system = times(times.lower(1) + 1) = float(usage.ru_stime.tv_sec + usage.ru_stime.tv_usec * 1e-6);
    return user + system;
}
template <class A> void etime(A&& times, float& total) { total = etime(times); }

// Counts nanoseconds if all arguments have 64 bits, and otherwise milliseconds.
template <class Count = Absent, class Rate = Absent, class Most = Absent>
void system_clock(Count&& count = {}, Rate&& rate = {}, Most&& most = {}) {
    constexpr bool wide = detail::is_wide<Count> && detail::is_wide<Rate> && detail::is_wide<Most>;
    const std::int64_t now = detail::nanoseconds(CLOCK_MONOTONIC);
    if constexpr (detail::is_given<Count>) count = wide ? now : now / 1000000 % (std::int64_t(INT32_MAX) + 1);
    if constexpr (detail::is_given<Rate>) rate = wide ? 1000000000 : 1000;
    if constexpr (detail::is_given<Most>) most = wide ? INT64_MAX : INT32_MAX;
}

}  // namespace pw
