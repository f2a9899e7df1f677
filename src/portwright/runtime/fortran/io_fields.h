// The text of one output field.
#pragma once

#include "io_decimal.h"
#include "io_format.h"

namespace pw::io {

class Field : public Buffer {
public:
    Field(Status& status, const Modes& modes) : status_(status), modes_(modes) {}

    // Right-justifies what follows `start` in `width` columns, or fills them with stars. Width 0 fits anything.
    PW_IO_ROUTINE void fit(ptrdiff_t start, int width) {
        ptrdiff_t length = size - start;
        if (width <= 0) return;
        resize(start + width);
        if (length <= width) memmove(data + start + width - length, data + start, size_t(length));
        length <= width ? memset(data + start, ' ', size_t(width - length)) : memset(data + start, '*', size_t(width));
    }

    void integer(const Item& item, int width, int least_digits) {
        Widest value = load_integer(item.data, int(item.bytes));
        whole_number(value < 0 ? -WidestBits(value) : WidestBits(value), 10, sign_of(value < 0), width, least_digits);
    }

    PW_IO_ROUTINE void bits(const Item& item, const Edit& edit) {
        WidestBits value = 0;
        memcpy(&value, item.data, size_t(item.kind == 10 ? 10 : item.bytes < 16 ? item.bytes : 16));
        whole_number(value, edit.op == Op::B ? 2 : edit.op == Op::O ? 8 : 16, 0, edit.w, edit.d);
    }

    void logical(const Item& item, int width) {
        add(' ', width - 1);
        add(load_integer(item.data, int(item.bytes)) ? 'T' : 'F');
    }

    void characters(const Item& item, int width) {
        if (width > 0) add(' ', width - item.bytes);
        add(text(item.data, width > 0 && width < item.bytes ? width : item.bytes));
    }

    PW_IO_ROUTINE void real(const Item& item, const Edit& edit, int scale) {
        Decimal value(item);
        if (value.nan || value.infinite) return special(value, edit.w);
        natural_width_ = list_edit(item.kind).w;
        if (edit.op == Op::F) return fixed(value, edit.w, edit.d, scale, edit.w);
        if (edit.op != Op::G) return exponential(value, edit, scale);
        Edit full = edit;
        if (edit.d < 0) full.d = list_edit(item.kind).d;
        general(item, value, full, scale, full.d - (edit.d < 0 && scale > 0));
    }

    // As list-directed output has it; `padded` is false inside a complex number.
    PW_IO_ROUTINE void listed_real(const Item& item, bool padded) {
        Decimal value(item);
        Edit edit = list_edit(item.kind);
        ptrdiff_t start = size;
        value.nan || value.infinite ? special(value, padded ? edit.w : 0)
                                    : general(item, value, edit, 1, edit.d - padded);
        if (padded) return;
        ptrdiff_t kept = start;
        for (ptrdiff_t i = start; i < size; ++i)
            if (data[i] != ' ') data[kept++] = data[i];
        size = kept;
    }

    static constexpr Edit list_edit(int kind) {
        return kind == 4    ? Edit{Op::G, 1, 16, 9, 2}
               : kind == 8  ? Edit{Op::G, 1, 25, 17, 3}
               : kind == 10 ? Edit{Op::G, 1, 30, 21, 4}
                            : Edit{Op::G, 1, 45, 36, 4};
    }

private:
    char sign_of(bool negative) const { return negative ? '-' : modes_.sign == Sign::plus ? '+' : '\0'; }

    PW_IO_ROUTINE void whole_number(WidestBits value, unsigned radix, char sign, int width, int least_digits) {
        char digits[128];
        int count = 0;
        ptrdiff_t start = size;
        for (; value; value /= radix) digits[127 - count++] = "0123456789ABCDEF"[value % radix];
        if (count == 0 && least_digits == 0) return add(' ', width > 0 ? width : 1);
        if (sign) add(sign);
        add('0', (least_digits < 0 ? 1 : least_digits) - count);
        add(text(digits + 128 - count, count));
        fit(start, width);
    }

    PW_IO_ROUTINE void special(const Decimal& value, int width) {
        ptrdiff_t start = size;
        char sign = value.nan ? '\0' : sign_of(value.negative);
        if (sign == '+' && width == 3) sign = '\0';
        if (sign) add(sign);
        add(c_text(value.nan ? "NaN" : width >= 8 + (sign != '\0') ? "Infinity" : "Inf"));
        fit(start, width);
    }

    // The digits before and after the point, where `before` may be negative.
    // The zero before the point appears only where `room` leaves a column for it.
    PW_IO_ROUTINE void mantissa(const Decimal& value, int before, int after, int room) {
        char sign = sign_of(value.negative);
        if (sign) add(sign);
        if (before > 0) value.copy(*this, 0, before);
        else if (room > (sign != '\0') + 1 + after || after == 0) add('0');
        add(modes_.point());
        value.copy(*this, before, after);
    }

