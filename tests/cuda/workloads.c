/* Every workload is bit-identical to the CPU, for every algorithm, whether or not it fits in GPU
 * memory. */
#include "cuda/devices.h"
#include "workload/all_algorithms.h"

#include "quantize/operand.h"
#include "workload/audit.h"

static const nz_algorithm algorithms[] = {NZ_ALGORITHM_INT8, NZ_ALGORITHM_DGEMM, NZ_ALGORITHM_OZAKI,
                                          NZ_ALGORITHM_DIRECT, NZ_ALGORITHM_KULISCH};
enum { ALGORITHM_COUNT = NZ_COUNT(algorithms), TINY_MEMORY = 400 << 10 };

typedef struct {
    nz_point point;
    nz_tensor output;
    char route[256];
} run_result;

static void free_run_result(run_result *o) {
    nz_tensor_free(&o->output);
}

static run_result run_workload_case(const test_case *c, role_specs specs) {
    run_result o;
    nz_job *job = create_job(c);
    if (run_specs(job, specs, &o.point, &o.output) != NZ_OK)
        ck_abort_msg("%s (case '%s', input %s)", test_error.message, c->text, specs.input);
    snprintf(o.route, sizeof o.route, "%s", o.point.route);
    nz_job_free(job);
    return o;
}

static void assert_row_stats_close(const char *name, nz_row_stats actual, nz_row_stats expected) {
    const double pairs[][2] = {{actual.median_sqnr_db, expected.median_sqnr_db},
                               {actual.max_energy_fraction, expected.max_energy_fraction}};
    for (int i = 0; i < NZ_COUNT(pairs); i++)
        ck_assert_msg(
            same_value(pairs[i][0], pairs[i][1]) || fabs(pairs[i][0] - pairs[i][1]) < 1e-9,
            "%s: row statistic %d is %.17g, expected %.17g", name, i, pairs[i][0], pairs[i][1]);
}

/* Returns true if the GPU used the requested algorithm. */
static bool compare_devices(const test_case *c, role_specs specs, nz_algorithm route,
                            int64_t memory) {
    use_cpu();
    NZ_SCOPED(free_run_result) run_result expected = run_workload_case(c, specs);
    use_gpu(memory);
    const nz_backend *backend = nz_get_backend(), restricted = restrict_backend(route);
    nz_set_backend(&restricted);
    NZ_SCOPED(free_run_result) run_result actual = run_workload_case(c, specs);
    nz_set_backend(backend);
    ck_assert_int_eq(actual.output.on_device, false);
    ck_assert_msg(nz_same_shape(&actual.output, &expected.output), "the shape is %s, expected %s",
                  nz_shape_to_text(&actual.output).chars, nz_shape_to_text(&expected.output).chars);
    for (int64_t i = 0; i < nz_tensor_count(&actual.output); i++)
        if (!same_value(nz_dense_at(&actual.output, i), nz_dense_at(&expected.output, i)))
            ck_abort_msg("output %lld of '%s' by %s is %a, not %a", (long long)i, c->text,
                         actual.route, nz_dense_at(&actual.output, i),
                         nz_dense_at(&expected.output, i));
    assert_stats_close(c->text, actual.point.stats, expected.point.stats);
    assert_stats_close(c->text, actual.point.input.stats, expected.point.input.stats);
    assert_stats_close(c->text, actual.point.weight.stats, expected.point.weight.stats);
    assert_row_stats_close(c->text, actual.point.rows, expected.point.rows);
    ck_assert_msg(same_value(actual.point.input.bits, expected.point.input.bits),
                  "bits is %a, expected %a", actual.point.input.bits, expected.point.input.bits);
    return route != NZ_ALGORITHM_NONE && strcmp(actual.route, get_route_name(route)) == 0;
}

