// CLASS(*) scalars.
#pragma once

#include "polymorphic.h"
#include "strings.h"

namespace pw {

// An argument or a pointer. It refers to a value of any type, or to the characters of a string.
class AnyValue {
public:
    AnyValue() = default;
    AnyValue(Absent) {}
    AnyValue(std::nullptr_t) {}
    AnyValue(const Type& type, const void* value, Index count) : type_(&type), value_(const_cast<void*>(value)), count_(count) {}
    template <class T> AnyValue(const T& value) {
        if constexpr (std::is_convertible_v<const T&, text>) *this = {type_of<char>, text(value).data(), text(value).size()};
        else if constexpr (detail::is_object<T>) *this = {value.dynamic_type(), &value, 1};
        else *this = {type_of<T>, &value, 1};
    }
    template <class T> static AnyValue at(const T* pointer) { return pointer ? AnyValue(*pointer) : AnyValue(); }

    bool present() const { return value_ != nullptr; }
    bool associated() const { return value_ != nullptr; }
    bool associated(AnyValue target) const { return value_ && value_ == target.value_; }
    const Type& type() const { return *type_; }
    void* address() const { return value_; }
    Index count() const { return count_; }

private:
    const Type* type_ = &type_of<Absent>;
    void* value_ = nullptr;
    Index count_ = 0;
};

inline int try_allocate(AnyValue& pointer, const Type& type) {
    pointer = {type, detail::make(type), 1};
    return 0;
}
template <class T> int try_allocate(AnyValue& pointer, Source<T> given) {
    const AnyValue from = given.value;
    pointer = {from.type(), detail::make(from.type(), from.count(), from.address(), Index(from.type().size)), from.count()};
    return 0;
}
template <class Recipe> void allocate(AnyValue& pointer, const Recipe& recipe) { try_allocate(pointer, recipe); }
inline int try_deallocate(AnyValue& pointer) {
    if (!pointer.associated()) return stat_not_allocated;
    detail::unmake(pointer.type(), pointer.address(), pointer.count());
    pointer = nullptr;
    return 0;
}

// An allocatable.
class AnyBox {
public:
    AnyBox() = default;
    explicit AnyBox(AnyValue value) {
        if (value.present()) allocate(source(value));
    }
    AnyBox(const AnyBox& other) : AnyBox(*other) {}
    AnyBox(AnyBox&& other) noexcept : value_(std::exchange(other.value_, nullptr)) {}
    AnyBox& operator=(AnyBox other) noexcept {
        std::swap(value_, other.value_);
        return *this;
    }
    ~AnyBox() { reset(); }

    const AnyValue& operator*() const { return value_; }
    bool allocated() const { return value_.associated(); }
    template <class Recipe> int try_allocate(const Recipe& recipe) {
        return allocated() ? stat_allocation_failed : pw::try_allocate(value_, recipe);
    }
    int try_deallocate() { return pw::try_deallocate(value_); }
    template <class Recipe> void allocate(const Recipe& recipe) {
        if (try_allocate(recipe) != 0) detail::refuse_allocation(true);
    }
    void deallocate() { pw::deallocate(value_); }
    void reset() { try_deallocate(); }
    void assign(AnyValue value) { *this = AnyBox(value); }

private:
    AnyValue value_;
};

inline const Type& dynamic_type(const AnyValue& value) { return value.type(); }
inline const Type& dynamic_type(const AnyBox& box) { return (*box).type(); }

template <class T> bool holds(AnyValue selector) {
    return &selector.type() == &type_of<std::conditional_t<std::is_same_v<T, text>, char, T>>;
}
template <class T> bool holds_class(AnyValue selector) {
    return selector.type().includes && detail::includes<T>(*static_cast<Object*>(selector.address()));
}
template <class T> decltype(auto) held_as(AnyValue selector) {
    if constexpr (std::is_same_v<T, text>) return chars(static_cast<char*>(selector.address()), selector.count());
    else return *static_cast<T*>(selector.address());
}

}  // namespace pw
