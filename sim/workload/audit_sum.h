/* An output as a reduction over nested loops, its value in MPFR, and the comparison with it. */
#ifndef NZ_WORKLOAD_AUDIT_SUM_H
#define NZ_WORKLOAD_AUDIT_SUM_H

#include "numerics/accumulator/config.h"
#include "quantize/operand.h"

/* An operand's index along one axis is (origin + step * the counter of `loop`) / dilation. The
 * element is padding unless that is an integer within the axis. All zeros is the index 0. */
typedef struct {
    int64_t origin, step;
    int loop;
    int64_t dilation; /* 0 means 1 */
} nz_audit_axis;

/* (bias + the sum of the operands' products) / divisor, or the maximum of `bias` and the products.
 */
typedef struct {
    const nz_operand *operands[2];       /* nullptr is the constant 1 */
    bool blas;                           /* products are in binary32, and the sum has a tolerance */
    const nz_accumulator_config *config; /* a simulated accumulator; or nullptr */
    bool is_maximum, has_bias;
    double bias;
    int64_t divisor; /* 0 means 1 */
    int loop_count;
    int64_t loop_sizes[2 * NZ_MAX_RANK]; /* the last loop is the fastest */
    nz_audit_axis axes[2][NZ_MAX_RANK];
} nz_audit_reduction;

/* Defines the output at `index`, which has an entry for each axis. */
typedef nz_audit_reduction nz_audit_definition(const void *context, const int64_t *index);

constexpr int NZ_AUDITED_OUTPUTS = 4;

/* Checks `result` at `count` row-major indices, at most NZ_AUDITED_OUTPUTS. */
nz_status nz_audit_outputs(nz_audit_definition *define, const void *context,
                           const nz_tensor *result, const int64_t *indices, int count,
                           nz_error *error);

/* An element of a row-major tensor. An axis of size 1 broadcasts. */
double nz_audit_get_element(const nz_tensor *tensor, const int64_t *index);

#endif
