/* The CPU loops process a batch in groups of values that fill a SIMD vector. The parameters of a
 * run of values are loaded once, and the tail is padded, so no loop needs a scalar epilogue. */
#ifndef NUMZOO_GROUPS_H
#define NUMZOO_GROUPS_H

#include "../plugin.h"
#include "../portable.h"

#ifdef __AVX__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define NZ_GROUP 16
#elif defined(__AVX__)
#define NZ_GROUP 8
#else
#define NZ_GROUP 4
#endif

#define NZ_EACH_OF_GROUP(lane) _Pragma("omp simd") for (int lane = 0; lane < NZ_GROUP; lane++)

/* A group stays in registers only if it is copied as complete vectors. */
typedef nz_real nz_simd_vector __attribute__((vector_size(4 * NZ_GROUP), aligned(4), may_alias));
constexpr int NZ_VECTORS_PER_GROUP = sizeof(nz_real) / 4;

typedef struct {
    nz_simd_vector vectors[NZ_VECTORS_PER_GROUP];
} nz_group;

/* Loads a group's scales or offsets from entry `index`, or gives zeros unless `any`. */
NZ_FN nz_group nz_load_group_params(bool any, bool is_uniform, const nz_real *from,
                                    ptrdiff_t index) {
    nz_group group = {0};
    if (!any)
        return group;
    NZ_UNROLL
    for (int part = 0; part < NZ_VECTORS_PER_GROUP; part++) {
        if (is_uniform) /* subtracting a zero vector broadcasts the scalar */
            group.vectors[part] = from[index] - (nz_simd_vector){0};
        else
            group.vectors[part] = ((const nz_simd_vector *)(from + index))[part];
    }
    return group;
}

NZ_FN void nz_store_group(nz_group group, nz_real *lanes) {
    NZ_UNROLL
    for (int part = 0; part < NZ_VECTORS_PER_GROUP; part++)
        ((nz_simd_vector *)lanes)[part] = group.vectors[part];
}

NZ_FN void nz_store_simd_vector(bool streams, nz_simd_vector values, nz_simd_vector *to) {
#if NZ_GROUP == 8
    if (streams) {
        _mm256_stream_ps((float *)to, (__m256)values);
        return;
    }
#elif NZ_GROUP == 16
    if (streams) {
        _mm512_stream_ps((float *)to, (__m512)values);
        return;
    }
#endif
    (void)streams;
    *to = values;
}

NZ_FN void nz_store_lanes(bool streams, const nz_real *lanes, nz_real *to) {
    NZ_UNROLL
    for (int part = 0; part < NZ_VECTORS_PER_GROUP; part++)
        nz_store_simd_vector(streams, ((const nz_simd_vector *)lanes)[part],
                             (nz_simd_vector *)to + part);
}

/* A loop over a batch's complete groups. `words` are random words or codes, or NULL. */
typedef void nz_group_loop(const void *state, const nz_traits *, const nz_batch *,
                           const uint32_t *words, void *out);

/* Copies entries `first` to `last`, and repeats the last to fill a group. */
NZ_FN const void *nz_pad_to_group(const void *from, size_t size, int first, int last,
                                  void *buffer) {
    if (!from)
        return NULL;
    for (int lane = 0; lane < NZ_GROUP; lane++)
        memcpy((char *)buffer + lane * size,
               (const char *)from + (first + lane < last ? first + lane : last) * size, size);
    return buffer;
}

NZ_FN void nz_run_on_tail(nz_group_loop *loop, const void *state, const nz_traits *traits,
                          nz_batch batch, const uint32_t *words, void *out, size_t out_size) {
    nz_real x[NZ_GROUP], scales[NZ_GROUP], offsets[NZ_GROUP], results[NZ_GROUP];
    uint32_t tail_words[NZ_GROUP];
    const int first = batch.count / NZ_GROUP * NZ_GROUP, last = batch.count - 1;
    const int first_param = batch.run ? first / batch.run : first;
    const int last_param = batch.run ? first_param : last;
    batch.x = nz_pad_to_group(batch.x, sizeof *x, first, last, x);
    batch.scales = nz_pad_to_group(batch.scales, sizeof *x, first_param, last_param, scales);
    batch.offsets = nz_pad_to_group(batch.offsets, sizeof *x, first_param, last_param, offsets);
    batch.count = NZ_GROUP;
    batch.streams = false;
    loop(state, traits, &batch, nz_pad_to_group(words, sizeof *words, first, last, tail_words),
         results);
    for (int i = first; i <= last; i++)
        memcpy((char *)out + i * out_size, (char *)results + (i - first) * out_size, out_size);
}

/* Runs the loop on a batch of any length. */
NZ_FN void nz_run_in_groups(nz_group_loop *loop, const void *state, const nz_traits *traits,
                            const nz_batch *batch, const uint32_t *words, void *out,
                            size_t out_size) {
    if (batch->count >= NZ_GROUP)
        loop(state, traits, batch, words, out);
    if (batch->count % NZ_GROUP != 0)
        nz_run_on_tail(loop, state, traits, *batch, words, out, out_size);
}

#endif
