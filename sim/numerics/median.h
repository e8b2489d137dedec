/* The median of many positive ratios, in linear time. */
#ifndef NZ_NUMERICS_MEDIAN_H
#define NZ_NUMERICS_MEDIAN_H

#include <stdint.h>

/* The size of the histogram for `count` values, which is 0 if they are few. */
static inline int64_t nz_get_median_bin_count(int64_t count) {
    return count >= 4096 ? 1 << 16 : 0;
}

/* Finds the lower and upper middle of the non-negative `values`, which are the same for an odd
 * number. Returns false if there are none. Every other value must be -1. It overwrites `values`,
 * and `histogram` is workspace. */
bool nz_find_middle_values(double *values, int64_t count, int64_t *histogram, double middle[2]);

#endif
