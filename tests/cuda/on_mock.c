/* Runs the tests on the mock device, and adds mock-only tests of failures, streams and
 * transfers. */
#include "cuda/devices.h"

#include "cuda/kernels/row_errors.h"
#include "cuda/mock/mock.h"
#include "formats/fixtures.h"

#include <stdlib.h>

enum { CAPACITY = 1 << 30 };

const bool runs_full_cases = false;

static void start_counting_reads(const nz_tensor *tensor) {
    mock_reads =
        (mock_read_counter){(uintptr_t)tensor->data,
                            (size_t)nz_tensor_count(tensor) * nz_dtype_size(tensor->type), 0, 0};
}

static double count_read_passes(void) {
    return (double)mock_reads.read / (double)mock_reads.length;
}

const counter *const read_counter = &(const counter){start_counting_reads, count_read_passes};

/* Padding to 16 rows, columns and terms gives a tile a minimum size, which exceeds the smallest
 * limits. */
void use_gpu(int64_t memory) {
    setenv("NUMZOO_PLUGIN_PATH", MOCK_KERNELS, 1);
    mock.capacity = CAPACITY;
    select_gpu(memory);
    mock.capacity = memory ? NZ_MAX(memory, 256 << 10) : CAPACITY;
}

static nz_status run_sweep(const char *text, nz_results **results) {
    nz_experiment *experiment;
    assert_ok(nz_experiment_parse(text, nullptr, &experiment, &test_error));
    nz_status status = nz_sweep(experiment, &(nz_run_options){}, results, &test_error);
    nz_experiment_free(experiment);
    return status;
}

/* The second has a joint score of two weights. */
static const char *const sweeps[] = {
    "{tensors: {x: {distribution: normal, shape: [1, 16, 96, 96]}},"
    " workloads: [{name: p, op: max_pool, input: x, kernel_size: 2}],"
    " formats: [mxfp4, int8, 'block_fp:width=6', ternary]}",
    "{tensors: {x: {distribution: normal, shape: [1, 8]}, v: {distribution: normal, shape: [8, 4]},"
    "           w: {distribution: normal, shape: [4, 192, 192]}},"
    " workloads: [{name: p, op: einsum, equation: 'ab,bc,cde->ade', input: x, weight: [v, w]}],"
    " formats: [int4, nvfp4]}"};

START_TEST(sweep_uploads_tensors_once_and_downloads_only_statistics)
{
    const char *text = sweeps[_i];
    const int64_t bytes = sizeof(float[16][96][96]);
    nz_results *on_gpu, *on_cpu;
    mock.uploaded = mock.downloaded = 0;
    assert_ok(run_sweep(text, &on_gpu));
    ck_assert_int_ge(mock.uploaded, bytes);
    ck_assert_int_lt(mock.uploaded, bytes + bytes / 10);
    /* Each point also fetches the energies of its output's rows. */
    const int64_t row_count = _i == 0 ? 4 * 16 * 48 : 2 * 192;
    ck_assert_int_lt(mock.downloaded - row_count * (int64_t)sizeof(nz_segment_energies),
                     bytes / 10);
    ck_assert_int_eq(mock.used, 0);
    use_cpu();
    assert_ok(run_sweep(text, &on_cpu));
    for (int64_t row = 0; row < nz_results_count(on_cpu); row++) {
        ck_assert_str_eq(nz_results_text(on_gpu, row, "device"),
                         "cuda:0 (a mock on the host; not a GPU)");
        ck_assert_double_eq_tol(nz_results_number(on_gpu, row, "sqnr_db"),
                                nz_results_number(on_cpu, row, "sqnr_db"), 1e-8);
        ck_assert(_i == 0 || fabs(nz_results_number(on_gpu, row, "weight_sqnr_db") -
                                  nz_results_number(on_cpu, row, "weight_sqnr_db")) < 1e-8);
    }
    nz_results_free(on_gpu);
    nz_results_free(on_cpu);
}
END_TEST

/* The audits fetch the terms of a few outputs. */
START_TEST(simulated_sums_stay_on_the_device)
{
    static const char *const workloads[] = {"op: einsum, equation: 'nchw,fc->nfhw', weight: w",
                                            "op: conv, weight: k", "op: avg_pool, kernel_size: 2"};
    char text[512];
    snprintf(text, sizeof text,
             "{tensors: {x: {distribution: normal, shape: [1, 2, 96, 96]},"
             " w: {distribution: normal, shape: [1, 2]},"
             " k: {distribution: normal, shape: [1, 2, 1, 1]}},"
             " workloads: [{name: p, input: x, %s}],"
             " formats: [{input: 'int8:block_size=tensor', accumulator: [binary16, "
             "'posit:width=16']}]}",
             workloads[_i]);
    const int64_t bytes = sizeof(float[2][96][96]);
    nz_results *results;
    mock.uploaded = mock.downloaded = 0;
    assert_ok(run_sweep(text, &results));
    ck_assert_int_lt(mock.uploaded, bytes + bytes / 5);
    ck_assert_int_lt(mock.downloaded, bytes / 5);
    ck_assert_int_eq(mock.used, 0);
    ck_assert_str_eq(nz_results_text(results, 1, "route"), "steps");
    nz_results_free(results);
}
END_TEST

