/* The rule that gives each stored tensor its reduction axis and channel axes. It reads only the
 * tensor's name and shape, the tensors of the same layer or model, and config.json. */
#include "tensor/checkpoint/axes.h"

#include "tensor/checkpoint/names.h"

#include <string.h>

/* The longest convolution windows that are recognized: by shape alone, in a tensor that is named as
 * a weight, and in such a tensor with one spatial axis. */
constexpr int64_t MAX_SMALL_WINDOW = 7;
constexpr int64_t MAX_WINDOW = 16;
constexpr int64_t MAX_WINDOW_1D = 32;

static bool is_named_weight(const char *name) {
    return nz_contains_any(nz_get_leaf_name(name), "weight|kernel|filter") ||
           nz_contains_any(name, "parametrizations.weight.");
}

/* Flax and Keras 2 name a layer's weight `kernel`, Haiku `w`, and Keras 3 `vars/0`. */
static bool is_named_input_first(const char *name) {
    if (nz_ends_with_any(name, "/vars/0|/vars/1"))
        return !nz_contains_any(name, "embed") || nz_contains_any(name, "dense|conv");
    return nz_ends_with_any(name, "kernel|kernel:0|/w");
}

static nz_weight_layout infer_input_first_layout(const char *name, const nz_tensor *tensor) {
    if (tensor->rank == 2)
        return NZ_LAYOUT_INPUT_FIRST;
    bool is_convolution = nz_contains_any(name, "conv");
    /* Attention projects to [in, heads, head_size], and back from [heads, head_size, out]. */
    if (tensor->rank == 3 && !is_convolution &&
        nz_contains_any(name, "query|key|value|q_proj|k_proj|v_proj"))
        return NZ_LAYOUT_INPUT_FIRST;
    if (nz_contains_any(name, "1d_transpose|2d_transpose|3d_transpose"))
        return NZ_LAYOUT_HWOI;
    bool is_depthwise = tensor->shape[tensor->rank - 2] == 1 ||
                        nz_contains_any(name, "depthwise") ||
                        (nz_contains_any(name, "separable") && nz_ends_with_any(name, "/vars/0"));
    return is_depthwise ? NZ_LAYOUT_HWIO_DEPTHWISE : NZ_LAYOUT_HWIO;
}

static nz_weight_layout choose_conv1d_layout(bool is_conv1d) {
    return is_conv1d ? NZ_LAYOUT_CONV1D : NZ_LAYOUT_LAST_AXIS;
}

/* The length of the path before the first numeric component, as of "transformer.h.". */
static size_t get_layer_list_length(const char *name) {
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        if (dot[1] >= '0' && dot[1] <= '9')
            return (size_t)(dot + 1 - name);
    return nz_get_parent_length(name, nz_get_parent_length(name, strlen(name)));
}

/* GPT-2 stores its layers as [in, out], so its fused query, key and value has shape [n, 3n]. Other
 * models use the same names for linear layers. */
static nz_weight_layout infer_gpt2_layout(const nz_tensor_file *file, const nz_file_entry *entry) {
    const int64_t *shape = entry->layout.shape;
    if (nz_ends_with_any(entry->name, "c_attn.weight") && shape[0] != shape[1])
        return choose_conv1d_layout(shape[0] < shape[1]);
    nz_entry_range layers = nz_get_first_entries(file, entry, get_layer_list_length(entry->name));
    for (auto other = layers.begin; other < layers.end; other++)
        if (nz_ends_with_any(other->name, "c_attn.weight") && other->layout.rank == 2 &&
            !other->packing)
            return choose_conv1d_layout(other->layout.shape[0] < other->layout.shape[1]);
    if (nz_equals_any(file->config.model_type, "gpt2|openai-gpt|imagegpt|decision_transformer"))
        return NZ_LAYOUT_CONV1D;
    if (shape[0] != shape[1]) /* c_fc expands the hidden state, and c_proj contracts it */
        return choose_conv1d_layout((shape[0] < shape[1]) ==
                                    nz_ends_with_any(entry->name, "c_fc.weight"));
    return *file->config.model_type ? NZ_LAYOUT_LAST_AXIS : NZ_LAYOUT_AMBIGUOUS;
}

/* The length of the layer's bias, or 0. */
static int64_t get_bias_size(const nz_tensor_file *file, const nz_file_entry *entry) {
    bool has_module = nz_get_leaf_name(entry->name) != entry->name;
    const nz_file_entry *bias = has_module ? nz_find_sibling(file, entry, "bias") : nullptr;
    return bias && bias->layout.rank == 1 ? bias->layout.shape[0] : 0;
}

