#include "format/keys.h"

#include "presets.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    ROUNDING,
    RANDOM_BITS,
    OVERFLOW_RULE,
    SCALE,
    CALIBRATION,
    FACTOR,
    MIN,
    MAX,
    SCALE_RULE,
    TENSOR_SCALE,
    ZERO_POINT_ORDER,
    NONFINITE,
    BLOCK_SIZE,
    TILE_SIZE,
    AXIS /* last: the only one that a block codec takes */
};

enum { SATURATE, SPECIAL, PROPAGATE };

/* `help` says when a key applies. */
#define WITH_SCALE "to an element format with a scale, as in scale=binary32"
#define WITH_BLOCKS                                                                                \
    "to a format with blocks; an element format gets them from a scale, as in scale=binary32"
static const nz_parameter keys[] = {
    {"rounding", NZ_CHOICE, 0, 0, "nearest_even|nearest_away|toward_zero|up|down|odd|stochastic",
     "nearest_even", ""},
    {"random_bits", NZ_INTEGER, 1, 32, nullptr, "16", ""},
    {"overflow", NZ_CHOICE, 0, 0, "saturate|special|propagate", NZ_DERIVED, ""},
    {"scale", NZ_CHOICE, 0, 0, nullptr, NZ_DERIVED, ""},
    {"calibration", NZ_CHOICE, 0, 0, "absmax|minmax|rms|fixed|mse", "absmax", WITH_SCALE},
    {"calibration_factor", NZ_REAL, 1e-30, 1e38, nullptr, NZ_DERIVED, WITH_SCALE},
    {"min", NZ_REAL, -FLT_MAX, FLT_MAX, nullptr, NZ_REQUIRED, "with calibration=fixed"},
    {"max", NZ_REAL, -FLT_MAX, FLT_MAX, nullptr, NZ_REQUIRED, "with calibration=fixed"},
    {"scale_rule", NZ_CHOICE, 0, 0, "nearest|four_over_six|floor|ceil|mse|even|ceil_amax",
     NZ_DERIVED, WITH_SCALE},
    {"tensor_scale", NZ_CHOICE, 0, 0, "none|binary32", "none", WITH_SCALE},
    {"zero_point_order", NZ_CHOICE, 0, 0, "before|after", "before",
     "to a scaled integer format with a zero point, as in calibration=minmax"},
    {"nonfinite", NZ_CHOICE, 0, 0, "element|block", "element", "with scale=e8m0"},
    {"block_size", NZ_INTEGER, -1, 0x1p48, nullptr, NZ_DERIVED, WITH_BLOCKS},
    {"tile_size", NZ_REAL, 1e-9, 0x1p48, nullptr, NZ_DERIVED, WITH_BLOCKS},
    {"axis", NZ_INTEGER, -NZ_MAX_RANK, NZ_MAX_RANK - 1, nullptr, NZ_DERIVED, WITH_BLOCKS},
};

nz_status nz_consume_rounding_keys(nz_spec *spec, nz_format *format, const nz_spec_entry **scale,
                                   nz_error *error) {
    nz_argument rounding, random_bits, overflow;
    NZ_TRY(nz_consume_argument(spec, &keys[ROUNDING], &rounding, error));
    NZ_TRY(nz_consume_argument(spec, &keys[RANDOM_BITS], &random_bits, error));
    NZ_TRY(nz_consume_argument(spec, &keys[OVERFLOW_RULE], &overflow, error));
    *scale = nz_spec_consume_key(spec, keys[SCALE].name);
    if (*scale && strcasecmp((*scale)->value, NZ_NO_FORMAT) == 0)
        *scale = nullptr;
    format->traits.rounding = (nz_rounding)rounding.number;
    format->traits.scaled = *scale != nullptr;
    format->traits.special_overflow =
        overflow.given ? overflow.number == SPECIAL : spec->overflows && !*scale;
    format->traits.propagate_infinity = overflow.given && overflow.number == PROPAGATE;
    format->random_bits = (int)random_bits.number;
    return NZ_OK;
}

