// A format specification: its edit descriptors, and the order in which repeats and reversion visit them.
#pragma once

#include "io_transfer.h"

namespace pw::io {

// The data edit descriptors come first.
enum class Op {
    I,
    B,
    O,
    Z,
    F,
    E,
    D,
    EN,
    ES,
    G,
    L,
    A,
    literal,
    X,
    T,
    TL,
    slash,
    colon,
    dollar,
    P,
    sign,
    blank,
    decimal,
    round,
    open,
    close
};

// A number that the format leaves out is -1. A literal lies at `d` and is `w` bytes long, between quotes `e`.
struct Edit {
    Op op;
    int repeat = 1, w = -1, d = -1, e = -1;
    bool takes_item() const { return op <= Op::A; }
};

class Format {
public:
    static constexpr int unlimited = 0x7fffffff;

    // A format held in an array is its elements, joined.
    template <class T> explicit Format(const T& specification) {
        if constexpr (is_array<T>) {
            for (Index i = 0; i < specification.count(); ++i) add_text(item_of(nth(specification, i)));
        } else {
            add_text(item_of(specification));
        }
    }

    int scale = 0;

    text literal(const Edit& edit) const { return {source_.data + edit.d, edit.w}; }

    bool may_count_blanks() const { return scan(source_, "/") || index(source_, "BZ") || index(source_, "bz"); }

    // The next descriptor that moves in the record or takes an item. Reversion comes as a slash.
    // Null when the format has nothing more to do for a list that has ended.
    PW_IO_ROUTINE const Edit* next(Status& status, Modes& modes, bool has_item) {
        static constexpr Edit new_record{Op::slash};
        if (!edits_.size && !parse(status)) return nullptr;
        for (;;) {
            const Edit& edit = edits()[at_];
            if (edit.takes_item() || edit.op == Op::slash) {
                if (edit.takes_item() && !has_item) return nullptr;
                took_item_ |= edit.takes_item();
                if (++repeats_done_ == edit.repeat) {
                    repeats_done_ = 0;
                    ++at_;
                }
                return &edit;
            }
            ++at_;
            switch (edit.op) {
                case Op::open: groups_[depth_++] = {at_, edit.repeat}; break;
                case Op::close:
                    if (depth_ > 1 && groups_[depth_ - 1].left != unlimited) {
                        --groups_[depth_ - 1].left > 0 ? at_ = groups_[depth_ - 1].start : --depth_;
                        break;
                    }
                    if (depth_ == 1 && !has_item) {
                        --at_;
                        return nullptr;
                    }
                    if (!took_item_ && has_item)
                        status.fail(bad_format, "Insufficient data descriptors in format after reversion");
                    if (!took_item_) return nullptr;
                    took_item_ = false;
                    at_ = depth_ > 1 ? groups_[depth_ - 1].start : reversion_;
                    if (depth_ == 1) return &new_record;
                    break;
                case Op::colon:
                    if (!has_item) return nullptr;
                    break;
                case Op::P: scale = edit.w; break;
                case Op::sign: modes.sign = Sign(edit.w); break;
                case Op::blank: modes.blank = edit.w; break;
                case Op::decimal: modes.decimal = edit.w; break;
                case Op::round: modes.round = Round(edit.w); break;
                default: return &edit;
            }
        }
    }

    PW_IO_ROUTINE static bool suits(Status& status, const Edit& edit, const Item& item, int place) {
        Type wanted = item.type;
        if (edit.op == Op::I) wanted = Type::integer;
        if (edit.op == Op::L) wanted = Type::logical;
        if (edit.op >= Op::F && edit.op <= Op::ES) wanted = Type::real;
        return wanted == item.type || status.fail(bad_format, "Expected %s for item %d in formatted transfer, got %s",
                                                  Item{wanted, 0, 0, nullptr}.type_name(), place, item.type_name());
    }

private:
    static constexpr int deepest = 64;

    void add_text(const Item& item) { source_.add(text(item.data, item.bytes)); }
    const Edit* edits() const { return reinterpret_cast<const Edit*>(edits_.data); }

    // Blanks mean nothing outside literals.
    PW_IO_ROUTINE char peek() {
        while (cursor_ < source_.size && (source_.data[cursor_] == ' ' || source_.data[cursor_] == '\t')) ++cursor_;
        return cursor_ < source_.size ? upper(source_.data[cursor_]) : '\0';
    }
    PW_IO_ROUTINE bool accept(char wanted) { return peek() == wanted && ++cursor_; }
    // The place of the next character in `letters`, from 1, or 0.
    PW_IO_ROUTINE int accept_one_of(const char* letters) {
        for (int place = 0; letters[place]; ++place)
            if (accept(letters[place])) return place + 1;
        return 0;
    }
    PW_IO_ROUTINE int number() {
        int value = -1;
        for (; is_digit(peek()); ++cursor_)
            value = value > 99999999 ? value : (value < 0 ? 0 : value * 10) + (peek() - '0');
        return value;
    }

