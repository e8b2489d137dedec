/* Small workloads whose outputs can be computed by hand. */
#include "workload/cases.h"

#include <float.h>

static const role_specs unquantized;

START_TEST(ellipses_of_unequal_rank_broadcast)
{
    CASE(NZ_OP_EINSUM, "...i, ...i -> ...");
    add_operand(&c, SHAPE(2, 2), VALUES(1, 2, 3, 4));
    add_operand(&c, SHAPE(2), VALUES(10, 1));
    assert_output(&c, unquantized, VALUES(12, 34));
}
END_TEST

START_TEST(implicit_output_is_sorted_and_repeated_labels_are_diagonals)
{
    CASE(NZ_OP_EINSUM, "aB");
    add_operand(&c, SHAPE(2, 2), VALUES(1, 2, 3, 4));
    assert_output(&c, unquantized, VALUES(1, 3, 2, 4));
    c.workload.equation = "ii";
    assert_output(&c, unquantized, VALUES(5));
    c.workload.equation = "ii->i";
    assert_output(&c, unquantized, VALUES(1, 4));
    add_operand(&c, SHAPE(1), VALUES(10));
    c.workload.equation = "ij,j";
    assert_output(&c, unquantized, VALUES(30, 70));
}
END_TEST

START_TEST(a_sum_is_exact_and_rounds_once)
{
    const struct {
        double terms[3], bias, expected;
    } sums[] = {{{0x1p100, 1, -0x1p100}, 0, 1},
                {{1, 0x1p-53, 0}, 0, 1},
                {{1, 0x1p-53, 0}, 0x1p-900, 1 + 0x1p-52},
                {{DBL_MAX, DBL_MAX, -DBL_MAX}, 0, DBL_MAX},
                {{DBL_MAX, 0x1p970, 0}, 0, INFINITY},
                {{-0.0, -0.0, -0.0}, -0.0, 0},
                {{INFINITY, -DBL_MAX, -DBL_MAX}, 0, INFINITY},
                {{INFINITY, 1, 1}, -INFINITY, NAN}};
    for (int i = 0; i < NZ_COUNT(sums); i++) {
        CASE(NZ_OP_EINSUM, "i,i->");
        add_operand(&c, SHAPE(3), 3, sums[i].terms);
        add_operand(&c, SHAPE(3), VALUES(1));
        add_bias(&c, 0, nullptr, VALUES(sums[i].bias));
        assert_output(&c, unquantized, VALUES(sums[i].expected));
    }
}
END_TEST

START_TEST(three_operands_contract_pairwise_in_binary64)
{
    CASE(NZ_OP_EINSUM, "j,jk,k->");
    add_operand(&c, SHAPE(2), VALUES(1, -1));
    add_operand(&c, SHAPE(2, 3), VALUES(1, 0x1p-60, 0, 1, 0, 0));
    add_operand(&c, SHAPE(3), VALUES(1));
    char route[256];
    NZ_SCOPED(nz_tensor_free) nz_tensor output = run_case(&c, unquantized, route);
    ck_assert_str_eq(route, "3=1*2 direct, 4=0*3 direct");
    ck_assert_double_eq(nz_dense_at(&output, 0), 0);
}
END_TEST

START_TEST(padding_is_a_true_zero)
{
    CASE(NZ_OP_CONV,
         .conv = {.padding = NZ_PAD_EXPLICIT, SIZES(1), SIZES(1), {"NCW", "OIW", "NCW"}});
    add_operand(&c, SHAPE(1, 1, 2), VALUES(1, 2));
    add_operand(&c, SHAPE(1, 1, 3), VALUES(1));
    assert_output(&c,
                  (role_specs){.input = "affine:step=1,zero_point=10,quant_min=0,quant_max=255"},
                  VALUES(3, 3));
    assert_output(&c, (role_specs){.input = "binary"}, VALUES(2, 2));
    ((double *)c.tensors[1].data)[0] = INFINITY;
    assert_output(&c, unquantized, VALUES(NAN, INFINITY));
}
END_TEST

START_TEST(dilation_gaps_are_not_multiplied)
{
    CASE(NZ_OP_CONV, .conv = {.rhs_dilation = SIZES(2)});
    add_operand(&c, SHAPE(1, 1, 4), VALUES(1, NAN, 2, 3));
    add_operand(&c, SHAPE(1, 1, 2), VALUES(10, 1));
    assert_output(&c, unquantized, VALUES(12, NAN));
}
END_TEST

