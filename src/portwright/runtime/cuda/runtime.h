// All that nvcc gives a program without an #include.
#pragma once

#include "atomics.h"
#include "barriers.h"
#include "intrinsics.h"
#include "launch.h"
#include "maths.h"
#include "memory.h"
#include "packed.h"
#include "rounding.h"
#include "vectors.h"
#include "warp.h"
