// Procedures as arguments, and procedure pointers.
#pragma once

#include <utility>

#include "config.h"

namespace pw {

namespace detail {
// Without an interface, a caller cannot know whether the callee takes a scalar or an array that starts there.
template <class T> struct Either {
    T* address;
    operator T&() const { return *address; }
    operator T*() const { return address; }
};
template <class Argument> struct Loosen {
    static Argument&& from(Argument& value) { return static_cast<Argument&&>(value); }
};
template <class T> struct Loosen<T&> {
    static Either<T> from(T& value) { return {&value}; }
};
template <class T> struct Loosen<T*> {
    static Either<T> from(T* value) { return {value}; }
};
}  // namespace detail

template <class Signature> class Function;

// Refers to a function, or to an internal procedure for as long as its host runs. It owns nothing.
template <class Result, class... Arguments> class Function<Result(Arguments...)> {
public:
    constexpr Function() = default;
    constexpr Function(std::nullptr_t) {}
    constexpr Function(Absent) {}
    template <class Other, class... Others>
    Function(Other (*function)(Others...))
        : target_(reinterpret_cast<void*>(function)), call_(&call<Other(Others...)>) {}
    template <class Lambda, detail::require<std::is_class_v<Lambda>> = 0>
    Function(const Lambda& lambda) : target_(const_cast<Lambda*>(&lambda)), call_(&call<Lambda>) {}

    Result operator()(Arguments... arguments) const { return call_(target_, static_cast<Arguments&&>(arguments)...); }
    explicit constexpr operator bool() const { return target_ != nullptr; }
    constexpr bool present() const { return target_ != nullptr; }
    friend constexpr bool operator==(Function left, Function right) { return left.target_ == right.target_; }

private:
    template <class Target> static Result call(void* target, Arguments... arguments) {
        Target& procedure = *reinterpret_cast<Target*>(target);
        if constexpr (std::is_invocable_r_v<Result, Target&, Arguments...>) {
            return static_cast<Result>(procedure(static_cast<Arguments&&>(arguments)...));
        } else if constexpr (std::is_invocable_r_v<Result, Target&,
                                                   decltype(detail::Loosen<Arguments>::from(arguments))...>) {
            return static_cast<Result>(procedure(detail::Loosen<Arguments>::from(arguments)...));
        } else {
            fail("A procedure passed as an argument was called with arguments that do not fit it");
        }
    }

    void* target_ = nullptr;
    Result (*call_)(void*, Arguments...) = nullptr;
};

}  // namespace pw
