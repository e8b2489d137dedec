/* The GEMM micro-kernel for 16-bit and 8-bit integers with 32-bit sums. */
#include "cpu/gemm/word_vectors.h"
#include "cpu/gemm/words.h"

#include <string.h>

constexpr int LANES = NZ_WORD_LANES;
constexpr int MAX_VECTORS = LANES == 16 ? 4 : 2;
constexpr int ROWS = NZ_ROW_GROUP / 2;

NZ_SPECIALISED void multiply_block(const nz_row_group_product *p, bool is_bytes, nz_words rows,
                                   int first, int vectors, int32_t *block, ptrdiff_t pitch) {
    nz_word_vector sums[ROWS * MAX_VECTORS];
#pragma GCC unroll 16
    for (int i = 0; i < ROWS * vectors; i++) {
        nz_word_vector initial = {};
        if (is_bytes)
            memcpy(&initial, p->initial_sums + first + (ptrdiff_t)(i % vectors) * LANES,
                   sizeof initial);
        sums[i] = initial;
    }
    const nz_word *row = rows.data, *columns = p->columns.data + first;
    for (int left = p->words, step = p->columns.word_step; left > 0;
         left--, row += rows.word_step, columns += step) {
        nz_word_vector b[MAX_VECTORS];
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            memcpy(&b[v], columns + v * LANES, sizeof(nz_word_vector));
#pragma GCC unroll 4
        for (int r = 0; r < ROWS; r++) {
            nz_word_vector a = (nz_word_vector){0} + row[(int64_t)r * rows.vector_step];
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] = is_bytes
                                            ? nz_add_quad_products(sums[r * vectors + v], a, b[v])
                                            : nz_add_pair_products(sums[r * vectors + v], a, b[v]);
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < ROWS * vectors; i++) {
        nz_word_vector sum = sums[i];
        memcpy(block + i / vectors * pitch + (ptrdiff_t)(i % vectors) * LANES, &sum, sizeof sum);
    }
}

/* Stores the 32-bit sums in `to`, or if that is nullptr, their weighted values in p->sums. */
NZ_SPECIALISED void multiply_vectors(const nz_row_group_product *p, bool is_bytes, int first,
                                     int vectors, int32_t *to, ptrdiff_t pitch) {
    alignas(64) int32_t block[NZ_ROW_GROUP * MAX_VECTORS * LANES];
    const int width = vectors * LANES;
    for (int64_t row = 0; row < p->row_count; row += ROWS)
        multiply_block(p, is_bytes, nz_offset_words(p->rows, row, 0), first, vectors,
                       to ? to + row * pitch + first : block + row * width, to ? pitch : width);
    for (ptrdiff_t row = 0; !to && row < p->row_count; row++)
        nz_weigh_sums(block + row * width, width, p->weight, p->add,
                      p->sums + row * p->pitch + first);
}

NZ_SPECIALISED void multiply_columns(const nz_row_group_product *p, bool is_bytes, int32_t *to,
                                     int pitch) {
    int at = 0;
    for (; p->column_count - at > (MAX_VECTORS - 1) * LANES; at += MAX_VECTORS * LANES)
        multiply_vectors(p, is_bytes, at, MAX_VECTORS, to, pitch);
    for (; p->column_count - at > LANES; at += 2 * LANES)
        multiply_vectors(p, is_bytes, at, 2, to, pitch);
    if (at < p->column_count)
        multiply_vectors(p, is_bytes, at, 1, to, pitch);
}

static void multiply_pairs(const nz_row_group_product *product) {
    multiply_columns(product, false, nullptr, 0);
}

[[gnu::nonnull]] static void multiply_wrapping(const nz_row_group_product *product, int32_t *to,
                                               int pitch) {
    multiply_columns(product, false, to, pitch);
}

static void multiply_bytes(const nz_row_group_product *product) {
    multiply_columns(product, true, nullptr, 0);
}

constexpr uint32_t UNSIGNED_OFFSETS = 0x80808080;

NZ_SPECIALISED uint32_t get_low_bytes(uint32_t pair) {
    return (pair & 0xff) | (pair >> 8 & 0xff00);
}

NZ_SPECIALISED uint32_t join_pairs(uint32_t first, uint32_t second, uint32_t offsets) {
    return (get_low_bytes(first) | get_low_bytes(second) << 16) ^ offsets;
}

/* Each word is written after the two that it replaces are read, also in SIMD order. */
static void narrow_along(nz_word *words, int word_count, uint32_t offsets) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < word_count / 2; i++)
        words[i] = join_pairs(words[2 * i], words[2 * i + 1], offsets);
    if (word_count % 2)
        words[word_count / 2] = join_pairs(words[word_count - 1], 0, offsets);
}

static void narrow_across(nz_words packed, int vector_count, int word_count, uint32_t offsets) {
    for (int word = 0; word < word_count; word += 2) {
        const bool has_second = word + 1 < word_count;
        const nz_word *first = nz_offset_words(packed, 0, word).data;
        const nz_word *second = nz_offset_words(packed, 0, word + has_second).data;
        const uint32_t mask = has_second ? UINT32_MAX : 0;
        nz_word *to = nz_offset_words(packed, 0, word / 2).data;
#pragma omp simd
        for (int i = 0; i < vector_count; i++)
            to[i] = join_pairs(first[i], second[i] & mask, offsets);
    }
}

/* The sum of (a + 128) b exceeds the sum of a b by the sum of 128 b. */
static void store_initial_sums(nz_words columns, int column_count, int quad_count) {
    for (int first = 0; first < column_count; first += LANES) {
        nz_word_vector sum = {}, b;
        for (int word = 0; word < quad_count; word++) {
            memcpy(&b, nz_offset_words(columns, first, word).data, sizeof b);
            sum = nz_add_quad_products(sum, (nz_word_vector){} + UNSIGNED_OFFSETS, b);
        }
        sum = -sum;
        memcpy(nz_offset_words(columns, first, quad_count).data, &sum, sizeof sum);
    }
}

static void narrow_words(nz_words packed, int vector_count, int word_count, bool is_columns) {
    const uint32_t offsets = is_columns ? 0 : UNSIGNED_OFFSETS;
    if (packed.vector_step == 1)
        narrow_across(packed, vector_count, word_count, offsets);
    else
        for (int i = 0; i < vector_count; i++)
            narrow_along(nz_offset_words(packed, i, 0).data, word_count, offsets);
    if (is_columns)
        store_initial_sums(packed, vector_count, (word_count + 1) / 2);
}

const nz_int16_kernels NZ_VARIANT(nz_int16_loops) = {
    multiply_pairs, multiply_wrapping, narrow_words, multiply_bytes, .prefers_bytes = LANES == 16};
