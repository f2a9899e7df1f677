/* Rounds the program's arithmetic up or down at random, without bias, in any language.
 *
 * Code compiled with -fsanitize-coverage=trace-pc calls the function below in each basic block.
 * PW_ROUNDING_SEED picks the sequence.
 */
#include <fenv.h>
#include <stdint.h>
#include <stdlib.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

static uint64_t seed;
static __thread uint64_t state;

__attribute__((constructor(101))) static void start(void) {
  const char *setting = getenv("PW_ROUNDING_SEED");
  seed = setting ? strtoull(setting, 0, 10) : 0;
}

void __sanitizer_cov_trace_pc(void) {
  if (!seed) return;
  if (!state) state = seed * 0x9e3779b97f4a7c15u;
  state = state * 6364136223846793005u + 1442695040888963407u;
#ifdef __SSE2__
  /* Not fesetround, which printf and strtod would obey too. */
  _MM_SET_ROUNDING_MODE(state >> 63 ? _MM_ROUND_UP : _MM_ROUND_DOWN);
#else
  fesetround(state >> 63 ? FE_UPWARD : FE_DOWNWARD);
#endif
}
