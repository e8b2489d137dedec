#include "workload/cases.h"

#include <float.h>
#include <stdlib.h>

void free_case(test_case *c) {
    for (int i = 0; i < NZ_COUNT(c->tensors); i++)
        nz_tensor_free(&c->tensors[i]);
    nz_tensor_free(&c->bias);
    *c = (test_case){0};
}

static nz_tensor *next_operand(test_case *c) {
    int i = c->operands.count++;
    c->operands.streams[i] = (uint64_t)i + 1;
    c->operands.tensors[i] = &c->tensors[i];
    return &c->tensors[i];
}

/* The values repeat if there are too few. */
static void fill_tensor(nz_tensor *tensor, int rank, const int64_t *shape, int count,
                        const double *values) {
    assert_ok(nz_tensor_new(NZ_F64, rank, shape, tensor, &test_error));
    for (int64_t i = 0; i < nz_tensor_count(tensor); i++)
        ((double *)tensor->data)[i] = values[i % count];
}

void add_operand(test_case *c, int rank, const int64_t *shape, int count, const double *values) {
    fill_tensor(next_operand(c), rank, shape, count, values);
}

void add_bias(test_case *c, int rank, const int64_t *shape, int count, const double *values) {
    fill_tensor(&c->bias, rank, shape, count, values);
    c->operands.bias = &c->bias;
}

static int sample_range(nz_random *random, int min_value, int max_value) {
    return min_value + (int)nz_random_below(random, max_value - min_value + 1);
}

static bool sample_one_in(nz_random *random, int cases) {
    return nz_random_below(random, cases) == 0;
}

static double sample_value(nz_random *random, value_kind kind, int64_t index) {
    static const double magnitudes[] = {0x1.8p280, 0x1.23456789abcdfp90, 1, 0x1.fp-70, 0x1p-290};
    static const double ties[] = {1, 1, 0x1p-26, 0x1p-27, 0x1p-53, 0x1p-80, 0, 0, 0, 0};
    static const double extremes[] = {DBL_MAX, DBL_MIN, DBL_TRUE_MIN, 0x1.1p-537, 0x1.3p511, 0, 0};
    double sign = sample_one_in(random, 2) ? -1 : 1, uniform = nz_random_uniform(random);
    switch (kind) {
    case SMALL_INTEGERS:
        return sign * sample_range(random, 0, 127);
    case FULL_INT16:
        return index % 64 == 63 ? -32767 : sample_range(random, 32000, 32767);
    case SCALED_VECTORS:
        return ldexp(sign * sample_range(random, 0, 7), (int)(index / 96 % 5) * 9 - 20);
    case BITS_22:
        return sign * sample_range(random, 0, 1 << 22) * (index == 5 ? 0x1p-20 : 0x1p-10);
    case BINARY32:
        return (float)ldexp(sign * uniform, sample_range(random, -6, 2));
    case BINARY64:
        return ldexp(sign * uniform, sample_range(random, -6, 2));
    case CANCELLING:
        return sign * magnitudes[sample_range(random, 0, NZ_COUNT(magnitudes) - 1)];
    case NEAR_TIES:
        return sign * ties[sample_range(random, 0, NZ_COUNT(ties) - 1)];
    case EXTREME:
        return sample_one_in(random, 20)
                   ? sign * extremes[sample_range(random, 0, NZ_COUNT(extremes) - 1)]
                   : ldexp(sign * uniform, sample_range(random, -545, -530));
    default:
        return sample_one_in(random, 60) ? sign * (sample_one_in(random, 4) ? NAN : INFINITY)
                                         : sign * sample_range(random, 0, 3);
    }
}

static void make_random_tensor(nz_tensor *tensor, nz_random *random, value_kind kind, int rank,
                               const int64_t *shape) {
    bool is_f64 =
        kind == BINARY64 || kind == CANCELLING || kind == EXTREME || sample_one_in(random, 4);
    assert_ok(nz_tensor_new(is_f64 ? NZ_F64 : NZ_F32, rank, shape, tensor, &test_error));
    for (int64_t i = 0; i < nz_tensor_count(tensor); i++)
        if (is_f64)
            ((double *)tensor->data)[i] = sample_value(random, kind, i);
        else
            ((float *)tensor->data)[i] = (float)sample_value(random, kind, i);
    if (rank > 0 && shape[0] > 0 && sample_one_in(random, 6)) { /* a view with a negative stride */
        tensor->data = nz_element(tensor, (shape[0] - 1) * tensor->strides[0]);
        tensor->strides[0] = -tensor->strides[0];
    }
}

void add_random_operand(test_case *c, nz_random *random, value_kind kind, int rank,
                        const int64_t *shape) {
    make_random_tensor(next_operand(c), random, kind, rank, shape);
}

static void add_random_bias(test_case *c, nz_random *random, value_kind kind, int rank,
                            const int64_t *shape) {
    make_random_tensor(&c->bias, random, sample_one_in(random, 2) ? kind : BINARY64, rank, shape);
    c->operands.bias = &c->bias;
}

