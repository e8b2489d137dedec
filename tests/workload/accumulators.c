/* Formats as accumulators: worked examples, and every output against the step-by-step model. */
#include "workload/cases.h"

#include "base/isa.h"
#include "base/text.h"
#include "workload/audit.h"

#include <float.h>
#include <mpfr.h>

static void assert_sum(const char *accumulator, int count, const double *terms, double expected) {
    CASE(NZ_OP_EINSUM, "i->");
    add_operand(&c, SHAPE(count), count, terms);
    assert_output(&c, (role_specs){.accumulator = accumulator}, VALUES(expected));
}

START_TEST(each_key_matches_a_worked_example)
{
    assert_sum("binary16", VALUES(2048, 1, 1, 1, 1), 2048);
    assert_sum("binary16:rounding=up", VALUES(2048, 1, 1), 2052);
    assert_sum("binary16:order=pairwise", VALUES(2048, 0, 1, 1), 2050);
    /* The last term is added unrounded. */
    assert_sum("binary16:order=pairwise", VALUES(1, 0, 2048.5), 2050);
    assert_sum("binary16:chunk=2", VALUES(2048, 1, 1, 0, 1), 2050);
    assert_sum("binary16:chunk=2,outer=bfloat16", VALUES(2048, 2, 4), 2048);
    assert_sum("binary32:product=e2m1", VALUES(2.4, 100, 0.2), 8);
    assert_sum("integer:width=8", VALUES(100, 100, -50), 77);
    assert_sum("integer:width=8,overflow=wrap", VALUES(100, 100), -56);
    assert_sum("integer:width=8,overflow=wrap", VALUES(100, 100, -90), 110);
    assert_sum("integer:width=4,frac_width=1,signed=false,overflow=wrap", VALUES(7.5, 0.3), 0);
    assert_sum("binary16", VALUES(65504, 16, -65504), INFINITY);
    assert_sum("binary16:overflow=saturate", VALUES(65504, 16, -65504), 0);
    assert_sum("posit:width=8,es=0", VALUES(1, 0x1p-5, 0x1p-7), 1 + 0x1p-5);
}
END_TEST

/* Each sum is just past a tie, by less than the compute type's precision. */
START_TEST(a_step_rounds_once)
{
    for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
        nz_set_active_isa(isa);
        for (int is_f64 = 0; is_f64 < 2; is_f64++) {
            CASE(NZ_OP_EINSUM, "i,i->");
            double epsilon = is_f64 ? 0x1p-52 : 0x1p-23;
            const char *type = is_f64 ? nullptr : "binary32";
            add_operand(&c, SHAPE(2), VALUES(2050, 1 + epsilon));
            add_operand(&c, SHAPE(2), VALUES(1, 1 - epsilon));
            assert_output(&c, (role_specs){type, type, .accumulator = "binary16"}, VALUES(2050));
            assert_output(&c, (role_specs){type, type, .accumulator = "binary16:order=pairwise"},
                          VALUES(2050));
        }
    }
}
END_TEST

START_TEST(bias_initializes_the_sum_unless_scales_factor_out)
{
    CASE(NZ_OP_EINSUM, "i,i->");
    add_operand(&c, SHAPE(2), VALUES(0.5));
    add_operand(&c, SHAPE(2), VALUES(2));
    add_bias(&c, 0, nullptr, VALUES(2048.5));
    assert_output(&c, (role_specs){.accumulator = "binary16"}, VALUES(2048));
    assert_output(&c, (role_specs){.accumulator = "binary16:order=pairwise"}, VALUES(2050));
    assert_output(&c, (role_specs){.accumulator = "binary16:chunk=1"}, VALUES(2050.5));
    /* The codes minus the zero point are 2 and 2, and their products' sum of 8 saturates at 7. */
    role_specs specs = {"affine:step=0.25,zero_point=5,quant_min=0,quant_max=15",
                        .accumulator = "integer:width=4"};
    assert_output(&c, specs, VALUES(2048.5 + 7 * 0.25));
}
END_TEST

