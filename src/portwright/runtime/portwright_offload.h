// What an OpenMP offload port needs for std::vector, whose pointers lead to host memory. It includes nothing.
#ifndef PORTWRIGHT_OFFLOAD_H
#define PORTWRIGHT_OFFLOAD_H

// The device's address for one inside a resident array.
template <class T> inline T *pw_device_address(T *host)
{
    T *device = host;
#pragma omp target data use_device_ptr(host)
    device = host;
    return device;
}

// While it lasts, a vector points to its resident elements, so that a copy of it works on the device.
// The standard libraries all keep three pointers in a vector.
class pw_loan {
public:
    template <class Vector, class T>
    pw_loan(const Vector &vector, T *elements) : lender(const_cast<Vector *>(&vector))
    {
        static_assert(sizeof vector == sizeof own, "this library's vectors are not three pointers");
        __builtin_memcpy(own, lender, sizeof own);
        const Address shift = (Address)pw_device_address(elements) - own[0];  // 0 if it is on loan already
        const Address moved[3] = {own[0] + shift, own[1] + shift, own[2] + shift};
        __builtin_memcpy(lender, moved, sizeof own);
    }
    pw_loan(const pw_loan &) = delete;
    ~pw_loan() { __builtin_memcpy(lender, own, sizeof own); }

private:
    typedef __UINTPTR_TYPE__ Address;
    void *lender;
    Address own[3];
};

// The device's addresses of the rows of a vector of vectors.
template <class T> struct pw_rows_table {
    T **rows;
    long count;

    explicit pw_rows_table(long count) : rows(new T *[count]), count(count) {}
    pw_rows_table(pw_rows_table &&other) : rows(other.rows), count(other.count) { other.rows = nullptr; }
    ~pw_rows_table() { delete[] rows; }
};

template <class Rows> inline pw_rows_table<typename Rows::value_type::value_type> pw_row_table(const Rows &rows)
{
    typedef typename Rows::value_type::value_type T;
    pw_rows_table<T> table(rows.size());
    for (long row = 0; row < table.count; row++) table.rows[row] = pw_device_address(const_cast<T *>(rows[row].data()));
    return table;
}

#endif
