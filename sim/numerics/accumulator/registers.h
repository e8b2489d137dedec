/* The registers of a simulated sum, and the operations that orders.h performs on them. A register
 * has one lane per output.
 *
 * The including file first defines NZ_LANE_CAPACITY, and a type `nz_step_tile` that points to the
 * accumulator's configuration. */
#ifndef NZ_NUMERICS_ACCUMULATOR_REGISTERS_H
#define NZ_NUMERICS_ACCUMULATOR_REGISTERS_H

#include "numerics/accumulator/config.h"
#include "numzoo/portable.h"

/* An including file whose loops over terms can be interrupted defines this too. */
#ifndef NZ_IS_INTERRUPTED
#define NZ_IS_INTERRUPTED(tile) false
#endif

NZ_FN nz_real *nz_register(nz_real *registers, int number) {
    return registers + number * NZ_LANE_CAPACITY;
}

NZ_FN bool nz_needs_wide_products(const nz_step_tile *tile) {
    return !NZ_PER_CARRIER(tile->config->products_fit_f32, tile->config->products_fit_f64);
}

NZ_FN void nz_clear_lanes(const nz_step_tile *tile, nz_real *x);

/* Rounds each lane to the stage's format, and counts overflows. `event` selects the random bits. */
NZ_FN void nz_round_lanes(nz_step_tile *tile, nz_real *x, int stage, int64_t event);

/* x = round(x + y). */
NZ_FN void nz_add_lanes(nz_step_tile *tile, nz_real *x, const nz_real *y, int stage, int64_t event);

/* x = the product. If it does not fit, its low part goes to `product_residual`. */
NZ_FN void nz_load_product(nz_step_tile *tile, nz_real *x, nz_real *product_residual,
                           int64_t index);

/* x = round(x + the product), where at NZ_PRODUCT_STAGE x counts as 0. */
NZ_FN void nz_add_product(nz_step_tile *tile, nz_real *x, nz_real *product_residual, int stage,
                          int64_t index);

#if NZ_CARRIER == 64
/* Adds a tensor core's terms to the register NZ_SUM_REGISTER. */
NZ_FN void nz_add_in_groups(nz_step_tile *tile, double *registers, int64_t first, int64_t end);
#endif

#endif
