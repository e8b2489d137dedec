/* The calibration rules. Each appends ops to a scale level, and does no arithmetic on data. */
#include "plan/calibration.h"

#include <assert.h>
#include <math.h>

enum {
    SCALES = NZ_SCALES_ARRAY,
    OFFSETS = NZ_OFFSETS_ARRAY,
    FIRST,
    SECOND,
    ERRORS,
    BEST_UNROUNDED,
    BEST_SCALES,
    BEST_ERRORS
};
static_assert((int)BEST_ERRORS < (int)NZ_BLOCK_ARRAY_COUNT);

typedef struct {
    const nz_format *format, *scale_format;
    nz_scale_level *level;
    nz_block_step step; /* the fields that the level's steps share */
} op_builder;

static nz_block_op *append_op(const op_builder *builder) {
    assert(builder->level->op_count < NZ_MAX_BLOCK_OPS);
    return &builder->level->ops[builder->level->op_count++];
}

static nz_block_step *add_step(const op_builder *builder, nz_step_kind kind, double constant,
                               uint8_t a, uint8_t b, uint8_t to) {
    nz_block_op *op = append_op(builder);
    *op = (nz_block_op){NZ_DO_STEP, {a, b, to}, .step = builder->step};
    op->step.kind = kind;
    op->step.constant = constant;
    return &op->step;
}

static void add_unary_step(const op_builder *builder, nz_step_kind kind, uint8_t from, uint8_t to) {
    add_step(builder, kind, 0, from, from, to);
}

static void add_constant(const op_builder *builder, double value, uint8_t to) {
    add_step(builder, NZ_STEP_CONSTANT, value, to, to, to);
}

static void add_maxima(const op_builder *builder, nz_side side, uint8_t to) {
    *append_op(builder) = (nz_block_op){NZ_DO_MAXIMA, {to}, .side = side};
}

/* Into FIRST. It overwrites SECOND. */
static void add_means(const op_builder *builder, nz_pass_operation sum) {
    *append_op(builder) = (nz_block_op){NZ_DO_SUMS, {FIRST, SECOND}, .sum = sum};
    add_step(builder, NZ_STEP_MEAN, 0, FIRST, SECOND, FIRST);
}

static void add_scale_rounding(const op_builder *builder, uint8_t unrounded) {
    *append_op(builder) = (nz_block_op){NZ_DO_ROUNDING,
                                        {unrounded, SCALES},
                                        NZ_SCALE_FORMAT,
                                        .rounding = builder->scale_format->traits.rounding};
}

static void add_list(const op_builder *builder, const nz_argument *values, uint8_t to) {
    if (values->count == 1)
        add_constant(builder, values->list[0], to);
    else
        *append_op(builder) = (nz_block_op){NZ_DO_LOAD, .arrays = {to}};
}

static void calibrate_by_family(const op_builder *builder) {
    const nz_sharing *sharing = &builder->format->traits.sharing;
    if (sharing->source == NZ_FROM_AMAX) {
        add_maxima(builder, NZ_MAGNITUDES, FIRST);
    } else {
        add_means(builder, NZ_SUM_MAGNITUDES);
        add_unary_step(builder, NZ_STEP_BINARY32, FIRST, FIRST);
    }
    *append_op(builder) = (nz_block_op){NZ_DO_CHOOSE, .arrays = {FIRST}};
    if (sharing->scale_by_kept) {
        add_means(builder, NZ_SUM_KEPT_MAGNITUDES);
        add_unary_step(builder, NZ_STEP_BINARY32, FIRST, SCALES);
    }
}

/* Rounds the candidate scales in `unrounded`, and sums the squared errors under them. */
static void measure_scales(const op_builder *builder, uint8_t unrounded, uint8_t errors) {
    add_scale_rounding(builder, unrounded);
    *append_op(builder) = (nz_block_op){NZ_DO_SUMS, {errors, NZ_NO_ARRAY}, .sum = NZ_SUM_ERRORS};
}

/* Keeps those of the candidate scales in SECOND that have a lower error than the best so far. */
static void try_scales(const op_builder *builder) {
    measure_scales(builder, SECOND, ERRORS);
    *append_op(builder) =
        (nz_block_op){NZ_DO_KEEP_BETTER,
                      .arrays = {SECOND, SCALES, ERRORS, BEST_UNROUNDED, BEST_SCALES, BEST_ERRORS}};
}

static void try_scale_multiple(const op_builder *builder, double ratio) {
    add_step(builder, NZ_STEP_MULTIPLE, ratio, FIRST, FIRST, SECOND);
    try_scales(builder);
}

