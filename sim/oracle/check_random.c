/* Seeded tensors of any shape and placement, at ordinary and extreme scales. */
#include "oracle/checks.h"

#include <float.h>

constexpr int SMALL = 200;
constexpr int MEDIUM = 6000;
constexpr int LARGE = 180000;
constexpr int MEDIUM_ONE_IN = 12;
constexpr int MAX_AXES = 4;
typedef enum { BELL_SHAPED, WIDE_RANGE, COARSE, POSITIVE, NEGATIVE, ZEROS } distribution;

static int64_t sample_range(nz_random *random, int64_t min_value, int64_t max_value) {
    return min_value + nz_random_below(random, max_value - min_value + 1);
}

static bool sample_one_in(nz_random *random, int64_t odds) {
    return nz_random_below(random, odds) == 0;
}

static int sample_layout(nz_random *random, const nz_format *format, int64_t max_count,
                         int64_t *shape, nz_placement *placement) {
    int rank = (int)sample_range(random, 1, MAX_AXES);
    const int min_rank = nz_get_min_rank(format);
    rank = NZ_MAX(NZ_MAX(rank, min_rank), 1);
    int longest = (int)nz_random_below(random, rank);
    /* A codec's definition takes as long for a short block as for a complete one, so only small
     * tensors have mostly short blocks. */
    const bool has_long_axis =
        nz_is_codec(format->family) && (max_count > SMALL || !sample_one_in(random, 4));
    if (has_long_axis && format->block.has_axis)
        longest = (int)((unsigned)(format->block.axis + rank) % (unsigned)rank);
    bool large = max_count == LARGE;
    for (int axis = 0; axis < rank; axis++) {
        int64_t max_value =
            large && !has_long_axis ? nz_ref_power_of_two((int)sample_range(random, 1, 10)) : 6;
        shape[axis] =
            axis == longest ? 1 : sample_range(random, 1, NZ_MIN(max_count / 8 + 1, max_value));
        max_count /= shape[axis];
    }
    shape[longest] =
        large ? max_count : sample_range(random, 1, sample_one_in(random, 4) ? 4 : max_count);
    /* Complete blocks may take a different code path than partial ones. */
    if (shape[longest] > 64 && sample_one_in(random, 2))
        shape[longest] -= shape[longest] % 64;

    int axis =
        has_long_axis || sample_one_in(random, 2) ? longest : (int)nz_random_below(random, rank);
    *placement =
        (nz_placement){.axis = sample_one_in(random, 2) ? axis : axis - rank, .tile_axis = axis};
    placement->seed = nz_random_bits(random);
    placement->stream = nz_random_bits(random);
    if (sample_one_in(random, 3)) {
        int other = (int)nz_random_below(random, rank);
        placement->reduced = 1U << axis | 1U << other;
        placement->reduced |= (uint32_t)nz_random_below(random, nz_ref_power_of_two(rank));
        placement->tile_axis = other;
    }
    if (format->block.kind == NZ_BLOCK_INDEX) {
        const nz_sharing *lists = &format->traits.sharing;
        int listed = format->block.has_axis ? format->block.axis : axis;
        listed += listed < 0 ? rank : 0;
        shape[listed] = NZ_MAX(lists->scales->count, lists->zero_points->count);
    } else if (sample_one_in(random, 4)) {
        placement->groups = sample_range(random, 2, 3);
        shape[axis] = (shape[axis] / placement->groups + 1) * placement->groups;
    }
    return rank;
}

/* Usually an exponent within the format's range; otherwise any exponent of `type`. */
static int sample_exponent(nz_random *random, const nz_format *format, nz_dtype type) {
    if (sample_one_in(random, 3))
        return (int)(type == NZ_F32 || sample_one_in(random, 2)
                         ? sample_range(random, -152, 128)
                         : sample_range(random, -1076, 1024));
    if (format->block.kind != NZ_NO_BLOCKS || format->automatic >= 0)
        return (int)sample_range(random, -8, 8);
    double max_abs = fmax(format->traits.largest, -format->traits.lowest);
    return nz_ref_floor_log2(max_abs) + (int)sample_range(random, -6, 1);
}

