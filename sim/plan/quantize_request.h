/* The argument of a back end's quantize_tensor and reduce_blocks: a plan, its tensors, and the
 * results that the caller needs. A pointer that an operation does not use is nullptr. */
#ifndef NZ_PLAN_QUANTIZE_REQUEST_H
#define NZ_PLAN_QUANTIZE_REQUEST_H

#include "numerics/bit_range.h"
#include "numerics/row_errors.h"
#include "numerics/totals.h"
#include "plan/quantize_plan.h"
#include "plan/sample.h"

typedef struct {
    const nz_quantize_plan *plan;
    const nz_scale_level *level; /* plan->levels; reduce_blocks takes any level */
    nz_pass_operation operation;
    nz_tensor x; /* from nz_tensor_compact; only a type and a shape for NZ_READ_CODES */
    const nz_tensor *codes, *dy, *out; /* row-major, in the same memory as `x` */

    /* The product of the scales above level 0. If it is 0, the back end calibrates those levels
     * first, and stores it here unless the operation is NZ_MAKE_VALUES. */
    double outer_scale;
    bool multiplies_outer_scale; /* for NZ_MAKE_PRODUCTS */

    /* One binary64 number for each block, in the same memory as `x`. With `stores_block_params`
     * they are outputs. Otherwise, if they have data, they replace the level's ops. */
    nz_tensor scales, offsets;
    bool stores_block_params;

    /* reduce_blocks stores two numbers for each block in these host arrays: the two sums of an
     * NZ_SUM operation, or for NZ_MAKE_NOTHING the scale and the offset. Either may be nullptr. */
    double *block_results[2];
    double prescale; /* NZ_SUM_ERRORS multiplies each error by this power of two */

    /* Optional results of quantize_tensor, for NZ_MAKE_NOTHING, _LEVELS and _PRODUCTS. */
    nz_totals *totals;
    nz_row_errors *rows;     /* needs `totals`, and NZ_MAKE_NOTHING */
    nz_sample *sample;       /* its indices are set by the caller */
    nz_bit_range *bit_range; /* of a binary32 `out`; a back end may leave it unchanged */

    int64_t first_invalid_index; /* of a NaN with no code, or too wide a code; or INT64_MAX */
    bool inexact;                /* the type of `out` cannot hold a level or a product */
} nz_quantize_request;

/* The scales for which no divisor is zero or infinite, and no value can overflow. `powers` is true
 * if the scales are powers of two that nz_over_power accepts. */
typedef struct {
    double min_scale, max_scale;
    bool powers;
} nz_overflow_free_range;

NZ_BACKEND_API nz_overflow_free_range
nz_get_overflow_free_range(const nz_quantize_request *request);

/* The fields of a plugin's batch that are the same for every value. */
nz_batch nz_describe_batch(const nz_quantize_request *request);

static inline bool nz_has_given_params(const nz_quantize_request *request) {
    return request->scales.data && !request->stores_block_params;
}

#endif
