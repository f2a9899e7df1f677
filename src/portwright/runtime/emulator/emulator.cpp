// The emulator's library. It is one unit, so that the checks are inlined into the hooks.
#define PW_EMULATOR
#define PW_EMULATOR_LIBRARY

#include "../cuda/grid.h"
#include "../cuda/memory.h"
#include "../cuda/scheduler.h"
#include "../cuda/warp.h"
#include "instrumentation.h"