static double sample_value(nz_random *random, distribution kind) {
    double bell = -2;
    for (int i = 0; i < 4; i++)
        bell += nz_random_uniform(random);
    switch (kind) {
    case WIDE_RANGE:
        return ldexp(bell, (int)sample_range(random, -40, 0));
    case COARSE: /* few bits, so that ties are common */
        return (double)sample_range(random, -12, 12) / 8;
    case POSITIVE:
        return fabs(bell);
    case NEGATIVE:
        return -fabs(bell);
    case ZEROS:
        return copysign(0, bell);
    default:
        return bell;
    }
}

static void fill_tensor(nz_random *random, const nz_format *format, nz_tensor *x) {
    static const distribution kinds[] = {BELL_SHAPED, BELL_SHAPED, BELL_SHAPED, BELL_SHAPED,
                                         WIDE_RANGE,  WIDE_RANGE,  COARSE,      COARSE,
                                         POSITIVE,    NEGATIVE,    ZEROS};
    static const double special_values[] = {NAN, INFINITY, -INFINITY, 0, -0.0};
    distribution kind = kinds[nz_random_below(random, NZ_COUNT(kinds))];
    int exponent = sample_exponent(random, format, x->type);
    bool has_special_values = sample_one_in(random, 4), has_zero_run = sample_one_in(random, 4);
    bool has_outliers = sample_one_in(random, 8);
    int64_t count = nz_tensor_count(x), zeros_from = nz_random_below(random, count);
    double max_value = x->type == NZ_F32 ? FLT_MAX : DBL_MAX;
    for (int64_t i = 0; i < count; i++) {
        double value =
            fmax(fmin(ldexp(sample_value(random, kind), exponent), max_value), -max_value);
        if (has_zero_run && i >= zeros_from && i < zeros_from + count / 2)
            value = 0;
        if (has_outliers && sample_one_in(random, 50))
            value = fmax(fmin(ldexp(value, 70), max_value), -max_value);
        if (has_special_values && sample_one_in(random, 8))
            value = special_values[nz_random_below(random, NZ_COUNT(special_values))];
        nz_set_input(x, i, value);
    }
}

static nz_status check_random_tensor(nz_verify_case *test_case, nz_dtype type, int64_t max_count,
                                     nz_error *error) {
    int64_t shape[NZ_MAX_RANK];
    nz_placement placement;
    int rank = sample_layout(&test_case->random, test_case->format, max_count, shape, &placement);
    NZ_SCOPED(nz_tensor_free) nz_tensor x = {};
    NZ_TRY(nz_tensor_new(type, rank, shape, &x, error));
    fill_tensor(&test_case->random, test_case->format, &x);
    if (nz_is_codec(test_case->format->family))
        return nz_check_codec_tensor(test_case, &x, &placement, error);
    return nz_check_tensor(test_case, &x, &placement, true, error);
}

nz_status nz_check_random_tensors(nz_verify_case *test_case, int tensor_count, nz_error *error) {
    const nz_format *format = test_case->format;
    bool is_calibrated = format->block.kind != NZ_NO_BLOCKS || format->automatic >= 0;
    for (int i = 0; i < tensor_count; i++) {
        bool medium = is_calibrated && sample_one_in(&test_case->random, MEDIUM_ONE_IN);
        NZ_TRY(check_random_tensor(test_case, i % 2 ? NZ_F64 : NZ_F32, medium ? MEDIUM : SMALL,
                                   error));
    }
    return NZ_OK;
}

nz_status nz_check_large_tensor(nz_verify_case *test_case, nz_error *error) {
    int64_t mode_count = test_case->modes.count;
    test_case->modes.count = 1;
    nz_status status = check_random_tensor(
        test_case, sample_one_in(&test_case->random, 4) ? NZ_F64 : NZ_F32, LARGE, error);
    test_case->modes.count = mode_count;
    return status;
}
