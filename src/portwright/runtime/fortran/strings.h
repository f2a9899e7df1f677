// Fortran's CHARACTER: assignment pads or truncates, comparison ignores trailing blanks, and positions start at 1.
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

namespace pw {

// A read-only view: an intent(in) argument, a constant or a part of one.
class text {
public:
    constexpr text() = default;
    constexpr text(Absent) {}
    constexpr text(const char* start, ptrdiff_t length) : start_(start), size_(length > 0 ? length : 0) {}
    template <size_t N> constexpr text(const char (&literal)[N]) : start_(literal), size_(N - 1) {}

    constexpr const char* data() const { return start_; }
    constexpr ptrdiff_t size() const { return size_; }
    constexpr bool present() const { return start_ != nullptr; }
    constexpr text operator()(ptrdiff_t first, ptrdiff_t last) const {
        return last < first ? text(start_, 0) : text(start_ + (first - 1), last - first + 1);
    }
    constexpr text from(ptrdiff_t first) const { return (*this)(first, size_); }
    constexpr text first(ptrdiff_t length) const { return {start_, length}; }
    // Gives an argument the length that its procedure declares.
    constexpr void resize(ptrdiff_t length) { size_ = length > 0 ? length : 0; }

private:
    const char* start_ = nullptr;
    ptrdiff_t size_ = 0;
};

namespace detail {

inline void assign_padded(char* to, ptrdiff_t length, text value) {
    ptrdiff_t copied = value.size() < length ? value.size() : length;
    if (copied > 0) memmove(to, value.data(), size_t(copied));
    if (length > copied) memset(to + copied, ' ', size_t(length - copied));
}

}  // namespace detail

// A writable view: an argument, a substring or a pointer. Assignment stores through it.
class chars {
public:
    constexpr chars() = default;
    constexpr chars(const chars&) = default;
    constexpr chars(char* start, ptrdiff_t length) : start_(start), size_(length > 0 ? length : 0) {}
    // Fortran lets a constant stand for any argument that the procedure leaves unchanged.
    template <class Text, class = decltype(text(*static_cast<const Text*>(nullptr)))>
    constexpr chars(const Text& value) : start_(const_cast<char*>(text(value).data())), size_(text(value).size()) {}

    const chars& operator=(const chars& value) const { return store(value); }
    template <class Text> const chars& operator=(const Text& value) const { return store(value); }

    constexpr operator text() const { return {start_, size_}; }
    constexpr char* data() const { return start_; }
    constexpr ptrdiff_t size() const { return size_; }
    constexpr bool present() const { return start_ != nullptr; }
    constexpr chars operator()(ptrdiff_t first, ptrdiff_t last) const {
        return last < first ? chars(start_, 0) : chars(start_ + (first - 1), last - first + 1);
    }
    constexpr chars from(ptrdiff_t first) const { return (*this)(first, size_); }
    constexpr chars first(ptrdiff_t length) const { return {start_, length}; }
    constexpr void resize(ptrdiff_t length) { size_ = length > 0 ? length : 0; }

    constexpr void rebind(chars target) {
        start_ = target.start_;
        size_ = target.size_;
    }
    constexpr void nullify() {
        start_ = nullptr;
        size_ = 0;
    }

private:
    const chars& store(text value) const {
        detail::assign_padded(start_, size_, value);
        return *this;
    }

