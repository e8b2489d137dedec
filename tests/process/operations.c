#include "process/operations.h"

#include "base/memory.h"

#include <stdlib.h>
#include <xxhash.h>

static const char *const rounding_specs[] = {"e4m3",
                                             "int8",
                                             "nf4",
                                             "nvfp4",
                                             "bf16",
                                             "int4:block_size=tensor,calibration=mse",
                                             "integer:width=6,frac_width=auto",
                                             "codebook:values=[-0.7,0.1,1e-41,0.3]",
                                             "codebook:values=auto,width=3"};

typedef struct {
    nz_workload workload;
    int64_t shapes[2][4];
    const char *spec, *accumulator;
} workload_case;

#define PRODUCT(m, k, n)                                                                           \
    {NZ_OP_EINSUM, .equation = "mk,kn->mn"}, {                                                     \
        {m, k}, {                                                                                  \
            k, n                                                                                   \
        }                                                                                          \
    }
static const workload_case workload_cases[] = {
    {PRODUCT(130, 1100, 70), "int8", nullptr},
    {PRODUCT(130, 300, 70), "nf4", nullptr},
    {PRODUCT(130, 300, 70), "e4m3", "blas"},
    {PRODUCT(1, 3000, 40), "bf16", nullptr},
    {PRODUCT(8, 1100, 32), "e4m3", "bf16"},
    {PRODUCT(8, 1100, 32), "e4m3", "binary16:order=pairwise,chunk=64"},
    {PRODUCT(8, 1100, 32), "e4m3", "tensor_core:gpu=h100"},
    {{.op = NZ_OP_CONV}, {{2, 32, 20, 20}, {32, 32, 3, 3}}, "int4", nullptr},
    {{NZ_OP_AVG_POOL, .pool = {.kernel_size = {1, {3}}}}, {{2, 8, 64, 64}}, "mxfp4", nullptr}};

static void add_to_hash(uint64_t *hash, const void *data, size_t size) {
    *hash = XXH3_64bits_withSeed(data, size, *hash);
}

static void add_tensor_to_hash(uint64_t *hash, const nz_tensor *tensor) {
    if (tensor->data)
        add_to_hash(hash, tensor->data,
                    (size_t)nz_tensor_count(tensor) * nz_dtype_size(tensor->type));
}

static nz_status generate_tensor(const int64_t shape[4], const char *name, nz_tensor *tensor) {
    static const nz_distribution distribution = {NZ_STUDENT_T, .scale = 0.3, .df = 5};
    return nz_generate(&distribution, shape[2] ? 4 : 2, shape, 1, name, tensor, &test_error);
}

static void free_format(nz_format **format) {
    nz_format_free(*format);
}

static nz_status run_rounding(const char *spec, uint64_t *hash) {
    constexpr int64_t ROW_COUNT = 144;
    constexpr int64_t ROW_LENGTH = 256;
    NZ_SCOPED(free_format) nz_format *format = nullptr;
    NZ_SCOPED(nz_tensor_free) nz_tensor x = {}, rounded = {}, restored = {};
    NZ_SCOPED(nz_quantized_free) nz_quantized quantized = {};
    nz_stats stats[2];
    NZ_TRY(nz_format_parse(spec, &format, &test_error));
    NZ_TRY(generate_tensor((int64_t[4]){ROW_COUNT, ROW_LENGTH}, "x", &x));
    /* In every thread's range, one row is zero and the next is subnormal. */
    uint32_t *bits = x.data;
    for (int64_t i = 0; i < ROW_COUNT * ROW_LENGTH; i++)
        if (i / ROW_LENGTH % 8 < 2)
            bits[i] &= i / ROW_LENGTH % 8 ? 0x807fffff : 0;
    NZ_TRY(nz_round(format, &x, nullptr, &rounded, &test_error));
    NZ_TRY(nz_error_stats(format, &x, nullptr, &stats[0], nullptr, &test_error));
    NZ_TRY(nz_score(&x, &rounded, &stats[1], &test_error));
    NZ_TRY(nz_quantize(format, &x, nullptr, &quantized, &test_error));
    NZ_TRY(nz_dequantize(&quantized, &restored, &test_error));
    add_to_hash(hash, quantized.spec, strlen(quantized.spec));
    add_to_hash(hash, stats, sizeof stats);
    add_tensor_to_hash(hash, &rounded);
    add_tensor_to_hash(hash, &quantized.scales);
    add_tensor_to_hash(hash, &restored);
    return NZ_OK;
}

static thread_local struct {
    nz_job *job;
    nz_tensor operands[2];
} cached;

