/* The arguments of a family's kernels: this struct, followed by the family's state. Value arrays
 * use the indices of the complete tensor. */
#ifndef NUMZOO_DEVICE_PASS_H
#define NUMZOO_DEVICE_PASS_H

#include "../float_grid.h"
#include "device_scores.h"
#include "device_vectors.h"
#include "launch_geometry.h"

typedef enum {
    NZ_PARAMS_UNIFORM,
    NZ_PARAMS_STORED,
    /* The vector kernels compute each scale from its block's maximum, and store it if there is an
     * array of scales. The general kernels then read it. */
    NZ_PARAMS_FUSED
} nz_block_param_source;

/* The arguments that only the vector kernels take. All but `layout` are for NZ_PARAMS_FUSED, in a
 * family that does not choose its own scales. */
typedef struct {
    nz_vector_layout layout;
    nz_block_step step; /* from a maximum to a scale */
    bool rounds_scale;
    nz_rounding scale_rounding; /* NZ_NEAREST_EVEN or NZ_UP */
    nz_float_grid scale_grid;
} nz_vector_pass;

/* Each vector kernel is compiled for one of these. The first two round to nearest and saturate,
 * under scales that are overflow-free; the first also serves an unscaled format. */
typedef enum { NZ_NEAREST_BY_POWERS, NZ_NEAREST_BY_DIVISION, NZ_ANY_ROUNDING } nz_vector_rounding;

constexpr int NZ_MAX_DEVICE_SAMPLES = 64;

/* Samples that a pass records for the audit while it rounds. The tensor is divided into buckets of
 * 2^shift values, and each bucket has at most two samples. */
typedef struct {
    /* The index of the first sample in or after each bucket. */
    uint8_t first_in_bucket[2 * NZ_MAX_DEVICE_SAMPLES + 1];
    int64_t indices[NZ_MAX_DEVICE_SAMPLES + 2]; /* sorted; then -1 */
    struct {
        double x, level, scale, offset;
    } found[NZ_MAX_DEVICE_SAMPLES];
} nz_device_samples;

typedef struct {
    /* The lowest index of a NaN that has no code, or of a code that is out of range. */
    unsigned long long first_invalid_index;
    unsigned inexact;
} nz_kernel_status;

/* A number that is known to the host, or that an earlier kernel computes. */
typedef struct {
    double value;
    const double *address; /* in device memory; overrides `value` unless it is nullptr */
} nz_device_scalar;

NZ_FN double nz_load_scalar(nz_device_scalar scalar) {
    return scalar.address ? *scalar.address : scalar.value;
}

typedef struct __attribute__((aligned(16))) {
    nz_pass_operation operation;
    nz_block_param_source source;
    const void *x, *dy;
    void *out;
    nz_float_type x_type, dy_type, out_type;
    int code_size; /* in bytes, if `x` or `out` holds codes */
    int sample_shift;
    double *segment_sums;
    nz_kernel_status *status;
    nz_device_samples *samples; /* or nullptr */
    /* If not nullptr, a vector kernel sets this flag when it cannot process a block, and the
     * general kernel returns immediately unless it is set. */
    unsigned *fallback_flag;

    double *scales, *offsets; /* one entry per block, or nullptr */
    double uniform_scale, uniform_offset;
    nz_device_scalar tensor_scale;

    bool has_scales, has_offsets, has_zero_points, f32_steps;
    bool needs_generic_path, has_nan, infinity_to_nan, zero_point_after;
    bool multiplies_tensor_scale; /* for NZ_MAKE_PRODUCTS */
    double prescale;
    nz_rounding rounding;
    int random_bits, width;
    uint64_t seed, stream;
    /* A block is overflow-free if its scale is in [min_scale, max_scale], and its divisor,
     * scale * tensor_scale, is in [min_scale, max_divisor]. */
    float min_scale, max_scale, max_divisor;
    nz_range_limits limits;
    nz_scoring scoring;
    union {
        nz_launch_geometry geometry;
        nz_vector_pass vectors;
    };
} nz_device_pass;

/* Replaces nz_device_pass in the kernels for plain binary64 arrays, such as scales and an
 * accumulator's sums. */
typedef struct __attribute__((aligned(16))) {
    const double *from;
    double *to;
    int64_t count;
    double *offsets;       /* nz_choose stores them unless this is nullptr */
    const uint32_t *words; /* one random word per entry; nullptr unless rounding is stochastic */
    nz_rounding rounding;
    int random_bits;
    bool needs_generic_path;
} nz_array_args;

/* The size of kernel arguments that every GPU supports. */
constexpr int NZ_MAX_ARGUMENT_BYTES = 4096;

#endif