    PW_IO_ROUTINE void fixed(Decimal& value, int width, int decimals, int scale, int room) {
        ptrdiff_t start = size;
        value.exponent += scale;
        value.round(value.exponent + decimals, modes_.round);
        mantissa(value, value.is_zero() ? 0 : value.exponent, decimals, room);
        fit(start, width);
    }

    PW_IO_ROUTINE void exponential(Decimal& value, const Edit& edit, int scale) {
        bool scaled = edit.op != Op::ES && edit.op != Op::EN;
        if (scaled && edit.d == 0 && scale == 0)
            return void(status_.fail(bad_format, "Precision not greater than zero in format specifier 'E' or 'D'"));
        if (scaled && (scale <= -edit.d || scale >= edit.d + 2))
            return void(status_.fail(bad_format, "Scale factor out of range in format specifier 'E' or 'D'"));
        auto digits_before = [&] {
            return scaled ? scale : edit.op == Op::ES || value.is_zero() ? 1 : ((value.exponent - 1) % 3 + 3) % 3 + 1;
        };
        int after = scaled && scale > 0 ? edit.d - scale + 1 : edit.d;
        value.round(digits_before() + after, modes_.round);
        int before = digits_before(), power = value.is_zero() ? 0 : value.exponent - before;

        char digits[16], suffix_letter = edit.op == Op::D ? 'D' : 'E';
        int needed = snprintf(digits, sizeof digits, "%d", power < 0 ? -power : power);
        int places = edit.e > 0 ? edit.e : edit.e == 0 || edit.w == 0 ? needed : needed == 3 ? 3 : 2;
        bool lettered = edit.e >= 0 || edit.w == 0 || needed < 3, shown = edit.w > 0 || power != 0;
        ptrdiff_t start = size;
        if (needed > places) return add('*', edit.w > 0 ? edit.w : 1);
        mantissa(value, before, after, (edit.w ? edit.w : natural_width_) - (shown ? places + 1 + lettered : 0));
        if (shown) {
            if (lettered) add(suffix_letter);
            add(power < 0 ? '-' : '+');
            add('0', places - needed);
            add(text(digits, needed));
        }
        fit(start, edit.w);
    }

    // The digits before the point when G editing takes the F form, or -1 for the E form.
    // The limits are computed in the item's own precision, which is how gfortran settles values next to one.
    template <class T> static int fixed_digits(const void* data, int d, double half) {
        T magnitude = load<T>(data), top = 1, power = 1;
        if (magnitude < 0) magnitude = -magnitude;
        for (int i = 0; i < d; ++i) top *= 10;
        volatile T below_one = 1 - T(half) / top;
        volatile T limit = T(0.1 * below_one);
        if (magnitude < limit || (half < 1 ? top - magnitude <= T(half) : top - magnitude < 1)) return -1;
        int before = 0;
        for (; before < d && magnitude >= (limit = power * below_one); power *= 10) ++before;
        return before;
    }

    PW_IO_ROUTINE int fixed_digits(const Item& item, bool negative, int d) const {
        double half = modes_.round == Round::zero   ? 0
                      : modes_.round == Round::up   ? !negative
                      : modes_.round == Round::down ? negative
                                                    : 0.5;
        if (item.kind == 4) return fixed_digits<float>(item.data, d, half);
        if (item.kind == 8) return fixed_digits<double>(item.data, d, half);
#ifdef PW_IO_FLOAT128
        if (item.kind == 16) return fixed_digits<__float128>(item.data, d, half);
#endif
        return fixed_digits<long double>(item.data, d, half);
    }

    PW_IO_ROUTINE void general(const Item& item, Decimal& value, const Edit& edit, int scale, int exponential_digits) {
        int before = edit.d == 0 ? -1 : value.is_zero() ? 1 : fixed_digits(item, value.negative, edit.d);
        if (before < 0) return exponential(value, {Op::E, 1, edit.w, exponential_digits, edit.e}, scale);
        if (edit.w == 0) return fixed(value, 0, edit.d - before, 0, natural_width_);
        int blanks = edit.e < 0 ? 4 : edit.e + 2;
        if (edit.w <= blanks) return add('*', edit.w);
        fixed(value, edit.w - blanks, edit.d - before, 0, edit.w - blanks);
        add(data[size - 1] == '*' ? '*' : ' ', blanks);
    }

    Status& status_;
    const Modes& modes_;
    // What decides whether a field of width 0 has room for a leading zero.
    int natural_width_ = 0;
};

}  // namespace pw::io
