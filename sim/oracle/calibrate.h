/* The oracle's independent calibration of each block's scale and offset. */
#ifndef NZ_ORACLE_CALIBRATE_H
#define NZ_ORACLE_CALIBRATE_H

#include "oracle/blocking.h"

/* Fills a context for each block. `format` is the oracle's format in any rounding mode. The oracle
 * does not repeat the search of `calibration=mse`; it checks and adopts `searched_scales`. */
nz_status nz_oracle_calibrate(nz_oracle *oracle, const nz_format *format,
                              const nz_oracle_blocking *blocking, bool is_f32,
                              const nz_tensor *searched_scales, nz_oracle_context *contexts,
                              nz_error *error);

/* A block's squared error as a scale search computes it, in the documented summation order. It has
 * binary64's precision; the type is long double for its range. */
long double nz_oracle_compute_search_error(nz_oracle *oracle, const nz_ref_block *block,
                                           nz_oracle_context context, nz_rounding mode);

#endif
