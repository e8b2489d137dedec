/* Residual correction: operands that are small integers except for a few values near zero. */
#include "workload/all_algorithms.h"

#include <math.h>

/* Multiples of 2^-12, of which about one in 2,000 has a residual, just below or far below the LSB.
 */
static void add_operand_with_residuals(test_case *c, nz_random *random, int rank,
                                       const int64_t *shape) {
    static const int depths[] = {21, 24, 28, 31, 40, 90, 149};
    static double values[1 << 15];
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= shape[axis];
    ck_assert_int_le(count, NZ_COUNT(values));
    for (int64_t i = 0; i < count; i++)
        values[i] = ldexp((double)(nz_random_below(random, 1 << 15) - (1 << 14)), -12);
    /* The first and last values are in the fewest windows, and two residuals may occur in one
     * product. */
    for (int64_t i = 0; i < count / 2000 + 2; i++)
        values[i < 2 ? i * (count - 1) : nz_random_below(random, count)] =
            ldexp((double)(2 * nz_random_below(random, 200) - 199), -RANDOM_CHOICE(random, depths));
    add_operand(c, rank, shape, (int)count, values);
}

static void check_residual_correction(const test_case *c, const char *spec) {
    const role_specs roles = {.input = spec, spec};
    char route[256];
    NZ_SCOPED(nz_tensor_free) nz_tensor output = run_case(c, roles, route);
    ck_assert_str_eq(route, "mended");
    check_all_algorithms(c, roles, (int[NZ_ALGORITHM_COUNT]){0});
}

/* The second format factors a scale per channel out of the sum. */
static const char *const specs[] = {"binary32", "e5m2:scale=binary32"};

START_TEST(products_with_residuals_are_exact)
{
    nz_random random = {.seed = 30, .stream = (uint64_t)_i};
    CASE(NZ_OP_EINSUM, _i % 2 ? "bkm,bnk->nbm" : "bmk,kn->bmn");
    if (_i % 2) {
        add_operand_with_residuals(&c, &random, SHAPE(2, 131, 37));
        add_operand_with_residuals(&c, &random, SHAPE(2, 33, 131));
        add_bias(&c, SHAPE(37), VALUES(0.1, -0.0, 3e20));
    } else {
        add_operand_with_residuals(&c, &random, SHAPE(2, 35, 129));
        add_operand_with_residuals(&c, &random, SHAPE(129, 41));
    }
    check_residual_correction(&c, specs[_i / 2]);
}
END_TEST

/* By Winograd convolution, with the kernel on either side; and with a stride, which needs the GEMM.
 */
START_TEST(convolutions_with_residuals_are_exact)
{
    nz_random random = {.seed = 31, .stream = (uint64_t)_i};
    CASE(NZ_OP_CONV, .conv = {.padding = NZ_PAD_SAME,
                              .window_strides = SIZES(1 + (_i % 3 == 2), 1),
                              .dimension_numbers = {"NCHW", "OIHW", _i % 3 ? "NHWC" : "NCHW"}});
    add_operand_with_residuals(&c, &random, SHAPE(2, 16, 13, 14));
    add_operand_with_residuals(&c, &random, SHAPE(33, 16, 3, 3));
    add_bias(&c, SHAPE(33), VALUES(0.1, -0.0, 3e20));
    check_residual_correction(&c, specs[_i / 3]);
}
END_TEST

void add_residual_tests(TCase *tests) {
    tcase_add_loop_test(tests, products_with_residuals_are_exact, 0, 4);
    tcase_add_loop_test(tests, convolutions_with_residuals_are_exact, 0, 6);
}
