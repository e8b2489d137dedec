/* The planner: chooses the cheapest algorithm that provably gives a contraction's exact sums. */
#ifndef NZ_PLAN_PLANNER_H
#define NZ_PLAN_PLANNER_H

#include "plan/block_sums.h"

typedef enum {
    NZ_ALGORITHM_NONE,
    NZ_ALGORITHM_INT16,      /* a GEMM of 16-bit integers */
    NZ_ALGORITHM_KARATSUBA,  /* three of them, on the operands' high and low halves */
    NZ_ALGORITHM_RESIDUAL,   /* either of those on truncated values, then residual correction */
    NZ_ALGORITHM_BLOCK_SUMS, /* 16-bit GEMMs of each run of terms, scaled and summed afterwards */
    NZ_ALGORITHM_DGEMM,
    NZ_ALGORITHM_OZAKI,    /* Ozaki splitting, with an error bound */
    NZ_ALGORITHM_DIRECT,   /* no packing, for thin and empty shapes */
    NZ_ALGORITHM_KULISCH,  /* a Kulisch accumulator for every output */
    NZ_ALGORITHM_INT8,     /* a GEMM of base-256 digits */
    NZ_ALGORITHM_WINOGRAD, /* Winograd convolution with the passes of INT16 or KARATSUBA */
    NZ_ALGORITHM_RESIDUAL_WINOGRAD,
    NZ_ALGORITHM_BLAS,      /* binary32 sums, which are not exact */
    NZ_ALGORITHM_SIMULATED, /* the contraction's `simulation` */
    NZ_ALGORITHM_COUNT
} nz_algorithm;

typedef uint32_t nz_algorithm_set;
#define NZ_ALGORITHM_BIT(name) (UINT32_C(1) << NZ_ALGORITHM_##name)

/* A part of an integer x: x * x_factor + h * high, where h is x / 2^shift rounded to nearest. */
typedef struct {
    int32_t shift, x_factor, high;
} nz_integer_part;

NZ_SPECIALISED int32_t nz_get_integer_part(int32_t x, nz_integer_part part) {
    return x * part.x_factor + ((x + (1 << part.shift >> 1)) >> part.shift) * part.high;
}

/* One 16-bit GEMM, of the same part of both operands. */
typedef struct {
    nz_integer_part part;
    double weight;       /* of this product in the total */
    int64_t int32_terms; /* the number of terms that fit a 32-bit sum; even */
    double max_abs[2];   /* bounds on each side's part */
} nz_int16_pass;

/* In a plan, a bit range's magnitudes and `norm` are in units of its `lsb`. The norm is rounded up.
 * It is NaN if a value is NaN, and infinite if the values otherwise need exact recomputation. */
typedef struct {
    nz_algorithm algorithm;
    nz_bit_range operand_ranges[2]; /* each holds for all rows or columns of its side */
    nz_bit_range *vector_ranges[2]; /* replace them, for each batch item and vector; or nullptr */
    int pass_count;                 /* 0 unless the algorithm uses 16-bit integers */
    nz_int16_pass passes[3];
    int digits[2];            /* of each side's values in base 256, for INT8 and a single pass */
    int64_t max_residuals[2]; /* for residual correction; 0 if the side is not truncated */
    nz_block_sum_plan block_sums;
} nz_contraction_plan;

/* A binary64 dot product is exact if the product of its two vectors' norms is at most this. */
constexpr double NZ_EXACT_IN_BINARY64 = 0x1p53;

/* Chooses among `algorithms`, or gives NZ_ALGORITHM_NONE if none applies. The operands' bit ranges
 * are kept in `c` once they are measured. Free `plan`, which starts as all zeros, in any case. */
nz_status nz_plan_contraction(nz_contraction *c, nz_algorithm_set algorithms,
                              nz_bit_range_function *measure, nz_contraction_plan *plan,
                              nz_error *error);
void nz_contraction_plan_free(nz_contraction_plan *plan);

/* The name that a point's `route` gives for a plan. */
const char *nz_get_algorithm_name(const nz_contraction_plan *plan);

#endif