/* With the large term first, the small ones are absorbed. */
START_TEST(terms_are_added_in_index_order)
{
    role_specs specs = {.accumulator = "binary16"};
    CASE(NZ_OP_EINSUM, "ba,ab->");
    add_operand(&c, SHAPE(2, 2), VALUES(1, 1, 2048, 0));
    add_operand(&c, SHAPE(2, 2), VALUES(1));
    assert_output(&c, specs, VALUES(2050));
    free_case(&c);
    c.workload.op = NZ_OP_CONV;
    add_operand(&c, SHAPE(1, 2, 2), VALUES(1, 2048, 1, 0));
    add_operand(&c, SHAPE(1, 2, 2), VALUES(1));
    assert_output(&c, specs, VALUES(2050));
    free_case(&c);
    c.workload = (nz_workload){NZ_OP_AVG_POOL, .pool = {SIZES(2)}};
    add_operand(&c, SHAPE(1, 1, 2, 2), VALUES(1, 2048, 1, 0));
    assert_output(&c, specs, VALUES(512));
    specs = (role_specs){"affine:step=0.5,zero_point=0,quant_min=0,quant_max=255",
                         .accumulator = "integer:width=8"};
    assert_output(&c, specs, VALUES(127 * 0.5 / 4));
}
END_TEST

START_TEST(point_reports_operand_and_accumulator_errors)
{
    CASE(NZ_OP_EINSUM, "i,i->");
    add_operand(&c, SHAPE(4), VALUES(96, 96, -96, 0.3));
    add_operand(&c, SHAPE(4), VALUES(1));
    nz_job *job = create_job(&c);
    nz_point point;
    const char *input = "integer:width=12,frac_width=2";
    double exact_sqnr_db = 20 * log10(96.3 / 0.05);
    for (int width = 10; width <= 11; width++) {
        char accumulator[64];
        snprintf(accumulator, sizeof accumulator, "integer:width=%d,frac_width=2", width);
        assert_ok(
            run_specs(job, (role_specs){input, .output = "e2m1", accumulator}, &point, nullptr));
        ck_assert_double_eq(point.sums.bits, width);
        ck_assert_int_eq(point.terms, 4);
        ck_assert_double_eq(point.sums.lossless_bits, 11);
        ck_assert_double_eq(point.sums.lossless_frac_bits, 2);
        ck_assert_double_eq(point.sums.overflows, width == 10);
        ck_assert_double_eq_tol(point.sums.exact_sqnr_db, exact_sqnr_db, 1e-9);
        ck_assert_double_eq_tol(pow(10, -point.sums.sqnr_db / 20), width == 10 ? 64.25 / 96.25 : 0,
                                1e-9);
    }
    assert_ok(run_specs(job, (role_specs){"e2m1", .accumulator = "binary16"}, &point, nullptr));
    ck_assert_double_eq(point.sums.lossless_bits, 6);
    ck_assert_str_eq(point.route, "steps");
    assert_ok(run_specs(job, (role_specs){input, .output = "e2m1"}, &point, nullptr));
    ck_assert_double_eq_tol(point.sums.exact_sqnr_db, exact_sqnr_db, 1e-9);
    ck_assert_double_eq(point.sums.sqnr_db, INFINITY);
    ck_assert_double_eq(point.sums.overflows, 0);
    ck_assert_double_nan(point.sums.bits);
    nz_job_free(job);
}
END_TEST

START_TEST(lossless_width_is_minimal)
{
    case_generator *const generators[] = {make_random_einsum, make_random_conv, make_random_pool};
    nz_random random = {.seed = 11};
    int lossy_count = 0;
    for (int i = 0; i < 90; i++) {
        NZ_SCOPED(free_case) test_case c = {};
        generators[i % 3](&c, &random, (value_kind[]){BINARY32, BINARY32});
        nz_job *job = create_job(&c);
        nz_point point;
        role_specs specs = {"e4m3", i % 2 ? "mxfp4:block_size=2" : "e2m3", "e4m3", nullptr,
                            "binary16"};
        assert_ok(run_specs(job, specs, &point, nullptr));
        int bits = (int)point.sums.lossless_bits, frac_bits = (int)point.sums.lossless_frac_bits;
        for (int variant = 0; variant < 3 && bits > 2 && bits <= 32 && c.operands.count < 3;
             variant++) {
            char accumulator[64];
            snprintf(accumulator, sizeof accumulator, "integer:width=%d,frac_width=%d,range=narrow",
                     bits - (variant > 0), frac_bits - (variant == 2));
            specs.accumulator = accumulator;
            assert_ok(run_specs(job, specs, &point, nullptr));
            ck_assert_msg(variant == 2 || (point.sums.overflows > 0) == (variant == 1),
                          "variant %d has %g overflows", variant, point.sums.overflows);
            if (variant == 0)
                ck_assert_double_eq(point.sums.sqnr_db, INFINITY);
            lossy_count += variant == 2 && point.sums.sqnr_db < INFINITY;
        }
        nz_job_free(job);
    }
    ck_assert_int_gt(lossy_count, 45);
}
END_TEST

