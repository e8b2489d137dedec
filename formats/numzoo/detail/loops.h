/* The CPU's array entry points, instantiated from a family's functions. Every field of nz_loop_kind
 * is a compile-time constant, so each call of nz_run_loop becomes a branch-free vector loop. */
#ifndef NUMZOO_LOOPS_H
#define NUMZOO_LOOPS_H

#include "element.h"
#include "groups.h"

#ifdef NZ_SCALES_ITSELF
#define NZ_TAKES_A_SCALE 0
#else
#define NZ_TAKES_A_SCALE 1
#endif

typedef enum { NZ_ROUND, NZ_ENCODE, NZ_DECODE } nz_loop_operation;

/* The constants that a loop is compiled for. */
typedef struct {
    nz_loop_operation operation;
    nz_scaling_kind scaling;
    nz_rounding_kind kind;
    bool is_overflow_free; /* see nz_is_overflow_free_batch */
    bool needs_generic_path;
} nz_loop_kind;

NZ_FN nz_scaling_params nz_make_loop_params(const nz_batch *batch, nz_loop_kind loop, nz_real scale,
                                            nz_real offset) {
    const bool has_tensor_scale =
        !loop.is_overflow_free || (NZ_TAKES_A_SCALE && loop.scaling == NZ_SCALED);
    nz_scaling_params params = {scale,
                                offset,
                                has_tensor_scale ? NZ_R(batch->tensor_scale) : 1,
                                loop.is_overflow_free ? 0 : NZ_R(batch->f32_steps),
                                loop.is_overflow_free,
                                nz_get_infinity_factor(batch->infinity_to_nan)};
    return params;
}

NZ_FN nz_scaling_kind nz_get_batch_scaling_kind(const nz_batch *batch) {
    if (NZ_HAS_OFFSETS && batch->offsets)
        return NZ_TAKES_A_SCALE && batch->zero_point_after ? NZ_OFFSET_AFTER : NZ_OFFSET;
    return batch->scales || !NZ_TAKES_A_SCALE ? NZ_SCALED : NZ_PLAIN;
}

NZ_FN nz_real nz_scale_level(nz_real level, nz_scaling_params params) {
    return params.overflow_free ? level * params.scale * params.tensor_scale
                                : nz_scale_up(level, params.scale, params.tensor_scale);
}

/* Level i of a loop that rounds or decodes. */
NZ_FN nz_real nz_compute_level_at(const format *f, const nz_batch *batch, nz_loop_kind loop,
                                  nz_rounder r, nz_real scale, nz_real offset,
                                  const uint32_t *words, ptrdiff_t i) {
    const nz_scaling_params params = nz_make_loop_params(batch, loop, scale, offset);
    if (r.kind == NZ_KIND_STOCHASTIC)
        r = nz_with_random_word(r, words[i]);
    return loop.operation == NZ_DECODE
               ? nz_decode_level(f, loop.scaling == NZ_OFFSET, words[i], params)
               : nz_compute_level(f, loop.scaling, ((const nz_real *)batch->x)[i], params, r);
}

#if defined(NZ_USES_THRESHOLD_TABLE) && defined(NZ_HAS_AVX2_LOOKUP)
/* A family that defines NZ_USES_THRESHOLD_TABLE rounds, encodes and decodes on binary32 by its
 * `get_threshold_table`. */
NZ_FN void nz_encode_group(const format *f, nz_loop_kind loop, const nz_real *levels,
                           const nz_real *zero_points, uint32_t *codes) {
    (void)zero_points;
    _mm256_storeu_si256((__m256i *)codes, nz_lookup_index_x8(get_threshold_table(f, loop.kind),
                                                             _mm256_loadu_ps(levels)));
}

