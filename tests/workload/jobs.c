/* A job's results, its operand cache, and the block placement of its operands. */
#include "workload/cases.h"

/* Rounds each binary64 operand with its placement, and expects the same output as when the job
 * rounds them. */
static void assert_placements(test_case *c, const char *spec, const nz_placement placements[2]) {
    NZ_SCOPED(nz_tensor_free)
    nz_tensor output = run_case(c, (role_specs){.input = spec, spec}, nullptr);
    nz_format *format;
    assert_ok(nz_format_parse(spec, &format, &test_error));
    for (int i = 0; i < c->operands.count; i++) {
        nz_tensor rounded = {};
        assert_ok(nz_round(format, &c->tensors[i], &placements[i], &rounded, &test_error));
        nz_tensor_free(&c->tensors[i]);
        c->tensors[i] = rounded;
    }
    nz_format_free(format);
    NZ_SCOPED(nz_tensor_free) nz_tensor expected = {};
    assert_ok(nz_compute(&c->workload, &c->operands, nullptr, &expected, &test_error));
    assert_same_bits(&output, &expected);
    free_case(c);
}

START_TEST(blocks_follow_the_reduction_axis)
{
    const char *const specs[] = {"int4", "int4:block_size=2", "int4:tile_size=2"};
    nz_random random = {.seed = 1};
    test_case c = {.workload = {NZ_OP_EINSUM, "jmk,knj->mn"}};
    add_random_operand(&c, &random, BINARY64, SHAPE(4, 5, 6));
    add_random_operand(&c, &random, BINARY64, SHAPE(6, 7, 4));
    assert_placements(&c, specs[_i], (nz_placement[]){{2, .reduced = 5}, {0, .reduced = 5}});

    c.workload = (nz_workload){NZ_OP_CONV, .conv = {.dimension_numbers = {"NWC", "WIO", "NWC"}, 2}};
    int64_t channels = _i == 1 ? 3 : 4; /* blocks of 2 must restart at the second group */
    add_random_operand(&c, &random, BINARY64, SHAPE(2, 5, 2 * channels));
    add_random_operand(&c, &random, BINARY64, SHAPE(2, channels, 4));
    assert_placements(&c, specs[_i],
                      (nz_placement[]){{2, 6, 2, .groups = 2}, {1, .reduced = 3, .tile_axis = 1}});

    c.workload = (nz_workload){NZ_OP_AVG_POOL, .pool = {SIZES(2)}, .has_axis = true, .axis = 1};
    add_random_operand(&c, &random, BINARY64, SHAPE(2, 4, 6));
    assert_placements(&c, specs[_i], (nz_placement[]){{.axis = 1}, {0}});
}
END_TEST

START_TEST(a_point_reports_each_role)
{
    NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_EINSUM, "i,i->i"}};
    add_operand(&c, SHAPE(2), VALUES(1.25, 8));
    add_operand(&c, SHAPE(2), VALUES(2, 1));
    nz_job *job = create_job(&c);
    nz_point point;
    assert_ok(run_specs(job, (role_specs){.input = "e2m1", .bias = "e4m3"}, &point, nullptr));
    ck_assert_double_eq(point.stats.mse, (0.25 + 4) / 2);
    ck_assert_double_eq(point.stats.max_abs_error, 2);
    ck_assert_double_eq(point.input.bits, 4);
    ck_assert_double_eq(point.input.stats.clipped, 0.5);
    ck_assert_str_eq(point.weight.spec, "none");
    ck_assert_double_eq(point.weight.bits, 64);
    ck_assert_double_eq(point.weight.stats.sqnr_db, INFINITY);
    ck_assert_double_eq(point.output.stats.sqnr_db, INFINITY);
    ck_assert_str_eq(point.bias.spec, "");
    ck_assert_double_nan(point.bias.bits);
    ck_assert_double_nan(point.bias.stats.mse);
    ck_assert_str_eq(point.accumulator, "exact");

    assert_ok(
        run_specs(job, (role_specs){.output = "e2m1", .accumulator = "blas"}, &point, nullptr));
    ck_assert_double_eq(point.output.bits, 4);
    ck_assert_double_eq(point.output.stats.max_abs_error, 2);
    ck_assert_str_eq(point.accumulator, "blas");
    ck_assert_ptr_nonnull(strstr(point.route, "depend on the machine"));
    const nz_tensor *reference;
    assert_ok(nz_job_reference(job, &reference, &test_error));
    ck_assert_int_eq(reference->type, NZ_F64);
    ck_assert_double_eq(nz_dense_at(reference, 0), 2.5);
    assert_refused(run_specs(job, (role_specs){.accumulator = "fast"}, &point, nullptr),
                   "accumulator");
    nz_job_free(job);
}
END_TEST

