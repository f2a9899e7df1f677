/* The program's memory at a region's entry, and what a forked run of the region makes of it. */
#ifndef PW_MEMORY_H
#define PW_MEMORY_H

#include "probe.h"

/* What one run left behind: the pages it wrote. Shared between processes. */
struct pw_image {
  int64_t complete, traces;
  double seconds;
  unsigned char *written;
  char *pages;
};

enum pw_role { PW_COMPARED, PW_SCRATCH, PW_FILLED_REAL32, PW_FILLED_REAL64, PW_FILLED_INTEGER };

/* Notes a variable that the next region names. With `size` 0 it runs to the end of the block that holds it. */
void pw_memory_note(char *start, size_t size, enum pw_role role);
void pw_memory_forget_notes(void);

/* Lists the data, the heap blocks, the noted variables and the stack from `frames` up. */
void pw_memory_survey(char *frames);
void pw_memory_perturb(void);
void pw_memory_shake_last_bits(int reals, uint64_t seed);

struct pw_image *pw_image_new(void);
void pw_image_free(struct pw_image *image);
void pw_image_capture(struct pw_image *image);
size_t pw_image_changed_bytes(const struct pw_image *image);

/* Fills the stretches of zeros on which a run wrote, so that storing zeros there shows. Returns whether any were. */
int pw_memory_fill_rewritten_zeros(const struct pw_image *image);

/* Whether `actual` is `expected`: bit for bit if `reals` is 0, else as closely as the `samples` are. */
enum pw_finding pw_image_compare(const struct pw_image *expected, const struct pw_image *actual, int reals,
                                 struct pw_image *const *samples, int sample_count, struct pw_evidence *evidence);

#endif
