/* Invalid workloads are rejected from their shapes alone, with a message that names the cause. */
#include "workload/cases.h"

#define TENSOR(...) (&(nz_tensor){.rank = SHAPE_RANK(__VA_ARGS__), .shape = {__VA_ARGS__}})
#define SHAPE_RANK(...) NZ_COUNT(((int64_t[]){__VA_ARGS__}))

static nz_status check_workload(nz_workload workload, const nz_tensor *input,
                                const nz_tensor *weight, const nz_tensor *bias) {
    nz_operands operands = {.count = weight ? 2 : 1, .tensors = {input, weight}, .bias = bias};
    return nz_workload_check(&workload, &operands, nullptr, &test_error);
}

START_TEST(invalid_einsums_are_rejected)
{
    const char *const cases[][2] = {
        {nullptr, "needs an equation"},
        {"mk,nk->mn", "einsum: 'mk,nk->mn': 'k' is 3 on axis 1 of operand 0, but 4 on axis 1 of"},
        {"...,...", "'...' is 2 on axis 0 of operand 0, but 3 on axis 0 of operand 1"},
        {"ii,jk", "'i' is 2 on axis 0 of operand 0, but 3 on axis 1 of operand 0"},
        {"mk", "for 1 operand, not 2"},
        {"mk,kn,n", "for 3 operands, not 2"},
        {"m,kn", "operand 0 has shape [2, 3], but 1 subscript"},
        {"mkj...,kn", "but 3 subscripts"},
        {"m1,kn", "cannot read '1,kn'"},
        {"m..,kn", "cannot read '..,kn'"},
        {"......,kn", "cannot read '...,kn'"},
        {"mk,kn-mn", "cannot read '-mn'"},
        {"mk,kn->m->n", "after the output"},
        {"mk,kn->m,n", "after the output"},
        {"mk,kn->mz", "'z' is in no operand"},
        {"mk,kn->mm", "'m' twice"},
        {"...k,kn->n", "needs '...'"},
        {"mk,kn->aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "at most 32 subscripts"}};
    for (int i = 0; i < NZ_COUNT(cases); i++)
        assert_refused(check_workload((nz_workload){NZ_OP_EINSUM, .equation = cases[i][0]},
                                      TENSOR(2, 3), TENSOR(3, 4), nullptr),
                       cases[i][1]);
    nz_workload product = {NZ_OP_EINSUM, .equation = "mk,kn"};
    assert_refused(check_workload(product, TENSOR(2, 3), TENSOR(3, 4), TENSOR(2)),
                   "does not broadcast");
    assert_refused(check_workload(product, TENSOR(2, 3), TENSOR(3, 4), TENSOR(1, 1, 4)),
                   "does not broadcast");
    assert_refused(check_workload(product, TENSOR(1 << 30, 3), TENSOR(3, 1 << 30), nullptr),
                   "2^48 values");
}
END_TEST

START_TEST(invalid_convolutions_are_rejected)
{
    const struct {
        nz_conv conv;
        const char *message;
    } cases[] = {
        {{.window_strides = SIZES(1, 1, 1)},
         "conv: window_strides has 3 values for 2 spatial axes"},
        {{.rhs_dilation = SIZES(0)}, "rhs_dilation is 0"},
        {{.lhs_dilation = SIZES(INT64_MAX)}, "(allowed: 1 to 2147483647)"},
        {{.lhs_dilation = SIZES(2), .padding = NZ_PAD_SAME}, "valid or explicit"},
        {{.padding = NZ_PAD_EXPLICIT, SIZES(-5), SIZES(-4)}, "removes more than the 8 values"},
        {{.padding = NZ_PAD_EXPLICIT, SIZES(INT32_MAX)}, "at most 2^48 values"},
        /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): invalid on purpose */
        {{.padding = (nz_padding)9}, "not a kind of padding"},
        {{.dimension_numbers = {"NCHW", "OIHW"}}, "dimension_numbers ''"},
        {{.dimension_numbers = {"NCHX", "OIHW", "NCHW"}}, "'NCHX'"},
        {{.dimension_numbers = {"NCHH", "OIHH", "NCHH"}}, "'OIHH'"},
        {{.dimension_numbers = {"NCH", "OIH", "NCH"}}, "must name 4 axes"},
        {{.dimension_numbers = {"NHWC", "OIHW", "NCHW"}},
         "8 channels on axis 3, but the kernel takes 4 on axis 1"},
        {{.feature_group_count = 2}, "times feature_group_count 2"},
        {{.feature_group_count = -1}, "must be positive"},
        {{.feature_group_count = 2, .batch_group_count = 2}, "one of them 1"},
        {{.batch_group_count = 4}, "does not divide the kernel's 6 output features"},
        {{.batch_group_count = 3}, "does not divide the input's batch of 2"}};
    const nz_tensor *input = TENSOR(2, 4, 8, 8), *kernel = TENSOR(6, 4, 3, 3);
    for (int i = 0; i < NZ_COUNT(cases); i++)
        assert_refused(check_workload((nz_workload){NZ_OP_CONV, .conv = cases[i].conv}, input,
                                      kernel, nullptr),
                       cases[i].message);
    nz_workload plain = {.op = NZ_OP_CONV};
    assert_refused(check_workload(plain, input, TENSOR(6, 4, 3), nullptr),
                   "must both have 3, 4 or 5 axes");
    assert_refused(check_workload(plain, input, kernel, TENSOR(4)), "must have shape [6]");
    assert_refused(check_workload(plain, input, nullptr, nullptr), "takes 2 operands, not 1");
}
END_TEST

START_TEST(invalid_pools_are_rejected)
{
    const struct {
        nz_op op;
        nz_pool pool;
        const char *message;
    } cases[] = {
        {NZ_OP_AVG_POOL, {.ceil_mode = true}, "avg_pool: kernel_size is required"},
        {NZ_OP_AVG_POOL, {.kernel_size = SIZES(2), SIZES(0)}, "stride is 0"},
        {NZ_OP_AVG_POOL, {SIZES(3), .padding = SIZES(2)}, "more than half of kernel_size 3"},
        {NZ_OP_AVG_POOL, {.kernel_size = SIZES(2, 7)}, "does not fit the 6 values of axis 3"},
        {NZ_OP_AVG_POOL, {SIZES(2), .dilation = SIZES(2)}, "takes no dilation"},
        {NZ_OP_AVG_POOL, {SIZES(2), .divisor_override = INT64_MIN}, "divisor_override is"},
        {NZ_OP_AVG_POOL, {SIZES(1 << 30), .padding = SIZES(1 << 29)}, "more than 2^48"},
        {NZ_OP_MAX_POOL, {SIZES(2), .divisor_override = 2}, "takes no divisor_override"},
        {NZ_OP_ADAPTIVE_AVG_POOL, {.padded_windows = true}, "output_size is required"},
        {NZ_OP_ADAPTIVE_AVG_POOL, {SIZES(2), .output_size = SIZES(2)}, "takes no kernel_size"}};
    for (int i = 0; i < NZ_COUNT(cases); i++)
        assert_refused(check_workload((nz_workload){cases[i].op, .pool = cases[i].pool},
                                      TENSOR(1, 2, 5, 6), nullptr, nullptr),
                       cases[i].message);
    nz_workload pool = {NZ_OP_MAX_POOL, .pool = {SIZES(1)}};
    assert_refused(check_workload(pool, TENSOR(4, 4), nullptr, nullptr), "1 to 3 spatial axes");
    assert_refused(check_workload(pool, TENSOR(4, 4, 0), nullptr, nullptr), "is empty");
    assert_refused(check_workload(pool, TENSOR(4, 4, 4), nullptr, TENSOR(4)), "takes no bias");
}
END_TEST

START_TEST(invalid_settings_are_rejected)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): invalid on purpose */
    assert_refused(check_workload((nz_workload){.op = (nz_op)99}, TENSOR(2), nullptr, nullptr),
                   "not an operation");
    assert_refused(check_workload((nz_workload){NZ_OP_RELU, .has_axis = true, 2}, TENSOR(2, 2),
                                  nullptr, nullptr),
                   "axis 2 is not an axis");
    assert_refused(check_workload((nz_workload){}, nullptr, nullptr, nullptr),
                   "operand 0 is missing");
    assert_refused(check_workload((nz_workload){}, TENSOR(-1), nullptr, nullptr), "negative");
    assert_refused(nz_accumulator_check("exakt", &test_error), "did you mean 'exact'");
    assert_ok(nz_accumulator_check("\tBlas ", &test_error));
}
END_TEST

void add_invalid_workload_tests(TCase *tests) {
    tcase_add_test(tests, invalid_einsums_are_rejected);
    tcase_add_test(tests, invalid_convolutions_are_rejected);
    tcase_add_test(tests, invalid_pools_are_rejected);
    tcase_add_test(tests, invalid_settings_are_rejected);
}
