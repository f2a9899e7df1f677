// CLASS variables. The types of a family of extensions derive from Object, and so know their type at run time.
#pragma once

#include <utility>

#include "box.h"
#include "optional.h"
#include "pointers.h"

namespace pw {

// How to handle an object whose type is only known at run time.
struct Type {
    std::size_t size;
    void (*create)(void* place, const void* source);  // with its default value, if there is no source
    void (*destroy)(void* object);
    bool (*includes)(const struct Object& object);  // null unless it derives from Object
};

struct Object {
    Object() = default;
    Object(const Object&) = default;
    Object& operator=(const Object&) = default;
    virtual ~Object() = default;
    virtual const Type& dynamic_type() const = 0;
    // `alone` is false for an element of an array, which only an elemental FINAL procedure takes.
    virtual void run_finalizers(bool /*alone*/) {}
};

namespace detail {

template <class T> inline constexpr bool is_object = std::is_base_of_v<Object, T>;

template <class T> void create(void* place, const void* source) {
    if constexpr (std::is_abstract_v<T>) fail("An object of an abstract type cannot be made");
    else if (source) new (place) T(*static_cast<const T*>(source));
    else new (place) T();
}
template <class T> void destroy(void* object) { static_cast<T*>(object)->~T(); }
template <class T> bool includes(const Object& object) {
    if constexpr (is_object<T>) return dynamic_cast<const T*>(&object) != nullptr;
    else return false;
}

// Adjacent objects. `step` is the distance in bytes between their sources.
inline void* make(const Type& type, Index count = 1, const void* source = nullptr, Index step = 0) {
    char* start = static_cast<char*>(::operator new(count * type.size));
    for (Index i = 0; i < count; ++i) type.create(start + i * type.size, static_cast<const char*>(source) + i * step);
    return start;
}
inline void unmake(const Type& type, void* start, Index count = 1) {
    for (Index i = 0; i < count; ++i) type.destroy(static_cast<char*>(start) + i * type.size);
    ::operator delete(start);
}

}  // namespace detail

// Its address stands for the type.
template <class T>
inline constexpr Type type_of{sizeof(T), detail::create<T>, detail::destroy<T>,
                              detail::is_object<T> ? detail::includes<T> : nullptr};

// The SOURCE= of an ALLOCATE statement.
template <class T> struct Source {
    const T& value;
};
template <class T> Source<T> source(const T& value) { return {value}; }

// CLASS(T), ALLOCATABLE.
template <class T> class Polymorphic {
public:
    Polymorphic() = default;
    explicit Polymorphic(const T& value) : value_(static_cast<T*>(detail::make(value.dynamic_type(), 1, &value))) {}
    Polymorphic(const Polymorphic& other) {
        if (other.allocated()) assign(*other);
    }
    Polymorphic(Polymorphic&& other) noexcept : value_(other.release()) {}
    template <class U> Polymorphic(Polymorphic<U>&& other) : value_(other.release()) {}
    template <class U> Polymorphic(Box<U>&& other) : value_(other.release()) {}
    Polymorphic& operator=(Polymorphic other) noexcept {
        std::swap(value_, other.value_);
        return *this;
    }
    ~Polymorphic() { delete value_; }

    T& operator*() const { return *value_; }
    T* operator->() const { return value_; }
    T* get() const { return value_; }
    bool allocated() const { return value_ != nullptr; }

    template <class Recipe> int try_allocate(const Recipe& recipe) {
        return allocated() ? stat_allocation_failed : place(value_, recipe);
    }
    int try_deallocate() { return pw::try_deallocate(value_); }
    template <class Recipe> void allocate(const Recipe& recipe) {
        if (try_allocate(recipe) != 0) detail::refuse_allocation(true);
    }
    void deallocate() { pw::deallocate(value_); }
    void reset() { delete release(); }
    T* release() { return std::exchange(value_, nullptr); }
    void assign(const T& value) { *this = Polymorphic(value); }

    static int place(T*& pointer, const Type& type) {
        pointer = static_cast<T*>(detail::make(type));
        return 0;
    }
    template <class U> static int place(T*& pointer, Source<U> given) {
        pointer = Polymorphic(given.value).release();
        return 0;
    }

private:
    T* value_ = nullptr;
};

// CLASS(T), POINTER.
template <class T, class Recipe, detail::require<detail::is_object<T>> = 0>
int try_allocate(T*& pointer, const Recipe& recipe) {
    return Polymorphic<T>::place(pointer, recipe);
}
template <class T, class Recipe, detail::require<detail::is_object<T>> = 0> void allocate(T*& pointer, const Recipe& recipe) {
    try_allocate(pointer, recipe);
}

template <class T, int Rank> class PolymorphicArray;

// Of an object, an array, or whatever holds one; the declared type where there is no object.
template <class T> const Type& dynamic_type(const T& value) {
    if constexpr (detail::is_object<T>) {
        return value.dynamic_type();
    } else if constexpr (std::is_pointer_v<T>) {
        return value ? value->dynamic_type() : type_of<std::remove_const_t<std::remove_pointer_t<T>>>;
    } else if constexpr (detail::is_array_type<T>) {
        return pw::dynamic_type(value.count() > 0 ? value.data() : nullptr);
    } else {
        return pw::dynamic_type(value.get());
    }
}
template <class T, int Rank> const Type& dynamic_type(const PolymorphicArray<T, Rank>& array) { return array.type(); }

// CLASS(T), ALLOCATABLE, with bounds. The elements are as far apart as their dynamic type needs.
template <class T, int Rank = 1> class PolymorphicArray : public Pointer<T, Rank> {
    using View = Pointer<T, Rank>;

public:
    PolymorphicArray() = default;
    PolymorphicArray(const PolymorphicArray& other) : View() {
        if (other.allocated()) allocate(source(other), bounds_of(other));
    }
    template <class A, detail::require<A::rank == Rank> = 0> PolymorphicArray(const A& other) {
        allocate(source(other), bounds_of(other));
    }
    template <class U> PolymorphicArray(Allocatable<U, Rank>&& other) {
        if (other.allocated()) allocate(source(other), bounds_of(other));
        other.reset();
    }
    PolymorphicArray(PolymorphicArray&& other) noexcept { swap(other); }
    PolymorphicArray& operator=(PolymorphicArray other) noexcept {
        swap(other);
        return *this;
    }
    ~PolymorphicArray() { reset(); }

    bool allocated() const { return this->associated(); }
    const Type& type() const { return allocated() ? *type_ : type_of<T>; }

    int try_allocate(const Type& type, const Shape<Rank>& shape) {
        return allocated() ? stat_allocation_failed : adopt(type, detail::make(type, shape.count()), shape);
    }
    template <class U> int try_allocate(Source<U> given, const Shape<Rank>& shape) {
        if (allocated()) return stat_allocation_failed;
        const Type& type = pw::dynamic_type(given.value);
        char* start = static_cast<char*>(::operator new(shape.count() * type.size));
        for (Index i = 0; i < shape.count(); ++i) {
            if constexpr (detail::is_array_type<U>) type.create(start + i * type.size, &nth(given.value, i));
            else type.create(start + i * type.size, &given.value);
        }
        return adopt(type, start, shape);
    }
    int try_deallocate() {
        if (!allocated()) return stat_not_allocated;
        detail::unmake(*type_, this->data(), this->count());
        static_cast<View&>(*this) = nullptr;
        return 0;
    }
    template <class Recipe> void allocate(const Recipe& recipe, const Shape<Rank>& shape) {
        if (try_allocate(recipe, shape) != 0) detail::refuse_allocation(true);
    }
    void deallocate() {
        if (try_deallocate() != 0) detail::refuse_deallocation();
    }
    void reset() { try_deallocate(); }
    template <class A> void assign(const A& values) {
        PolymorphicArray fresh;
        fresh.allocate(source(values), detail::same_extents(*this, values) ? bounds_of(*this) : bounds_of(values));
        swap(fresh);
    }

private:
    int adopt(const Type& type, void* start, const Shape<Rank>& shape) {
        type_ = &type;
        static_cast<View&>(*this) = View(Strided<T>(static_cast<T*>(start), {shape.count()}, {Index(type.size)}), shape);
        return 0;
    }
    void swap(PolymorphicArray& other) {
        std::swap(static_cast<View&>(*this), static_cast<View&>(other));
        std::swap(type_, other.type_);
    }

    const Type* type_ = nullptr;
};

inline bool same_type_as(const Type& one, const Type& other) { return &one == &other; }
inline bool extends_type_of(const Type& one, const Type& mold) {
    if (&one == &mold || !one.includes || !mold.includes) return &one == &mold;
    void* sample = detail::make(one);
    const bool extends = mold.includes(*static_cast<Object*>(sample));
    detail::unmake(one, sample);
    return extends;
}

// The guards of SELECT TYPE, and the selector as the type that a guard names.
template <class T, class S> bool type_is(const S& selector) {
    if constexpr (detail::is_object<T>) return &dynamic_type(selector) == &type_of<T>;
    else return true;
}
template <class T, class S> bool class_is(const S& selector) {
    if constexpr (detail::is_array_type<S>) return extends_type_of(dynamic_type(selector), type_of<T>);
    else return detail::includes<T>(selector);
}
template <class T, class S> decltype(auto) narrowed(S&& selector) {
    using Plain = std::remove_reference_t<S>;
    if constexpr (detail::is_array_type<Plain>) {
        auto* first = const_cast<T*>(static_cast<const T*>(selector.data()));
        return Pointer<T, Plain::rank>(parts(selector, *first)).with_bounds_of(selector);
    } else {
        return static_cast<std::conditional_t<std::is_const_v<Plain>, const T&, T&>>(selector);
    }
}

// The parent component.
template <class T, class Whole> auto& parent(Whole&& whole) {
    return static_cast<std::conditional_t<std::is_const_v<std::remove_reference_t<Whole>>, const T&, T&>>(whole);
}

// An object of exactly the type T until the end of the statement, even if it is the parent component of another.
template <class T> class Sliced {
public:
    explicit Sliced(T& object) : object_(object) {
        if constexpr (std::is_const_v<T>) {
            if (&object.dynamic_type() != &type_of<Plain>) copy_.assign(object);
        } else {
            if (&object.dynamic_type() != &type_of<Plain>) copy_.assign(std::move(object));
        }
    }
    Sliced(const Sliced&) = delete;
    ~Sliced() {
        if constexpr (!std::is_const_v<T>) {
            if (copy_.allocated()) object_ = std::move(*copy_);
        }
    }
    T& operator*() const { return copy_.allocated() ? *copy_ : object_; }

private:
    using Plain = std::remove_const_t<T>;
    T& object_;
    Box<Plain> copy_;
};

}  // namespace pw
