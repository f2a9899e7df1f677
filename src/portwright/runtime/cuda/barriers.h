// Barriers for the threads of a block. Threads that have returned are not waited for, nor counted.
#pragma once

#include "block.h"

PW_INLINE void __syncthreads(pw::Site site = {}) { pw::barrier(false, site); }
PW_INLINE int __syncthreads_count(int predicate, pw::Site site = {}) { return pw::barrier(predicate != 0, site); }
PW_INLINE int __syncthreads_or(int predicate, pw::Site site = {}) { return pw::barrier(predicate != 0, site) != 0; }
PW_INLINE int __syncthreads_and(int predicate, pw::Site site = {}) { return pw::barrier(predicate == 0, site) == 0; }