START_TEST(stochastic_sums_are_unbiased_and_depend_on_the_seed)
{
    CASE(NZ_OP_EINSUM, "ni->n");
    add_operand(&c, SHAPE(64, 1024), VALUES(1));
    assert_output(&c, (role_specs){.accumulator = "bfloat16"}, 64, (double[64]){[0 ... 63] = 256});
    role_specs specs = {.accumulator = "bfloat16:rounding=stochastic"};
    NZ_SCOPED(nz_tensor_free) nz_tensor first = run_case(&c, specs, nullptr);
    c.operands.seed = 1;
    NZ_SCOPED(nz_tensor_free) nz_tensor second = run_case(&c, specs, nullptr);
    double mean = 0;
    int same_as_other_seed = 0, same_as_neighbour = 0;
    for (int i = 0; i < 64; i++) {
        mean += nz_dense_at(&first, i) / 64;
        same_as_other_seed += nz_dense_at(&first, i) == nz_dense_at(&second, i);
        same_as_neighbour += nz_dense_at(&first, i) == nz_dense_at(&first, i ^ 1);
    }
    ck_assert_double_eq_tol(mean, 1024, 25); /* five standard errors */
    ck_assert_int_lt(same_as_other_seed, 16);
    ck_assert_int_lt(same_as_neighbour, 16);
}
END_TEST

/* The reference is mpfr_fma, which is independent of round-to-odd and of the oracle. */
START_TEST(ieee_accumulators_equal_mpfr_fma)
{
    static const struct {
        const char *name;
        int precision, min_exponent, max_exponent;
    } types[] = {
        {"binary16", 11, -23, 16}, {"bfloat16", 8, -132, 128}, {"binary32", 24, -148, 128}};
    static const char *const modes[] = {"nearest_even", "toward_zero", "up", "down"};
    static const mpfr_rnd_t mpfr_modes[] = {MPFR_RNDN, MPFR_RNDZ, MPFR_RNDU, MPFR_RNDD};
    static const value_kind kinds[] = {BINARY32, BINARY64, NEAR_TIES, FULL_INT16};
    int type = _i / 4, mode = _i % 4;
    char accumulator[64];
    snprintf(accumulator, sizeof accumulator, "%s:rounding=%s", types[type].name, modes[mode]);
    nz_random random = {.seed = 12, .stream = (uint64_t)_i};
    for (int i = 0; i < 2 * NZ_COUNT(kinds); i++) {
        CASE(NZ_OP_EINSUM, "nk,nk->n");
        NZ_SCOPED(nz_tensor_free) nz_tensor a = {}, b = {};
        add_random_operand(&c, &random, kinds[i / 2], SHAPE(40, 30));
        add_random_operand(&c, &random, kinds[i % 2 ? i / 2 : 0], SHAPE(40, 30));
        assert_ok(nz_tensor_dense(&c.tensors[0], &a, &test_error));
        assert_ok(nz_tensor_dense(&c.tensors[1], &b, &test_error));
        double expected[40];
        mpfr_t sum, x, y;
        mpfr_init2(sum, types[type].precision);
        mpfr_inits2(DBL_MANT_DIG, x, y, nullptr);
        mpfr_exp_t saved_emin = mpfr_get_emin(), saved_emax = mpfr_get_emax();
        for (int n = 0; n < 40; n++) {
            mpfr_set_zero(sum, 1);
            for (int k = 0; k < 30; k++) {
                mpfr_set_d(x, nz_dense_at(&a, 30 * n + k), MPFR_RNDN);
                mpfr_set_d(y, nz_dense_at(&b, 30 * n + k), MPFR_RNDN);
                int ternary = mpfr_fma(sum, x, y, sum, mpfr_modes[mode]);
                mpfr_set_emin(types[type].min_exponent);
                mpfr_set_emax(types[type].max_exponent);
                mpfr_subnormalize(sum, mpfr_check_range(sum, ternary, mpfr_modes[mode]),
                                  mpfr_modes[mode]);
                mpfr_set_emin(saved_emin);
                mpfr_set_emax(saved_emax);
            }
            expected[n] = mpfr_get_d(sum, MPFR_RNDN) + 0.0;
        }
        mpfr_clears(sum, x, y, nullptr);
        assert_output(&c, (role_specs){.accumulator = accumulator}, 40, expected);
    }
}
END_TEST

