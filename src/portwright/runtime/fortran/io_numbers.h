// The value of one input field.
#pragma once

#include <fenv.h>

#include "io_transfer.h"

namespace pw::io {

#ifdef PW_IO_FLOAT128
// glibc has it for every compiler, but declares it only for some.
extern "C" __float128 parse_float128(const char*, char**) noexcept __asm__("strtof128");
#endif

enum class Parsed { good, bad, overflow };

// Walks a field, in which blanks are skipped or stand for zeros.
class FieldReader {
public:
    FieldReader(text field, const Modes& modes) : at_(field.data()), end_(at_ + field.size()), modes_(modes) {
        while (at_ < end_ && *at_ == ' ') ++at_;
    }

    PW_IO_ROUTINE Parsed integer(const Item& item, unsigned radix) {
        int bytes = int(item.kind == 10 ? 10 : item.bytes < 16 ? item.bytes : 16);
        bool has_sign = peek() == '-' || peek() == '+', negative = sign();
        if (has_sign && at_ == end_) return Parsed::bad;
        WidestBits value = 0, most = ~WidestBits(0) >> 8 * (sizeof value - bytes);
        if (radix == 10) most = most / 2 + negative;
        for (; peek(); ++at_) {
            unsigned digit = is_digit(peek()) ? peek() - '0' : peek() >= 'A' ? peek() - 'A' + 10 : radix;
            if (digit >= radix) return Parsed::bad;
            if (value > most / 16 - 1 && value > (most - digit) / radix) return Parsed::overflow;
            value = value * radix + digit;
        }
        if (negative) value = -value;
        memcpy(item.data, &value, size_t(bytes));
        return Parsed::good;
    }

    PW_IO_ROUTINE Parsed logical(const Item& item) {
        accept('.');
        if (at_ == end_ || (upper(*at_) != 'T' && upper(*at_) != 'F')) return Parsed::bad;
        store_integer(item.data, int(item.bytes), upper(*at_) == 'T');
        return Parsed::good;
    }

    // `decimals` places the point where the field has none, and `scale` applies where it has no exponent.
    // A formatted field, unlike a value in a list, may lack digits.
    PW_IO_ROUTINE Parsed real(const Item& item, int decimals, int scale, bool needs_digits) {
        Buffer plain;
        plain.add(sign() ? '-' : '+');
        while (at_ < end_ && *at_ == ' ') ++at_;
        if (at_ == end_ && !needs_digits) return convert(item, "0");
        if (peek() == 'I' || peek() == 'N') {
            text word = trim(text(at_, end_ - at_));
            bool nan =
                word.size() >= 3 && same_word(word.first(3), "nan") && (word.size() == 3 || word.data()[3] == '(');
            if (!nan && !same_word(word, "inf") && !same_word(word, "infinity")) return Parsed::bad;
            plain.add(word.first(3));
            return convert(item, plain.c_str());
        }
        plain.add('0');
        for (; is_digit(peek()); ++at_) plain.add(peek());
        bool has_point = accept(modes_.point());
        if (has_point)
            for (decimals = 0; is_digit(peek()); ++at_, ++decimals) plain.add(peek());
        if (needs_digits && plain.size == 2 && !has_point) return Parsed::bad;
        int power = -scale;
        if (peek()) {
            bool lettered = accept('E') || accept('D') || accept('Q');
            while (at_ < end_ && *at_ == ' ') ++at_;
            if (!lettered && peek() != '+' && peek() != '-') return Parsed::bad;
            bool negative = sign();
            if (at_ == end_) return Parsed::bad;
            for (power = 0; is_digit(peek()); ++at_) power = power > 99999 ? power : power * 10 + (peek() - '0');
            if (peek() || (!needs_digits && power - (has_point ? 0 : decimals) >= 10000)) return Parsed::bad;
            if (negative) power = -power;
        }
        char exponent[16];
        plain.add(text(exponent, snprintf(exponent, sizeof exponent, "e%d", power - decimals)));
        return convert(item, plain.c_str());
    }

private:
    char peek() {
        while (at_ < end_ && *at_ == ' ' && !modes_.blanks_are_zeros()) ++at_;
        return at_ == end_ ? '\0' : *at_ == ' ' ? '0' : upper(*at_);
    }
    bool accept(char wanted) { return peek() == wanted && ++at_; }
    bool sign() { return !accept('+') && accept('-'); }

    Parsed convert(const Item& item, const char* digits) const {
        int before = fegetround();
        Round mode = modes_.round;
        if (mode != Round::unset)
            fesetround(mode == Round::up     ? FE_UPWARD
                       : mode == Round::down ? FE_DOWNWARD
                       : mode == Round::zero ? FE_TOWARDZERO
                                             : FE_TONEAREST);
        auto store = [&](auto value) { memcpy(item.data, &value, sizeof value); };
        if (item.kind == 4) store(strtof(digits, nullptr));
        else if (item.kind == 8) store(strtod(digits, nullptr));
#ifdef PW_IO_FLOAT128
        else if (item.kind == 16) store(parse_float128(digits, nullptr));
#endif
        else store(strtold(digits, nullptr));
        if (mode != Round::unset) fesetround(before);
        return Parsed::good;
    }

    const char *at_, *end_;
    const Modes& modes_;
};

}  // namespace pw::io
