// How an I/O statement fails: IOSTAT, IOMSG, ERR, END and EOR, with gfortran's codes.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "strings.h"

// The library's larger functions stay out of their callers, which keeps builds quick.
#define PW_IO_ROUTINE [[gnu::noinline, gnu::cold]] inline

namespace pw::io {

enum Code {
    end_of_record = -2,
    end_of_file = -1,
    option_conflict = 5001,
    bad_option = 5002,
    missing_option = 5003,
    bad_unit = 5005,
    bad_format = 5006,
    bad_action = 5007,
    bad_record_marker = 5009,
    bad_value = 5010,
    value_overflow = 5011,
    record_overflow = 5015,
    short_record = 5016,
    corrupt_file = 5017,
};

#ifdef __SIZEOF_INT128__
__extension__ typedef __int128 Widest;
__extension__ typedef unsigned __int128 WidestBits;
#else
using Widest = long long;
using WidestBits = unsigned long long;
#endif

PW_IO_ROUTINE void store_integer(void* to, int bytes, Widest value) {
    signed char i1 = static_cast<signed char>(value);
    short i2 = short(value);
    int i4 = int(value);
    long long i8 = static_cast<long long>(value);
    memcpy(to,
           bytes == 1   ? (void*)&i1
           : bytes == 2 ? (void*)&i2
           : bytes == 4 ? (void*)&i4
           : bytes == 8 ? (void*)&i8
                        : &value,
           bytes);
}

template <class T> T load(const void* from) {
    T value;
    memcpy(&value, from, sizeof value);
    return value;
}

PW_IO_ROUTINE Widest load_integer(const void* from, int bytes) {
    if (bytes == 1) return load<signed char>(from);
    if (bytes == 2) return load<short>(from);
    if (bytes == 4) return load<int>(from);
    return bytes == 8 ? load<long long>(from) : load<Widest>(from);
}

// An integer or logical variable of any kind that a statement sets.
class Result {
public:
    Result() = default;
    template <class T> explicit Result(T* variable) : variable_(variable), bytes_(sizeof(T)) {}
    void set(long long value) const {
        if (variable_) store_integer(variable_, bytes_, value);
    }

private:
    void* variable_ = nullptr;
    int bytes_ = 0;
};

class Buffer {
public:
    Buffer() = default;
    Buffer(const Buffer&) = delete;
    ~Buffer() { free(data); }

    operator text() const { return {data, size}; }
    // New bytes are blanks.
    PW_IO_ROUTINE void resize(ptrdiff_t wanted) {
        if (wanted >= capacity_) {
            capacity_ = 2 * wanted + 128;
            data = static_cast<char*>(realloc(data, size_t(capacity_)));
            if (!data) abort();
        }
        if (wanted > size) memset(data + size, ' ', size_t(wanted - size));
        size = wanted;
    }
    PW_IO_ROUTINE void add(text more) {
        resize(size + more.size());
        if (more.size()) memcpy(data + size - more.size(), more.data(), size_t(more.size()));
    }
    void add(char byte) {
        if (size + 1 < capacity_) data[size++] = byte;
        else add(byte, 1);
    }
    PW_IO_ROUTINE void add(char byte, ptrdiff_t count) {
        if (count <= 0) return;
        resize(size + count);
        memset(data + size - count, byte, size_t(count));
    }
    // Takes the next line without its end, and returns how many bytes of the file that was.
    ptrdiff_t read_line(FILE* file) {
        size_t room = size_t(capacity_);
        ptrdiff_t bytes = getline(&data, &room, file);
        capacity_ = ptrdiff_t(room);
        size = bytes < 0 ? 0 : bytes;
        if (size && data[size - 1] == '\n') --size;
        if (size && data[size - 1] == '\r') --size;
        clearerr(file);
        return bytes;
    }
    const char* c_str() {
        resize(size);
        data[size] = '\0';
        return data;
    }

    char* data = nullptr;
    ptrdiff_t size = 0;

private:
    ptrdiff_t capacity_ = 0;
};

constexpr char upper(char c) { return c >= 'a' && c <= 'z' ? char(c - 'a' + 'A') : c; }
constexpr bool is_digit(int c) { return c >= '0' && c <= '9'; }
inline text c_text(const char* bytes) { return {bytes, ptrdiff_t(strlen(bytes))}; }

PW_IO_ROUTINE bool same_word(text a, text b) {
    a = trim(a);
    if (a.size() != b.size()) return false;
    for (ptrdiff_t i = 0; i < a.size(); ++i)
        if (upper(a.data()[i]) != upper(b.data()[i])) return false;
    return true;
}

// A statement's first failure, and the variables that are told of it.
class Status {
public:
    Status() = default;
    Status(const Status&) = delete;

    bool ok() const { return code_ == 0; }
    int code() const { return code_; }

    // Always false, so that a caller can return it.
    [[gnu::format(printf, 3, 4)]] PW_IO_ROUTINE bool fail(int code, const char* format, ...) {
        if (code_) return false;
        code_ = code;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message_, sizeof message_, format, arguments);
        va_end(arguments);
        return false;
    }
    bool fail_from_system() { return fail(errno, "%s", strerror(errno)); }
    bool fail_at_end() { return fail(end_of_file, "End of file"); }

    // The place of `value` among the blank-separated `words`, from 1.
    PW_IO_ROUTINE int choose(text value, const char* words, const char* keyword, const char* statement) {
        for (int place = 1; *words; ++place) {
            size_t length = strcspn(words, " ");
            if (same_word(value, text(words, ptrdiff_t(length)))) return place;
            words += length + (words[length] != '\0');
        }
        return fail(bad_option, "Bad %s parameter in %s statement", keyword, statement);
    }

protected:
    // Ends the program on a failure that the statement does not provide for.
    PW_IO_ROUTINE void report() {
        bool* flag = code_ == end_of_file ? end_ : code_ == end_of_record ? eor_ : err_;
        if (end_) *end_ = false;
        if (eor_) *eor_ = false;
        if (err_) *err_ = false;
        iostat_.set(code_);
        if (ok()) return;
        if (flag) *flag = true;
        if (iomsg_.data()) iomsg_ = c_text(message_);
        if (flag || has_iostat_) return;
        fprintf(stderr, "Fortran runtime error: %s\n", message_);
        exit(2);
    }

    Result iostat_;
    bool has_iostat_ = false;
    chars iomsg_;
    bool *err_ = nullptr, *end_ = nullptr, *eor_ = nullptr;

private:
    int code_ = 0;
    char message_[512];
};

// The specifiers of every statement. A statement takes effect when its object is destroyed.
template <class Self, class Base> class Statement : public Base {
public:
    using Base::Base;
    template <class T> Self& iostat(T& variable) {
        this->iostat_ = Result(&variable);
        this->has_iostat_ = true;
        return self();
    }
    Self& iomsg(chars variable) {
        this->iomsg_.rebind(variable);
        return self();
    }
    Self& err(bool& failed) {
        this->err_ = &failed;
        return self();
    }

protected:
    Self& self() { return static_cast<Self&>(*this); }
};

}  // namespace pw::io
