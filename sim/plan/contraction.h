/* The operation that einsum and convolution lower to. For each batch item, row and column: out =
 * (sum over the terms of a * b) * a's factor * b's factor + bias, rounded once. */
#ifndef NZ_PLAN_CONTRACTION_H
#define NZ_PLAN_CONTRACTION_H

#include "numerics/accumulator/config.h"
#include "numerics/values.h"
#include "plan/convolution.h"
#include "tensor/tensor.h"

/* The arrays for which a loop has a stride. NZ_A and NZ_B also index the two operands, or sides. */
enum { NZ_A, NZ_B, NZ_A_FACTOR, NZ_B_FACTOR, NZ_OUT, NZ_OUT_BIAS, NZ_ARRAYS };

typedef struct {
    int64_t size, stride[NZ_ARRAYS];
} nz_loop;

/* Nested loops, the last fastest. */
typedef struct {
    int count;
    nz_loop at[2 * NZ_MAX_RANK];
} nz_loops;

/* An offset into each array. */
typedef struct {
    int64_t in[NZ_ARRAYS];
} nz_position;

typedef struct {
    nz_accumulator_config config;
    bool measures_bit_range;    /* also compute the largest partial sum and the lowest set bit */
    nz_accumulator_stats stats; /* each contraction merges its own into these */
} nz_accumulator_simulation;

/* An operand's vectors are the rows of a and the columns of b. Each has one value per term. */
typedef struct {
    nz_values values[2], bias;                     /* the bias's data may be nullptr */
    nz_bit_range bit_ranges[2];                    /* of `values`, where known */
    const float *factors[2];                       /* either may be nullptr */
    const struct nz_block_scales *block_scales[2]; /* in `values`; either may be nullptr */
    const nz_tensor *result; /* all the arrays are in the same memory as this */
    double *out;             /* the first output, in `result` */
    nz_loops batch, vectors[2], terms;

    const nz_convolution *convolution; /* the one that this lowers; or nullptr */
    int input_side;                    /* the side of that convolution's input */

    /* If not nullptr, it adds the terms in the order of their loops. */
    nz_accumulator_simulation *simulation;
    int64_t divisor; /* of simulated sums that are averaged; otherwise 0 */
} nz_contraction;

static inline nz_values nz_get_tensor_values(const nz_tensor *dense) {
    return (nz_values){dense->data, dense->type == NZ_F64, nz_tensor_count(dense)};
}

/* Any of the arrays, with a `count` only if it is NZ_A, NZ_B or NZ_OUT_BIAS. */
static inline nz_values nz_get_array(const nz_contraction *c, int array) {
    const nz_values arrays[NZ_ARRAYS] = {c->values[NZ_A],
                                         c->values[NZ_B],
                                         {c->factors[NZ_A], false, 0},
                                         {c->factors[NZ_B], false, 0},
                                         {c->out, true, 0},
                                         c->bias};
    return arrays[array];
}

/* The index of the first output in `result`. An output's random bits depend on its index. */
static inline int64_t nz_get_first_output_index(const nz_contraction *c) {
    return c->out - (double *)c->result->data;
}

/* Whether a simulated sum starts from the bias. */
static inline bool nz_starts_from_bias(const nz_contraction *c) {
    return c->bias.data && !c->simulation->config.scales_after_sum;
}

/* Whether both operands are binary32, so that binary64 holds every product. */
static inline bool nz_has_f32_values(const nz_contraction *c) {
    return !c->values[NZ_A].is_f64 && !c->values[NZ_B].is_f64;
}

/* A tensor's stride for a lowering: 0 where it broadcasts or there is no tensor. */
static inline int64_t nz_get_broadcast_stride(const nz_tensor *tensor, int axis) {
    return tensor->data && tensor->shape[axis] > 1 ? tensor->strides[axis] : 0;
}

NZ_BACKEND_API int64_t nz_loops_size(const nz_loops *loops);

/* The number of a side's vectors, over all batch items. */
int64_t nz_count_vectors(const nz_contraction *c, int side);

/* Whether each of a side's values is in several of its vectors, as in a convolution's input. */
bool nz_has_overlapping_vectors(const nz_contraction *c, int side);

/* Adds the offsets of iteration `index` to `position`. */
NZ_HOST_DEVICE void nz_loops_locate(const nz_loops *loops, int64_t index, nz_position *position) {
    for (int i = loops->count - 1; i >= 0 && index > 0; i--) {
        const nz_loop *loop = &loops->at[i];
        int64_t step = index % loop->size;
        index /= loop->size;
        for (int array = 0; array < NZ_ARRAYS; array++)
            position->in[array] += step * loop->stride[array];
    }
}

/* Sorts the loops by descending stride in `array`, and coalesces adjacent loops where possible. */
void nz_loops_coalesce(nz_loops *loops, int array);

/* Adds an output axis to the batch, row or column loops, according to the operands in which its
 * stride is nonzero. */
void nz_add_output_loop(nz_contraction *c, nz_loop loop);
void nz_add_term_loop(nz_contraction *c, nz_loop loop);

/* Measures the bit range of `array`, which is NZ_A, NZ_B or NZ_OUT_BIAS. With `is_per_vector`, it
 * measures one for each of an operand's vectors instead. `ranges` is in host memory. */
typedef nz_status nz_bit_range_function(const nz_contraction *c, int array, bool is_per_vector,
                                        nz_bit_range *ranges, nz_error *error);

/* Reorders the loops for speed, and may swap the sides. Exact sums do not depend on either. */
void nz_arrange_loops(nz_contraction *c);

#endif
