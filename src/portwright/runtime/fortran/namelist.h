// Namelist input and output:
//   pw::write_namelist(6, "grid") << pw::named("nx", nx) << pw::named("spacing", spacing);
// A derived type is listed component by component, under names such as "cells(2)%volume".
#pragma once

#include "io_list_input.h"
#include "write.h"

namespace pw {
namespace io {

// A scalar or an array of one intrinsic type. `first` is its first element.
struct Member {
    text name;
    Item first;
    int rank = 0;
    Index lower[7] = {}, extent[7] = {}, stride[7] = {};

    Index count() const {
        Index total = 1;
        for (int d = 0; d < rank; ++d) total *= extent[d];
        return total;
    }
    Item operator[](Index position) const {
        Item item = first;
        for (int d = 0; d < rank; position /= extent[d++]) item.data += position % extent[d] * stride[d];
        return item;
    }
};

class NamelistOutput : public ListOutput {
public:
    NamelistOutput(const Target& target, text group) : ListOutput(target), group_(group) {}

protected:
    PW_IO_ROUTINE void transfer(const Member& member) {
        if (!begin()) return;
        field_.add(' ');
        add_name(member.name);
        field_.add('=');
        values_in_line_ = 1;
        for (Index at = 0, count = member.count(), run; at < count; at += run) {
            Item item = member[at];
            size_t bytes = size_t(item.bytes) * (item.type == Type::complex ? 2 : 1);
            for (run = 1; at + run < count && memcmp(item.data, member[at + run].data, bytes) == 0;) ++run;
            add_run(item, run);
            if (++values_in_line_ > 5) {
                values_in_line_ = 0;
                end_line();
                field_.add(' ');
            }
        }
        end_line();
    }

    PW_IO_ROUTINE void finish() {
        if (begin()) put(" /");
        finish_output();
    }

private:
    bool begin() {
        if (started_ || !ready()) return ok();
        field_.add('&');
        add_name(group_);
        end_line();
        return ok();
    }

    void add_name(text name) {
        for (Index i = 0; i < name.size(); ++i) field_.add(upper(name.data()[i]));
    }

    // An internal file of one record has nowhere to break a line.
    PW_IO_ROUTINE void end_line() {
        put_field();
        if (!ok()) return;
        target_.internal&& target_.records == 1 ? put(" ") : end_record();
    }

    // A value that stands for `run` equal ones is left-justified after its count.
    void add_run(const Item& item, Index run) {
        char count[32];
        if (run > 1) field_.add(text(count, snprintf(count, sizeof count, " %td*", run)));
        ptrdiff_t start = field_.size;
        char quote = modes.delim == Delim::none ? '\0' : modes.delim == Delim::apostrophe ? '\'' : '"';
        add_value(item, quote);
        if (item.type == Type::integer || item.type == Type::complex || (run > 1 && item.type != Type::character)) {
            chars value(field_.data + start, field_.size - start);
            value = adjustl(value);
        }
        if (item.type == Type::complex) field_.size = start + len_trim(text(field_).from(start + 1));
        field_.add(item.type == Type::character && !quote ? ' ' : modes.separator());
    }

    string group_;
    int values_in_line_ = 0;
};

class NamelistInput : public ListInput {
public:
    NamelistInput(const Target& target, text group) : ListInput(target), group_(group) { in_namelist_ = true; }

protected:
    // Members only gather here, as the file may name them in any order.
    PW_IO_ROUTINE void transfer(Member member) {
        names_.add(member.name);
        members_.add(text(reinterpret_cast<const char*>(&member), sizeof member));
    }

    PW_IO_ROUTINE void finish() {
        for (Index i = 0, at = 0; i < member_count(); at += members()[i++].name.size())
            members()[i].name = text(names_.data + at, members()[i].name.size());
        if (ready() && find_group())
            while (ok() && !at_end_of_group()) read_assignment();
        if (positioned_) leave_record();
        conclude_transfer();
    }

private:
    Member* members() const { return reinterpret_cast<Member*>(members_.data); }
    Index member_count() const { return members_.size / Index(sizeof(Member)); }
    static bool is_letter(int c) { return upper(char(c)) >= 'A' && upper(char(c)) <= 'Z'; }
    static bool is_in_name(int c) { return is_letter(c) || is_digit(c) || c == '_'; }

