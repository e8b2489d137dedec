/* The built-in formats agree with MPFR, and faulty formats are detected. */
#include "support/support.h"

#include "base/isa.h"
#include "oracle/checks.h"
#include "oracle/verify_sample.h"

#include <stdlib.h>

constexpr int ONE_IN = 12;

static nz_status verify(const char *spec, nz_verify_options options) {
    return verify_sample(spec, options, ONE_IN);
}

START_TEST(the_zoo_agrees_with_mpfr)
{
    nz_set_active_isa((nz_isa)_i);
    assert_ok(verify(nullptr, (nz_verify_options){.max_width = 9, .seed = (uint64_t)_i}));
}
END_TEST

START_TEST(every_code_of_a_wide_format_agrees)
{
    assert_ok(verify("binary16", (nz_verify_options){}));
}
END_TEST

START_TEST(an_auto_bias_is_checked_under_its_shared_exponents)
{
    for (uint64_t seed = 0; seed < 3; seed++)
        assert_ok(verify("block_fp:width=2/8,exponent_width=2/4,exponent_bias=auto",
                         (nz_verify_options){.seed = seed}));
}
END_TEST

START_TEST(a_long_list_can_be_verified)
{
    assert_ok(verify("codebook:values=[-0.9375,-0.6875,-0.4375,-0.3125,-0.1875,0.0625,0.1875,"
                     "0.4375,0.5625,0.9375],scale=e8m0/e4m3",
                     (nz_verify_options){}));
}
END_TEST

START_TEST(unverifiable_formats_are_rejected)
{
    const nz_verify_options exhaustive = {.exhaustive = true};
    assert_refused(verify("mxfp4", exhaustive), "blocks or scales");
    assert_refused(verify("integer:width=4", exhaustive), "auto");
    assert_refused(verify("binary32", exhaustive), "too wide");
    assert_refused(verify("none", (nz_verify_options){}), "nothing to verify");
    assert_refused(verify("e2m1", (nz_verify_options){.max_width = 21}), "1 to 20");
}
END_TEST

/* For each fault in faulty_block_fp.c: the expected message from verify, and from the audit if it
 * can detect the fault. The audit checks only sampled values under their stored scales. */
static const struct {
    const char *name, *verify_message, *audit_message;
} faults[] = {
    {"none", nullptr, nullptr},
    {"truncation", "round took x", "took x"},
    {"ties", "round took x", nullptr},
    {"double rounding", "on binary64", nullptr},
    {"bias", "rounding=stochastic", "took x"},
    {"sign of zero", "MPFR gives -0x0p+0", "MPFR gives -0x0p+0"},
    {"nan", "gave a code for NaN", nullptr},
    {"encoding", "quantize, then dequantize, took x", nullptr},
    {"decoding", "decodes 0x5", nullptr},
    {"small scale", "has the scale", "MPFR gives at least"},
    {"large scale", "has the scale", nullptr},
    {"power of two", "has the scale", nullptr},
    {"bits", "bits per value", nullptr},
    {"underflow", "underflow_error is", nullptr},
};

static void use_fault(const char *name) {
    setenv("NUMZOO_PLUGIN_PATH", FAULTY_PLUGINS, 1);
    setenv("FAULT", name, 1);
}

START_TEST(verify_detects_a_faulty_plugin)
{
    use_fault(faults[_i].name);
    nz_status status = verify("block_fp:width=4/5", (nz_verify_options){});
    if (faults[_i].verify_message)
        assert_fails(status, NZ_FAILED, faults[_i].verify_message);
    else
        assert_ok(status);
}
END_TEST

static nz_status run_sweep(void) {
    nz_experiment *experiment;
    nz_results *results = nullptr;
    assert_ok(nz_experiment_parse(
        "{tensors: {x: {distribution: normal, shape: [16, 32]}},"
        " workloads: [{op: einsum, equation: 'mk,nk->mn', input: x, weight: x}],"
        " formats: ['block_fp:width=4,rounding=nearest_even/stochastic']}",
        nullptr, &experiment, &test_error));
    nz_status status = nz_sweep(experiment, &(nz_run_options){}, &results, &test_error);
    nz_results_free(results);
    nz_experiment_free(experiment);
    return status;
}

START_TEST(sweep_fails_on_a_faulty_plugin)
{
    use_fault("none");
    assert_ok(run_sweep());
    for (int i = 0; i < NZ_COUNT(faults); i++) {
        use_fault(faults[i].name);
        if (faults[i].audit_message)
            assert_fails(run_sweep(), NZ_FAILED, faults[i].audit_message);
    }
}
END_TEST

START_TEST(each_perturbed_statistic_is_detected)
{
    constexpr int COUNT = 6;
    double x[COUNT] = {0.1, -0.7, 2.4, 9, 1, INFINITY};
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    NZ_SCOPED(nz_oracle_close) nz_oracle oracle = {};
    assert_ok(nz_format_parse("e2m1", &format, &test_error));
    assert_ok(nz_oracle_open(format, &oracle, &test_error));
    nz_oracle_result results[COUNT];
    for (int i = 0; i < COUNT; i++)
        results[i] = nz_oracle_round(&oracle, x[i], &NZ_UNSCALED_CONTEXT, (nz_oracle_mode){});
    nz_tensor tensor = nz_tensor_view(x, NZ_F64, 1, &(int64_t){COUNT});
    nz_ref_block all_values = {.count = COUNT, .x = x};
    nz_stats s;
    double *fields[] = {
        &s.mse,           &s.sqnr_db, &s.max_abs_error, &s.mean_error,     &s.cosine,
        &s.clipped,       &s.flushed, &s.nonfinite,     &s.clipping_error, &s.underflow_error,
        &s.rounding_error};
    for (int i = 0; i < NZ_COUNT(fields); i++) {
        assert_ok(nz_error_stats(format, &tensor, nullptr, &s, nullptr, &test_error));
        assert_ok(nz_check_stats(&oracle, &all_values, results, &s, &test_error));
        *fields[i] *= 1 + 3e-9;
        assert_fails(nz_check_stats(&oracle, &all_values, results, &s, &test_error), NZ_FAILED,
                     ": expected ");
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_zoo_agrees_with_mpfr, 0, (int)nz_get_best_isa() + 1);
    tcase_add_test(tests, every_code_of_a_wide_format_agrees);
    tcase_add_test(tests, an_auto_bias_is_checked_under_its_shared_exponents);
    tcase_add_test(tests, a_long_list_can_be_verified);
    tcase_add_test(tests, unverifiable_formats_are_rejected);
    tcase_add_loop_test(tests, verify_detects_a_faulty_plugin, 0, NZ_COUNT(faults));
    tcase_add_test(tests, sweep_fails_on_a_faulty_plugin);
    tcase_add_test(tests, each_perturbed_statistic_is_detected);
}
