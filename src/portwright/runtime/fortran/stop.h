// STOP, ERROR STOP and PAUSE, with gfortran's text and exit status.
#pragma once

#include <fenv.h>
#include <stdio.h>

#include "strings.h"

namespace pw {
namespace detail {

inline void note_signalling_exceptions() {
    int raised = fetestexcept(FE_ALL_EXCEPT);
    bool denormal = false;
#if defined(__x86_64__) && !defined(__CUDACC__)
    unsigned short x87;
    __asm__ volatile("fnstsw %0" : "=am"(x87));
    denormal = (x87 | __builtin_ia32_stmxcsr()) & 2;
#endif
    if (!denormal && !(raised & (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW))) return;
    fprintf(stderr, "Note: The following floating-point exceptions are signalling:%s%s%s%s%s\n",
            raised & FE_INVALID ? " IEEE_INVALID_FLAG" : "", raised & FE_DIVBYZERO ? " IEEE_DIVIDE_BY_ZERO" : "",
            raised & FE_OVERFLOW ? " IEEE_OVERFLOW_FLAG" : "", raised & FE_UNDERFLOW ? " IEEE_UNDERFLOW_FLAG" : "",
            denormal ? " IEEE_DENORMAL" : "");
}

[[noreturn]] inline void halt(const char* word, text message, int status, bool quiet) {
    if (!quiet) {
        note_signalling_exceptions();
        if (word) fprintf(stderr, "%s %.*s\n", word, len(message), message.size() ? message.data() : "");
    }
    exit(status);
}

[[noreturn]] inline void halt(const char* word, int code, bool quiet) {
    char digits[16];
    halt(word, text(digits, snprintf(digits, sizeof digits, "%d", code)), code, quiet);
}

}  // namespace detail

struct NoCode {};
inline constexpr NoCode no_code{};

[[noreturn]] inline void stop(NoCode = {}, bool quiet = false) { detail::halt(nullptr, {}, 0, quiet); }
[[noreturn]] inline void error_stop(NoCode, bool quiet) { detail::halt("ERROR STOP", text(), 1, quiet); }
[[noreturn]] inline void stop(int code, bool quiet = false) { detail::halt("STOP", code, quiet); }
[[noreturn]] inline void stop(text message, bool quiet = false) { detail::halt("STOP", message, 0, quiet); }
[[noreturn]] inline void error_stop(int code, bool quiet = false) { detail::halt("ERROR STOP", code, quiet); }
[[noreturn]] inline void error_stop(text message = {}, bool quiet = false) {
    detail::halt("ERROR STOP", message, 1, quiet);
}

inline void pause(text message = {}) {
    fprintf(stderr, "PAUSE %.*s\n", len(message), message.size() ? message.data() : "");
    fputs("To resume execution, type go.  Other input will terminate the job.\n", stderr);
    char answer[4] = "";
    if (!fgets(answer, sizeof answer, stdin) || strcmp(answer, "go\n") != 0) stop();
    fputs("RESUMED\n", stderr);
}

inline void pause(int code) {
    char digits[16];
    pause(text(digits, snprintf(digits, sizeof digits, "%d", code)));
}

}  // namespace pw