NZ_FN void nz_find_levels(const format *f, const nz_batch *batch, nz_loop_kind loop, nz_rounder r,
                          const nz_real *scales, const nz_real *offsets, const uint32_t *words,
                          ptrdiff_t at, nz_real *levels) {
    const nz_threshold_table *table = get_threshold_table(f, loop.kind);
    const bool scaled = loop.scaling != NZ_PLAIN;
    nz_real quotients[NZ_GROUP];
    if (loop.operation == NZ_DECODE) {
        _mm256_storeu_ps(levels, nz_get_table_value_x8(
                                     table, _mm256_loadu_si256((const __m256i *)(words + at))));
    } else {
        const nz_real *x = (const nz_real *)batch->x + at;
        NZ_EACH_OF_GROUP (lane)
            quotients[lane] = nz_normalize_input(
                loop.scaling, x[lane],
                nz_make_loop_params(batch, loop, scales[lane], offsets[lane]), r);
        const __m256 vector = _mm256_loadu_ps(scaled ? quotients : x);
        if (r.kind != NZ_KIND_STOCHASTIC) {
            _mm256_storeu_ps(levels, nz_lookup_value_x8(table, vector));
        } else {
            nz_real lowers[NZ_GROUP], uppers[NZ_GROUP];
            nz_lookup_neighbours_x8(table, vector, lowers, uppers);
            NZ_EACH_OF_GROUP (lane)
                levels[lane] =
                    nz_round_between_stochastically(nz_with_random_word(r, words[at + lane]),
                                                    quotients[lane], lowers[lane], uppers[lane]);
        }
    }
}
#else
NZ_FN void nz_encode_group(const format *f, nz_loop_kind loop, const nz_real *levels,
                           const nz_real *zero_points, uint32_t *codes) {
    NZ_EACH_OF_GROUP (lane)
        codes[lane] =
            nz_encode_level(f, loop.scaling == NZ_OFFSET, levels[lane], zero_points[lane]);
}

NZ_FN void nz_find_levels(const format *f, const nz_batch *batch, nz_loop_kind loop, nz_rounder r,
                          const nz_real *scales, const nz_real *offsets, const uint32_t *words,
                          ptrdiff_t at, nz_real *levels) {
    NZ_EACH_OF_GROUP (lane)
        levels[lane] =
            nz_compute_level_at(f, batch, loop, r, scales[lane], offsets[lane], words, at + lane);
}
#endif

NZ_FN void nz_process_group(const format *f, const nz_batch *batch, nz_loop_kind loop, nz_rounder r,
                            nz_group run_scales, nz_group run_offsets, const uint32_t *words,
                            ptrdiff_t at, void *out) {
    nz_real scales[NZ_GROUP], offsets[NZ_GROUP], levels[NZ_GROUP], values[NZ_GROUP];
    nz_store_group(run_scales, scales);
    nz_store_group(run_offsets, offsets);
    if (loop.operation == NZ_ENCODE) {
        nz_encode_group(f, loop, (const nz_real *)batch->x + at, offsets, (uint32_t *)out + at);
        return;
    }
    /* Prefetches the next tile while this one is rounded from the cache. */
    if (loop.operation == NZ_ROUND) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)(batch->ahead + at * sizeof(nz_real)), 0, 2);
    nz_find_levels(f, batch, loop, r, scales, offsets, words, at, levels);
    if (loop.scaling == NZ_PLAIN) {
        nz_store_lanes(batch->streams, levels, (nz_real *)out + at);
    } else if (batch->outputs_levels) {
        nz_store_lanes(false, levels, (nz_real *)out + at);
    } else {
        NZ_EACH_OF_GROUP (lane)
            values[lane] = nz_scale_level(
                levels[lane], nz_make_loop_params(batch, loop, scales[lane], offsets[lane]));
        nz_store_lanes(batch->streams, values, (nz_real *)out + at);
    }
}

/* The copies tell the compiler that stores to `out` change no parameter. */
NZ_FN void nz_run_loop(nz_loop_kind loop, const format *state, const nz_batch *source,
                       const uint32_t *words, void *out) {
    const format f = *state;
    const nz_batch batch = *source;
    nz_rounder r = nz_make_rounder(loop.kind, batch.rounding, batch.random_bits);
    r.needs_generic_path = loop.needs_generic_path;
    r.has_headroom = loop.is_overflow_free;
    r.saturates = loop.scaling != NZ_PLAIN && loop.is_overflow_free;
    const ptrdiff_t count = batch.count / NZ_GROUP * NZ_GROUP;
    const bool scaled = loop.scaling != NZ_PLAIN, offset = loop.scaling >= NZ_OFFSET;
    if (!scaled || !batch.run) {
        for (ptrdiff_t at = 0; at < count; at += NZ_GROUP)
            nz_process_group(
                &f, &batch, loop, r, nz_load_group_params(scaled, false, batch.scales, at),
                nz_load_group_params(offset, false, batch.offsets, at), words, at, out);
        return;
    }
    for (ptrdiff_t start = 0, index = 0; start < count; start += batch.run, index++) {
        const nz_group scales = nz_load_group_params(scaled, true, batch.scales, index);
        const nz_group offsets = nz_load_group_params(offset, true, batch.offsets, index);
        const ptrdiff_t end = start + batch.run < count ? start + batch.run : count;
        ptrdiff_t at = start;
        do
            nz_process_group(&f, &batch, loop, r, scales, offsets, words, at, out);
        while ((at += NZ_GROUP) < end);
    }
}

