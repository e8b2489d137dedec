/* Checks of sampled outputs against MPFR. Each is computed from the operation's definition, and
 * shares no indexing or summation code with what it checks. A mismatch is NZ_FAILED. If the random
 * generator is nullptr, nothing is checked. */
#ifndef NZ_WORKLOAD_AUDIT_H
#define NZ_WORKLOAD_AUDIT_H

#include "workload/operation.h"

/* One pairwise contraction of an einsum, and its result. */
typedef struct {
    const int64_t *sizes; /* of the labels */
    const nz_subscripts *subscripts[2], *result_subscripts;
    const nz_operand *operands[2];
    const nz_tensor *bias;
    bool blas;
    const nz_tensor *result;
    const nz_accumulator_config *config; /* or nullptr */
} nz_einsum_step;

nz_status nz_audit_einsum(const nz_einsum_step *step, nz_random *random, nz_error *error);
nz_status nz_audit_conv(const nz_operation *operation, const nz_tensor *result, nz_error *error);
nz_status nz_audit_pool(const nz_operation *operation, const nz_tensor *result, nz_error *error);
nz_status nz_audit_relu(const nz_tensor *input, const nz_tensor *result, nz_random *random,
                        nz_error *error);

#endif
