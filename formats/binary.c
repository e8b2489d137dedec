/* One bit: -1 or +1, or 0 or 1; optionally times the block's mean magnitude. */
#include <numzoo/sign_levels.h>

typedef struct {
    double lower; /* the lower level */
    double scaled;
} format;

enum { BIPOLAR, STOCHASTIC, SCALING_FACTOR };
static const nz_parameter parameters[] = {
    {"bipolar", NZ_CHOICE, 0, 0, NZ_FLAG, "true", "the levels are -1 and 1, not 0 and 1"},
    {"stochastic", NZ_CHOICE, 0, 0, NZ_FLAG, "false",
     "take the upper level with probability (x + 1) / 2"},
    {"scaling_factor", NZ_CHOICE, 0, 0, NZ_FLAG, NZ_DERIVED,
     "multiply by the block's mean magnitude; true by default only when not bipolar"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    bool bipolar = arguments[BIPOLAR].number > 0;
    f->lower = bipolar ? -1 : 0;
    f->scaled = nz_get_argument_or_default(&arguments[SCALING_FACTOR], !bipolar);
    nz_describe_sign_levels(traits, 1, f->lower, !bipolar, f->scaled > 0);
    traits->sharing.ignores_data = f->scaled == 0;
    if (arguments[STOCHASTIC].number > 0) {
        if (traits->rounding != NZ_NEAREST_EVEN && traits->rounding != NZ_STOCHASTIC)
            return "with stochastic=true, rounding must be nearest_even or stochastic";
        traits->rounding = NZ_STOCHASTIC;
    }
    /* For the levels -1 and 1, stochastic=true and rounding=stochastic are equivalent. */
    traits->narrow_draws = arguments[STOCHASTIC].number > 0 ||
                           (traits->rounding == NZ_STOCHASTIC && bipolar && f->scaled == 0);
    traits->needs_generic_path &= !traits->narrow_draws;
    return NULL;
}

NZ_FN void choose(const format *f, double mean, double *scale, double *offset) {
    *scale = f->scaled > 0 ? mean : 1;
    *offset = 0;
}

NZ_FN nz_real level_of(const format *f, nz_real x, nz_real scale, nz_real, nz_rounder r) {
    nz_real lower = NZ_R(f->lower);
    nz_real level = x >= (lower < 0 ? 0 : NZ_TINY) ? 1 : lower;
    if (r.needs_generic_path) {
        nz_real normalized = nz_normalize_to_levels(x, scale, lower);
        nz_real bipolar =
            nz_abs(normalized) < 1 ? nz_pick_across_zero(r, normalized, -1, 1, level) : normalized;
        level = nz_by_setting(lower == 0, nz_round_to_integer(r, normalized, 1) + 0, bipolar);
    } else if (r.kind == NZ_KIND_STOCHASTIC) {
        level = nz_rounds_up_stochastically(r, x, 1) ? 1 : lower;
    }
    return nz_is_nan(x) ? x : level;
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    return value > NZ_R(f->lower) ? 1 : 0;
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    return code ? 1 : NZ_R(f->lower);
}

#define NZ_NAME "binary"
#define NZ_SUMMARY "one bit: -1 or 1, or 0 or 1"
#define NZ_SCALES_ITSELF
#define NZ_CHOOSES
#define NZ_HAS_GENERIC_PATH 1
#include <numzoo/module.h>
