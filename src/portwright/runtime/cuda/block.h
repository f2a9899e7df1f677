// What a thread can ask of the scheduler of its block.
#pragma once

#include "hooks.h"

// The emulator brings the scheduler in its library.
#ifdef PW_EMULATOR
#define PW_SCHEDULER
#else
#define PW_SCHEDULER inline
#endif

namespace pw {

// What the lanes of a warp bring to an operation, and what each takes away.
struct Lanes {
  uint64_t value[32];
  uint64_t result[32];
  unsigned char source[32];
};

using Combine = void (*)(Lanes &, unsigned members);

// Waits for every thread of the block that has not returned, and counts those that `vote`.
PW_SCHEDULER int barrier(bool vote, Site site);

// Waits for the lanes in `mask` that have not returned, and gives this lane's result of `combine`.
PW_SCHEDULER uint64_t exchange(unsigned mask, uint64_t value, int source, Combine combine, Site site);

// Waits until no lane of the warp is at an earlier `place`, and gives the lanes that are at this one.
PW_SCHEDULER unsigned converge(uintptr_t place = __builtin_LINE());

PW_INLINE unsigned thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
PW_INLINE int lane() { return thread_rank() % 32; }

}  // namespace pw

#ifndef PW_EMULATOR
#include "scheduler.h"
#endif
