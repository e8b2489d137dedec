/* Workloads for the tests: explicit, or randomly generated. */
#ifndef NZ_TESTS_WORKLOAD_CASES_H
#define NZ_TESTS_WORKLOAD_CASES_H

#include "base/random.h"
#include "support/support.h"
#include "tensor/tensor.h"

#define SIZES(...) ((nz_sizes){NZ_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SHAPE(...)                                                                                 \
    NZ_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]) {                                            \
        __VA_ARGS__                                                                                \
    }
#define VALUES(...)                                                                                \
    NZ_COUNT(((double[]){__VA_ARGS__})), (double[]) {                                              \
        __VA_ARGS__                                                                                \
    }

typedef enum {
    SMALL_INTEGERS,
    FULL_INT16,     /* large enough to overflow a 32-bit sum */
    SCALED_VECTORS, /* small integers, times a power of two that changes every 96 values */
    BITS_22,
    BINARY32,
    BINARY64,
    CANCELLING, /* a few magnitudes hundreds of bits apart, with both signs */
    NEAR_TIES,
    EXTREME, /* from the smallest subnormal to the largest number */
    NONFINITE,
    VALUE_KINDS
} value_kind;

/* It points into itself, so it must not be copied. */
typedef struct {
    nz_workload workload;
    nz_operands operands;
    nz_tensor tensors[5], bias;
    char text[64];
} test_case;

#define CASE(...) NZ_SCOPED(free_case) test_case c = {.workload = {__VA_ARGS__}}

void free_case(test_case *c);
void add_operand(test_case *c, int rank, const int64_t *shape, int count, const double *values);
void add_bias(test_case *c, int rank, const int64_t *shape, int count, const double *values);
void add_random_operand(test_case *c, nz_random *random, value_kind kind, int rank,
                        const int64_t *shape);

typedef void case_generator(test_case *c, nz_random *random, const value_kind kinds[2]);

/* These fill a zeroed case with a valid workload, its first two operands of these kinds. */
void make_random_einsum(test_case *c, nz_random *random, const value_kind kinds[2]);
void make_random_conv(test_case *c, nz_random *random, const value_kind kinds[2]);
void make_random_pool(test_case *c, nz_random *random, const value_kind kinds[2]);
void make_random_elementwise(test_case *c, nz_random *random, const value_kind kinds[2]);

/* A spec for each role; nullptr leaves the role unquantized. */
typedef struct {
    const char *input, *weight, *bias, *output, *accumulator;
} role_specs;

nz_job *create_job(const test_case *c);
nz_status run_specs(nz_job *job, role_specs specs, nz_point *point, nz_tensor *output);

/* Runs one point on a new job, and copies the algorithm's name to `route` if that is not nullptr.
 */
nz_tensor run_case(const test_case *c, role_specs specs, char route[256]);
void assert_output(const test_case *c, role_specs specs, int count, const double *expected);
void assert_same_bits(const nz_tensor *a, const nz_tensor *b);

/* Whether the audits check every output, not a sample. */
void nz_audit_every_output(bool every);

/* Checks every output against the MPFR model, and that each CPU variant and thread count gives the
 * same bits. */
void check_accumulator_on_all_variants(const test_case *c, role_specs specs);

void add_accumulator_spec_tests(TCase *tests);
void add_accumulator_tests(TCase *tests);
void add_fused_step_tests(TCase *tests);
void add_tensor_core_tests(TCase *tests);
void add_audit_tests(TCase *tests);
#define RANDOM_CHOICE(random, choices) (choices)[nz_random_below(random, NZ_COUNT(choices))]

void add_example_tests(TCase *tests);
void add_exactness_tests(TCase *tests);
void add_small_integer_tests(TCase *tests);
void add_bit_range_tests(TCase *tests);
void add_block_sum_tests(TCase *tests);
void add_byte_kernel_tests(TCase *tests);
void add_residual_tests(TCase *tests);
void add_job_tests(TCase *tests);
void add_row_stats_tests(TCase *tests);
void add_invalid_workload_tests(TCase *tests);

#endif
