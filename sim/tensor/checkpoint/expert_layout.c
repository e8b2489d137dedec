/* Fused experts are stored as [experts, out, in] or as [experts, in, out], under the same names. */
#include "tensor/checkpoint/axes.h"
#include "tensor/checkpoint/names.h"

#include <string.h>

/* An up projection reads the hidden state, and a down projection writes it. */
typedef enum { UNKNOWN_PROJECTION, UP_PROJECTION, DOWN_PROJECTION } projection_kind;

typedef struct {
    projection_kind kind;
    size_t module_length; /* of the path of the module that holds all the projections */
} projection;

static projection parse_projection(const char *name) {
    size_t end = strlen(name), start = nz_get_parent_length(name, end);
    if (start > 0 && nz_equals_any(name + start, "weight|kernel")) {
        end = start - 1;
        start = nz_get_parent_length(name, start);
    }
    char word[64] = {};
    memcpy(word, name + start, NZ_MIN(end - start, sizeof word - 1));
    if (nz_contains_any(word, "down|w2|fc2|linear_2|output_linear|c_proj") ||
        nz_equals_any(word, "wo|w_out"))
        return (projection){DOWN_PROJECTION, start};
    if (nz_contains_any(word, "gate|up_|w1|w3|v1|fc1|linear_1|input_linear|c_fc") ||
        nz_equals_any(word, "up|wi|wi_0|wi_1|w_in"))
        return (projection){UP_PROJECTION, start};
    return (projection){UNKNOWN_PROJECTION, start};
}

bool nz_is_expert_stack(const nz_file_entry *entry) {
    const nz_tensor *tensor = &entry->layout;
    if (tensor->rank != 3 || tensor->shape[0] == 0 || tensor->shape[1] <= 1 ||
        tensor->shape[2] <= 1 || nz_contains_any(entry->name, "conv") ||
        nz_equals_any(nz_get_leaf_name(entry->name), "input|inputs|output|outputs|activations"))
        return false;
    if (nz_contains_any(entry->name, "expert|moe|switch_mlp"))
        return true;
    /* A Conv1d may have a projection's name, but its window is short. */
    return parse_projection(entry->name).kind != UNKNOWN_PROJECTION && tensor->shape[2] >= 16 &&
           nz_contains_any(entry->name, "_proj|mlp|ffn|feed_forward");
}

static nz_weight_layout choose_layout(bool fits_out_in, bool fits_in_out) {
    return fits_out_in == fits_in_out ? NZ_LAYOUT_AMBIGUOUS
           : fits_out_in              ? NZ_LAYOUT_EXPERTS
                                      : NZ_LAYOUT_EXPERTS_TRANSPOSED;
}

/* A bias has shape [experts, out]. */
static nz_weight_layout infer_from_bias(const nz_tensor_file *file, const nz_file_entry *entry) {
    const nz_file_entry *bias = nz_equals_any(nz_get_leaf_name(entry->name), "weight")
                                    ? nz_find_sibling(file, entry, "bias")
                                    : nz_find_suffixed(file, entry, "_bias");
    if (!bias || bias->layout.rank < 2)
        return NZ_LAYOUT_AMBIGUOUS;
    int64_t out_size = bias->layout.shape[bias->layout.rank - 1];
    return choose_layout(entry->layout.shape[1] == out_size, entry->layout.shape[2] == out_size);
}

/* With gate and up fused, the up projection has twice as many outputs as `down` has inputs. */
static nz_weight_layout infer_from_pair(const int64_t *up, const int64_t *down) {
    return choose_layout(up[1] == 2 * down[2] && up[2] == down[1],
                         up[2] == 2 * down[1] && up[1] == down[2]);
}

static nz_weight_layout infer_from_hidden_size(const nz_file_entry *entry, projection_kind kind,
                                               int64_t hidden_size) {
    bool is_axis_1 = entry->layout.shape[1] == hidden_size;
    bool is_axis_2 = entry->layout.shape[2] == hidden_size;
    return kind == UP_PROJECTION     ? choose_layout(is_axis_2, is_axis_1)
           : kind == DOWN_PROJECTION ? choose_layout(is_axis_1, is_axis_2)
                                     : NZ_LAYOUT_AMBIGUOUS;
}

