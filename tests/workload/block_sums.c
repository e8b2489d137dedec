/* Block sums: block scales are applied to the integer sum of each run of terms. */
#include "workload/all_algorithms.h"

#include <math.h>

/* Heavy-tailed values with `precision` significant bits. */
static float *add_heavy_tailed_operand(test_case *c, nz_random *random, int precision, int rank,
                                       const int64_t *shape) {
    const int index = c->operands.count++;
    nz_tensor *tensor = &c->tensors[index];
    c->operands.tensors[index] = tensor;
    assert_ok(nz_tensor_new(NZ_F32, rank, shape, tensor, &test_error));
    float *values = tensor->data;
    for (int64_t i = 0; i < nz_tensor_count(tensor); i++) {
        int exponent;
        const double fraction = frexp(
            (nz_random_uniform(random) - 0.5) / sqrt(1 - nz_random_uniform(random)), &exponent);
        values[i] = (float)ldexp(rint(ldexp(fraction, precision)), exponent - precision);
    }
    return values;
}

static void check_route_and_outputs(const test_case *c, role_specs specs, const char *expected) {
    char route[256];
    NZ_SCOPED(nz_tensor_free) nz_tensor output = run_case(c, specs, route);
    ck_assert_msg(strcmp(route, expected) == 0, "%s by %s took route %s, expected %s", specs.input,
                  specs.weight, route, expected);
    check_all_algorithms(c, specs, (int[NZ_ALGORITHM_COUNT]){});
}

static const role_specs blocked_specs[] = {
    {.input = "int4:block_size=128", "int4:block_size=128"},
    {.input = "none", "int4:block_size=128"},
    {.input = "nf4", "nf4"},
    {.input = "int8", "uint4:calibration=minmax,block_size=32,scale=binary16"},
    {.input = "int8:block_size=48", "int4:block_size=32,scale=bfloat16"},
    {.input = "e4m3:scale=binary32,block_size=128", "nvfp4"}};

/* Each operand is read along and across its vectors, and the last run and groups are partial. */
START_TEST(block_scaled_formats_use_block_sums)
{
    nz_random random = {.seed = 40, .stream = (uint64_t)_i};
    CASE(NZ_OP_EINSUM, _i % 2 ? "km,kn->nm" : "bmk,bnk->bmn");
    if (_i % 2) {
        add_heavy_tailed_operand(&c, &random, 24, SHAPE(251, 17));
        add_heavy_tailed_operand(&c, &random, 24, SHAPE(251, 19));
        add_bias(&c, SHAPE(17), VALUES(0.1, -0.0, 3e20));
    } else {
        add_heavy_tailed_operand(&c, &random, 8, SHAPE(2, 18, 256));
        add_heavy_tailed_operand(&c, &random, 24, SHAPE(2, 16, 256));
    }
    check_route_and_outputs(&c, blocked_specs[_i / 2], "int16-blocks");
}
END_TEST

/* Any blocks are exact, also those that no run fits. Small shapes take block sums only if the
 * algorithm is forced. */
START_TEST(random_block_scaled_einsums_are_exact)
{
    static const char *const specs[] = {"none",
                                        "int8",
                                        "int4:block_size=8",
                                        "int4:block_size=12,scale=binary16",
                                        "int8:block_size=5",
                                        "int4:block_size=4,axis=0",
                                        "uint4:calibration=minmax,block_size=16",
                                        "nf4:block_size=8",
                                        "e4m3:scale=binary32,block_size=4",
                                        "binary32:scale=binary32,block_size=8",
                                        "nvfp4"};
    static const value_kind kinds[] = {SMALL_INTEGERS, BINARY32, BINARY64, NEAR_TIES};
    nz_random random = {.seed = 41};
    int run_counts[NZ_ALGORITHM_COUNT] = {};
    constexpr int case_count = 120;
    for (int i = 0; i < case_count; i++) {
        NZ_SCOPED(free_case) test_case c = {};
        make_random_einsum(
            &c, &random,
            (value_kind[]){RANDOM_CHOICE(&random, kinds), RANDOM_CHOICE(&random, kinds)});
        check_all_algorithms(
            &c, (role_specs){.input = RANDOM_CHOICE(&random, specs), RANDOM_CHOICE(&random, specs)},
            run_counts);
    }
    ck_assert_int_gt(run_counts[NZ_ALGORITHM_BLOCK_SUMS], case_count / 2);
}
END_TEST

