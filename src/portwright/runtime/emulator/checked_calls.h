// The compiler does not instrument the C library, so a checked program calls these in its place.
#pragma once

#include <stddef.h>

extern "C" {
__attribute__((weak)) extern const int pw_emulator_checks = 1;

void *memcpy(void *, const void *, size_t) noexcept asm("pw_checked_memmove");
void *memmove(void *, const void *, size_t) noexcept asm("pw_checked_memmove");
void *memset(void *, int, size_t) noexcept asm("pw_checked_memset");
void *malloc(size_t) noexcept asm("pw_checked_malloc");
void sincos(double, double *, double *) noexcept asm("pw_checked_sincos");
void sincosf(float, float *, float *) noexcept asm("pw_checked_sincosf");
}

// operator new and new[]. Declaring them again would crash gcc 12.
asm(".set _Znwm, pw_checked_new\n.set _Znam, pw_checked_new");
