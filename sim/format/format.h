/* A format inside the library: a family, its arguments, and the keys that every family shares. */
#ifndef NZ_FORMAT_FORMAT_H
#define NZ_FORMAT_FORMAT_H

#include "base/error.h"
#include "numzoo/format.h"
#include "numzoo/plugin.h"
#include "numzoo/tensor.h"

typedef enum {
    NZ_NO_BLOCKS,
    NZ_BLOCK_RUN,  /* sizes[0] values along the reduction axis */
    NZ_BLOCK_TILE, /* `rank` sizes, on the last axes; -1 is a whole axis */
    NZ_BLOCK_CHANNEL,
    NZ_BLOCK_TENSOR,
    NZ_BLOCK_SUBCHANNEL, /* `tile_size`: a length, or a fraction if below 1 */
    NZ_BLOCK_INDEX       /* one block for each index of the reduction axis, from given lists */
} nz_block_kind;

typedef struct {
    nz_block_kind kind;
    int rank;
    int64_t sizes[NZ_MAX_RANK];
    double tile_size;
    bool has_axis;
    int axis;
} nz_block_rule;

typedef enum { NZ_ABSMAX, NZ_MINMAX, NZ_RMS, NZ_FIXED, NZ_MSE } nz_calibration;
typedef enum {
    NZ_RULE_NEAREST,
    NZ_RULE_FOUR_OVER_SIX,
    NZ_RULE_FLOOR,
    NZ_RULE_CEIL,
    NZ_RULE_MSE,
    NZ_RULE_EVEN,
    NZ_RULE_CEIL_AMAX
} nz_scale_rule;

typedef struct {
    nz_format *format; /* nullptr if the library does not scale this format */
    /* The same format with rounding=up, under NZ_RULE_CEIL unless it `is_exponent`; else nullptr.
     */
    nz_format *upward_format;
    nz_calibration calibration;
    double factor;
    double min, max; /* for NZ_FIXED */
    nz_scale_rule rule;
    bool tensor_scale;
    bool zero_point;
    bool zero_point_after; /* zero_point_order=after */
    bool nan_blocks;       /* nonfinite=block */
} nz_scaling;

struct nz_format {
    const nz_family *family;                  /* nullptr for `none` */
    nz_argument arguments[NZ_MAX_PARAMETERS]; /* in the order of the family's parameters */
    int automatic;                            /* the index of the `auto` argument, or -1 */
    void *state;
    nz_traits traits;
    int random_bits;
    nz_block_rule block;
    nz_scaling scaling;
    char *spec, *label;
    _Atomic int references;
};

static inline bool nz_is_codec(const nz_family *family) {
    return family && family->codec_loops[0];
}

/* Whether the values are not levels times scales. Back ends then run only NZ_MAKE_VALUES, and
 * NZ_MAKE_CODES and NZ_READ_CODES if the format has codes. The front end scores and audits the
 * stored values, and counts none as clipped. */
static inline bool nz_is_opaque(const nz_format *format) {
    return nz_is_codec(format->family);
}

/* For NZ_SCOPED. */
void nz_format_cleanup(nz_format **format);

/* Increments the reference count. Release the reference with nz_format_free. */
nz_format *nz_format_retain(const nz_format *format);

/* Creates a copy of `format` with `choice` as its `auto` argument. The list, if any, is copied. */
nz_status nz_format_resolve_auto(const nz_format *format, nz_argument choice, nz_format **resolved,
                                 nz_error *error);

/* The same format in another rounding mode. It must have no `auto` argument. */
nz_status nz_format_with_rounding(const nz_format *format, nz_rounding mode, nz_format **other,
                                  nz_error *error);

/* Rewrites, in place, a canonical spec from a file of version 0.1 to one with the same codes. */
void nz_upgrade_stored_spec(char *spec);

/* The argument of that name, or nullptr. */
const nz_argument *nz_format_argument(const nz_format *format, const char *name);

/* Whether every unscaled element is a binary32 number. */
bool nz_fits_binary32(const nz_traits *traits);

/* The bits that each block stores: its scale and its zero point, or all of a codec's. */
int nz_get_block_param_bits(const nz_format *format);
bool nz_has_zero_points(const nz_format *format);

/* The family's loops for the active CPU variant. `compute_type` is NZ_F32 or NZ_F64. */
const nz_family_loops *nz_format_loops(const nz_format *format, nz_dtype compute_type);

/* The plugin's own value of each code, unscaled and with no zero point. */
void nz_format_decode(const nz_format *format, const uint32_t *codes, int64_t count,
                      double *values);

#endif
