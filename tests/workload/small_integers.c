/* The integer algorithms: the 16-bit GEMM and Winograd convolution. */
#include "workload/all_algorithms.h"

/* A product of m, n and k, in one of four layouts. */
static void check_product(nz_random *random, int layout, const int64_t size[3], const char *spec) {
    static const char *const equations[] = {"mk,kn->mn", "km,kn->mn", "mk,nk->mn", "km,nk->nm"};
    int64_t m = size[0], n = size[1], k = size[2];
    CASE(NZ_OP_EINSUM, equations[layout]);
    add_random_operand(&c, random, BINARY32, SHAPE(layout % 2 ? k : m, layout % 2 ? m : k));
    add_random_operand(&c, random, BINARY32, SHAPE(layout < 2 ? k : n, layout < 2 ? n : k));
    check_all_algorithms(&c, (role_specs){.input = spec, spec}, (int[NZ_ALGORITHM_COUNT]){0});
}

/* In each layout, and across tiles. */
START_TEST(products_of_few_bits_are_exact)
{
    static const int64_t sizes[][3] = {{7, 19, 1101}, {13, 210, 31}, {540, 5, 7}};
    static const char *const specs[] = {"ternary", "integer:width=6,frac_width=3", "int4"};
    nz_random random = {.seed = 10, .stream = (uint64_t)_i};
    for (int i = 0; i < NZ_COUNT(sizes); i++)
        check_product(&random, _i, sizes[i], specs[(i + _i) % NZ_COUNT(specs)]);
}
END_TEST

/* Several groups of rows and of columns, with every kind of partial edge. */
START_TEST(large_products_of_small_integers_are_exact)
{
    static const int64_t sizes[][3] = {
        {32, 64, 128}, {35, 47, 133}, {38, 33, 1030}, {33, 150, 139}};
    static const char *const specs[] = {"int8", "mxint8", "e4m3:scale=binary32",
                                        "uint8:calibration=minmax"};
    nz_random random = {.seed = 11, .stream = (uint64_t)_i};
    for (int i = 0; i < NZ_COUNT(sizes); i++)
        check_product(&random, _i, sizes[i], specs[(i + _i) % NZ_COUNT(specs)]);
}
END_TEST

/* Values at the 16-bit limit, and totals at the 32-bit limit. */
START_TEST(large_products_at_their_limits_are_exact)
{
    static const double pairs[][2] = {{32767, 3},   {32769, 3}, {3, 32769}, {4095, 4095},
                                      {4097, 4097}, {127, 21},  {127, 23}};
    NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_EINSUM, "mk,kn->mn"}};
    add_operand(&c, SHAPE(32, 128), VALUES(pairs[_i][0]));
    add_operand(&c, SHAPE(128, 32), VALUES(pairs[_i][1], -pairs[_i][1]));
    check_all_algorithms(&c, (role_specs){0}, (int[NZ_ALGORITHM_COUNT]){0});
}
END_TEST

/* Too large to audit completely, so it is compared with dgemm, which shares no arithmetic. */
static void check_against_dgemm(const test_case *c, const char *spec) {
    char route[256];
    NZ_SCOPED(nz_tensor_free) nz_tensor got = run_case(c, (role_specs){.input = spec, spec}, route);
    ck_assert_msg(strncmp(route, "int16", 5) == 0, "route is %s, expected int16 or int16x3", route);
    const nz_backend restricted = restrict_backend(NZ_ALGORITHM_DGEMM);
    nz_set_backend(&restricted);
    NZ_SCOPED(nz_tensor_free)
    nz_tensor exact = run_case(c, (role_specs){.input = spec, spec}, nullptr);
    nz_set_backend(&nz_cpu_backend);
    assert_same_bits(&got, &exact);
}

/* Several tiles and panels, with partial groups and words. */
START_TEST(multi_tile_products_are_exact)
{
    static const int64_t sizes[][3] = {
        {256, 128, 384}, {261, 121, 391}, {529, 100, 1243}, {147, 251, 397}, {300, 385, 386}};
    static const char *const specs[] = {"int8", "mxint8", "e4m3:scale=binary32"};
    nz_random random = {.seed = 13, .stream = (uint64_t)_i};
    const int64_t m = sizes[_i][0], n = sizes[_i][1], k = sizes[_i][2];
    CASE(NZ_OP_EINSUM, _i % 2 ? "km,nk->mn" : "mk,kn->mn");
    add_random_operand(&c, &random, BINARY32, SHAPE(_i % 2 ? k : m, _i % 2 ? m : k));
    add_random_operand(&c, &random, BINARY32, SHAPE(_i % 2 ? n : k, _i % 2 ? k : n));
    nz_set_threads(1 + _i / 2 % 2);
    check_against_dgemm(&c, specs[_i % NZ_COUNT(specs)]);
}
END_TEST

