// Random numbers. After RANDOM_SEED with PUT=, or SRAND, they are the ones that gfortran gives.
#pragma once

#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "strided.h"

namespace pw {

namespace detail {

// Blackman and Vigna's xoshiro256**.
struct Generator {
    std::uint64_t state[4];
    bool ready;

    static std::uint64_t rotated(std::uint64_t x, int by) { return x << by | x >> (64 - by); }
    std::uint64_t next() {
        const std::uint64_t drawn = rotated(state[1] * 5, 7) * 9, shifted = state[1] << 17;
        state[2] ^= state[0];
        state[3] ^= state[1];
        state[1] ^= state[2];
        state[0] ^= state[3];
        state[2] ^= shifted;
        state[3] = rotated(state[3], 45);
        return drawn;
    }
    // Skips 2**128 numbers.
    void jump() {
        const std::uint64_t steps[] = {0x180ec6d33cfd0aba, 0xd5a61266f0c9392c, 0xa9582618e03fc9aa, 0x39abdc4529b1661c};
        Generator sum{{}, true};
        for (int bit = 0; bit < 256; ++bit, next()) {
            for (int i = 0; i < 4 && (steps[bit / 64] >> bit % 64 & 1); ++i) sum.state[i] ^= state[i];
        }
        *this = sum;
    }
};

// gfortran scrambles a seed with these, so that a poor one still works.
inline constexpr std::uint64_t seed_keys[] = {0xbd0c5b6e50c2df49, 0xd46061cd46e1df38, 0xbb4f4d4ed6103544, 0x114a583d0756ad39};

inline Generator first_generator;
inline thread_local Generator own_generator;
inline pthread_mutex_t generator_lock = PTHREAD_MUTEX_INITIALIZER;

inline Generator seeded(std::uint64_t seed) {
    Generator made{{}, true};
    for (auto& word : made.state) {
        std::uint64_t z = seed += 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        word = z ^ z >> 31;
    }
    return made;
}

// Each thread takes a stream of its own. A `fresh` generator replaces the source of the streams.
inline void take_stream(const Generator* fresh = nullptr) {
    pthread_mutex_lock(&generator_lock);
    if (fresh) first_generator = *fresh;
    if (!first_generator.ready) {
        timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        first_generator = seeded(std::uint64_t(now.tv_sec) << 30 ^ now.tv_nsec ^ std::uint64_t(getpid()) << 48);
    }
    own_generator = first_generator;
    first_generator.jump();
    pthread_mutex_unlock(&generator_lock);
}

inline Generator& generator() {
    if (!own_generator.ready) take_stream();
    return own_generator;
}

inline std::uint64_t old_seed = 1;

}  // namespace detail

template <class T> void random_number(T& harvest) {
    const std::uint64_t bits = detail::generator().next();
    if constexpr (sizeof(T) == 4) {
        harvest = T(bits >> 40) * 0x1p-24f;
    } else if constexpr (sizeof(T) == 8) {
        harvest = T(bits >> 11) * 0x1p-53;
    } else {
        harvest = T(bits) * 0x1p-64;
        if (T(1) + T(0x1p-100) != T(1)) harvest += T(detail::generator().next() >> 15) * 0x1p-113;
    }
}

// The words of a seed come last first.
template <class Size = Absent, class Put = Absent, class Get = Absent>
void random_seed(Size&& size = {}, const Put& put = {}, Get&& get = {}) {
    detail::Generator fresh{};
    if constexpr (std::is_integral_v<std::remove_reference_t<Size>>) {
        size = 32 / sizeof size;
    } else if constexpr (detail::is_array_type<Put>) {
        constexpr int bits = 8 * sizeof(typename Put::element), words = 256 / bits;
        if (put.count() < words) fail("Array size of PUT is too small.");
        for (int i = 0; i < words; ++i) {
            const std::uint64_t word = std::make_unsigned_t<typename Put::element>(nth(put, words - 1 - i));
            fresh.state[i * bits / 64] |= word << i * bits % 64;
        }
        for (int i = 0; i < 4; ++i) fresh.state[i] ^= detail::seed_keys[i];
        fresh.ready = true;
        detail::take_stream(&fresh);
    } else if constexpr (detail::is_array_type<std::remove_reference_t<Get>>) {
        constexpr int bits = 8 * sizeof(*get.data()), words = 256 / bits;
        if (get.count() < words) fail("Array size of GET is too small.");
        for (int i = 0; i < words; ++i) {
            const int at = i * bits / 64;
            nth(get, words - 1 - i) = (detail::generator().state[at] ^ detail::seed_keys[at]) >> i * bits % 64;
        }
    } else {
        detail::take_stream(&fresh);
    }
}

inline void random_init(bool repeatable, bool /*image_distinct*/) {
    if (!repeatable) return random_seed();
    Fixed<std::int32_t, 8> seed;
    std::uint64_t state = 57911963;
    for (auto& word : seed.elements) word = std::int32_t(state = state * 279470273 % 4294967291);
    random_seed(absent, seed);
}

// Park and Miller's generator, behind gfortran's RAND.
inline void srand(int seed) { detail::old_seed = seed ? seed : 123459876; }
inline int irand(int flag = 0) {
    if (flag != 0) pw::srand(flag == 1 ? 0 : flag);
    return int(detail::old_seed = detail::old_seed * 16807 % 2147483647);
}
inline float rand(int flag = 0) { return float(std::uint32_t(irand(flag) - 1) >> 8) * 0x1p-23f; }

}  // namespace pw
