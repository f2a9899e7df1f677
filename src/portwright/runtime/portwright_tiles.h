/* The micro-kernel of loops that Portwright has blocked. SPDX-License-Identifier: Apache-2.0
 *
 * For C99 and later and for C++, with gcc or clang. The width of a vector and the number of registers come from
 * the compiler's target, and change only the speed.
 */
#ifndef PORTWRIGHT_TILES_H
#define PORTWRIGHT_TILES_H

#include "portwright.h"

#if defined(__AVX512F__)
#define PW_VECTOR_BYTES 64
#elif defined(__AVX__)
#define PW_VECTOR_BYTES 32
#else
#define PW_VECTOR_BYTES 16
#endif

/* The block of results that stays in registers: rows, and vectors in a row. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define PW_BLOCK_ROWS 8
#define PW_BLOCK_VECTORS 3
#else
#define PW_BLOCK_ROWS 6
#define PW_BLOCK_VECTORS 2
#endif

/* That block and its operands need 15 of 16 registers. gcc would spill them to keep values of the loops around. */
#if defined(__x86_64__) && defined(__SSE2__) && !defined(__AVX512F__) && !defined(__clang__)
#define PW_FREE_REGISTERS_() \
    __asm__ __volatile__("" : : : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                         "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
#else
#define PW_FREE_REGISTERS_() (void)0
#endif

/* The length of a buffer's row: an odd number of whole cache lines, so that a column spreads over the cache. */
#define PW_ROW(pw_type, pw_count) (((((pw_count) + 15) / 16 * 16 * sizeof(pw_type) + 63) / 64 | 1) * 64 / sizeof(pw_type))

/* A tile size of at most pw_most, in whole units if it can, that cuts pw_count evenly into some pw_parts tiles. */
PW_FUNCTION long pw_even_tile(long pw_count, long pw_most, long pw_parts, long pw_unit)
{
    long pw_tiles = (pw_max(pw_count, 1) - 1) / (pw_most * pw_parts) * pw_parts + pw_parts;
    return pw_min(pw_most, (pw_max(pw_count, 1) - 1) / (pw_tiles * pw_unit) * pw_unit + pw_unit);
}

/* Room for pw_count items that starts on a cache line, or null. pw_release frees it. */
PW_FUNCTION void *pw_reserve(long pw_count, pw_size pw_each)
{
    char *pw_block, *pw_start;
    pw_size pw_wanted = pw_count > 0 ? (pw_size)pw_count : 0;
    if (pw_wanted > (~(pw_size)0 / 2 - PW_ALIGNMENT) / pw_each) return 0;
    pw_block = (char *)__builtin_malloc(pw_wanted * pw_each + PW_ALIGNMENT);
    if (!pw_block) return 0;
    pw_start = pw_block + (PW_ALIGNMENT - (pw_address)pw_block % PW_ALIGNMENT);
    __builtin_memcpy(pw_start - sizeof pw_block, &pw_block, sizeof pw_block);
    return pw_start;
}

PW_FUNCTION void pw_release(void *pw_start)
{
    if (pw_start) pw_free(pw_start);
}

/* For a tile that the loops fill only in part. */
#define PW_CLEAR(pw_buffer, pw_rows) __builtin_memset(pw_buffer, 0, (pw_size)(pw_rows) * sizeof (pw_buffer)[0])

/* Repeats the last column up to the end of its vector, so that spare lanes only do again what a real lane does. */
#define PW_PAD(pw_type, pw_buffer, pw_rows, pw_columns) \
    do { \
        for (long pw_x = (pw_columns); pw_x % (long)(PW_VECTOR_BYTES / sizeof(pw_type)); pw_x++) \
            for (long pw_y = 0; pw_y < (pw_rows); pw_y++) (pw_buffer)[pw_y][pw_x] = (pw_buffer)[pw_y][pw_x - 1]; \
    } while (0)

/* In the formula of PW_UPDATE_TILE: sums[i][j], buffer[i][k], buffer[k][i] and buffer[k][j], as vectors along j. */
#define PW_SUM pw_block[pw_r][pw_v]
#define PW_IK(pw_buffer) ((pw_buffer)[pw_i + pw_r][pw_k] - pw_zero)
#define PW_KI(pw_buffer) ((pw_buffer)[pw_k][pw_i + pw_r] - pw_zero)
#define PW_KJ(pw_buffer) ((pw_vector)PW_AT_(pw_buffer, pw_k))
#define PW_ALL(pw_constant) ((__typeof__(pw_zero[0]))(pw_constant) - pw_zero)

/* For a formula that vectors cannot express: it names one lane of each, and the compiler joins the lanes if it can. */
#define PW_LANE_SUM (PW_SUM[pw_l])
#define PW_LANE_IK(pw_buffer) ((pw_buffer)[pw_i + pw_r][pw_k])
#define PW_LANE_KI(pw_buffer) ((pw_buffer)[pw_k][pw_i + pw_r])
#define PW_LANE_KJ(pw_buffer) ((pw_buffer)[pw_k][pw_j + pw_v * pw_lanes + pw_l])
#define PW_BY_LANE(pw_formula) \
    __extension__({ \
        pw_vector pw_result = pw_zero; \
        for (int pw_l = 0; pw_l < pw_lanes; pw_l++) pw_result[pw_l] = pw_formula; \
        pw_result; \
    })

/* `x op y ? then : otherwise` in each lane. */
#ifdef __cplusplus
#define PW_SELECT(pw_test, pw_then, pw_otherwise) ((pw_test) ? (pw_then) : (pw_otherwise))
#else
#define PW_SELECT(pw_test, pw_then, pw_otherwise) \
    ((pw_vector)((pw_mask)(pw_otherwise) ^ (((pw_mask)(pw_otherwise) ^ (pw_mask)(pw_then)) & (pw_mask)(pw_test))))
#endif
/* For integers. In C, gcc finds these instructions only when asked for them. */
#define PW_MIN(pw_x, pw_y) PW_EXTREME_(pmin, pw_x, pw_y, PW_SELECT((pw_x) < (pw_y), pw_x, pw_y))
#define PW_MAX(pw_x, pw_y) PW_EXTREME_(pmax, pw_x, pw_y, PW_SELECT((pw_x) > (pw_y), pw_x, pw_y))
#if !defined(__cplusplus) && !defined(__clang__) && defined(__AVX2__)
typedef int pw_ints __attribute__((__vector_size__(PW_VECTOR_BYTES)));
#ifdef __AVX512F__
#define PW_INTS_(pw_op, pw_x, pw_y) __builtin_ia32_##pw_op##sd512_mask(pw_x, pw_y, pw_x, 0xffff)
#else
#define PW_INTS_(pw_op, pw_x, pw_y) __builtin_ia32_##pw_op##sd256(pw_x, pw_y)
#endif
#define PW_EXTREME_(pw_op, pw_x, pw_y, pw_general) \
    __builtin_choose_expr(__builtin_types_compatible_p(pw_vector, pw_ints), \
                          (pw_vector)PW_INTS_(pw_op, (pw_ints)(pw_x), (pw_ints)(pw_y)), pw_general)
#else
#define PW_EXTREME_(pw_op, pw_x, pw_y, pw_general) pw_general
#endif

#define PW_FABS(pw_x) ((pw_vector)((pw_mask)(pw_x) & ~(pw_mask)(-pw_zero)))

/* for i < rows, j < columns, and then k < depth in order:  sums[i][j] = formula */
#define PW_UPDATE_TILE(pw_type, pw_sums, pw_rows, pw_columns, pw_depth, pw_formula) \
    PW_UPDATE_PART(pw_type, pw_sums, pw_rows, pw_columns, pw_depth, 1, pw_formula)

/* The same, for the blocks of registers that are `wanted`: a condition on these limits of a block in the tile. */
#define PW_TOP pw_i
#define PW_BOTTOM (pw_i + pw_block_rows)
#define PW_LEFT pw_j
#define PW_RIGHT pw_min(pw_j + pw_block_columns, pw_width)
#define PW_UPDATE_PART(pw_type, pw_sums, pw_rows, pw_columns, pw_depth, pw_wanted, pw_formula) \
    do { \
        typedef pw_type pw_vector __attribute__((__vector_size__(PW_VECTOR_BYTES))); \
        typedef pw_type pw_stored __attribute__((__vector_size__(PW_VECTOR_BYTES), __may_alias__, __aligned__(1))); \
        const pw_vector pw_zero = {0}; \
        typedef __typeof__(pw_zero < pw_zero + 1) pw_mask __attribute__((__unused__)); \
        enum { pw_lanes = PW_VECTOR_BYTES / sizeof(pw_type) }; \
        const long pw_height = (pw_rows), pw_width = (pw_columns), pw_steps = (pw_depth); \
        long pw_j = 0; \
        PW_PAD(pw_type, pw_sums, pw_height, pw_width); \
        PW_FREE_REGISTERS_(); \
        for (; pw_j + (PW_BLOCK_VECTORS - 1) * pw_lanes < pw_width; pw_j += PW_BLOCK_VECTORS * pw_lanes) \
            PW_COLUMNS_(pw_sums, PW_BLOCK_VECTORS, pw_wanted, pw_formula) \
        for (; pw_j < pw_width; pw_j += pw_lanes) PW_COLUMNS_(pw_sums, 1, pw_wanted, pw_formula) \
    } while (0)

#define PW_AT_(pw_buffer, pw_row) (*(pw_stored *)&(pw_buffer)[pw_row][pw_j + pw_v * pw_lanes])

#define PW_EACH_(pw_down, pw_across) \
    _Pragma("GCC unroll 8") for (int pw_r = 0; pw_r < pw_down; pw_r++) \
        _Pragma("GCC unroll 8") for (int pw_v = 0; pw_v < pw_across; pw_v++)

#define PW_BLOCK_(pw_sums, pw_down, pw_across, pw_wanted, pw_formula) \
    { \
        enum { pw_block_rows = pw_down, pw_block_columns = pw_across * pw_lanes }; \
        if (pw_wanted) { \
            pw_vector pw_block[pw_down][pw_across]; \
            PW_EACH_(pw_down, pw_across) PW_SUM = PW_AT_(pw_sums, pw_i + pw_r); \
            for (long pw_k = 0; pw_k < pw_steps; pw_k++) { \
                PW_EACH_(pw_down, pw_across) PW_SUM = pw_formula; \
            } \
            PW_EACH_(pw_down, pw_across) PW_AT_(pw_sums, pw_i + pw_r) = PW_SUM; \
        } \
    }

#define PW_COLUMNS_(pw_sums, pw_across, pw_wanted, pw_formula) \
    { \
        long pw_i = 0; \
        for (; pw_i + PW_BLOCK_ROWS <= pw_height; pw_i += PW_BLOCK_ROWS) \
            PW_BLOCK_(pw_sums, PW_BLOCK_ROWS, pw_across, pw_wanted, pw_formula) \
        for (; pw_i < pw_height; pw_i++) PW_BLOCK_(pw_sums, 1, pw_across, pw_wanted, pw_formula) \
    }

#endif