    bool find_group() {
        for (int c; (c = skip_blanks()) != EOF;) {
            step();
            if (c != '&' && c != '$') continue;
            Buffer word;
            for (; is_in_name(peek()); step()) word.add(char(peek()));
            if (same_word(word, group_)) return true;
        }
        return hit_end();
    }

    bool at_end_of_group() {
        int c = skip_blanks();
        for (; is_separator(c) || c == ','; c = skip_blanks()) step();
        if (c == EOF) hit_end();
        return c == EOF || c == '/' || c == '&' || c == '$';
    }

    // Whether what follows is the next name and its `=`, which for a logical such as `t` only the `=` tells.
    bool at_name() {
        text rest = text(unit_->line).from(unit_->column + 1);
        Index i = 0;
        if (!is_letter(peek())) return false;
        while (i < rest.size() && is_in_name(rest.data()[i])) ++i;
        text word = rest.first(i);
        while (i < rest.size() && (rest.data()[i] == ' ' || rest.data()[i] == '\t')) ++i;
        if (i < rest.size()) return rest.data()[i] == '=' || rest.data()[i] == '(' || rest.data()[i] == '%';
        for (Index m = 0; m < member_count(); ++m)
            if (same_word(word, members()[m].name)) return word.size() > 1 || members()[m].first.type != Type::logical;
        return false;
    }

    bool read_assignment() {
        Buffer written;
        for (int c, depth = 0; (c = peek()) != '=' && c != EOF && (depth > 0 || !ends_value(c)); step()) {
            depth += (c == '(') - (c == ')');
            if (c != ' ' && c != '\n') written.add(char(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c));
        }
        Buffer chosen;
        if (!choose_targets(written, chosen))
            return fail(bad_value, "Cannot match namelist object name %s", written.c_str());
        if (skip_blanks() == EOF) return hit_end();
        if (!accept('=')) return fail(bad_value, "Equal sign must follow namelist object name %s", written.c_str());
        after_value_ = false;
        repeats_ = 0;
        for (Index m = 0; m < chosen.size / Index(sizeof(Member)); ++m) {
            const Member& member = reinterpret_cast<const Member*>(chosen.data)[m];
            for (Index at = 0; at < member.count(); ++at) {
                if (repeats_ == 0 && !has_value(member.first.type)) return ok();
                ListInput::transfer(member[at]);
                if (!ok()) return false;
            }
        }
        return repeats_ == 0 || fail(bad_value, "Repeat count too large for namelist object %s", written.c_str());
    }

    // A word that cannot be a value of this type is left to be read as a name.
    bool has_value(Type type) {
        int c = start_of_value();
        if (c == '/' || c == '&' || c == '$' || c == EOF || at_name()) return false;
        char first = upper(char(c));
        if (!is_letter(c)) return true;
        return type == Type::logical ? first == 'T' || first == 'F'
                                     : type == Type::real && (first == 'I' || first == 'N');
    }

    // Adds to `chosen` each member, or part of one, that the written designator covers.
    bool choose_targets(text written, Buffer& chosen) {
        for (Index m = 0; m < member_count(); ++m) {
            Member member = members()[m];
            if (covers(written, member)) chosen.add(text(reinterpret_cast<const char*>(&member), sizeof member));
        }
        return chosen.size > 0 && ok();
    }

    // Subscripts inside a member's name stand for one element of an array of derived type.
    bool covers(text written, Member& member) {
        text name = member.name;
        for (;;) {
            text word = take_word(written);
            if (!same_word(word, take_word(name))) return false;
            if (name.size() == 0) return narrow(written, member);
            if (name.data()[0] == '(' && !selects(written, name)) return false;
            if (written.size() == 0) return true;
            if (written.data()[0] != '%') return false;
            written = written.from(2);
            name = name.from(2);
        }
    }

    static text take_word(text& rest) {
        Index length = 0;
        while (length < rest.size() && is_in_name(rest.data()[length])) ++length;
        text word = rest.first(length);
        rest = rest.from(length + 1);
        return word;
    }

