/* Times workloads.
 *
 *   workloads points LAYER [SPEC]...   whole sweep points, as multiples of a bare sgemm
 *   workloads accumulators [SPEC ACCUMULATOR]...   the same for simulated accumulators
 *   workloads layers                   milliseconds for each layer, for the PyTorch script
 *   workloads memory LAYER SCALE       peak memory, with the batch SCALE times as large
 */
#include "timing.h"

#include <cblas.h>
#include <string.h>
#include <sys/resource.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define ALL(value)                                                                                 \
    {                                                                                              \
        1, {                                                                                       \
            value                                                                                  \
        }                                                                                          \
    }

enum { RUNS = 7 };

typedef struct {
    const char *name;
    nz_workload workload;
    int64_t shapes[2][5]; /* each ends at a 0 */
    int m, n, k;          /* of an sgemm with as many multiply-adds */
} layer;

static const layer layers[] = {
    {"product", {NZ_OP_EINSUM, .equation = "mk,kn->mn"}, {{512, 768}, {768, 3072}}, 512, 3072, 768},
    {"product_nk",
     {NZ_OP_EINSUM, .equation = "mk,nk->mn"},
     {{512, 768}, {3072, 768}},
     512,
     3072,
     768},
    {"long_product",
     {NZ_OP_EINSUM, .equation = "mk,kn->mn"},
     {{512, 3072}, {3072, 768}},
     512,
     768,
     3072},
    {"conv3x3",
     {NZ_OP_CONV, .conv = {.padding = NZ_PAD_SAME}},
     {{8, 64, 56, 56}, {64, 64, 3, 3}},
     512,
     3136,
     576},
    {"conv3x3_nhwc",
     {NZ_OP_CONV, .conv = {.padding = NZ_PAD_SAME, .dimension_numbers = {"NHWC", "HWIO", "NHWC"}}},
     {{8, 56, 56, 64}, {3, 3, 64, 64}},
     512,
     3136,
     576},
    {"deep_conv3x3",
     {NZ_OP_CONV, .conv = {.padding = NZ_PAD_SAME}},
     {{1, 512, 14, 14}, {512, 512, 3, 3}},
     512,
     196,
     4608},
    {"conv1x1", {.op = NZ_OP_CONV}, .shapes = {{8, 64, 56, 56}, {256, 64, 1, 1}}},
    {"depthwise",
     {NZ_OP_CONV, .conv = {.padding = NZ_PAD_SAME, .feature_group_count = 64}},
     .shapes = {{8, 64, 56, 56}, {64, 1, 3, 3}}},
    {"scores",
     {NZ_OP_EINSUM, .equation = "hqd,hkd->hqk"},
     .shapes = {{12, 512, 64}, {12, 512, 64}}},
    {"context",
     {NZ_OP_EINSUM, .equation = "hqk,hkd->hqd"},
     .shapes = {{12, 512, 512}, {12, 512, 64}}},
    {"vector_matrix", {NZ_OP_EINSUM, .equation = "k,kn->n"}, .shapes = {{768}, {768, 3072}}},
    {"matrix_vector", {NZ_OP_EINSUM, .equation = "nk,k->n"}, .shapes = {{3072, 768}, {768}}},
    {"avg_pool", {NZ_OP_AVG_POOL, .pool = {ALL(3), ALL(2), ALL(1)}}, .shapes = {{8, 64, 112, 112}}},
    {"max_pool", {NZ_OP_MAX_POOL, .pool = {ALL(3), ALL(2), ALL(1)}}, .shapes = {{8, 64, 112, 112}}},
    {"adaptive_pool",
     {NZ_OP_ADAPTIVE_AVG_POOL, .pool = {.output_size = ALL(7)}},
     .shapes = {{8, 64, 112, 112}}},
};

typedef struct {
    const char *input, *weight, *accumulator; /* no weight means the input's format */
    double target;
} row;