static void shuffle_letters(nz_random *random, char *letters) {
    for (int i = (int)strlen(letters) - 1; i > 0; i--) {
        int j = sample_range(random, 0, i);
        char swapped = letters[i];
        letters[i] = letters[j];
        letters[j] = swapped;
    }
}

void make_random_einsum(test_case *c, nz_random *random, const value_kind kinds[2]) {
    static const char *const patterns[][4] = {
        {"mk", "kn", nullptr, "mn"},     {"mk", "kn", nullptr, "mn"},
        {"bmk", "bkn", nullptr, "bmn"},  {"bmkj", "jkn", nullptr, "bmn"},
        {"mk", "k", nullptr, "m"},       {"mk", "mk", nullptr, "m"},
        {"mb", "nb", nullptr, "mnb"},    {"mjj", "jnb", nullptr, "mn"},
        {"mkb", nullptr, nullptr, "mb"}, {"bbk", "kn", nullptr, "bn"},
        {"mk", "kj", "jn", "mn"},        {"k", "k", nullptr, ""}};
    const char *const *pattern = patterns[sample_range(random, 0, NZ_COUNT(patterns) - 1)];
    int64_t sizes[128] = {}, shape[4];
    sizes['b'] = sample_range(random, 1, 3);
    sizes['j'] = sample_range(random, 1, 3);
    sizes['k'] = sample_one_in(random, 30) ? 0 : sample_range(random, 1, 40);
    sizes['m'] = sample_range(random, 1, 14);
    sizes['n'] = sample_range(random, 1, 20);
    for (int i = 0; i < 4; i++) {
        if (!pattern[i])
            continue;
        char letters[5];
        int rank = snprintf(letters, sizeof letters, "%s", pattern[i]);
        shuffle_letters(random, letters);
        size_t used = strlen(c->text);
        snprintf(c->text + used, sizeof c->text - used, "%s%s",
                 i == 3 ? "->"
                 : i    ? ","
                        : "",
                 letters);
        for (int axis = 0; axis < rank; axis++)
            shape[axis] = sizes[(int)letters[axis]];
        int skipped = sample_range(random, 0, rank);
        if (i < 3)
            add_random_operand(c, random, kinds[i % 2], rank, shape);
        else if (sample_one_in(random, 2))
            add_random_bias(c, random, kinds[0], rank - skipped, shape + skipped);
    }
    c->workload = (nz_workload){.op = NZ_OP_EINSUM, .equation = c->text};
}

static nz_sizes sample_sizes(nz_random *random, int count, int min_value, int max_value) {
    nz_sizes sizes = {.count = count};
    for (int i = 0; i < count; i++)
        sizes.at[i] = sample_range(random, min_value, max_value);
    return sizes;
}

void make_random_conv(test_case *c, nz_random *random, const value_kind kinds[2]) {
    int spatial = sample_range(random, 1, 3), groups = sample_range(random, 1, 3);
    bool by_batch = sample_one_in(random, 3), transposed = sample_one_in(random, 4);
    nz_conv *conv = &c->workload.conv;
    c->workload.op = NZ_OP_CONV;
    conv->window_strides = sample_sizes(random, spatial, 1, sample_one_in(random, 2) ? 1 : 4);
    conv->rhs_dilation = sample_sizes(random, spatial, 1, sample_one_in(random, 2) ? 1 : 3);
    conv->lhs_dilation = sample_sizes(random, spatial, 1, transposed ? 3 : 1);
    conv->padding =
        transposed ? NZ_PAD_EXPLICIT : (nz_padding)sample_range(random, 0, NZ_PAD_EXPLICIT);
    conv->pad_low = sample_sizes(random, spatial, -1, 3);
    conv->pad_high = sample_sizes(random, spatial, -1, 3);
    conv->feature_group_count = by_batch ? 1 : groups;
    conv->batch_group_count = by_batch ? groups : 1;
    int64_t sizes[2][128] = {}, shape[5];
    sizes[0]['N'] = sample_range(random, 1, 2) * conv->batch_group_count;
    sizes[1]['I'] = sample_range(random, 1, 4);
    sizes[0]['C'] = sizes[1]['I'] * conv->feature_group_count;
    sizes[1]['O'] = (int64_t)sample_range(random, 1, 5) * groups;
    for (int i = 0; i < spatial; i++) {
        sizes[0]['x' + i] = sample_range(random, 2, spatial == 1 ? 40 : spatial == 2 ? 7 : 3);
        sizes[1]['x' + i] = sample_range(random, 1, spatial == 3 ? 2 : 3);
    }
    bool shuffled = sample_one_in(random, 2);
    for (int i = 0; i < 3; i++) {
        char *letters = c->text + (ptrdiff_t)8 * i;
        snprintf(letters, 8, "%s%.*s", i == 1 ? "OI" : "NC", spatial, "xyz");
        if (shuffled)
            shuffle_letters(random, letters);
        conv->dimension_numbers[i] = letters;
        for (int axis = 0; i < 2 && axis < 2 + spatial; axis++)
            shape[axis] = sizes[i][(int)letters[axis]];
        if (i < 2)
            add_random_operand(c, random, kinds[i], 2 + spatial, shape);
    }
    if (sample_one_in(random, 2))
        add_random_bias(c, random, kinds[0], 1, &sizes[1]['O']);
}

