/* Times jobs on one tensor as fractions of the speed of memcpy on the same threads and values.
 *
 *     bench/rounding [--jobs round,quantize] [--group NAME]
 *     bench/rounding [--jobs round,quantize] [--shape 8x64x56] [--input bfloat16] SPEC... */
#include "rounding_cases.h"
#include "timing.h"

#include <getopt.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

typedef struct {
    nz_format *format;
    nz_tensor dense; /* the values, as binary32 or binary64 */
    nz_tensor x;     /* the same, as the jobs get them */
    nz_tensor dy, out;
    nz_quantized codes;
    nz_error error;
} test_case;

static void copy(void *argument) {
    const test_case *s = argument;
    size_t size = (size_t)nz_tensor_count(&s->dense) * nz_dtype_size(s->dense.type);
    if (size < 1 << 17) {
        memcpy(s->out.data, s->dense.data, size);
        return;
    }
#pragma omp parallel
    {
        size_t parts = (size_t)omp_get_num_threads(), part = (size_t)omp_get_thread_num();
        size_t start = size * part / parts, end = size * (part + 1) / parts;
        memcpy((char *)s->out.data + start, (const char *)s->dense.data + start, end - start);
    }
}

static void round_values(void *argument) {
    test_case *s = argument;
    require(nz_round(s->format, &s->x, nullptr, &s->out, &s->error), &s->error);
}

static void measure_error(void *argument) {
    test_case *s = argument;
    nz_stats stats;
    require(nz_error_stats(s->format, &s->x, nullptr, &stats, nullptr, &s->error), &s->error);
}

static void quantize(void *argument) {
    test_case *s = argument;
    nz_quantized_free(&s->codes);
    require(nz_quantize(s->format, &s->x, nullptr, &s->codes, &s->error), &s->error);
}

static void dequantize(void *argument) {
    test_case *s = argument;
    if (!s->codes.spec)
        quantize(s);
    require(nz_dequantize(&s->codes, &s->out, &s->error), &s->error);
}

/* The learnable gradients of the format that has them, and else the masked straight-through one. */
static void differentiate(void *argument) {
    test_case *s = argument;
    nz_tensor dx = nz_tensor_view(s->out.data, s->dy.type, s->dy.rank, s->dy.shape);
    double d_step, d_zero_point;
    if (strcmp(nz_format_label(s->format), AFFINE) == 0 && dx.type == NZ_F32)
        require(nz_affine_gradients(s->format, &s->x, &s->dy, 1, &dx, &d_step, &d_zero_point,
                                    &s->error),
                &s->error);
    else
        require(nz_straight_through(s->format, &s->x, nullptr, &s->dy, true, &dx, &s->error),
                &s->error);
}

static struct {
    const char *name;
    void (*run)(void *);
    bool is_skipped;
} jobs[] = {{"copy", copy, false},
            {"round", round_values, false},
            {"statistics", measure_error, false},
            {"quantize", quantize, false},
            {"dequantize", dequantize, false},
            {"gradients", differentiate, false}};

static nz_tensor new_tensor(nz_dtype type, const nz_tensor *shape) {
    nz_error error;
    nz_tensor tensor;
    require(nz_tensor_new(type, shape->rank, shape->shape, &tensor, &error), &error);
    return tensor;
}

static nz_tensor normal_values(const char *shape_text, const char *name) {
    nz_error error;
    nz_tensor values;
    int64_t shape[NZ_MAX_RANK];
    int rank = 0;
    for (char *end; *shape_text && rank < NZ_MAX_RANK; shape_text = end + (*end != 0))
        shape[rank++] = strtoll(shape_text, &end, 10);
    require(nz_generate(&(nz_distribution){.scale = 1}, rank, shape, 0, name, &values, &error),
            &error);
    return values;
}

static void set_value(int input, float value, nz_tensor *x, int64_t i) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (input == BFLOAT16)
        ((uint16_t *)x->data)[i] = (uint16_t)(bits >> 16);
    else if (input == BINARY64)
        ((double *)x->data)[i] = value * (1 + 0x1p-30);
    else
        ((float *)x->data)[i] = input == SUBNORMAL   ? value * 0x1p-127F
                                : input == HALF_ZERO ? fmaxf(value, 0)
                                                     : value;
}