    char* start_ = nullptr;
    ptrdiff_t size_ = 0;
};

// CHARACTER(N): N bytes and nothing else, so that it can lie in arrays, records and shared storage.
template <ptrdiff_t N> class character {
public:
    character() = default;
    template <class Text, class = decltype(text(*static_cast<const Text*>(nullptr)))>
    constexpr character(const Text& value) : bytes_{} {
        text given(value);
        for (ptrdiff_t i = 0; i < N; ++i) bytes_[i] = i < given.size() ? given.data()[i] : ' ';
    }
    template <class Text, class = decltype(text(*static_cast<const Text*>(nullptr)))>
    character& operator=(const Text& value) {
        detail::assign_padded(bytes_, N, value);
        return *this;
    }

    constexpr operator text() const { return {bytes_, N}; }
    constexpr char* data() { return bytes_; }
    constexpr const char* data() const { return bytes_; }
    static constexpr ptrdiff_t size() { return N > 0 ? N : 0; }
    constexpr chars operator()(ptrdiff_t first, ptrdiff_t last) { return chars(bytes_, N)(first, last); }
    constexpr text operator()(ptrdiff_t first, ptrdiff_t last) const { return text(bytes_, N)(first, last); }
    constexpr chars from(ptrdiff_t first) { return (*this)(first, N); }
    constexpr text from(ptrdiff_t first) const { return (*this)(first, N); }

private:
    char bytes_[N > 0 ? N : 1];
};

// A string that owns its bytes and takes the length of what is assigned: CHARACTER(:), ALLOCATABLE.
class string {
public:
    string() = default;
    string(const string& other) { *this = other; }
    string(string&& other) noexcept : start_(other.start_), size_(other.size_) {
        other.start_ = nullptr;
        other.size_ = 0;
    }
    template <class Text, class = decltype(text(*static_cast<const Text*>(nullptr)))> string(const Text& value) {
        replace(value);
    }
    ~string() { free(start_); }

    string& operator=(const string& other) {
        other.allocated() ? replace(other) : deallocate();
        return *this;
    }
    string& operator=(string&& other) noexcept {
        if (this != &other) {
            free(start_);
            start_ = other.start_;
            size_ = other.size_;
            other.start_ = nullptr;
            other.size_ = 0;
        }
        return *this;
    }
    template <class Text, class = decltype(text(*static_cast<const Text*>(nullptr)))>
    string& operator=(const Text& value) {
        replace(value);
        return *this;
    }

    void allocate(ptrdiff_t length) {
        free(start_);
        size_ = length > 0 ? length : 0;
        start_ = reserve(size_);
        memset(start_, ' ', size_t(size_));
    }
    void deallocate() {
        free(start_);
        start_ = nullptr;
        size_ = 0;
    }
    bool allocated() const { return start_ != nullptr; }

    operator text() const { return {start_, size_}; }
    char* data() { return start_; }
    const char* data() const { return start_; }
    ptrdiff_t size() const { return size_; }
    chars operator()(ptrdiff_t first, ptrdiff_t last) { return chars(start_, size_)(first, last); }
    text operator()(ptrdiff_t first, ptrdiff_t last) const { return text(start_, size_)(first, last); }
    chars from(ptrdiff_t first) { return (*this)(first, size_); }
    text from(ptrdiff_t first) const { return (*this)(first, size_); }
    // The bytes end with a zero that the length does not count.
    const char* c_str() const { return start_ ? start_ : ""; }

private:
    static char* reserve(ptrdiff_t length) {
        char* start = static_cast<char*>(malloc(size_t(length) + 1));
        if (!start) abort();
        start[length] = '\0';
        return start;
    }
    // The value may be a part of this string.
    void replace(text value) {
        char* start = reserve(value.size());
        detail::assign_padded(start, value.size(), value);
        free(start_);
        start_ = start;
        size_ = value.size();
    }

