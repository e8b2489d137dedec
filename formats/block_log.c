/* +-2^(t - j) with j < 2^(width-1), where a block shares t = ceil(log2 amax). */
#include <numzoo/log_grid.h>

/* The grid is scaled up by 2^PRESCALE_BITS, so that 8-bit elements are normal in binary32. */
constexpr int PRESCALE_BITS = 32;
#define PRESCALE NZ_R(0x1p32)

typedef struct {
    nz_log_grid powers;
    nz_shared_exponent shared;
} format;

enum { WIDTH, EXPONENT_BIAS_WIDTH, ZERO, NEAREST };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 10, NULL, NZ_REQUIRED, "bits in a code"},
    {"exponent_bias_width", NZ_INTEGER, 1, 10, NULL, "8", "bits of the shared exponent"},
    NZ_ZERO_PARAMETER,
    NZ_NEAREST_PARAMETER,
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int width = (int)arguments[WIDTH].number;
    int shared_width = (int)arguments[EXPONENT_BIAS_WIDTH].number;
    const char *error_message =
        nz_log_grid_configure(&f->powers, traits, width, PRESCALE_BITS + 1 - (1 << (width - 1)),
                              arguments[ZERO].number > 0, arguments[NEAREST].number > 0);
    traits->largest = 1;
    traits->lowest = -1;
    traits->smallest = traits->quantum = ldexp(traits->smallest, -PRESCALE_BITS);
    return error_message ? error_message
                         : nz_configure_shared_exponent(&f->shared, traits, shared_width,
                                                        1 - (1 << (shared_width - 1)));
}

NZ_FN void choose(const format *f, double amax, double *scale, double *offset) {
    double binade = nz_get_amax_binade(amax);
    *scale = nz_clamp_shared_scale(&f->shared, amax > binade ? 2 * binade : binade);
    *offset = 0;
}

NZ_FN nz_real level_of(const format *f, nz_real x, nz_real scale, nz_real, nz_rounder r) {
    /* Prescale the numerator or the denominator, whichever stays in range. */
    nz_real numerator_factor = nz_by_setting(scale < 1, PRESCALE, 1);
    nz_real prescaled =
        nz_over_power(r.by_powers, x * numerator_factor, scale * (numerator_factor / PRESCALE));
    if (r.kind == NZ_KIND_NEAREST_EVEN)
        return nz_log_grid_nearest(&f->powers, nz_abs(prescaled), x) * (1 / PRESCALE);
    return nz_log_grid_round(&f->powers, r, nz_sticky(prescaled, x)) * (1 / PRESCALE);
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    return nz_log_grid_encode(&f->powers, value * PRESCALE);
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    return nz_log_grid_decode(&f->powers, code) * (1 / PRESCALE);
}

#define NZ_NAME "block_log"
#define NZ_SUMMARY "signed powers of two, under an exponent bias that a block shares"
#define NZ_SCALES_ITSELF
#define NZ_CHOOSES
#include <numzoo/module.h>