START_TEST(padding_follows_jax)
{
    CASE(NZ_OP_CONV, .conv = {.padding = NZ_PAD_SAME});
    add_operand(&c, SHAPE(1, 1, 3), VALUES(1, 2, 3));
    add_operand(&c, SHAPE(1, 1, 2), VALUES(10, 1));
    assert_output(&c, unquantized, VALUES(12, 23, 30));
    c.workload.conv.padding = NZ_PAD_SAME_LOWER;
    assert_output(&c, unquantized, VALUES(1, 12, 23));
    c.workload.conv =
        (nz_conv){.lhs_dilation = SIZES(2), .padding = NZ_PAD_EXPLICIT, SIZES(-1), SIZES(1)};
    assert_output(&c, unquantized, VALUES(2, 20, 3, 30));
}
END_TEST

START_TEST(groups_split_channels_or_batch)
{
    CASE(NZ_OP_CONV, .conv = {.feature_group_count = 2});
    add_operand(&c, SHAPE(1, 2, 1), VALUES(1, 2));
    add_operand(&c, SHAPE(4, 1, 1), VALUES(1, 10, 100, 1000));
    add_bias(&c, SHAPE(4), VALUES(0.5, 0.25));
    assert_output(&c, unquantized, VALUES(1.5, 10.25, 200.5, 2000.25));
    c.workload.conv = (nz_conv){.dimension_numbers = {"CNW", "OIW", "NCW"}, .batch_group_count = 2};
    assert_output(&c, unquantized, VALUES(1.5, 10.25, 200.5, 2000.25));
}
END_TEST

START_TEST(pools_follow_pytorch)
{
    CASE(NZ_OP_AVG_POOL, .pool = {SIZES(2), SIZES(2), .ceil_mode = true});
    add_operand(&c, SHAPE(1, 1, 3), VALUES(2, 4, 6));
    assert_output(&c, unquantized, VALUES(3, 6));
    c.workload.pool.padding = SIZES(1);
    assert_output(&c, unquantized, VALUES(1, 5));
    c.workload.pool.exclude_pad = true;
    assert_output(&c, unquantized, VALUES(2, 5));
    c.workload.pool.divisor_override = 3;
    assert_output(&c, unquantized, VALUES(2.0 / 3, 10.0 / 3));
    c.workload = (nz_workload){NZ_OP_MAX_POOL, .pool = {SIZES(2), SIZES(1), SIZES(1)}};
    ((double *)c.tensors[0].data)[0] = NAN;
    assert_output(&c, unquantized, VALUES(NAN, NAN, 6, 6));
}
END_TEST

START_TEST(adaptive_windows_overlap_unless_padded)
{
    CASE(NZ_OP_ADAPTIVE_AVG_POOL, .pool = {.output_size = SIZES(2)});
    add_operand(&c, SHAPE(1, 1, 5), VALUES(1));
    assert_output(&c, unquantized, VALUES(1, 1));
    free_case(&c);
    c.workload = (nz_workload){NZ_OP_ADAPTIVE_AVG_POOL,
                               .pool = {.output_size = SIZES(2), .padded_windows = true}};
    add_operand(&c, SHAPE(1, 1, 5, 5), VALUES(1));
    assert_output(&c, unquantized, VALUES(1, 6.0 / 9, 6.0 / 9, 4.0 / 9));
}
END_TEST

START_TEST(relu_quantizes_then_rectifies)
{
    CASE(NZ_OP_RELU);
    add_operand(&c, SHAPE(5), VALUES(-3, -0.0, 0.3, 100, NAN));
    assert_output(&c, (role_specs){.input = "e2m1"}, VALUES(0, 0, 0.5, 6, NAN));
    assert_output(&c, (role_specs){.input = "binary"}, VALUES(0, 1, 1, 1, NAN));
}
END_TEST

START_TEST(each_role_has_its_own_format)
{
    CASE(NZ_OP_EINSUM, "i,i->");
    add_operand(&c, SHAPE(2), VALUES(1.3, 2.6));
    add_operand(&c, SHAPE(2), VALUES(0.2, -7));
    add_bias(&c, 0, nullptr, VALUES(0.3));
    role_specs specs = {.input = "e2m1", "binary", "integer:width=8,frac_width=2"};
    assert_output(&c, specs, VALUES(1.5 - 3 + 0.25));
    specs.output = "integer:width=8,frac_width=0";
    assert_output(&c, specs, VALUES(-1));
}
END_TEST

START_TEST(blas_sums_in_binary32)
{
    CASE(NZ_OP_EINSUM, "i,i->");
    add_operand(&c, SHAPE(2), VALUES(1, 0x1p-30));
    add_operand(&c, SHAPE(2), VALUES(1));
    assert_output(&c, (role_specs){.accumulator = " BLAS "}, VALUES(1));
    assert_output(&c, (role_specs){.accumulator = "Exact"}, VALUES(1 + 0x1p-30));
}
END_TEST