    bool parse(Status& status) {
        const char* problem = peek() == '(' ? nullptr : "Missing initial left parenthesis in format";
        for (int depth = 0, count = 0; !problem; ++count) {
            while (accept(',')) {}
            Edit edit{Op::open};
            if ((problem = parse_edit(edit))) break;
            edits_.add(text(reinterpret_cast<const char*>(&edit), sizeof edit));
            if (edit.op == Op::open && ++depth == 2) reversion_ = count;
            if (edit.op == Op::close && --depth == 0) return true;
            if (depth == deepest) problem = "Parentheses nested too deeply in format";
        }
        return status.fail(bad_format, "%s\n%.*s", problem, len_trim(source_), source_.c_str());
    }

    const char* parse_edit(Edit& edit) {
        int sign = accept_one_of("+-");
        int count = accept('*') ? unlimited : number();
        char letter = peek();
        if (!letter) return "Unexpected end of format string";
        ++cursor_;
        if (letter == 'P' && count >= 0) {
            edit = {Op::P, 1, sign == 2 ? -count : count};
            return nullptr;
        }
        if (sign || letter == 'P') return "Expected P edit descriptor in format";
        if (count == 0) return "Zero is not a valid repeat count in format";
        edit.repeat = count < 0 ? 1 : count;
        int variant;
        switch (letter) {
            case '(': edit.op = Op::open; return nullptr;
            case ')': edit.op = Op::close; return nullptr;
            case '/': edit.op = Op::slash; return nullptr;
            case ':': edit.op = Op::colon; return nullptr;
            case '$': edit.op = Op::dollar; return nullptr;
            case 'X': edit = {Op::X, 1, edit.repeat}; return nullptr;
            case '\'':
            case '"': return parse_quoted(edit, letter);
            case 'H':
                edit = {Op::literal, 1, count, cursor_};
                cursor_ += count;
                return count < 0 || cursor_ > source_.size ? "Unexpected end of format string" : nullptr;
            case 'T':
                variant = accept_one_of("LR");
                edit = {variant == 1 ? Op::TL : variant == 2 ? Op::X : Op::T, 1, number()};
                return edit.w > 0 ? nullptr : "Positive width required with T descriptor";
            case 'S':
                variant = accept_one_of("PS");
                edit = {Op::sign, 1, variant ? variant : int(Sign::processor)};
                return nullptr;
            case 'R':
                edit = {Op::round, 1, accept_one_of("UDZNCP")};
                return edit.w ? nullptr : "Unexpected element 'R' in format";
            case 'B':
                if ((variant = accept_one_of("NZ"))) {
                    edit = {Op::blank, 1, variant};
                    return nullptr;
                }
                return parse_data(edit, Op::B);
            case 'D':
                if ((variant = accept_one_of("PC"))) {
                    edit = {Op::decimal, 1, variant};
                    return nullptr;
                }
                return parse_data(edit, Op::D);
            case 'E':
                variant = accept_one_of("NS");
                return parse_data(edit, variant == 1 ? Op::EN : variant == 2 ? Op::ES : Op::E);
            case 'I': return parse_data(edit, Op::I);
            case 'O': return parse_data(edit, Op::O);
            case 'Z': return parse_data(edit, Op::Z);
            case 'F': return parse_data(edit, Op::F);
            case 'G': return parse_data(edit, Op::G);
            case 'L': return parse_data(edit, Op::L);
            case 'A': return parse_data(edit, Op::A);
            default: return "Unexpected element in format";
        }
    }

    const char* parse_quoted(Edit& edit, char quote) {
        edit = {Op::literal, 1, 0, cursor_, quote};
        for (; cursor_ < source_.size; ++cursor_) {
            if (source_.data[cursor_] != quote) continue;
            edit.w = cursor_++ - edit.d;
            if (cursor_ == source_.size || source_.data[cursor_] != quote) return nullptr;
        }
        return "Unterminated character constant in format";
    }

    PW_IO_ROUTINE const char* parse_data(Edit& edit, Op op) {
        edit.op = op;
        edit.w = number();
        if (op == Op::A) return edit.w == 0 ? "Positive width required in format" : nullptr;
        if (op == Op::L) return nullptr;
        if (edit.w < 0) return "Nonnegative width required in format";
        if (!accept('.')) return op < Op::F || (op == Op::G && edit.w == 0) ? nullptr : "Period required in format";
        if ((edit.d = number()) < 0) return "Nonnegative width required in format";
        if (op > Op::F && accept('E') && (edit.e = number()) < 0) return "Positive exponent width required in format";
        return nullptr;
    }

    Buffer source_, edits_;
    int cursor_ = 0, at_ = 0, reversion_ = 1, repeats_done_ = 0, depth_ = 0;
    bool took_item_ = false;
    struct Group {
        int start, left;
    } groups_[deepest];
};

}  // namespace pw::io
