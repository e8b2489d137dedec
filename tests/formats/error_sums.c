/* The quick loops of the error statistics, beside plain sums in long double. */
#include "formats/fixtures.h"

#include <math.h>

static void assert_near(const char *name, double got, long double expected) {
    ck_assert_msg(fabsl(got - expected) <= 1e-10L * fabsl(expected), "%s is %a, not %La", name, got,
                  expected);
}

/* No value of y may be clipped unless its magnitude is `end`. */
static void assert_stats(nz_stats stats, const nz_tensor *x, const nz_tensor *y, double end) {
    const int64_t count = nz_tensor_count(x);
    long double xx = 0, yy = 0, xy = 0, most = 0, clipping = 0, underflow = 0, rounding = 0;
    long double flushed = 0;
    for (int64_t i = 0; i < count; i++) {
        long double a = nz_dense_at(x, i), b = nz_dense_at(y, i);
        xx += a * a;
        yy += b * b;
        xy += a * b;
        most = fmaxl(most, fabsl(b - a));
        flushed += b == 0 && a != 0;
        *(fabsl(b) == end && fabsl(a) > end ? &clipping
          : b == 0                          ? &underflow
                                            : &rounding) += (b - a) * (b - a);
    }
    long double squared = clipping + underflow + rounding;
    assert_near("sqnr_db", stats.sqnr_db, 10 * log10l(xx / squared));
    assert_near("cosine", stats.cosine, xy / sqrtl(xx * yy));
    assert_near("max_abs_error", stats.max_abs_error, most);
    assert_near("flushed", stats.flushed, flushed / count);
    assert_near("clipping_error", stats.clipping_error, clipping / squared);
    assert_near("underflow_error", stats.underflow_error, underflow / squared);
    assert_near("rounding_error", stats.rounding_error, rounding / squared);
}

/* With no zero, a lone one, or many; and with squares that binary64 cannot hold. */
START_TEST(results_are_scored_whatever_their_zeros_and_size)
{
    static const double scales[] = {1, 0x1p-380, 0x1p-530, 0x1p530};
    static const int zero_every[] = {9999, 1021, 3};
    const int64_t count = _i % 2 ? 2048 : 2053;
    TENSOR normal = generate_unit_normal(SHAPE(2, count));
    for (int zeros = 0; zeros < NZ_COUNT(zero_every); zeros++) {
        double wide[2][2053];
        float narrow[2][2053];
        for (int i = 0; i < count; i++) {
            double x = nz_dense_at(&normal, i), y = x + nz_dense_at(&normal, count + i) / 8;
            wide[0][i] = (narrow[0][i] = (float)x) * scales[_i / 2];
            wide[1][i] =
                (narrow[1][i] = (i + 1) % zero_every[zeros] ? (float)y : 0) * scales[_i / 2];
        }
        for (int is_wide = 0; is_wide < 2; is_wide++) {
            nz_tensor pair[2];
            for (int i = 0; i < 2; i++)
                pair[i] = is_wide ? nz_tensor_view(wide[i], NZ_F64, 1, &count)
                                  : nz_tensor_view(narrow[i], NZ_F32, 1, &count);
            nz_stats stats;
            assert_ok(nz_score(&pair[0], &pair[1], &stats, &test_error));
            assert_stats(stats, &pair[0], &pair[1], INFINITY);
        }
    }
}
END_TEST

/* The rounding error is found by subtracting, which must not show where it is a tiny share. */
START_TEST(a_small_part_of_the_error_keeps_its_precision)
{
    TENSOR x = generate_unit_normal(SHAPE(4096));
    float *values = x.data;
    for (int i = 0; i < 4096; i++)
        values[i] = i % 8    ? 1 + ldexpf(values[i], -4 - 3 * (_i / 2))
                    : _i % 2 ? 6.5F + fabsf(values[i])
                             : values[i] / 32;
    TENSOR y = rounded("e2m1", x, nullptr);
    assert_stats(compute_error_stats("e2m1", x), &x, &y, 6);
}
END_TEST

void add_error_sum_tests(TCase *tests) {
    tcase_add_loop_test(tests, results_are_scored_whatever_their_zeros_and_size, 0, 8);
    tcase_add_loop_test(tests, a_small_part_of_the_error_keeps_its_precision, 0, 12);
}