static nz_status consume_fixed_range(nz_spec *spec, nz_scaling *scaling, nz_error *error) {
    nz_argument min, max;
    NZ_TRY(nz_consume_argument(spec, &keys[MIN], &min, error));
    NZ_TRY(nz_consume_argument(spec, &keys[MAX], &max, error));
    scaling->min = min.number;
    scaling->max = max.number;
    scaling->zero_point = min.number != -max.number;
    if (min.number < max.number)
        return NZ_OK;
    return nz_reject_combination(spec, error, "min=%g, max=%g: expected min below max", min.number,
                                 max.number);
}

/* Returns a message if the element format, the scale format and the keys conflict, or nullptr. */
static const char *find_scaling_conflict(const nz_traits *element, const nz_scaling *scaling) {
    const nz_traits *scale = &scaling->format->traits;
    if (scaling->rule != NZ_RULE_CEIL && (scaling->rule >= NZ_RULE_FLOOR) != scale->is_exponent)
        return "scale_rule is even, ceil_amax, floor, ceil or mse with scale=e8m0, and nearest, "
               "ceil or four_over_six with other scales";
    if (scaling->zero_point && !element->is_integer)
        return "a zero point (minmax, or a fixed range that is not symmetric) needs an integer "
               "format with frac_width=0";
    if (scaling->zero_point && (scale->is_exponent || scaling->tensor_scale))
        return "a zero point cannot go with scale=e8m0 or a tensor_scale";
    if (scaling->rule == NZ_RULE_FOUR_OVER_SIX && element->largest != 6)
        return "scale_rule=four_over_six needs elements that end at 6, such as e2m1";
    if (scaling->tensor_scale && (scale->is_exponent || scaling->calibration == NZ_FIXED ||
                                  element->absmax_bound * scale->largest > FLT_MAX))
        return "tensor_scale needs block scales of a narrow range, such as scale=e4m3, that are "
               "calibrated on the data";
    if (element->absmax_bound > FLT_MAX || element->absmax_bound < FLT_MIN)
        return "to be scaled, a format's largest value must be positive and within binary32's "
               "range";
    if (element->precision + scale->precision + (scaling->tensor_scale ? FLT_MANT_DIG : 0) >
            DBL_MANT_DIG + (scale->precision == 1) ||
        element->quantum < 0x1p-700)
        return "its scaled values would not all be binary64 numbers; its elements or its scale "
               "need fewer significant bits";
    return nullptr;
}

/* Stochastic rounding is unbiased only if nothing is clipped. A fixed range is not calibrated, and
 * calibration=mse clips on purpose. */
static nz_scale_rule get_default_rule(const nz_format *format) {
    const nz_scaling *scaling = &format->scaling;
    if (format->traits.rounding == NZ_STOCHASTIC && scaling->calibration != NZ_FIXED &&
        scaling->calibration != NZ_MSE)
        return NZ_RULE_CEIL;
    return scaling->format->traits.is_exponent ? NZ_RULE_FLOOR : NZ_RULE_NEAREST;
}

/* Sets `flag` if the key has its second choice. */
static nz_status consume_flag(nz_spec *spec, int key, bool *flag, nz_error *error) {
    nz_argument choice;
    NZ_TRY(nz_consume_argument(spec, &keys[key], &choice, error));
    *flag = choice.number > 0;
    return NZ_OK;
}

nz_status nz_consume_scaling_keys(nz_spec *spec, nz_format *format, nz_error *error) {
    nz_scaling *scaling = &format->scaling;
    nz_argument calibration, factor, rule;
    NZ_TRY(nz_consume_argument(spec, &keys[CALIBRATION], &calibration, error));
    NZ_TRY(nz_consume_argument(spec, &keys[FACTOR], &factor, error));
    NZ_TRY(nz_consume_argument(spec, &keys[SCALE_RULE], &rule, error));
    NZ_TRY(consume_flag(spec, TENSOR_SCALE, &scaling->tensor_scale, error));
    scaling->calibration = (nz_calibration)calibration.number;
    scaling->factor = factor.given ? factor.number : format->traits.headroom;
    scaling->rule = rule.given ? (nz_scale_rule)rule.number : get_default_rule(format);
    scaling->zero_point = scaling->calibration == NZ_MINMAX;
    if (scaling->calibration == NZ_FIXED)
        NZ_TRY(consume_fixed_range(spec, scaling, error));
    const bool is_exponent = scaling->format->traits.is_exponent;
    if (scaling->zero_point)
        NZ_TRY(consume_flag(spec, ZERO_POINT_ORDER, &scaling->zero_point_after, error));
    if (is_exponent)
        NZ_TRY(consume_flag(spec, NONFINITE, &scaling->nan_blocks, error));
    const char *conflict = find_scaling_conflict(&format->traits, scaling);
    if (conflict)
        return nz_reject_combination(spec, error, "%s", conflict);
    if (scaling->rule != NZ_RULE_CEIL || is_exponent)
        return NZ_OK;
    return nz_format_with_rounding(scaling->format, NZ_UP, &scaling->upward_format, error);
}