START_TEST(random_contractions_equal_the_cpu)
{
    nz_random random = {.seed = 1, .stream = (uint64_t)_i};
    int use_counts[ALGORITHM_COUNT] = {};
    for (int i = 0; i < (runs_full_cases ? 8 : 3) * VALUE_KINDS * ALGORITHM_COUNT; i++) {
        value_kind first = (value_kind)(i / ALGORITHM_COUNT % VALUE_KINDS);
        value_kind other = (value_kind)nz_random_below(&random, VALUE_KINDS);
        CASE(NZ_OP_EINSUM);
        (_i ? make_random_conv : make_random_einsum)(&c, &random,
                                                     (value_kind[]){first, i % 2 ? first : other});
        use_counts[i % ALGORITHM_COUNT] += compare_devices(
            &c, (role_specs){0}, algorithms[i % ALGORITHM_COUNT], i % 3 ? ALL_MEMORY : TINY_MEMORY);
    }
    for (int i = 0; i < ALGORITHM_COUNT; i++)
        ck_assert_msg(use_counts[i] > 1, "%s ran %d times, expected at least 2",
                      get_route_name(algorithms[i]), use_counts[i]);
}
END_TEST

START_TEST(random_pools_equal_the_cpu)
{
    nz_random random = {.seed = 2};
    for (int i = 0; i < 12 * VALUE_KINDS; i++) {
        CASE(NZ_OP_AVG_POOL);
        make_random_pool(&c, &random, (value_kind[]){(value_kind)(i % VALUE_KINDS), BINARY32});
        compare_devices(&c, (role_specs){0}, NZ_ALGORITHM_NONE, i % 3 ? ALL_MEMORY : 16 << 10);
    }
}
END_TEST

/* More items, rows, columns or terms than a tile takes, in each layout. */
START_TEST(multi_tile_products_equal_the_cpu)
{
    static const int64_t sizes[][4] = {
        {1, 7, 9, 600}, {1, 260, 5, 9}, {2, 37, 45, 19}, {40, 8, 9, 5}};
    static const char *const equations[] = {"bmk,bkn->bmn", "bkm,bkn->bmn", "bmk,bnk->bmn",
                                            "bkm,bnk->nmb"};
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the loop test's range */
    const value_kind kind = (value_kind)_i;
    nz_random random = {.seed = 3, .stream = (uint64_t)_i};
    for (int i = 0; i < 2 * NZ_COUNT(sizes); i++) {
        if (!runs_full_cases && (i / 2 + _i) % 2)
            continue;
        int layout = (i + _i) % NZ_COUNT(equations);
        int64_t b = sizes[i / 2][0], m = sizes[i / 2][1], n = sizes[i / 2][2], k = sizes[i / 2][3];
        CASE(NZ_OP_EINSUM, equations[layout]);
        add_random_operand(&c, &random, kind, SHAPE(b, layout % 2 ? k : m, layout % 2 ? m : k));
        add_random_operand(&c, &random, kind, SHAPE(b, layout < 2 ? k : n, layout < 2 ? n : k));
        compare_devices(&c, (role_specs){0}, NZ_ALGORITHM_NONE, i % 2 ? ALL_MEMORY : TINY_MEMORY);
    }
}
END_TEST

/* Values at and just beyond the limits of one, two and three digits; and the longest 32-bit sum. */
START_TEST(int8_algorithm_is_exact_at_its_limits)
{
    static const struct {
        double values[2];
        int64_t terms;
        bool in_integers;
    } cases[] = {{{-128, 127}, 70, true},       {{128, -127}, 70, true},
                 {{-129, 1}, 70, true},         {{0x7f7f, -0x7f7f}, 70, true},
                 {{0x7f80, -0x8081}, 70, true}, {{0x7f7f7e, -0x7f7f7f}, 70, true},
                 {{0x7f7f80, 1}, 70, false},    {{-128, -127}, 131070, true},
                 {{-128, -127}, 131073, false}};
    CASE(NZ_OP_EINSUM, "mk,nk->mn");
    for (int side = 0; side < 2; side++)
        add_operand(&c, SHAPE(cases[_i].terms > 70 ? 1 : 9, cases[_i].terms), 2, cases[_i].values);
    ck_assert_int_eq(compare_devices(&c, (role_specs){0}, NZ_ALGORITHM_INT8, ALL_MEMORY),
                     cases[_i].in_integers);
}
END_TEST

