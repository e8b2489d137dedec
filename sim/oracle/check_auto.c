/* Checks what `auto` chose: a shift against other shifts, and a codebook against its centroids. */
#include "base/memory.h"
#include "oracle/calibrate.h"
#include "oracle/checks.h"

#include <float.h>
#include <stdlib.h>

/* Other shifts are tried until their largest value is this many binades from the data's. */
constexpr int BINADES_BELOW = 8;
constexpr int BINADES_ABOVE = 12;

/* The iteration stops early, so an entry may differ from its centroid by this fraction of the RMS
 * error. */
constexpr double CENTROID_TOLERANCE = 0.05;

typedef struct {
    long double squared_error; /* NaN if no format has this shift */
    double largest;            /* the format's largest value */
} shift_score;

static nz_status score_shift(const nz_format *format, double shift,
                             const nz_oracle_blocking *blocking, shift_score *score,
                             nz_error *error) {
    const nz_parameter *parameter = &format->family->parameters[format->automatic];
    *score = (shift_score){.squared_error = NAN};
    if (shift < parameter->least || shift > parameter->most)
        return NZ_OK;
    NZ_SCOPED(nz_format_cleanup) nz_format *resolved = nullptr;
    nz_status status =
        nz_format_resolve_auto(format, (nz_argument){.number = shift}, &resolved, error);
    if (status != NZ_OK)
        return status == NZ_BAD_INPUT ? NZ_OK : status;
    NZ_SCOPED(nz_oracle_close) nz_oracle oracle = {};
    NZ_TRY(nz_oracle_open(resolved, &oracle, error));
    MPFR_DECL_INIT(total, DBL_MANT_DIG);
    MPFR_DECL_INIT(term, DBL_MANT_DIG);
    mpfr_set_zero(total, 1);
    for (int64_t b = 0; b < blocking->block_count; b++) {
        const nz_ref_block *block = &blocking->blocks[b];
        nz_oracle_context context = nz_oracle_get_family_context(&oracle, block);
        mpfr_set_ld(
            term, nz_oracle_compute_search_error(&oracle, block, context, format->traits.rounding),
            MPFR_RNDN);
        mpfr_add(total, total, term, MPFR_RNDN);
    }
    const nz_ref_block largest_block = {.count = 1, .x = &(double){DBL_MAX}};
    double max_scale = nz_oracle_get_family_context(&oracle, &largest_block).params.scale;
    *score = (shift_score){mpfr_get_ld(total, MPFR_RNDN), oracle.definition.largest * max_scale};
    return NZ_OK;
}

static double find_amax(const nz_ref_block *all_values, bool is_signed) {
    double amax = 0;
    for (int64_t i = 0; i < all_values->count; i++)
        if (isfinite(all_values->x[i]))
            amax = fmax(amax, is_signed ? fabs(all_values->x[i]) : all_values->x[i]);
    return amax;
}

static nz_status check_shift(const nz_format *format, const nz_oracle *oracle,
                             const nz_oracle_blocking *blocking, nz_error *error) {
    const char *name = format->family->parameters[format->automatic].name;
    double shift = oracle->format->arguments[format->automatic].number;
    double default_shift = format->arguments[format->automatic].number;
    double amax = find_amax(&blocking->all_values, oracle->definition.lowest < 0);
    if (amax == 0 && shift != default_shift)
        return nz_failed(error, "%s=%g for amax = 0: expected the default, %g", name, shift,
                         default_shift);
    shift_score chosen, other;
    NZ_TRY(score_shift(format, shift, blocking, &chosen, error));
    for (int step = -1; step <= 1 && amax > 0; step += 2) {
        for (int distance = step;; distance += step) {
            NZ_TRY(score_shift(format, shift + distance, blocking, &other, error));
            if (isnan(other.squared_error) ||
                (step > 0 ? ldexp(other.largest, BINADES_BELOW) < amax
                          : ldexp(other.largest, -BINADES_ABOVE) > amax))
                break;
            /* A tie goes to the smaller scale, which is the greater shift. */
            bool wins_tie = step > 0 && other.squared_error == chosen.squared_error &&
                            isfinite(chosen.squared_error);
            if (other.squared_error < chosen.squared_error || wins_tie)
                return nz_failed(
                    error, "%s=%g has the squared error %La for amax = %a: expected %g, with %La",
                    name, shift, chosen.squared_error, amax, shift + distance, other.squared_error);
        }
    }
    return NZ_OK;
}

typedef struct {
    long double sum;
    int64_t count;
} cluster;

/* Each entry must be the mean of the values that are nearest to it. */
static nz_status check_centroids(nz_oracle *oracle, const nz_ref_block *all_values,
                                 nz_error *error) {
    const nz_ref_format *definition = &oracle->definition;
    NZ_SCOPED(nz_malloc_cleanup)
    cluster *clusters = calloc((size_t)definition->last + 1, sizeof *clusters);
    if (!clusters)
        return nz_out_of_memory(error);
    long double squared_error = 0;
    int64_t finite_count = 0;
    for (const double *x = all_values->x; x < all_values->x + all_values->count; x++) {
        if (!isfinite(*x))
            continue;
        if (isinf((float)*x)) /* no entry can represent a value beyond binary32's range */
            return NZ_OK;
        double entry = nz_oracle_round_element(oracle, *x, NZ_NEAREST_EVEN);
        int64_t ordinal = entry == oracle->max_value ? definition->last
                                                     : nz_oracle_find_gap(oracle, entry)->ordinal;
        clusters[ordinal].sum += *x;
        clusters[ordinal].count++;
        squared_error += powl(entry - *x, 2);
        finite_count++;
    }
    double tolerance = CENTROID_TOLERANCE * (double)sqrtl(squared_error / NZ_MAX(finite_count, 1));
    for (int64_t ordinal = 0; ordinal <= definition->last; ordinal++) {
        int64_t count = clusters[ordinal].count;
        double entry = nz_ref_value(definition, ordinal);
        double centroid = count > 0 ? (double)(clusters[ordinal].sum / count) : entry;
        if (fabs(centroid - entry) > tolerance + 0x1p-23 * fabs(entry) + 0x1p-149)
            return nz_failed(error, "entry %lld is %a: expected %a, the mean of its %lld values",
                             (long long)ordinal, entry, centroid, (long long)count);
    }
    return NZ_OK;
}

nz_status nz_check_auto(const nz_format *format, nz_oracle *resolved,
                        const nz_oracle_blocking *blocking, nz_error *error) {
    if (format->family->parameters[format->automatic].kind == NZ_ENTRIES)
        return check_centroids(resolved, &blocking->all_values, error);
    return check_shift(format, resolved, blocking, error);
}