void check_accumulator_on_all_variants(const test_case *c, role_specs specs) {
    nz_audit_every_output(true);
    NZ_SCOPED(nz_tensor_free) nz_tensor expected = run_case(c, specs, nullptr);
    nz_audit_every_output(false);
    nz_sums_result first = {};
    for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
        nz_set_active_isa(isa);
        nz_set_threads(1 + isa % 2);
        nz_job *job = create_job(c);
        nz_point point;
        NZ_SCOPED(nz_tensor_free) nz_tensor output = {};
        assert_ok(run_specs(job, specs, &point, &output));
        nz_job_free(job);
        assert_same_bits(&output, &expected);
        first = isa == NZ_BASELINE ? point.sums : first;
        ck_assert_msg(same_value(point.sums.overflows, first.overflows),
                      "overflows is %a, expected %a", point.sums.overflows, first.overflows);
        ck_assert_msg(same_value(point.sums.lossless_bits, first.lossless_bits),
                      "lossless_bits is %a, expected %a", point.sums.lossless_bits,
                      first.lossless_bits);
    }
}

static const char *const elements[] = {"binary16:",
                                       "bfloat16:",
                                       "binary32:",
                                       "e4m3:",
                                       "e5m2fnuz:overflow=special,",
                                       "minifloat_ieee:width=12,exponent_width=4,subnormals=false,",
                                       "minifloat_ieee:width=28,exponent_width=10,",
                                       "minifloat_denorm:width=14,exponent_width=4,",
                                       "integer:width=12,frac_width=6,",
                                       "integer:width=32,frac_width=8,signed=false,",
                                       "integer:width=9,frac_width=5,overflow=wrap,",
                                       "p3109:precision=4,",
                                       "binary8p5se:overflow=special,",
                                       "binary8p5ue:overflow=propagate,",
                                       "ue5m3:overflow=special,",
                                       "posit:width=12,es=1,",
                                       "log:width=8,",
                                       "codebook:values=[-9,-2,-0.3,0,0.1,1,7],"};

static void add_random_stage(nz_text *text, nz_random *random, const char *element) {
    static const char *const modes[] = {"nearest_even", "nearest_even", "nearest_away",
                                        "toward_zero",  "up",           "down",
                                        "odd",          "stochastic",   "stochastic,random_bits=3"};
    nz_text_add(text, "%srounding=%s", element, RANDOM_CHOICE(random, modes));
}

static void add_random_accumulator(nz_text *text, nz_random *random, const char *element) {
    add_random_stage(text, random, element);
    if (nz_random_below(random, 3) == 0)
        nz_text_add(text, ",order=pairwise");
    for (int key = 0; key < 2; key++)
        if (nz_random_below(random, 3) == 0) {
            if (key)
                nz_text_add(text, ",chunk=%d", 1 + (int)nz_random_below(random, 9));
            nz_text_add(text, ",%s=(", key ? "outer" : "product");
            add_random_stage(text, random, RANDOM_CHOICE(random, elements));
            nz_text_add(text, ")");
        }
}

