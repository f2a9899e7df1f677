// Names a kernel for pw::launch.
#pragma once

// A template or an overloaded name is not a value, so it is wrapped: once to call it, once to ask for its type.
#define PW_KERNEL(...)                                                                             \
  pw::Kernel {                                                                                     \
    #__VA_ARGS__, [=](auto &&...pw_a) -> decltype(__VA_ARGS__(pw_a...)) { __VA_ARGS__(pw_a...); }, \
        [&](auto pw_probe) -> decltype(pw_probe(__VA_ARGS__)) { return {}; }                       \
  }
