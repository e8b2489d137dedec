/* A tensor core's groups of products, in the subset that C23 and CUDA both compile. See lanes.h for
 * what the including file must define. */
#ifndef NZ_NUMERICS_ACCUMULATOR_GROUPS_H
#define NZ_NUMERICS_ACCUMULATOR_GROUPS_H

#include "numerics/accumulator/lanes.h"

#if NZ_CARRIER == 64
/* Applies `step` to each term of a group. A widened group has two terms of every four. */
NZ_FN void nz_accumulate_group(nz_step_tile *tile, nz_lane_step step, int64_t first, int64_t end,
                               double *x, double *aux) {
    const bool is_widened = tile->config->order == NZ_IN_WIDENED_GROUPS;
    for (int64_t index = first; index < end; index += is_widened && (index - first) % 2 ? 3 : 1)
        nz_accumulate_lanes(tile, step, nz_fetch_term(tile, index, step == NZ_KEEP_LARGEST_PRODUCT),
                            x, aux);
}

/* Unscales a group's totals, and rounds them. Within binary32's normal range, a bit mask is enough
 * to truncate them. */
NZ_FN void nz_finish_group(nz_step_tile *tile, double *x, const double *scales, int64_t event) {
    const nz_stage *stage = &tile->config->stages[NZ_SUM_STAGE];
    const bool truncates = stage->rounding == NZ_TOWARD_ZERO;
    const int count = nz_count_lanes(tile);
    const nz_bits truncation_mask = nz_get_truncation_mask(stage);
    nz_bits out_of_range = 0; /* flagged in its sign bit */
    NZ_ANY_LANE(out_of_range)
    for (int i = 0; i < count; i++) {
        double total =
            nz_real_of(nz_bits_of(x[i] * nz_two_over(scales[i]) * 0.5) & truncation_mask);
        x[i] = total;
        nz_bits above_normal = nz_bits_of(nz_abs(total)) - nz_bits_of((double)FLT_MIN);
        nz_bits below_largest = nz_bits_of((double)FLT_MAX) - nz_bits_of(nz_abs(total));
        out_of_range |= (above_normal | below_largest) & (0 - nz_bits_of(nz_abs(total)));
    }
    if (!truncates || out_of_range >> 63)
        nz_round_lanes(tile, x, NZ_SUM_STAGE, event);
}

/* One tensor-core step: aligns x and the terms to the largest exponent, truncates, and adds. */
NZ_FN void nz_add_group(nz_step_tile *tile, double *registers, double *x, int64_t first,
                        int64_t end) {
    const int count = nz_count_lanes(tile), fraction_bits = tile->config->fraction_bits;
    const double lowest_binade = tile->config->lowest_sum_binade;
    double *scales = nz_register(registers, NZ_AUX_REGISTER);
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        scales[i] = nz_get_alignment_binade(x[i], lowest_binade);
    nz_accumulate_group(tile, NZ_KEEP_LARGEST_PRODUCT, first, end, scales, scales);
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++) {
        scales[i] = nz_get_alignment_scale(scales[i], fraction_bits);
        x[i] = nz_truncate(x[i] * scales[i]);
    }
    if (nz_needs_wide_products(tile))
        nz_accumulate_group(tile, NZ_ADD_TRUNCATED_WIDE_PRODUCT, first, end, x, scales);
    else
        nz_accumulate_group(tile, NZ_ADD_TRUNCATED_PRODUCT, first, end, x, scales);
    nz_finish_group(tile, x, scales, first);
}

NZ_FN void nz_add_in_groups(nz_step_tile *tile, double *registers, int64_t first, int64_t end) {
    bool widened = tile->config->order == NZ_IN_WIDENED_GROUPS;
    int64_t size = widened ? 2 * tile->config->group : tile->config->group;
    double *running = nz_register(registers, NZ_SUM_REGISTER);
    double *x = widened ? nz_register(registers, NZ_TERM_REGISTER) : running;
    for (; first < end && !NZ_IS_INTERRUPTED(tile); first += size) {
        if (widened)
            nz_clear_lanes(tile, x);
        for (int64_t start = first; start <= first + (widened ? 2 : 0); start += 2)
            nz_add_group(tile, registers, x, start, first + size < end ? first + size : end);
        if (widened)
            nz_add_lanes(tile, running, x, NZ_MERGE_STAGE, first);
    }
}
#endif

#endif