static const char *const formats[] = {"int8",
                                      "uint4:calibration=minmax",
                                      "int4:block_size=4",
                                      "affine:step=0.03,zero_point=10,quant_min=0,quant_max=255",
                                      "e5m2:scale=binary32",
                                      "mxfp4",
                                      "nvfp4",
                                      "nf4",
                                      "log:width=8",
                                      "block_log:width=8,block_size=4",
                                      "integer:width=6",
                                      "binary",
                                      "ternary:scaling_factor=true",
                                      "e2m1:rounding=stochastic"};

START_TEST(formats_equal_the_cpu_in_every_workload)
{
    case_generator *const generators[] = {make_random_einsum, make_random_conv, make_random_pool,
                                          make_random_elementwise};
    nz_random random = {.seed = 4, .stream = (uint64_t)_i};
    for (int i = 0; i < 3 * NZ_COUNT(generators); i++) {
        CASE(NZ_OP_TENSOR);
        value_kind kind = i / 4 == 2 ? BINARY64 : BINARY32;
        generators[i % 4](&c, &random, (value_kind[]){kind, kind});
        const char *other = formats[nz_random_below(&random, NZ_COUNT(formats))];
        role_specs specs = {formats[_i], i < 4 ? formats[_i] : other, other,
                            i / 4 == 1 ? other : nullptr, (i + _i) % 5 ? nullptr : "binary16"};
        compare_devices(&c, specs, i % 2 ? NZ_ALGORITHM_NONE : NZ_ALGORITHM_INT8,
                        (i / 4 + _i) % 3 ? ALL_MEMORY : TINY_MEMORY);
    }
}
END_TEST

static const struct {
    const char *format, *accumulator;
} accumulators[] = {
    {nullptr, "binary16"},
    {"nf4", "e5m2:order=pairwise,overflow=special,rounding=up"},
    {"mxfp4", "bfloat16:rounding=stochastic,product=(e4m3:rounding=odd),chunk=3,outer=(tf32:"
              "rounding=stochastic,random_bits=20)"},
    {"e4m3", "minifloat_ieee:width=8,exponent_width=3,subnormals=false,rounding=nearest_away"},
    {"int8", "integer:width=14,order=pairwise"},
    {"int4:block_size=tensor", "integer:width=5,frac_width=-1,overflow=wrap,rounding=stochastic"},
    {"e4m3", "integer:width=9,frac_width=4,signed=false,rounding=down"},
    {"e4m3:scale=binary32", "tensor_core:gpu=h100,chunk=7"},
    {"e5m2", "tensor_core:gpu=b200,path=widened,result=binary16"},
    {nullptr, "tensor_core:group=5,fraction_bits=30"},
    {nullptr, "minifloat_denorm:width=12,exponent_width=4,product=(p3109:precision=5)"},
    /* These have a stage that only its family's kernel rounds to. */
    {nullptr, "posit:width=12,order=pairwise"},
    {"int8", "posit:width=20,es=1,rounding=stochastic,random_bits=6"},
    {nullptr, "log:width=10,frac_width=4,rounding=stochastic,product=(posit:width=8,rounding=up)"},
    {"e4m3", "binary16:product=(log:width=6),order=pairwise,chunk=4"},
    {"mxfp4", "e4m3:chunk=3,outer=(codebook:values=[-9,-2,-0.3,0.1,1,7],rounding=stochastic)"},
    {"e4m3", "tensor_core:gpu=h100,chunk=5,outer=(posit:width=16)"},
    {"e2m1", "p3109:precision=3,signed=false,product=e8m0"}};