void make_random_pool(test_case *c, nz_random *random, const value_kind kinds[2]) {
    int spatial = sample_range(random, 1, 3);
    int64_t shape[5] = {sample_range(random, 1, 2), sample_range(random, 1, 2)};
    nz_op op = c->workload.op =
        (nz_op)sample_range(random, NZ_OP_AVG_POOL, NZ_OP_ADAPTIVE_AVG_POOL);
    nz_pool *pool = &c->workload.pool;
    if (op == NZ_OP_ADAPTIVE_AVG_POOL) {
        pool->output_size = sample_sizes(random, spatial, 1, spatial == 1 ? 20 : 6);
        pool->padded_windows = sample_one_in(random, 3);
    } else {
        pool->kernel_size = pool->padding = sample_sizes(random, spatial, 1, 4);
        pool->stride = sample_sizes(random, sample_one_in(random, 4) ? 0 : spatial, 1, 3);
        pool->ceil_mode = sample_one_in(random, 2);
        pool->dilation = sample_sizes(random, op == NZ_OP_MAX_POOL ? spatial : 0, 1, 2);
        pool->exclude_pad = op == NZ_OP_AVG_POOL && sample_one_in(random, 2);
        pool->divisor_override =
            op == NZ_OP_AVG_POOL && sample_one_in(random, 4) ? sample_range(random, -3, 7) : 0;
    }
    for (int i = 0; i < spatial; i++) {
        int kernel = (int)pool->kernel_size.at[i];
        pool->padding.at[i] = sample_range(random, 0, kernel / 2);
        shape[2 + i] = sample_range(random, 1,
                                    spatial == 1   ? 60
                                    : spatial == 2 ? 12
                                                   : 3) +
                       NZ_MAX(kernel - 1, 0) * NZ_MAX(pool->dilation.at[i], 1);
    }
    add_random_operand(c, random, kinds[0], 2 + spatial, shape);
}

void make_random_elementwise(test_case *c, nz_random *random, const value_kind kinds[2]) {
    c->workload.op = nz_random_below(random, 2) ? NZ_OP_RELU : NZ_OP_TENSOR;
    add_random_operand(c, random, kinds[0], SHAPE(3, 1 + nz_random_below(random, 70)));
}

nz_job *create_job(const test_case *c) {
    nz_job *job;
    assert_ok(nz_job_new(&c->workload, &c->operands, &job, &test_error));
    return job;
}

nz_status run_specs(nz_job *job, role_specs specs, nz_point *point, nz_tensor *output) {
    const char *texts[] = {specs.input, specs.weight, specs.bias, specs.output};
    nz_format *formats[4] = {};
    for (int i = 0; i < 4; i++)
        if (texts[i])
            assert_ok(nz_format_parse(texts[i], &formats[i], &test_error));
    nz_roles roles = {formats[0], formats[1], formats[2], formats[3], specs.accumulator};
    nz_status status = nz_job_run(job, &roles, point, output, &test_error);
    for (int i = 0; i < 4; i++)
        nz_format_free(formats[i]);
    return status;
}

nz_tensor run_case(const test_case *c, role_specs specs, char route[256]) {
    nz_job *job;
    nz_point point;
    nz_tensor output;
    assert_ok(nz_job_new(&c->workload, &c->operands, &job, &test_error));
    if (run_specs(job, specs, &point, &output) != NZ_OK)
        ck_abort_msg("%s (case '%s', input %s as %s, accumulator %s)", test_error.message, c->text,
                     nz_shape_to_text(&c->tensors[0]).chars, specs.input ? specs.input : "none",
                     specs.accumulator ? specs.accumulator : "exact");
    if (route)
        snprintf(route, 256, "%s", point.route);
    nz_job_free(job);
    return output;
}

void assert_output(const test_case *c, role_specs specs, int count, const double *expected) {
    NZ_SCOPED(nz_tensor_free) nz_tensor output = run_case(c, specs, nullptr);
    ck_assert_int_eq(nz_tensor_count(&output), count);
    for (int i = 0; i < count; i++)
        ck_assert_msg(same_value(nz_dense_at(&output, i), expected[i]), "output %d is %a, not %a",
                      i, nz_dense_at(&output, i), expected[i]);
}

void assert_same_bits(const nz_tensor *a, const nz_tensor *b) {
    ck_assert_msg(nz_same_shape(a, b), "the shape is %s, expected %s", nz_shape_to_text(a).chars,
                  nz_shape_to_text(b).chars);
    ck_assert_int_eq(a->type, NZ_F64);
    ck_assert_int_eq(b->type, NZ_F64);
    for (int64_t i = 0; i < nz_tensor_count(a); i++)
        if (memcmp(nz_element(a, i), nz_element(b, i), sizeof(double)) != 0)
            ck_abort_msg("output %lld of %s is %a, not %a", (long long)i, nz_shape_to_text(a).chars,
                         nz_dense_at(a, i), nz_dense_at(b, i));
}
