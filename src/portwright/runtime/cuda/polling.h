// A thread that polls memory must let the thread that it waits for run.
#pragma once

#include "language.h"

namespace pw {

inline thread_local void (*give_way_hook)() = nullptr;
inline thread_local unsigned fruitless_polls = 0;

PW_INLINE void polled() {
  if (++fruitless_polls % 64 == 0 && give_way_hook) give_way_hook();
}

}  // namespace pw
