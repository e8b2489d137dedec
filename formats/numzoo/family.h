/* What a format's file includes first. It then defines the type `format`, the table `parameters`,
 * `configure` and its arithmetic, and ends by including <numzoo/module.h>. */
#ifndef NUMZOO_FAMILY_H
#define NUMZOO_FAMILY_H

#include "plugin.h"
#include "portable.h"
#include "rounding.h"

#define NZ_OUTSIDE_BINARY64 "its values lie outside the range of binary64"

/* Returns the argument's value. If it was not given, sets it to `fallback`, which the canonical
 * spec then shows. */
static inline int nz_get_argument_or_default(nz_argument *argument, double fallback) {
    if (!argument->given || argument->automatic)
        argument->number = fallback;
    return (int)argument->number;
}

/* Stores a pointer to the argument's list in `field`, a member of the state. A back end with its
 * own memory redirects that field to its copy of the list. */
static inline void nz_keep_list(nz_argument *argument, const double **field) {
    *field = argument->list;
    argument->kept_in = field;
}

/* Appends a named bit field of the code, starting from the most significant bit. */
static inline void nz_add_field(nz_traits *traits, const char *name, int bits) {
    int field_count = 0;
    while (traits->fields[field_count].name)
        field_count++;
    if (bits > 0) {
        traits->fields[field_count].name = name;
        traits->fields[field_count].bits = bits;
    }
}

/* A scale 2^t for each block, with t clamped to a range. */
typedef struct {
    double smallest, largest;
} nz_shared_exponent;

static inline const char *nz_configure_shared_exponent(nz_shared_exponent *shared,
                                                       nz_traits *traits, int bits, int lowest) {
    int highest = lowest + (1 << bits) - 1;
    if (lowest < DBL_MIN_EXP - 1 || highest >= DBL_MAX_EXP)
        return NZ_OUTSIDE_BINARY64;
    traits->sharing.source = NZ_FROM_AMAX;
    traits->sharing.default_block = "16";
    traits->sharing.scale_bits = bits;
    traits->sharing.scale_precision = 1;
    traits->sharing.smallest_scale = shared->smallest = ldexp(1, lowest);
    traits->sharing.largest_scale = shared->largest = ldexp(1, highest);
    return NULL;
}

/* 2^floor(log2 amax), in binary64 for both compute types; 0 below the normal range. */
NZ_FN double nz_get_amax_binade(double amax) {
    uint64_t bits;
    memcpy(&bits, &amax, sizeof bits);
    bits &= (uint64_t)0x7ff << 52;
    memcpy(&amax, &bits, sizeof bits);
    return amax;
}

NZ_FN double nz_clamp_shared_scale(const nz_shared_exponent *shared, double scale) {
    scale = scale < shared->smallest ? shared->smallest : scale;
    return scale > shared->largest ? shared->largest : scale;
}

#endif
