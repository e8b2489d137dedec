/* A quantized tensor in the form that workloads use: its exact values. */
#ifndef NZ_PLAN_OPERAND_H
#define NZ_PLAN_OPERAND_H

#include "numerics/bit_range.h"
#include "numzoo/quantize.h"
#include "plan/block_scales.h"
#include "plan/sample.h"

/* Element i equals values[i] * its factor exactly. Zero points are
 * already subtracted. */
typedef struct {
    nz_tensor values;  /* row-major; binary32 when that is exact, else binary64. May borrow `x` */
    nz_tensor factors; /* none; or row-major binary32, finite and not negative (or NaN, over values
                          that are all NaN), of the same rank as `values`, with each extent either
                          1 or that of `values`, and 1 on every reduced axis */
    nz_block_scales *block_scales; /* those multiplied into `values`; or nullptr */
    char *spec;                    /* canonical, with what `auto` chose */
    double bits_per_value;
    nz_bit_range bit_range; /* of `values` */
    nz_stats stats;
    nz_sample *sample;
} nz_operand;

#endif