START_TEST(a_point_counts_the_terms_of_its_longest_sum)
{
    const struct {
        nz_workload workload;
        int64_t terms;
    } sums[] = {{{NZ_OP_EINSUM, .equation = "ncw,ock->no"}, 3 * 10 * 2},
                {{.op = NZ_OP_CONV}, 3 * 2},
                {{NZ_OP_AVG_POOL, .pool = {SIZES(4)}}, 4},
                {{NZ_OP_ADAPTIVE_AVG_POOL, .pool = {.output_size = SIZES(4)}}, 3},
                {{NZ_OP_ADAPTIVE_AVG_POOL, .pool = {.output_size = SIZES(6)}}, 3},
                {{NZ_OP_MAX_POOL, .pool = {SIZES(4)}}, 0}};
    NZ_SCOPED(free_case) test_case c = {.workload = sums[_i].workload};
    add_operand(&c, SHAPE(2, 3, 10), VALUES(1));
    if (_i < 2)
        add_operand(&c, SHAPE(4, 3, 2), VALUES(1));
    nz_job *job = create_job(&c);
    nz_point point;
    assert_ok(run_specs(job, (role_specs){0}, &point, nullptr));
    ck_assert_int_eq(point.terms, sums[_i].terms);
    nz_job_free(job);
}
END_TEST

START_TEST(several_weights_are_scored_as_one)
{
    NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_EINSUM, "i,i,j->"}};
    add_operand(&c, SHAPE(1), VALUES(1));
    add_operand(&c, SHAPE(1), VALUES(7));
    add_operand(&c, SHAPE(3), VALUES(1, 2, 4.5));
    nz_job *job = create_job(&c);
    nz_point point;
    assert_ok(run_specs(job, (role_specs){.weight = "e2m1"}, &point, nullptr));
    ck_assert_int_eq(point.weight.stats.count, 4);
    ck_assert_double_eq(point.weight.stats.mse, 1.25 / 4);
    ck_assert_double_eq(point.weight.stats.clipped, 0.25);
    ck_assert_double_eq_tol(point.weight.stats.clipping_error, 0.8, 1e-12);
    ck_assert_double_eq(point.weight.bits, 4);
    nz_job_free(job);
}
END_TEST

/* The test modifies the input after the job is created, to detect whether it is quantized again. */
START_TEST(operands_are_cached_up_to_the_limit)
{
    NZ_SCOPED(free_case) test_case c = {.workload = {NZ_OP_RELU}};
    add_operand(&c, SHAPE(1), VALUES(1));
    nz_job *job = create_job(&c);
    const struct {
        int64_t limit;
        const char *spec;
        double expected;
    } points[] = {{1 << 20, "e4m3", 1}, {1 << 20, "e5m2", 2}, {1 << 20, "float8_e4m3fn", 1},
                  {1, "e4m3", 1},       {1, "e5m2", 5},       {0, "e5m2", 6}};
    for (int i = 0; i < NZ_COUNT(points); i++) {
        *(double *)c.tensors[0].data = i + 1;
        nz_job_set_cache_limit(job, points[i].limit);
        nz_point point;
        NZ_SCOPED(nz_tensor_free) nz_tensor output = {};
        assert_ok(run_specs(job, (role_specs){.input = points[i].spec}, &point, &output));
        ck_assert_double_eq(nz_dense_at(&output, 0), points[i].expected);
    }
    nz_job_free(job);
}
END_TEST

START_TEST(tensor_op_returns_binary64_for_any_input_type)
{
    int8_t values[] = {1, 2, 3, 100};
    nz_tensor input = nz_tensor_view(values, NZ_I8, SHAPE(2, 2));
    input.strides[0] = 1;
    input.strides[1] = 2;
    test_case c = {.operands = {.count = 1, .tensors = {&input}}};
    assert_output(&c, (role_specs){0}, VALUES(1, 3, 2, 100));
    assert_output(&c, (role_specs){.input = "e2m1"}, VALUES(1, 3, 2, 6));
    nz_job *job = create_job(&c);
    const nz_tensor *reference;
    assert_ok(nz_job_reference(job, &reference, &test_error));
    ck_assert_int_eq(reference->type, NZ_F64);
    ck_assert_double_eq(nz_dense_at(reference, 1), 3);
    nz_job_free(job);
}
END_TEST