static nz_weight_layout infer_matrix_layout(const nz_tensor_file *file,
                                            const nz_file_entry *entry) {
    const char *name = entry->name;
    size_t module_length = nz_get_parent_length(name, strlen(name));
    if (nz_equals_any(name + nz_get_parent_length(name, module_length),
                      "c_attn.weight|q_attn.weight|c_proj.weight|c_fc.weight"))
        return infer_gpt2_layout(file, entry);
    /* OpenAI's CLIP, DBRX and sparse autoencoders multiply by these parameters from the right. */
    if (nz_ends_with_any(name, "text_projection|visual.proj|experts.mlp.w2") ||
        nz_equals_any(nz_get_leaf_name(name), "W_enc|W_dec"))
        return NZ_LAYOUT_INPUT_FIRST;
    const int64_t *shape = entry->layout.shape;
    const bool has_column_bias = nz_equals_any(nz_get_leaf_name(name), "weight") &&
                                 shape[0] != shape[1] && get_bias_size(file, entry) == shape[1];
    return has_column_bias ? NZ_LAYOUT_INPUT_FIRST : NZ_LAYOUT_LAST_AXIS;
}

static bool is_window(const int64_t *sizes, int count, int64_t max_size) {
    for (int axis = 0; axis < count; axis++)
        if (sizes[axis] > max_size)
            return false;
    return true;
}

static nz_weight_layout infer_pytorch_kernel_layout(const nz_tensor_file *file,
                                                    const nz_file_entry *entry) {
    const int64_t *shape = entry->layout.shape;
    int64_t bias_size = get_bias_size(file, entry);
    if (shape[0] != shape[1] && bias_size == shape[1])
        return NZ_LAYOUT_TRANSPOSED_KERNEL;
    if (shape[1] == 1)
        return NZ_LAYOUT_DEPTHWISE;
    if ((shape[0] == shape[1] || bias_size != shape[0]) &&
        nz_contains_any(entry->name, "deconv|convtr|conv_transpose|transposed_conv|upscale_conv"))
        return NZ_LAYOUT_TRANSPOSED_KERNEL;
    return NZ_LAYOUT_KERNEL;
}

static nz_weight_layout infer_rank_3_layout(const nz_tensor_file *file,
                                            const nz_file_entry *entry) {
    const int64_t *shape = entry->layout.shape;
    bool is_weight = is_named_weight(entry->name);
    bool is_convolution = nz_contains_any(entry->name, "conv");
    bool has_small_window = shape[2] <= MAX_SMALL_WINDOW && shape[2] < NZ_MAX(shape[0], shape[1]);
    if (has_small_window && (is_weight || is_convolution || shape[0] > 1))
        return infer_pytorch_kernel_layout(file, entry);
    if (!is_weight) /* position embeddings, class tokens and activations */
        return NZ_LAYOUT_LAST_AXIS;
    /* MLX's [out, window, in], or a long window over a few input channels. */
    if (shape[1] > 1 && shape[1] <= MAX_SMALL_WINDOW && shape[2] > MAX_WINDOW_1D)
        return NZ_LAYOUT_AMBIGUOUS;
    int64_t bias_size = get_bias_size(file, entry);
    if (is_convolution || shape[1] == 1 || (shape[2] <= MAX_WINDOW_1D && shape[2] <= shape[0]) ||
        bias_size == shape[0])
        return infer_pytorch_kernel_layout(file, entry);
    /* A stack of matrices if shape[0] < shape[2]; otherwise axis 0 may also be the output
     * channels of a long convolution. */
    return shape[0] < shape[2] ? NZ_LAYOUT_LAST_AXIS : NZ_LAYOUT_AMBIGUOUS;
}

/* For tensors of rank 4 and 5. */
static nz_weight_layout infer_kernel_layout(const nz_tensor_file *file,
                                            const nz_file_entry *entry) {
    const int64_t *shape = entry->layout.shape;
    int spatial_rank = entry->layout.rank - 2;
    int64_t last_size = shape[spatial_rank + 1];
    bool is_weight = is_named_weight(entry->name);
    bool ends_in_square = shape[spatial_rank] == last_size;
    if (!is_weight && shape[0] == 1 && nz_contains_any(entry->name, "pos|embed|token"))
        return ends_in_square && shape[1] != last_size ? NZ_LAYOUT_KERNEL : NZ_LAYOUT_LAST_AXIS;
    if (is_window(shape + 2, spatial_rank, MAX_SMALL_WINDOW))
        return infer_pytorch_kernel_layout(file, entry);
    is_weight |= nz_contains_any(entry->name, "conv");
    bool starts_with_window = shape[spatial_rank - 2] == shape[spatial_rank - 1] &&
                              is_window(shape, spatial_rank, MAX_SMALL_WINDOW);
    if (starts_with_window && (is_weight || shape[0] == 3))
        return infer_input_first_layout(entry->name, &entry->layout);
    if (!is_weight)
        return NZ_LAYOUT_LAST_AXIS;
    if (!ends_in_square && shape[spatial_rank - 1] == shape[spatial_rank] &&
        is_window(shape + 1, spatial_rank, MAX_WINDOW))
        return NZ_LAYOUT_OHWI;
    return infer_pytorch_kernel_layout(file, entry);
}

