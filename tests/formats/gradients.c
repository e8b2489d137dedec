/* Straight-through and learnable gradients. */
#include "formats/fixtures.h"

#include "base/isa.h"

enum { MAX_CHANNELS = 5 };

typedef struct {
    nz_tensor dx;
    double d_step[MAX_CHANNELS], d_zero_point[MAX_CHANNELS];
} gradients;

static void free_gradients(gradients *g) {
    nz_tensor_free(&g->dx);
}

static gradients compute_gradients(const nz_format *format, nz_tensor x, nz_tensor dy,
                                   double factor) {
    gradients g = {};
    assert_ok(
        nz_affine_gradients(format, &x, &dy, factor, &g.dx, g.d_step, g.d_zero_point, &test_error));
    return g;
}

START_TEST(learnable_gradients_match_a_worked_example)
{
    const char *spec = "affine:step=0.5,zero_point=0,quant_min=-8,quant_max=7";
    FORMAT(format, spec);
    assert_rounds(spec, ROW(0.375F, 10, -10), ROW(0.5F, 3.5F, -4));
    NZ_SCOPED(free_gradients)
    gradients g = compute_gradients(format, ROW(0.375F, 10, -10), ROW(1, 2, 4), 1);
    assert_values("dx", g.dx, ROW(1, 0, 0));
    ck_assert(g.d_step[0] == -17.75 && g.d_zero_point[0] == -3);
}
END_TEST

START_TEST(edge_key_sets_the_gradient_at_a_bound)
{
    FORMAT(inside, "affine:step=0.5,quant_min=-8,quant_max=7");
    FORMAT(clipped, "affine:step=0.5,quant_min=-8,quant_max=7,edge=clipped");
    NZ_SCOPED(free_gradients) gradients in = compute_gradients(inside, ROW(3.625F), ROW(2), 0.5);
    NZ_SCOPED(free_gradients) gradients out = compute_gradients(clipped, ROW(3.625F), ROW(2), 0.5);
    ck_assert(nz_dense_at(&in.dx, 0) == 2 && in.d_step[0] == -0.25 && in.d_zero_point[0] == 0);
    ck_assert(nz_dense_at(&out.dx, 0) == 2 && out.d_step[0] == 7 && out.d_zero_point[0] == -0.5);
}
END_TEST

START_TEST(gradients_match_the_formulas_along_any_axis)
{
    static const float steps[] = {0.1F, 0.3F, 0.05F, 1, 0.2F}, zero_points[] = {0, 2.4F, -3, 99, 1};
    static const int64_t shapes[][3] = {{5, 200, 300}, {150, 5, 211}, {90, 333, 5}};
    const nz_affine affine = {steps, zero_points, MAX_CHANNELS, MAX_CHANNELS, _i,
                              -8,    7,           "learnable",  false};
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    assert_ok(nz_format_affine(&affine, &format, &test_error));
    TENSOR x = generate_unit_normal(3, shapes[_i]), dy = rounded("e2m1", x, nullptr);
    NZ_SCOPED(free_gradients) gradients g = compute_gradients(format, x, dy, 0.25);

    double d_step[MAX_CHANNELS] = {}, d_zero_point[MAX_CHANNELS] = {};
    for (int64_t i = 0; i < nz_tensor_count(&x); i++) {
        int64_t channel = i / x.strides[_i] % MAX_CHANNELS;
        float value = ((float *)x.data)[i], slope = ((float *)dy.data)[i], step = steps[channel];
        float zero = fminf(rintf(zero_points[channel]), 7), q = rintf(value * (1 / step)) + zero;
        bool inside = q >= -8 && q <= 7;
        if (nz_dense_at(&g.dx, i) != (inside ? slope : 0))
            ck_abort_msg("dx is wrong for x = %a", value);
        d_step[channel] += inside ? slope * ((q - zero) * step - value) * (1 / step)
                                  : slope * ((q < 0 ? -8 : 7) - zero);
        d_zero_point[channel] += inside ? 0 : -slope * step;
    }
    for (int c = 0; c < MAX_CHANNELS; c++) {
        ck_assert_double_eq_tol(g.d_step[c], 0.25 * d_step[c], 1e-7);
        ck_assert_double_eq_tol(g.d_zero_point[c], 0.25 * d_zero_point[c], 1e-7);
    }
    nz_set_active_isa(NZ_BASELINE);
    nz_set_threads(1);
    NZ_SCOPED(free_gradients) gradients plain = compute_gradients(format, x, dy, 0.25);
    ck_assert_mem_eq(g.d_step, plain.d_step, sizeof g.d_step);
    ck_assert_mem_eq(g.d_zero_point, plain.d_zero_point, sizeof g.d_zero_point);
}
END_TEST

