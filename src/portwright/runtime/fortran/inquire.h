// INQUIRE. Each specifier sets its variable at once:
//   pw::inquire_file("mesh.dat").exist(found).size(bytes);
#pragma once

#include "files.h"
#include "io_transfer.h"

namespace pw {
namespace io {

class Inquire : public Statement<Inquire, UnitStatement> {
public:
    explicit Inquire(int unit) : Statement(unit) { attend(); }
    explicit Inquire(text path) : Statement(-1), path_(trim(path)) {
        if (const Unit* unit = unit_of_file(path_)) {
            number_ = unit->number;
            attend();
        }
    }
    ~Inquire() { conclude(); }

    template <class T> Inquire& exist(T& v) {
        return set(v, path_.allocated() ? ::access(path_.c_str(), F_OK) == 0 : number_ >= 0 || open_);
    }
    template <class T> Inquire& opened(T& v) { return set(v, open_ != nullptr); }
    template <class T> Inquire& named(T& v) { return set(v, path_.allocated() || (open_ && !open_->scratch)); }
    template <class T> Inquire& pending(T& v) { return set(v, false); }
    template <class T> Inquire& number(T& v) { return set(v, open_ ? number_ : -1); }
    template <class T> Inquire& recl(T& v) {
        return set(v, !open_ ? -1 : is(Access::stream) ? -2 : open_->record_length);
    }
    template <class T> Inquire& nextrec(T& v) { return set(v, is(Access::direct) ? open_->next_record : 0); }
    template <class T> Inquire& pos(T& v) { return is(Access::stream) ? set(v, open_->offset() + 1) : *this; }
    template <class T> Inquire& size(T& v) {
        struct stat facts;
        return set(v, open_ ? open_->file_size() : stat(path_.c_str(), &facts) == 0 ? facts.st_size : -1);
    }

    Inquire& name(chars v) {
        if (open_ && !open_->scratch) v = text(open_->name);
        else if (path_.allocated()) v = path_;
        return *this;
    }
    Inquire& access(chars v) {
        return say(v, open_, is(Access::direct) ? "DIRECT" : is(Access::stream) ? "STREAM" : "SEQUENTIAL");
    }
    Inquire& sequential(chars v) { return confirm(v, is(Access::sequential)); }
    Inquire& direct(chars v) { return confirm(v, is(Access::direct)); }
    Inquire& stream(chars v) { return confirm(v, is(Access::stream)); }
    Inquire& form(chars v) { return say(v, open_, is_text() ? "FORMATTED" : "UNFORMATTED"); }
    Inquire& formatted(chars v) { return confirm(v, is_text()); }
    Inquire& unformatted(chars v) { return confirm(v, !is_text()); }
    Inquire& action(chars v) {
        return say(v, open_, !allows(Action::write) ? "READ" : !allows(Action::read) ? "WRITE" : "READWRITE");
    }
    Inquire& read(chars v) { return permit(v, allows(Action::read), R_OK); }
    Inquire& write(chars v) { return permit(v, allows(Action::write), W_OK); }
    Inquire& readwrite(chars v) { return permit(v, allows(Action::readwrite), R_OK | W_OK); }
    Inquire& blank(chars v) { return say(v, is_text(), modes().blanks_are_zeros() ? "ZERO" : "NULL"); }
    Inquire& pad(chars v) { return say(v, is_text(), modes().pads() ? "YES" : "NO"); }
    Inquire& decimal(chars v) { return say(v, is_text(), modes().point() == ',' ? "COMMA" : "POINT"); }
    Inquire& asynchronous(chars v) { return say(v, open_, "NO"); }
    Inquire& convert(chars v) {
        return open_ ? say(v, true, open_->swaps_bytes ? "BIG_ENDIAN" : "LITTLE_ENDIAN") : say(v, true, "UNKNOWN");
    }
    Inquire& encoding(chars v) { return say(v, !open_ || is_text(), open_ && open_->utf8 ? "UTF-8" : "UNKNOWN"); }
    Inquire& delim(chars v) {
        const char* words[] = {"NONE", "NONE", "APOSTROPHE", "QUOTE"};
        return say(v, is_text(), words[int(modes().delim)]);
    }
    Inquire& sign(chars v) {
        const char* words[] = {"PROCESSOR_DEFINED", "PLUS", "SUPPRESS", "PROCESSOR_DEFINED"};
        return say(v, open_, words[int(modes().sign)]);
    }
    Inquire& round(chars v) {
        const char* words[] = {"PROCESSOR_DEFINED", "UP", "DOWN", "ZERO", "NEAREST", "COMPATIBLE", "PROCESSOR_DEFINED"};
        return say(v, open_, words[int(modes().round)]);
    }
    Inquire& position(chars v) { return say(v, open_ && !is(Access::direct), open_ ? open_->position_word : ""); }

private:
    void attend() {
        acquire();
        if (unit_->file) open_ = unit_;
    }
    bool is(Access wanted) const { return open_ && open_->access == wanted; }
    bool is_text() const { return open_ && open_->formatted; }
    bool allows(Action wanted) const {
        return open_ && (open_->action == wanted || open_->action == Action::readwrite);
    }
    Modes modes() const { return open_ ? open_->modes : Modes{}; }

    template <class T> Inquire& set(T& variable, long long value) {
        Result(&variable).set(value);
        return *this;
    }
    PW_IO_ROUTINE Inquire& say(chars variable, bool defined, const char* word) {
        variable = c_text(defined ? word : "UNDEFINED");
        return *this;
    }
    Inquire& confirm(chars variable, bool yes) { return say(variable, true, !open_ ? "UNKNOWN" : yes ? "YES" : "NO"); }
    Inquire& permit(chars variable, bool yes, int mode) {
        if (!open_ && path_.allocated()) yes = ::access(path_.c_str(), mode) == 0;
        return say(variable, true, yes ? "YES" : "NO");
    }

    string path_;
    const Unit* open_ = nullptr;
};

class Measure : public Transfer {
public:
    explicit Measure(Result length) : Transfer(-1, true, false), length_(length) {}

protected:
    void transfer(const Item& item) { bytes_ += item.bytes * (item.type == Type::complex ? 2 : 1); }
    void finish() { length_.set(bytes_); }

private:
    Result length_;
    long long bytes_ = 0;
};

}  // namespace io

inline io::Inquire inquire(int unit) { return io::Inquire(unit); }
inline io::Inquire inquire_file(text path) { return io::Inquire(path); }
// INQUIRE with IOLENGTH, followed by an output list.
template <class T> io::Write<io::Measure> inquire_length(T& length) {
    return io::Write<io::Measure>(io::Result(&length));
}

}  // namespace pw
