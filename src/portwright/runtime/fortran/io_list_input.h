// List-directed input: values, repeat counts, null values and the slash.
#pragma once

#include "io_lines.h"

namespace pw::io {

class ListInput : public TextInput {
public:
    using TextInput::TextInput;

protected:
    PW_IO_ROUTINE void transfer(const Item& item) {
        if (!ready() || stopped_) return;
        ++items_;
        if (repeats_ == 0 && !next_value(item.type)) return;
        --repeats_;
        if (form_ != Form::null) store(item);
    }

    PW_IO_ROUTINE void finish() {
        if (ready() && items_ == 0) need_record();
        if (positioned_) leave_record();
        conclude_transfer();
    }

    // The next character, a line feed at the end of a record, or EOF.
    int peek() {
        if (!unit_->line_loaded && !load_record()) return EOF;
        return unit_->column < unit_->line.size ? static_cast<unsigned char>(unit_->line.data[unit_->column]) : '\n';
    }
    void step() { peek() == '\n' ? leave_record() : void(++unit_->column); }
    PW_IO_ROUTINE bool accept(int wanted) { return peek() == wanted && (step(), true); }

    PW_IO_ROUTINE int skip_blanks() {
        for (;; step()) {
            int c = peek();
            if (c == '!' && in_namelist_) unit_->column = unit_->line.size;
            else if (c != ' ' && c != '\t' && c != '\r' && c != '\n') return c;
        }
    }

    bool is_separator(int c) const { return c == modes.separator() || c == ';'; }
    bool ends_value(int c) const {
        return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == EOF || c == '/' || is_separator(c) ||
               (c == '!' && in_namelist_);
    }

    // The separator after a value is left until the next is wanted, so that no record is read too early.
    PW_IO_ROUTINE int start_of_value() {
        int c = skip_blanks();
        if (after_value_ && is_separator(c)) {
            step();
            c = skip_blanks();
        }
        after_value_ = false;
        return c;
    }

    PW_IO_ROUTINE bool next_value(Type type) {
        int c = start_of_value();
        if (c == EOF) return hit_end();
        if (c == '/') {
            stopped_ = true;
            return false;
        }
        after_value_ = true;
        repeats_ = 1;
        value_.size = 0;
        for (; is_digit(c); c = peek()) {
            value_.add(char(c));
            step();
        }
        if (value_.size && accept('*')) {
            repeats_ = atoll(value_.c_str());
            value_.size = 0;
            if (repeats_ == 0) return fail(bad_value, "Zero repeat count in item %d of list input", items_);
            c = peek();
        }
        form_ = Form::plain;
        if (value_.size == 0 && ends_value(c)) {
            form_ = Form::null;
            return true;
        }
        if (value_.size == 0 && (c == '\'' || c == '"')) return scan_quoted(c);
        if (value_.size == 0 && c == '(' && type == Type::complex) return scan_pair();
        for (; !ends_value(c) && !(in_namelist_ && (c == '&' || c == '$')); c = peek()) {
            value_.add(char(c));
            step();
        }
        return true;
    }

    PW_IO_ROUTINE void store(const Item& item) {
        Modes plain = modes;
        plain.blank = 0;
        text value = value_;
        FieldReader whole(value, plain);
        Parsed result = Parsed::bad;
        switch (item.type) {
            case Type::character: chars(item.data, item.bytes) = value; return;
            case Type::integer:
                if (form_ == Form::plain) result = whole.integer(item, 10);
                if (result == Parsed::overflow) fail(bad_value, "Integer overflow while reading item %d", items_);
                if (result == Parsed::bad) fail(bad_value, "Bad integer for item %d in list input", items_);
                return;
            case Type::logical:
                if (form_ == Form::plain) result = whole.logical(item);
                if (result == Parsed::bad) fail(bad_value, "Bad logical value while reading item %d", items_);
                return;
            case Type::real:
                if (form_ == Form::plain) result = whole.real(item, 0, 0, true);
                if (result == Parsed::bad) fail(bad_value, "Bad real number in item %d of list input", items_);
                return;
            case Type::complex:
                if (form_ == Form::pair) result = FieldReader(value.first(half_), plain).real(item.part(0), 0, 0, true);
                if (result == Parsed::good)
                    result = FieldReader(value.from(half_ + 1), plain).real(item.part(1), 0, 0, true);
                if (result == Parsed::bad) fail(bad_value, "Bad complex value in item %d of list input", items_);
        }
    }

    bool in_namelist_ = false, stopped_ = false, after_value_ = false;
    long long repeats_ = 0;

private:
    bool scan_quoted(int quote) {
        form_ = Form::quoted;
        for (step();;) {
            int c = peek();
            if (c == EOF) return hit_end();
            step();
            if (c == quote && !accept(quote)) break;
            if (c != '\n') value_.add(char(c));
        }
        return ends_value(peek()) || fail(bad_value, "Invalid string input in item %d", items_);
    }

    bool scan_pair() {
        form_ = Form::pair;
        step();
        const char closers[] = {modes.separator(), ')'};
        for (char closer : closers) {
            half_ = value_.size;
            for (int c = skip_blanks(); !ends_value(c) && c != ')'; c = peek()) {
                value_.add(char(c));
                step();
            }
            if (skip_blanks() == EOF) return hit_end();
            if (!accept(closer)) form_ = Form::plain;
        }
        return true;
    }

    enum class Form { null, plain, quoted, pair } form_ = Form::null;
    Buffer value_;
    // Where the imaginary part starts in `value_`.
    ptrdiff_t half_ = 0;
};

}  // namespace pw::io