static const row rows[] = {
    {"integer:width=8,frac_width=5", .target = 0.75},
    {"int8", .target = 0.75},
    {"int4", .target = 0.75},
    {"affine:step=0.03,zero_point=128,quant_min=0,quant_max=255", .target = 0.75},
    {"binary", .target = 0.75},
    {"ternary:scaling_factor=true", .target = 0.75},
    {"mxfp4", .target = 0.9},
    {"mxfp6_e2m3", .target = 0.9},
    {"mxfp6_e3m2", .target = 0.9},
    {"mxint8", .target = 0.9},
    {"block_fp:width=6", .target = 0.9},
    {"e4m3", .target = 2.5},
    {"e5m2", .target = 2.5},
    {"e4m3:scale=binary32", .target = 2.5},
    {"e5m2:scale=binary32", .target = 2.5},
    {"mxfp8", .target = 2.5},
    {"mxfp8_e5m2", .target = 2.5},
    {"minifloat_denorm:width=8,exponent_width=4", .target = 5},
    {"log:width=4", .target = 5},
    {"log:width=8", .target = 5},
    {"block_minifloat:width=8,exponent_width=4", .target = 5},
    {"block_log:width=8", .target = 5},
    {"posit:width=8", .target = 5},
    {"nvfp4", .target = 5},
    {"bfloat16", .target = 12},
    {"binary16", .target = 12},
    {"nf4", .target = 12},
    {"int4:block_size=32", .target = 12},
    {"none", "int8", .target = 12},
    {"none", "nf4", .target = 12},
    {"e4m3", .accumulator = "blas", 1.25},
    {"int8", .accumulator = "blas", 1.25},
    {"nf4", .accumulator = "blas", 1.25},
};

static const row accumulator_rows[] = {
    {"none", .accumulator = "binary16", 20},
    {"e4m3", .accumulator = "binary16", 20},
    {"bfloat16", .accumulator = "bfloat16", 20},
    {"e4m3", .accumulator = "e4m3", 20},
    {"e4m3", .accumulator = "e3m2", 20}, /* it overflows */
    {"e4m3", .accumulator = "p3109:precision=4", 20},
    {"e4m3", .accumulator = "minifloat_denorm:width=16,exponent_width=5", 20},
    {"e4m3", .accumulator = "binary16:rounding=toward_zero", 20},
    {"e4m3", .accumulator = "binary16:rounding=odd", 20},
    {"e4m3", .accumulator = "binary16:order=pairwise", 20},
    {"none", .accumulator = "binary16:order=pairwise", 20},
    {"e4m3", .accumulator = "binary16:chunk=64", 20},
    {"e4m3", .accumulator = "binary16:product=binary16", 20},
    {"e4m3", .accumulator = "binary16:rounding=stochastic", 20},
    {"e4m3", .accumulator = "binary16:rounding=stochastic,random_bits=8", 20},
    {"e4m3", .accumulator = "binary32", NAN},
    {"e4m3", .accumulator = "posit:width=16", NAN},
    {"e4m3", .accumulator = "log:width=8", NAN},
    {"int8", .accumulator = "integer:width=20", NAN},
    {"int8", .accumulator = "integer:width=16", NAN}, /* and so do these */
    {"int8", .accumulator = "integer:width=16,overflow=wrap", NAN},
    {"e4m3", .accumulator = "tensor_core:gpu=h100", 30},
    {"e4m3", .accumulator = "tensor_core:gpu=h100,path=widened", 30},
    {"bfloat16", .accumulator = "tensor_core:gpu=a100", 30},
    {"binary16", .accumulator = "tensor_core:gpu=v100", 30},
};

typedef struct {
    const layer *layer;
    nz_tensor tensors[2];
    nz_operands operands;
    nz_job *job;
    nz_roles roles;
    nz_point point;
    float *matrices;
} bench;

static nz_error error;

/* Close to unit normal: twelve uniform numbers, each with more bits than binary32 keeps. */
static void fill(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double sum = -6;
        for (int j = 0; j < 12; j++)
            sum += drand48();
        values[i] = (float)sum;
    }
}

