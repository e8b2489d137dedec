/* Applying a format to a tensor. Results have the same bits on any thread count and CPU variant. */
#ifndef NUMZOO_QUANTIZE_H
#define NUMZOO_QUANTIZE_H

#include "numzoo/format.h"
#include "numzoo/tensor.h"

/* A tensor's block axes and random stream. Axes count from 0, or from the end if negative. */
typedef struct {
    int axis;         /* `block_size=N` runs along it */
    uint32_t reduced; /* a bit for each axis that a `channel` block spans; 0 means `axis` alone */
    int tile_axis;    /* the axis that `tile_size` divides; read only if `reduced` is not 0 */
    int64_t groups;   /* `block_size=N` restarts at each of this many equal parts; 0 means 1 */
    uint64_t seed;
    uint64_t stream; /* identifies the tensor's random stream; see nz_stream_of */
} nz_placement;

/* Blocks along the last axis. Passing NULL for a placement means this one. */
#define NZ_LAST_AXIS ((nz_placement){.axis = -1})

/* The random stream of the tensor with this name. */
NZ_API uint64_t nz_stream_of(const char *name);

/* The error of a result against its reference. Where the reference is not finite, a value counts
 * only in `nonfinite`; a finite reference with a result that is not gives an infinite error. */
typedef struct {
    int64_t count;
    int64_t scored; /* values whose reference is finite */
    double mse, sqnr_db, max_abs_error, mean_error, cosine;
    double clipped, flushed, nonfinite;                     /* fractions of the values */
    double clipping_error, underflow_error, rounding_error; /* fractions of the squared error */
    double rms; /* the root mean square of the reference */
} nz_stats;

/* The same error by rows, where a row is the last axis. */
typedef struct {
    double median_sqnr_db;      /* over the rows that have a signal; NaN if none has */
    double max_energy_fraction; /* the largest row's fraction of the sum of squared references; NaN
                                   if there is one row or no signal */
} nz_row_stats;

/* Rounds to the format's values. If `out` has no data it is allocated; else it must be row-major,
 * of the shape of `x` and of the type that nz_round_type gives. It may be `x` itself. Unless the
 * format is `none`, `out` may also be NZ_BF16 or NZ_F16: the binary32 result is then rounded to
 * nearest even, and a finite value saturates. */
NZ_API nz_status nz_round(const nz_format *format, const nz_tensor *x,
                          const nz_placement *placement, nz_tensor *out, nz_error *error);
NZ_API nz_dtype nz_round_type(const nz_format *format, nz_dtype input);

/* Measures the rounding error without storing the rounded tensor. `bits_per_value` may be NULL. */
NZ_API nz_status nz_error_stats(const nz_format *format, const nz_tensor *x,
                                const nz_placement *placement, nz_stats *stats,
                                double *bits_per_value, nz_error *error);

/* Scores any result against a reference of the same shape. No value counts as clipped. */
NZ_API nz_status nz_score(const nz_tensor *reference, const nz_tensor *result, nz_stats *stats,
                          nz_error *error);

/* The same, with the statistics of the rows. `row_stats` may be NULL. */
NZ_API nz_status nz_score_with_rows(const nz_tensor *reference, const nz_tensor *result,
                                    nz_stats *stats, nz_row_stats *row_stats, nz_error *error);

/* Codes and block parameters. Element i equals (decoded code - zero point) * scale *
 * tensor_scale. A block codec has only `codes`, which are its bytes in NZ_U8: their shape is the
 * input's without the block axis, followed by the bytes of that axis's blocks. */
typedef struct {
    char *spec; /* canonical, with `auto` resolved; from malloc */
    nz_placement placement;
    nz_dtype type;    /* of the dequantized tensor */
    nz_tensor codes;  /* NZ_U8, NZ_U16 or NZ_U32, row-major, of the input's shape */
    nz_tensor scales; /* NZ_F64, row-major, with one entry per block along each axis; or none */
    nz_tensor zero_points; /* like `scales`; or none */
    double tensor_scale;
    double bits_per_value;
    const nz_format *format; /* NULL, or the caller's parsed `spec`, to avoid parsing it again */
    int rank;                /* the input's shape; read only for a block codec */
    int64_t shape[NZ_MAX_RANK];
} nz_quantized;

NZ_API nz_status nz_quantize(const nz_format *format, const nz_tensor *x,
                             const nz_placement *placement, nz_quantized *quantized,
                             nz_error *error);

/* Quantizes `x` with the block parameters that an earlier call calibrated on another tensor,
 * which must have as many blocks along each axis. */
NZ_API nz_status nz_quantize_like(const nz_quantized *calibrated, const nz_tensor *x,
                                  nz_quantized *quantized, nz_error *error);

/* Validates the fields for consistency, so they may come from a file. `out` is as for nz_round. */
NZ_API nz_status nz_dequantize(const nz_quantized *quantized, nz_tensor *out, nz_error *error);
NZ_API void nz_quantized_free(nz_quantized *quantized);

/* The straight-through gradient: dy, or with `masked` zero wherever the format clipped x. */
NZ_API nz_status nz_straight_through(const nz_format *format, const nz_tensor *x,
                                     const nz_placement *placement, const nz_tensor *dy,
                                     bool masked, nz_tensor *dx, nz_error *error);

/* PyTorch's fake quantization, with one step and zero point or one for each index of `axis`. */
typedef struct {
    const float *step, *zero_point;
    int64_t steps, zero_points; /* the array lengths: 1, or the channel count */
    int axis;
    int32_t quant_min, quant_max;
    const char *zero_point_type; /* as in a spec; NULL for the default */
    bool edge_clipped; /* a code on a bound counts as outside, for d step and d zero_point */
} nz_affine;

/* The `affine` format with these parameters. */
NZ_API nz_status nz_format_affine(const nz_affine *affine, nz_format **format, nz_error *error);

/* The gradients of learnable fake quantization. `dx` is as `out` for nz_round, in binary32;
 * `d_step` and `d_zero_point` must hold one value per channel. */
NZ_API nz_status nz_affine_gradients(const nz_format *format, const nz_tensor *x,
                                     const nz_tensor *dy, double grad_factor, nz_tensor *dx,
                                     double *d_step, double *d_zero_point, nz_error *error);

#endif
