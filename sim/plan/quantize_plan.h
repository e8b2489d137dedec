/* How a format quantizes a tensor of one shape, as plain data that every back end runs. A value
 * is (element - zero point) times its block's scale at each level. */
#ifndef NZ_PLAN_QUANTIZE_PLAN_H
#define NZ_PLAN_QUANTIZE_PLAN_H

#include "numzoo/detail/calibration.h"
#include "numzoo/detail/codec_geometry.h"
#include "plan/block_layout.h"

constexpr int NZ_MAX_SCALE_LEVELS = 2;
constexpr int NZ_MAX_BLOCK_OPS = 160;

/* One scale for each block of a layout, and the ops that calibrate it. */
typedef struct {
    nz_block_layout layout;
    bool has_scales, has_offsets; /* an offset is a zero point or a threshold */
    int bits;                     /* stored for each block */
    int op_count;
    nz_block_op ops[NZ_MAX_BLOCK_OPS];
} nz_scale_level;

typedef struct {
    const nz_format *format; /* borrowed */
    const nz_format *element_formats[NZ_ELEMENT_FORMAT_COUNT];
    uint64_t seed, stream;
    nz_rounding rounding;
    nz_dtype compute_type; /* NZ_F32 if that gives the same bits as NZ_F64 */
    bool f32_steps;        /* each scaling step rounds to binary32 */
    /* True if levels[0] gives every block these parameters without reading any value. */
    bool is_uniform;
    double uniform_scale, uniform_offset;
    /* Level 0 has the format's blocks. Each further level has one scale for the tensor, and is
     * calibrated before the levels below it. */
    int level_count;
    nz_scale_level levels[NZ_MAX_SCALE_LEVELS];
    nz_codec_geometry codec_geometry; /* for a block codec, whose level 0 has no scales or ops */
} nz_quantize_plan;

/* Reads only the type and shape of `x`. `format` is not `none`. `plan` need not be initialised, and
 * owns nothing. */
nz_status nz_plan_quantization(const nz_format *format, const nz_tensor *x,
                               const nz_placement *placement, nz_quantize_plan *plan,
                               nz_error *error);

/* A level whose one "scale" is the largest finite magnitude of `x` on `side`. */
void nz_plan_maximum(const nz_tensor *x, nz_side side, nz_scale_level *level);

double nz_get_bits_per_value(const nz_quantize_plan *plan);

/* The bits of precision that an element times its scale at level 0 can have. */
NZ_BACKEND_API int nz_get_product_precision(const nz_quantize_plan *plan);

#endif