static void assert_straight_through(const char *spec, bool masked, nz_tensor x,
                                    nz_tensor expected) {
    FORMAT(format, spec);
    nz_tensor dy = ROW(1, 2, 3, 4);
    TENSOR dx = {};
    assert_ok(nz_straight_through(format, &x, nullptr, &dy, masked, &dx, &test_error));
    assert_values(spec, dx, expected);
}

START_TEST(mask_zeroes_gradients_of_clipped_values)
{
    assert_straight_through("e2m1", false, ROW(6, 6.5F, -7, 0.1F), ROW(1, 2, 3, 4));
    assert_straight_through("e2m1", true, ROW(6, 6.5F, -7, 0.1F), ROW(1, 0, 0, 4));
    assert_straight_through("mxfp4", true, ROW(12, 14, -INFINITY, 0), ROW(1, 0, 0, 4));
    assert_straight_through("binary16", true, ROW(1, 1e5F, 65504, -1e9F), ROW(1, 0, 3, 0));
    assert_straight_through("none", true, ROW(1, 1e30F, 0, -1), ROW(1, 2, 3, 4));
    /* As in PyTorch, a value that rounds to a bound is not clipped. */
    assert_straight_through("affine:step=1,quant_min=0,quant_max=7", true,
                            ROW(7.4F, 7.6F, -0.4F, -1), ROW(1, 0, 3, 0));
}
END_TEST

START_TEST(mask_keeps_gradients_in_the_calibrated_range)
{
    static const char *const specs[] = {"int4",
                                        "int8:range=narrow,block_size=7",
                                        "uint4:calibration=minmax,block_size=16",
                                        "e4m3:scale=bfloat16,block_size=4",
                                        "nvfp4",
                                        "nvfp4:scale_rule=four_over_six",
                                        "nf4:scale=e4m3",
                                        "integer:width=26,scale=binary16,frac_width=20"};
    TENSOR x = generate_unit_normal(SHAPE(40, 96));
    for (int i = 0; i < NZ_COUNT(specs); i++) {
        FORMAT(format, specs[i]);
        TENSOR dx = {};
        ck_assert_double_gt(compute_error_stats(specs[i], x).clipped, 0);
        assert_ok(nz_straight_through(format, &x, nullptr, &x, true, &dx, &test_error));
        assert_values(specs[i], dx, x);
    }
    /* Clipping by a factor, by a missing sign or by a saturated scale is still masked. */
    assert_straight_through("int4:calibration_factor=0.5", true, ROW(8, -8, 1, 3), ROW(0, 0, 3, 4));
    assert_straight_through("uint4", true, ROW(8, -8, 1, 3), ROW(1, 0, 3, 4));
    assert_straight_through("e2m1:scale=e4m3", true, ROW(1e6F, -1e4F, 2000, 3), ROW(0, 0, 3, 4));
}
END_TEST

START_TEST(invalid_gradient_arguments_are_rejected)
{
    FORMAT(plain, "int8");
    FORMAT(affine, "affine:step=[1,2,3],quant_min=0,quant_max=7");
    nz_tensor x = ROW(1, 2), dy = ROW(1, 2, 3), dx = {};
    double sums[3];
    assert_refused(nz_affine_gradients(plain, &x, &x, 1, &dx, sums, sums, &test_error), "affine");
    assert_refused(nz_affine_gradients(affine, &x, &x, 1, &dx, sums, sums, &test_error),
                   "3 channels");
    assert_refused(nz_straight_through(plain, &x, nullptr, &dy, true, &dx, &test_error),
                   "dy has shape");
}
END_TEST

void add_gradient_tests(TCase *tests) {
    tcase_add_test(tests, learnable_gradients_match_a_worked_example);
    tcase_add_test(tests, edge_key_sets_the_gradient_at_a_bound);
    tcase_add_loop_test(tests, gradients_match_the_formulas_along_any_axis, 0, 3);
    tcase_add_test(tests, mask_zeroes_gradients_of_clipped_values);
    tcase_add_test(tests, mask_keeps_gradients_in_the_calibrated_range);
    tcase_add_test(tests, invalid_gradient_arguments_are_rejected);
}
