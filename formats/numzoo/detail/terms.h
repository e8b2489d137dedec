/* One value's terms in the sums used for calibration, shared by the CPU and the GPU. */
#ifndef NUMZOO_TERMS_H
#define NUMZOO_TERMS_H

#include "error_sums.h"

/* Whether |x| is finite and above the floor. */
NZ_FN bool nz_is_counted(nz_real x, nz_real floor) {
    return (nz_abs(x) > floor) & (nz_abs(x) <= NZ_HUGE);
}

/* Sets `term` to |x|^power and `counted` to 1 if nz_is_counted(x, floor); otherwise both to 0.
 * `power` is 1 or 2. */
NZ_FN void nz_magnitude_term(nz_real x, nz_real floor, double power, double *term,
                             double *counted) {
    double magnitude = (double)(nz_is_counted(x, floor) ? nz_abs(x) : 0);
    *term = power > 1 ? magnitude * magnitude : magnitude;
    *counted = nz_is_counted(x, floor) ? 1 : 0;
}

/* A finite x that overflowed is clipped, and its error is infinite. */
NZ_FN double nz_compute_value_error(nz_range_limits limits, double x, double level,
                                    double zero_point, double scale, bool *clipped) {
    double error = level * scale - x;
    bool overflowed = !(fabs(level) <= DBL_MAX) & (fabs(x) <= DBL_MAX);
    *clipped = overflowed | nz_is_clipped(limits, level + zero_point, error);
    return overflowed ? (double)INFINITY : error;
}

NZ_FN void nz_error_term(nz_range_limits limits, double x, double level, double zero_point,
                         double scale, double prescale, double *term, double *clipped_term) {
    bool clipped;
    double error = nz_compute_value_error(limits, x, level, zero_point, scale, &clipped) * prescale;
    double squared = fabs(x) <= DBL_MAX ? error * error : 0;
    *term = squared;
    *clipped_term = clipped ? squared : 0;
}

/* 1 where a masked straight-through gradient is zero, else 0. */
NZ_FN double nz_get_clip_mask(nz_range_limits limits, double x, double level, double zero_point,
                              double scale) {
    bool clipped;
    double error = nz_compute_value_error(limits, x, level, zero_point, scale, &clipped);
    bool fitted = NZ_IS_IN_FITTED_RANGE(limits.max_fit_limit, limits.min_fit_limit, scale, error) &
                  (fabs(error) <= DBL_MAX);
    return ((clipped & !fitted) | (fabs(x) > DBL_MAX)) ? 1 : 0;
}

/* Converts to binary32. A finite value saturates. */
NZ_FN float nz_saturate_to_f32(double value) {
    double limit = fabs(value) > DBL_MAX ? (double)INFINITY : (double)FLT_MAX;
    value = -limit > value ? -limit : value;
    return (float)(limit < value ? limit : value);
}

#endif
