/* The ops that compute a block's scale and zero point, and their arithmetic, which the CPU loops
 * and the GPU kernels share. It runs in binary64 for both compute types. */
#ifndef NUMZOO_CALIBRATION_H
#define NUMZOO_CALIBRATION_H

#include "../family.h"

/* Selects the values that a maximum reduces. The first three take finite values only. NZ_NONFINITE
 * gives a positive number if there is an infinity or NaN, and otherwise 0. */
typedef enum { NZ_MAGNITUDES, NZ_ABOVE_ZERO, NZ_BELOW_ZERO, NZ_NONFINITE } nz_side;

/* What a pass over the values computes. */
typedef enum {
    NZ_MAKE_NOTHING,
    NZ_MAKE_VALUES,
    NZ_MAKE_LEVELS,   /* sets `inexact` if a result is not exact */
    NZ_MAKE_PRODUCTS, /* level * scale; likewise */
    NZ_MAKE_CODES,
    NZ_READ_CODES,
    NZ_MASK_CLIPPED, /* dy, or 0 where the format clips x */
    /* The following compute two sums for each block. Non-finite values count as 0. */
    NZ_SUM_MAGNITUDES,      /* and their count */
    NZ_SUM_SQUARES,         /* and their count */
    NZ_SUM_KEPT_MAGNITUDES, /* those above the block's offset, and their count */
    NZ_SUM_ERRORS,          /* squared, and the part due to clipping */
    NZ_SUM_GRADIENTS        /* of the scale and of the zero point; it also makes dx */
} nz_pass_operation;

/* Each step computes one result per block from the operands a and b. */
typedef enum {
    NZ_STEP_CONSTANT,
    NZ_STEP_COPY,
    NZ_STEP_MEAN,     /* of a sum a and a count b */
    NZ_STEP_BINARY32, /* a, clamped and rounded to binary32 */
    NZ_STEP_ROOT,
    NZ_STEP_FACTOR, /* a * factor */
    NZ_STEP_SUM,
    NZ_STEP_ZERO_POINT,    /* constant + a / b */
    NZ_STEP_ZERO_POINT_UP, /* constant + ceil(a / b), exactly */
    NZ_STEP_NAN_IF,        /* NaN if b > 0, else a */
    /* The following steps clamp the scale to its format's range. */
    NZ_STEP_MULTIPLE, /* a * constant */
    NZ_STEP_RANGE_UP, /* the least binary32 scale at which `constant` steps cover -b to a */
    NZ_STEP_RATIO_UP, /* as NZ_STEP_RATIO, but exact and then rounded up to binary32 */
    NZ_STEP_RATIO,    /* (a * factor / constant) / outer_scale, not yet rounded */
    NZ_STEP_FLOOR,    /* the power of two that puts a * factor in the binade of `constant` */
    NZ_STEP_CEILING   /* the least power of two that puts it at or below `constant` */
} nz_step_kind;

typedef struct {
    nz_step_kind kind;
    bool narrow; /* the input was binary32, so each operation rounds to that */
    double constant, factor;
    double smallest, largest;
} nz_block_step;

/* Ops work on numbered arrays with one entry for each block. The first two are the results. */
enum { NZ_SCALES_ARRAY, NZ_OFFSETS_ARRAY, NZ_BLOCK_ARRAY_COUNT = 8, NZ_NO_ARRAY = 255 };

/* The indices of a plan's element formats. */
enum { NZ_VALUE_FORMAT, NZ_SCALE_FORMAT, NZ_ELEMENT_FORMAT_COUNT };

/* Each comment begins with the op's `arrays`; any further entries are 0. Only the first two opcodes
 * read the tensor. */
typedef enum {
    NZ_DO_MAXIMA,      /* to: the largest finite magnitude on `side`, or 0 */
    NZ_DO_SUMS,        /* first, second: the two sums of `sum`; second may be NZ_NO_ARRAY */
    NZ_DO_STEP,        /* a, b, to: nz_evaluate_block_step */
    NZ_DO_KEEP_BETTER, /* the tried nz_candidates, then the best: nz_keep_better_candidate */
    NZ_DO_ROUNDING,    /* from, to: rounds to element format `format` */
    NZ_DO_CHOOSE,      /* from: the family's `choose`, which writes the scales and offsets */
    NZ_DO_LOAD         /* to: the spec's list of scales, or for NZ_OFFSETS_ARRAY of zero points */
} nz_opcode;

typedef struct {
    nz_opcode opcode;
    uint8_t arrays[6], format;
    union {
        nz_side side;
        nz_pass_operation sum;
        nz_rounding rounding; /* NZ_NEAREST_EVEN, or NZ_UP if that is the format's own mode */
        nz_block_step step;
    };
} nz_block_op;

NZ_FN double nz_round_to_precision(bool narrow, double result) {
    return narrow ? (double)(float)result : result;
}

NZ_FN double nz_to_binary32(double magnitude) {
    return (double)(float)(magnitude < (double)FLT_MAX ? magnitude : (double)FLT_MAX);
}

NZ_FN double nz_clamp_to_scale_range(const nz_block_step *step, double scale) {
    scale = step->smallest > scale ? step->smallest : scale;
    return step->largest < scale ? step->largest : scale;
}

NZ_FN double nz_compute_ratio_scale(const nz_block_step *step, double outer_scale, double a) {
    bool is_f32 = step->narrow;
    double scale = nz_round_to_precision(is_f32, a / nz_round_to_precision(is_f32, step->constant));
    return nz_clamp_to_scale_range(step, nz_round_to_precision(is_f32, scale / outer_scale));
}

