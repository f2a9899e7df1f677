/* Stands in for gcc's OpenMP library, which is handed each parallel region as a function, and runs none of them. */
#define SKIPPED(name) void GOMP_##name(void) {}
SKIPPED(parallel)
SKIPPED(parallel_sections)
SKIPPED(parallel_loop_static)
SKIPPED(parallel_loop_dynamic)
SKIPPED(parallel_loop_guided)
SKIPPED(parallel_loop_runtime)
SKIPPED(parallel_loop_nonmonotonic_dynamic)
SKIPPED(parallel_loop_nonmonotonic_guided)
SKIPPED(parallel_loop_nonmonotonic_runtime)
SKIPPED(parallel_loop_maybe_nonmonotonic_runtime)