void free_cached_job(void) {
    nz_job_free(cached.job);
    cached.job = nullptr;
    nz_tensor_free(&cached.operands[0]);
    nz_tensor_free(&cached.operands[1]);
}

static nz_status run_workload(const workload_case *c, uint64_t *hash) {
    nz_operands operands = {c->shapes[1][0] ? 2 : 1,
                            .tensors = {&cached.operands[0], &cached.operands[1]}};
    for (int i = 0; i < operands.count; i++)
        if (!cached.operands[i].data)
            NZ_TRY(generate_tensor(c->shapes[i], i ? "w" : "x", &cached.operands[i]));
    if (!cached.job)
        NZ_TRY(nz_job_new(&c->workload, &operands, &cached.job, &test_error));
    NZ_SCOPED(free_format) nz_format *format = nullptr;
    NZ_SCOPED(nz_tensor_free) nz_tensor output = {};
    nz_point point;
    NZ_TRY(nz_format_parse(c->spec, &format, &test_error));
    nz_roles roles = {format, format, .accumulator = c->accumulator};
    NZ_TRY(nz_job_run(cached.job, &roles, &point, &output, &test_error));
    add_tensor_to_hash(hash, &output);
    add_to_hash(hash, &point.stats, sizeof point.stats);
    add_to_hash(hash, &point.sums, sizeof point.sums);
    return NZ_OK;
}

static nz_status print_formats(FILE *out) {
    static const double values[] = {0.3, -1.25, 1e-310};
    NZ_SCOPED(free_format) nz_format *format = nullptr;
    double scale_and_mse[2] = {};
    NZ_TRY(nz_format_parse("codebook:values=[-0.7,0.1,0.3,1.9]", &format, &test_error));
    NZ_TRY(nz_print_format(out, format, &test_error));
    NZ_TRY(nz_print_explanation(out, format, values, NZ_COUNT(values), &test_error));
    NZ_TRY(nz_gaussian_mse(format, &scale_and_mse[0], &scale_and_mse[1], &test_error));
    fwrite(scale_and_mse, sizeof scale_and_mse, 1, out);
    return nz_print_zoo(out, &test_error);
}

static nz_status print_verification(FILE *out) {
    return nz_verify("integer:width=3..4,frac_width=1", nullptr, out, &test_error);
}

static nz_status print_reports(FILE *out) {
    static const char text[] = "tensors: {x: {distribution: normal, shape: [8, 64], std: 0.7}}\n"
                               "workloads: [{name: t, op: tensor, input: x}]\n"
                               "formats: [mxfp8, nf4]\nseeds: [0, 1, 2]\n";
    nz_experiment *experiment;
    nz_results *results = nullptr;
    NZ_TRY(nz_experiment_parse(text, nullptr, &experiment, &test_error));
    nz_status status = nz_sweep(experiment, &(nz_run_options){}, &results, &test_error);
    for (nz_style style = NZ_AS_TABLE; status == NZ_OK && style <= NZ_AS_LATEX; style++)
        if (style != NZ_AS_JSON && style != NZ_AS_CSV) /* these have the elapsed time */
            status =
                nz_print_report(out, results, &(nz_report_options){.style = style}, &test_error);
    nz_results_free(results);
    nz_experiment_free(experiment);
    return status;
}

static nz_status (*const printers[])(FILE *) = {print_formats, print_verification, print_reports};

static nz_status run_printer(nz_status (*print)(FILE *), uint64_t *hash) {
    NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    nz_status status = print(out);
    fclose(out);
    add_to_hash(hash, text, size);
    return status;
}

const int first_workload_operation = NZ_COUNT(rounding_specs);
const int workload_operation_count = NZ_COUNT(workload_cases);
const int operation_count =
    NZ_COUNT(rounding_specs) + NZ_COUNT(workload_cases) + NZ_COUNT(printers);

nz_status run_operation(int index, uint64_t *hash) {
    *hash = 0;
    if (index < first_workload_operation)
        return run_rounding(rounding_specs[index], hash);
    index -= first_workload_operation;
    if (index < workload_operation_count)
        return run_workload(&workload_cases[index], hash);
    return run_printer(printers[index - workload_operation_count], hash);
}

uint64_t hash_operation(int index) {
    uint64_t hash;
    free_cached_job();
    assert_ok(run_operation(index, &hash));
    free_cached_job();
    return hash;
}

void add_tests(TCase *tests) {
    add_caller_state_tests(tests);
    add_interrupt_tests(tests);
    add_thread_tests(tests);
}
