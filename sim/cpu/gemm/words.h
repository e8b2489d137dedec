/* Small integers packed into 32-bit words, and their GEMM kernels, which the BLAS lacks. */
#ifndef NZ_CPU_GEMM_WORDS_H
#define NZ_CPU_GEMM_WORDS_H

#include "base/isa.h"
#include "cpu/gemm/offsets.h"
#include "plan/planner.h"

/* The kernels work on complete groups of rows and of columns, so their buffers are padded to these
 * multiples. */
constexpr int NZ_ROW_GROUP = 8;
constexpr int NZ_COLUMN_GROUP = 16;

/* Two consecutive terms of a vector, as 16-bit integers. */
typedef uint32_t __attribute__((may_alias)) nz_word;

NZ_SPECIALISED nz_word nz_pack_int16_pair(int32_t first, int32_t second) {
    return ((uint32_t)first & UINT16_MAX) | (uint32_t)second << 16;
}

typedef struct {
    nz_word *data;
    int vector_step, word_step;
} nz_words;

static inline nz_words nz_offset_words(nz_words words, int64_t vector, int64_t word) {
    words.data += vector * words.vector_step + word * words.word_step;
    return words;
}

/* Rounds a stride up to an odd multiple of a cache line, so that successive rows map to different
 * cache sets. */
static inline int nz_pad_stride(int words) {
    return ((int)nz_ceil_div(words, NZ_COLUMN_GROUP) | 1) * NZ_COLUMN_GROUP;
}

/* Whether the panel is faster to pack with a `vector_step` of 1 than with a `word_step` of 1. */
static inline bool nz_packs_across(const nz_panel *panel) {
    return nz_is_contiguous_across(panel) && nz_has_long_runs(panel->vectors);
}

typedef struct {
    /* Packs in the layout that nz_packs_across chooses. `scales` has the reciprocal of each
     * vector's LSB. */
    nz_words (*pack)(const nz_panel *panel, const float *scales, nz_integer_part part, nz_word *to);
    /* Converts from a `word_step` of 1 to a `vector_step` of 1. */
    nz_words (*transpose)(nz_words from, int vectors, int words, nz_word *to);
} nz_packing_kernels;
NZ_DECLARE_VARIANTS(nz_packing_kernels, nz_packing_loops);

/* The product of one row group and some columns, whose `vector_step` is 1. */
typedef struct {
    nz_words rows, columns;
    int row_count, column_count, words;
    /* For multiply_bytes: each column's initial sum, from narrow_words. */
    const nz_word *initial_sums;
    double weight;
    bool add; /* add to `sums`, instead of overwriting them */
    double *sums;
    int pitch;
} nz_row_group_product;

NZ_SPECIALISED void nz_weigh_sums(const int32_t *integer_sums, int count, double weight, bool add,
                                  double *sums) {
    if (add) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            sums[i] += weight * integer_sums[i];
    } else {
#pragma omp simd
        for (int i = 0; i < count; i++)
            sums[i] = weight * integer_sums[i];
    }
}

typedef struct {
    void (*multiply)(const nz_row_group_product *product);
    /* Stores the bare sums, modulo 2^32, in `to`. */
    void (*multiply_wrapping)(const nz_row_group_product *product, int32_t *to, int pitch);

    /* Converts pairs of integers from -128 to 127 into half as many words of four bytes, in place.
     * Rows become unsigned, by adding 128. For columns, the word after the last receives the
     * initial sum that cancels this, and must fit the buffer. */
    void (*narrow_words)(nz_words packed, int vector_count, int word_count, bool is_columns);
    void (*multiply_bytes)(const nz_row_group_product *product);
    bool prefers_bytes; /* those two are faster than `multiply` */
} nz_int16_kernels;
NZ_DECLARE_VARIANTS(nz_int16_kernels, nz_int16_loops);

#endif
