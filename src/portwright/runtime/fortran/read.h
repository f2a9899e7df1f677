// Formatted and list-directed input, from a unit or from a string:
//   pw::read(5, "(i5, f8.3)") >> n >> x;      pw::read(line, pw::list).iostat(status) >> n;
#pragma once

#include "io_format.h"
#include "io_list_input.h"

namespace pw {
namespace io {

class FormattedInput : public TextInput {
public:
    template <class T> FormattedInput(const Target& target, const T& format) : TextInput(target), format_(format) {}

protected:
    PW_IO_ROUTINE void transfer(const Item& item) {
        if (item.type == Type::complex) {
            transfer(item.part(0));
            return transfer(item.part(1));
        }
        const Edit* edit = next_data_edit(true);
        if (!edit || !Format::suits(*this, *edit, item, ++items_)) return;
        bool is_text = edit->op == Op::A || (edit->op == Op::G && item.type == Type::character);
        ptrdiff_t width = edit->w >= 0 ? edit->w : is_text ? item.bytes : 2;
        text field;
        if (!take(width, !is_text, field)) return;
        if (is_text)
            chars(item.data, item.bytes) = field.from(field.size() > item.bytes ? field.size() - item.bytes + 1 : 1);
        else convert(item, *edit, field);
        if (ran_short_ && advance_ == 2) fail(end_of_record, "End of record");
    }

    PW_IO_ROUTINE void finish() {
        next_data_edit(false);
        if (ok() && advance_ == 1 && !(target_.internal && items_)) need_record();
        if (positioned_ && (advance_ == 1 || !ok())) leave_record();
        conclude_transfer();
    }

private:
    void begin() {
        left_limit_ = unit_->line_loaded ? unit_->column : 0;
        // gfortran drops a string's trailing blanks where it takes them not to matter.
        bool plain = !modes.blank && !modes.pad && !format_.may_count_blanks();
        if (target_.records == 1 && plain && load_record()) unit_->line.size = len_trim(unit_->line);
    }

    // A field ends early at the end of the record and, unless it is text, at a comma.
    PW_IO_ROUTINE bool take(ptrdiff_t width, bool ends_at_comma, text& field) {
        if (width == 0 && !ends_at_comma) return true;
        if (!need_record()) return false;
        ptrdiff_t &column = unit_->column, left = unit_->line.size - column;
        if (left <= 0 && !is_terminated() && advance_ == 2 && !modes.pads()) return hit_end();
        field = text(unit_->line.data + (left > 0 ? column : 0), width < left ? width : left);
        const void* comma =
            ends_at_comma && !has_record_ ? memchr(field.data(), modes.separator(), size_t(field.size())) : nullptr;
        if (comma) field.resize(static_cast<const char*>(comma) - field.data());
        ran_short_ = !comma && left < width;
        column += comma ? field.size() + 1 : width;
        characters_read_ += field.size();
        return !ran_short_ || modes.pads() || fail(end_of_record, "End of record");
    }

    void convert(const Item& item, const Edit& edit, text field) {
        FieldReader reader(field, modes);
        if (item.type == Type::integer || (edit.op >= Op::B && edit.op <= Op::Z)) {
            Parsed result = reader.integer(item, edit.op == Op::B   ? 2
                                                 : edit.op == Op::O ? 8
                                                 : edit.op == Op::Z ? 16
                                                                    : 10);
            if (result == Parsed::bad) fail(bad_value, "Bad value during integer read");
            if (result == Parsed::overflow) fail(value_overflow, "Value overflowed during integer read");
        } else if (item.type == Type::logical) {
            if (reader.logical(item) == Parsed::bad) fail(bad_value, "Bad logical value");
        } else if (reader.real(item, edit.d < 0 ? 0 : edit.d, format_.scale, false) == Parsed::bad) {
            fail(bad_value, "Bad value during floating point read");
        }
    }

    PW_IO_ROUTINE const Edit* next_data_edit(bool has_item) {
        if (!started_ && ready()) begin();
        while (const Edit* edit = ok() ? format_.next(*this, modes, has_item) : nullptr) {
            if (edit->takes_item()) return edit;
            if (edit->op == Op::literal) fail(bad_format, "Constant string in input format");
            if (edit->op == Op::dollar || !ok() || !need_record()) continue;
            ptrdiff_t& column = unit_->column;
            if (edit->op == Op::X) column += edit->w;
            if (edit->op == Op::T) column = left_limit_ + edit->w - 1;
            if (edit->op == Op::TL) column = column - edit->w > left_limit_ ? column - edit->w : left_limit_;
            if (edit->op == Op::slash) {
                leave_record();
                left_limit_ = 0;
            }
        }
        return nullptr;
    }

    Format format_;
    ptrdiff_t left_limit_ = 0;
    bool ran_short_ = false;
};

}  // namespace io

template <class Format> io::Read<io::FormattedInput> read(const io::Target& unit, const Format& format) {
    return {unit, format};
}
inline io::Read<io::ListInput> read(const io::Target& unit, ListDirected) { return io::Read<io::ListInput>(unit); }

}  // namespace pw
