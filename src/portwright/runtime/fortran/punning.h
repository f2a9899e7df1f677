// This program uses some bytes under two types, through EQUIVALENCE, COMMON or its arguments, so the compiler must not
// tell accesses apart by their types. This header comes first in each file. Other compilers need -fno-strict-aliasing.
#pragma once

#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC optimize("no-strict-aliasing")
#endif
