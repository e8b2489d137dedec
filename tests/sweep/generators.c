/* Generated tensors: their distributions, and what they do and do not depend on. */
#include "support/support.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sort_float.h>

enum { COUNT = 200000 }; /* several chunks, the last one short */
static const nz_distribution generate_unit_normal = {.kind = NZ_NORMAL, .scale = 1};

static nz_tensor generate_samples(nz_distribution distribution, uint64_t seed, const char *name) {
    nz_tensor tensor = {};
    assert_ok(nz_generate(&distribution, 1, (int64_t[]){COUNT}, seed, name, &tensor, &test_error));
    ck_assert_int_eq(tensor.type, NZ_F32);
    return tensor;
}

static double compute_cdf(nz_distribution_kind kind, double value) {
    double z = ((kind == NZ_LOGNORMAL ? log(value) : value) - 0.5) / 2;
    return kind == NZ_LAPLACE     ? gsl_cdf_laplace_P(z, 1)
           : kind == NZ_STUDENT_T ? gsl_cdf_tdist_P(z, 4)
           : kind == NZ_UNIFORM   ? z
                                  : gsl_cdf_ugaussian_P(z);
}

START_TEST(values_follow_their_distribution)
{
    nz_distribution distribution = {
        .kind = (nz_distribution_kind)_i, .location = 0.5, .scale = 2, .df = 4};
    nz_tensor tensor = generate_samples(distribution, 7, "x");
    float *values = tensor.data;
    gsl_sort_float(values, 1, COUNT);
    double distance = 0;
    for (int i = 0; i < COUNT; i++)
        distance =
            fmax(distance, fabs(compute_cdf(distribution.kind, values[i]) - (i + 0.5) / COUNT));
    ck_assert_double_lt(distance * sqrt(COUNT), 1.95); /* Kolmogorov-Smirnov, p = 0.001 */
    nz_tensor_free(&tensor);
}
END_TEST

START_TEST(values_do_not_depend_on_thread_count)
{
    nz_distribution distribution = {.kind = (nz_distribution_kind)_i, .scale = 1, .df = 3};
    nz_set_threads(1);
    nz_tensor serial = generate_samples(distribution, 1, "x");
    nz_set_threads(3);
    nz_tensor parallel = generate_samples(distribution, 1, "x");
    ck_assert_mem_eq(serial.data, parallel.data, COUNT * sizeof(float));
    nz_tensor_free(&serial);
    nz_tensor_free(&parallel);
}
END_TEST

static double compute_mean_product(const float *a, const float *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum / count;
}

START_TEST(seeds_names_and_chunks_are_independent)
{
    nz_tensor base = generate_samples(generate_unit_normal, 1, "x");
    nz_tensor others[] = {generate_samples(generate_unit_normal, 2, "x"),
                          generate_samples(generate_unit_normal, 1, "y"),
                          generate_samples(generate_unit_normal, 1 + (UINT64_C(1) << 32), "x")};
    const float *values = base.data;
    for (int i = 0; i < NZ_COUNT(others); i++) {
        ck_assert_double_eq_tol(compute_mean_product(values, others[i].data, COUNT), 0, 0.01);
        nz_tensor_free(&others[i]);
    }
    ck_assert_double_eq_tol(compute_mean_product(values, values + 65536, 65536), 0, 0.02);
    nz_tensor_free(&base);
}
END_TEST

START_TEST(rectifying_zeroes_the_negative_values)
{
    nz_distribution distribution = generate_unit_normal;
    distribution.rectified = true;
    nz_tensor plain = generate_samples(generate_unit_normal, 0, "x"),
              rectified = generate_samples(distribution, 0, "x");
    int mismatch_count = 0;
    for (int i = 0; i < COUNT; i++)
        mismatch_count += ((float *)rectified.data)[i] != fmaxf(((float *)plain.data)[i], 0);
    ck_assert_int_eq(mismatch_count, 0);
    nz_tensor_free(&plain);
    nz_tensor_free(&rectified);
}
END_TEST

START_TEST(outliers_scale_whole_channels)
{
    nz_distribution distribution = {
        .scale = 1, .outlier_share = 0.07, .outlier_scale = 16, .outlier_axis = -2};
    const int64_t shape[] = {3, 100, 5};
    nz_tensor plain = {}, with_outliers = {};
    assert_ok(nz_generate(&generate_unit_normal, 3, shape, (uint64_t)_i, "x", &plain, &test_error));
    assert_ok(nz_generate(&distribution, 3, shape, (uint64_t)_i, "x", &with_outliers, &test_error));
    const float *before = plain.data, *after = with_outliers.data;
    int scaled = 0;
    for (int i = 0; i < 1500; i++) {
        int first_of_channel = i % 500 / 5 * 5;
        bool outlier = after[first_of_channel] != before[first_of_channel];
        ck_assert_float_eq(after[i], outlier ? 16 * before[i] : before[i]);
        scaled += outlier;
    }
    ck_assert_int_eq(scaled, 7 * 15);
    nz_tensor_free(&plain);
    nz_tensor_free(&with_outliers);
}
END_TEST

START_TEST(invalid_parameters_are_rejected)
{
    const struct {
        nz_distribution distribution;
        const char *expected_text;
    } cases[] = {
        {{.scale = -1}, "scale=-1"},
        {{.location = NAN}, "finite"},
        {{.kind = NZ_STUDENT_T, .scale = 1}, "df"},
        {{.outlier_share = 2}, "outlier_share"},
        {{.outlier_share = 0.5, .outlier_axis = 1}, "outlier_axis"},
    };
    nz_tensor tensor = {};
    for (int i = 0; i < NZ_COUNT(cases); i++)
        assert_refused(
            nz_generate(&cases[i].distribution, 1, (int64_t[]){4}, 0, "x", &tensor, &test_error),
            cases[i].expected_text);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, values_follow_their_distribution, NZ_NORMAL, NZ_UNIFORM + 1);
    tcase_add_loop_test(tests, values_do_not_depend_on_thread_count, NZ_NORMAL, NZ_UNIFORM + 1);
    tcase_add_test(tests, seeds_names_and_chunks_are_independent);
    tcase_add_test(tests, rectifying_zeroes_the_negative_values);
    tcase_add_loop_test(tests, outliers_scale_whole_channels, 0, 4);
    tcase_add_test(tests, invalid_parameters_are_rejected);
}