/* From the nearest enclosing router, normalization or embedding; else from config.json. */
static int64_t find_hidden_size(const nz_tensor_file *file, const char *name, size_t length) {
    for (;; length = nz_get_parent_length(name, length)) {
        const nz_file_entry *router =
            nz_find_related_entry(file, name, length, "gate.weight|router.weight");
        const nz_file_entry *other = nz_find_related_entry(
            file, name, length,
            "router.layer.weight|post_attention_layernorm.weight|input_layernorm.weight|"
            "ffn_norm.weight|embed_tokens.weight");
        const nz_file_entry *source = other ? other : router;
        if (source && !source->packing && source->layout.rank >= 1 && source->layout.rank <= 2)
            return source->layout.shape[source->layout.rank - 1];
        if (length == 0)
            return 0;
    }
}

/* The projections of one module share a layout, so any of them can decide it. */
static nz_weight_layout infer_from_module(const nz_tensor_file *file, const nz_file_entry *entry,
                                          int64_t hidden_size) {
    projection entry_projection = parse_projection(entry->name);
    nz_entry_range neighbors = nz_get_neighbors(file, entry, entry_projection.module_length);
    nz_weight_layout layout = NZ_LAYOUT_AMBIGUOUS;
    for (auto other = neighbors.begin; other < neighbors.end && layout == NZ_LAYOUT_AMBIGUOUS;
         other++) {
        if (!nz_is_expert_stack(other) || other->packing || nz_contains_any(other->name, "scale"))
            continue;
        projection other_projection = parse_projection(other->name);
        if (other_projection.module_length != entry_projection.module_length ||
            !entry_projection.kind || !other_projection.kind)
            continue;
        const int64_t *own_shape = entry->layout.shape, *other_shape = other->layout.shape;
        if (hidden_size)
            layout = infer_from_hidden_size(other, other_projection.kind, hidden_size);
        else if (entry_projection.kind != other_projection.kind)
            layout = entry_projection.kind == UP_PROJECTION
                         ? infer_from_pair(own_shape, other_shape)
                         : infer_from_pair(other_shape, own_shape);
    }
    return layout;
}

nz_weight_layout nz_infer_expert_layout(const nz_tensor_file *file, const nz_file_entry *entry) {
    if (nz_ends_with_any(entry->name, "kernel|kernel:0"))
        return NZ_LAYOUT_EXPERTS_TRANSPOSED;
    nz_weight_layout layout = infer_from_module(file, entry, 0);
    if (layout == NZ_LAYOUT_AMBIGUOUS)
        layout = infer_from_bias(file, entry);
    if (layout == NZ_LAYOUT_AMBIGUOUS)
        layout = infer_from_module(file, entry, file->config.hidden_size);
    if (layout == NZ_LAYOUT_AMBIGUOUS)
        layout = infer_from_module(
            file, entry,
            find_hidden_size(file, entry->name, parse_projection(entry->name).module_length));
    if (layout != NZ_LAYOUT_AMBIGUOUS)
        return layout;
    const char *model_type = file->config.model_type;
    if (nz_equals_any(model_type, "gpt_oss|llama4|llama4_text|aria|aria_text"))
        return NZ_LAYOUT_EXPERTS_TRANSPOSED;
    /* A parameter called `weight` follows torch.nn.Linear, and so do these models. */
    if (nz_ends_with_any(entry->name, "weight") ||
        nz_equals_any(model_type, "mixtral|qwen2_moe|qwen3_moe|qwen3_next|deepseek_v2|deepseek_v3|"
                                  "olmoe|phimoe|glm4_moe|granitemoe"))
        return NZ_LAYOUT_EXPERTS;
    return NZ_LAYOUT_AMBIGUOUS;
}
