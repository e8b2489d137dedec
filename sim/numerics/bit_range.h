/* The range of bits that a set of values occupies, from which the planner proves a sum exact. */
#ifndef NZ_NUMERICS_BIT_RANGE_H
#define NZ_NUMERICS_BIT_RANGE_H

#include "base/error.h"
#include "base/host_device.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* If a value is not finite, then `max_abs` or `norm` is not finite. */
typedef struct {
    double lsb;     /* the lowest set bit of any value; infinite if all are zero, 0 if unknown */
    double max_abs; /* the largest magnitude */
    double norm;    /* of a row or column: the Euclidean norm, or its square during measurement */
    double max_positive; /* the largest positive value; 0 if there is none or it is unknown */

    /* These are measured only for a simulated accumulator. */
    double min_abs;         /* the smallest magnitude above zero */
    double max_significand; /* the largest ratio of a value to its own lowest set bit */
} nz_bit_range;

#define NZ_EMPTY_BIT_RANGE ((nz_bit_range){(double)INFINITY, 0, 0, 0, (double)INFINITY, 0})

/* The value of a magnitude's lowest set bit, or infinity for 0. */
NZ_SPECIALISED double nz_get_lsb(double magnitude) {
    uint64_t bits;
    double rest;
    memcpy(&bits, &magnitude, sizeof bits);
    bits = bits << 12 ? bits & (bits - 1) : 0;
    memcpy(&rest, &bits, sizeof rest);
    return magnitude == 0 ? (double)INFINITY : magnitude - rest;
}

/* The bit range of one value. If it is not finite, only `norm` differs from the empty range. */
NZ_SPECIALISED nz_bit_range nz_get_value_bit_range(double x) {
    const bool is_finite_nonzero = (fabs(x) > 0) & (fabs(x) <= DBL_MAX);
    const double magnitude = is_finite_nonzero ? fabs(x) : 0, lsb = nz_get_lsb(magnitude);
    nz_bit_range range = {lsb,
                          magnitude,
                          x * x,
                          x > 0 ? magnitude : 0,
                          is_finite_nonzero ? magnitude : (double)INFINITY,
                          magnitude / lsb};
    return range;
}

/* The bit range of the union of two sets, whose norms are squared. */
NZ_SPECIALISED nz_bit_range nz_merge_bit_ranges(nz_bit_range a, nz_bit_range b) {
    nz_bit_range merged = {NZ_MIN(a.lsb, b.lsb),
                           NZ_MAX(a.max_abs, b.max_abs),
                           a.norm + b.norm,
                           NZ_MAX(a.max_positive, b.max_positive),
                           NZ_MIN(a.min_abs, b.min_abs),
                           NZ_MAX(a.max_significand, b.max_significand)};
    return merged;
}

#endif
