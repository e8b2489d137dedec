/* Every output equals MPFR's exact sum rounded once, for every algorithm, CPU variant and thread
 * count. */
#include "workload/all_algorithms.h"

#include "base/isa.h"
#include "workload/audit.h"

static void assert_all_algorithms_ran(const int run_counts[NZ_ALGORITHM_COUNT]) {
    for (nz_algorithm algorithm = NZ_ALGORITHM_INT16; algorithm <= NZ_ALGORITHM_KULISCH;
         algorithm++)
        ck_assert_msg(run_counts[algorithm] > NZ_ISA_COUNT,
                      "%s ran %d times, expected more than %d", get_route_name(algorithm),
                      run_counts[algorithm], NZ_ISA_COUNT);
}

static void check_all_kinds(case_generator *generate, uint64_t seed, int rounds,
                            int run_counts[NZ_ALGORITHM_COUNT]) {
    nz_random random = {.seed = seed};
    for (int i = 0; i < rounds * VALUE_KINDS; i++) {
        value_kind first = (value_kind)(i % VALUE_KINDS);
        value_kind other = (value_kind)nz_random_below(&random, VALUE_KINDS);
        NZ_SCOPED(free_case) test_case c = {};
        generate(&c, &random, (value_kind[]){first, i / VALUE_KINDS % 2 ? first : other});
        check_all_algorithms(&c, (role_specs){0}, run_counts);
    }
}

START_TEST(random_einsums_are_exact)
{
    int run_counts[NZ_ALGORITHM_COUNT] = {};
    check_all_kinds(make_random_einsum, 1, 40, run_counts);
    assert_all_algorithms_ran(run_counts);
}
END_TEST

START_TEST(random_convolutions_are_exact)
{
    int run_counts[NZ_ALGORITHM_COUNT] = {};
    check_all_kinds(make_random_conv, 2, 30, run_counts);
    assert_all_algorithms_ran(run_counts);
}
END_TEST

START_TEST(random_pools_are_exact)
{
    check_all_kinds(make_random_pool, 3, 80, (int[NZ_ALGORITHM_COUNT]){0});
}
END_TEST

/* More rows, columns or terms than one tile takes, in each layout. */
START_TEST(products_across_tiles_are_exact)
{
    static const int64_t sizes[][3] = {{7, 9, 1100}, {560, 5, 9}, {5, 800, 8}, {14, 83, 35}};
    static const char *const equations[] = {"mk,kn->mn", "km,kn->mn", "mk,nk->mn", "km,nk->nm"};
    nz_random random = {.seed = 4, .stream = (uint64_t)_i};
    for (int i = 0; i < NZ_COUNT(sizes); i++) {
        int layout = (i + _i) % NZ_COUNT(equations);
        int64_t m = sizes[i][0], n = sizes[i][1], k = sizes[i][2];
        NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_EINSUM, equations[layout]}};
        add_random_operand(&c, &random, (value_kind)_i,
                           SHAPE(layout % 2 ? k : m, layout % 2 ? m : k));
        add_random_operand(&c, &random, _i == FULL_INT16 ? SMALL_INTEGERS : (value_kind)_i,
                           SHAPE(layout < 2 ? k : n, layout < 2 ? n : k));
        check_all_algorithms(&c, (role_specs){0}, (int[NZ_ALGORITHM_COUNT]){0});
    }
}
END_TEST

/* Terms of equal sign and magnitude reach each algorithm's bound, and then slightly exceed it. */
START_TEST(sums_at_the_limit_of_an_algorithm_are_exact)
{
    static const double pairs[][2] = {{127, 9},
                                      {-127, 11},
                                      {9, 127},
                                      {-37, 35},
                                      {37, 37},
                                      {129, 1},
                                      {1, 129},
                                      {32767, 8191},
                                      {32767, 8193},
                                      {32768, 3},
                                      {4095, 63},
                                      {4097, 65},
                                      {5793, 5791},
                                      {0x1p22 - 1025, 0x1p22 - 1025},
                                      {0x1p24 - 2049, 0x1p20 - 2049},
                                      {5793, 5793},
                                      {0x1p24 - 1, 0x1p23 - 1},
                                      {0x1p24 + 1, 0x1p23 + 1},
                                      {0x1p26 + 1, 0x1p23 + 1}};
    int run_counts[NZ_ALGORITHM_COUNT] = {};
    for (int i = 0; i < NZ_COUNT(pairs); i++)
        for (int64_t terms = 63; terms <= 65; terms++) {
            NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_EINSUM, "mk,kn->mn"}};
            add_operand(&c, SHAPE(8, terms), VALUES(pairs[i][0]));
            add_operand(&c, SHAPE(terms, 8), VALUES(pairs[i][1], -pairs[i][1]));
            add_bias(&c, SHAPE(8), VALUES(0.5));
            check_all_algorithms(&c, (role_specs){0}, run_counts);
            if (pairs[i][0] > 0x1p20) /* residual correction needs binary32 values */
                check_all_algorithms(&c, (role_specs){.input = "binary32", "binary32"}, run_counts);
        }
    assert_all_algorithms_ran(run_counts);
}
END_TEST

