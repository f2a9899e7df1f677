/* Makes printf, C++ streams and Fortran formats print every digit of a real number. */
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ROOM = 4096, MARGIN = 64 };
#define WEAK __attribute__((weak))

static const char *widened(const char *format, char *wide) {
  const char *from = format;
  char *to = wide;
  while (*from) {
    size_t length = *from == '%' ? 1 + strspn(from + 1, "-+ #'0123456789.lL") : 0;
    if (to - wide + length > ROOM - MARGIN) return format;
    if (length && from[length] && strchr("fFeEgG", from[length])) {
      to = stpcpy(to, from[length - 1] == 'L' ? " %.17Le " : " %.17e ");
    } else {
      to = mempcpy(to, from, length + !!from[length]);
    }
    from += length + !!from[length];
  }
  *to = 0;
  return wide;
}

#define PRINT(file)                                                \
  {                                                                \
    char wide[ROOM];                                               \
    va_list values;                                                \
    va_start(values, format);                                      \
    int count = vfprintf(file, widened(format, wide), values);     \
    va_end(values);                                                \
    return count;                                                  \
  }
/* Under other names, since the C library's headers may define these as macros or inline functions. */
WEAK int pw_printf(const char *format, ...) __asm__("printf");
WEAK int pw_fprintf(FILE *file, const char *format, ...) __asm__("fprintf");
WEAK int pw_printf_chk(int level, const char *format, ...) __asm__("__printf_chk");
WEAK int pw_fprintf_chk(FILE *file, int level, const char *format, ...) __asm__("__fprintf_chk");
int pw_printf(const char *format, ...) PRINT(stdout)
int pw_fprintf(FILE *file, const char *format, ...) PRINT(file)
int pw_printf_chk(int level, const char *format, ...) PRINT(stdout)
int pw_fprintf_chk(FILE *file, int level, const char *format, ...) PRINT(file)

/* libstdc++'s std::ostream::_M_insert<double>, behind each `<<` of a float or a double. */
WEAK void *_ZNSo9_M_insertIdEERSoT_(void *stream, double value) {
  static void *(*insert)(void *, const char *, long);
  char text[MARGIN];
  if (!insert) insert = dlsym(RTLD_DEFAULT, "_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l");
  return insert(stream, text, snprintf(text, sizeof text, " %.17e ", value));
}

/* The start of libgfortran 5's st_parameter_dt. */
struct transfer {
  int32_t flags, unit;
  void *common[5], *record, *size, *length, *internal_unit;
  const char *format;
  size_t format_length;
};
enum { HAS_FORMAT = 1 << 12, HAS_INTERNAL_UNIT = 1 << 14 };

/* The length of a descriptor such as F8.2 or ES12.4E3 at `from`, or 0. */
static size_t real_descriptor(const char *from, const char *end) {
  const char *at = from + 1;
  int letter = toupper(*from), dots = 0;
  if (letter != 'F' && letter != 'E' && letter != 'D') return 0;
  if (letter == 'E' && at < end && (toupper(*at) == 'S' || toupper(*at) == 'N')) at++;
  for (; at < end && (isdigit(*at) || *at == '.' || (dots && toupper(*at) == 'E')); at++) dots += *at == '.';
  return dots ? (size_t)(at - from) : 0;
}

WEAK void _gfortran_st_write(struct transfer *transfer) {
  static void (*begin)(struct transfer *);
  static __thread char wide[ROOM];
  if (!begin) begin = dlsym(RTLD_NEXT, "_gfortran_st_write");
  if ((transfer->flags & (HAS_FORMAT | HAS_INTERNAL_UNIT)) == HAS_FORMAT) {
    const char *from = transfer->format, *end = from + transfer->format_length;
    char *to = wide, quote = 0;
    while (from < end && to < wide + ROOM - MARGIN) {
      size_t length = quote ? 0 : real_descriptor(from, end);
      if (*from == '\'' || *from == '"') quote = !quote ? *from : quote == *from ? 0 : quote;
      if (length) to = stpcpy(to, "ES28.17E3"), from += length;
      else *to++ = *from++;
    }
    if (from == end) transfer->format = wide, transfer->format_length = (size_t)(to - wide);
  }
  begin(transfer);
}