/* The last two have totals just within and just beyond 32 bits. */
START_TEST(multi_tile_products_are_exact_at_their_limits)
{
    static const double pairs[][2] = {
        {32767, 3}, {32769, 3}, {3, 32769}, {2363, 2363}, {2365, 2365}};
    CASE(NZ_OP_EINSUM, "mk,kn->mn");
    add_operand(&c, SHAPE(256, 384), VALUES(pairs[_i][0]));
    add_operand(&c, SHAPE(384, 128), VALUES(pairs[_i][1], -pairs[_i][1]));
    nz_set_threads(1);
    check_against_dgemm(&c, "binary32");
}
END_TEST

static void assert_uses_winograd(const test_case *c, role_specs specs, bool expected) {
    char route[256];
    nz_tensor output = run_case(c, specs, route);
    nz_tensor_free(&output);
    ck_assert_msg((strstr(route, "winograd") != nullptr) == expected, "route is %s, expected %s",
                  route, expected ? "Winograd convolution" : "a GEMM");
}

START_TEST(winograd_convolutions_are_exact)
{
    static const char *const specs[] = {
        "int8", "mxfp6_e3m2", "e4m3:scale=binary32", "binary", "uint8:calibration=minmax", "nvfp4"};
    nz_random random = {.seed = 12, .stream = (uint64_t)_i};
    int64_t items = 2, channels = 16 + nz_random_below(&random, 4),
            features = (_i == 2 ? 33 : 16) + nz_random_below(&random, 4);
    int64_t height = _i % 2 ? 8 : 13, width = _i % 2 ? 35 + _i / 2 : 14 + _i / 2;
    bool is_transposed = _i >= 3;
    CASE(NZ_OP_CONV,
         .conv = {.padding = NZ_PAD_EXPLICIT,
                  .pad_low = SIZES(_i % 3, nz_random_below(&random, 4)),
                  .pad_high = SIZES(nz_random_below(&random, 2) + 1, _i % 2 + 1),
                  .dimension_numbers = {_i == 4 ? "NHWC" : "NCHW", is_transposed ? "HWIO" : "OIHW",
                                        is_transposed ? "NHWC" : "NCHW"}});
    if (_i == 4)
        add_random_operand(&c, &random, BINARY32, SHAPE(items, height, width, channels));
    else
        add_random_operand(&c, &random, BINARY32, SHAPE(items, channels, height, width));
    if (is_transposed)
        add_random_operand(&c, &random, BINARY32, SHAPE(3, 3, channels, features));
    else
        add_random_operand(&c, &random, BINARY32, SHAPE(features, channels, 3, 3));
    if (_i % 2)
        add_bias(&c, SHAPE(features), VALUES(0.1, -0.0, 3e20));
    role_specs roles = {.input = specs[_i], specs[_i]};
    assert_uses_winograd(&c, roles, true);
    check_all_algorithms(&c, roles, (int[NZ_ALGORITHM_COUNT]){0});
}
END_TEST

/* Each transform at the 16-bit limit, four times the sum at the 32-bit limit, and a NaN bias. */
START_TEST(winograd_is_used_only_within_its_limits)
{
    static const struct {
        double input, tap, bias;
        bool expects_winograd;
    } cases[] = {{8191, 1, 0, true},  {8193, 1, 0, false},   {1, 3639, 0, true},
                 {1, 3641, 0, false}, {1929, 1931, 0, true}, {1931, 1931, 0, false},
                 {1, 1, NAN, false}};
    CASE(NZ_OP_CONV, .conv = {.padding = NZ_PAD_VALID});
    add_operand(&c, SHAPE(2, 16, 10, 16), VALUES(cases[_i].input));
    add_operand(&c, SHAPE(16, 16, 3, 3), VALUES(cases[_i].tap));
    add_bias(&c, SHAPE(16), VALUES(cases[_i].bias));
    role_specs roles = {.input = "binary32", "binary32"};
    assert_uses_winograd(&c, roles, cases[_i].expects_winograd);
    check_all_algorithms(&c, roles, (int[NZ_ALGORITHM_COUNT]){0});
}
END_TEST

void add_small_integer_tests(TCase *tests) {
    tcase_add_loop_test(tests, products_of_few_bits_are_exact, 0, 4);
    tcase_add_loop_test(tests, large_products_of_small_integers_are_exact, 0, 4);
    tcase_add_loop_test(tests, large_products_at_their_limits_are_exact, 0, 7);
    tcase_add_loop_test(tests, multi_tile_products_are_exact, 0, 5);
    tcase_add_loop_test(tests, multi_tile_products_are_exact_at_their_limits, 0, 5);
    tcase_add_loop_test(tests, winograd_convolutions_are_exact, 0, 6);
    tcase_add_loop_test(tests, winograd_is_used_only_within_its_limits, 0, 7);
}
