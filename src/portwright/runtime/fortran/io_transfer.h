// What every READ and WRITE shares: its items, its specifiers, and the checks before the first item.
#pragma once

#include <float.h>

#include "io_units.h"
#include "strided.h"

#if defined(__SIZEOF_FLOAT128__) && LDBL_MANT_DIG != 113 && !defined(__CUDACC__)
#define PW_IO_FLOAT128 1
#endif

namespace pw {

// The format *, which asks for list-directed transfer.
struct ListDirected {};
inline constexpr ListDirected list{};

namespace io {

enum class Type { integer, logical, real, complex, character };

// One scalar of an I/O list. `bytes` is the size of a number, of each half of a complex one, or a string's length.
struct Item {
    Type type;
    int kind;
    ptrdiff_t bytes;
    char* data;

    Item part(int which) const { return {Type::real, kind, bytes, data + which * bytes}; }
    const char* type_name() const {
        const char* names[] = {"INTEGER", "LOGICAL", "REAL", "COMPLEX", "CHARACTER"};
        return names[int(type)];
    }
};

struct Member;

template <class T> constexpr int real_kind = std::is_same_v<T, long double> && LDBL_MANT_DIG == 64 ? 10 : sizeof(T);

template <class T, class = void> constexpr bool is_complex = false;
template <class T> constexpr bool is_complex<T, std::void_t<decltype(std::declval<T>().imag())>> = true;
template <class T, class = void> constexpr bool is_array = false;
template <class T> constexpr bool is_array<T, std::void_t<decltype(T::contiguous)>> = true;

template <class T> Item item_of(const T& value) {
    char* data = const_cast<char*>(reinterpret_cast<const char*>(&value));
    if constexpr (std::is_convertible_v<const T&, text>) {
        return {Type::character, 1, text(value).size(), const_cast<char*>(text(value).data())};
    } else if constexpr (is_complex<T>) {
        return {Type::complex, real_kind<std::decay_t<decltype(value.imag())>>, sizeof(T) / 2, data};
    } else if constexpr (std::is_same_v<T, bool>) {
        return {Type::logical, 4, sizeof(T), data};
    } else if constexpr (std::is_class_v<T>) {
        static_assert(std::is_convertible_v<T, bool>, "list the components of a derived type one by one");
        return {Type::logical, sizeof(T), sizeof(T), data};
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T> || std::is_same_v<T, Widest>) {
        return {Type::integer, sizeof(T), sizeof(T), data};
    } else {
        return {Type::real, real_kind<T>, sizeof(T), data};
    }
}

// A unit number, or the records of an internal file.
struct Target {
    int number = -1;
    bool internal = false;
    char* start = nullptr;
    ptrdiff_t length = 0, records = 0, stride = 0;

    template <class T> Target(const T& unit) {
        if constexpr (std::is_integral_v<T>) {
            number = int(unit);
        } else if constexpr (is_array<T>) {
            internal = true;
            for (Index i = 0; i < unit.count(); ++i) add(nth(unit, i));
        } else {
            internal = true;
            add(unit);
        }
    }

private:
    void add(text record) {
        if (records == 0) {
            start = const_cast<char*>(record.data());
            length = record.size();
        }
        if (records++ == 1) stride = record.data() - start;
    }
};

class Transfer : public UnitStatement {
public:
    Transfer(const Target& target, bool writes, bool formatted)
        : UnitStatement(target.number), target_(target), writes_(writes), formatted_(formatted) {}

    static constexpr const char* statement_name = "data transfer";
    static constexpr bool takes_blocks = false;
    Modes modes;

protected:
    // The statement starts with its first item, once every specifier is known.
    bool ready() { return started_ ? ok() : start(); }

    PW_IO_ROUTINE bool hit_end() {
        if (!target_.internal && unit_->access == Access::sequential) unit_->after_endfile = true;
        return fail_at_end();
    }

    PW_IO_ROUTINE void conclude_transfer() {
        size_.set(characters_read_);
        // Terminals and pipes show each statement's text at once.
        if (positioned_ && writes_ && unit_->file && (!unit_->regular || unit_->number == 0)) fflush(unit_->file);
        conclude();
    }

    Target target_;
    bool writes_, formatted_, started_ = false, positioned_ = false, has_record_ = false, has_position_ = false;
    int advance_ = 1, items_ = 0;
    long long record_ = 0, position_ = 0, characters_read_ = 0;
    Result size_;
    Unit internal_{-1};

private:
    PW_IO_ROUTINE bool start() {
        started_ = true;
        if (!ok()) return false;
        if (target_.internal) {
            unit_ = &internal_;
            unit_->record_length = target_.length;
            return positioned_ = true;
        }
        acquire();
        if (!unit_->open_implicitly(*this, formatted_) || !suits_connection()) return false;
        modes.inherit(unit_->modes);
        return positioned_ = position();
    }

