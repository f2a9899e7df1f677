// The command line, the environment, the date and the shell. An optional argument that is left out is pw::absent.
#pragma once

#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "optional.h"
#include "strings.h"

namespace pw {
namespace detail {

inline int argument_count = 0;
inline char** argument_values = nullptr;

// The loader gives constructors the arguments of main, which therefore need not pass them on.
[[gnu::constructor]] inline void note_arguments(int count, char** values) {
    argument_count = count;
    argument_values = values;
}

template <class T> void set_if_present(T& variable, long long value) { variable = T(value); }
template <class T> void set_if_present(Optional<T> variable, long long value) {
    if (variable.present()) *variable = T(value);
}
inline void set_if_present(Absent, long long) {}

// `found` is null where there is no such text; the status is then `missing`.
template <class Length, class Status>
void deliver(const char* found, int missing, chars value, Length& length, Status& status) {
    text whole(found, found ? ptrdiff_t(strlen(found)) : 0);
    if (value.present()) value = whole;
    set_if_present(length, whole.size());
    set_if_present(status, !found ? missing : value.present() && value.size() < whole.size() ? -1 : 0);
}

}  // namespace detail

inline int command_argument_count() { return detail::argument_count - 1; }

template <class Length = Absent, class Status = Absent>
void get_command_argument(long long number, chars value = {}, Length&& length = {}, Status&& status = {}) {
    bool exists = number >= 0 && number < detail::argument_count;
    detail::deliver(exists ? detail::argument_values[number] : nullptr, 42, value, length, status);
}

template <class Length = Absent, class Status = Absent>
void get_command(chars command = {}, Length&& length = {}, Status&& status = {}) {
    string line = "";
    for (int i = 0; i < detail::argument_count; ++i) {
        const char* word = detail::argument_values[i];
        line = line + text(" ", i > 0) + text(word, ptrdiff_t(strlen(word)));
    }
    detail::deliver(line.c_str(), 0, command, length, status);
}

template <class Length = Absent, class Status = Absent>
void get_environment_variable(text name, chars value = {}, Length&& length = {}, Status&& status = {},
                              bool trim_name = true) {
    detail::deliver(::getenv(string(trim_name ? trim(name) : name).c_str()), 1, value, length, status);
}

template <class Values = Absent>
void date_and_time(chars date = {}, chars time = {}, chars zone = {}, Values&& values = {}) {
    timeval now;
    tm local;
    gettimeofday(&now, nullptr);
    localtime_r(&now.tv_sec, &local);
    int offset = int(local.tm_gmtoff / 60), milliseconds = int(now.tv_usec / 1000);
    char bytes[64];
    if (date.present()) date = text(bytes, ptrdiff_t(strftime(bytes, sizeof bytes, "%Y%m%d", &local)));
    if (zone.present()) zone = text(bytes, ptrdiff_t(strftime(bytes, sizeof bytes, "%z", &local)));
    int length =
        snprintf(bytes, sizeof bytes, "%02d%02d%02d.%03d", local.tm_hour, local.tm_min, local.tm_sec, milliseconds);
    if (time.present()) time = text(bytes, length);
    if constexpr (!std::is_same_v<std::decay_t<Values>, Absent>) {
        const int parts[] = {local.tm_year + 1900, local.tm_mon + 1, local.tm_mday, offset,
                             local.tm_hour,        local.tm_min,     local.tm_sec,  milliseconds};
        for (int i = 0; i < 8 && values.data(); ++i) values(values.lower(1) + i) = parts[i];
    }
}

template <class Values> void idate(Values&& values) {
    ::time_t now = ::time(nullptr);
    tm local;
    localtime_r(&now, &local);
    const int parts[] = {local.tm_mday, local.tm_mon + 1, local.tm_year + 1900};
    for (int i = 0; i < 3; ++i) values(values.lower(1) + i) = parts[i];
}

template <class Values> void itime(Values&& values) {
    ::time_t now = ::time(nullptr);
    tm local;
    localtime_r(&now, &local);
    const int parts[] = {local.tm_hour, local.tm_min, local.tm_sec};
    for (int i = 0; i < 3; ++i) values(values.lower(1) + i) = parts[i];
}

inline void fdate(chars date) {
    ::time_t now = ::time(nullptr);
    char bytes[32];
    date = text(ctime_r(&now, bytes), 24);
}

// GNU's SYSTEM, whose status is that of C's system().
template <class Status = Absent> void system(text command, Status&& status = {}) {
    fflush(nullptr);
    detail::set_if_present(status, ::system(string(command).c_str()));
}

template <class Exit = Absent, class Status = Absent>
void execute_command_line(text command, bool wait = true, Exit&& exitstat = {}, Status&& cmdstat = {},
                          chars cmdmsg = {}) {
    int result;
    system(wait ? string(command) : "(" + command + "\n) &", result);
    if (wait) detail::set_if_present(exitstat, WEXITSTATUS(result));
    bool invalid = WIFEXITED(result) && (WEXITSTATUS(result) == 126 || WEXITSTATUS(result) == 127);
    detail::set_if_present(cmdstat, invalid ? 3 : 0);
    if (invalid && std::is_same_v<std::decay_t<Status>, Absent>) fail("EXECUTE_COMMAND_LINE: Invalid command line");
    if (invalid && cmdmsg.present()) cmdmsg = "Invalid command line";
}

inline void sleep(unsigned seconds) { ::sleep(seconds); }
[[noreturn]] inline void exit_with(int status = 0) { ::exit(status); }
[[noreturn]] inline void abort_program() {
    fflush(nullptr);
    ::abort();
}

}  // namespace pw