nz_weight_layout nz_infer_weight_layout(const nz_tensor_file *file, const nz_file_entry *entry) {
    const nz_tensor *tensor = &entry->layout;
    if (!*entry->name || tensor->rank < 2 || tensor->rank > 5)
        return NZ_LAYOUT_LAST_AXIS;
    if (nz_is_expert_stack(entry))
        return nz_infer_expert_layout(file, entry);
    bool has_pytorch_shape = tensor->rank > 3 && tensor->shape[0] > MAX_WINDOW / 2 &&
                             tensor->shape[tensor->rank - 1] == tensor->shape[tensor->rank - 2] &&
                             tensor->shape[tensor->rank - 1] <= MAX_SMALL_WINDOW;
    if (is_named_input_first(entry->name) && !has_pytorch_shape)
        return infer_input_first_layout(entry->name, tensor);
    return tensor->rank == 2   ? infer_matrix_layout(file, entry)
           : tensor->rank == 3 ? infer_rank_3_layout(file, entry)
                               : infer_kernel_layout(file, entry);
}

/* The last of the axes from `first` to `last` that is longer than 1; else `last`. */
static int find_last_long_axis(const nz_tensor *tensor, int first, int last) {
    for (int axis = last; axis >= first; axis--)
        if (tensor->shape[axis] > 1)
            return axis;
    return last;
}

/* Blocks run along `axis`, and a channel spans every axis outside the mask `channel_axes`. */
static nz_placement make_kernel_placement(int rank, int axis, uint32_t channel_axes) {
    return (nz_placement){
        .axis = axis, .reduced = ((1U << rank) - 1) & ~channel_axes, .tile_axis = axis};
}

nz_placement nz_get_layout_placement(nz_weight_layout layout, const nz_tensor *shape) {
    int rank = shape->rank, last = rank - 1;
    switch (layout) {
    case NZ_LAYOUT_CONV1D:
    case NZ_LAYOUT_INPUT_FIRST:
        return (nz_placement){.axis = 0};
    case NZ_LAYOUT_KERNEL:
        return make_kernel_placement(rank, 1, 1U << 0);
    case NZ_LAYOUT_DEPTHWISE:
        return make_kernel_placement(rank, find_last_long_axis(shape, 2, last), 1U << 0);
    case NZ_LAYOUT_TRANSPOSED_KERNEL:
        return make_kernel_placement(rank, 0, 1U << 1);
    case NZ_LAYOUT_HWIO:
        return make_kernel_placement(rank, last - 1, 1U << last);
    case NZ_LAYOUT_HWIO_DEPTHWISE:
        return make_kernel_placement(rank, find_last_long_axis(shape, 0, last - 2),
                                     3U << (last - 1));
    case NZ_LAYOUT_HWOI:
        return make_kernel_placement(rank, last, 1U << (last - 1));
    case NZ_LAYOUT_OHWI:
        return make_kernel_placement(rank, last, 1U << 0);
    case NZ_LAYOUT_EXPERTS_TRANSPOSED:
        return (nz_placement){.axis = 1};
    default:
        return NZ_LAST_AXIS;
    }
}

const char *nz_describe_weight_layout(nz_weight_layout layout) {
    static const char *const descriptions[NZ_LAYOUT_COUNT] = {
        [NZ_LAYOUT_LAST_AXIS] = "blocks along the last axis",
        [NZ_LAYOUT_CONV1D] = "blocks along axis 0, as GPT-2's Conv1D weights",
        [NZ_LAYOUT_INPUT_FIRST] = "blocks along axis 0, as [in, out] weights",
        [NZ_LAYOUT_KERNEL] = "blocks along axis 1 and channels on axis 0, as convolution kernels",
        [NZ_LAYOUT_DEPTHWISE] =
            "blocks along the window and channels on axis 0, as kernels with one input channel",
        [NZ_LAYOUT_TRANSPOSED_KERNEL] =
            "blocks along axis 0 and channels on axis 1, as transposed convolution kernels",
        [NZ_LAYOUT_HWIO] = "blocks along axis -2 and channels on the last axis, as HWIO kernels",
        [NZ_LAYOUT_HWIO_DEPTHWISE] =
            "blocks along the window and channels on the last two axes, as depthwise HWIO kernels",
        [NZ_LAYOUT_HWOI] = "blocks along the last axis and channels on axis -2, as HWOI kernels",
        [NZ_LAYOUT_OHWI] = "blocks along the last axis and channels on axis 0, as OHWI kernels",
        [NZ_LAYOUT_EXPERTS] = "blocks along axis 2, as experts fused as [experts, out, in]",
        [NZ_LAYOUT_EXPERTS_TRANSPOSED] =
            "blocks along axis 1, as experts fused as [experts, in, out]",
        [NZ_LAYOUT_OVERRIDDEN] = "blocks along the requested axis",
    };
    return descriptions[layout];
}