    // Reads one subscript and the bracket or comma before it. A single number gets the step 0.
    static Range take_range(text& rest, Index lower, Index upper) {
        Index parts[3] = {lower, upper, 1};
        int part = 0;
        string copy = rest;
        char* at = copy.data();
        for (; part < 3 && (part == 0 || *at == ':'); ++part) {
            char* start = ++at;
            long long value = strtoll(start, &at, 10);
            if (at != start) parts[part] = Index(value);
        }
        rest = rest.from(at - copy.data() + 1);
        return part == 1 ? Range{parts[0], parts[0], 0} : Range{parts[0], parts[1], parts[2]};
    }

    static bool starts(text rest, char c) { return rest.size() > 0 && rest.data()[0] == c; }

    static bool selects(text& written, text& name) {
        bool subscripted = starts(written, '('), inside = true;
        do {
            Index at = take_range(name, 0, 0).first;
            if (!subscripted) continue;
            Range range = take_range(written, at, at);
            Index step = range.step ? range.step : 1;
            inside &= (at - range.first) % step == 0 &&
                      (step > 0 ? range.first <= at && at <= range.last : range.last <= at && at <= range.first);
        } while (starts(name, ','));
        name = name.from(2);
        if (subscripted) written = written.from(2);
        return inside;
    }

    // Cuts the member down to the subscripts and substring in `rest`.
    bool narrow(text rest, Member& member) {
        if (member.rank && starts(rest, '(')) {
            Member whole = member;
            bool is_element = true;
            for (int d = 0; d < member.rank; ++d) {
                Index lower = whole.lower[d], upper = lower + whole.extent[d] - 1;
                if (d > 0 && !starts(rest, ','))
                    return fail(bad_value, "Bad number of index fields for namelist variable %.*s", len(whole.name),
                                whole.name.data());
                Range range = take_range(rest, lower, upper);
                if (range.first < lower || range.first > upper || range.last < lower || range.last > upper)
                    return fail(bad_value, "Index %d out of range for namelist variable %.*s", d + 1, len(whole.name),
                                whole.name.data());
                is_element &= range.step == 0;
                member.first.data += (range.first - lower) * whole.stride[d];
                member.extent[d] = range.step ? trips(range.first, range.last, range.step) : 1;
                member.stride[d] *= range.step;
            }
            if (!starts(rest, ')')) return false;
            rest = rest.from(2);
            // Values may run on from one element through the rest of the array.
            if (is_element && whole.stride[0] > 0) {
                member.rank = 1;
                member.stride[0] = whole.stride[0];
                member.extent[0] = whole.count() - (member.first.data - whole.first.data) / whole.stride[0];
            }
        }
        if (member.first.type != Type::character || !starts(rest, '(')) return rest.size() == 0;
        Range range = take_range(rest, 1, member.first.bytes);
        if (range.first < 1 || range.last > member.first.bytes || range.last < range.first)
            return fail(bad_value, "Substring out of range for namelist variable %.*s", len(member.name),
                        member.name.data());
        member.first.data += range.first - 1;
        member.first.bytes = range.last - range.first + 1;
        return true;
    }

    string group_;
    Buffer members_, names_;
};

}  // namespace io

template <class T> io::Member named(text name, const T& variable) {
    if constexpr (io::is_array<T>) {
        io::Member member{name, io::item_of(nth(variable, 0)), T::rank};
        for (int d = 0; d < T::rank; ++d)
            member.lower[d] = variable.lower(d + 1), member.extent[d] = variable.extent(d + 1),
            member.stride[d] = detail::byte_stride(variable, d + 1);
        return member;
    } else {
        return {name, io::item_of(variable)};
    }
}

// The name of one element of an array of derived type, as in "cells(2,3)".
template <class... Subscript> string subscripted(text name, Subscript... subscripts) {
    string result = name;
    char digits[32], mark = '(';
    ((result = result + text(digits, snprintf(digits, sizeof digits, "%c%td", mark, Index(subscripts))), mark = ','),
     ...);
    return result + ")";
}

inline io::Write<io::NamelistOutput> write_namelist(const io::Target& unit, text group) { return {unit, group}; }
inline io::Read<io::NamelistInput> read_namelist(const io::Target& unit, text group) { return {unit, group}; }

}  // namespace pw
