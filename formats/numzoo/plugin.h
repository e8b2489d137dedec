/* The plugin ABI: the interface between the library and a format's module.
 *
 * An element's value is level * scale * tensor_scale, where its level is its decoded code minus the
 * zero point. A block codec has no elements: it maps a block of values to bits and back. Loops take
 * arrays, never allocate and never fail. */
#ifndef NUMZOO_PLUGIN_H
#define NUMZOO_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NZ_PLUGIN_ABI 2
#define NZ_BATCH 1024 /* maximum number of values per loop call */
#define NZ_MAX_PARAMETERS 12
#define NZ_MAX_CODEC_BLOCK_SIZE 256
#define NZ_MAX_CODEC_BLOCK_BITS 8192

typedef enum {
    NZ_NEAREST_EVEN,
    NZ_NEAREST_AWAY,
    NZ_TOWARD_ZERO,
    NZ_UP,
    NZ_DOWN,
    NZ_ODD,
    NZ_STOCHASTIC
} nz_rounding;

typedef enum {
    NZ_INTEGER,
    NZ_REAL,
    NZ_CHOICE, /* one of `choices`; `number` is its index */
    NZ_SHIFT,  /* an integer whose increment halves every value; or `auto` */
    NZ_LIST,   /* a number, [numbers] or a file of them */
    NZ_ENTRIES /* a list; or `auto`, for 2^width entries fitted to each tensor */
} nz_parameter_kind;

#define NZ_FLAG "false|true" /* the choices of a flag */
#define NZ_REQUIRED NULL
#define NZ_DERIVED "" /* `configure` fills it in when it is not given */

typedef struct {
    const char *name;
    nz_parameter_kind kind;
    double least, most;
    const char *choices; /* as in "log|linear" */
    const char *fallback;
    const char *help;
} nz_parameter;

typedef struct {
    double number;
    double *list; /* `configure` may reorder, shorten and keep it; it outlives the state */
    const double **kept_in; /* the state's pointer to `list`, set by nz_keep_list; or NULL */
    int64_t count;
    bool given;
    bool automatic; /* `auto`: `configure` supplies a placeholder, as if not given */
    bool floating;  /* the list came from a file of floating-point numbers */
} nz_argument;

typedef enum {
    NZ_UNSHARED,   /* an element format, which the library can scale */
    NZ_FROM_AMAX,  /* `choose` takes a block's largest finite magnitude */
    NZ_FROM_MEAN,  /* `choose` takes the mean of its finite magnitudes, rounded to binary32 */
    NZ_FROM_LISTS, /* the parameters give a scale and zero point for the tensor or each channel */
} nz_sharing_source;

/* How a self-scaling family computes its block parameters. */
typedef struct {
    nz_sharing_source source;
    const char *default_block;
    int scale_bits, zero_point_bits; /* stored for each block; 0 if there is none */
    int scale_precision;
    double smallest_scale, largest_scale;
    bool ignores_data;  /* `choose` uses no statistic, so all blocks are equal */
    bool threshold;     /* a block's offset is a threshold, not a zero point */
    bool scale_by_kept; /* the scale is the mean of the magnitudes above the threshold */
    const nz_argument *scales, *zero_points;
} nz_sharing;

/* What a block codec's `configure` sets. */
typedef struct {
    int block_size; /* values in a block; 0 if the family is not a codec */
    int block_bits; /* its packed size */
    bool searches;  /* it tries several scales for each block, and keeps the best */
} nz_codec_traits;

