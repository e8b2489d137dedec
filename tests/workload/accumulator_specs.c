/* Parsing of accumulator specs. */
#include "workload/cases.h"

#include "plan/accumulator/accumulator.h"

#define INTEGER_16 "integer:width=16,frac_width=0,signed=true,range=full,rounding=nearest_even"

START_TEST(canonical_spec_round_trips)
{
    static const char *const specs[][2] = {
        {" None ", "exact"},
        {"Integer: Width=16, overflow=WRAP",
         INTEGER_16 ",overflow=wrap,product=none,order=sequential,chunk=none"},
        {"tensor_core:gpu=H100", "tensor_core:gpu=h100,path=native,result=binary32,chunk=none"},
        {"tensor_core:fraction_bits=9,group=3,chunk=6,outer=(integer:width=16)",
         "tensor_core:group=3,fraction_bits=9,path=native,result=binary32,chunk=6,outer="
         "(" INTEGER_16 ",overflow=saturate)"},
        {"fp16:product=(bf16:rounding=stochastic),order=pairwise,chunk=128", nullptr}};
    NZ_SCOPED(nz_accumulator_list_free) nz_accumulator_list list = {};
    assert_ok(nz_accumulator_list_add(&list, specs[_i][0], nullptr, &(nz_skipped){}, &test_error));
    assert_ok(
        nz_accumulator_list_add(&list, list.at[0].spec, nullptr, &(nz_skipped){}, &test_error));
    const nz_accumulator first = list.at[0], second = list.at[1];
    ck_assert_str_eq(second.spec, specs[_i][1] ? specs[_i][1] : first.spec);
    ck_assert_str_eq(second.spec, first.spec);
}
END_TEST

START_TEST(invalid_specs_report_the_cause)
{
    static const char *const invalid_specs[][2] = {
        {"tensorcore:gpu=h100", "did you mean 'tensor_core'"},
        {"blas:chunk=4", "blas takes no keys"},
        {"int8", "'int8' is not an unscaled element format"},
        {"binary16:product=mxfp4", "product: 'mxfp4' is not an unscaled"},
        {"binary16:chunk=8,outer=none", "outer: 'none' is not"},
        {"binary16:product=integer:width=8", "goes in parentheses"},
        {"binary16:outer=binary32", "outer=binary32 applies only with chunk"},
        {"binary16:chunk=0", "chunk cannot be '0'"},
        {"binary16:order=random", "sequential, pairwise"},
        {"binary16:overflow=wrap", "overflow=wrap for 'binary16': expected an integer"},
        {"integer:width=8,frac_width=auto", "frac_width=auto: expected a value"},
        {"lloyd_max", "values=auto: expected a value"},
        {"binary32:rounding=stochastic,random_bits=32", "random_bits=32: expected at most 27"},
        {"tensor_core", "expected either gpu, or both"},
        {"tensor_core:group=4", "expected either gpu, or both"},
        {"tensor_core:gpu=h100,group=4,fraction_bits=9", "expected either gpu, or both"},
        {"tensor_core:gpu=mi300", "gpu cannot be 'mi300'"},
        {"tensor_core:gpu=a100,path=widened", "a100 has no path=widened"},
        {"tensor_core:gpu=a100,order=pairwise", "unknown parameter 'order'"}};
    for (int i = 0; i < NZ_COUNT(invalid_specs); i++)
        assert_refused(nz_accumulator_check(invalid_specs[i][0], &test_error), invalid_specs[i][1]);
}
END_TEST

START_TEST(ranges_and_lists_expand)
{
    NZ_SCOPED(nz_accumulator_list_free) nz_accumulator_list list = {};
    nz_skipped skipped = {};
    const char *const patterns[] = {"minifloat_ieee:width=7..10,exponent_width=8",
                                    "tensor_core:gpu=ada/h100,path=native/widened",
                                    "binary16:chunk=none/8,outer=(integer:width=30..31)"};
    for (int i = 0; i < NZ_COUNT(patterns); i++)
        assert_ok(nz_accumulator_list_add(&list, patterns[i], nullptr, &skipped, &test_error));
    ck_assert_int_eq(list.count, 2 + 3 + 4);
    ck_assert_int_eq(skipped.count, 2 + 1);
    ck_assert_str_eq(list.at[1].label, "minifloat_ieee:width=10,exponent_width=8");
    ck_assert_str_eq(list.at[8].label, "binary16:chunk=8,outer=(integer:width=31)");
}
END_TEST

static nz_status run_sweep(const char *entry, nz_results **results) {
    char text[512];
    snprintf(text, sizeof text,
             "tensors: {x: {distribution: normal, shape: [2, 2, 40]}}\n"
             "workloads:\n"
             "  - {op: einsum, equation: 'abk,cdk->abcd', input: x, weight: x}\n"
             "  - {op: avg_pool, input: x, kernel_size: 4}\n"
             "formats: [%s]\n",
             entry);
    nz_experiment *experiment = nullptr;
    nz_status status = nz_experiment_parse(text, nullptr, &experiment, &test_error);
    if (status == NZ_OK)
        assert_ok(nz_sweep(experiment, &(nz_run_options){}, results, &test_error));
    nz_experiment_free(experiment);
    return status;
}

START_TEST(experiment_skips_unsupported_operand_formats)
{
    nz_results *results;
    assert_refused(
        run_sweep("{input: e4m3, weight: e4m3, accumulator: 'tensor_core:gpu=a100'}", &results),
        "a100 takes no e4m3 input");
    assert_ok(run_sweep("{input: e4m3, weight: e5m2, accumulator: ['tensor_core:gpu=a100/h100', "
                        "'binary16:width=9..10']}",
                        &results));
    ck_assert_int_eq(nz_results_count(results), 6);
    ck_assert_str_eq(nz_results_text(results, 0, "format"),
                     "input=e4m3 weight=e5m2 accumulator=tensor_core:gpu=h100");
    ck_assert_double_eq(nz_results_number(results, 0, "accumulator_bits"), 22);
    ck_assert_double_lt(nz_results_number(results, 1, "accumulator_sqnr_db"),
                        nz_results_number(results, 0, "accumulator_sqnr_db"));
    ck_assert_double_eq(nz_results_number(results, 1, "exact_sqnr_db"),
                        nz_results_number(results, 0, "exact_sqnr_db"));
    ck_assert_str_eq(nz_results_text(results, 3, "accumulator"),
                     "exact"); /* a pool has no tensor core */
    ck_assert_double_eq(nz_results_number(results, 5, "accumulator_bits"), 10);
    nz_results_free(results);
}
END_TEST

void add_accumulator_spec_tests(TCase *tests) {
    tcase_add_loop_test(tests, canonical_spec_round_trips, 0, 5);
    tcase_add_test(tests, invalid_specs_report_the_cause);
    tcase_add_test(tests, ranges_and_lists_expand);
    tcase_add_test(tests, experiment_skips_unsupported_operand_formats);
}