START_TEST(very_long_sums_are_exact)
{
    nz_random random = {.seed = 9};
    const value_kind kinds[] = {FULL_INT16, BINARY32, CANCELLING};
    NZ_SCOPED(free_case)
    test_case c = {.workload = {NZ_OP_EINSUM, _i % 2 ? "mjk,kj->m" : "mkj,kj->m"}};
    add_random_operand(&c, &random, kinds[_i / 2], SHAPE(2, _i % 2 ? 5 : 7001, _i % 2 ? 7001 : 5));
    add_random_operand(&c, &random, kinds[_i / 2], SHAPE(7001, 5));
    check_all_algorithms(&c, (role_specs){0}, (int[NZ_ALGORITHM_COUNT]){0});
}
END_TEST

START_TEST(long_pool_rows_are_exact)
{
    const nz_workload pools[] = {
        {NZ_OP_AVG_POOL, .pool = {SIZES(5), SIZES(2), SIZES(2), .ceil_mode = true}},
        {NZ_OP_MAX_POOL, .pool = {SIZES(3), SIZES(1), SIZES(1), SIZES(4)}},
        {NZ_OP_ADAPTIVE_AVG_POOL, .pool = {.output_size = SIZES(1100)}},
        {NZ_OP_ADAPTIVE_AVG_POOL, .pool = {.output_size = SIZES(1100), .padded_windows = true}},
        {NZ_OP_AVG_POOL, .pool = {SIZES(INT32_MAX), SIZES(900), SIZES(INT32_MAX / 2)}}};
    nz_random random = {.seed = 5};
    for (int i = 0; i < 2 * NZ_COUNT(pools); i++) {
        NZ_SCOPED(free_case) test_case c = {.workload = pools[i / 2]};
        add_random_operand(&c, &random, i % 2 ? BINARY64 : SMALL_INTEGERS, SHAPE(1, 2, 2501));
        check_all_algorithms(&c, (role_specs){0}, (int[NZ_ALGORITHM_COUNT]){0});
    }
}
END_TEST

/* Scales so far apart that a sum of rows rounds. */
START_TEST(pools_of_rows_with_distant_scales_are_exact)
{
    CASE(NZ_OP_AVG_POOL, .pool = {SIZES(3)}, .has_axis = true, .axis = _i);
    add_operand(&c, SHAPE(1, 2, 3, 3),
                VALUES(1e20, 3e19, -7e19, 0.3, 0.7, 0.1, -1e20, -3e19, 7e19));
    check_all_algorithms(&c, (role_specs){.input = "int8"}, (int[NZ_ALGORITHM_COUNT]){0});
}
END_TEST

static const char *const formats[] = {"int8",
                                      "uint4:calibration=minmax",
                                      "int4:block_size=4",
                                      "int8:block_size=tensor",
                                      "affine:step=0.03,zero_point=10,quant_min=0,quant_max=255",
                                      "e4m3",
                                      "e5m2:scale=binary32",
                                      "mxfp4",
                                      "nvfp4",
                                      "nf4",
                                      "posit:width=8",
                                      "log:width=8",
                                      "block_fp:width=6,block_size=4",
                                      "binary",
                                      "ternary:scaling_factor=true",
                                      "e2m1:rounding=stochastic",
                                      "none"};

