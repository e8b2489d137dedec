/* Every combination of the calibration keys gives a well-formed plan, and the same scales in both
 * compute types. */
#include "formats/fixtures.h"

#include "quantize/quantizer.h"

static uint32_t get_array_bits(const uint8_t *arrays, int count) {
    uint32_t bits = 0;
    for (int i = 0; i < count; i++)
        bits |= arrays[i] == NZ_NO_ARRAY ? 0 : 1U << arrays[i];
    return bits;
}

/* A back end need not initialise the arrays, so no op may read one before another has written it.
 */
static void assert_well_formed(const char *spec, const nz_scale_level *level) {
    const uint32_t results = 1U << NZ_SCALES_ARRAY | (uint32_t)level->has_offsets
                                                         << NZ_OFFSETS_ARRAY;
    uint32_t written = 0;
    for (int i = 0; i < level->op_count; i++) {
        const nz_block_op *op = &level->ops[i];
        static const int input_counts[] = {[NZ_DO_STEP] = 2,
                                           [NZ_DO_KEEP_BETTER] = 6,
                                           [NZ_DO_ROUNDING] = 1,
                                           [NZ_DO_CHOOSE] = 1,
                                           [NZ_DO_LOAD] = 0};
        const int input_count = input_counts[op->opcode];
        const bool is_constant = op->opcode == NZ_DO_STEP && op->step.kind == NZ_STEP_CONSTANT;
        const bool reads_params = op->opcode == NZ_DO_SUMS && op->sum >= NZ_SUM_KEPT_MAGNITUDES;
        const uint32_t read =
            reads_params ? results : get_array_bits(op->arrays, is_constant ? 0 : input_count);
        ck_assert_msg((read & ~written) == 0,
                      "%s: op %d reads arrays %#x, but only %#x are written", spec, i, read,
                      written);
        const int output_count = op->opcode == NZ_DO_SUMS ? 2 : op->opcode != NZ_DO_KEEP_BETTER;
        written |= op->opcode == NZ_DO_CHOOSE
                       ? results
                       : get_array_bits(op->arrays + input_count, output_count);
    }
    ck_assert_msg(!level->has_scales || (written & results) == results,
                  "%s: the ops write arrays %#x, expected %#x", spec, written, results);
}

static void open_with_scales(const nz_format *format, const nz_tensor *x, bool is_f64,
                             nz_quantizer *quantizer) {
    assert_ok(nz_open_quantizer(format, x, nullptr, quantizer, &test_error));
    if (is_f64)
        quantizer->plan.compute_type = NZ_F64;
    assert_ok(nz_request_block_params(quantizer, &test_error));
    assert_ok(nz_run_quantizer(quantizer, NZ_MAKE_NOTHING, NZ_F64, nullptr, &test_error));
}

static const char *const element_specs[] = {"mxfp4",
                                            "mxfp4:nonfinite=block",
                                            "nvfp4",
                                            "e2m1:scale=e4m3,block_size=16",
                                            "int4:block_size=24",
                                            "uint4:block_size=32"};

START_TEST(calibration_keys_combine)
{
    static const char *const calibrations[] = {"absmax", "minmax", "rms", "mse"};
    static const char *const rules[] = {"nearest", "four_over_six", "floor",    "ceil",
                                        "mse",     "even",          "ceil_amax"};
    TENSOR x = generate_unit_normal(SHAPE(9, 96));
    int valid_count = 0;
    for (int i = 0; i < NZ_COUNT(calibrations) * NZ_COUNT(rules); i++) {
        char spec[200];
        snprintf(spec, sizeof spec, "%s%ccalibration=%s,scale_rule=%s", element_specs[_i],
                 strchr(element_specs[_i], ':') ? ',' : ':', calibrations[i / NZ_COUNT(rules)],
                 rules[i % NZ_COUNT(rules)]);
        NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
        if (nz_format_parse(spec, &format, nullptr) != NZ_OK)
            continue;
        valid_count++;
        NZ_SCOPED(nz_free_quantizer) nz_quantizer fast, general;
        open_with_scales(format, &x, false, &fast);
        open_with_scales(format, &x, true, &general);
        for (int level = 0; level < fast.plan.level_count; level++)
            assert_well_formed(spec, &fast.plan.levels[level]);
        assert_values(spec, fast.request.scales, general.request.scales);
        ck_assert_double_eq(fast.request.outer_scale, general.request.outer_scale);
    }
    ck_assert_int_ge(valid_count, 2);
}
END_TEST

START_TEST(every_case_has_a_well_formed_plan)
{
    for (const format_case *c = format_cases; c < format_cases + format_case_count; c++) {
        FORMAT(format, c->spec);
        const nz_tensor x = nz_tensor_view(&(float){0}, NZ_F32, 3, c->shape);
        nz_quantize_plan plan;
        assert_ok(nz_plan_quantization(format, &x, &c->placement, &plan, &test_error));
        for (int level = 0; level < plan.level_count; level++)
            assert_well_formed(c->spec, &plan.levels[level]);
    }
}
END_TEST

void add_plan_tests(TCase *tests) {
    tcase_add_loop_test(tests, calibration_keys_combine, 0, NZ_COUNT(element_specs));
    tcase_add_test(tests, every_case_has_a_well_formed_plan);
}
