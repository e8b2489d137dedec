/* -1, 0 or 1: the sign of each value whose magnitude exceeds a fraction of its block's mean
 * magnitude. */
#include <numzoo/sign_levels.h>

typedef struct {
    double threshold_factor;
} format;

enum { THRESHOLD_FACTOR, SCALING_FACTOR };
static const nz_parameter parameters[] = {
    {"threshold_factor", NZ_REAL, 0, 1e6, NULL, "0.75", "the threshold over the mean magnitude"},
    {"scaling_factor", NZ_CHOICE, 0, 0, NZ_FLAG, "false",
     "multiply by the mean of the magnitudes kept"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    f->threshold_factor = arguments[THRESHOLD_FACTOR].number;
    traits->sharing.threshold = true;
    traits->sharing.scale_by_kept = arguments[SCALING_FACTOR].number > 0;
    nz_describe_sign_levels(traits, 2, -1, true, traits->sharing.scale_by_kept);
    /* Without a scale, there is no quotient to be inexact. */
    traits->narrow_draws = traits->rounding == NZ_STOCHASTIC && !traits->sharing.scale_by_kept;
    traits->needs_generic_path &= !traits->narrow_draws;
    return NULL;
}

NZ_FN void choose(const format *f, double mean, double *scale, double *threshold) {
    double product = f->threshold_factor * mean;
    *scale = 1;
    *threshold = (double)(float)(product < (double)FLT_MAX ? product : (double)FLT_MAX);
}

NZ_FN nz_real level_of(const format *, nz_real x, nz_real scale, nz_real threshold, nz_rounder r) {
    if (r.needs_generic_path)
        return nz_round_to_integer(r, nz_normalize_to_levels(x, scale, -1), 1) + 0;
    if (r.kind == NZ_KIND_STOCHASTIC)
        return nz_round_to_integer(r, nz_clamp(x, -1, 1), 1) + 0;
    nz_real level = nz_abs(x) > threshold ? nz_with_sign(1, x) : 0;
    return nz_is_nan(x) ? x : level;
}

/* Two's complement in two bits; code 2 is unused. */
NZ_FN uint32_t encode(const format *, nz_real value) {
    return (uint32_t)(int32_t)value & 3;
}

NZ_FN nz_real decode(const format *, uint32_t code) {
    nz_real value = NZ_R((int32_t)(code ^ 2) - 2);
    return value < -1 ? NZ_NAN : value;
}

#define NZ_NAME "ternary"
#define NZ_SUMMARY "-1, 0 or 1, by a threshold on the block's mean magnitude"
#define NZ_SCALES_ITSELF
#define NZ_CHOOSES
#define NZ_HAS_OFFSETS 1
#define NZ_HAS_GENERIC_PATH 1
#include <numzoo/module.h>