static nz_status read_block_size(const char *text, nz_block_rule *block, nz_error *error) {
    int keyword_index = nz_find_choice_index("channel|tensor", text);
    block->kind = keyword_index == 0 ? NZ_BLOCK_CHANNEL : NZ_BLOCK_TENSOR;
    if (keyword_index >= 0)
        return NZ_OK;
    char *end = nullptr;
    for (const char *c = text; block->rank < NZ_MAX_RANK; c = end + 1) {
        int64_t size = block->sizes[block->rank++] = strtoll(c, &end, 10);
        if (size == 0 || (double)size < keys[BLOCK_SIZE].least ||
            (double)size > keys[BLOCK_SIZE].most)
            break;
        end += strspn(end, " \t");
        block->kind = block->rank == 1 ? NZ_BLOCK_RUN : NZ_BLOCK_TILE;
        if (*end == '\0')
            return NZ_OK;
        if (*end != 'x' && *end != 'X')
            break;
    }
    return nz_bad_input(
        error,
        "block_size cannot be '%.80s' (allowed: a length such as 32, a tile such as "
        "16x16, -1 for a whole axis, channel, tensor)",
        text);
}

static nz_status consume_block_shape(nz_spec *spec, nz_format *format, nz_error *error) {
    nz_block_rule *block = &format->block;
    const nz_spec_entry *size = nz_spec_consume_key(spec, keys[BLOCK_SIZE].name);
    bool size_given = size && !size->inherited;
    nz_argument tile;
    NZ_TRY(nz_consume_argument(spec, &keys[TILE_SIZE], &tile, error));
    if (tile.given && size_given)
        return nz_bad_input(error, "block_size=%.40s, tile_size=%g: expected one of them, not both",
                            size->value, tile.number);
    if (tile.number > 1 && tile.number != floor(tile.number))
        return nz_bad_input(
            error, "tile_size=%s: expected an integer of at least 1, or a fraction in (0, 1)",
            nz_number_to_text(tile.number).chars);
    bool fixed = format->scaling.format && format->scaling.calibration == NZ_FIXED;
    const char *fallback =
        format->scaling.format ? "channel" : format->traits.sharing.default_block;
    block->kind = NZ_BLOCK_SUBCHANNEL;
    block->tile_size = tile.number;
    if (!tile.given)
        NZ_TRY(read_block_size(fixed && !size_given ? "tensor"
                               : size               ? size->value
                                                    : fallback,
                               block, error));
    if (fixed && block->kind != NZ_BLOCK_TENSOR)
        return nz_reject_combination(spec, error,
                                     "calibration=fixed has one scale: block_size=tensor");
    return NZ_OK;
}

nz_status nz_consume_block_keys(nz_spec *spec, nz_format *format, nz_error *error) {
    const nz_sharing *sharing = &format->traits.sharing;
    nz_argument axis;
    NZ_TRY(nz_consume_argument(spec, &keys[AXIS], &axis, error));
    format->block.has_axis = axis.given;
    format->block.axis = (int)axis.number;
    if (nz_is_codec(format->family))
        return NZ_OK;
    if (sharing->source != NZ_FROM_LISTS)
        return consume_block_shape(spec, format, error);
    bool single = sharing->scales->count == 1 && sharing->zero_points->count == 1;
    format->block.kind = single ? NZ_BLOCK_TENSOR : NZ_BLOCK_INDEX;
    for (int key = BLOCK_SIZE; key <= TILE_SIZE; key++)
        if (nz_spec_consume_key(spec, keys[key].name))
            return nz_bad_input(error,
                                "%s does not apply: its parameters are given for the tensor "
                                "or for each index of `axis`",
                                keys[key].name);
    return NZ_OK;
}

