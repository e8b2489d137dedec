/* Configures a family, and derives the traits that its plugin does not set. */
#include "format/build.h"
#include "format/codec.h"

#include <float.h>
#include <math.h>

constexpr int MAX_DERIVED_WIDTH = 20;

/* Does not set has_nan: an unused code also decodes to NaN, so only the plugin can declare NaN. */
static void include_value(nz_traits *traits, double value) {
    traits->has_infinity |= isinf(value) != 0;
    traits->has_zero |= value == 0;
    if (!isfinite(value))
        return;
    traits->largest = fmax(traits->largest, value);
    traits->lowest = fmin(traits->lowest, value);
    if (value == 0)
        return;
    int exponent;
    uint64_t significand = (uint64_t)ldexp(frexp(fabs(value), &exponent), DBL_MANT_DIG);
    int precision = DBL_MANT_DIG - __builtin_ctzll(significand);
    traits->precision = NZ_MAX(traits->precision, precision);
    traits->quantum = fmin(traits->quantum, ldexp(1, exponent - precision));
    traits->smallest = fmin(traits->smallest, fabs(value));
}

static const char *derive_from_codes(nz_format *format) {
    nz_traits *traits = &format->traits;
    if (traits->width > MAX_DERIVED_WIDTH)
        return "a plugin wider than 20 bits must describe its values in its traits";
    traits->largest = -INFINITY;
    traits->lowest = traits->smallest = traits->quantum = INFINITY;
    int64_t total = (int64_t)1 << traits->width;
    for (int64_t start = 0; start < total; start += NZ_BATCH) {
        uint32_t codes[NZ_BATCH];
        double values[NZ_BATCH];
        int count = (int)NZ_MIN(NZ_BATCH, total - start);
        for (int i = 0; i < count; i++)
            codes[i] = (uint32_t)(start + i);
        nz_format_decode(format, codes, count, values);
        for (int i = 0; i < count; i++)
            include_value(traits, values[i]);
    }
    return isfinite(traits->smallest) ? nullptr : "it has no finite value but zero";
}

const char *nz_format_configure(nz_format *format) {
    nz_traits *traits = &format->traits;
    const char *message = format->family->configure(format->arguments, format->state, traits);
    if (!message && nz_is_codec(format->family)) {
        nz_derive_codec_traits(format);
        return format->automatic >= 0 ? "a block codec's parameters cannot be auto" : nullptr;
    }
    if (!message && (traits->width < 1 || traits->width > 32))
        message = "the plugin's configure must set a width of 1 to 32";
    if (!message && traits->smallest == 0)
        message = derive_from_codes(format);
    if (message)
        return message;
    if (traits->absmax_bound == 0)
        traits->absmax_bound = traits->largest;
    if (traits->headroom == 0)
        traits->headroom = 1;
    if (traits->propagate_infinity && !traits->can_propagate)
        return "overflow=propagate is P3109's SatPropagate, and needs a p3109 format";
    if (traits->special_overflow && !traits->has_nan && !traits->has_infinity)
        return "overflow=special needs a format with infinity or NaN";
    const nz_sharing *sharing = &traits->sharing;
    if (sharing->source != NZ_UNSHARED && (traits->quantum * sharing->smallest_scale == 0 ||
                                           isinf(traits->largest * sharing->largest_scale)))
        return "its values lie outside the range of binary64";
    return nullptr;
}

static bool is_scaled_from_data(const nz_format *format) {
    const nz_sharing *sharing = &format->traits.sharing;
    if (format->scaling.format)
        return format->scaling.calibration != NZ_FIXED;
    if (nz_is_codec(format->family))
        return true;
    return (sharing->source == NZ_FROM_AMAX || sharing->source == NZ_FROM_MEAN) &&
           sharing->scale_bits > 0;
}

/* True if, before it is rounded, the scale maps a block's maximum into the element's range. */
static bool is_fitted_to_maximum(const nz_scaling *scaling) {
    return scaling->format && scaling->factor >= 1 &&
           (scaling->calibration == NZ_ABSMAX || scaling->calibration == NZ_MINMAX) &&
           (scaling->rule == NZ_RULE_NEAREST || scaling->rule == NZ_RULE_FOUR_OVER_SIX);
}

void nz_derive_scaling_traits(nz_format *format) {
    nz_traits *traits = &format->traits;
    const nz_scaling *scaling = &format->scaling;
    /* SatPropagate would take -infinity to 0 in an unsigned format. */
    bool keeps_infinity =
        traits->has_infinity &&
        (traits->special_overflow || (traits->propagate_infinity && traits->lowest < 0));
    traits->infinity_to_nan = is_scaled_from_data(format) && !keeps_infinity;
    if (!is_fitted_to_maximum(scaling))
        return;
    /* The largest scale may be a saturated one. */
    traits->max_fit_limit = scaling->format->traits.largest * (scaling->tensor_scale ? FLT_MAX : 1);
    if (scaling->zero_point || traits->lowest <= -traits->largest)
        traits->min_fit_limit = traits->max_fit_limit;
}

bool nz_fits_binary32(const nz_traits *traits) {
    return traits->precision <= FLT_MANT_DIG && traits->quantum >= 0x1p-149 &&
           fmax(traits->largest, -traits->lowest) <= FLT_MAX;
}

bool nz_has_zero_points(const nz_format *format) {
    return format->scaling.zero_point || format->traits.sharing.zero_point_bits > 0;
}

int nz_get_block_param_bits(const nz_format *format) {
    const nz_scaling *scaling = &format->scaling;
    if (scaling->format)
        return scaling->format->traits.width + (scaling->zero_point ? format->traits.width : 0);
    const nz_traits *traits = &format->traits;
    return traits->sharing.scale_bits + traits->sharing.zero_point_bits + traits->codec.block_bits;
}
