/* A workload checked against its operands' shapes, with every default filled in. */
#ifndef NZ_WORKLOAD_SHAPES_H
#define NZ_WORKLOAD_SHAPES_H

#include "numerics/pool_windows.h"
#include "numzoo/workload.h"
#include "plan/convolution.h"
#include "tensor/tensor.h"

/* The maximum stride, dilation, padding or window size; and the maximum term count of one sum. */
constexpr int NZ_MAX_SETTING = INT32_MAX;
constexpr int64_t NZ_MAX_TERMS = INT64_C(1) << 48;

/* Einsum labels: A to Z, a to z, then the axes of an ellipsis, aligned to the right. */
constexpr int NZ_LETTERS = 52;
constexpr int NZ_LABELS = NZ_LETTERS + NZ_MAX_RANK;

typedef struct {
    int rank;
    uint8_t labels[NZ_MAX_RANK];
} nz_subscripts;

/* Tensors are numbered: the operands, then the result of each step. */
typedef struct {
    int64_t sizes[NZ_LABELS];
    int operands, steps;
    int64_t max_reduction_size;
    double product_count;          /* of all steps; an empty axis counts as 1 */
    int pairs[NZ_MAX_OPERANDS][2]; /* of each step; the second is -1 for a single operand */
    nz_subscripts subscripts[2 * NZ_MAX_OPERANDS];
} nz_einsum_shape;

typedef struct {
    nz_op op;
    nz_tensor output; /* has no data */
    int64_t terms;    /* in the longest sum; 0 if there is none */
    nz_placement placements[NZ_MAX_OPERANDS], output_placement;
    union {
        nz_einsum_shape einsum;
        nz_conv_shape conv;
        nz_pool_shape pool;
    };
    bool is_expert_stack; /* the only operand holds fused experts */
} nz_workload_shape;

nz_status nz_resolve_workload(const nz_workload *workload, const nz_operands *operands,
                              nz_workload_shape *shape, nz_error *error);

/* Each fills its own member of `shape` and the output; the first two also the placements. */
nz_status nz_resolve_einsum(const char *equation, const nz_operands *operands,
                            nz_workload_shape *shape, nz_error *error);
nz_status nz_resolve_conv(const nz_conv *conv, const nz_operands *operands,
                          nz_workload_shape *shape, nz_error *error);
nz_status nz_resolve_pool(const nz_pool *pool, const nz_tensor *input, nz_workload_shape *shape,
                          nz_error *error);

/* Writes one value of at least `min_value` for each spatial axis, or `fallback` if none is
 * given. */
nz_status nz_resolve_sizes(const char *name, nz_sizes sizes, int spatial, int64_t min_value,
                           int64_t fallback, int64_t *values, nz_error *error);

/* The shape, with no data, of an einsum's output or intermediate result. */
nz_tensor nz_get_einsum_result_shape(const nz_einsum_shape *einsum, int step);

/* Reads an equation, and sizes its labels. The output's subscripts go to `output`. */
nz_status nz_read_equation(const char *equation, const nz_operands *operands,
                           nz_einsum_shape *einsum, nz_subscripts *output, nz_error *error);

/* The first axis that has `label`, or -1. */
int nz_find_label_axis(const nz_subscripts *subscripts, int label);

static inline bool nz_op_contracts(nz_op op) {
    return op == NZ_OP_EINSUM || op == NZ_OP_CONV;
}

static inline bool nz_op_averages(nz_op op) {
    return op == NZ_OP_AVG_POOL || op == NZ_OP_ADAPTIVE_AVG_POOL;
}

extern const char *const nz_op_names[NZ_OP_ADAPTIVE_AVG_POOL + 1];

#endif