static test_case make_subject(const group *g) {
    int input = 0;
    while (input < INPUTS && strcmp(g->input, input_names[input]) != 0)
        input++;
    if (input == INPUTS) {
        fprintf(stderr, "there is no input '%s'\n", g->input);
        exit(NZ_BAD_INPUT);
    }
    nz_tensor normal = normal_values(g->shape, "x");
    nz_dtype type = input == BFLOAT16 ? NZ_BF16 : input == BINARY64 ? NZ_F64 : NZ_F32;
    test_case s = {.x = new_tensor(type, &normal)};
    for (int64_t i = 0, count = nz_tensor_count(&normal); i < count; i++)
        set_value(input, ((const float *)normal.data)[i], &s.x, i);
    nz_tensor_free(&normal);
    for (int axis = 0; input == TRANSPOSED && axis < s.x.rank; axis++)
        s.x.strides[axis] = axis ? s.x.strides[axis - 1] * s.x.shape[axis - 1] : 1;
    require(nz_tensor_dense(&s.x, &s.dense, &s.error), &s.error);
    s.dy = s.out = new_tensor(s.dense.type, &s.dense);
    copy(&s);
    return s;
}

/* The jobs take turns with the copy, because the machine's speed drifts. */
static void time_format(test_case *s, const char *spec) {
    enum { TURNS = 4 };
    double count = (double)nz_tensor_count(&s->x), seconds[COUNT(jobs)] = {};
    int runs = (int)fmin(fmax(4e7 / count, 2), 500);
    require(nz_format_parse(spec, &s->format, &s->error), &s->error);
    s->out = new_tensor(nz_round_type(s->format, s->x.type), &s->x);
    for (int turn = 0; turn < TURNS; turn++)
        for (int job = 0; job < COUNT(jobs); job++)
            if (!jobs[job].is_skipped && seconds[job] < 0.05)
                seconds[job] =
                    fmin(turn ? seconds[job] : INFINITY, best_seconds(jobs[job].run, s, runs));
    printf("%-60s %10.0f", spec, count / seconds[0] / 1e6);
    for (int job = 1; job < COUNT(jobs); job++)
        if (!jobs[job].is_skipped)
            printf(" %9.*f%%", seconds[job] > 10 * seconds[0], 100 * seconds[0] / seconds[job]);
    printf("\n");
    fflush(stdout);
    nz_quantized_free(&s->codes);
    nz_tensor_free(&s->out);
    nz_format_free(s->format);
}

static void time_group(const group *g) {
    test_case s = make_subject(g);
    printf("\n%-20s %-39s", g->shape, g->input);
    for (int job = 0; job < COUNT(jobs); job++)
        if (!jobs[job].is_skipped)
            printf(" %10s", jobs[job].name);
    printf("\n");
    for (const char *const *spec = g->specs; *spec; spec++)
        time_format(&s, *spec);
    nz_tensor_free(&s.dense);
    nz_tensor_free(&s.x);
    nz_tensor_free(&s.dy);
}

static void choose_jobs(char *names) {
    for (int job = 1; job < COUNT(jobs); job++)
        jobs[job].is_skipped = true;
    for (const char *name; (name = strsep(&names, ","));)
        for (int job = 1; job < COUNT(jobs); job++)
            jobs[job].is_skipped &= strcmp(name, jobs[job].name) != 0;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"jobs", required_argument, nullptr, 'j'},
                                            {"group", required_argument, nullptr, 'g'},
                                            {"shape", required_argument, nullptr, 's'},
                                            {"input", required_argument, nullptr, 'i'},
                                            {0}};
    group asked = {.shape = SQUARE, .input = input_names[NORMAL]};
    for (int option; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        if (option == '?')
            return NZ_BAD_INPUT;
        if (option == 'j')
            choose_jobs(optarg);
        else
            *(option == 'g' ? &asked.name : option == 's' ? &asked.shape : &asked.input) = optarg;
    }
    const char *variant;
    nz_error error;
    require(nz_cpu_variant(&variant, &error), &error);
    printf("%s, %d threads; copy in million values a second, the rest as fractions of it\n",
           variant, omp_get_max_threads());
    asked.specs = (const char *const *)argv + optind;
    if (optind < argc)
        time_group(&asked);
    for (int i = 0; optind == argc && i < COUNT(groups); i++)
        if (!asked.name || strcmp(asked.name, groups[i].name) == 0)
            time_group(&groups[i]);
    return 0;
}
