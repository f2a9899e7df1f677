// A thread that polls memory must let the thread that it waits for run.
#pragma once

#include "language.h"

namespace pw {

inline thread_local void (*give_way_hook)() = nullptr;

PW_INLINE void polled() {
  if (!ran_whole_block && give_way_hook) give_way_hook();
}

}  // namespace pw
