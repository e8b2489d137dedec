/* Knuth's two-sum. */
#ifndef NUMZOO_TWO_SUM_H
#define NUMZOO_TWO_SUM_H

#include "portable.h"

/* Returns the rounding error of `sum`, the rounded x + y. */
NZ_FN double nz_sum_error(double x, double y, double sum) {
    double y_part = sum - x;
    return (x - (sum - y_part)) + (y - y_part);
}

#endif