/* Whether a batch may use a loop that omits overflow handling and the rounding of scaling steps.
 * Such a loop applies a tensor scale only with NZ_SCALED. */
NZ_FN bool nz_is_overflow_free_batch(const nz_traits *traits, const nz_batch *batch,
                                     nz_scaling_kind scaling) {
    if (scaling == NZ_PLAIN)
        return true;
    return batch->overflow_free && !traits->special_overflow &&
           !(NZ_CARRIER == 64 && batch->f32_steps) &&
           (!NZ_TAKES_A_SCALE || batch->tensor_scale == 1 || scaling == NZ_SCALED);
}

/* Selects the loop instantiation for a batch. */
NZ_FN void nz_round_by_mode(const format *f, const nz_traits *traits, const nz_batch *batch,
                            nz_scaling_kind scaling, const uint32_t *words, void *out) {
#define NZ_ROUND_AS(kind, overflow_free, generic)                                                  \
    nz_run_loop((nz_loop_kind){NZ_ROUND, scaling, kind, overflow_free, generic}, f, batch, words,  \
                out)
    const bool is_overflow_free = nz_is_overflow_free_batch(traits, batch, scaling);
    const bool is_generic = NZ_HAS_GENERIC_PATH && NZ_CARRIER == 64 && traits->needs_generic_path;
    const bool is_stochastic = batch->rounding == NZ_STOCHASTIC;
    const bool has_random_headroom =
        NZ_CARRIER == 32 &&
        (!traits->random_bits_limit || batch->random_bits < traits->random_bits_limit);
    if (is_generic && is_stochastic)
        NZ_ROUND_AS(NZ_KIND_STOCHASTIC, false, true);
    else if (is_generic)
        NZ_ROUND_AS(NZ_KIND_BY_THRESHOLD, false, true);
    else if (is_stochastic && is_overflow_free && has_random_headroom)
        NZ_ROUND_AS(NZ_KIND_STOCHASTIC, true, false);
    else if (is_stochastic)
        NZ_ROUND_AS(NZ_KIND_STOCHASTIC, false, false);
    else if (batch->rounding != NZ_NEAREST_EVEN)
        NZ_ROUND_AS(NZ_KIND_BY_THRESHOLD, false, false);
    else if (is_overflow_free && !traits->lacks_headroom)
        NZ_ROUND_AS(NZ_KIND_NEAREST_EVEN, true, false);
    else
        NZ_ROUND_AS(NZ_KIND_NEAREST_EVEN, false, false);
#undef NZ_ROUND_AS
}

static __attribute__((noinline)) void nz_round_groups(const void *state, const nz_traits *traits,
                                                      const nz_batch *batch, const uint32_t *words,
                                                      void *out) {
    if (nz_get_batch_scaling_kind(batch) == NZ_OFFSET_AFTER)
        nz_round_by_mode(state, traits, batch, NZ_OFFSET_AFTER, words, out);
    else if (nz_get_batch_scaling_kind(batch) == NZ_OFFSET)
        nz_round_by_mode(state, traits, batch, NZ_OFFSET, words, out);
    else if (nz_get_batch_scaling_kind(batch) == NZ_SCALED)
        nz_round_by_mode(state, traits, batch, NZ_SCALED, words, out);
    else
        nz_round_by_mode(state, traits, batch, NZ_PLAIN, words, out);
}

static __attribute__((noinline)) void nz_loop_round(const void *state, const nz_traits *traits,
                                                    const nz_batch *batch, void *out) {
    const uint32_t *words = batch->rounding == NZ_STOCHASTIC ? batch->random : NULL;
    nz_run_in_groups(nz_round_groups, state, traits, batch, words, out, sizeof(nz_real));
}

NZ_FN const nz_real *nz_get_batch_zero_points(const nz_traits *traits, const nz_batch *batch) {
    return NZ_HAS_OFFSETS && !traits->sharing.threshold ? batch->offsets : NULL;
}

static __attribute__((noinline)) void nz_encode_groups(const void *state, const nz_traits *traits,
                                                       const nz_batch *levels,
                                                       const uint32_t *words, void *codes) {
    if (nz_get_batch_zero_points(traits, levels))
        nz_run_loop((nz_loop_kind){.operation = NZ_ENCODE, .scaling = NZ_OFFSET}, state, levels,
                    words, codes);
    else
        nz_run_loop((nz_loop_kind){.operation = NZ_ENCODE, .scaling = NZ_PLAIN}, state, levels,
                    words, codes);
}

