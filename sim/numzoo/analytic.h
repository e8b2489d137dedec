/* Analytic error predictions, for comparison with a simulation. */
#ifndef NUMZOO_ANALYTIC_H
#define NUMZOO_ANALYTIC_H

#include "numzoo/format.h"

/* The mean squared error, by quadrature, of rounding standard normal data to the nearest of
 * `*scale` times the format's unscaled values. If `*scale` is 0, it is first set to the scale
 * that minimises the error. For formats of up to 12 bits. */
NZ_API nz_status nz_gaussian_mse(const nz_format *format, double *scale, double *mse,
                                 nz_error *error);

#endif
