// The exact decimal digits of a real of any kind, and their rounding.
#pragma once

#include "io_transfer.h"

namespace pw::io {

// The value is 0.DIGITS times ten to the `exponent`. Zero has no digits.
class Decimal {
public:
    bool negative = false, infinite = false, nan = false;
    int exponent = 0;

    PW_IO_ROUTINE explicit Decimal(const Item& item) {
        if (item.kind == 4) decode(load<unsigned>(item.data), 8, 23, true);
        else if (item.kind == 8) decode(load<unsigned long long>(item.data), 11, 52, true);
        else if (item.kind == 10) decode(load<WidestBits>(item.data), 15, 64, false);
        else decode(load<WidestBits>(item.data), 15, 112, true);
    }

    bool is_zero() const { return digits_.size == 0; }

    // Adds digits `first` to `first + count - 1`, counted from 0; those outside the number are zeros.
    PW_IO_ROUTINE void copy(Buffer& to, int first, int count) const {
        to.add('0', count);
        for (int i = first < 0 ? -first : 0; i < count && first + i < digits_.size; ++i)
            to.data[to.size - count + i] = digits_.data[first + i];
    }

    PW_IO_ROUTINE void round(int kept, Round mode) {
        if (is_zero() || kept >= digits_.size) return;
        char dropped = kept < 0 ? '0' : digits_.data[kept];
        bool tie = dropped == '5' && kept + 1 == digits_.size, odd = kept > 0 && (digits_.data[kept - 1] & 1);
        bool away = mode == Round::up     ? !negative
                    : mode == Round::down ? negative
                    : mode == Round::zero ? false
                                          : dropped >= '5' && (!tie || odd || mode == Round::compatible);
        digits_.size = kept < 0 ? 0 : kept;
        if (!away) return;
        while (digits_.size && digits_.data[digits_.size - 1] == '9') --digits_.size;
        if (digits_.size) {
            ++digits_.data[digits_.size - 1];
        } else {
            digits_.add('1');
            exponent += kept < 0 ? 1 - kept : 1;
        }
    }

private:
    static constexpr unsigned base = 1000000000;

    PW_IO_ROUTINE void decode(WidestBits bits, int exponent_bits, int fraction_bits, bool hidden_bit) {
        WidestBits one = WidestBits(1) << fraction_bits, fraction = bits & (one - 1);
        int top = (1 << exponent_bits) - 1, biased = int(bits >> fraction_bits) & top;
        negative = (bits >> (fraction_bits + exponent_bits)) & 1;
        if (biased == top) {
            nan = (hidden_bit ? fraction : fraction & (one / 2 - 1)) != 0;
            infinite = !nan;
            return;
        }
        if (hidden_bit && biased) fraction |= one;
        if (fraction) expand(fraction, (biased ? biased : 1) - top / 2 - fraction_bits + !hidden_bit);
    }

    // A negative power of two is the same power of five, shifted in decimal.
    void expand(WidestBits mantissa, int twos) {
        unsigned limbs[1320];
        int used = 0;
        for (; !(mantissa & 1); mantissa >>= 1) ++twos;
        for (; mantissa; mantissa /= base) limbs[used++] = unsigned(mantissa % base);
        for (int left = twos < 0 ? -twos : twos; left > 0;) {
            unsigned long long factor = 1, carry = 0;
            for (; left > 0 && factor < base; --left) factor *= twos < 0 ? 5 : 2;
            for (int i = 0; i < used || carry; ++i) {
                if (i == used) limbs[used++] = 0;
                carry += limbs[i] * factor;
                limbs[i] = unsigned(carry % base);
                carry /= base;
            }
        }
        int count = 9 * (used - 1);
        for (unsigned top = limbs[used - 1]; top; top /= 10) ++count;
        digits_.resize(count);
        for (int i = 0; i < count; limbs[i++ / 9] /= 10) digits_.data[count - 1 - i] = char('0' + limbs[i / 9] % 10);
        exponent = count + (twos < 0 ? twos : 0);
        while (digits_.data[digits_.size - 1] == '0') --digits_.size;
    }

    Buffer digits_;
};

}  // namespace pw::io