enum { MINIMAL_MEMORY = 24 << 10 };

static void compare_sums(const test_case *c, role_specs specs, int64_t memory) {
    use_cpu();
    NZ_SCOPED(free_run_result) run_result expected = run_workload_case(c, specs);
    use_gpu(memory);
    NZ_SCOPED(free_run_result) run_result actual = run_workload_case(c, specs);
    for (int64_t i = 0; i < nz_tensor_count(&actual.output); i++)
        if (!same_value(nz_dense_at(&actual.output, i), nz_dense_at(&expected.output, i)))
            ck_abort_msg("output %lld of '%s' is %a, expected %a", (long long)i, c->text,
                         nz_dense_at(&actual.output, i), nz_dense_at(&expected.output, i));
    ck_assert_msg(same_value(actual.point.sums.overflows, expected.point.sums.overflows),
                  "overflows is %a, expected %a", actual.point.sums.overflows,
                  expected.point.sums.overflows);
    ck_assert_msg(same_value(actual.point.sums.lossless_bits, expected.point.sums.lossless_bits),
                  "lossless_bits is %a, expected %a", actual.point.sums.lossless_bits,
                  expected.point.sums.lossless_bits);
}

void compare_accumulator(const char *format, const char *accumulator, int stream) {
    static const value_kind kinds[] = {BINARY32, BINARY64, NONFINITE, NEAR_TIES};
    case_generator *const generators[] = {make_random_einsum, make_random_conv, make_random_pool};
    role_specs specs = {format, format, .accumulator = accumulator};
    bool is_tensor_core = strstr(specs.accumulator, "tensor_core") != nullptr;
    nz_random random = {.seed = 9, .stream = (uint64_t)stream};
    for (int i = 0; i < 12; i++) {
        CASE(NZ_OP_EINSUM);
        generators[i % (is_tensor_core ? 2 : 3)](&c, &random,
                                                 (value_kind[]){kinds[i / 3], kinds[i / 3]});
        if (is_tensor_core && c.operands.count != 2)
            continue;
        compare_sums(&c, specs, i % 4 ? ALL_MEMORY : MINIMAL_MEMORY);
    }
}

START_TEST(accumulators_equal_the_cpu)
{
    compare_accumulator(accumulators[_i].format, accumulators[_i].accumulator, _i);
}
END_TEST

/* Each tiled kernel, with and without chunks. */
static const struct {
    const char *format, *accumulator;
} tiled_accumulators[] = {
    {nullptr, "binary16"},
    {"e4m3", "e4m3:chunk=5,outer=binary16"},
    {"nf4", "bfloat16:rounding=toward_zero"},
    {"e4m3", "minifloat_ieee:width=8,exponent_width=3,subnormals=false"},
    {"int8", "integer:width=14"},
    {"int4:block_size=tensor", "integer:width=5,frac_width=-1,overflow=wrap,chunk=40"},
    {"e4m3:scale=binary32", "tensor_core:gpu=h100"},
    {"e5m2", "tensor_core:gpu=ada,result=binary16,chunk=48"},
    {"bfloat16", "tensor_core:gpu=a100"},
    {nullptr, "tensor_core:group=4,fraction_bits=40"}};

/* The shapes leave a partial tile along the rows, the columns and the terms. */
START_TEST(tiled_accumulators_equal_the_cpu)
{
    static const value_kind kinds[] = {BINARY32, BINARY64, NONFINITE, NEAR_TIES};
    const char *format = tiled_accumulators[_i].format;
    nz_random random = {.seed = 11, .stream = (uint64_t)_i};
    for (int i = 0; i < NZ_COUNT(kinds); i++) {
        const int64_t rows = i ? 9 : 67, columns = i == 1 ? 66 : 11, terms = 70;
        const bool transposed = (i + _i) % 2;
        CASE(NZ_OP_EINSUM, transposed ? "km,kn->mn" : "mk,nk->mn");
        add_random_operand(&c, &random, kinds[i],
                           SHAPE(transposed ? terms : rows, transposed ? rows : terms));
        add_random_operand(&c, &random, kinds[i],
                           SHAPE(transposed ? terms : columns, transposed ? columns : terms));
        if (i % 2 == 0)
            add_bias(&c, SHAPE(columns), VALUES(0.3, -7, 1e-3, 0));
        compare_sums(
            &c, (role_specs){format, format, .accumulator = tiled_accumulators[_i].accumulator},
            ALL_MEMORY);
    }
}
END_TEST