/* Equal signs and magnitudes give every slice its largest norm, and every 32-bit sum its largest
 * value. */
START_TEST(aligned_vectors_do_not_overflow_the_integer_sums)
{
    static const char *const specs[] = {"none", "nf4", "int8:block_size=256",
                                        "int16:block_size=64"};
    static const double magnitudes[] = {1, 0x1.fffffep0, 0x1.6a09e6p0, 0x1.6a09e8p0, 0x1.555556p0};
    CASE(NZ_OP_EINSUM, "km,kn->mn");
    add_operand(&c, SHAPE(256, 15), NZ_COUNT(magnitudes), magnitudes);
    add_operand(&c, SHAPE(256, 15), VALUES(-1, 0x1.fffffep0, -0x1.6a09e6p0));
    int run_counts[NZ_ALGORITHM_COUNT] = {};
    check_all_algorithms(&c, (role_specs){.input = specs[_i / 4], specs[_i % 4]}, run_counts);
    ck_assert_int_gt(run_counts[NZ_ALGORITHM_BLOCK_SUMS], 0);
}
END_TEST

/* One row in 96 may need more slices than the plan has. If all do, the plan is rejected. */
START_TEST(rows_with_too_many_slices_are_recomputed)
{
    nz_random random = {.seed = 42};
    CASE(NZ_OP_EINSUM, "mk,nk->mn");
    float *input = add_heavy_tailed_operand(&c, &random, 8, SHAPE(96, 256));
    add_heavy_tailed_operand(&c, &random, 24, SHAPE(16, 256));
    for (int row = 0; row < (_i ? 96 : 1); row++)
        for (int term = 0; term < 8; term++)
            input[row * 256 + term] = ldexpf(0x1.fffffep0f, -16 * term);
    input[5 * 256 + 3] = NAN;
    memset(input + (ptrdiff_t)7 * 256, 0, 256 * sizeof *input);
    check_route_and_outputs(&c, (role_specs){.input = "none", "int4:block_size=128"},
                            _i ? "split" : "int16-blocks");
}
END_TEST

/* Tiles start within a group of rows, and their sums are not exact in double-double. */
START_TEST(block_sums_span_several_tiles)
{
    nz_random random = {.seed = 43};
    CASE(NZ_OP_EINSUM, "mk,nk->mn");
    add_heavy_tailed_operand(&c, &random, 24, SHAPE(_i ? 17 : 271, 128));
    add_heavy_tailed_operand(&c, &random, 24, SHAPE(_i ? 271 : 17, 128));
    check_route_and_outputs(&c, (role_specs){.input = "nf4", "nf4"}, "int16-blocks");
}
END_TEST

/* In a short sum, rounding each output's interval costs more than block sums save over dgemm. */
START_TEST(only_long_sums_prefer_block_sums_to_dgemm)
{
    nz_random random = {.seed = 45};
    CASE(NZ_OP_EINSUM, "mk,nk->mn");
    add_heavy_tailed_operand(&c, &random, 8, SHAPE(64, _i ? 1024 : 64));
    add_heavy_tailed_operand(&c, &random, 8, SHAPE(64, _i ? 1024 : 64));
    ((float *)c.tensors[0].data)[0] = 0x1p-30f; /* too wide for the 16-bit algorithms */
    char route[256];
    NZ_SCOPED(nz_tensor_free)
    nz_tensor output = run_case(&c, (role_specs){.input = "none", "int8"}, route);
    ck_assert_str_eq(route, _i ? "int16-blocks" : "dgemm");
}
END_TEST

void add_block_sum_tests(TCase *tests) {
    tcase_add_loop_test(tests, only_long_sums_prefer_block_sums_to_dgemm, 0, 2);
    tcase_add_loop_test(tests, block_scaled_formats_use_block_sums, 0, 2 * NZ_COUNT(blocked_specs));
    tcase_add_test(tests, random_block_scaled_einsums_are_exact);
    tcase_add_loop_test(tests, aligned_vectors_do_not_overflow_the_integer_sums, 0, 16);
    tcase_add_loop_test(tests, rows_with_too_many_slices_are_recomputed, 0, 2);
    tcase_add_loop_test(tests, block_sums_span_several_tiles, 0, 2);
}
