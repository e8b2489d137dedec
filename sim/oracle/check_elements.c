/* Every code, and the inputs at which rounding can go wrong: each value and boundary, and the
 * binary32 and binary64 numbers next to them. */
#include "oracle/checks.h"

#include <float.h>

constexpr int WINDOW = 512;      /* ordinals or codes in one tensor */
constexpr int SHORT_WINDOW = 32; /* the same, in a sample */
constexpr int SAMPLED_WINDOWS = 8;
constexpr int MAX_ROW_LENGTH = 256;

static const double special_inputs[] = {
    0,        DBL_TRUE_MIN, 0x3p-1074, DBL_MIN,  0x1p-150, FLT_TRUE_MIN, 0x3p-149,
    0x1p-127, FLT_MIN,      1e-10,     0.5,      1,        1e10,         0x1p127,
    FLT_MAX,  0x1p128,      1e300,     0x1p1023, DBL_MAX,  INFINITY};

/* Checks a tensor of `inputs`. In a format with blocks, each block starts with `anchor`, which sets
 * its scale and bounds its other values. */
static nz_status check_inputs(nz_verify_case *test_case, nz_dtype type, const double *inputs,
                              int count, double anchor, nz_error *error) {
    const nz_block_rule *rule = &test_case->format->block;
    int64_t run = rule->kind == NZ_BLOCK_RUN    ? rule->sizes[0]
                  : rule->kind == NZ_BLOCK_TILE ? rule->sizes[rule->rank - 1]
                                                : 0;
    int rank = NZ_MAX(nz_get_min_rank(test_case->format), 2), has_anchor = anchor > 0;
    int64_t row = run > 1 && run < MAX_ROW_LENGTH ? run : MAX_ROW_LENGTH, shape[NZ_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = 1;
    shape[rank - 2] = (count - 1) / (row - has_anchor) + 1;
    shape[rank - 1] = row;

    NZ_SCOPED(nz_tensor_free) nz_tensor x = {};
    NZ_TRY(nz_tensor_new(type, rank, shape, &x, error));
    for (int64_t i = 0, next = 0; i < shape[rank - 2] * row; i++) {
        double value = has_anchor && i % row == 0 ? anchor : next < count ? inputs[next++] : 0;
        nz_set_input(&x, i, has_anchor && fabs(value) > anchor ? copysign(anchor, value) : value);
    }
    nz_placement placement = {.axis = -1, .seed = nz_random_bits(&test_case->random)};
    placement.stream = nz_random_bits(&test_case->random);
    return nz_check_tensor(test_case, &x, &placement, false, error);
}

/* Checks at most 2 * WINDOW points and their neighbours, in binary32 and then in binary64. */
static nz_status check_points(nz_verify_case *test_case, const double *points, int point_count,
                              double anchor, nz_error *error) {
    for (int is_f32 = 1; is_f32 >= 0 && point_count > 0; is_f32--) {
        double inputs[3 * 2 * WINDOW];
        int count = 0;
        for (int i = 0; i < point_count; i++) {
            double x = is_f32 ? (float)points[i] : points[i];
            /* Points beyond binary32's range repeat a zero or an infinity. */
            if (count > 0 && !isnan(x) && nz_are_identical(x, inputs[count - 2]))
                continue;
            inputs[count++] = is_f32 ? nextafterf((float)x, -INFINITY) : nextafter(x, -INFINITY);
            inputs[count++] = x;
            inputs[count++] = is_f32 ? nextafterf((float)x, INFINITY) : nextafter(x, INFINITY);
        }
        NZ_TRY(check_inputs(test_case, is_f32 ? NZ_F32 : NZ_F64, inputs, count, anchor, error));
    }
    return NZ_OK;
}

/* Returns a random valid scale, and sets `anchor` to the value that produces it, or 0 if none is
 * needed. */
static double sample_scale(nz_verify_case *test_case, double *anchor) {
    const nz_ref_format *definition = &test_case->oracle.definition;
    bool blocked = test_case->format->block.kind != NZ_NO_BLOCKS;
    double bound = nz_oracle_get_absmax_bound(&test_case->oracle);
    double scale = blocked ? ldexp(1, (int)nz_random_below(&test_case->random, 7) - 3) : 1;
    if (definition->family->calibrate) {
        double amax = bound * scale;
        nz_ref_block block = {.count = 1, .x = &amax, .indices = &(int64_t){0}};
        scale = definition->family->calibrate(definition, &block).scale;
    }
    *anchor = blocked && !definition->has_given_scales ? bound * scale : 0;
    return scale;
}

static nz_status check_ordinals(nz_verify_case *test_case, int64_t start, int64_t count,
                                nz_error *error) {
    const nz_oracle *oracle = &test_case->oracle;
    double anchor, scale = sample_scale(test_case, &anchor);
    double points[2 * WINDOW];
    int point_count = 0;
    for (int64_t ordinal = NZ_MAX(start, oracle->min_ordinal);
         ordinal < start + count && ordinal < oracle->max_ordinal; ordinal++) {
        nz_gap gap = nz_oracle_get_gap(oracle, ordinal);
        points[point_count++] = gap.boundary * scale;
        points[point_count++] = gap.upper * scale;
    }
    return check_points(test_case, points, point_count, anchor, error);
}

static nz_status check_specials(nz_verify_case *test_case, nz_error *error) {
    double anchor, scale = sample_scale(test_case, &anchor), points[WINDOW];
    int count = 0;
    for (int i = 0; i < NZ_COUNT(special_inputs); i++) {
        points[count++] = special_inputs[i];
        points[count++] = -special_inputs[i];
    }
    for (int quarters = 4; quarters <= 8; quarters++) {
        points[count++] = test_case->oracle.min_value * scale * (quarters / 4.0);
        points[count++] = test_case->oracle.max_value * scale * (quarters / 4.0);
    }
    if (anchor > 0)
        NZ_TRY(check_points(test_case, points, count, anchor, error));
    points[count++] = NAN;
    points[count++] = -NAN;
    return check_points(test_case, points, count, 0, error);
}

static nz_status check_decoding(nz_verify_case *test_case, int64_t start, int64_t count,
                                nz_error *error) {
    const nz_ref_format *definition = &test_case->oracle.definition;
    const nz_format *format = test_case->format;
    uint32_t codes[WINDOW] = {};
    double values[WINDOW];
    int used = 0;
    for (int64_t code = NZ_MAX(start, 0);
         code < start + count && code < nz_ref_power_of_two(definition->width); code++)
        codes[used++] = (uint32_t)code;
    nz_format_decode(format, codes, used, values);
    for (int i = 0; i < used; i++) {
        double expected = definition->family->decode(definition, codes[i]);
        if (!nz_are_identical(values[i], expected))
            return nz_failed(error, "%.300s decodes 0x%x to %a, but MPFR gives %a", format->label,
                             codes[i], values[i], expected);
    }
    test_case->result_count += used;
    return NZ_OK;
}

typedef nz_status window_check(nz_verify_case *, int64_t start, int64_t count, nz_error *);

/* Checks from `first` to `last`: everything if `all`; else both ends, the middle and seeded random
 * windows. */
static nz_status check_windows(nz_verify_case *test_case, window_check *check, int64_t first,
                               int64_t last, bool all, nz_error *error) {
    if (all || last - first < WINDOW) {
        for (int64_t start = first; start <= last; start += WINDOW)
            NZ_TRY(check(test_case, start, WINDOW, error));
        return NZ_OK;
    }
    for (int i = 0; i < SAMPLED_WINDOWS; i++) {
        int64_t offset =
            i <= 2 ? (last - first) * i / 2 : nz_random_below(&test_case->random, last - first);
        NZ_TRY(check(test_case, first + offset - SHORT_WINDOW / 2, SHORT_WINDOW, error));
    }
    return NZ_OK;
}

static bool is_binary32(const nz_ref_format *definition, int64_t ordinal) {
    double value = nz_ref_value(definition, ordinal);
    return nz_ref_to_binary32(value) == value;
}

/* The longest significands and the extreme exponents occur at the range limits, around zero, or in
 * a run too long for the evenly spaced samples to miss. */
static bool fits_binary32(const nz_ref_format *definition) {
    int64_t first = definition->first, last = definition->last, step = (last - first) / 1024 + 1;
    bool fits =
        is_binary32(definition, last) && is_binary32(definition, NZ_MIN(last, NZ_MAX(first, 1)));
    for (int64_t ordinal = first; ordinal < last && fits; ordinal += step)
        fits = is_binary32(definition, ordinal) && is_binary32(definition, ordinal + 1);
    return fits;
}

static nz_status check_description(const nz_verify_case *test_case, nz_error *error) {
    const nz_format *format = test_case->format;
    const nz_ref_format *definition = &test_case->oracle.definition;
    const nz_traits *traits = &format->traits;
    if (traits->width != definition->width || traits->lowest != definition->lowest ||
        traits->largest != definition->largest)
        return nz_failed(error, "%.300s reports %d bits from %a to %a: expected %d from %a to %a",
                         format->label, traits->width, traits->lowest, traits->largest,
                         definition->width, definition->lowest, definition->largest);
    nz_dtype type = definition->uses_binary32 || fits_binary32(definition) ? NZ_F32 : NZ_F64;
    nz_dtype from_f32 = nz_round_type(format, NZ_F32), from_f64 = nz_round_type(format, NZ_F64);
    if (from_f32 != type || from_f64 != NZ_F64)
        return nz_failed(
            error, "%.300s rounds binary32 to %s and binary64 to %s: expected %s and binary64",
            format->label, nz_dtype_name(from_f32), nz_dtype_name(from_f64), nz_dtype_name(type));
    return NZ_OK;
}

nz_status nz_check_elements(nz_verify_case *test_case, bool all, nz_error *error) {
    const nz_oracle *oracle = &test_case->oracle;
    NZ_TRY(check_description(test_case, error));
    if (oracle->definition.family->decode)
        NZ_TRY(check_windows(test_case, check_decoding, 0,
                             nz_ref_power_of_two(oracle->definition.width) - 1, all, error));
    /* A list of scales fixes the tensor's shape, so only random tensors check such a format. */
    if (oracle->format->block.kind == NZ_BLOCK_INDEX)
        return NZ_OK;
    NZ_TRY(check_windows(test_case, check_ordinals, oracle->min_ordinal, oracle->max_ordinal, all,
                         error));
    return check_specials(test_case, error);
}
