/* Fitting a codebook to a tensor. */
#ifndef NZ_QUANTIZE_LLOYD_MAX_H
#define NZ_QUANTIZE_LLOYD_MAX_H

#include "format/format.h"

/* Sets `resolved` to `format` with the Lloyd-Max entries for the finite values of `x`. */
nz_status nz_fit_lloyd_max_codebook(const nz_format *format, const nz_tensor *x,
                                    nz_format **resolved, nz_error *error);

#endif
