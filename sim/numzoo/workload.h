/* Workloads: an operation on quantized operands, scored against the same on unquantized ones. */
#ifndef NUMZOO_WORKLOAD_H
#define NUMZOO_WORKLOAD_H

#include "numzoo/checkpoint.h"
#include "numzoo/quantize.h"

#define NZ_MAX_SPATIAL 3
#define NZ_MAX_OPERANDS 32

typedef enum {
    NZ_OP_TENSOR,
    NZ_OP_RELU,
    NZ_OP_EINSUM,
    NZ_OP_CONV,
    NZ_OP_AVG_POOL,
    NZ_OP_MAX_POOL,
    NZ_OP_ADAPTIVE_AVG_POOL
} nz_op;

/* A value for each spatial axis. A count of 0 takes the default; of 1, one value for all. */
typedef struct {
    int count;
    int64_t at[NZ_MAX_SPATIAL];
} nz_sizes;

typedef enum { NZ_PAD_VALID, NZ_PAD_SAME, NZ_PAD_SAME_LOWER, NZ_PAD_EXPLICIT } nz_padding;

/* The arguments of jax.lax.conv_general_dilated. Zeros give its defaults. */
typedef struct {
    nz_sizes window_strides, lhs_dilation, rhs_dilation;
    nz_padding padding;
    nz_sizes pad_low, pad_high;       /* for NZ_PAD_EXPLICIT; may be negative */
    const char *dimension_numbers[3]; /* such as "NHWC", "HWIO", "NHWC" */
    int64_t feature_group_count, batch_group_count;
} nz_conv;

/* The arguments of PyTorch's pools. Zeros give its defaults. */
typedef struct {
    nz_sizes kernel_size, stride, padding, dilation, output_size;
    bool ceil_mode;
    bool exclude_pad; /* count_include_pad=False */
    int64_t divisor_override;
    bool padded_windows; /* the adaptive pool pads with zeros to equal windows */
} nz_pool;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): initializers rely on this order */
typedef struct {
    nz_op op;
    const char *equation;
    nz_conv conv;
    nz_pool pool;
    bool has_axis; /* else the last axis */
    int axis;      /* the reduction axis of a lone tensor, pool or ReLU, and of any output */
    /* For NZ_OP_TENSOR without `has_axis`: the axes of a checkpoint's weight, if it is one. */
    bool has_weight_axes;
    nz_tensor_axes weight_axes;
} nz_workload;

/* The tensors of a workload: the input, then the weight or weights. */
typedef struct {
    int count;
    const nz_tensor *tensors[NZ_MAX_OPERANDS];
    uint64_t streams[NZ_MAX_OPERANDS];
    const nz_tensor *bias; /* or NULL */
    uint64_t bias_stream, output_stream;
    uint64_t seed;
} nz_operands;

/* A format for each role. NULL leaves that role unquantized, and the accumulator `exact`. */
typedef struct {
    const nz_format *input, *weight, *bias, *output;
    const char *accumulator;
} nz_roles;

/* The quantization result of one role. For a role that the workload lacks, the numbers are NaN. */
typedef struct {
    const char *spec; /* canonical, with `auto` resolved; empty for an absent role */
    double bits;
    nz_stats stats;
} nz_role_result;

/* The accumulator's own contribution to the error. A number that was not measured is NaN. */
typedef struct {
    double bits;          /* the width of a running sum */
    double sqnr_db;       /* of its sums, against the exact sums of the same quantized operands */
    double exact_sqnr_db; /* of those exact sums, against the reference */
    double overflows;     /* roundings of a finite number beyond a format's range */
    /* The narrowest fixed-point accumulator that holds every running sum exactly. */
    double lossless_bits, lossless_frac_bits;
} nz_sums_result;

/* Its strings are owned by the job, and are valid until the job's next run. */
typedef struct {
    nz_stats stats; /* of the output against the reference */
    nz_role_result input, weight, bias, output;
    const char *accumulator; /* canonical */
    const char *route; /* the algorithm that the planner chose, and an einsum's contraction order */
    double seconds;    /* to quantize, run, score and audit; without the reference */
    int64_t terms;     /* the largest reduction size; 0 if the workload has no sum */
    nz_sums_result sums;
    nz_row_stats rows; /* of the output against the reference */
} nz_point;

/* A workload bound to its tensors. It caches the reference, and quantized operands up to a
 * limit. */
typedef struct nz_job nz_job;

/* Checks the workload against the operands' shapes, reading no data. Gives the output's shape. */
NZ_API nz_status nz_workload_check(const nz_workload *workload, const nz_operands *operands,
                                   nz_tensor *output_shape, nz_error *error);

/* Checks an accumulator's spec. */
NZ_API nz_status nz_accumulator_check(const char *accumulator, nz_error *error);

/* The tensors' data must outlive the job; the structs and strings need not. */
NZ_API nz_status nz_job_new(const nz_workload *workload, const nz_operands *operands, nz_job **job,
                            nz_error *error);

/* Runs one point, scores it and audits it against MPFR. `output`, if not NULL, receives the result
 * in binary64, for the caller to free. */
NZ_API nz_status nz_job_run(nz_job *job, const nz_roles *roles, nz_point *point, nz_tensor *output,
                            nz_error *error);

/* Sets how many bytes of earlier points' quantized operands the job keeps for reuse: 48 MiB at
 * first, or up to 1 GiB on a GPU. Those that the next point needs are kept whatever their size,
 * unless the limit is 0. */
NZ_API void nz_job_set_cache_limit(nz_job *job, int64_t bytes);

/* The exact result on the unquantized operands, in binary64. It belongs to the job. */
NZ_API nz_status nz_job_reference(nz_job *job, const nz_tensor **reference, nz_error *error);
NZ_API void nz_job_free(nz_job *job);

/* Computes a workload's output in binary64, with no reference and no score. */
NZ_API nz_status nz_compute(const nz_workload *workload, const nz_operands *operands,
                            const nz_roles *roles, nz_tensor *output, nz_error *error);

#endif