/* The least binary32 number s with s * bound >= a; infinity if there is none. */
NZ_FN double nz_divide_up(double a, double bound) {
    float nearest = (float)nz_to_binary32(a / bound);
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits += fma((double)nearest, bound, -a) < 0 ? 1 : 0;
    memcpy(&nearest, &bits, sizeof bits);
    return (double)nearest;
}

/* The least binary32 scale at which an integer zero point lets `step_count` steps cover
 * [-below, above]. The best zero point is one of the two integers around the real-valued one. */
NZ_FN double nz_get_covering_scale(double step_count, double above, double below) {
    double estimate = floor(step_count / (1 + above / below)), scale = (double)INFINITY;
    double min_steps_below = below > 0 ? 1 : 0, max_steps_below = step_count - (above > 0 ? 1 : 0);
    NZ_UNROLL
    for (int i = 0; i < 2; i++) {
        double steps_below = estimate + i > min_steps_below ? estimate + i : min_steps_below;
        steps_below = steps_below < max_steps_below ? steps_below : max_steps_below;
        double steps_above = step_count - steps_below;
        double for_below = nz_divide_up(below, steps_below > 1 ? steps_below : 1);
        double for_above = nz_divide_up(above, steps_above > 1 ? steps_above : 1);
        double candidate = for_below > for_above ? for_below : for_above;
        scale = candidate < scale ? candidate : scale;
    }
    return scale;
}

/* ceil(a / scale) of the exact quotient. */
NZ_FN double nz_count_steps_up(double a, double scale) {
    double steps = ceil(a / scale);
    return steps * scale < a ? steps + 1 : steps;
}

NZ_FN double nz_compute_exponent_scale(const nz_block_step *step, double a) {
    double scale = nz_get_amax_binade(a) * (1 / nz_get_amax_binade(step->constant));
    double multiplier = step->kind == NZ_STEP_CEILING ? 2 : 1;
    return nz_clamp_to_scale_range(step, scale * step->constant < a ? scale * multiplier : scale);
}

NZ_FN double nz_apply_calibration_factor(const nz_block_step *step, double a) {
    return nz_round_to_precision(step->narrow,
                                 a * nz_round_to_precision(step->narrow, step->factor));
}

/* step->kind is NZ_STEP_RATIO_UP or a later kind. */
NZ_FN double nz_compute_scale_from_statistic(const nz_block_step *step, double outer_scale,
                                             double statistic) {
    double a = nz_apply_calibration_factor(step, statistic);
    if (step->kind == NZ_STEP_RATIO_UP)
        return nz_clamp_to_scale_range(step, nz_divide_up(a, step->constant * outer_scale));
    return step->kind == NZ_STEP_RATIO ? nz_compute_ratio_scale(step, outer_scale, a)
                                       : nz_compute_exponent_scale(step, a);
}

/* `outer_scale` is the product of the scales of the levels above. */
NZ_FN double nz_evaluate_block_step(const nz_block_step *step, double outer_scale, double a,
                                    double b) {
    bool is_f32 = step->narrow;
    switch (step->kind) {
    case NZ_STEP_CONSTANT:
        return step->constant;
    case NZ_STEP_COPY:
        return a;
    case NZ_STEP_MEAN:
        return a / (b > 1 ? b : 1);
    case NZ_STEP_BINARY32:
        return nz_to_binary32(a);
    case NZ_STEP_ROOT:
        return nz_round_to_precision(is_f32, sqrt(a));
    case NZ_STEP_FACTOR:
        return nz_apply_calibration_factor(step, a);
    case NZ_STEP_SUM:
        return nz_round_to_precision(is_f32, a + b);
    case NZ_STEP_ZERO_POINT:
        return nz_round_to_precision(is_f32, step->constant + nz_round_to_precision(is_f32, a / b));
    case NZ_STEP_ZERO_POINT_UP:
        return step->constant + nz_count_steps_up(a, b);
    case NZ_STEP_NAN_IF:
        return b > 0 ? (double)NAN : a;
    case NZ_STEP_RANGE_UP:
        return nz_clamp_to_scale_range(step, nz_get_covering_scale(step->constant, a, b));
    case NZ_STEP_MULTIPLE:
        return nz_clamp_to_scale_range(step, a * step->constant);
    default:
        return nz_compute_scale_from_statistic(step, outer_scale, a);
    }
}

/* A scale for each block, before and after rounding, and the squared error under it. */
typedef struct {
    double *unrounded, *scales, *errors;
} nz_candidates;

/* Replaces block i's best candidate if `tried` has a lower error, or an equal error and a smaller
 * scale. */
NZ_FN void nz_keep_better_candidate(nz_candidates tried, nz_candidates best, int64_t i) {
    double scale = tried.scales[i], error = tried.errors[i], unrounded = tried.unrounded[i];
    double best_scale = best.scales[i], best_error = best.errors[i],
           best_unrounded = best.unrounded[i];
    /* Errors that overflow binary64 cannot be compared, so the earlier candidate is kept. */
    bool is_tie = (error == best_error) & (error <= DBL_MAX);
    bool is_better = (error < best_error) | (is_tie & (scale < best_scale));
    best.unrounded[i] = is_better ? unrounded : best_unrounded;
    best.scales[i] = is_better ? scale : best_scale;
    best.errors[i] = is_better ? error : best_error;
}

#endif