/* The ratios are computed with sqrt alone, which is correctly rounded on every machine. */
static void search_scales(const op_builder *builder) {
    double root = sqrt(sqrt(2));
    const double quarters[] = {1, root, sqrt(2), root * sqrt(2)};
    add_unary_step(builder, NZ_STEP_COPY, BEST_UNROUNDED, FIRST);
    for (int j = 0; j < 24; j++)
        if (j != 20)
            try_scale_multiple(builder, ldexp(quarters[j % 4], j / 4 - 5));
    for (int round = 0; round < 4; round++) {
        root = sqrt(root);
        add_unary_step(builder, NZ_STEP_COPY, BEST_UNROUNDED, FIRST);
        try_scale_multiple(builder, 1 / root);
        try_scale_multiple(builder, root);
    }
}

/* The magnitude that `rule` compares a block's statistic with. A power-of-two rule other than
 * NZ_RULE_FLOOR takes the least scale that puts the statistic at or below it. */
static double get_rule_bound(const nz_traits *element, nz_scale_rule rule) {
    const double largest = element->largest / element->headroom;
    const double top_binade = ldexp(1, ilogb(largest));
    switch (rule) {
    case NZ_RULE_NEAREST:
    case NZ_RULE_FOUR_OVER_SIX:
        return element->absmax_bound / element->headroom;
    case NZ_RULE_CEIL:
        return element->lowest < 0 ? fmin(largest, -element->lowest / element->headroom) : largest;
    case NZ_RULE_EVEN: /* the last magnitude that does not round up to the next binade */
        return top_binade * nextafter(2 - ldexp(1, -element->precision), 0);
    case NZ_RULE_CEIL_AMAX:
        return top_binade;
    default:
        return largest;
    }
}

/* The step from the statistic in FIRST to the rule's scale; with `is_second`, to its second
 * candidate. */
static void add_rule_step(const op_builder *builder, bool is_second, uint8_t to) {
    nz_scale_rule rule = builder->format->scaling.rule;
    if (rule == NZ_RULE_MSE)
        rule = is_second ? NZ_RULE_CEIL : NZ_RULE_FLOOR;
    const double bound = get_rule_bound(&builder->format->traits, rule);
    if (builder->scale_format->traits.is_exponent)
        add_step(builder, rule == NZ_RULE_FLOOR ? NZ_STEP_FLOOR : NZ_STEP_CEILING, bound, FIRST,
                 FIRST, to);
    else if (rule == NZ_RULE_CEIL)
        add_step(builder, NZ_STEP_RATIO_UP, bound, FIRST, FIRST, to);
    else
        add_step(builder, NZ_STEP_RATIO, is_second ? 4 : bound, FIRST, FIRST, to);
}

static void add_fixed_limit(const op_builder *builder, double limit, uint8_t to) {
    add_constant(builder, nz_round_to_precision(builder->step.narrow, limit), to);
}

static void calibrate_symmetric(const op_builder *builder) {
    const nz_scaling *scaling = &builder->format->scaling;
    if (scaling->calibration == NZ_FIXED) {
        add_fixed_limit(builder, scaling->max, FIRST);
    } else if (scaling->calibration == NZ_RMS) {
        add_means(builder, NZ_SUM_SQUARES);
        add_unary_step(builder, NZ_STEP_ROOT, FIRST, FIRST);
    } else {
        add_maxima(builder, NZ_MAGNITUDES, FIRST);
    }
    const bool has_two_candidates =
        scaling->rule == NZ_RULE_FOUR_OVER_SIX || scaling->rule == NZ_RULE_MSE;
    if (!has_two_candidates && scaling->calibration != NZ_MSE) {
        add_rule_step(builder, false, SCALES);
        if (!builder->scale_format->traits.is_exponent)
            add_scale_rounding(builder, SCALES);
        return;
    }
    add_rule_step(builder, false, BEST_UNROUNDED);
    measure_scales(builder, BEST_UNROUNDED, BEST_ERRORS);
    add_unary_step(builder, NZ_STEP_COPY, SCALES, BEST_SCALES);
    if (has_two_candidates) {
        add_rule_step(builder, true, SECOND);
        try_scales(builder);
    }
    if (scaling->calibration == NZ_MSE)
        search_scales(builder);
    add_unary_step(builder, NZ_STEP_COPY, BEST_SCALES, SCALES);
}