START_TEST(an_infinity_under_a_scale_gives_nan_in_the_outputs_that_it_reaches)
{
    static const char *const inputs[] = {"mxfp4", "int4:range=narrow", "block_fp:width=4",
                                         "mxfp4:nonfinite=block",
                                         "mxfp4:nonfinite=block,block_size=channel"};
    static const char *const accumulators[] = {"exact", "blas", "binary16",
                                               "integer:width=16,frac_width=2"};
    CASE(NZ_OP_EINSUM, "mk,k->m");
    add_operand(&c, SHAPE(2, 2), VALUES(-INFINITY, 1, 0, 0));
    add_operand(&c, SHAPE(2), VALUES(1));
    for (int i = 0; i < NZ_COUNT(inputs); i++)
        for (int j = 0; j < NZ_COUNT(accumulators); j++)
            assert_output(&c, (role_specs){.input = inputs[i], .accumulator = accumulators[j]},
                          VALUES(NAN, 0));
}
END_TEST

START_TEST(an_accumulator_follows_the_p3109_saturation_table)
{
    CASE(NZ_OP_EINSUM, "mk,k->m");
    add_operand(&c, SHAPE(2, 2), VALUES(224, 224, INFINITY, 1));
    add_operand(&c, SHAPE(2), VALUES(1));
    assert_output(&c, (role_specs){.accumulator = "binary8p4se:overflow=propagate"},
                  VALUES(224, INFINITY));
    assert_output(&c, (role_specs){.accumulator = "binary8p4sf:overflow=special"},
                  VALUES(240, 240));
    assert_output(&c, (role_specs){.accumulator = "binary8p4se:overflow=special,rounding=odd"},
                  VALUES(INFINITY, INFINITY));
}
END_TEST

START_TEST(empty_sums_equal_the_bias)
{
    CASE(NZ_OP_EINSUM, "mk,kn->mn");
    add_operand(&c, SHAPE(2, 0), VALUES(1));
    add_operand(&c, SHAPE(0, 2), VALUES(1));
    add_bias(&c, SHAPE(2), VALUES(7, -0.0));
    assert_output(&c, (role_specs){.input = "int8", "mxfp4"}, VALUES(7, 0, 7, 0));
    free_case(&c);
    c.workload =
        (nz_workload){NZ_OP_CONV, .conv = {.padding = NZ_PAD_EXPLICIT, SIZES(1), SIZES(1)}};
    add_operand(&c, SHAPE(1, 1, 0), VALUES(1));
    add_operand(&c, SHAPE(1, 1, 1), VALUES(1));
    add_bias(&c, SHAPE(1), VALUES(7));
    assert_output(&c, (role_specs){.input = "int8", "int8"}, VALUES(7, 7));
}
END_TEST

START_TEST(an_empty_batch_gives_an_empty_output)
{
    const nz_workload workloads[] = {{.op = NZ_OP_TENSOR},
                                     {.op = NZ_OP_RELU},
                                     {NZ_OP_EINSUM, .equation = "ncw,ock->now"},
                                     {.op = NZ_OP_CONV},
                                     {NZ_OP_MAX_POOL, .pool = {SIZES(2)}}};
    for (int i = 0; i < NZ_COUNT(workloads); i++) {
        NZ_SCOPED(free_case) test_case c = {.workload = workloads[i]};
        add_operand(&c, SHAPE(0, 2, 4), VALUES(1));
        if (c.workload.op == NZ_OP_EINSUM || c.workload.op == NZ_OP_CONV)
            add_operand(&c, SHAPE(3, 2, 2), VALUES(1));
        assert_output(&c, (role_specs){"int8", "nf4", nullptr, "mxfp4", "blas"}, 0, nullptr);
    }
}
END_TEST

void add_example_tests(TCase *tests) {
    tcase_add_test(tests, ellipses_of_unequal_rank_broadcast);
    tcase_add_test(tests, implicit_output_is_sorted_and_repeated_labels_are_diagonals);
    tcase_add_test(tests, a_sum_is_exact_and_rounds_once);
    tcase_add_test(tests, three_operands_contract_pairwise_in_binary64);
    tcase_add_test(tests, padding_is_a_true_zero);
    tcase_add_test(tests, dilation_gaps_are_not_multiplied);
    tcase_add_test(tests, padding_follows_jax);
    tcase_add_test(tests, groups_split_channels_or_batch);
    tcase_add_test(tests, pools_follow_pytorch);
    tcase_add_test(tests, adaptive_windows_overlap_unless_padded);
    tcase_add_test(tests, relu_quantizes_then_rectifies);
    tcase_add_test(tests, each_role_has_its_own_format);
    tcase_add_test(tests, blas_sums_in_binary32);
    tcase_add_test(tests, an_infinity_under_a_scale_gives_nan_in_the_outputs_that_it_reaches);
    tcase_add_test(tests, an_accumulator_follows_the_p3109_saturation_table);
    tcase_add_test(tests, empty_sums_equal_the_bias);
    tcase_add_test(tests, an_empty_batch_gives_an_empty_output);
}
