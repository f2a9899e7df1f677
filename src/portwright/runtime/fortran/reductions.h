// Reductions. Each takes the elements in order, and treats NaN and an empty array as gfortran does.
#pragma once

#include "numeric.h"

namespace pw {

// The best of the values so far. NaN loses to any number.
template <class T, bool Greater> class Extreme {
public:
    // Gives whether this one is now the best. With `back` the last of equal values wins.
    PW_HD bool add(T x, bool back = false) {
        const bool better = (Greater ? x > best_ : x < best_) || (back && x == best_);
        if (!better && seen_ && (best_ == best_ || x != x)) return false;
        best_ = x;
        seen_ = true;
        return true;
    }
    PW_HD T value() const { return best_; }

private:
    T best_ = Greater ? -huge<T> - T(std::is_integral_v<T>) : huge<T>;
    bool seen_ = false;
};
template <class T> using Largest = Extreme<T, true>;
template <class T> using Smallest = Extreme<T, false>;

// NORM2, scaled so that the squares do not overflow.
template <class T> class Norm {
public:
    PW_HD void add(T x) {
        if (x == 0) return;
        const T size = pw::abs(x), ratio = size > scale_ ? scale_ / size : size / scale_;
        sum_ = size > scale_ ? 1 + sum_ * (ratio * ratio) : sum_ + ratio * ratio;
        if (size > scale_) scale_ = size;
    }
    PW_HD T value() const { return scale_ * detail::Library<T>::sqrt(sum_); }

private:
    T sum_ = 0, scale_ = 1;
};

// These take a whole contiguous array.
template <class A, class T = std::remove_const_t<typename A::element>> PW_HD PW_INLINE T sum(const A& a) {
    T total = 0;
    for (Index i = 0, count = a.count(); i < count; ++i) total += a.data()[i];
    return total;
}
template <class A, class T = std::remove_const_t<typename A::element>> PW_HD PW_INLINE T product(const A& a) {
    T total = 1;
    for (Index i = 0, count = a.count(); i < count; ++i) total *= a.data()[i];
    return total;
}
template <class A, class T = std::remove_const_t<typename A::element>> PW_HD PW_INLINE T maxval(const A& a) {
    Largest<T> largest;
    for (Index i = 0, count = a.count(); i < count; ++i) largest.add(a.data()[i]);
    return largest.value();
}
template <class A, class T = std::remove_const_t<typename A::element>> PW_HD PW_INLINE T minval(const A& a) {
    Smallest<T> smallest;
    for (Index i = 0, count = a.count(); i < count; ++i) smallest.add(a.data()[i]);
    return smallest.value();
}

}  // namespace pw
