/* Scale rules, scale formats and zero points. */
#include "formats/fixtures.h"

static double get_first_scale(const char *spec, nz_tensor x) {
    QUANTIZED coded = quantized(spec, x, nullptr);
    return nz_dense_at(&coded.scales, 0);
}

START_TEST(each_e8m0_rule_doubles_the_scale_at_its_own_threshold)
{
    static const struct {
        const char *spec;
        float last_amax; /* the largest amax with scale 1 */
    } rules[] = {{"mxfp4", 0x1.fffffep2F},
                 {"mxfp4:scale_rule=ceil", 6},
                 {"mxfp4:scale_rule=even", 0x1.bffffep2F},
                 {"mxfp4:scale_rule=ceil_amax", 4},
                 {"mxfp8:scale_rule=even", 0x1.effffep8F},
                 {"mxint8:scale_rule=even", 0x1.fdfffep0F}};
    for (int i = 0; i < NZ_COUNT(rules); i++) {
        float amax = rules[i].last_amax;
        ck_assert_double_eq(get_first_scale(rules[i].spec, ROW(amax)), 1);
        ck_assert_double_eq(get_first_scale(rules[i].spec, ROW(-nextafterf(amax, INFINITY))), 2);
    }
}
END_TEST

START_TEST(ceil_selects_the_smallest_non_clipping_scale)
{
    ck_assert_double_eq(get_first_scale("e2m1:scale=e4m3,scale_rule=ceil", ROW(6)), 1);
    ck_assert_double_eq(get_first_scale("e2m1:scale=e4m3,scale_rule=ceil", ROW(6.01F)), 1.125);
    ck_assert_double_eq(get_first_scale("int4:scale_rule=ceil", ROW(7, -1)), 1);
    /* The unrounded scale, 1, would need the zero point 0.5. */
    QUANTIZED coded =
        quantized("uint2:calibration=minmax,scale_rule=ceil", ROW(-0.5F, 2.5F), nullptr);
    assert_values("scales", coded.scales, ROW(1.25F));
    assert_values("zero points", coded.zero_points, ROW(1));
}
END_TEST

static const char *const stochastic_specs[] = {
    "nvfp4:rounding=stochastic",
    "nvfp4:rounding=stochastic,scale=ue5m3",
    "mxfp4:rounding=stochastic",
    "mxint8:rounding=stochastic",
    "int4:rounding=stochastic,block_size=8",
    "uint3:rounding=stochastic,calibration=minmax,block_size=8",
    "uint3:rounding=stochastic,calibration=minmax,block_size=8,scale=e4m3,zero_point_order=after",
    "nf4:rounding=stochastic,scale=e5m2",
    "codebook:values=[-2,-1,0,1,3],rounding=stochastic,scale=bfloat16,block_size=8"};

/* The least-squares slope of the rounded values on the input. */
static double measure_slope(const char *spec, nz_tensor x) {
    TENSOR y = rounded(spec, x, nullptr);
    double xy = 0, xx = 0;
    for (int64_t i = 0, count = nz_tensor_count(&x); i < count; i++) {
        xy += nz_dense_at(&x, i) * nz_dense_at(&y, i);
        xx += nz_dense_at(&x, i) * nz_dense_at(&x, i);
    }
    return xy / xx;
}

START_TEST(stochastic_rounding_is_unbiased_by_default)
{
    TENSOR x = generate_unit_normal(SHAPE(256, 1024));
    nz_stats stats = compute_error_stats(stochastic_specs[_i], x);
    ck_assert_double_eq(stats.clipped, 0);
    const double deviation = sqrt(stats.mse / (double)stats.count);
    ck_assert_double_eq_tol(measure_slope(stochastic_specs[_i], x), 1, 4 * deviation);
    if (_i == 0)
        ck_assert_double_eq_tol(measure_slope("nvfp4:rounding=stochastic,scale_rule=nearest", x),
                                0.9964, 4 * deviation);
}
END_TEST

START_TEST(zero_point_order_decides_ties)
{
    const nz_tensor x = ROW(-1, 0.5F, 254);
    QUANTIZED before = quantized("uint8:calibration=minmax", x, nullptr);
    QUANTIZED after = quantized("uint8:calibration=minmax,zero_point_order=after", x, nullptr);
    assert_values("before", before.codes, ROW(0, 2, 255));
    assert_values("after", after.codes, ROW(0, 1, 255));
    assert_rounds(after.spec, x, ROW(-1, 0, 254));
}
END_TEST

START_TEST(unsigned_scale_formats_take_eight_bits)
{
    assert_rounds("ue4m3", ROW(1e9F, 0x1p-9F, -3, -0.0F, NAN), ROW(448, 0x1p-9F, 0, 0, NAN));
    assert_rounds("ue5m3", ROW(1e9F, 0x1p-17F, 1.125F), ROW(61440, 0x1p-17F, 1.125F));
    QUANTIZED ue4m3 = quantized("ue4m3", ROW(448, 1), nullptr);
    QUANTIZED ue5m3 = quantized("ue5m3", ROW(61440, 1), nullptr);
    assert_values("ue4m3", ue4m3.codes, ROW(0x7e, 0x38));
    assert_values("ue5m3", ue5m3.codes, ROW(0xf7, 0x78));
    TENSOR x = generate_unit_normal(SHAPE(8, 64)), expected = rounded("nvfp4", x, nullptr);
    assert_rounds("nvfp4:scale=ue4m3", x, expected);
    QUANTIZED blocks = quantized("e2m1:scale=ue4m3,block_size=16", x, nullptr);
    ck_assert_double_eq(blocks.bits_per_value, 4.5);
}
END_TEST

START_TEST(a_scaled_posit_uses_its_most_precise_binades)
{
    TENSOR x = generate_unit_normal(SHAPE(64, 256));
    const double e4m3_sqnr_db = compute_error_stats("e4m3:scale=binary32", x).sqnr_db;
    static const char *const specs[] = {
        "posit:width=8,scale=binary32", "posit:width=8,scale=e8m0,block_size=32",
        "posit:width=8,scale=e4m3,block_size=16,tensor_scale=binary32",
        "posit:width=8,es=0,scale=bfloat16", "posit:width=8,scale=fp32,calibration_factor=4194304"};
    for (int i = 0; i < NZ_COUNT(specs); i++) /* each has at least e4m3's three fraction bits */
        ck_assert_double_gt(compute_error_stats(specs[i], x).sqnr_db, e4m3_sqnr_db - 0.5);
    ck_assert_double_eq(get_first_scale("posit:width=32,scale=e8m0", ROW(0x1p100F)), 0x1p97);
}
END_TEST

void add_scale_rule_tests(TCase *tests) {
    tcase_add_test(tests, each_e8m0_rule_doubles_the_scale_at_its_own_threshold);
    tcase_add_test(tests, ceil_selects_the_smallest_non_clipping_scale);
    tcase_add_loop_test(tests, stochastic_rounding_is_unbiased_by_default, 0,
                        NZ_COUNT(stochastic_specs));
    tcase_add_test(tests, zero_point_order_decides_ties);
    tcase_add_test(tests, unsigned_scale_formats_take_eight_bits);
    tcase_add_test(tests, a_scaled_posit_uses_its_most_precise_binades);
}
