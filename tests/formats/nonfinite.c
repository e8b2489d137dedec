/* Infinite and NaN input under scales. */
#include "formats/fixtures.h"

#include "base/random.h"

static const char *const data_scaled_specs[] = {"mxfp4",
                                                "mxfp8",
                                                "mxfp8_e5m2",
                                                "e4m3:scale=binary32,overflow=special",
                                                "mxint8:rounding=stochastic",
                                                "nvfp4",
                                                "nvfp4:scale_rule=four_over_six",
                                                "nf4",
                                                "int8:rounding=up",
                                                "int4:calibration=rms,block_size=tensor",
                                                "int4:calibration=mse",
                                                "uint8:calibration=minmax,zero_point_order=after",
                                                "posit:width=8,scale=binary32",
                                                "binary8p4sf:scale=binary32,overflow=special",
                                                "block_fp:width=4",
                                                "block_minifloat:width=6,exponent_width=2",
                                                "block_log:width=4",
                                                "binary:scaling_factor=true",
                                                "ternary:scaling_factor=true"};

/* Calibration ignores NaN, so an infinity must give exactly the result of a NaN at its index. */
START_TEST(infinity_gives_nan_and_leaves_other_values_unchanged)
{
    const char *spec = data_scaled_specs[_i];
    TENSOR with_infinity = generate_unit_normal(SHAPE(5, 203)),
           with_nan = generate_unit_normal(SHAPE(5, 203));
    nz_random random = {.stream = (uint64_t)_i};
    int64_t index = 0;
    for (int i = 0; i < 8; i++) {
        index = nz_random_below(&random, nz_tensor_count(&with_nan));
        ((float *)with_infinity.data)[index] = i % 2 ? INFINITY : -INFINITY;
        ((float *)with_nan.data)[index] = NAN;
    }
    TENSOR expected = rounded(spec, with_nan, nullptr);
    ck_assert(isnan(nz_dense_at(&expected, index)));
    assert_rounds(spec, with_infinity, expected);
    nz_stats stats = compute_error_stats(spec, with_infinity);
    ck_assert(stats.scored >= stats.count - 8 && stats.nonfinite > 0);
    ck_assert_double_eq_tol(stats.mse, compute_error_stats(spec, with_nan).mse, 1e-12);
}
END_TEST

START_TEST(infinity_stays_or_saturates_in_the_other_formats)
{
    const nz_tensor x = ROW(INFINITY, -INFINITY, 1);
    assert_rounds("mxfp4", x, ROW(NAN, NAN, 1));
    assert_rounds("mxfp8_e5m2:overflow=special", x, x);
    assert_rounds("binary8p3se:scale=e8m0,overflow=propagate", x, x);
    assert_rounds("e2m1", x, ROW(6, -6, 1));
    assert_rounds("e2m1:scale=binary32,calibration=fixed,min=-3,max=3", x, ROW(3, -3, 1));
    assert_rounds("affine:step=1,quant_min=-8,quant_max=7", x, ROW(7, -8, 1));
    assert_rounds("binary", x, ROW(1, -1, 1));
    assert_rounds("ternary", x, ROW(1, -1, 1));
}
END_TEST

START_TEST(infinity_gets_the_nan_code_or_is_rejected)
{
    const nz_tensor x = ROW(1, -INFINITY);
    QUANTIZED coded = quantized("mxfp8", x, nullptr);
    assert_values("codes", coded.codes, ROW(0x78, 0x7f));
    FORMAT(format, "mxfp4");
    assert_refused(nz_quantize(format, &x, nullptr, &(nz_quantized){}, &test_error),
                   "index [1] is NaN or infinite");
    ck_assert(strstr(test_error.message, "nonfinite=block"));
}
END_TEST

START_TEST(nonfinite_block_gives_the_nan_scale)
{
    const char *spec = (const char *[]){"mxfp4:block_size=2,nonfinite=block",
                                        "mxfp8:block_size=2,nonfinite=block,scale_rule=mse",
                                        "mxint8:block_size=2,nonfinite=block"}[_i];
    const nz_tensor x = ROW(INFINITY, 1, 2, 3, -4, NAN, 1);
    const nz_tensor expected = ROW(NAN, NAN, 2, 3, NAN, NAN, 1);
    assert_rounds(spec, x, expected);
    QUANTIZED coded = quantized(spec, x, nullptr);
    const uint8_t *codes = coded.codes.data;
    ck_assert(codes[0] == 0 && codes[1] == 0 && codes[4] == 0 && codes[5] == 0);
    TENSOR scale_codes = {}, decoded = {};
    int width;
    assert_ok(nz_quantized_words(&coded, NZ_SCALES, &scale_codes, &width, &test_error));
    for (int block = 0; block < 4; block++)
        ck_assert((((uint8_t *)scale_codes.data)[block] == 255) == (block % 2 == 0));
    assert_ok(nz_dequantize(&coded, &decoded, &test_error));
    assert_values(spec, decoded, expected);
    nz_stats stats = compute_error_stats(spec, x);
    ck_assert(stats.scored == 5 && stats.nonfinite == 4 / 7.0 && stats.sqnr_db == -INFINITY);
}
END_TEST

START_TEST(dequantize_accepts_the_nan_scale_by_default)
{
    QUANTIZED coded = quantized("mxfp4:block_size=2", ROW(0, 1, 2, 3), nullptr);
    TENSOR decoded = {}, unused = {};
    *(double *)coded.scales.data = NAN;
    assert_ok(nz_dequantize(&coded, &decoded, &test_error));
    assert_values("values", decoded, ROW(NAN, NAN, 2, 3));
    ((double *)coded.scales.data)[1] = INFINITY;
    assert_refused(nz_dequantize(&coded, &unused, &test_error), "finite and not negative, or NaN");
}
END_TEST

void add_nonfinite_tests(TCase *tests) {
    tcase_add_loop_test(tests, infinity_gives_nan_and_leaves_other_values_unchanged, 0,
                        NZ_COUNT(data_scaled_specs));
    tcase_add_test(tests, infinity_stays_or_saturates_in_the_other_formats);
    tcase_add_test(tests, infinity_gets_the_nan_code_or_is_rejected);
    tcase_add_loop_test(tests, nonfinite_block_gives_the_nan_scale, 0, 3);
    tcase_add_test(tests, dequantize_accepts_the_nan_scale_by_default);
}
