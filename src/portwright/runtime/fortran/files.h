// OPEN, CLOSE and the statements that move in a file:
//   pw::open(10).file("mesh.dat").status("old").iostat(status);      pw::rewind(10);
#pragma once

#include "io_units.h"

namespace pw {
namespace io {

// The open unit that is connected to the file at `path`, if any.
PW_IO_ROUTINE Unit* unit_of_file(const string& path) {
    struct stat wanted, seen;
    if (stat(path.c_str(), &wanted) != 0) return nullptr;
    Table locked;
    for (Unit* unit = Table::first; unit; unit = unit->next)
        if (unit->descriptor >= 0 && fstat(unit->descriptor, &seen) == 0 && seen.st_dev == wanted.st_dev &&
            seen.st_ino == wanted.st_ino)
            return unit;
    return nullptr;
}

struct Connecting : UnitStatement {
    using UnitStatement::UnitStatement;
    static constexpr const char* statement_name = "OPEN";
    Modes modes;
};

class Open : public ModeStatement<Open, Connecting> {
public:
    explicit Open(int unit, Result new_unit = {}, bool is_new = false)
        : ModeStatement(unit), new_unit_(new_unit), is_new_(is_new) {}
    PW_IO_ROUTINE ~Open() {
        if (ok() && is_new_) reserve_number();
        if (ok()) {
            acquire();
            connect();
        }
        if (ok()) new_unit_.set(number_);
        else if (unit_ && is_new_) unit_->reserved = false;
        conclude();
    }

    // Copied, since a temporary among the specifiers dies before the statement does.
    Open& file(text path) {
        path_ = trim(path);
        return *this;
    }
    Open& status(text word) { return set(status_, word, "old new scratch replace unknown", "STATUS"); }
    Open& access(text word) { return set(access_, word, "sequential direct stream append", "ACCESS"); }
    Open& form(text word) { return set(form_, word, "formatted unformatted", "FORM"); }
    Open& action(text word) { return set(action_, word, "read write readwrite", "ACTION"); }
    Open& position(text word) { return set(position_, word, "asis rewind append", "POSITION"); }
    Open& encoding(text word) { return set(encoding_, word, "default utf-8", "ENCODING"); }
    Open& convert(text word) { return set(convert_, word, "native little_endian swap big_endian", "CONVERT"); }
    Open& recl(long long length) {
        has_length_ = true;
        length_ = length;
        return *this;
    }

private:
    enum class Presence { unset, old, fresh, scratch, replace, unknown };
    enum class Position { unset, asis, rewind, append };

    void reserve_number() {
        Table table;
        for (number_ = -10; table[number_].reserved;) --number_;
        table[number_].reserved = true;
    }

    bool connect() {
        Unit& unit = *unit_;
        if (number_ < 0 && !is_new_ && !unit.file) return fail(bad_option, "Bad unit number in OPEN statement");
        if (access_ == Access::append) {
            access_ = Access::sequential;
            position_ = Position::append;
        }
        bool same_file = path_.allocated() ? unit_of_file(path_) == &unit : status_ != Presence::scratch;
        if (unit.file && same_file) return change_modes();
        if (unit.file) unit.disconnect();
        if (access_ == Access::unset) access_ = Access::sequential;
        if (access_ == Access::direct && !has_length_)
            return fail(missing_option, "Missing RECL parameter in OPEN statement");
        if (has_length_ && length_ <= 0) return fail(bad_option, "RECL parameter is non-positive in OPEN statement");
        if (!(status_ == Presence::scratch ? open_scratch() : open_named())) return false;
        unit.access = access_;
        unit.formatted = form_ ? form_ == 1 : access_ == Access::sequential;
        unit.modes = modes;
        unit.swaps_bytes = convert_ > 2;
        unit.utf8 = encoding_ == 2;
        if (has_length_) unit.record_length = length_;
        return move();
    }

    bool open_scratch() {
        if (path_.allocated()) return fail(option_conflict, "FILE parameter must not be present in OPEN statement");
        FILE* stream = tmpfile();
        if (!stream) return fail_from_system();
        unit_->attach(stream, "");
        return unit_->scratch = true;
    }

    bool open_named() {
        if (!path_.allocated()) path_ = unit_->default_name();
        int flags = status_ == Presence::old       ? 0
                    : status_ == Presence::fresh   ? O_CREAT | O_EXCL
                    : status_ == Presence::replace ? O_CREAT | O_TRUNC
                    : action_ == Action::read      ? 0
                                                   : O_CREAT;
        return unit_->open_path(*this, path_, flags, action_);
    }

    bool change_modes() {
        Unit& unit = *unit_;
        const char* changed = access_ != Access::unset && access_ != unit.access   ? "ACCESS"
                              : form_ && (form_ == 1) != unit.formatted            ? "FORM"
                              : has_length_ && length_ != unit.record_length       ? "RECL"
                              : action_ != Action::unset && action_ != unit.action ? "ACTION"
                                                                                   : nullptr;
        if (changed) return fail(bad_option, "Cannot change %s parameter in OPEN statement", changed);
        if (status_ == Presence::fresh || status_ == Presence::replace)
            return fail(bad_option, "OPEN statement must have a STATUS of OLD or UNKNOWN");
        modes.inherit(unit.modes);
        unit.modes = modes;
        return move();
    }

