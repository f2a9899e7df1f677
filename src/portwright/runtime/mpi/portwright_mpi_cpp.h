/* The C++ part of portwright_mpi.h. */

#include <algorithm>
#include <iterator>
#include <vector>

template <class Row> pw_long pw_vector_at(const void *rows, pw_long number)
{
    const Row &row = static_cast<const Row *>(rows)[number];
    return row.empty() ? 0 : PW_ADDRESS(row.data());
}
template <class Element> pw_row_finder *pw_finder_of(Element *const *) { return pw_pointer_at; }
template <class Element> pw_row_finder *pw_finder_of(const std::vector<Element> *) { return pw_vector_at<std::vector<Element>>; }
#define PW_ROWS(a) a, pw_finder_of(a)

/* To find where an object keeps its elements. */
template <class Object> Object &pw_mutable(const Object &object) { return const_cast<Object &>(object); }

template <class Vector> void pw_distribute_vector(const Vector &vector)
{
    pw_enter(vector.data(), (vector.size() ? vector.size() : vector.capacity()) * sizeof *vector.data());
}

template <class Table> void pw_distribute_rows(const Table &table)
{
    for (const auto &row : table)
        pw_distribute_vector(row);
}

template <class Element> Element *pw_distribute_new(Element *elements, size_t count)
{
    pw_enter(elements, count * sizeof(Element));
    return elements;
}

/* Becomes a distributed vector of zeros, which takes no memory until its elements are used. */
struct pw_zero_vector {
    explicit pw_zero_vector(size_t count) : count(count) {}
    template <class Vector, class = typename Vector::allocator_type> operator Vector() const
    {
        Vector vector;
        vector.reserve(count);
        while (vector.size() < count) {
            pw_long done = PW_ADDRESS(vector.data() + vector.size());
            vector.resize((std::min)(count, vector.size() + (size_t)PW_WINDOW / sizeof *vector.data()));
            pw_release(pw_greater(done - PW_PAGE, PW_ADDRESS(vector.data())), PW_ADDRESS(vector.data() + vector.size()));
        }
        pw_distribute_vector(vector);
        return vector;
    }
    size_t count;
};

template <class Vector> void pw_assign(Vector &to, const Vector &from)
{
    if (to.size() != from.size())
        to = pw_zero_vector(from.size()).operator Vector();
    if (&to != &from && from.size())
        pw_copy_bytes(to.data(), from.data(), from.size() * sizeof *from.data());
}

template <class Element> void pw_assign(std::vector<std::vector<Element>> &to, const std::vector<std::vector<Element>> &from)
{
    bool conforms = !pw_mpi.looping && to.size() == from.size();
    for (size_t row = 0; conforms && row < to.size(); row++)
        conforms = to[row].size() == from[row].size();
    if (!conforms) {
        pw_gather_rows(from.data(), 0, (pw_long)from.size() - 1);
        to = from;
        return pw_distribute_rows(to);
    }
    pw_split(0, to.size());
    pw_writes_rows(to.data(), 0, 0, 0, PW_FAR / 64);
    pw_reads_rows(from.data(), 0, 0, 0, PW_FAR / 64);
    pw_exchange();
    PW_EACH_PART(part)
        std::copy(from.begin() + part.first, from.begin() + part.end, to.begin() + part.first);
}

template <class Vector> Vector pw_copy_of(const Vector &from)
{
    Vector copy;
    pw_assign(copy, from);
    return copy;
}

template <class From, class To> To pw_copy_range(From first, From last, To to)
{
    static_assert(sizeof *first == sizeof *to, "the elements are copied as bytes");
    if (first != last)
        pw_copy_bytes(&*to, &*first, (size_t)(last - first) * sizeof *first);
    return to + (last - first);
}

template <class Iterator, class Element> void pw_fill_range(Iterator first, Iterator last, const Element &value)
{
    if (pw_mpi.looping || first == last)
        return std::fill(first, last, value);
    pw_split(0, last - first);
    pw_writes(&*first, 0, 0);
    pw_exchange();
    PW_EACH_PART(part)
        std::fill(first + part.first, first + part.end, value);
}

/* The elements of a container that belong to one part, for a range-based loop. */
template <class Iterator> struct pw_elements {
    Iterator first, last;
    Iterator begin() const { return first; }
    Iterator end() const { return last; }
};
template <class Container> auto pw_slice(Container &all, pw_part part) -> pw_elements<decltype(std::begin(all))>
{
    return {std::begin(all) + part.first, std::begin(all) + part.end};
}

template <class String> auto pw_path(const String &name, const char *mode) -> decltype(name.c_str())
{
    return pw_path(name.c_str(), mode);
}
