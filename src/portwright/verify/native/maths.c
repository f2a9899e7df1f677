/* Moves the results of the maths library by one unit in the last place, up or down by a hash of the result.
 * Seeds 3 and 4 move each by 4 units, in opposite directions, so one passes whatever a vector version returns. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint64_t seed;

__attribute__((constructor)) static void start(void) {
  const char *setting = getenv("PW_MATHS_SEED");
  seed = setting ? strtoull(setting, 0, 10) : 0;
}

static int units(uint64_t bits) {
  if (seed < 3) return (int)(((bits + seed) * 0x9e3779b97f4a7c15u >> 40) % 3) - 1;
  return ((bits * 0x9e3779b97f4a7c15u >> 40) + seed) % 2 ? 4 : -4;
}

/* Results with many trailing zero bits, such as pow(2, 10), are exact and stay so. */
#define SHAKE(name, type, bits_type)                                     \
  static type name(type value) {                                         \
    bits_type bits;                                                      \
    memcpy(&bits, &value, sizeof bits);                                  \
    if (!seed || !(bits & 0xff) || value - value != 0) return value;     \
    bits += units(bits);                                                 \
    memcpy(&value, &bits, sizeof bits);                                  \
    return value;                                                        \
  }
SHAKE(shake_double, double, uint64_t)
SHAKE(shake_float, float, uint32_t)

static void *library_function(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  return function ? function : dlsym(dlopen("libm.so.6", RTLD_LAZY), name);
}

#define WRAP(type, name, parameters, arguments)                          \
  __attribute__((weak)) type name parameters {                           \
    static type(*real) parameters;                                       \
    if (!real) real = library_function(#name);                           \
    return shake_##type(real arguments);                                 \
  }
#define UNARY(name) WRAP(double, name, (double x), (x)) WRAP(float, name##f, (float x), (x))
#define BINARY(name) WRAP(double, name, (double x, double y), (x, y)) WRAP(float, name##f, (float x, float y), (x, y))

UNARY(exp) UNARY(log) UNARY(log10) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(tanh) UNARY(atan) UNARY(erf)
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atanh) UNARY(cbrt) UNARY(cosh) UNARY(sinh) UNARY(erfc)
UNARY(exp2) UNARY(expm1) UNARY(log1p) UNARY(log2)
BINARY(pow) BINARY(atan2) BINARY(hypot)