static void open_bench(bench *b, const layer *l, int scale) {
    *b = (bench){.layer = l, .point.route = ""};
    for (int i = 0; i < 2 && l->shapes[i][0]; i++) {
        int64_t shape[5];
        int rank = 0;
        for (; l->shapes[i][rank]; rank++)
            shape[rank] = l->shapes[i][rank] * (i == 0 && rank == 0 ? scale : 1);
        require(nz_tensor_new(NZ_F32, rank, shape, &b->tensors[i], &error), &error);
        fill(b->tensors[i].data, nz_tensor_count(&b->tensors[i]));
        b->operands.streams[i] = (uint64_t)i;
        b->operands.tensors[b->operands.count++] = &b->tensors[i];
    }
    require(nz_job_new(&l->workload, &b->operands, &b->job, &error), &error);
}

static void close_bench(bench *b) {
    nz_job_free(b->job);
    nz_tensor_free(&b->tensors[0]);
    nz_tensor_free(&b->tensors[1]);
    free(b->matrices);
}

static void run_sgemm(void *argument) {
    const bench *b = argument;
    int m = b->layer->m, n = b->layer->n, k = b->layer->k;
    float *left = b->matrices, *right = left + (size_t)m * k, *out = right + (size_t)k * n;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, left, k, right, n, 0, out,
                n);
}

static void run_point(void *argument) {
    bench *b = argument;
    require(nz_job_run(b->job, &b->roles, &b->point, nullptr, &error), &error);
}

static void run_reference(void *argument) {
    const bench *b = argument;
    nz_job *job;
    const nz_tensor *reference;
    require(nz_job_new(&b->layer->workload, &b->operands, &job, &error), &error);
    require(nz_job_reference(job, &reference, &error), &error);
    nz_job_free(job);
}

static void run_operation(void *argument) {
    const bench *b = argument;
    nz_tensor output;
    require(nz_compute(&b->layer->workload, &b->operands, nullptr, &output, &error), &error);
    nz_tensor_free(&output);
}

static nz_format *parse(const char *spec) {
    nz_format *format;
    require(nz_format_parse(spec, &format, &error), &error);
    return format;
}

static double time_point(bench *b, row r, int runs) {
    nz_format *input = parse(r.input), *weight = parse(r.weight ? r.weight : r.input);
    b->roles = (nz_roles){input, weight, .accumulator = r.accumulator};
    double seconds = best_seconds(run_point, b, runs);
    nz_format_free(input);
    nz_format_free(weight);
    return seconds;
}

/* The sgemm is timed beside each row, so that both see the same clock speed. */
static void print_row(bench *b, row r, double seconds, const char *route) {
    double sgemm = b->matrices ? best_seconds(run_sgemm, b, RUNS) : (double)NAN;
    const char *detail = r.weight ? r.weight : r.accumulator ? r.accumulator : "";
    int width = 56 - (int)strlen(detail);
    printf("%-*.*s %s %-16.*s %7.2f %7.2f %6.2f %6.2f\n", width, width, r.input, detail,
           (int)strcspn(route, " "), route, 1e3 * seconds, 1e3 * sgemm, seconds / sgemm, r.target);
}

/* Nothing is kept from one run to the next, so each pays for a whole point. */
static void open_table(bench *b, const layer *l) {
    open_bench(b, l, 1);
    nz_job_set_cache_limit(b->job, 0);
    int64_t inputs = ((int64_t)l->m + l->n) * l->k;
    if (inputs && (b->matrices = malloc(sizeof(float) * (size_t)(inputs + (int64_t)l->m * l->n))))
        fill(b->matrices, inputs);
    const char *variant;
    require(nz_cpu_variant(&variant, &error), &error);
    printf("%s on %d threads, variant %s, OpenBLAS kernel %s\n%-57s %-16s %7s %7s %6s %6s\n",
           l->name, omp_get_max_threads(), variant, openblas_get_corename(), "formats", "route",
           "ms", "sgemm", "ratio", "target");
}