    bool suits_connection() {
        const Unit& unit = *unit_;
        if (!writes_ && unit.action == Action::write) return fail(bad_action, "Read not permitted on write-only unit");
        if (writes_ && unit.action == Action::read) return fail(bad_action, "Cannot write to file opened for READ");
        if (formatted_ && !unit.formatted) return fail(option_conflict, "Format present for UNFORMATTED data transfer");
        if (!formatted_ && unit.formatted) return fail(option_conflict, "Missing format for FORMATTED data transfer");
        if (unit.access == Access::direct && !has_record_)
            return fail(missing_option, "Direct access data transfer requires record number");
        if (unit.access != Access::direct && has_record_)
            return fail(option_conflict, "Record number not allowed for %s access data transfer",
                        unit.access == Access::stream ? "stream" : "sequential");
        if (has_record_ && record_ <= 0) return fail(bad_option, "Record number must be positive");
        if (has_position_ && unit.access != Access::stream)
            return fail(bad_option, "POS=specifier not allowed, Try OPEN with ACCESS='stream'");
        if (has_position_ && position_ <= 0) return fail(bad_option, "POS=specifier must be positive");
        // Old programs append after meeting the end, which gfortran allows with -std=legacy.
        if (!writes_ && unit.after_endfile && unit.access == Access::sequential)
            return fail(option_conflict,
                        "Sequential READ or WRITE not allowed after EOF marker, possibly use REWIND or BACKSPACE");
        return true;
    }

    bool position() {
        Unit& unit = *unit_;
        if (!writes_ && unit.unfinished && unit.access == Access::sequential)
            return fail(bad_option, "Cannot READ after a nonadvancing WRITE");
        unit.turn(writes_);
        unit.after_endfile = false;
        if (has_record_) {
            long long place = (record_ - 1) * unit.record_length;
            if (!writes_ && place >= unit.file_size()) return fail(bad_option, "Non-existing record number");
            unit.next_record = record_;
            return unit.seek(place) || fail_from_system();
        }
        if (has_position_) return unit.seek(position_ - 1) || fail_from_system();
        return !writes_ || unit.access != Access::sequential || unit.cut_here() || fail_from_system();
    }
};

template <class Self, class Base> class TransferStatement : public ModeStatement<Self, Base> {
public:
    using ModeStatement<Self, Base>::ModeStatement;
    Self& rec(long long number) {
        this->has_record_ = true;
        this->record_ = number;
        return this->self();
    }
    Self& pos(long long place) {
        this->has_position_ = true;
        this->position_ = place;
        return this->self();
    }
    Self& advance(text word) { return this->set(this->advance_, word, "yes no", "ADVANCE"); }
    Self& end(bool& at_end) {
        this->end_ = &at_end;
        return this->self();
    }
    Self& eor(bool& at_end) {
        this->eor_ = &at_end;
        return this->self();
    }
    template <class T> Self& size(T& count) {
        this->size_ = Result(&count);
        return this->self();
    }
    // False once the statement has failed, which ends an implied DO.
    explicit operator bool() const { return this->ok(); }

protected:
    template <class T> Self& transfer_all(const T& value) {
        if constexpr (is_array<T>) {
            if constexpr (Base::takes_blocks && T::contiguous) {
                if (value.count() && this->transfer_block(item_of(nth(value, 0)), value.count())) return this->self();
            }
            for (Index i = 0, count = value.count(); i < count && this->ok(); ++i)
                this->transfer(item_of(nth(value, i)));
        } else if constexpr (std::is_same_v<T, Member>) {
            this->transfer(value);
        } else {
            this->transfer(item_of(value));
        }
        return this->self();
    }
};

// `Method` is a way to transfer: it has `transfer(Item)` and `finish()`.
template <class Method> class Write : public TransferStatement<Write<Method>, Method> {
public:
    using TransferStatement<Write, Method>::TransferStatement;
    ~Write() { this->finish(); }
    template <class T> Write& operator<<(const T& value) { return this->transfer_all(value); }
};

template <class Method> class Read : public TransferStatement<Read<Method>, Method> {
public:
    using TransferStatement<Read, Method>::TransferStatement;
    ~Read() { this->finish(); }
    template <class T> Read& operator>>(T&& variable) { return this->transfer_all(variable); }
};

}  // namespace io
}  // namespace pw