START_TEST(random_accumulators_equal_the_model)
{
    static const value_kind kinds[] = {BINARY32,  BINARY32,  BINARY64,  SMALL_INTEGERS,
                                       NEAR_TIES, NONFINITE, CANCELLING};
    static const char *const formats[] = {nullptr,
                                          nullptr,
                                          "binary32",
                                          "e4m3",
                                          "binary16",
                                          "int8",
                                          "mxfp4",
                                          "nvfp4",
                                          "nf4",
                                          "uint4:calibration=minmax",
                                          "int4:block_size=tensor"};
    case_generator *const generators[] = {make_random_einsum, make_random_conv, make_random_einsum,
                                          make_random_pool};
    nz_random random = {.seed = 13, .stream = (uint64_t)_i};
    for (int i = 0; i < 28; i++) {
        NZ_SCOPED(nz_text_free) nz_text accumulator = {};
        add_random_accumulator(&accumulator, &random, elements[_i]);
        bool wraps = strstr(accumulator.chars, "wrap") != nullptr;
        value_kind kind = kinds[i % NZ_COUNT(kinds)];
        kind = wraps && kind == CANCELLING ? BINARY64 : kind;
        NZ_SCOPED(free_case) test_case c = {.operands.seed = (uint64_t)i};
        generators[i % 4](&c, &random, (value_kind[]){kind, kind});
        role_specs specs = {RANDOM_CHOICE(&random, formats), RANDOM_CHOICE(&random, formats),
                            .accumulator = accumulator.chars};
        if (c.operands.count > 2 && (wraps || kind == CANCELLING))
            continue; /* the intermediate results exceed a limit */
        check_accumulator_on_all_variants(&c, specs);
    }
}
END_TEST

/* More rows, columns and terms than fit in one tile. */
START_TEST(sums_across_tiles_equal_the_model)
{
    static const char *const accumulators[] = {
        "e5m2:rounding=stochastic,random_bits=8", "e4m3:order=pairwise",
        "e3m2:rounding=toward_zero,chunk=5", "bfloat16:product=e4m3"};
    static const struct {
        const char *equation;
        int64_t a[2], b[2];
    } products[] = {{"mk,kn->mn", {9, 3}, {3, 168}},
                    {"km,nk->nm", {5, 70}, {17, 5}},
                    {"nk,nk->n", {296, 7}, {296, 7}},
                    {"mk,nk->mn", {2, 139}, {16, 139}}};
    nz_random random = {.seed = 14};
    CASE(NZ_OP_EINSUM, products[_i / 4].equation);
    add_random_operand(&c, &random, BINARY32, 2, products[_i / 4].a);
    add_random_operand(&c, &random, BINARY32, 2, products[_i / 4].b);
    check_accumulator_on_all_variants(
        &c, (role_specs){"e4m3", "e4m3", .accumulator = accumulators[_i % 4]});
}
END_TEST

START_TEST(out_of_range_operands_are_rejected)
{
    CASE(NZ_OP_EINSUM, "i->");
    add_operand(&c, SHAPE(2), VALUES(1, 0x1p60));
    nz_job *job = create_job(&c);
    nz_point point;
    assert_refused(run_specs(job, (role_specs){.accumulator = "integer:width=8,overflow=wrap"},
                             &point, nullptr),
                   "overflow=wrap takes terms of up to 2^50");
    assert_ok(run_specs(job, (role_specs){.accumulator = "binary32"}, &point, nullptr));
    ck_assert_double_eq(point.sums.lossless_bits, 62);
    *(double *)c.tensors[0].data = 1e-200;
    assert_refused(run_specs(job, (role_specs){.accumulator = "binary32"}, &point, nullptr),
                   "not 1e-200");
    nz_job_free(job);
}
END_TEST

void add_accumulator_tests(TCase *tests) {
    tcase_add_test(tests, each_key_matches_a_worked_example);
    tcase_add_test(tests, a_step_rounds_once);
    tcase_add_test(tests, bias_initializes_the_sum_unless_scales_factor_out);
    tcase_add_test(tests, terms_are_added_in_index_order);
    tcase_add_test(tests, point_reports_operand_and_accumulator_errors);
    tcase_add_test(tests, lossless_width_is_minimal);
    tcase_add_test(tests, stochastic_sums_are_unbiased_and_depend_on_the_seed);
    tcase_add_loop_test(tests, ieee_accumulators_equal_mpfr_fma, 0, 12);
    tcase_add_loop_test(tests, random_accumulators_equal_the_model, 0, NZ_COUNT(elements));
    tcase_add_loop_test(tests, sums_across_tiles_equal_the_model, 0, 16);
    tcase_add_test(tests, out_of_range_operands_are_rejected);
}
