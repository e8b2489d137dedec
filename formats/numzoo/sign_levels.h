/* What `binary` and `ternary` share: levels of -1, 0 or 1, under a block's mean magnitude. */
#ifndef NUMZOO_SIGN_LEVELS_H
#define NUMZOO_SIGN_LEVELS_H

#include "family.h"

static inline void nz_describe_sign_levels(nz_traits *traits, int width, double lowest,
                                           bool has_zero, bool scaled) {
    traits->width = width;
    traits->lowest = lowest;
    traits->largest = traits->smallest = traits->quantum = 1;
    traits->precision = 1;
    traits->has_zero = has_zero;
    traits->needs_generic_path = traits->rounding > NZ_NEAREST_AWAY;
    traits->sharing.source = NZ_FROM_MEAN;
    traits->sharing.default_block = "channel";
    traits->sharing.scale_bits = scaled ? 32 : 0;
    traits->sharing.scale_precision = scaled ? FLT_MANT_DIG : 1;
    traits->sharing.smallest_scale = scaled ? 0x1p-149 : 1;
    traits->sharing.largest_scale = scaled ? (double)FLT_MAX : 1;
    nz_add_field(traits, "level", width);
}

/* x / scale clamped to [lowest, 1], for the rounding modes that do not use the family's own
 * rule. */
NZ_FN nz_real nz_normalize_to_levels(nz_real x, nz_real scale, nz_real lowest) {
    return nz_clamp(nz_sticky(x / nz_by_setting(scale > 0, scale, 1), x), lowest, 1);
}

#endif
