/* The measurement of operands' bit ranges, on which every plan's exactness depends. */
#include "workload/cases.h"

#include "backend/backend.h"
#include "cpu/quantize/kernels.h"

#include <math.h>

/* Small integers, except for one late value that has a lower bit, is far larger or is not finite.
 */
START_TEST(a_bit_range_covers_every_value)
{
    static const float outliers[] = {0.5F,  -0x1p-30F,    0x1p23F + 1,   0.5F - 0x1.8p22F, 0x1p100F,
                                     -0.0F, FLT_TRUE_MIN, 1 - 0x1.8p23F, INFINITY,         -NAN};
    static const float lsbs[] = {1, 2, 0x1p-140F, 0x1p104F};
    enum { COUNT = 203 };
    nz_random random = {.seed = 20, .stream = (uint64_t)_i};
    for (int outlier = 0; outlier < NZ_COUNT(outliers); outlier++) {
        float values[COUNT];
        for (int i = 0; i < COUNT; i++)
            values[i] = (float)(nz_random_below(&random, 200) - 90) * lsbs[_i];
        values[100 + nz_random_below(&random, COUNT - 100)] = outliers[outlier];
        nz_bit_range got = NZ_EMPTY_BIT_RANGE, expected = got;
        for (int i = 0; i < COUNT; i += 50)
            nz_get_typed_kernels(NZ_F32)->extend(NZ_MIN(50, COUNT - i), values + i, &got);
        for (int i = 0; i < COUNT; i++) {
            float magnitude = isnan(values[i]) ? INFINITY : fabsf(values[i]);
            expected.max_abs = fmax(expected.max_abs, magnitude);
            expected.lsb = fmin(expected.lsb, nz_get_lsb(magnitude));
        }
        ck_assert_double_eq(got.lsb, expected.lsb);
        ck_assert_double_eq(got.max_abs, expected.max_abs);
    }
}
END_TEST

/* Windows of 3x3 on a 2x16x6x7 input: channels first, in two groups, and last. */
START_TEST(overlapping_windows_have_their_own_bit_ranges)
{
#define LOOP(size, step)                                                                           \
    {                                                                                              \
        size, {                                                                                    \
            [NZ_B] = (step)                                                                        \
        }                                                                                          \
    }
    static const struct {
        nz_loops batch, vectors, terms;
    } layouts[] = {
        {{0},
         {3, {LOOP(2, 672), LOOP(4, 7), LOOP(5, 1)}},
         {3, {LOOP(16, 42), LOOP(3, 7), LOOP(3, 1)}}},
        {{1, {LOOP(2, 336)}},
         {3, {LOOP(2, 672), LOOP(4, 7), LOOP(5, 1)}},
         {3, {LOOP(8, 42), LOOP(3, 7), LOOP(3, 1)}}},
        {{0}, {3, {LOOP(2, 672), LOOP(4, 112), LOOP(5, 16)}}, {2, {LOOP(3, 112), LOOP(48, 1)}}},
        {{0}, {1, {LOOP(1300, 1)}}, {1, {LOOP(32, 1)}}}}; /* and a long filter */
    CASE(NZ_OP_TENSOR);
    nz_random random = {.seed = 21, .stream = (uint64_t)_i};
    add_random_operand(&c, &random, BINARY32, SHAPE(1344));
    NZ_SCOPED(nz_tensor_free) nz_tensor input = {};
    assert_ok(nz_tensor_dense(&c.tensors[0], &input, &test_error));
    nz_contraction contraction = {.values[NZ_B] = nz_get_tensor_values(&input),
                                  .batch = layouts[_i].batch,
                                  .vectors[NZ_B] = layouts[_i].vectors,
                                  .terms = layouts[_i].terms};
    nz_bit_range ranges[1300];
    ck_assert_msg(nz_has_overlapping_vectors(&contraction, NZ_B), "layout %d has no overlap", _i);
    assert_ok(nz_cpu_backend.measure_bit_range(&contraction, NZ_B, true, ranges, &test_error));
    const int64_t vectors = nz_loops_size(&contraction.vectors[NZ_B]);
    for (int64_t vector = 0; vector < nz_loops_size(&contraction.batch) * vectors; vector++) {
        nz_bit_range expected = NZ_EMPTY_BIT_RANGE;
        for (int64_t term = 0; term < nz_loops_size(&contraction.terms); term++) {
            nz_position at = {};
            nz_loops_locate(&contraction.batch, vector / vectors, &at);
            nz_loops_locate(&contraction.vectors[NZ_B], vector % vectors, &at);
            nz_loops_locate(&contraction.terms, term, &at);
            double magnitude = fabs(nz_dense_at(&input, at.in[NZ_B]));
            expected = (nz_bit_range){fmin(expected.lsb, nz_get_lsb(magnitude)),
                                      fmax(expected.max_abs, magnitude),
                                      .norm = hypot(expected.norm, magnitude)};
        }
        ck_assert_double_eq(ranges[vector].lsb, expected.lsb);
        ck_assert_double_eq(ranges[vector].max_abs, expected.max_abs);
        ck_assert_double_eq_tol(ranges[vector].norm, expected.norm, 1e-13 * expected.norm);
    }
}
END_TEST

/* -128 is one base-256 digit, and 128 is two. An unmeasured `max_positive` must not be trusted. */
START_TEST(the_digit_count_depends_on_the_sign_of_the_maximum)
{
    static const struct {
        double max_abs, max_positive;
        int digits;
    } cases[] = {{127, 127, 1}, {128, 127, 1}, {128, 128, 2}, {128, 0, 2}, {0x7f80, 0x7f80, 3}};
    const nz_bit_range range = {0.5, cases[_i].max_abs / 2,
                                .max_positive = cases[_i].max_positive / 2};
    nz_contraction contraction = {.bit_ranges = {range, range}};
    nz_contraction_plan plan = {};
    assert_ok(
        nz_plan_contraction(&contraction, NZ_ALGORITHM_BIT(INT8), nullptr, &plan, &test_error));
    ck_assert_int_eq(plan.algorithm, NZ_ALGORITHM_INT8);
    ck_assert_int_eq(plan.digits[NZ_A], cases[_i].digits);
}
END_TEST

void add_bit_range_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_digit_count_depends_on_the_sign_of_the_maximum, 0, 5);
    tcase_add_loop_test(tests, a_bit_range_covers_every_value, 0, 4);
    tcase_add_loop_test(tests, overlapping_windows_have_their_own_bit_ranges, 0, 4);
}