    char* start_ = nullptr;
    ptrdiff_t size_ = 0;
};

// A variable whose length is fixed on entry to its procedure.
class automatic : public string {
public:
    explicit automatic(ptrdiff_t length) { allocate(length); }
    automatic(const automatic&) = default;
    automatic& operator=(const automatic& value) { return *this = text(value); }
    template <class Text> automatic& operator=(const Text& value) {
        detail::assign_padded(data(), size(), value);
        return *this;
    }
};

inline string operator+(text left, text right) {
    string joined;
    joined.allocate(left.size() + right.size());
    detail::assign_padded(joined.data(), left.size(), left);
    detail::assign_padded(joined.data() + left.size(), right.size(), right);
    return joined;
}

// Negative, zero or positive, with the shorter string padded by blanks.
constexpr int compare(text left, text right) {
    ptrdiff_t longest = left.size() > right.size() ? left.size() : right.size();
    for (ptrdiff_t i = 0; i < longest; ++i) {
        unsigned char a = i < left.size() ? left.data()[i] : ' ', b = i < right.size() ? right.data()[i] : ' ';
        if (a != b) return a < b ? -1 : 1;
    }
    return 0;
}

constexpr bool operator==(text left, text right) { return compare(left, right) == 0; }
constexpr bool operator!=(text left, text right) { return compare(left, right) != 0; }
constexpr bool operator<(text left, text right) { return compare(left, right) < 0; }
constexpr bool operator<=(text left, text right) { return compare(left, right) <= 0; }
constexpr bool operator>(text left, text right) { return compare(left, right) > 0; }
constexpr bool operator>=(text left, text right) { return compare(left, right) >= 0; }
constexpr bool llt(text left, text right) { return left < right; }
constexpr bool lle(text left, text right) { return left <= right; }
constexpr bool lgt(text left, text right) { return left > right; }
constexpr bool lge(text left, text right) { return left >= right; }

constexpr int len(text s) { return int(s.size()); }

constexpr int len_trim(text s) {
    ptrdiff_t length = s.size();
    while (length > 0 && s.data()[length - 1] == ' ') --length;
    return int(length);
}

constexpr text trim(text s) { return s.first(len_trim(s)); }

inline string adjustl(text s) {
    ptrdiff_t blanks = 0;
    while (blanks < s.size() && s.data()[blanks] == ' ') ++blanks;
    return s.from(blanks + 1) + s.first(blanks);
}

inline string adjustr(text s) { return s.from(len_trim(s) + 1) + trim(s); }

inline string repeat(text s, ptrdiff_t copies) {
    string result;
    result.allocate(s.size() * copies);
    for (ptrdiff_t at = 0; at < result.size(); at += s.size()) memcpy(result.data() + at, s.data(), size_t(s.size()));
    return result;
}

constexpr int index(text s, text part, bool back = false) {
    ptrdiff_t places = s.size() - part.size() + 1;
    for (ptrdiff_t tried = 0; tried < places; ++tried) {
        ptrdiff_t at = back ? places - 1 - tried : tried;
        if (text(s.data() + at, part.size()) == part) return int(at + 1);
    }
    return 0;
}

namespace detail {

constexpr int find_member(text s, text set, bool wanted, bool back) {
    for (ptrdiff_t tried = 0; tried < s.size(); ++tried) {
        ptrdiff_t at = back ? s.size() - tried : tried + 1;
        if ((index(set, s(at, at)) > 0) == wanted) return int(at);
    }
    return 0;
}

}  // namespace detail

constexpr int scan(text s, text set, bool back = false) { return detail::find_member(s, set, true, back); }
constexpr int verify(text s, text set, bool back = false) { return detail::find_member(s, set, false, back); }

constexpr int ichar(text s) { return static_cast<unsigned char>(s.data()[0]); }
constexpr int iachar(text s) { return ichar(s); }

constexpr character<1> achar(long long code) {
    char byte = char(code);
    return text(&byte, 1);
}

constexpr character<1> new_line(text = {}) { return "\n"; }

namespace detail {

// The result of MAX or MIN is as long as the longest argument.
template <class... Rest> string extreme_text(int side, text best, const Rest&... rest) {
    ptrdiff_t longest = best.size();
    const text others[] = {text(rest)...};
    for (text other : others) {
        if (compare(other, best) * side > 0) best = other;
        if (other.size() > longest) longest = other.size();
    }
    automatic result(longest);
    return result = best;
}

}  // namespace detail

template <class... Rest> string max_text(text first, const Rest&... rest) {
    return detail::extreme_text(1, first, rest...);
}
template <class... Rest> string min_text(text first, const Rest&... rest) {
    return detail::extreme_text(-1, first, rest...);
}

}  // namespace pw
