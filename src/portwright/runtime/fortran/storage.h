// Bytes that several variables share, through COMMON, EQUIVALENCE or an argument of another type.
#pragma once

#include "config.h"

namespace pw {

template <std::size_t Size> struct Storage {
    alignas(16) char bytes[Size ? Size : 1];
};

// For storage that is too large for the stack.
struct HeapStorage {
    char* const bytes;

    explicit HeapStorage(std::size_t size) : bytes(static_cast<char*>(std::calloc(size, 1))) {
        if (!bytes) fail("Allocation would exceed memory limit", 1);
    }
    HeapStorage(const HeapStorage&) = delete;
    ~HeapStorage() { std::free(bytes); }
};

template <class T> PW_HD T* as(const void* address) { return static_cast<T*>(const_cast<void*>(address)); }
template <class T> PW_HD T& at(char* address) { return *as<T>(address); }

}  // namespace pw
