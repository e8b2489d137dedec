/* Recognizing packed weights, whose stored elements are not one value each. */
#include "tensor/checkpoint/names.h"
#include "tensor/checkpoint/quantized.h"

#include <string.h>

constexpr int64_t DEFAULT_WEIGHT_BITS = 4;
constexpr int64_t MIN_INTEGER_WEIGHT_SIZE = 256;

static bool is_index_or_mask(const nz_file_entry *entry) {
    const char *leaf = nz_get_leaf_name(entry->name);
    return nz_get_tensor_role(entry) != NZ_ROLE_OTHER || nz_contains_any(leaf, "mask") ||
           nz_ends_with_any(leaf, "ids|index|idx|perm|shape|tid2eid|labels");
}

/* int8 codes with a floating-point scale hold one value each, unless the quantization method or a
 * scale of one byte says that they are interleaved or are pairs of FP4 codes. */
static bool is_plain_int8(const nz_tensor_file *file, const nz_file_entry *entry) {
    const nz_file_entry *scale = nz_find_weight_scale(file, entry);
    const char *method = file->config.quant_method;
    return entry->layout.type == NZ_I8 && scale && nz_dtype_size(scale->layout.type) > 1 &&
           !nz_is_integer(scale->layout.type) && !nz_ends_with_any(scale->name, "scales") &&
           !nz_find_suffixed(file, entry, "_g_idx") &&
           (!*method || nz_equals_any(method, "compressed-tensors|quanto|quark|torchao"));
}

static const char *identify_integer_packing(const nz_tensor_file *file,
                                            const nz_file_entry *entry) {
    const char *leaf = nz_get_leaf_name(entry->name);
    nz_dtype type = entry->layout.type;
    if (nz_equals_any(leaf, "qweight"))
        return nz_equals_any(file->config.quant_method, "awq") ? "AWQ"
               : nz_equals_any(file->config.quant_method, "gptq") ||
                       nz_find_sibling(file, entry, "g_idx")
                   ? "GPTQ"
                   : "GPTQ or AWQ";
    if (nz_ends_with_any(leaf, "weight_packed"))
        return type == NZ_U8 ? "compressed-tensors weight_packed, as for NVFP4 or MXFP4"
                             : "compressed-tensors weight_packed";
    if (nz_equals_any(leaf, "W_q"))
        return "HQQ";
    if (type == NZ_U8 && nz_ends_with_any(entry->name, "_blocks|.blocks"))
        return "gpt-oss MXFP4 blocks";
    if (is_index_or_mask(entry) || is_plain_int8(file, entry))
        return nullptr;
    if (type == NZ_I8 && nz_find_sibling(file, entry, "SCB"))
        return "bitsandbytes int8";
    const nz_file_entry *scale = nz_find_scale_like_sibling(file, entry);
    if (!scale)
        return nullptr;
    if (type == NZ_U32 && nz_find_sibling(file, entry, "scales"))
        return "MLX";
    const nz_file_entry *known_scale = nz_find_weight_scale(file, entry);
    nz_dtype scale_type = (known_scale ? known_scale : scale)->layout.type;
    if (nz_dtype_size(type) == 1 && nz_dtype_size(scale_type) == 1)
        return scale_type == NZ_E4M3 ? "NVFP4 in bytes" : "MXFP4 or another MX format in bytes";
    return "an unknown packing of integer codes, with scales";
}

static const char *identify_packing(const nz_tensor_file *file, const nz_file_entry *entry) {
    /* bitsandbytes stores its bytes as one column, of any type. */
    bool is_column = entry->layout.rank == 1 || entry->layout.shape[1] == 1;
    if ((is_column || nz_is_integer(entry->layout.type)) &&
        nz_find_suffixed(file, entry,
                         ".absmax|.quant_map|.quant_state.bitsandbytes__nf4|"
                         ".quant_state.bitsandbytes__fp4"))
        return "bitsandbytes NF4 or FP4";
    if (nz_is_integer(entry->layout.type))
        return entry->layout.rank > 1 ||
                       nz_contains_any(nz_get_leaf_name(entry->name), "weight|W_q")
                   ? identify_integer_packing(file, entry)
                   : nullptr;
    /* HQQ's view_as_float, and likewise other methods, relabel the bytes as floating-point. */
    const char *leaf = nz_get_leaf_name(entry->name);
    bool has_scale = nz_equals_any(leaf, "W_q|qweight|weight_packed") &&
                     nz_find_sibling(file, entry, "scale|scales|weight_scale");
    return has_scale && !nz_equals_any(leaf, "W_q") ? "an unknown packing, with scales"
           : has_scale && leaf != entry->name       ? "HQQ"
                                                    : nullptr;
}

void nz_mark_packed_weights(nz_tensor_file *file) {
    for (nz_file_entry *entry = file->entries; entry < file->entries + file->count; entry++) {
        if (entry->unreadable || !*entry->name || entry->layout.rank == 0 || entry->bytes == 0 ||
            !(entry->packing = identify_packing(file, entry)))
            continue;
        int64_t bits = file->config.weight_bits ? file->config.weight_bits : DEFAULT_WEIGHT_BITS;
        if (entry->layout.type == NZ_I8 && !strstr(entry->packing, "FP4"))
            bits = 8;
        entry->packed_value_count = NZ_MAX(entry->bytes * 8 / bits, 1);
        entry->unreadable = nz_add_string(
            &file->strings, "it holds packed weights (%s), which cannot be read", entry->packing);
    }
}

bool nz_is_integer_weight(const nz_tensor_file *file, const nz_file_entry *entry) {
    const nz_tensor *layout = &entry->layout;
    if (!nz_is_integer(layout->type) || layout->rank < 2 || is_index_or_mask(entry))
        return false;
    const char *leaf = nz_get_leaf_name(entry->name);
    if (nz_contains_any(leaf, "weight|kernel|packed|quant|qdata|trellis"))
        return true;
    if (leaf == entry->name || nz_dtype_size(layout->type) == 8 ||
        nz_tensor_count(layout) < MIN_INTEGER_WEIGHT_SIZE)
        return false;
    /* Codes under any other name have floating-point parameters beside them, and no weight. */
    size_t module_length = (size_t)(leaf - entry->name);
    nz_entry_range neighbors = nz_get_neighbors(file, entry, module_length);
    bool has_parameters = false;
    for (auto other = neighbors.begin; other < neighbors.end; other++)
        has_parameters |=
            !nz_is_integer(other->layout.type) && !strpbrk(other->name + module_length, "./");
    return has_parameters && leaf[-1] == '.' && !nz_find_sibling(file, entry, "weight");
}