/* The downloads are about 30,000 quantiles, and a few numbers per iteration. */
START_TEST(codebook_is_fitted_on_the_device)
{
    FORMAT(format, "lloyd_max:width=2");
    TENSOR x = generate_unit_normal(SHAPE(1 << 20));
    nz_stats on_gpu, on_cpu;
    use_cpu();
    assert_ok(nz_error_stats(format, &x, nullptr, &on_cpu, nullptr, &test_error));
    use_gpu(ALL_MEMORY);
    assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &x, &test_error));
    mock.downloaded = 0;
    assert_ok(nz_error_stats(format, &x, nullptr, &on_gpu, nullptr, &test_error));
    ck_assert_int_lt(mock.downloaded, sizeof(float[1 << 20]) / 4);
    assert_stats_close("lloyd_max", on_gpu, on_cpu);
}
END_TEST

START_TEST(bfloat16_is_rounded_by_one_kernel_with_no_synchronization)
{
    FORMAT(format, ((const char *[]){"e4m3", "mxfp4", "int8", "nf4:rounding=stochastic"})[_i]);
    uint16_t ones[4][128];
    for (int i = 0; i < 4 * 128; i++)
        ones[i / 128][i % 128] = 0x3f80;
    TENSOR x = nz_tensor_view(ones, NZ_BF16, SHAPE(4, 128));
    assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &x, &test_error));
    mock.launches = mock.downloaded = 0;
    assert_ok(nz_round(format, &x, nullptr, &x, &test_error));
    ck_assert_int_eq(mock.launches, 1);
    ck_assert_int_eq(mock.downloaded, 0);
}
END_TEST

/* Formats that need a tensor scale, a fallback, or calibration by separate launches. */
static const char *const multi_launch_specs[] = {"nvfp4",
                                                 "block_fp:width=6",
                                                 "int8:block_size=tensor",
                                                 "uint4:calibration=minmax,block_size=32",
                                                 "int4:calibration=mse,block_size=32",
                                                 "nvfp4:scale_rule=four_over_six"};

START_TEST(rounding_downloads_nothing)
{
    FORMAT(format, multi_launch_specs[_i]);
    TENSOR x = generate_unit_normal(SHAPE(4, 64)), y = {};
    assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &x, &test_error));
    mock.downloaded = 0;
    assert_ok(nz_round(format, &x, nullptr, &y, &test_error));
    ck_assert_int_eq(mock.downloaded, 0);
}
END_TEST

static const char *const common_specs[] = {"e4m3",
                                           "bfloat16",
                                           "mxfp4",
                                           "mxfp4:nonfinite=block",
                                           "mxfp8:rounding=stochastic",
                                           "nvfp4",
                                           "nf4",
                                           "block_fp:width=6",
                                           "int8",
                                           "int8:block_size=tensor",
                                           "int4:block_size=128",
                                           "uint4:calibration=minmax,block_size=128",
                                           "e4m3:scale=binary32,block_size=4x128"};

/* The general kernels load one value at a time. */
START_TEST(common_formats_use_only_vector_loads)
{
    FORMAT(format, common_specs[_i]);
    TENSOR x = generate_unit_normal(SHAPE(6, 192)), y = {};
    NZ_SCOPED(nz_quantized_free) nz_quantized quantized = {};
    assert_ok(nz_tensor_move_like(&NZ_DEVICE_MEMORY, &x, &test_error));
    start_counting_reads(&x);
    assert_ok(nz_round(format, &x, nullptr, &y, &test_error));
    assert_ok(nz_error_stats(format, &x, nullptr, &(nz_stats){}, nullptr, &test_error));
    if (format->traits.width <= 8)
        assert_ok(nz_quantize(format, &x, nullptr, &quantized, &test_error));
    ck_assert_int_gt(mock_reads.load_count, 0);
    ck_assert_int_eq(mock_reads.read, 16 * mock_reads.load_count);
}
END_TEST

START_TEST(user_plugin_accumulates_on_the_device)
{
    compare_accumulator(nullptr, "my_format:width=8,rounding=stochastic,product=(posit:width=8)",
                        0);
    compare_accumulator("int4", "my_format:width=6,order=pairwise,chunk=5,outer=my_format", 1);
}
END_TEST

static nz_status run_small_point(const nz_tensor *x) {
    FORMAT(input, "uint4:calibration=minmax");
    FORMAT(weight, "codebook:values=[-1,0,0.5,1],rounding=up,scale=e8m0,block_size=4");
    nz_job *job;
    nz_point point;
    TENSOR output = {};
    NZ_TRY(nz_job_new(&(nz_workload){.op = NZ_OP_EINSUM, .equation = "mk,nk->mn"},
                      &(nz_operands){.count = 2, .tensors = {x, x}}, &job, &test_error));
    nz_status status = nz_job_run(job, &(nz_roles){.input = input, .weight = weight}, &point,
                                  &output, &test_error);
    nz_job_free(job);
    return status;
}

