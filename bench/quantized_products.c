/* Times whole exact points of a linear layer on heavy-tailed bfloat16 data, as multiples of sgemm.
 *
 *   quantized_products [ROWS TERMS COLUMNS [INPUT_SPEC WEIGHT_SPEC]...]
 */
#include "timing.h"

#include <cblas.h>
#include <string.h>

constexpr int RUN_COUNT = 3;

typedef struct {
    const char *input, *weight;
    double avx2_target, avx512_target;
} format_pair;

static const format_pair default_pairs[] = {
    {"int8", "int8", 0.75, 0.3},
    {"mxfp4", "mxfp4", 0.75, 0.3},
    {"nvfp4", "nvfp4", 1, 0.4},
    {"int4:block_size=128", "int4:block_size=128", 1.5, 1},
    {"mxfp8", "mxfp8", 2.5, 1},
    {"none", "int4:block_size=128", 2.5, 1.5},
    {"none", "nvfp4", 2.5, 1.5},
    {"nf4", "nf4", 4, 3},
    {"none", "nf4", NAN, NAN},
    {"none", "int8", NAN, NAN},
    {"int8", "int4:block_size=128", NAN, NAN},
};

typedef struct {
    int rows, terms, columns;
    nz_tensor operands[2], f32_operands[2], f32_output;
    nz_job *job;
    nz_roles roles;
    nz_point point;
} layer;

static nz_error error;

/* Student's t with 4 degrees of freedom, by Bailey's polar method. */
static double draw_heavy_tailed(void) {
    return cos(2 * M_PI * drand48()) * sqrt(4 * (1 / sqrt(1 - drand48()) - 1));
}

/* Every 97th channel is `outlier_gain` times as large, as in a language model's activations. */
static void make_operand(layer *l, int side, int vector_count, double scale, double outlier_gain) {
    const int64_t shape[] = {vector_count, l->terms};
    require(nz_tensor_new(NZ_BF16, 2, shape, &l->operands[side], &error), &error);
    uint16_t *values = l->operands[side].data;
    for (int64_t i = 0; i < shape[0] * shape[1]; i++) {
        const double gain = i % l->terms % 97 == 13 ? outlier_gain : 1;
        const float value = (float)(scale * gain * draw_heavy_tailed());
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        values[i] = (uint16_t)((bits + 0x8000) >> 16);
    }
    require(nz_tensor_dense(&l->operands[side], &l->f32_operands[side], &error), &error);
}

static void run_sgemm(void *argument) {
    const layer *l = argument;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, l->rows, l->columns, l->terms, 1,
                l->f32_operands[0].data, l->terms, l->f32_operands[1].data, l->terms, 0,
                l->f32_output.data, l->columns);
}

static void run_point(void *argument) {
    layer *l = argument;
    require(nz_job_run(l->job, &l->roles, &l->point, nullptr, &error), &error);
}

/* The sgemm is timed beside each point, so that both see the same clock speed. */
static void time_pair(layer *l, format_pair pair, bool has_avx512) {
    nz_format *input, *weight;
    require(nz_format_parse(pair.input, &input, &error), &error);
    require(nz_format_parse(pair.weight, &weight, &error), &error);
    l->roles = (nz_roles){.input = input, .weight = weight};
    const double point = best_seconds(run_point, l, RUN_COUNT);
    const double sgemm = best_seconds(run_sgemm, l, RUN_COUNT);
    printf("%-22s %-22s %-13s %8.1f %8.1f %6.2f %6.2f\n", pair.input, pair.weight, l->point.route,
           1e3 * point, 1e3 * sgemm, point / sgemm,
           has_avx512 ? pair.avx512_target : pair.avx2_target);
    nz_format_free(input);
    nz_format_free(weight);
}

static int parse_size(const char *text) {
    char *end;
    const long size = strtol(text, &end, 10);
    if (*end || size < 1 || size > 1 << 20) {
        fprintf(stderr, "size '%s': expected an integer from 1 to %d\n", text, 1 << 20);
        exit(NZ_BAD_INPUT);
    }
    return (int)size;
}

int main(int argc, char **argv) {
    if (argc > 1 && (argc < 4 || argc % 2)) {
        fprintf(stderr, "usage: %s [ROWS TERMS COLUMNS [INPUT_SPEC WEIGHT_SPEC]...]\n", argv[0]);
        return NZ_BAD_INPUT;
    }
    layer l = {.rows = argc > 1 ? parse_size(argv[1]) : 1100,
               .terms = argc > 1 ? parse_size(argv[2]) : 1920,
               .columns = argc > 1 ? parse_size(argv[3]) : 3900};
    make_operand(&l, 0, l.rows, 1, 20);
    make_operand(&l, 1, l.columns, 0.02, 1);
    require(nz_tensor_new(NZ_F32, 2, (int64_t[]){l.rows, l.columns}, &l.f32_output, &error),
            &error);
    const nz_workload workload = {.op = NZ_OP_EINSUM, .equation = "mk,nk->mn"};
    const nz_operands operands = {
        .count = 2, .tensors = {&l.operands[0], &l.operands[1]}, .streams = {1, 2}};
    require(nz_job_new(&workload, &operands, &l.job, &error), &error);
    nz_job_set_cache_limit(l.job, 0); /* each run pays for a whole point */

    const char *variant;
    require(nz_cpu_variant(&variant, &error), &error);
    const bool has_avx512 = strcmp(variant, "avx512") == 0;
    printf("%dx%dx%d on %d threads, variant %s, OpenBLAS kernel %s\n", l.rows, l.terms, l.columns,
           omp_get_max_threads(), variant, openblas_get_corename());
    printf("%-22s %-22s %-13s %8s %8s %6s %6s\n", "input", "weight", "route", "ms", "sgemm",
           "ratio", "target");
    for (size_t i = 0; argc <= 4 && i < sizeof default_pairs / sizeof *default_pairs; i++)
        time_pair(&l, default_pairs[i], has_avx512);
    for (int i = 4; i < argc; i += 2)
        time_pair(&l, (format_pair){argv[i], argv[i + 1], NAN, NAN}, has_avx512);

    nz_job_free(l.job);
    for (int side = 0; side < 2; side++) {
        nz_tensor_free(&l.f32_operands[side]);
        nz_tensor_free(&l.operands[side]);
    }
    nz_tensor_free(&l.f32_output);
    return 0;
}