NZ_FN int nz_find_first_nan(int count, const nz_real *levels) {
    nz_bits any = 0;
#pragma omp simd reduction(| : any)
    for (int i = 0; i < count; i++)
        any |= nz_is_nan(levels[i]) ? ~(nz_bits)0 : 0;
    for (int i = 0; any && i < count; i++)
        if (nz_is_nan(levels[i]))
            return i;
    return -1;
}

/* Sets `indices` to those of the values whose scale is NaN, and returns their count. */
NZ_FN int nz_find_nan_scales(const nz_batch *batch, int *indices) {
    const nz_real *scales = batch->scales;
    const int run = batch->run ? batch->run : 1;
    int count = 0;
    if (batch->overflow_free || !scales ||
        nz_find_first_nan((batch->count + run - 1) / run, scales) < 0)
        return 0;
    for (int i = 0; i < batch->count; i++)
        if (nz_is_nan(scales[i / run]))
            indices[count++] = i;
    return count;
}

static int nz_loop_quantize(const void *state, const nz_traits *traits, const nz_batch *source,
                            uint32_t *codes) {
    nz_batch batch = *source;
    _Alignas(64) nz_real levels[NZ_BATCH];
    batch.outputs_levels = true;
    nz_loop_round(state, traits, &batch, levels);
    int nan_block_indices[NZ_BATCH];
    const int nan_block_value_count = nz_find_nan_scales(&batch, nan_block_indices);
    for (int i = 0; i < nan_block_value_count; i++) /* any level that `encode` accepts */
        levels[nan_block_indices[i]] = NZ_R(traits->largest);
    int first_nan = traits->has_nan ? -1 : nz_find_first_nan(batch.count, levels);
    batch.x = levels;
    if (first_nan < 0)
        nz_run_in_groups(nz_encode_groups, state, traits, &batch, NULL, codes, sizeof *codes);
    for (int i = 0; i < nan_block_value_count; i++)
        codes[nan_block_indices[i]] = NZ_NAN_BLOCK_CODE;
    return first_nan;
}

static __attribute__((noinline)) void nz_decode_groups(const void *state, const nz_traits *traits,
                                                       const nz_batch *batch, const uint32_t *codes,
                                                       void *out) {
    if (nz_get_batch_zero_points(traits, batch))
        nz_run_loop((nz_loop_kind){.operation = NZ_DECODE, .scaling = NZ_OFFSET}, state, batch,
                    codes, out);
    else if (batch->scales)
        nz_run_loop((nz_loop_kind){.operation = NZ_DECODE, .scaling = NZ_SCALED}, state, batch,
                    codes, out);
    else
        nz_run_loop((nz_loop_kind){.operation = NZ_DECODE, .scaling = NZ_PLAIN}, state, batch,
                    codes, out);
}

static void nz_loop_dequantize(const void *state, const nz_traits *traits, const nz_batch *batch,
                               const uint32_t *codes, void *out) {
    nz_run_in_groups(nz_decode_groups, state, traits, batch, codes, out, sizeof(nz_real));
}

#ifdef NZ_CHOOSES
static void nz_loop_choose(const void *state, int count, const double *summaries, double *scales,
                           double *offsets) {
    const format f = *(const format *)state;
#pragma omp simd
    for (int i = 0; i < count; i++)
        choose(&f, summaries[i], scales + i, offsets + i);
}
#else
#define nz_loop_choose NULL
#endif

#ifdef NZ_HAS_GRADIENTS
NZ_FN void nz_compute_gradients_at(const format *f, const nz_batch *batch, int i, float dy,
                                   float *dx, float *d_scale, float *d_zero_point) {
    double terms[2];
    gradients(f, ((const nz_real *)batch->x)[i], ((const nz_real *)batch->scales)[i],
              ((const nz_real *)batch->offsets)[i], dy, dx, terms, terms + 1);
    *d_scale = (float)terms[0];
    *d_zero_point = (float)terms[1];
}

static void nz_loop_gradients(const void *state, const nz_batch *source, const float *dy, float *dx,
                              float *d_scale, float *d_zero_point) {
    const format f = *(const format *)state;
    const nz_batch batch = *source;
#pragma omp simd
    for (int i = 0; i < batch.count; i++)
        nz_compute_gradients_at(&f, &batch, i, dy[i], dx + i, d_scale + i, d_zero_point + i);
}
#else
#define nz_loop_gradients NULL
#endif

#endif