nz_status nz_reject_unknown_keys(const nz_spec *spec, const nz_family *family, nz_error *error) {
    const char *names[NZ_MAX_PARAMETERS + NZ_COUNT(keys)];
    int count = 0;
    for (int i = 0; family && i < family->parameter_count; i++)
        names[count++] = family->parameters[i].name;
    for (int i = nz_is_codec(family) ? AXIS : 0; family && i < NZ_COUNT(keys); i++)
        names[count++] = keys[i].name;
    for (int i = 0; i < spec->count; i++) {
        int name_index = 0;
        while (name_index < count && strcmp(names[name_index], spec->pairs[i].key) != 0)
            name_index++;
        if (name_index == count && family && !nz_is_codec(family) &&
            strcmp(spec->pairs[i].key, "zero_point") == 0)
            return nz_bad_input(error, "unknown parameter 'zero_point'; calibration=minmax gives "
                                       "an integer format one, and `affine` takes yours");
        if (name_index == count)
            return nz_reject_unknown_name(error, "parameter", spec->pairs[i].key, names, count);
    }
    return NZ_OK;
}

nz_status nz_reject_unused_keys(const nz_spec *spec, nz_error *error) {
    for (const nz_spec_entry *pair = spec->pairs; pair < spec->pairs + spec->count; pair++)
        for (int key = 0; key < NZ_COUNT(keys) && !pair->used && !pair->inherited; key++)
            if (strcmp(keys[key].name, pair->key) == 0)
                return nz_reject_combination(spec, error, "%s applies only %s", pair->key,
                                             keys[key].help);
    return NZ_OK;
}

static void write_key(nz_text *text, int key, double number) {
    nz_text_add(text, ",%s=", keys[key].name);
    nz_write_value(text, &keys[key], &(nz_argument){.number = number});
}

static void write_scaling(nz_text *text, const nz_scaling *scaling) {
    const char *label = scaling->format->label;
    if (strchr(label, ':'))
        nz_text_add(text, ",scale=(%s)", scaling->format->spec);
    else
        nz_text_add(text, ",scale=%s", nz_preset_name(label) ? nz_preset_name(label) : label);
    write_key(text, CALIBRATION, scaling->calibration);
    write_key(text, FACTOR, scaling->factor);
    if (scaling->calibration == NZ_FIXED) {
        write_key(text, MIN, scaling->min);
        write_key(text, MAX, scaling->max);
    }
    write_key(text, SCALE_RULE, scaling->rule);
    write_key(text, TENSOR_SCALE, scaling->tensor_scale);
    if (scaling->zero_point)
        write_key(text, ZERO_POINT_ORDER, scaling->zero_point_after);
    if (scaling->format->traits.is_exponent)
        write_key(text, NONFINITE, scaling->nan_blocks);
}

static void write_block(nz_text *text, const nz_block_rule *block, bool from_lists) {
    if (block->kind == NZ_BLOCK_SUBCHANNEL)
        write_key(text, TILE_SIZE, block->tile_size);
    else if (!from_lists && (block->kind == NZ_BLOCK_CHANNEL || block->kind == NZ_BLOCK_TENSOR))
        nz_text_add(text, ",block_size=%s", block->kind == NZ_BLOCK_CHANNEL ? "channel" : "tensor");
    for (int i = 0; i < block->rank; i++)
        nz_text_add(text, "%s%" PRId64, i ? "x" : ",block_size=", block->sizes[i]);
}

void nz_write_shared_keys(nz_text *text, const nz_format *format) {
    if (format->scaling.format)
        write_scaling(text, &format->scaling);
    if (!nz_is_codec(format->family))
        write_block(text, &format->block, format->traits.sharing.source == NZ_FROM_LISTS);
    if (format->block.has_axis)
        write_key(text, AXIS, format->block.axis);
    if (nz_is_codec(format->family))
        return;
    write_key(text, ROUNDING, format->traits.rounding);
    if (format->traits.rounding == NZ_STOCHASTIC)
        write_key(text, RANDOM_BITS, format->random_bits);
    write_key(text, OVERFLOW_RULE,
              format->traits.propagate_infinity ? PROPAGATE
              : format->traits.special_overflow ? SPECIAL
                                                : SATURATE);
}
