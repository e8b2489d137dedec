/* The arguments of a back end's pool_tensor. */
#ifndef NZ_PLAN_POOL_H
#define NZ_PLAN_POOL_H

#include "numerics/pool_windows.h"
#include "plan/contraction.h"

/* The tensors are row-major and in one memory, and `result` is binary64 and not empty. */
typedef struct {
    const nz_pool_shape *shape;
    const nz_tensor *input, *result;
    const nz_tensor *factors; /* has no data, or is constant along the last axis */
    bool used_intervals;      /* set if a sum was computed with interval arithmetic */
} nz_pool_request;

static inline nz_pool_input nz_get_pool_input(const nz_pool_request *request) {
    const nz_tensor *factors = request->factors;
    const int rank = request->input->rank;
    return (nz_pool_input){nz_get_tensor_values(request->input),
                           (const float *)factors->data,
                           request->input->shape[1],
                           {nz_get_broadcast_stride(factors, 0),
                            nz_get_broadcast_stride(factors, 1),
                            rank > 4 ? nz_get_broadcast_stride(factors, rank - 3) : 0,
                            rank > 3 ? nz_get_broadcast_stride(factors, rank - 2) : 0}};
}

#endif
