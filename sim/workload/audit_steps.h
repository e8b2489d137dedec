/* The audit's model of a simulated accumulator: every step in MPFR, rounded by the oracle. */
#ifndef NZ_WORKLOAD_AUDIT_STEPS_H
#define NZ_WORKLOAD_AUDIT_STEPS_H

#include "numerics/accumulator/config.h"
#include "oracle/oracle.h"

typedef struct {
    double a, b;
} nz_audit_term;

/* Exact, since `product` has at least 106 bits. */
void nz_audit_multiply(mpfr_ptr product, nz_audit_term term);

/* The sum of one output's `terms`, which it overwrites, starting from `bias` unless that is
 * nullptr. Of the configuration it reads only the fields that the spec sets, and the key. */
nz_status nz_model_sum(const nz_accumulator_config *config, int64_t output, nz_audit_term *terms,
                       int64_t count, const double *bias, double *sum, nz_error *error);

#endif
