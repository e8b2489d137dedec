/* Maxima and sums for each block of a tile. Results do not depend on the thread count. */
#ifndef NZ_CPU_QUANTIZE_REDUCE_H
#define NZ_CPU_QUANTIZE_REDUCE_H

#include "cpu/quantize/pass.h"

/* The largest finite magnitude on `side` of zero, or 0. `type` is at least as wide as the data. */
void nz_compute_block_maxima(const nz_pass *pass, const nz_block_tile *tile, nz_side side,
                             nz_dtype type, void *maxima);

typedef struct {
    const nz_pass *pass;
    const nz_block_tile_params *params;
    nz_pass_operation operation; /* an NZ_SUM operation */
    double prescale;
} nz_block_sums;

/* Adds each block's terms in the documented order. `second` may be nullptr, except for sums of
 * magnitudes. */
void nz_compute_tile_sums(const nz_block_sums *sums, double *first, double *second);

/* Estimates of the sums of NZ_SUM_ERRORS, if nz_can_estimate_errors. Unless a square underflows or
 * overflows, each is within the margin. `estimates` and the scales that are set have `type`. */
bool nz_can_estimate_errors(const nz_pass *pass);
nz_estimate_bound nz_estimate_margin(const nz_pass *pass);
void nz_estimate_block_errors(const nz_pass *pass, nz_dtype type, nz_block_tile_params *params,
                              void *estimates);

#endif
