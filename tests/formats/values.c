/* Results that are known without the oracle. tests/cli/test_known_values.py has more. */
#include "formats/fixtures.h"

#include <float.h>
#include <sys/mman.h>
#include <unistd.h>

START_TEST(errors_on_normal_data_are_as_published)
{
    static const struct {
        const char *spec;
        double thousandths;
    } published[] = {{"nvfp4", 9.0},
                     {"nvfp4:scale_rule=four_over_six", 7.6},
                     {"nvfp4:block_size=16x16", 12.4},
                     {"mxfp4", 13.2},
                     {"lloyd_max:width=4", 9.5}};
    TENSOR x = generate_unit_normal(SHAPE(1024, 2048));
    for (int i = 0; i < NZ_COUNT(published); i++) {
        double thousandths = 1000 * compute_error_stats(published[i].spec, x).mse;
        printf("%-32s MSE x 1000 = %.3f\n", published[i].spec, thousandths);
        /* Half a unit of the last digit, plus three standard errors at this sample size. */
        ck_assert_double_eq_tol(thousandths, published[i].thousandths, 0.05 + 0.04);
    }
}
END_TEST

START_TEST(errors_under_the_other_mx_scale_rules_are_as_expected)
{
    TENSOR x = generate_unit_normal(SHAPE(2048, 2048));
    ck_assert_double_eq_tol(compute_error_stats("mxfp4:scale_rule=even", x).mse / 12.51e-3, 1,
                            0.01);
    ck_assert_double_eq_tol(compute_error_stats("mxfp4:scale_rule=ceil_amax", x).mse / 20.8e-3, 1,
                            0.01);
}
END_TEST

START_TEST(each_outlier_uses_one_codebook_entry)
{
    TENSOR x = generate_unit_normal(SHAPE(50000));
    ((float *)x.data)[0] = -FLT_MAX;
    ((float *)x.data)[1] = 1e30F;
    /* The optimal 14-level quantizer of a normal variable has an MSE of 0.0122. */
    ck_assert_double_eq_tol(compute_error_stats("lloyd_max:width=4", x).mse, 0.0122, 0.0004);
}
END_TEST

START_TEST(streams_and_seeds_are_independent)
{
    enum { COUNT = 40000 };
    nz_tensor fives = ROW(5);
    fives.shape[0] = COUNT;
    fives.strides[0] = 0;
    const char *spec = "e2m1:rounding=stochastic";
    TENSOR a = rounded(spec, fives, &(nz_placement){.stream = nz_stream_of("a")});
    TENSOR b =
        rounded(spec, fives, &(nz_placement){.seed = _i, .stream = nz_stream_of(_i ? "a" : "b")});
    int agreements = 0;
    for (int i = 0; i < COUNT; i++)
        agreements += nz_dense_at(&a, i) == nz_dense_at(&b, i);
    ck_assert_double_eq_tol(agreements / (double)COUNT, 0.5, 0.01);
}
END_TEST

START_TEST(scale_searches_avoid_overflow)
{
    TENSOR data = generate_unit_normal(SHAPE(64, 64));
    ck_assert(compute_error_stats(
                  "minifloat_ieee:width=5,exponent_width=2,specials=ieee,exponent_bias=auto,"
                  "overflow=special",
                  data)
                  .nonfinite == 0);
    ck_assert(compute_error_stats("mxfp8:scale_rule=mse,overflow=special", data).nonfinite == 0);
    ck_assert(compute_error_stats("e4m3:scale=binary32,calibration=mse,overflow=special", data)
                  .nonfinite == 0);
}
END_TEST

START_TEST(an_auto_bias_raises_a_shared_exponent_that_would_clip)
{
    assert_rounds("block_fp:width=8,exponent_width=4,exponent_bias=auto", ROW(0.999F, 0.5F),
                  ROW(1, 0.5F));
    assert_rounds("block_fp:width=2,exponent_bias=auto", ROW(0.9F, 0), ROW(1, 0));
}
END_TEST

START_TEST(scale_search_uses_nearest_for_stochastic_formats)
{
    TENSOR x = generate_unit_normal(SHAPE(64, 16));
    QUANTIZED nearest = quantized("log:width=4,scale=bfloat16,calibration=mse", x, nullptr);
    QUANTIZED stochastic =
        quantized("log:width=4,scale=bfloat16,calibration=mse,rounding=stochastic", x, nullptr);
    assert_values("scales", stochastic.scales, nearest.scales);
}
END_TEST

START_TEST(scaling_makes_no_infinity_or_nan)
{
    TENSOR y = rounded("integer:width=3,frac_width=3,scale=e4m3,tensor_scale=binary32",
                       ROW(FLT_MAX, -FLT_MAX), nullptr);
    ck_assert_double_eq_tol(nz_dense_at(&y, 0) / FLT_MAX, 3 / 3.5, 1e-6);
    ck_assert(nz_dense_at(&y, 1) == -FLT_MAX);
}
END_TEST