/* Padding splits a pool into runs of equal-sized windows, and the memory limit splits those into
 * tiles. */
START_TEST(random_bits_are_independent_of_tiling)
{
    nz_random random = {.seed = 10};
    CASE(NZ_OP_AVG_POOL, .pool = {SIZES(3), SIZES(3), SIZES(1)});
    add_random_operand(&c, &random, BINARY32, SHAPE(1, 2, 24, 24));
    const char *accumulator = _i ? "posit:width=8,rounding=stochastic" : "e4m3:rounding=stochastic";
    compare_sums(&c, (role_specs){.accumulator = accumulator}, MINIMAL_MEMORY);
}
END_TEST

START_TEST(blas_stays_within_its_bound)
{
    nz_random random = {.seed = 5};
    nz_audit_every_output(true);
    for (int i = 0; i < 2 * NZ_COUNT(formats); i++) {
        CASE(NZ_OP_EINSUM);
        (i % 2 ? make_random_einsum : make_random_conv)(&c, &random,
                                                        (value_kind[]){BINARY32, BINARY32});
        use_gpu(i % 3 ? ALL_MEMORY : TINY_MEMORY);
        NZ_SCOPED(free_run_result)
        run_result o = run_workload_case(
            &c, (role_specs){formats[i / 2], formats[i / 2], .accumulator = "blas"});
        ck_assert_msg(strstr(o.route, "blas") || strstr(o.route, "empty"),
                      "route is %s, expected blas or empty", o.route);
    }
    nz_audit_every_output(false);
}
END_TEST

START_TEST(planner_selects_the_cheapest_algorithm)
{
    const struct {
        const char *spec;
        int64_t rows;
        const char *route;
    } plans[] = {{"int8", 24, "int8"},
                 {"mxfp4", 24, "int8"},
                 {"e4m3:scale=binary32", 24, "int8"},
                 {"integer:width=28,frac_width=23", 24, "dgemm"},
                 {nullptr, 24, "split"},
                 {"int8", 1, "direct"}};
    nz_random random = {.seed = 8};
    for (int i = 0; i < NZ_COUNT(plans); i++) {
        CASE(NZ_OP_EINSUM, "mk,nk->mn");
        add_random_operand(&c, &random, BINARY32, SHAPE(plans[i].rows, 96));
        add_random_operand(&c, &random, BINARY32, SHAPE(32, 96));
        NZ_SCOPED(free_run_result)
        run_result o = run_workload_case(&c, (role_specs){.input = plans[i].spec, plans[i].spec});
        ck_assert_str_eq(o.route, plans[i].route);
    }
}
END_TEST

START_TEST(results_are_in_the_same_memory_as_the_input)
{
    CASE(NZ_OP_EINSUM, "mk,k->m");
    add_operand(&c, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
    add_operand(&c, SHAPE(3), VALUES(1, 10, 100));
    assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &c.tensors[_i], &test_error));
    nz_job *job = create_job(&c);
    const nz_tensor *reference;
    NZ_SCOPED(nz_tensor_free) nz_tensor output = {}, readable = {};
    assert_ok(nz_job_reference(job, &reference, &test_error));
    assert_ok(nz_compute(&c.workload, &c.operands, nullptr, &output, &test_error));
    ck_assert_int_eq(output.on_device, _i == 0);
    ck_assert_int_eq(reference->on_device, _i == 0);
    assert_ok(nz_tensor_to_host(reference, &readable, &test_error));
    assert_ok(nz_tensor_move_like(&NZ_HOST_MEMORY, &output, &test_error));
    assert_same_bits(&output, &readable);
    ck_assert_double_eq(nz_dense_at(&output, 0), 321);
    ck_assert_double_eq(nz_dense_at(&output, 1), 654);
    nz_job_free(job);
}
END_TEST

