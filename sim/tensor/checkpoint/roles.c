/* Recognizing by name the tensors of a checkpoint that are not weights. */
#include "tensor/checkpoint/names.h"
#include "tensor/checkpoint/quantized.h"

#include <string.h>

nz_tensor_role nz_get_tensor_role(const nz_file_entry *entry) {
    const char *leaf = nz_get_leaf_name(entry->name);
    bool has_module = leaf != entry->name;
    if (nz_ends_with_any(leaf, "_scale|_scales|scale_inv|_scale_2|absmax|amax") ||
        nz_equals_any(leaf, "scale_weight|scale_input|qscale_weight|qscale_act|SCB") ||
        (has_module && nz_equals_any(leaf, "scale|scales")))
        return NZ_ROLE_SCALE;
    if (nz_ends_with_any(leaf, "zero_point|zero_points|qzeros|g_idx|quant_map|weight_offset|"
                               "weight_shape|weight_codebook") ||
        nz_contains_any(entry->name, ".quant_state.") ||
        (has_module && nz_equals_any(leaf, "zero|zeros|scaled_zeros|biases|codebooks")))
        return NZ_ROLE_QUANTIZATION_PARAMETER;
    if (nz_equals_any(leaf, "bias|bias:0") ||
        nz_ends_with_any(leaf, "_bias|_biases|bias_table|bias_k|bias_v|bias_u"))
        return NZ_ROLE_BIAS;
    if (nz_ends_with_any(leaf, "inv_freq|cos_cached|sin_cached|freqs_cis|freqs_cos|freqs_sin|"
                               "rope_cos|rope_sin|cos_sin_cache|coords_table|mel_filters") ||
        (nz_contains_any(entry->name, "rotary|rope.") &&
         nz_contains_any(leaf, "cos|sin|freq|cache")))
        return NZ_ROLE_TABLE;
    return NZ_ROLE_OTHER;
}

static bool is_activation_scale(const char *name) {
    return nz_contains_any(name, "input|output|act|pre_quant|kv_") ||
           nz_equals_any(name, "q_scale|k_scale|v_scale|prob_scale|logit_scale|per_expert_scale");
}

const nz_file_entry *nz_find_scale_like_sibling(const nz_tensor_file *file,
                                                const nz_file_entry *entry) {
    const char *leaf = nz_get_leaf_name(entry->name);
    size_t module_length = (size_t)(leaf - entry->name), leaf_length = strlen(leaf);
    /* Tensors outside any module are unrelated, unless one name extends the other. */
    bool needs_leaf_prefix = module_length == 0 && !nz_contains_any(leaf, "weight");
    nz_entry_range neighbors = nz_get_neighbors(file, entry, module_length);
    for (auto other = neighbors.begin; other < neighbors.end; other++) {
        const char *rest = other->name + module_length;
        bool extends_leaf = strncmp(rest, leaf, leaf_length) == 0 && rest[leaf_length] &&
                            strchr("._", rest[leaf_length]);
        if (other == entry || (!extends_leaf && (needs_leaf_prefix || strpbrk(rest, "./"))))
            continue;
        rest += extends_leaf ? leaf_length + 1 : 0;
        if (nz_contains_any(rest, "scal|amax|absmax|codebook") && !is_activation_scale(rest))
            return other;
    }
    return nullptr;
}
