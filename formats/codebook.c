/* Any set of binary32 values. A code is an index into them, sorted. */
#include <numzoo/family.h>
#include <numzoo/threshold_table.h>
#include <numzoo/two_sum.h>

#include <stdlib.h>

constexpr int MAX_WIDTH = 12;

typedef struct {
    const double *entries;
    int32_t count;
    nz_threshold_table nearest,
        in_mode; /* for a small codebook: to nearest, and in the spec's mode */
} format;

enum { VALUES, WIDTH };
static const nz_parameter parameters[] = {
    {"values", NZ_ENTRIES, (double)-FLT_MAX, (double)FLT_MAX, NULL, "auto",
     "[a,b,...] or a file; auto fits them to each tensor by Lloyd-Max"},
    {"width", NZ_INTEGER, 1, MAX_WIDTH, NULL, NZ_DERIVED,
     "bits in a code; by default what the values need, or 4 for auto"},
};

static int compare_entries(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void sort_entries(nz_argument *values) {
    for (int64_t i = 0; i < values->count; i++)
        values->list[i] = (double)(float)values->list[i] + 0;
    qsort(values->list, (size_t)values->count, sizeof(double), compare_entries);
    int64_t distinct = 1;
    for (int64_t i = 1; i < values->count; i++)
        if (values->list[i] > values->list[distinct - 1])
            values->list[distinct++] = values->list[i];
    values->count = distinct;
}

/* Binary search for the last entry <= x; 0 if there is none. It uses a mask, since a branch would
 * be unpredictable. */
NZ_FN int32_t find_lower_index(const format *f, nz_real x) {
    int32_t index = 0;
    for (int32_t length = f->count; length > 1; length -= length / 2)
        index += length / 2 & -(int32_t)(f->entries[index + length / 2] <= (double)x);
    return index;
}

NZ_FN nz_real round_by_search(const format *f, nz_real x, nz_rounder r) {
    int32_t index = find_lower_index(f, x);
    nz_real lower = NZ_R(f->entries[index]);
    if (!(x > lower) || index == f->count - 1)
        return nz_is_nan(x) ? x : lower;
    nz_real upper = NZ_R(f->entries[index + 1]);
    nz_real side = 2 * x - (lower + upper);
    side = side != 0
               ? side
               : NZ_R(-nz_sum_error((double)lower, (double)upper, (double)lower + (double)upper));
    if (side == 0) /* a tie takes the lower entry, unless the mode says away from zero */
        side = r.mode == NZ_NEAREST_AWAY && x >= 0 ? 1 : -1;
    if (lower < 0 && upper > 0)
        return nz_pick_across_zero(r, x, lower, upper, side > 0 ? upper : lower);
    if (lower >= 0)
        return nz_pick_by_side(r, x, lower, upper, NZ_R(index & 1), side);
    return 0 - nz_pick_by_side(r, x, -upper, -lower, NZ_R(~index & 1), -side);
}

/* The largest number that rounds to `lower`. It is at an end or at the midpoint of the gap. */
static double find_threshold(const format *f, double lower, double upper, nz_rounding mode) {
    const nz_rounder r = nz_make_rounder(NZ_KIND_BY_THRESHOLD, mode, 0);
    const double middle = (lower + upper) / 2;
    const double candidates[] = {nextafter(upper, lower), middle, nextafter(middle, lower)};
    for (int i = 0; i < 3; i++)
        if ((double)round_by_search(f, NZ_R(candidates[i]), r) == lower)
            return candidates[i];
    return lower;
}

static void build_threshold_table(const format *f, nz_rounding mode, nz_threshold_table *table) {
    for (int i = 0; i < NZ_THRESHOLD_TABLE_SIZE; i++)
        nz_set_threshold_entry(table, i, i < f->count ? f->entries[i] : (double)NAN,
                               i > 0 && i < f->count
                                   ? find_threshold(f, f->entries[i - 1], f->entries[i], mode)
                                   : (double)INFINITY);
}

/* True if, in every gap, the distance from the inner neighbour to any binary32 number is exact in
 * binary32. */
static bool has_exact_gaps(const format *f) {
    for (int i = 1; i < f->count; i++) {
        double lower = f->entries[i - 1], upper = f->entries[i];
        double inner = fmin(fabs(lower), fabs(upper)),
               min_magnitude = inner > 0 ? inner : upper - lower;
        if ((lower < 0 && upper > 0) ||
            min_magnitude * (double)FLT_EPSILON < 2 * NZ_MIN_F32_GAP_LSB ||
            upper - lower > ldexp(2, ilogb(min_magnitude)))
            return false;
    }
    return true;
}

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    static double placeholder_entries[] = {-1, 1};
    nz_argument *values = &arguments[VALUES];
    f->entries = placeholder_entries;
    if (!values->automatic) {
        sort_entries(values);
        nz_keep_list(values, &f->entries);
    }
    int64_t count = values->automatic ? 2 : values->count;
    if (count < 2 || count > 1 << MAX_WIDTH)
        return "values must hold 2 to 4096 different numbers";
    f->count = (int32_t)count;
    int min_width = ilogb(f->count - 1.0) + 1;
    traits->width =
        nz_get_argument_or_default(&arguments[WIDTH], values->automatic ? 4 : min_width);
    if (traits->width < min_width)
        return "2^width must be at least the number of values";
    traits->needs_generic_path = f->count > NZ_THRESHOLD_TABLE_SIZE;
    traits->narrow_draws = has_exact_gaps(f);
    build_threshold_table(f, NZ_NEAREST_EVEN, &f->nearest);
    build_threshold_table(f, traits->rounding == NZ_STOCHASTIC ? NZ_DOWN : traits->rounding,
                          &f->in_mode);
    nz_add_field(traits, "index", traits->width);
    return NULL;
}

NZ_FN const nz_threshold_table *get_threshold_table(const format *f, nz_rounding_kind kind) {
    return kind == NZ_KIND_NEAREST_EVEN ? &f->nearest : &f->in_mode;
}

NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    if (r.needs_generic_path)
        return round_by_search(f, x, r);
    const nz_threshold_table *table = get_threshold_table(f, r.kind);
    nz_real value = nz_lookup_value(table, x, 0);
    return r.kind == NZ_KIND_STOCHASTIC
               ? nz_round_between_stochastically(r, x, value, nz_lookup_value(table, x, 1))
               : value;
}

/* With the binary32 compute type, the codebook always fits a threshold table. */
NZ_FN uint32_t encode(const format *f, nz_real value) {
    return NZ_CARRIER == 64 ? (uint32_t)find_lower_index(f, value)
                            : nz_lookup_index(&f->nearest, value);
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    if (NZ_CARRIER == 64)
        return code < (uint32_t)f->count ? NZ_R(f->entries[code]) : NZ_NAN;
    return nz_get_table_value(&f->nearest, code);
}

#define NZ_NAME "codebook"
#define NZ_SUMMARY "the nearest of a list of values, given or fitted by Lloyd-Max"
#define NZ_HAS_GENERIC_PATH 1
#define NZ_USES_THRESHOLD_TABLE
#include <numzoo/module.h>
