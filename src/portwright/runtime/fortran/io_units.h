// The table of units, shared by every translation unit and thread, and a unit's place in its file.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io_status.h"

namespace pw::io {

// Each enumeration lists its specifier's words in order, after "not given".
enum class Access { unset, sequential, direct, stream, append };
enum class Action { unset, read, write, readwrite };
enum class Delim { unset, none, apostrophe, quote };
enum class Round { unset, up, down, zero, nearest, compatible, processor };
enum class Sign { unset, plus, suppress, processor };

// What OPEN sets, and a statement or a format may change for its own duration.
struct Modes {
    int blank = 0, decimal = 0, pad = 0;
    Delim delim = Delim::unset;
    Round round = Round::unset;
    Sign sign = Sign::unset;

    bool blanks_are_zeros() const { return blank == 2; }
    bool pads() const { return pad != 2; }
    char point() const { return decimal == 2 ? ',' : '.'; }
    char separator() const { return decimal == 2 ? ';' : ','; }

    void inherit(const Modes& from) {
        if (!blank) blank = from.blank;
        if (!decimal) decimal = from.decimal;
        if (!pad) pad = from.pad;
        if (delim == Delim::unset) delim = from.delim;
        if (round == Round::unset) round = from.round;
        if (sign == Sign::unset) sign = from.sign;
    }
};

// The specifiers that OPEN shares with READ and WRITE.
template <class Self, class Base> class ModeStatement : public Statement<Self, Base> {
public:
    using Statement<Self, Base>::Statement;
    Self& blank(text word) { return set(this->modes.blank, word, "null zero", "BLANK"); }
    Self& decimal(text word) { return set(this->modes.decimal, word, "point comma", "DECIMAL"); }
    Self& pad(text word) { return set(this->modes.pad, word, "yes no", "PAD"); }
    Self& delim(text word) { return set(this->modes.delim, word, "none apostrophe quote", "DELIM"); }
    Self& sign(text word) { return set(this->modes.sign, word, "plus suppress processor_defined", "SIGN"); }
    Self& round(text word) {
        return set(this->modes.round, word, "up down zero nearest compatible processor_defined", "ROUND");
    }

protected:
    template <class T> Self& set(T& option, text word, const char* words, const char* keyword) {
        option = T(this->choose(word, words, keyword, Base::statement_name));
        return this->self();
    }
};

constexpr long long default_record_length = 2147483647;

struct Connection {
    FILE* file = nullptr;
    int descriptor = -1;
    const char* position_word = "ASIS";
    Access access = Access::sequential;
    Action action = Action::readwrite;
    Modes modes;
    bool formatted = true, scratch = false, preconnected = false, regular = false, swaps_bytes = false, utf8 = false;
    long long record_length = default_record_length, next_record = 1;

    // Opened by ENDFILE, so that the first transfer decides whether it is formatted.
    bool formless = false;
    bool writing = false;
    // Nothing follows this place in the file, so a write need not cut the file short.
    bool at_tail = false;
    bool after_endfile = false;
    // Non-advancing output has left a record without its end.
    bool unfinished = false;
    // `line` holds the record being read, which took `line_bytes` of the file.
    bool line_loaded = false;
    ptrdiff_t line_bytes = 0, column = 0;
};

struct Unit : Connection {
    explicit Unit(int unit_number) : number(unit_number) {}

    int number;
    // Given out by NEWUNIT and not yet closed.
    bool reserved = false;
    Buffer name, line;
    pthread_mutex_t mutex;
    Unit* next = nullptr;

    PW_IO_ROUTINE void attach(FILE* stream, text file_name) {
        struct stat facts;
        file = stream;
        descriptor = fileno(stream);
        regular = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
        name.size = 0;
        name.add(file_name);
    }

    // Without an ACTION, takes the widest access that the file allows.
    PW_IO_ROUTINE bool open_path(Status& status, text path, int flags, Action wanted) {
        string copy = path;
        const Action tries[] = {Action::readwrite, Action::read, Action::write};
        for (Action tried : tries) {
            if (wanted != Action::unset && wanted != tried) continue;
            int mode = tried == Action::read ? O_RDONLY : tried == Action::write ? O_WRONLY : O_RDWR;
            bool only_looks = tried == Action::read && flags == O_CREAT && wanted == Action::unset;
            int opened = ::open(copy.c_str(), mode | O_CLOEXEC | (only_looks ? 0 : flags), 0666);
            struct stat facts;
            if (opened >= 0 && fstat(opened, &facts) == 0 && S_ISDIR(facts.st_mode)) {
                ::close(opened);
                errno = EISDIR;
                break;
            }
            if (opened >= 0) {
                action = tried;
                attach(fdopen(opened, mode == O_RDONLY ? "r" : mode == O_WRONLY ? "w" : "r+"), path);
                return true;
            }
            if (errno != EACCES && errno != EPERM && errno != EROFS && tried == Action::readwrite) break;
        }
        return status.fail(errno, "Cannot open file '%s': %s", copy.c_str(), strerror(errno));
    }