static nz_row_stats measure_rows(const char *spec, const nz_tensor *x) {
    nz_format *format;
    NZ_SCOPED(nz_operand_free) nz_operand measured = {};
    assert_ok(nz_format_parse(spec, &format, &test_error));
    NZ_SCOPED(nz_free_row_errors) nz_row_errors rows = {};
    assert_ok(nz_init_row_errors(x, &rows, &test_error));
    assert_ok(nz_operand_make(format, x, nullptr, NZ_MEASURE_ONLY(&rows), &measured, &test_error));
    nz_format_free(format);
    return nz_finish_row_stats(&rows, &measured.stats);
}

/* As `compare` measures a tensor, with rows shorter than a warp and longer than a segment. */
START_TEST(row_statistics_match_the_cpu)
{
    static const int64_t shapes[][2] = {{300, 3}, {9, 100}, {3, 4200}};
    static const char *const specs[] = {"nvfp4", "e5m2", "none"};
    static const value_kind kinds[] = {BINARY32, EXTREME, NONFINITE};
    nz_random random = {.seed = 7, .stream = (uint64_t)_i};
    for (int i = 0; i < NZ_COUNT(kinds); i++) {
        const char *spec = specs[(i + _i) % NZ_COUNT(specs)];
        CASE(NZ_OP_TENSOR);
        add_random_operand(&c, &random, kinds[i], 2, shapes[_i]);
        use_cpu();
        const nz_row_stats expected = measure_rows(spec, &c.tensors[0]);
        use_gpu(SMALL_MEMORY);
        assert_row_stats_close(spec, measure_rows(spec, &c.tensors[0]), expected);
        use_gpu(ALL_MEMORY);
        NZ_SCOPED(nz_tensor_free) nz_tensor resident = {};
        assert_ok(nz_tensor_to_device(&c.tensors[0], &resident, &test_error));
        assert_row_stats_close(spec, measure_rows(spec, &resident), expected);
    }
}
END_TEST

void add_workload_tests(TCase *tests, bool reduced_set) {
    tcase_add_loop_test(tests, formats_equal_the_cpu_in_every_workload, 0,
                        reduced_set ? 2 : NZ_COUNT(formats));
    tcase_add_test(tests, planner_selects_the_cheapest_algorithm);
    tcase_add_loop_test(tests, results_are_in_the_same_memory_as_the_input, 0, 2);
    tcase_add_loop_test(tests, row_statistics_match_the_cpu, 0, 3);
    tcase_add_loop_test(tests, tiled_accumulators_equal_the_cpu, 0, NZ_COUNT(tiled_accumulators));
    if (reduced_set)
        return;
    tcase_add_loop_test(tests, random_contractions_equal_the_cpu, 0, 2);
    tcase_add_test(tests, random_pools_equal_the_cpu);
    tcase_add_loop_test(tests, multi_tile_products_equal_the_cpu, 0, VALUE_KINDS);
    tcase_add_loop_test(tests, int8_algorithm_is_exact_at_its_limits, 0, runs_full_cases ? 9 : 7);
    tcase_add_loop_test(tests, accumulators_equal_the_cpu, 0, NZ_COUNT(accumulators));
    tcase_add_loop_test(tests, random_bits_are_independent_of_tiling, 0, 2);
    tcase_add_test(tests, blas_stays_within_its_bound);
    add_example_tests(tests); /* the CPU's tests */
}