typedef struct {
    /* What the spec asks for, set before `configure`. */
    nz_rounding rounding;
    bool special_overflow;
    bool propagate_infinity; /* overflow=propagate; refused unless `can_propagate` is set */
    bool scaled;

    /* Set by the library after `configure`, from the scaling keys. */
    bool infinity_to_nan; /* an infinite input gives NaN */
    /* Under a scale below its limit, the block's maximum (or minimum) exceeds the range only
     * because the scale or zero point was rounded. 0 if the scale is not fitted to that side. */
    double max_fit_limit, min_fit_limit;

    int width;

    /* The element's value set. If `smallest` stays 0, the library derives these fields, except
     * `has_nan`, by decoding every code. */
    double largest, lowest;
    double smallest; /* the minimum positive magnitude */
    double quantum;  /* a power of two that divides every value */
    int precision;   /* the maximum number of significant bits in a value */
    bool has_zero, has_nan, has_infinity;

    double absmax_bound; /* what `absmax` maps a block's maximum to; 0 means `largest` */
    double headroom;     /* the default `calibration_factor`, a power of two; 0 means 1 */
    bool can_propagate;  /* implements `propagate_infinity` */
    int shift_steps;     /* how many steps of an NZ_SHIFT halve the values; 0 means 1 */
    bool is_integer;     /* takes a zero point */
    bool is_exponent;    /* rounds as a float with no fraction bits; `scale_rule` chooses it */
    bool narrows_input;  /* works in binary32 whatever the input */
    bool needs_binary64; /* its arithmetic would not be exact in binary32 */
    bool even_gaps;      /* gaps are powers of two, so gap fractions are exact in binary32 */
    bool narrow_draws;   /* other gaps, but stochastic rounding is exact in binary32 to 23 bits */
    bool short_ties;     /* a tie has at most one bit more than `precision`; even gaps imply it */
    bool needs_generic_path; /* uses the family's generic loops, in binary64 */
    bool lacks_headroom;     /* add-and-subtract rounding is not valid in binary32 */
    bool plain_grid; /* the state begins with an nz_float_grid, which rounds its positive values */
    int random_bits_limit; /* add-and-subtract rounding needs fewer random bits than this; or 0 */
    nz_sharing sharing;
    nz_codec_traits codec;

    struct {
        const char *name;
        int bits;
    } fields[4]; /* bit fields, most significant first; for `numzoo explain` */
} nz_traits;

/* Up to NZ_BATCH values. The arrays have one entry per value, in the loop's compute type. */
typedef struct {
    int count;
    const void *x;
    const void *scales;  /* NULL if unscaled */
    const void *offsets; /* zero points or thresholds; or NULL */
    int run;             /* if not 0, values per scale and offset; a multiple of `group` */
    const uint32_t *random;
    uintptr_t ahead; /* address of `count` values to prefetch; or 0 */
    double tensor_scale;
    nz_rounding rounding;
    int random_bits;
    bool f32_steps;      /* the input was binary32, so each scaling step rounds to binary32 */
    bool overflow_free;  /* no divisor is zero or infinite, and no value can overflow */
    bool outputs_levels; /* output levels instead of scaled values */
    bool infinity_to_nan;
    bool zero_point_after; /* the zero point is added after rounding */
    bool streams;          /* use non-temporal stores; `out` is then aligned to a group */
} nz_batch;

typedef struct {
    /* `out` may be the batch's `x`. */
    void (*round)(const void *state, const nz_traits *, const nz_batch *, void *out);
    /* Returns the index of the first level that is NaN, or -1. */
    int (*quantize)(const void *state, const nz_traits *, const nz_batch *, uint32_t *codes);
    void (*dequantize)(const void *state, const nz_traits *, const nz_batch *,
                       const uint32_t *codes, void *out);
    /* NULL for a family that does not compute its own block parameters. */
    void (*choose)(const void *state, int count, const double *summaries, double *scales,
                   double *offsets);
    /* NULL unless the scale and zero point are learnable. Outputs each value's gradient terms;
     * `run` is not supported. */
    void (*gradients)(const void *state, const nz_batch *, const float *dy, float *dx,
                      float *d_scale, float *d_zero_point);
    int group;
} nz_family_loops;

/* A codec takes `lane_count` blocks in a call. Entry i of block b is at i * lane_count + b, in
 * arrays that are aligned to `lane_count` entries. */
typedef struct {
    int lane_count;
    void (*encode)(const void *state, int block_bits, const float *x, uint32_t *words);
    void (*decode)(const void *state, int block_bits, const uint32_t *words, float *y);
} nz_codec_loops;

typedef struct {
    uint32_t size, abi; /* these two stay first in every version */
    const char *name, *summary;
    const nz_parameter *parameters;
    int parameter_count;
    size_t state_size;
    /* Fills the zeroed state and the traits. Returns NULL, or an error message if the arguments are
     * invalid. */
    const char *(*configure)(nz_argument *arguments, void *state, nz_traits *traits);
    const nz_family_loops *loops[3][2];   /* baseline, AVX2, AVX-512; on binary32, on binary64 */
    const nz_codec_loops *codec_loops[4]; /* instead, for a codec: those three, then scalar */
} nz_family;

/* The one function that a module exports. */
#define NZ_PLUGIN_ENTRY "nz_plugin_family"
typedef const nz_family *nz_plugin_entry(void);

#endif