static void time_points(const layer *l, char **specs, int count) {
    bench b;
    open_table(&b, l);
    for (int i = 0; i < (count ? count : COUNT(rows)); i++) {
        row r = count ? (row){specs[i], .target = NAN} : rows[i];
        double seconds = time_point(&b, r, RUNS);
        print_row(&b, r, seconds, b.point.route);
    }
    if (!count)
        print_row(&b, (row){"the reference", .target = 12}, best_seconds(run_reference, &b, RUNS),
                  "");
    close_bench(&b);
}

static void time_accumulators(char **pairs, int count) {
    bench b;
    open_table(&b, &layers[0]);
    for (int i = 0; i < (count ? count : COUNT(accumulator_rows)); i++) {
        row r = count ? (row){pairs[2 * i], nullptr, pairs[2 * i + 1], NAN} : accumulator_rows[i];
        double seconds = time_point(&b, r, 1);
        print_row(&b, r, seconds, b.point.route);
    }
    close_bench(&b);
}

/* Each layer's whole int8 point, then its operation alone on 8-bit integers. */
static void time_layers(void) {
    nz_format *integers = parse("integer:width=8,frac_width=5");
    for (int i = 0; i < COUNT(layers); i++) {
        bench b;
        open_bench(&b, &layers[i], 1);
        nz_job_set_cache_limit(b.job, 0);
        double point = time_point(&b, (row){.input = "int8"}, 2 * RUNS);
        for (int j = 0; j < b.operands.count; j++)
            require(nz_round(integers, &b.tensors[j], nullptr, &b.tensors[j], &error), &error);
        printf("%-14s %-16s %8.3f %8.3f\n", layers[i].name, b.point.route, 1e3 * point,
               1e3 * best_seconds(run_operation, &b, 2 * RUNS));
        close_bench(&b);
    }
    nz_format_free(integers);
}

static void measure_memory(const layer *l, int scale) {
    bench b;
    open_bench(&b, l, scale);
    const row some[] = {
        {.input = "int8"}, {.input = "mxfp8"}, {.input = "nf4"}, {"int8", .accumulator = "blas"}};
    for (int i = 0; i < COUNT(some); i++)
        time_point(&b, some[i], 0);
    double values = 0;
    for (int i = 0; i < b.operands.count; i++)
        values += (double)nz_tensor_count(&b.tensors[i]);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%s x%d: peak %.0f MB; operands %.0f MB, one binary64 copy of them %.0f MB, two outputs "
           "%.0f MB\n",
           l->name, scale, (double)usage.ru_maxrss * 1024e-6, values * 4e-6, values * 8e-6,
           (double)b.point.stats.count * 16e-6);
    close_bench(&b);
}

int main(int argc, char **argv) {
    const layer *l = nullptr;
    for (int i = 0; argc > 2 && i < COUNT(layers); i++)
        if (strcmp(argv[2], layers[i].name) == 0)
            l = &layers[i];
    long scale = argc == 4 ? strtol(argv[3], nullptr, 10) : 0;
    if (l && strcmp(argv[1], "points") == 0) {
        time_points(l, argv + 3, argc - 3);
    } else if (argc % 2 == 0 && strcmp(argv[1], "accumulators") == 0) {
        time_accumulators(argv + 2, argc / 2 - 1);
    } else if (argc == 2 && strcmp(argv[1], "layers") == 0) {
        time_layers();
    } else if (l && scale > 0 && scale <= 1000 && strcmp(argv[1], "memory") == 0) {
        measure_memory(l, (int)scale);
    } else {
        fprintf(stderr,
                "usage: workloads points LAYER [SPEC]... | accumulators [SPEC ACCUMULATOR]...\n"
                "                 | layers | memory LAYER SCALE\nlayers:");
        for (int i = 0; i < COUNT(layers); i++)
            fprintf(stderr, " %s", layers[i].name);
        fprintf(stderr, "\n");
        return NZ_BAD_INPUT;
    }
    return 0;
}
