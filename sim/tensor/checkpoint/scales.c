/* Finding the scale of each 8-bit weight. Under every name, including `weight_scale_inv`, the
 * stored number multiplies the codes. */
#include "tensor/checkpoint/names.h"
#include "tensor/checkpoint/quantized.h"

#include <stdlib.h>
#include <string.h>

static bool is_fp8(nz_dtype type) {
    return type >= NZ_E4M3 && type <= NZ_E5M2FNUZ;
}

/* The length of the name without the `_data` of Quanto or the `_qdata` of torchao. */
static size_t get_stem_length(const char *name) {
    size_t length = strlen(name);
    return nz_ends_with_any(name, "_qdata")  ? length - strlen("_qdata")
           : nz_ends_with_any(name, "_data") ? length - strlen("_data")
                                             : length;
}

const nz_file_entry *nz_find_weight_scale(const nz_tensor_file *file, const nz_file_entry *weight) {
    const nz_file_entry *scale = nz_find_related_entry(
        file, weight->name, get_stem_length(weight->name), "_scale_inv|_scale|_scales|.scale");
    if (scale || !nz_equals_any(nz_get_leaf_name(weight->name), "weight|kernel"))
        return scale;
    return nz_find_sibling(file, weight,
                           "scale_weight|qscale_weight|w_scale|scale_inv|scale|scales");
}

/* A further scale, which would have to be combined with `scale` in some way. */
static const nz_file_entry *find_second_scale(const nz_tensor_file *file,
                                              const nz_file_entry *weight,
                                              const nz_file_entry *scale) {
    static const char *const suffixes[] = {"_scale", "_scale_2", "_global_scale",
                                           "_outer_scale_denominator"};
    for (int i = 0; i < NZ_COUNT(suffixes); i++) {
        const nz_file_entry *other = nz_find_suffixed(file, weight, suffixes[i]);
        if (other && other != scale)
            return other;
    }
    return nullptr;
}

static nz_status check_scale(const nz_tensor_file *file, const nz_file_entry *weight,
                             const nz_file_entry *scale, const nz_file_entry *zero_point,
                             nz_weight_scale *link, nz_error *error) {
    const nz_file_entry *second_scale = find_second_scale(file, weight, scale);
    if (second_scale)
        return nz_bad_input(error, "it has two scales, '%.200s' and '%.200s'; expected one",
                            scale->name, second_scale->name);
    if (scale->unreadable || (nz_is_integer(scale->layout.type) && scale->layout.type != NZ_U8))
        return nz_bad_input(error,
                            "its scale '%.200s' has an unsupported type; expected a floating-point "
                            "type, or E8M0 exponents in uint8",
                            scale->name);
    if (!nz_match_scale_shape(file, weight, &scale->layout, link))
        return nz_bad_input(error,
                            "its scale '%.200s' has shape %s, which does not fit the weight's %s; "
                            "expected a scale for the tensor, or each expert, row, group or tile",
                            scale->name, nz_shape_to_text(&scale->layout).chars,
                            nz_shape_to_text(&weight->layout).chars);
    if (zero_point && (zero_point->unreadable ||
                       nz_tensor_count(&zero_point->layout) != nz_tensor_count(&scale->layout)))
        return nz_bad_input(error, "its zero point '%.200s' has shape %s; expected its scale's %s",
                            zero_point->name, nz_shape_to_text(&zero_point->layout).chars,
                            nz_shape_to_text(&scale->layout).chars);
    return NZ_OK;
}

static nz_status link_scale(const nz_tensor_file *file, nz_file_entry *weight,
                            const nz_file_entry *scale, nz_error *error) {
    const nz_file_entry *zero_point = nz_find_related_entry(
        file, weight->name, get_stem_length(weight->name), "_zero_point|_offset");
    if (!zero_point)
        zero_point = nz_find_sibling(file, weight, "zero_point|zeros|zero");
    nz_weight_scale link = {.parameter_indices = {scale - file->entries}, .parameter_count = 1};
    if (zero_point)
        link.parameter_indices[link.parameter_count++] = zero_point - file->entries;
    NZ_TRY(check_scale(file, weight, scale, zero_point, &link, error));
    weight->scale = malloc(sizeof link);
    if (!weight->scale)
        return nz_out_of_memory(error);
    *weight->scale = link;
    return NZ_OK;
}

/* A tensor that is named as the scale of a weight that the file lacks. */
static const nz_file_entry *find_orphan_scale(const nz_tensor_file *file) {
    for (auto entry = file->entries; entry < file->entries + file->count; entry++)
        if (nz_ends_with_any(entry->name, "weight_scale|weight_scale_inv") &&
            !nz_find_sibling(file, entry, "weight|weight_packed|_weight_qdata"))
            return entry;
    return nullptr;
}

/* An FP8 weight without a scale is a plain cast, unless the checkpoint indicates a missing
 * scale. */
static nz_status check_unscaled(const nz_tensor_file *file, const nz_file_entry *weight,
                                const nz_file_entry *orphan_scale, bool is_partial,
                                nz_error *error) {
    const nz_file_entry *sibling = nz_find_scale_like_sibling(file, weight);
    if (!sibling && is_partial)
        return nz_bad_input(error, "its scale may be in another shard; pass the model directory");
    if (sibling || orphan_scale)
        return nz_bad_input(error,
                            "it holds FP8 codes, but '%.200s' cannot be matched to it as a scale; "
                            "expected the name '%.200s_scale'",
                            (sibling ? sibling : orphan_scale)->name, weight->name);
    if (file->config.is_quantized)
        return nz_bad_input(error,
                            "it holds FP8 codes and config.json has a quantization_config, but "
                            "there is no scale such as '%.200s_scale'",
                            weight->name);
    return NZ_OK;
}

nz_status nz_identify_quantized_weights(nz_tensor_file *file, bool is_partial, nz_error *error) {
    nz_mark_packed_weights(file);
    const nz_file_entry *orphan_scale = find_orphan_scale(file);
    for (nz_file_entry *entry = file->entries; entry < file->entries + file->count; entry++) {
        nz_dtype type = entry->layout.type;
        if ((!is_fp8(type) && type != NZ_I8) || entry->unreadable || entry->bytes == 0 ||
            !*entry->name || nz_get_tensor_role(entry) != NZ_ROLE_OTHER)
            continue;
        const nz_file_entry *scale = nz_find_weight_scale(file, entry);
        if (!scale && (!is_fp8(type) || entry->layout.rank < 2))
            continue;
        nz_error reason;
        const nz_status status =
            scale ? link_scale(file, entry, scale, &reason)
                  : check_unscaled(file, entry, orphan_scale, is_partial, &reason);
        if (status == NZ_FAILED)
            return nz_out_of_memory(error);
        entry->has_unmatched_scale = status != NZ_OK;
        if (entry->has_unmatched_scale)
            entry->unreadable = nz_add_string(&file->strings, "%s", reason.message);
    }
    return file->strings.failed ? nz_out_of_memory(error) : NZ_OK;
}