static void assert_close(double actual, double expected) {
    ck_assert_msg(fabs(actual - expected) <= 1e-12 * fabs(expected) || actual == expected ||
                      (isnan(actual) && isnan(expected)),
                  "%a is not %a", actual, expected);
}

/* A point's statistics depend neither on the thread count nor on whether its output is returned. */
START_TEST(a_point_has_the_score_of_its_output)
{
    const role_specs specs[] = {
        {.input = "int8", "int8"}, {.input = "nf4", "nf4"}, {"e4m3", .accumulator = "blas"}};
    nz_random random = {.seed = 3, .stream = (uint64_t)_i};
    CASE(_i % 2 ? NZ_OP_EINSUM : NZ_OP_CONV, _i % 2 ? "bmk,bkn->mbn" : nullptr);
    value_kind kind = _i / 2 == 3 ? NONFINITE : BINARY32;
    if (_i % 2) {
        add_random_operand(&c, &random, kind, SHAPE(2, 141, 21));
        add_random_operand(&c, &random, BINARY32, SHAPE(2, 21, 150));
    } else {
        add_random_operand(&c, &random, kind, SHAPE(3, 5, 12, 13));
        add_random_operand(&c, &random, BINARY32, SHAPE(21, 5, 2, 2));
    }
    nz_job *job = create_job(&c);
    nz_point stored, unstored;
    nz_stats expected;
    const nz_tensor *reference;
    NZ_SCOPED(nz_tensor_free) nz_tensor output = {};
    nz_set_threads(7);
    assert_ok(run_specs(job, specs[_i / 2 % 3], &unstored, nullptr));
    nz_set_threads(1);
    assert_ok(run_specs(job, specs[_i / 2 % 3], &stored, &output));
    assert_ok(nz_job_reference(job, &reference, &test_error));
    assert_ok(nz_score(reference, &output, &expected, &test_error));
    ck_assert_mem_eq(&unstored.stats, &stored.stats, sizeof expected);
    ck_assert_int_eq(stored.stats.count, expected.count);
    ck_assert_int_eq(stored.stats.scored, expected.scored);
    assert_close(stored.stats.mse, expected.mse);
    assert_close(stored.stats.cosine, expected.cosine);
    assert_close(stored.stats.max_abs_error, expected.max_abs_error);
    nz_job_free(job);
}
END_TEST

/* Points with different accumulators share their cached operands. */
START_TEST(point_is_independent_of_the_previous_accumulator)
{
    static const char *const specs[] = {
        "int8", "nf4", "nvfp4", "uint8:calibration=minmax", "posit:width=32", "e4m3"};
    nz_random random = {.seed = 4, .stream = (uint64_t)_i};
    CASE(NZ_OP_EINSUM, "mk,kn->mn");
    add_random_operand(&c, &random, BINARY32, SHAPE(9, 70));
    add_random_operand(&c, &random, BINARY64, SHAPE(70, 11));
    const role_specs roles[] = {{.input = specs[_i], specs[_i]},
                                {specs[_i], specs[_i], .accumulator = "blas"}};
    for (int first = 0; first < 2; first++) {
        nz_job *job = create_job(&c);
        nz_point point;
        NZ_SCOPED(nz_tensor_free) nz_tensor second = {};
        assert_ok(run_specs(job, roles[first], &point, nullptr));
        assert_ok(run_specs(job, roles[!first], &point, &second));
        NZ_SCOPED(nz_tensor_free) nz_tensor alone = run_case(&c, roles[!first], nullptr);
        assert_same_bits(&second, &alone);
        nz_job_free(job);
    }
}
END_TEST

void add_job_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_point_has_the_score_of_its_output, 0, 8);
    tcase_add_loop_test(tests, blocks_follow_the_reduction_axis, 0, 3);
    tcase_add_loop_test(tests, point_is_independent_of_the_previous_accumulator, 0, 6);
    tcase_add_test(tests, a_point_reports_each_role);
    tcase_add_loop_test(tests, a_point_counts_the_terms_of_its_longest_sum, 0, 6);
    tcase_add_test(tests, several_weights_are_scored_as_one);
    tcase_add_test(tests, operands_are_cached_up_to_the_limit);
    tcase_add_test(tests, tensor_op_returns_binary64_for_any_input_type);
}