/* The calls use a non-default stream, and the mock checks that each one does. */
START_TEST(injected_failures_are_reported_without_leaks)
{
    TENSOR x = generate_unit_normal(SHAPE(8, 12));
    use_gpu(_i ? 24 << 10 : ALL_MEMORY);
    nz_set_cuda_stream(mock.stream = (CUstream)&x);
    assert_ok(run_small_point(&x));
    mock.calls_to_failure = 0;
    assert_ok(run_small_point(&x));
    int64_t calls = -mock.calls_to_failure;
    ck_assert_int_gt(calls, 100);
    for (int64_t call = 1; call <= calls; call += _i ? calls / 40 : 1) {
        mock.calls_to_failure = call;
        assert_fails(run_small_point(&x), NZ_FAILED, "cuda:0");
        ck_assert_int_eq(mock.used, 0);
    }
    assert_ok(run_small_point(&x));
    nz_set_cuda_stream(mock.stream = nullptr);
}
END_TEST

/* The mock requires the pedantic compute type exactly when this variable is set. The
 * self-check of a new device has a binary64 GEMM. */
START_TEST(binary64_emulation_is_ruled_out_if_the_environment_requests_it)
{
    setenv("CUBLAS_EMULATE_DOUBLE_PRECISION", "1", 1);
    assert_ok(nz_set_device("cuda:1", 0, &test_error));
    unsetenv("CUBLAS_EMULATE_DOUBLE_PRECISION");
}
END_TEST

START_TEST(gpu_that_fails_the_self_check_is_not_used)
{
    mock.wrong_sums = true;
    assert_fails(nz_set_device("cuda:2", 0, &test_error), NZ_FAILED, "differs from the CPU");
    assert_ok(nz_set_device("auto", 2, &test_error));
    ck_assert_str_eq(nz_device_name(), "cpu");
    ck_assert_msg(strstr(nz_device_warning(), "the self-check failed"), "%s", nz_device_warning());
    ck_assert_pstr_eq(nz_device_notice(), nullptr);
    mock.wrong_sums = false;
    assert_ok(nz_set_device("Auto", 5, &test_error));
    ck_assert_str_eq(nz_device_name(), "cuda:2 (a mock on the host; not a GPU)");
    ck_assert_pstr_eq(nz_device_warning(), nullptr);
    ck_assert_pstr_eq(nz_device_notice(), "running on cuda:2 (a mock on the host; not a GPU)");
}
END_TEST

START_TEST(invalid_choice_keeps_the_device)
{
    static const char *const choices[] = {"cuda:-1", "cuda:", "cuda:0x", "gpu", "", "../cuda"};
    for (int i = 0; i < NZ_COUNT(choices); i++)
        assert_refused(nz_set_device(choices[i], 0, &test_error), "unknown device");
    assert_refused(nz_set_device("CUDA:3", 0, &test_error), "cuda:0 to cuda:2");
    ck_assert_str_eq(nz_device_name(), "cuda:0 (a mock on the host; not a GPU)");
}
END_TEST

/* The mock has no kernels for a family outside every plugin. */
START_TEST(missing_plugin_kernels_are_reported)
{
    FORMAT(format, "posit:width=8");
    nz_family other = *format->family;
    format->family = &other;
    nz_tensor x = ROW(1), y = {};
    assert_fails(nz_round(format, &x, nullptr, &y, &test_error), NZ_FAILED,
                 "fatbin: the file is missing");
}
END_TEST

void add_device_tests(TCase *tests) {
    tcase_add_loop_test(tests, simulated_sums_stay_on_the_device, 0, 3);
    tcase_add_loop_test(tests, sweep_uploads_tensors_once_and_downloads_only_statistics, 0,
                        NZ_COUNT(sweeps));
    tcase_add_loop_test(tests, bfloat16_is_rounded_by_one_kernel_with_no_synchronization, 0, 4);
    tcase_add_loop_test(tests, rounding_downloads_nothing, 0, NZ_COUNT(multi_launch_specs));
    tcase_add_loop_test(tests, common_formats_use_only_vector_loads, 0, NZ_COUNT(common_specs));
    tcase_add_test(tests, codebook_is_fitted_on_the_device);
    tcase_add_test(tests, user_plugin_accumulates_on_the_device);
    tcase_add_loop_test(tests, injected_failures_are_reported_without_leaks, 0, 2);
    tcase_add_test(tests, binary64_emulation_is_ruled_out_if_the_environment_requests_it);
    tcase_add_test(tests, gpu_that_fails_the_self_check_is_not_used);
    tcase_add_test(tests, invalid_choice_keeps_the_device);
    tcase_add_test(tests, missing_plugin_kernels_are_reported);
}
