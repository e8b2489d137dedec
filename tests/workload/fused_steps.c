/* The CPU's binary32 loops for accumulators, and the random bits that they add. */
#include "workload/cases.h"

#include "base/isa.h"

static void add_random_binary32(test_case *c, nz_random *random, double scale, int64_t rows,
                                int64_t terms) {
    nz_tensor *tensor = &c->tensors[c->operands.count];
    c->operands.tensors[c->operands.count++] = tensor;
    assert_ok(nz_tensor_new(NZ_F32, 2, (int64_t[]){rows, terms}, tensor, &test_error));
    for (int64_t i = 0; i < rows * terms; i++)
        ((float *)tensor->data)[i] = (float)ldexp((2 * nz_random_uniform(random) - 1) * scale,
                                                  2 - (int)nz_random_below(random, 7));
}

/* The CPU has a specialized kernel for most modes of a floating- or fixed-point format.
 * Low-precision operands produce ties, and the scales make sums subnormal or overflow. */
START_TEST(fused_steps_equal_the_model)
{
    static const char *const formats[] = {"binary16:",
                                          "bfloat16:",
                                          "e4m3:",
                                          "e2m1:",
                                          "minifloat_ieee:width=24,exponent_width=6,",
                                          "minifloat_ieee:width=16,exponent_width=2,",
                                          "binary32:",
                                          "integer:width=14,frac_width=6,",
                                          "integer:width=12,frac_width=-1,overflow=wrap,",
                                          "integer:width=8,frac_width=5,overflow=wrap,"};
    static const char *const modes[] = {"nearest_even",
                                        "nearest_away",
                                        "toward_zero",
                                        "up",
                                        "down",
                                        "odd",
                                        "stochastic",
                                        "stochastic,random_bits=2",
                                        "stochastic,random_bits=8",
                                        "stochastic,random_bits=20"};
    static const char *const operands[] = {nullptr, "e4m3", "e2m1", "bfloat16"};
    static const double scales[] = {1, 1, 0x1p-4, 0x1p-18, 0x1p-130, 0x1p14};
    nz_random random = {.seed = 15, .stream = (uint64_t)_i};
    for (int i = 0; i < 3 * NZ_COUNT(formats); i++) {
        char stage[96], accumulator[256];
        snprintf(stage, sizeof stage, "%srounding=%s", formats[i / 3], modes[_i]);
        if (i % 3 == 2)
            snprintf(accumulator, sizeof accumulator, "%s,product=(%srounding=%s)", stage,
                     RANDOM_CHOICE(&random, formats), RANDOM_CHOICE(&random, modes));
        else
            snprintf(accumulator, sizeof accumulator, "%s%s", stage,
                     i % 3 ? ",order=pairwise" : "");
        CASE(NZ_OP_EINSUM, i % 4 ? "mk,nk->mn" : "nk,nk->n");
        add_random_binary32(&c, &random, RANDOM_CHOICE(&random, scales), i % 4 ? 2 : 43, 19);
        add_random_binary32(&c, &random, 1, 43, 19);
        const char *operand = RANDOM_CHOICE(&random, operands);
        check_accumulator_on_all_variants(
            &c, (role_specs){operand, operand, .accumulator = accumulator});
    }
}
END_TEST

/* Binary32 holds neither a stochastic step's 16 bits below these formats' LSB, nor a sum of two
 * products, and would round a few steps in 10,000 incorrectly. The baseline variant computes in
 * binary64. */
START_TEST(ambiguous_steps_match_the_baseline_variant)
{
    static const char *const accumulators[] = {
        "binary16:rounding=stochastic",
        "bfloat16:rounding=stochastic",
        "minifloat_ieee:width=24,exponent_width=6,rounding=stochastic",
        "e4m3:rounding=stochastic,random_bits=9",
        "integer:width=16,frac_width=6,rounding=stochastic",
        "binary16:order=pairwise",
        "binary16:order=pairwise,rounding=up",
        "tf32:order=pairwise,rounding=toward_zero",
        "minifloat_ieee:width=24,exponent_width=6,order=pairwise"};
    nz_random random = {.seed = 16, .stream = (uint64_t)_i};
    CASE(NZ_OP_EINSUM, "mk,nk->mn");
    add_random_binary32(&c, &random, 1, 100, 24);
    add_random_binary32(&c, &random, 1, 203, 24);
    const char *operand =
        _i % 2 ? (_i < 10 ? "e4m3" : "minifloat_ieee:width=20,exponent_width=6") : nullptr;
    role_specs specs = {operand, operand, .accumulator = accumulators[_i / 2]};
    NZ_SCOPED(nz_tensor_free) nz_tensor best = run_case(&c, specs, nullptr);
    nz_set_active_isa(NZ_BASELINE);
    NZ_SCOPED(nz_tensor_free) nz_tensor baseline = run_case(&c, specs, nullptr);
    nz_set_active_isa(nz_get_best_isa());
    assert_same_bits(&best, &baseline);
}
END_TEST

/* Each of the 32 terms is a quarter ulp. A sum's count of upward roundings is binomial only if its
 * random bits are independent, and adjacent sums are uncorrelated only if their streams are. */
START_TEST(random_bits_are_unbiased_and_independent)
{
    enum { SUMS = 4096, TERMS = 32 };
    const double sign = _i % 2 ? -1 : 1;
    char accumulator[64];
    snprintf(accumulator, sizeof accumulator, "binary16:rounding=stochastic,random_bits=%d",
             (int[]){2, 8, 16, 24}[_i / 2]);
    CASE(NZ_OP_EINSUM, "ni->n");
    add_operand(&c, SHAPE(SUMS, TERMS), VALUES(0.25 * sign));
    add_bias(&c, 0, nullptr, VALUES(1024 * sign));
    NZ_SCOPED(nz_tensor_free)
    nz_tensor sums = run_case(&c, (role_specs){.accumulator = accumulator}, nullptr);
    double mean = 0, variance = 0, covariance = 0;
    for (int i = 0; i < SUMS; i++) {
        double error = nz_dense_at(&sums, i) - 1032 * sign;
        mean += error / SUMS;
        variance += error * error / SUMS;
        covariance += error * (nz_dense_at(&sums, (i + 1) % SUMS) - 1032 * sign) / SUMS;
    }
    ck_assert_double_eq_tol(mean, 0, 0.16); /* each within about four standard errors */
    ck_assert_double_eq_tol(variance, TERMS * 0.25 * 0.75, 0.55);
    ck_assert_double_eq_tol(covariance, 0, 0.4);
}
END_TEST

void add_fused_step_tests(TCase *tests) {
    tcase_add_loop_test(tests, fused_steps_equal_the_model, 0, 10);
    tcase_add_loop_test(tests, ambiguous_steps_match_the_baseline_variant, 0, 18);
    tcase_add_loop_test(tests, random_bits_are_unbiased_and_independent, 0, 8);
}
