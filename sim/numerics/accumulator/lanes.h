/* Accumulation steps for many outputs at once, one per lane, in the subset that C23 and CUDA both
 * compile. A CPU thread has a tile of lanes, and a GPU thread has one lane.
 *
 * In addition to what registers.h needs, the including file first defines NZ_EVERY_LANE (the prefix
 * of a loop over lanes), NZ_ANY_LANE (the same for a loop that ORs into a variable), and the tile's
 * members `rows`, `columns` and `has_per_lane_factors`. Afterwards it defines nz_round_lanes and
 * the functions that are only declared here. */
#ifndef NZ_NUMERICS_ACCUMULATOR_LANES_H
#define NZ_NUMERICS_ACCUMULATOR_LANES_H

#include "numerics/accumulator/registers.h"
#include "numerics/accumulator/steps.h"

/* A term's two factors: `b` has a value for each column, and `a` one for each row, or with
 * `has_per_lane_factors` for each column of the only row. */
typedef struct {
    const nz_real *a, *b;
} nz_term;

/* The term is valid until the next call. With `binades`, it has nz_get_alignment_binade of each
 * factor. */
NZ_FN nz_term nz_fetch_term(nz_step_tile *tile, int64_t index, bool binades);

/* An optional fast path for nz_add_product; returns true if it was taken. In binary32 it must be
 * taken if `product_residual` holds a low part. If `a` is nullptr it counts as 1, `b` has a value
 * for each lane, and `product_residual` is nullptr. */
NZ_FN bool nz_try_fast_accumulate(nz_step_tile *tile, nz_term term, nz_real *x,
                                  nz_real *product_residual, int stage, int64_t event);

/* Must precede calls of nz_fma_to_odd and nz_add_to_odd; nz_round_lanes must follow them. */
NZ_FN void nz_begin_odd_sums(nz_step_tile *tile);

typedef enum {
    NZ_LOAD_PRODUCT,
    NZ_ADD_PRODUCT,
    NZ_SPLIT_PRODUCT,    /* into `x` and `aux` */
    NZ_ADD_WIDE_PRODUCT, /* to `x` and `aux`, which it sets to 0 */
    NZ_KEEP_LARGEST_PRODUCT,
    NZ_ADD_TRUNCATED_PRODUCT, /* scaled by `aux` */
    NZ_ADD_TRUNCATED_WIDE_PRODUCT
} nz_lane_step;

NZ_FN nz_real nz_accumulate_lane(nz_lane_step step, nz_real a, nz_real b, nz_real x, nz_real *aux) {
#if NZ_CARRIER == 64
    if (step == NZ_ADD_WIDE_PRODUCT) {
        x = nz_wide_fma_to_odd(a, b, x, *aux);
        *aux = 0;
        return x;
    }
    if (step == NZ_KEEP_LARGEST_PRODUCT)
        return nz_at_least(x, a * b);
    if (step == NZ_ADD_TRUNCATED_PRODUCT)
        return x + nz_truncate(a * b * *aux);
    if (step == NZ_ADD_TRUNCATED_WIDE_PRODUCT)
        return x + nz_truncate_wide_product(a, b, *aux);
#endif
    if (step == NZ_SPLIT_PRODUCT)
        *aux = NZ_PER_CARRIER(fmaf, fma)(a, b, -(a * b));
    return step == NZ_ADD_PRODUCT ? nz_fma_to_odd(a, b, x) : a * b;
}

/* `step` is a constant, so each call compiles to branch-free vector loops. */
NZ_FN void nz_accumulate_lanes(const nz_step_tile *tile, nz_lane_step step, nz_term term,
                               nz_real *x, nz_real *aux) {
    const int rows = tile->rows, columns = tile->columns;
    if (tile->has_per_lane_factors) {
        NZ_EVERY_LANE
        for (int i = 0; i < columns; i++)
            x[i] = nz_accumulate_lane(step, term.a[i], term.b[i], x[i], aux + i);
        return;
    }
    for (int row = 0; row < rows; row++, x += columns, aux += columns) {
        const nz_real a = term.a[row];
        NZ_EVERY_LANE
        for (int i = 0; i < columns; i++)
            x[i] = nz_accumulate_lane(step, a, term.b[i], x[i], aux + i);
    }
}

NZ_FN int nz_count_lanes(const nz_step_tile *tile) {
    return tile->rows * tile->columns;
}

NZ_FN void nz_clear_lanes(const nz_step_tile *tile, nz_real *x) {
    memset(x, 0, (size_t)nz_count_lanes(tile) * sizeof *x);
}

/* The sum of two finite values may overflow binary64, and is then clamped. */
NZ_FN void nz_add_lanes(nz_step_tile *tile, nz_real *x, const nz_real *y, int stage,
                        int64_t event) {
    const int count = nz_count_lanes(tile);
    const nz_term addend = {nullptr, y};
    if (nz_try_fast_accumulate(tile, addend, x, nullptr, stage, event))
        return;
    nz_begin_odd_sums(tile);
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++) {
        nz_real sum = nz_add_to_odd(x[i], y[i]);
        bool finite = NZ_CARRIER == 64 && (nz_abs(x[i]) <= NZ_HUGE) & (nz_abs(y[i]) <= NZ_HUGE);
        x[i] = finite ? nz_clamp(sum, -NZ_HUGE, NZ_HUGE) : sum;
    }
    nz_round_lanes(tile, x, stage, event);
}

NZ_FN void nz_load_product(nz_step_tile *tile, nz_real *x, nz_real *product_residual,
                           int64_t index) {
    nz_term term = nz_fetch_term(tile, index, false);
    if (nz_needs_wide_products(tile))
        nz_accumulate_lanes(tile, NZ_SPLIT_PRODUCT, term, x, product_residual);
    else
        nz_accumulate_lanes(tile, NZ_LOAD_PRODUCT, term, x, x);
}

NZ_FN void nz_add_product(nz_step_tile *tile, nz_real *x, nz_real *product_residual, int stage,
                          int64_t index) {
    nz_term term = nz_fetch_term(tile, index, false);
    if (nz_try_fast_accumulate(tile, term, x, product_residual, stage, index))
        return;
    if (stage == NZ_PRODUCT_STAGE)
        nz_clear_lanes(tile, x);
    nz_begin_odd_sums(tile);
    if (NZ_CARRIER == 64 && nz_needs_wide_products(tile))
        nz_accumulate_lanes(tile, NZ_ADD_WIDE_PRODUCT, term, x, product_residual);
    else
        nz_accumulate_lanes(tile, NZ_ADD_PRODUCT, term, x, x);
    nz_round_lanes(tile, x, stage, index);
}

#endif
