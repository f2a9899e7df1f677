// Formatted and list-directed output, to a unit or to a string:
//   pw::write(6, "(i5, f8.3)") << n << x;      pw::print() << "sum" << total;
#pragma once

#include "io_fields.h"

namespace pw {
namespace io {

// Builds each record in the unit's line, where tabs can move about.
class TextOutput : public Transfer {
public:
    explicit TextOutput(const Target& target) : Transfer(target, true, true) {}

protected:
    PW_IO_ROUTINE void put(text bytes) {
        Buffer& line = unit_->line;
        if (!ok()) return;
        if (target_.internal && records_done_ >= target_.records) return void(fail_at_end());
        if (column_ + bytes.size() > unit_->record_length && unit_->access != Access::stream)
            return void(has_record_ ? fail(record_overflow, "Write exceeds length of DIRECT access record")
                                    : fail(end_of_record, "End of record"));
        if (!in_record_) {
            line.size = 0;
            in_record_ = true;
        }
        if (line.size < column_ + bytes.size()) line.resize(column_ + bytes.size());
        if (bytes.size()) memcpy(line.data + column_, bytes.data(), size_t(bytes.size()));
        column_ += bytes.size();
    }

    void put_field() {
        put(field_);
        field_.size = 0;
    }

    PW_IO_ROUTINE void end_record(bool whole = true) {
        Unit& unit = *unit_;
        Buffer& line = unit.line;
        if (!in_record_) line.size = 0;
        in_record_ = false;
        column_ = 0;
        if (target_.internal) {
            if (records_done_ >= target_.records) return void(fail_at_end());
            chars(target_.start + records_done_++ * target_.stride, whole ? target_.length : line.size) = text(line);
            return;
        }
        if (has_record_) {
            line.resize(unit.record_length);
            ++unit.next_record;
        } else if (whole) line.add('\n');
        unit.unfinished = !whole && !has_record_ && (unit.unfinished || advance_ == 2);
        if (line.size && fwrite(line.data, size_t(line.size), 1, unit.file) != 1) fail_from_system();
        if (whole && unit.access == Access::stream) unit.cut_here();
    }

    PW_IO_ROUTINE void finish_output() {
        if (ready() || (positioned_ && in_record_)) end_record(ok() && advance_ == 1);
        conclude_transfer();
    }

    Field field_{*this, modes};
    ptrdiff_t column_ = 0;
    bool in_record_ = false;

private:
    ptrdiff_t records_done_ = 0;
};

class FormattedOutput : public TextOutput {
public:
    template <class T> FormattedOutput(const Target& target, const T& format) : TextOutput(target), format_(format) {}

protected:
    PW_IO_ROUTINE void transfer(const Item& item) {
        if (item.type == Type::complex) {
            transfer(item.part(0));
            return transfer(item.part(1));
        }
        const Edit* edit = next_data_edit(true);
        if (!edit || !Format::suits(*this, *edit, item, ++items_)) return;
        bool general = edit->op == Op::G;
        if (edit->op == Op::A || (general && item.type == Type::character)) field_.characters(item, edit->w);
        else if (edit->op >= Op::B && edit->op <= Op::Z) field_.bits(item, *edit);
        else if (item.type == Type::integer) field_.integer(item, edit->w, general ? -1 : edit->d);
        else if (item.type == Type::logical) field_.logical(item, edit->w);
        else field_.real(item, *edit, format_.scale);
        put_field();
    }

    PW_IO_ROUTINE void finish() {
        next_data_edit(false);
        // A position past the text is kept for the next statement.
        if (ok() && advance_ == 2 && column_ > (in_record_ ? unit_->line.size : 0)) {
            --column_;
            put(" ");
        }
        finish_output();
    }

private:
    PW_IO_ROUTINE const Edit* next_data_edit(bool has_item) {
        while (const Edit* edit = ready() ? format_.next(*this, modes, has_item) : nullptr) {
            switch (edit->op) {
                case Op::literal: put_literal(*edit); break;
                case Op::X: column_ += edit->w; break;
                case Op::T: column_ = edit->w - 1; break;
                case Op::TL: column_ = column_ > edit->w ? column_ - edit->w : 0; break;
                case Op::slash: end_record(); break;
                case Op::dollar: advance_ = 2; break;
                default: return edit;
            }
        }
        return nullptr;
    }

    void put_literal(const Edit& edit) {
        field_.add(format_.literal(edit));
        ptrdiff_t kept = 0;
        for (ptrdiff_t i = 0; i < field_.size; i += edit.e > 0 && field_.data[i] == edit.e ? 2 : 1)
            field_.data[kept++] = field_.data[i];
        field_.size = kept;
        put_field();
    }

    Format format_;
};

class ListOutput : public TextOutput {
public:
    using TextOutput::TextOutput;

protected:
    PW_IO_ROUTINE void transfer(const Item& item) {
        if (!ready()) return;
        char quote = modes.delim == Delim::quote ? '"' : modes.delim == Delim::apostrophe ? '\'' : '\0';
        bool bare = item.type == Type::character && !quote;
        if (!(bare && after_bare_string_)) put(" ");
        after_bare_string_ = bare;
        add_value(item, quote);
        put_field();
    }

    void finish() { finish_output(); }

    PW_IO_ROUTINE void add_value(const Item& item, char quote) {
        ptrdiff_t start = field_.size;
        switch (item.type) {
            case Type::integer: return field_.integer(item, integer_width(item.kind), -1);
            case Type::logical: return field_.logical(item, 1);
            case Type::real: return field_.listed_real(item, true);
            case Type::complex:
                field_.add('(');
                field_.listed_real(item.part(0), false);
                field_.add(modes.separator());
                field_.listed_real(item.part(1), false);
                field_.add(')');
                return field_.fit(start, 2 * Field::list_edit(item.kind).w + 3);
            case Type::character:
                if (!quote) return field_.characters(item, 0);
                field_.add(quote);
                for (ptrdiff_t i = 0; i < item.bytes; ++i) field_.add(item.data[i], item.data[i] == quote ? 2 : 1);
                return field_.add(quote);
        }
    }

    static constexpr int integer_width(int kind) {
        return kind == 1 ? 4 : kind == 2 ? 6 : kind == 4 ? 11 : kind == 8 ? 20 : 40;
    }

private:
    bool after_bare_string_ = false;
};

}  // namespace io

template <class Format> io::Write<io::FormattedOutput> write(const io::Target& unit, const Format& format) {
    return {unit, format};
}
inline io::Write<io::ListOutput> write(const io::Target& unit, ListDirected) { return io::Write<io::ListOutput>(unit); }

template <class Format> io::Write<io::FormattedOutput> print(const Format& format) { return {6, format}; }
inline io::Write<io::ListOutput> print() { return io::Write<io::ListOutput>(6); }

}  // namespace pw