    bool move() {
        if (position_ > Position::asis && unit_->regular)
            unit_->seek(position_ == Position::rewind ? 0 : unit_->file_size());
        if (position_ != Position::unset)
            unit_->position_word = position_ == Position::rewind   ? "REWIND"
                                   : position_ == Position::append ? "APPEND"
                                                                   : "ASIS";
        return true;
    }

    Result new_unit_;
    bool is_new_, has_length_ = false;
    string path_;
    Presence status_ = Presence::unset;
    Access access_ = Access::unset;
    Action action_ = Action::unset;
    Position position_ = Position::unset;
    int form_ = 0, encoding_ = 0, convert_ = 0;
    long long length_ = 0;
};

class Close : public Statement<Close, UnitStatement> {
public:
    using Statement::Statement;
    PW_IO_ROUTINE ~Close() {
        if (ok()) acquire();
        if (ok() && unit_->file) {
            bool removes = deletes_ && !unit_->scratch && !unit_->preconnected;
            if (!unit_->disconnect() || (removes && unlink(unit_->name.c_str()) != 0)) fail_from_system();
            unit_->reserved = false;
        }
        conclude();
    }
    Close& status(text word) {
        deletes_ = choose(word, "keep delete", "STATUS", "CLOSE") == 2;
        return *this;
    }

private:
    bool deletes_ = false;
};

class Motion : public Statement<Motion, UnitStatement> {
public:
    Motion(int unit, bool (Motion::*action)()) : Statement(unit), action_(action) {}
    PW_IO_ROUTINE ~Motion() {
        acquire();
        (this->*action_)();
        conclude();
    }

    bool rewind() {
        if (!unit_->file) return true;
        if (unit_->access == Access::direct) return fail(bad_option, "Cannot REWIND a file opened for DIRECT access");
        unit_->finish_record();
        unit_->position_word = "REWIND";
        return unit_->seek(0) || fail_from_system();
    }

    bool backspace() {
        Unit& unit = *unit_;
        if (!unit.file) return fail(bad_unit, "Unattached unit");
        if (unit.access == Access::direct)
            return fail(option_conflict, "Cannot BACKSPACE a file opened for DIRECT access");
        if (unit.access == Access::stream && !unit.formatted)
            return fail(option_conflict, "Cannot BACKSPACE an unformatted stream file");
        unit.finish_record();
        long long place = ftello(unit.file);
        if (place < 0 || (unit.writing && fflush(unit.file) != 0)) return fail_from_system();
        if (!unit.after_endfile) place = unit.formatted ? start_of_line(place) : start_of_record(place);
        return unit.seek(place) || fail_from_system();
    }

    bool endfile() {
        Unit& unit = *unit_;
        if (!unit.file && !(unit.formless = unit.open_implicitly(*this, true))) return false;
        if (unit.access == Access::direct)
            return fail(option_conflict, "Cannot perform ENDFILE on a file opened for DIRECT access");
        if (unit.after_endfile && unit.access == Access::sequential)
            return fail(option_conflict, "Cannot perform ENDFILE on a file already positioned after the EOF marker");
        unit.finish_record();
        unit.line_loaded = false;
        unit.turn(true);
        unit.after_endfile = true;
        return unit.cut_here() || fail_from_system();
    }

    bool flush() {
        if (!unit_->file) return fail(bad_option, "Specified UNIT in FLUSH is not connected");
        return !unit_->writing || fflush(unit_->file) == 0 || fail_from_system();
    }

private:
    long long start_of_line(long long place) const {
        char bytes[256];
        for (long long end = place - 1; end > 0;) {
            long long count = end < 256 ? end : 256;
            if (pread(unit_->descriptor, bytes, size_t(count), end - count) != count) break;
            for (; count > 0; --count, --end)
                if (bytes[count - 1] == '\n') return end;
        }
        return 0;
    }

    long long start_of_record(long long place) const {
        for (int marker = -1; marker < 0 && place >= 8 && pread(unit_->descriptor, &marker, 4, place - 4) == 4;) {
            if (unit_->swaps_bytes) marker = int(__builtin_bswap32(unsigned(marker)));
            place -= 8 + llabs(marker);
        }
        return place;
    }

    bool (Motion::*action_)();
};

}  // namespace io

inline io::Open open(int unit) { return io::Open(unit); }
// OPEN with NEWUNIT.
template <class T> io::Open open_new(T& unit) { return io::Open(-1, io::Result(&unit), true); }
inline io::Close close(int unit) { return io::Close(unit); }
inline io::Motion rewind(int unit) { return {unit, &io::Motion::rewind}; }
inline io::Motion backspace(int unit) { return {unit, &io::Motion::backspace}; }
inline io::Motion endfile(int unit) { return {unit, &io::Motion::endfile}; }
inline io::Motion flush(int unit) { return {unit, &io::Motion::flush}; }
inline void flush() { fflush(nullptr); }

}  // namespace pw
