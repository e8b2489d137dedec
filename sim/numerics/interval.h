/* Interval arithmetic on a double-double: the number lies within `bound` of high + low. The
 * interval may or may not determine its rounding. Any overflow gives NaN, which means
 * undetermined. */
#ifndef NZ_NUMERICS_INTERVAL_H
#define NZ_NUMERICS_INTERVAL_H

#include "base/host_device.h"
#include "numzoo/two_sum.h"

#include <math.h>

typedef struct {
    double high, low, bound;
} nz_interval;

NZ_SPECIALISED nz_interval nz_interval_add_low(nz_interval e, double x) {
    double low = e.low + x;
    return (nz_interval){e.high, low, e.bound + fabs(nz_sum_error(e.low, x, low))};
}

/* `bound` stays zero for as long as high + low is the exact sum. */
NZ_SPECIALISED nz_interval nz_interval_add(nz_interval e, double x) {
    double high = e.high + x;
    return nz_interval_add_low((nz_interval){high, e.low, e.bound}, nz_sum_error(e.high, x, high));
}

/* The error term of a tiny product may underflow; 2^-600 covers that, here and after scaling. */
NZ_SPECIALISED nz_interval nz_interval_add_product(nz_interval e, double x, double y) {
    double product = x * y;
    double slack = ((fabs(product) < 0x1p-500) & (x != 0) & (y != 0)) ? 0x1p-600 : 0;
    return nz_interval_add_low(
        nz_interval_add((nz_interval){e.high, e.low, e.bound + slack}, product),
        fma(x, y, -product));
}

/* `factor` is a product of two binary32 numbers that are not negative. */
NZ_SPECIALISED nz_interval nz_interval_scale(nz_interval e, double factor) {
    double high = e.high * factor, low = e.low * factor;
    return nz_interval_add_low(
        (nz_interval){high, low, e.bound * factor + fabs(fma(e.low, factor, -low))},
        fma(e.high, factor, -high));
}

/* The number rounded to nearest, or NaN if the interval's bounds round to different values. The
 * margin covers the rounding errors in `bound` itself and in low + margin. */
NZ_SPECIALISED double nz_interval_round(nz_interval e) {
    double margin = e.bound == 0 ? 0 : e.bound * 1.125 + fabs(e.low) * 0x1p-51;
    double above = e.high + (e.low + margin), below = e.high + (e.low - margin);
    return above - below == 0 ? above + 0.0 : (double)NAN;
}

#endif
