/* Codes, block parameters, and reuse of one tensor's calibration for another. */
#include "formats/fixtures.h"

static nz_status dequantize(const nz_quantized *q) {
    TENSOR values = {};
    return nz_dequantize(q, &values, &test_error);
}

static void assert_dequantizes(const nz_quantized *q, nz_tensor expected) {
    TENSOR values = {};
    assert_ok(nz_dequantize(q, &values, &test_error));
    assert_values(q->spec, values, expected);
}

static void assert_codes(const char *spec, nz_tensor values, nz_tensor codes) {
    QUANTIZED q = quantized(spec, values, nullptr);
    assert_values(spec, q.codes, codes);
    assert_dequantizes(&q, values);
}

START_TEST(codes_match_the_standards)
{
    assert_codes("e8m0", ROW(0x1p-127F, 1, 0x1p127F, NAN), ROW(0, 127, 254, 255));
    assert_codes("e4m3", ROW(448, -0x1p-9F, -0.0F, NAN), ROW(0x7e, 0x81, 0x80, 0x7f));
    assert_codes("e4m3fnuz", ROW(240, 1, NAN), ROW(0x7f, 0x40, 0x80));
    assert_codes("binary16", ROW(1, -2, 65504, INFINITY), ROW(0x3c00, 0xc000, 0x7bff, 0x7c00));
    assert_codes("e2m1", ROW(0.5F, 6, -1.5F), ROW(1, 7, 11));
    assert_codes("posit:width=8", ROW(1, -1, 0x1p24F, 0x1p-24F, NAN), ROW(64, 192, 127, 1, 128));
    assert_codes("mxint8", ROW(1, -127 / 64.0F), ROW(64, 0x81));
    assert_codes("nf4", ROW(-2, 0, 2), ROW(0, 7, 15));
}
END_TEST

START_TEST(block_params_and_bits_match_the_layout)
{
    QUANTIZED mx =
        quantized("mxfp4:block_size=2", reshaped(ROW(6, 1, 24, 0, 0, 3), SHAPE(2, 3)), nullptr);
    assert_values("scales", mx.scales, ROW(1, 4, 0x1p-127F, 0.5F));
    ck_assert(mx.bits_per_value == 4 + 4 * 8 / 6.0 && !mx.zero_points.data);

    QUANTIZED asymmetric = quantized("uint4:calibration=minmax", ROW(-2, 0, 5.5F), nullptr);
    assert_values("scales", asymmetric.scales, ROW(0.5F));
    assert_values("zero points", asymmetric.zero_points, ROW(4));
    assert_values("codes", asymmetric.codes, ROW(0, 4, 15));
    ck_assert(asymmetric.bits_per_value == 4 + (32 + 4) / 3.0);

    QUANTIZED nv = quantized("nvfp4:block_size=1", ROW(6 * 448 * 4, 24), nullptr);
    assert_values("scales", nv.scales, ROW(448, 1));
    ck_assert(nv.tensor_scale == 4 && nv.bits_per_value == 4 + 8 + 32 / 2.0);
}
END_TEST

START_TEST(nan_without_a_code_is_rejected_with_its_index)
{
    static const char *const specs[] = {
        "e2m1", "int8", "binary", "codebook:values=[1,2,3]", "lloyd_max", "int3:range=narrow"};
    nz_tensor x = reshaped(ROW(1, 2, 3, 4, NAN, NAN), SHAPE(2, 3));
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        FORMAT(format, specs[i]);
        assert_refused(nz_quantize(format, &x, nullptr, &(nz_quantized){}, &test_error), "[1, 1]");
    }
}
END_TEST

START_TEST(quantize_like_reuses_the_calibration)
{
    static const char *const specs[] = {
        "int4:range=narrow",    "uint4:calibration=minmax",  "nvfp4",
        "mxfp4:scale_rule=mse", "integer:width=4",           "lloyd_max",
        "block_fp:width=4",     "binary:scaling_factor=true"};
    TENSOR x = generate_unit_normal(SHAPE(32, 6));
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        QUANTIZED first = quantized(specs[i], x, &(nz_placement){.axis = 0}), second = {};
        /* The outlier would change any scale that was recalibrated. */
        TENSOR changed = rounded("none", x, nullptr);
        *(float *)changed.data = 1000;
        assert_ok(nz_quantize_like(&first, &changed, &second, &test_error));
        TENSOR before = {}, after = {};
        assert_ok(nz_dequantize(&first, &before, &test_error));
        assert_ok(nz_dequantize(&second, &after, &test_error));
        ck_assert(nz_dense_at(&after, 0) > 0 && nz_dense_at(&after, 0) < 8);
        *(float *)after.data = *(float *)before.data;
        assert_values(specs[i], after, before);
    }
}
END_TEST

START_TEST(quantize_like_rejects_incompatible_calibration)
{
    nz_tensor x = reshaped(ROW(1, 2, 3, 4), SHAPE(2, 2)), row = ROW(1, 2);
    QUANTIZED channels = quantized("int8", x, nullptr), ternary = quantized("ternary", x, nullptr);
    assert_refused(nz_quantize_like(&channels, &row, &(nz_quantized){}, &test_error), "[2, 1]");
    assert_refused(nz_quantize_like(&ternary, &x, &(nz_quantized){}, &test_error), "thresholds");
}
END_TEST

START_TEST(dequantize_rejects_inconsistent_fields)
{
    QUANTIZED q = quantized("int4", ROW(1, 2, 3), nullptr);
    nz_quantized changed = q;
    changed.scales = (nz_tensor){};
    assert_refused(dequantize(&changed), "needs scales");
    changed = q;
    changed.tensor_scale = 2;
    assert_refused(dequantize(&changed), "tensor scale");
    ((uint8_t *)q.codes.data)[2] = 16;
    assert_refused(dequantize(&q), "index [2]");
    *(double *)q.scales.data = NAN;
    assert_refused(dequantize(&q), "finite");
}
END_TEST

/* Many scales are screened by the back end, and few by the host alone. */
START_TEST(dequantize_names_an_invalid_scale)
{
    static const double invalid_scales[] = {-0x1p-1074, INFINITY, -INFINITY, NAN};
    const int64_t row_count = _i ? 1500 : 5;
    TENSOR x = generate_unit_normal(SHAPE(row_count, 2));
    QUANTIZED q = quantized("int4", x, nullptr), powers = quantized("mxfp4", x, nullptr);
    char expected[32];
    snprintf(expected, sizeof expected, "entry %d is", (int)row_count - 2);
    for (int i = 0; i < NZ_COUNT(invalid_scales); i++) {
        ((double *)q.scales.data)[row_count - 2] = invalid_scales[i];
        ((double *)powers.scales.data)[row_count - 2] = invalid_scales[i];
        assert_refused(dequantize(&q), expected);
        if (isnan(invalid_scales[i]))
            assert_ok(dequantize(&powers));
        else
            assert_refused(dequantize(&powers), expected);
    }
}
END_TEST

void add_code_tests(TCase *tests) {
    tcase_add_test(tests, codes_match_the_standards);
    tcase_add_test(tests, block_params_and_bits_match_the_layout);
    tcase_add_test(tests, nan_without_a_code_is_rejected_with_its_index);
    tcase_add_test(tests, quantize_like_reuses_the_calibration);
    tcase_add_test(tests, quantize_like_rejects_incompatible_calibration);
    tcase_add_test(tests, dequantize_rejects_inconsistent_fields);
    tcase_add_loop_test(tests, dequantize_names_an_invalid_scale, 0, 2);
}