START_TEST(formats_are_exact_in_every_workload)
{
    case_generator *const generateers[] = {make_random_einsum, make_random_conv, make_random_pool,
                                           make_random_elementwise};
    nz_random random = {.seed = 6, .stream = (uint64_t)_i};
    for (int i = 0; i < 4 * NZ_COUNT(generateers); i++) {
        NZ_SCOPED(free_case) test_case c = {};
        value_kind kind = i / 4 == 3 ? BINARY64 : BINARY32;
        generateers[i % 4](&c, &random, (value_kind[]){kind, kind});
        const char *other = formats[nz_random_below(&random, NZ_COUNT(formats))];
        role_specs specs = {formats[_i], i < 8 ? formats[_i] : other, other,
                            i / 4 == 2 ? other : nullptr, nullptr};
        check_all_algorithms(&c, specs, (int[NZ_ALGORITHM_COUNT]){0});
    }
}
END_TEST

START_TEST(blas_stays_within_its_bound_on_any_thread_count)
{
    nz_random random = {.seed = 7};
    nz_audit_every_output(true);
    for (int i = 0; i < 160; i++) {
        NZ_SCOPED(free_case) test_case c = {};
        bool quantized = i % 4 < 2;
        value_kind kind = quantized ? BINARY32 : (value_kind)(i / 4 % VALUE_KINDS);
        (i % 2 ? make_random_einsum : make_random_conv)(&c, &random, (value_kind[]){kind, kind});
        const char *spec = quantized ? formats[i / 4 % NZ_COUNT(formats)] : nullptr;
        role_specs specs = {spec, spec, .accumulator = "blas"};
        nz_set_threads(1);
        NZ_SCOPED(nz_tensor_free) nz_tensor alone = run_case(&c, specs, nullptr);
        nz_set_threads(2);
        NZ_SCOPED(nz_tensor_free) nz_tensor shared = run_case(&c, specs, nullptr);
        assert_same_bits(&alone, &shared);
    }
    nz_audit_every_output(false);
}
END_TEST

START_TEST(the_planner_chooses_the_cheapest_algorithm)
{
    const struct {
        value_kind kind;
        const char *spec;
        int64_t rows;
        const char *route, *weight; /* the weight's format, if it differs */
    } plans[] = {{BINARY32, "int8", 24, .route = "int16"},
                 {BINARY32, "mxfp4", 24, .route = "int16"},
                 {SCALED_VECTORS, nullptr, 24, .route = "int16"},
                 {BINARY32, "e4m3:scale=binary32", 24, .route = "int16x3"},
                 {BINARY32, "integer:width=27,frac_width=20", 24, .route = "int16x3"},
                 {BINARY32, "integer:width=32,frac_width=28", 24, "dgemm", "int8"},
                 {BINARY32, nullptr, 24, .route = "split"},
                 {BINARY32, "int8", 1, .route = "direct"}};
    nz_random random = {.seed = 8};
    for (int i = 0; i < NZ_COUNT(plans); i++) {
        NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_EINSUM, "mk,nk->mn"}};
        add_random_operand(&c, &random, plans[i].kind, SHAPE(plans[i].rows, 96));
        add_random_operand(&c, &random, plans[i].kind, SHAPE(32, 96));
        char route[256];
        const char *weight = plans[i].weight ? plans[i].weight : plans[i].spec;
        nz_tensor output = run_case(&c, (role_specs){.input = plans[i].spec, weight}, route);
        nz_tensor_free(&output);
        ck_assert_str_eq(route, plans[i].route);
    }
}
END_TEST

void add_exactness_tests(TCase *tests) {
    tcase_add_test(tests, random_einsums_are_exact);
    tcase_add_test(tests, random_convolutions_are_exact);
    tcase_add_test(tests, random_pools_are_exact);
    tcase_add_loop_test(tests, products_across_tiles_are_exact, 0, VALUE_KINDS);
    tcase_add_test(tests, sums_at_the_limit_of_an_algorithm_are_exact);
    tcase_add_loop_test(tests, very_long_sums_are_exact, 0, 6);
    tcase_add_loop_test(tests, pools_of_rows_with_distant_scales_are_exact, 0, 4);
    tcase_add_test(tests, long_pool_rows_are_exact);
    tcase_add_loop_test(tests, formats_are_exact_in_every_workload, 0, NZ_COUNT(formats));
    tcase_add_test(tests, blas_stays_within_its_bound_on_any_thread_count);
    tcase_add_test(tests, the_planner_chooses_the_cheapest_algorithm);
}