static void calibrate_with_zero_point(const op_builder *builder) {
    const nz_scaling *scaling = &builder->format->scaling;
    const nz_traits *traits = &builder->format->traits;
    constexpr uint8_t above = FIRST;
    constexpr uint8_t below = SECOND;
    if (scaling->calibration == NZ_FIXED) {
        add_fixed_limit(builder, NZ_MAX(scaling->max, 0), above);
        add_fixed_limit(builder, NZ_MAX(-scaling->min, 0), below);
    } else {
        add_maxima(builder, NZ_ABOVE_ZERO, above);
        add_maxima(builder, NZ_BELOW_ZERO, below);
    }
    add_unary_step(builder, NZ_STEP_FACTOR, above, above);
    add_unary_step(builder, NZ_STEP_FACTOR, below, below);
    const bool rounds_up = scaling->rule == NZ_RULE_CEIL;
    if (!rounds_up)
        add_step(builder, NZ_STEP_SUM, 0, above, below, above);
    nz_block_step *ratio = add_step(builder, rounds_up ? NZ_STEP_RANGE_UP : NZ_STEP_RATIO,
                                    traits->largest - traits->lowest, above, below, SCALES);
    ratio->factor = 1;
    add_scale_rounding(builder, SCALES);
    add_step(builder, rounds_up ? NZ_STEP_ZERO_POINT_UP : NZ_STEP_ZERO_POINT, traits->lowest, below,
             SCALES, OFFSETS);
    *append_op(builder) = (nz_block_op){
        NZ_DO_ROUNDING, {OFFSETS, OFFSETS}, NZ_VALUE_FORMAT, .rounding = NZ_NEAREST_EVEN};
}

void nz_plan_block_calibration(const nz_quantize_plan *plan, nz_scale_level *level) {
    const nz_format *format = plan->format, *scale_format = plan->element_formats[NZ_SCALE_FORMAT];
    /* The factor and every bound are divided by the element's headroom, a power of two. That
     * changes no quotient, and keeps amax * factor from overflowing. */
    const op_builder builder = {format,
                                scale_format,
                                level,
                                {.narrow = plan->f32_steps,
                                 .factor = format->scaling.factor / format->traits.headroom,
                                 .smallest = scale_format ? scale_format->traits.smallest : 0,
                                 .largest = scale_format ? scale_format->traits.largest : 0}};
    if (plan->is_uniform) {
        add_constant(&builder, plan->uniform_scale, SCALES);
        if (level->has_offsets)
            add_constant(&builder, plan->uniform_offset, OFFSETS);
    } else if (format->traits.sharing.source == NZ_FROM_LISTS) {
        add_list(&builder, format->traits.sharing.scales, SCALES);
        add_list(&builder, format->traits.sharing.zero_points, OFFSETS);
    } else if (!scale_format) {
        calibrate_by_family(&builder);
    } else if (format->scaling.zero_point) {
        calibrate_with_zero_point(&builder);
    } else {
        calibrate_symmetric(&builder);
    }
    if (format->scaling.nan_blocks) {
        add_maxima(&builder, NZ_NONFINITE, FIRST);
        add_step(&builder, NZ_STEP_NAN_IF, 0, SCALES, FIRST, SCALES);
    }
}

void nz_plan_maximum(const nz_tensor *x, nz_side side, nz_scale_level *level) {
    nz_plan_single_block(x, &level->layout);
    level->has_scales = true;
    level->has_offsets = false;
    level->bits = level->op_count = 0;
    add_maxima(&(op_builder){.level = level}, side, SCALES);
}

void nz_plan_tensor_scale(const nz_quantize_plan *plan, const nz_tensor *x, nz_scale_level *level) {
    const nz_scaling *scaling = &plan->format->scaling;
    const op_builder builder = {
        .level = level,
        .step = {
            .narrow = plan->f32_steps, .factor = 1, .smallest = FLT_TRUE_MIN, .largest = FLT_MAX}};
    double max_scale = scaling->format->traits.largest;
    if (scaling->rule == NZ_RULE_FOUR_OVER_SIX) /* headroom for scales 1.5 times as large */
        max_scale = ldexp(1, ilogb(max_scale));
    nz_plan_maximum(x, NZ_MAGNITUDES, level);
    level->bits = 32;
    add_step(&builder, scaling->rule == NZ_RULE_CEIL ? NZ_STEP_RATIO_UP : NZ_STEP_RATIO,
             get_rule_bound(&plan->format->traits, scaling->rule) * max_scale, SCALES, SCALES,
             SCALES);
    if (!plan->f32_steps)
        add_unary_step(&builder, NZ_STEP_BINARY32, SCALES, SCALES);
}
