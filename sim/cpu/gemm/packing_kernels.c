/* Packs a panel's values as small integers. */
#include "base/transpose_4x4.h"
#include "cpu/gemm/words.h"

/* The conversion of a panel's values to integers. `is_f64` is a compile-time constant. */
typedef struct {
    const void *data;
    bool is_f64;
    nz_integer_part part;
} reader;

NZ_SPECIALISED int32_t load_integer(const reader *from, int64_t index, float scale) {
    int32_t x = from->is_f64 ? (int32_t)(((const double *)from->data)[index] * (double)scale)
                             : (int32_t)(((const float *)from->data)[index] * scale);
    return nz_get_integer_part(x, from->part);
}

NZ_SPECIALISED nz_words pack_across(const nz_panel *panel, const reader *from, const float *scales,
                                    nz_word *to) {
    const nz_offsets *vectors = panel->vectors, *terms = panel->terms;
    const nz_words packed = {to, 1, nz_pad_stride(vectors->count)};
    for (int term = 0; term < terms->count; term += 2) {
        const int64_t at[] = {terms->at[term], terms->at[NZ_MIN(term + 1, terms->count - 1)]};
        for (int run = 0; run < vectors->runs; run++) {
            const int start = vectors->run_starts[run], end = vectors->run_starts[run + 1];
            const int64_t shift = vectors->at[start] - start;
#pragma omp simd
            for (int i = start; i < end; i++)
                to[i] = nz_pack_int16_pair(load_integer(from, at[0] + shift + i, scales[i]),
                                           load_integer(from, at[1] + shift + i, scales[i]));
        }
        for (int i = 0; term + 1 == terms->count && i < vectors->count; i++)
            to[i] &= UINT16_MAX;
        to += packed.word_step;
    }
    return packed;
}

NZ_SPECIALISED void store_term(int32_t value, nz_word *vector, int term) {
    typedef int16_t __attribute__((may_alias)) half;
    ((half *)vector)[term] = (int16_t)value;
}

NZ_SPECIALISED nz_words pack_along(const nz_panel *panel, const reader *from, const float *scales,
                                   nz_word *to) {
    const nz_offsets *vectors = panel->vectors, *terms = panel->terms;
    const nz_words packed = {to, nz_pad_stride(terms->count / 2 + 1), 1};
    for (int vector = 0; vector < vectors->count; vector++, to += packed.vector_step) {
        float scale = scales[vector];
        if (nz_has_long_runs(terms))
            for (int run = 0; run < terms->runs; run++) {
                int start = terms->run_starts[run], end = terms->run_starts[run + 1];
                int64_t shift = vectors->at[vector] + terms->at[start] - start;
#pragma omp simd
                for (int i = start; i < end; i++)
                    store_term(load_integer(from, shift + i, scale), to, i);
            }
        else
            for (int i = 0; i < terms->count; i++)
                store_term(load_integer(from, vectors->at[vector] + terms->at[i], scale), to, i);
        store_term(0, to, terms->count);
    }
    return packed;
}

NZ_SPECIALISED nz_words pack_typed(const nz_panel *panel, reader from, const float *scales,
                                   nz_word *to) {
    return nz_packs_across(panel) ? pack_across(panel, &from, scales, to)
                                  : pack_along(panel, &from, scales, to);
}

static nz_words pack(const nz_panel *panel, const float *scales, nz_integer_part part,
                     nz_word *to) {
    const void *data = panel->values.data;
    return panel->values.is_f64 ? pack_typed(panel, (reader){data, true, part}, scales, to)
                                : pack_typed(panel, (reader){data, false, part}, scales, to);
}

static nz_words transpose(nz_words from, int vectors, int words, nz_word *to) {
    const int64_t from_step = from.vector_step, to_step = nz_pad_stride(vectors);
    for (int start = 0; start < vectors; start += NZ_COLUMN_GROUP)
        for (int word = 0; word < words; word += 4)
#pragma GCC unroll 4
            for (int i = 0; i < NZ_COLUMN_GROUP; i += 4)
                nz_transpose_4x4(from.data + (start + i) * from_step + word, from_step,
                                 to + word * to_step + start + i, to_step);
    return (nz_words){to, 1, (int)to_step};
}

const nz_packing_kernels NZ_VARIANT(nz_packing_loops) = {pack, transpose};