START_TEST(the_error_splits_by_cause)
{
    /* Errors of 2 by clipping, 0.125 by underflow and 0.5 by rounding. */
    nz_stats s = compute_error_stats("e2m1", ROW(8, 0.125F, 4.5F, 1, NAN));
    const double squared = 4 + 0.015625 + 0.25;
    ck_assert(s.count == 5 && s.scored == 4 && s.max_abs_error == 2);
    ck_assert(s.clipped == 0.2 && s.flushed == 0.2 && s.nonfinite == 0.2);
    ck_assert_double_eq_tol(s.mse, squared / 4, 1e-15);
    ck_assert_double_eq_tol(s.clipping_error, 4 / squared, 1e-15);
    ck_assert_double_eq_tol(s.underflow_error, 0.015625 / squared, 1e-15);
    ck_assert_double_eq_tol(s.rounding_error, 0.25 / squared, 1e-15);
    ck_assert(compute_error_stats("e2m1", ROW(1, -6)).sqnr_db == INFINITY);
    ck_assert(compute_error_stats("binary16", ROW(1, 1e5F)).sqnr_db == -INFINITY);
    ck_assert(
        compute_error_stats("affine:step=0.3,zero_point=-0.3,zero_point_type=float,quant_min=-8,"
                            "quant_max=7",
                            ROW(100, -100))
            .clipped == 1);
}
END_TEST

/* E8M0 rounds every negative value to NaN. The last two magnitudes have squares outside
 * binary64. */
START_TEST(values_that_become_nan_stay_in_the_statistics)
{
    enum { COUNT = 2500 };
    static const double magnitudes[] = {1, 1, 0x1p600, 0x1p-600};
    TENSOR x = {};
    assert_ok(nz_tensor_new(_i ? NZ_F64 : NZ_F32, SHAPE(COUNT), &x, &test_error));
    for (int i = 0; i < COUNT; i++) {
        double value = (double[]){-3, 4, NAN, -3, 4}[i % 5] * magnitudes[_i];
        if (_i)
            ((double *)x.data)[i] = value;
        else
            ((float *)x.data)[i] = (float)value;
    }
    nz_stats s = compute_error_stats("e8m0", x);
    ck_assert(s.scored == COUNT / 5 * 4 && s.nonfinite == 0.6 && s.sqnr_db == -INFINITY);
    ck_assert_double_eq_tol(s.rms / magnitudes[_i], sqrt(12.5), 1e-14);
}
END_TEST

START_TEST(wrong_output_type_or_shape_is_rejected)
{
    FORMAT(f64_format, "minifloat_ieee:width=12,exponent_width=9");
    FORMAT(f32_format, "e4m3");
    nz_tensor x = ROW(1, 2), longer = ROW(0, 0, 0);
    ck_assert(nz_round_type(f64_format, NZ_F32) == NZ_F64 &&
              nz_round_type(f32_format, NZ_BF16) == NZ_F32);
    assert_refused(nz_round(f64_format, &x, nullptr, &x, &test_error),
                   "binary64 tensor of shape [2]");
    assert_refused(nz_round(f32_format, &x, nullptr, &longer, &test_error), "shape [2]");
    assert_refused(nz_round(f32_format, &x, &(nz_placement){.axis = 1}, &x, &test_error), "axis 1");
}
END_TEST

/* The sanitizers would take minutes over this many values. */
#ifndef __SANITIZE_ADDRESS__
enum { WINDOW = 4 << 20 };

/* Maps one window of memory repeatedly over `size` bytes, followed by one separate window. */
static float *map_repeating_memory(size_t size) {
    const int access = PROT_READ | PROT_WRITE;
    int file = memfd_create("window", 0);
    ck_assert(file >= 0 && ftruncate(file, 2 * WINDOW) == 0);
    char *memory = mmap(nullptr, size + WINDOW, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(memory != MAP_FAILED);
    for (size_t offset = 0; offset <= size; offset += WINDOW)
        ck_assert(mmap(memory + offset, WINDOW, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file,
                       offset < size ? 0 : WINDOW) != MAP_FAILED);
    close(file);
    return (float *)memory;
}

START_TEST(element_counts_above_int32_are_supported)
{
    const int64_t repeated_count = INT64_C(1) << 31, count = repeated_count + 32;
    float *in = map_repeating_memory(repeated_count * sizeof(float)),
          *out = map_repeating_memory(repeated_count * sizeof(float));
    in[count - 1] = 6;
    out[0] = out[repeated_count] = out[count] = 1;
    FORMAT(format, "mxfp4");
    nz_tensor x = nz_tensor_view(in, NZ_F32, 1, &count), y = nz_tensor_view(out, NZ_F32, 1, &count);
    assert_ok(nz_round(format, &x, nullptr, &y, &test_error));
    ck_assert(out[0] == 0 && out[repeated_count] == 0 && out[count - 1] == 6 && out[count] == 1);
}
END_TEST
#endif

void add_value_tests(TCase *tests) {
    tcase_add_test(tests, errors_on_normal_data_are_as_published);
    tcase_add_test(tests, errors_under_the_other_mx_scale_rules_are_as_expected);
    tcase_add_test(tests, each_outlier_uses_one_codebook_entry);
    tcase_add_loop_test(tests, streams_and_seeds_are_independent, 0, 2);
    tcase_add_test(tests, scale_searches_avoid_overflow);
    tcase_add_test(tests, an_auto_bias_raises_a_shared_exponent_that_would_clip);
    tcase_add_test(tests, scale_search_uses_nearest_for_stochastic_formats);
    tcase_add_test(tests, scaling_makes_no_infinity_or_nan);
    tcase_add_test(tests, the_error_splits_by_cause);
    tcase_add_loop_test(tests, values_that_become_nan_stay_in_the_statistics, 0, 4);
    tcase_add_test(tests, wrong_output_type_or_shape_is_rejected);
#ifndef __SANITIZE_ADDRESS__
    tcase_add_test(tests, element_counts_above_int32_are_supported);
#endif
}
