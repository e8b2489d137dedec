/* Instantiates the accumulator's portable source for a CPU tile, once for each compute type.
 * Formats round through their plugins' loops. */
#ifndef NZ_CPU_ACCUMULATE_STEP_KERNELS_H
#define NZ_CPU_ACCUMULATE_STEP_KERNELS_H

#include "cpu/accumulate/step_tile.h"

#include "base/inexact_flag.h"
#include "base/scope.h"
#include "cpu/accumulate/step_words.h"
#include "format/format.h"
#include "numerics/accumulator/groups.h"
#include "numerics/accumulator/orders.h"

typedef NZ_PER_CARRIER(int32_t, int64_t) signed_bits;

[[gnu::noinline]] static void pack_terms(nz_step_tile *tile, nz_tile_edge *edge, int64_t first) {
    constexpr int MIN_GATHERED_VECTORS = 32;
    nz_offsets_seek(&edge->terms, first, tile->packed_terms);
    const int vectors = edge->vectors->count, terms = edge->terms.count;
    const int64_t *term_at = edge->terms.at;
    nz_real *packed = (nz_real *)edge->packed;
    if (vectors >= MIN_GATHERED_VECTORS) {
        const nz_panel_kernels *loops = NZ_PICK_VARIANT(nz_panel_loops);
        for (int term = 0; term < terms; term++)
            loops->gather(nz_offset_values(edge->values, term_at[term]), edge->vectors,
                          NZ_CARRIER == 64, packed + term * vectors);
    } else {
        for (int vector = 0; vector < vectors; vector++) {
            const nz_values values = nz_offset_values(edge->values, edge->vectors->at[vector]);
            for (int term = 0; term < terms; term++)
                packed[term * vectors + vector] = NZ_R(nz_get_value(values, term_at[term]));
        }
    }
#if NZ_CARRIER == 64
    const int count = tile->config->group > 0 ? terms * vectors : 0;
    const double lowest_binade = tile->config->lowest_binades[edge->side];
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        edge->binades[i] = nz_get_alignment_binade(packed[i], lowest_binade);
#endif
    edge->first_packed = first;
    tile->is_interrupted = first > 0 && nz_is_interrupted();
}

NZ_FN const nz_real *fetch_factor(nz_step_tile *tile, nz_tile_edge *edge, int64_t index,
                                  bool binades) {
    int64_t position = index & (tile->packed_terms - 1);
    if (index - position != edge->first_packed)
        pack_terms(tile, edge, index - position);
    return (const nz_real *)(binades ? edge->binades : edge->packed) +
           position * edge->vectors->count;
}

NZ_FN nz_term nz_fetch_term(nz_step_tile *tile, int64_t index, bool binades) {
    return (nz_term){fetch_factor(tile, &tile->edges[0], index, binades),
                     fetch_factor(tile, &tile->edges[1], index, binades)};
}

/* Changing the rounding mode is slow, so it stays until another is needed. The barriers keep loads
 * and stores, and so the arithmetic between them, from moving across the change. */
NZ_FN void set_rounding_mode(nz_step_tile *tile, int mode) {
    __asm__ volatile("" ::: "memory");
    if (NZ_CARRIER == 32 && tile->mode != mode)
        nz_set_rounding(tile->mode = mode);
    __asm__ volatile("" ::: "memory");
}

NZ_FN void nz_begin_odd_sums(nz_step_tile *tile) {
    set_rounding_mode(tile, FE_DOWNWARD);
}

/* Magnitudes have the order of their bit patterns, with NaN largest. */
NZ_FN signed_bits get_magnitude_bits(nz_real x) {
    return (signed_bits)nz_bits_of(nz_abs(x));
}

