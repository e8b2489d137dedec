/* An accumulator's summation orders, in the subset that C23 and CUDA both compile. They define only
 * the sequence of steps. lanes.h implements the steps, as does the code that launches one kernel
 * per step. */
#ifndef NZ_NUMERICS_ACCUMULATOR_ORDERS_H
#define NZ_NUMERICS_ACCUMULATOR_ORDERS_H

#include "numerics/accumulator/registers.h"

/* x = the term. */
NZ_FN void nz_load_term(nz_step_tile *tile, nz_real *registers, nz_real *x, int64_t index) {
    if (tile->config->stages[NZ_PRODUCT_STAGE].format)
        nz_add_product(tile, x, nz_register(registers, NZ_AUX_REGISTER), NZ_PRODUCT_STAGE, index);
    else
        nz_load_product(tile, x, nz_register(registers, NZ_AUX_REGISTER), index);
}

/* x = round(x + the term). */
NZ_FN void nz_add_term(nz_step_tile *tile, nz_real *registers, nz_real *x, int64_t index) {
    if (tile->config->stages[NZ_PRODUCT_STAGE].format) {
        nz_load_term(tile, registers, nz_register(registers, NZ_TERM_REGISTER), index);
        nz_add_lanes(tile, x, nz_register(registers, NZ_TERM_REGISTER), NZ_SUM_STAGE, index);
    } else {
        nz_add_product(tile, x, nz_register(registers, NZ_AUX_REGISTER), NZ_SUM_STAGE, index);
    }
}

/* Pairwise summation with a stack: equal-sized subtrees are merged as they appear, and the rest
 * from the smallest up, which equals adding neighbours level by level. An addition's event is the
 * index of its right operand's first term. */
NZ_FN void nz_add_pairwise(nz_step_tile *tile, nz_real *registers, int64_t first, int64_t count) {
    nz_real *top = nz_register(registers, NZ_SUM_REGISTER);
    int64_t stacked = 0;
    while (stacked + 2 <= count && !NZ_IS_INTERRUPTED(tile)) {
        top += NZ_LANE_CAPACITY;
        nz_load_term(tile, registers, top, first + stacked);
        nz_add_term(tile, registers, top, first + stacked + 1);
        stacked += 2;
        for (int64_t size = 2; (stacked & size) == 0; size *= 2, top -= NZ_LANE_CAPACITY)
            nz_add_lanes(tile, top - NZ_LANE_CAPACITY, top, NZ_SUM_STAGE, first + stacked - size);
    }
    if (stacked < count)
        nz_add_term(tile, registers, top, first + stacked);
    for (; stacked > 0; top -= NZ_LANE_CAPACITY) {
        stacked &= stacked - 1;
        nz_add_lanes(tile, top - NZ_LANE_CAPACITY, top, NZ_SUM_STAGE, first + stacked);
    }
}

/* Adds the terms [first, end) to the register NZ_SUM_REGISTER. */
NZ_FN void nz_add_terms(nz_step_tile *tile, nz_real *registers, int64_t first, int64_t end) {
    if (nz_needs_wide_products(tile))
        nz_clear_lanes(tile, nz_register(registers, NZ_AUX_REGISTER));
    if (tile->config->order == NZ_SEQUENTIAL) {
        for (int64_t index = first; index < end && !NZ_IS_INTERRUPTED(tile); index++)
            nz_add_term(tile, registers, nz_register(registers, NZ_SUM_REGISTER), index);
    } else if (tile->config->order == NZ_PAIRWISE) {
        nz_add_pairwise(tile, registers, first, end - first);
    } else {
#if NZ_CARRIER == 64
        nz_add_in_groups(tile, registers, first, end);
#endif
    }
}

#if NZ_CARRIER == 64
/* Defined by the including file: nz_add_terms on binary64 sums, in either compute type. */
NZ_FN void nz_continue_sums(nz_step_tile *tile, double *sums, int64_t first, int64_t end);

/* Sums the terms [first, end). On entry `totals` holds the bias if `from_bias`, and else zeros. */
NZ_FN void nz_sum_lanes(nz_step_tile *tile, int64_t first, int64_t end, bool from_bias,
                        double *totals, double *chunk_sums) {
    const int64_t chunk = tile->config->chunk, size = chunk ? chunk : end;
    if (from_bias)
        nz_round_lanes(tile, totals, chunk ? NZ_OUTER_STAGE : NZ_MERGE_STAGE, end);
    for (; first < end && !NZ_IS_INTERRUPTED(tile); first += size) {
        if (chunk)
            nz_clear_lanes(tile, chunk_sums);
        nz_continue_sums(tile, chunk ? chunk_sums : totals, first,
                         first + size < end ? first + size : end);
        if (chunk)
            nz_add_lanes(tile, totals, chunk_sums, NZ_OUTER_STAGE, first / chunk);
    }
}
#endif

#endif
