/* Running a workload on operands that are already quantized. */
#ifndef NZ_WORKLOAD_OPERATION_H
#define NZ_WORKLOAD_OPERATION_H

#include "base/random.h"
#include "base/text.h"
#include "plan/planner.h"
#include "quantize/operand.h"
#include "workload/shapes.h"

typedef struct {
    const nz_workload_shape *shape;
    const nz_operand *operands[NZ_MAX_OPERANDS];
    const nz_tensor *bias; /* dense; or nullptr */
    bool blas;
    nz_random *audit; /* chooses the outputs to check against MPFR; nullptr to check none */
    nz_text *route;   /* receives the name of the algorithm used */
    nz_accumulator_simulation *simulation; /* a simulated accumulator; or nullptr */
} nz_operation;

/* `result` is dense, and may borrow the input's values. Free it even after a failure. */
nz_status nz_operate(const nz_operation *operation, nz_tensor *result, nz_error *error);

nz_status nz_run_einsum(const nz_operation *operation, nz_tensor *result, nz_error *error);
nz_status nz_run_conv(const nz_operation *operation, nz_tensor *result, nz_error *error);
nz_status nz_run_pool(const nz_operation *operation, nz_tensor *result, nz_error *error);

/* A contraction of two prepared operands, without its loops. `bias` may be nullptr. */
nz_contraction nz_make_contraction(const nz_operation *operation, const nz_operand operands[2],
                                   const nz_tensor *bias, const nz_tensor *result);

/* Plans and runs a contraction with the operation's accumulator, and may reorder its loops. Only
 * the algorithms in `candidates` are considered. `route` receives the name of the one that ran, a
 * constant string; or nullptr if none applies. */
nz_status nz_run_contraction(const nz_operation *operation, nz_contraction *c,
                             nz_algorithm_set candidates, const char **route, nz_error *error);

/* Prepares a contraction's operands for its accumulator: borrowed, or for `blas` with the factors
 * multiplied in and rounded once to binary32, saturating. `prepared` starts as all zeros. */
nz_status nz_prepare_operands(const nz_operand *const operands[2], bool blas,
                              nz_operand prepared[2], nz_error *error);
void nz_free_operand_pair(nz_operand (*pair)[2]);

#endif