static void count_overflows(nz_step_tile *tile, const nz_real *x, int count, int stage) {
    const nz_real lowest = NZ_R(tile->config->stages[stage].lowest);
    const nz_real largest = NZ_R(tile->config->stages[stage].largest);
    const signed_bits safe = get_magnitude_bits(nz_at_most(largest, -lowest));
    signed_bits signs = 0, overflows = 0;
#pragma omp simd reduction(| : signs)
    for (int i = 0; i < count; i++)
        signs |= safe - get_magnitude_bits(x[i]);
    if (signs >= 0)
        return;
#pragma omp simd reduction(+ : overflows)
    for (int i = 0; i < count; i++)
        overflows += nz_overflows(x[i], lowest, largest) ? 1 : 0;
    tile->stats.overflows += overflows;
}

static const uint32_t *get_sum_random_words(nz_step_tile *tile, int first, int count,
                                            const nz_real *x, int stage, int64_t event,
                                            uint32_t *words) {
    const nz_random_bits_position position = nz_locate_random_bits(tile->config, stage, event);
    const uint32_t *lane_words = get_lane_words(tile, stage, position) + first;
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        words[i] = nz_get_sum_random_word(lane_words[i], position.skipped_bytes, x[i]);
    return words;
}

NZ_FN void wrap_lanes(nz_stage stage, nz_rounding_kind kind, const uint32_t *words, nz_real *x,
                      int count) {
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        x[i] = nz_wrap(&stage, kind, kind == NZ_KIND_STOCHASTIC ? words[i] : 0, x[i]);
}

/* Rounds `x`, which holds the `count` lanes from `first`. */
[[gnu::noinline]] static void round_lane_range(nz_step_tile *tile, int first, int count, nz_real *x,
                                               int stage_index, int64_t event) {
    const nz_stage *stage = &tile->config->stages[stage_index];
    uint32_t word_buffer[NZ_LANE_CAPACITY];
    const uint32_t *words =
        stage->rounding == NZ_STOCHASTIC
            ? get_sum_random_words(tile, first, count, x, stage_index, event, word_buffer)
            : nullptr;
    set_rounding_mode(tile, FE_TONEAREST);
    count_overflows(tile, x, count, stage_index);
    if (stage->modulus > 0) {
        if (words)
            wrap_lanes(*stage, NZ_KIND_STOCHASTIC, words, x, count);
        else if (stage->rounding == NZ_NEAREST_EVEN)
            wrap_lanes(*stage, NZ_KIND_NEAREST_EVEN, nullptr, x, count);
        else
            wrap_lanes(*stage, NZ_KIND_BY_THRESHOLD, nullptr, x, count);
        return;
    }
    nz_batch batch = {.count = count,
                      .x = x,
                      .random = words,
                      .tensor_scale = 1,
                      .rounding = stage->rounding,
                      .random_bits = stage->random_bits,
                      .ahead = (uintptr_t)x};
    nz_format_loops(stage->format, NZ_PER_CARRIER(NZ_F32, NZ_F64))
        ->round(stage->format->state, &stage->format->traits, &batch, x);
}

NZ_FN void nz_round_lanes(nz_step_tile *tile, nz_real *x, int stage, int64_t event) {
    round_lane_range(tile, 0, nz_count_lanes(tile), x, stage, event);
}

#if NZ_CARRIER == 64 || !defined(__AVX2__)
NZ_FN bool nz_try_fast_accumulate(nz_step_tile *, nz_term, nz_real *, nz_real *, int, int64_t) {
    return false;
}
#endif

static nz_real *load_running_sums(nz_step_tile *tile, const double *sums) {
    nz_real *running = nz_register((nz_real *)tile->registers, NZ_SUM_REGISTER);
    const int count = nz_count_lanes(tile);
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        running[i] = NZ_R(sums[i]);
    return running;
}

static void add_terms(nz_step_tile *tile, double *sums, int64_t first, int64_t end) {
    const nz_real *running = load_running_sums(tile, sums);
    const int count = nz_count_lanes(tile);
    nz_add_terms(tile, (nz_real *)tile->registers, first, end);
    set_rounding_mode(tile, FE_TONEAREST);
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        sums[i] = (double)running[i];
}

#endif