    PW_IO_ROUTINE string default_name() const {
        char bytes[32];
        return text(bytes, snprintf(bytes, sizeof bytes, "fort.%d", number));
    }

    // A unit that no OPEN has connected stands for the file fort.N.
    PW_IO_ROUTINE bool open_implicitly(Status& status, bool for_text) {
        if (formless) formatted = for_text;
        formless = false;
        if (file) return true;
        if (number < 0)
            return status.fail(bad_option,
                               "Unit number is negative and unit was not already opened with OPEN(NEWUNIT=...)");
        formatted = for_text;
        return open_path(status, default_name(), O_CREAT, Action::unset);
    }

    long long offset() const { return ftello(file) - (line_loaded ? line_bytes - column : 0); }

    PW_IO_ROUTINE long long file_size() const {
        struct stat facts;
        if (writing) fflush(file);
        return fstat(descriptor, &facts) == 0 ? facts.st_size : -1;
    }

    PW_IO_ROUTINE bool seek(long long place) {
        at_tail = after_endfile = line_loaded = false;
        column = 0;
        return fseeko(file, place, SEEK_SET) == 0;
    }

    // C asks for a seek between reading and writing.
    PW_IO_ROUTINE void turn(bool to_writing) {
        if (writing != to_writing && regular) seek(offset());
        writing = to_writing;
    }

    PW_IO_ROUTINE bool cut_here() {
        if (at_tail || !regular || preconnected) return true;
        at_tail = true;
        long long place = ftello(file);
        return file_size() <= place || ftruncate(descriptor, place) == 0;
    }

    PW_IO_ROUTINE void finish_record() {
        if (unfinished && !preconnected && access != Access::stream) fputc('\n', file);
        unfinished = false;
    }

    PW_IO_ROUTINE bool disconnect() {
        finish_record();
        bool closed = (preconnected ? fflush(file) : fclose(file)) == 0;
        static_cast<Connection&>(*this) = {};
        return closed;
    }
};

// Units are never freed, so a pointer to one stays good without the table's lock.
struct Table {
    static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static inline Unit* first = nullptr;
    Table() { pthread_mutex_lock(&mutex); }
    ~Table() { pthread_mutex_unlock(&mutex); }

    PW_IO_ROUTINE Unit& operator[](int number) {
        for (Unit* unit = first; unit; unit = unit->next)
            if (unit->number == number) return *unit;
        if (!first) atexit(finish_records);
        Unit* unit = new Unit(number);
        // Recursive, since a function in an output list may itself write.
        pthread_mutexattr_t kind;
        pthread_mutexattr_init(&kind);
        pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
        pthread_mutex_init(&unit->mutex, &kind);
        if (number == 0 || number == 5 || number == 6) {
            unit->attach(number == 0   ? stderr
                         : number == 5 ? stdin
                                       : stdout,
                         c_text(number == 0   ? "stderr"
                                : number == 5 ? "stdin"
                                              : "stdout"));
            unit->preconnected = true;
            unit->writing = number != 5;
            unit->action = number == 5 ? Action::read : Action::write;
        }
        unit->next = first;
        return *(first = unit);
    }

    static void finish_records() {
        for (Unit* unit = first; unit; unit = unit->next)
            if (unit->file) unit->finish_record();
    }
};

// Holds a unit's lock for the length of a statement.
class UnitStatement : public Status {
public:
    explicit UnitStatement(int number) : number_(number) {}

protected:
    PW_IO_ROUTINE void acquire() {
        unit_ = &Table()[number_];
        pthread_mutex_lock(&unit_->mutex);
        locked_ = true;
    }
    PW_IO_ROUTINE void conclude() {
        if (locked_) pthread_mutex_unlock(&unit_->mutex);
        report();
    }

    int number_;
    Unit* unit_ = nullptr;

private:
    bool locked_ = false;
};

}  // namespace pw::io
