/* The `workloads` of an experiment, each repeated for the matches of its globs. */
#include "sweep/experiment.h"
#include "workload/shapes.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

constexpr int MAX_WORKLOAD_COUNT = 10000;

static const char *const op_keys[NZ_COUNT(nz_op_names)][10] = {
    [NZ_OP_EINSUM] = {"equation", "weight", "bias"},
    [NZ_OP_CONV] = {"weight", "bias", "window_strides", "padding", "lhs_dilation", "rhs_dilation",
                    "dimension_numbers", "feature_group_count", "batch_group_count"},
    [NZ_OP_AVG_POOL] = {"kernel_size", "stride", "padding", "ceil_mode", "count_include_pad",
                        "divisor_override"},
    [NZ_OP_MAX_POOL] = {"kernel_size", "stride", "padding", "dilation", "ceil_mode"},
    [NZ_OP_ADAPTIVE_AVG_POOL] = {"output_size", "windows"},
};

static nz_status read_sizes(const nz_node *node, int64_t min_size, nz_sizes *sizes,
                            nz_error *error) {
    NZ_TRY(nz_check_item_count(node, 1, NZ_MAX_SPATIAL, error));
    sizes->count = (int)nz_get_item_count(node);
    for (int i = 0; i < sizes->count; i++)
        NZ_TRY(nz_read_integer(nz_get_item(node, i), min_size, INT32_MAX, &sizes->at[i], error));
    return NZ_OK;
}

/* A name; or for each axis a [low, high] pair, or one number for both ends. */
static nz_status read_conv_padding(const nz_node *node, nz_conv *conv, nz_error *error) {
    static const char *const names[] = {
        [NZ_PAD_VALID] = "valid", [NZ_PAD_SAME] = "same", [NZ_PAD_SAME_LOWER] = "same_lower"};
    double number;
    if (!node || (node->kind == NZ_SCALAR_NODE && !nz_parse_double(node->text, &number))) {
        int padding = NZ_PAD_VALID;
        NZ_TRY(nz_read_choice(node, names, NZ_COUNT(names), &padding, error));
        conv->padding = (nz_padding)padding;
        return NZ_OK;
    }
    conv->padding = NZ_PAD_EXPLICIT;
    NZ_TRY(nz_check_item_count(node, 1, NZ_MAX_SPATIAL, error));
    conv->pad_high.count = conv->pad_low.count = (int)nz_get_item_count(node);
    for (int i = 0; i < conv->pad_low.count; i++) {
        const nz_node *pair = nz_get_item(node, i);
        if (pair->kind == NZ_LIST_NODE && pair->count != 2)
            return nz_reject_node(pair, error, "expected a [low, high] pair, not %" PRId64 " items",
                                  pair->count);
        NZ_TRY(nz_read_integer(nz_get_item(pair, 0), -INT32_MAX, INT32_MAX, &conv->pad_low.at[i],
                               error));
        NZ_TRY(nz_read_integer(nz_get_item(pair, 1), -INT32_MAX, INT32_MAX, &conv->pad_high.at[i],
                               error));
    }
    return NZ_OK;
}

static nz_status read_conv(const nz_node *entry, nz_conv *conv, nz_error *error) {
    NZ_TRY(read_sizes(nz_find_key(entry, "window_strides"), 1, &conv->window_strides, error));
    NZ_TRY(read_sizes(nz_find_key(entry, "lhs_dilation"), 1, &conv->lhs_dilation, error));
    NZ_TRY(read_sizes(nz_find_key(entry, "rhs_dilation"), 1, &conv->rhs_dilation, error));
    NZ_TRY(read_conv_padding(nz_find_key(entry, "padding"), conv, error));
    const nz_node *layouts = nz_find_key(entry, "dimension_numbers");
    if (layouts && nz_get_item_count(layouts) != 3)
        return nz_reject_node(layouts, error,
                              "expected 3 layouts, as in [NHWC, HWIO, NHWC], not %" PRId64,
                              nz_get_item_count(layouts));
    for (int i = 0; layouts && i < 3; i++)
        NZ_TRY(nz_read_text(nz_get_item(layouts, i), &conv->dimension_numbers[i], error));
    NZ_TRY(nz_read_integer(nz_find_key(entry, "feature_group_count"), 1, INT32_MAX,
                           &conv->feature_group_count, error));
    return nz_read_integer(nz_find_key(entry, "batch_group_count"), 1, INT32_MAX,
                           &conv->batch_group_count, error);
}

static nz_status read_pool(const nz_node *entry, nz_pool *pool, nz_error *error) {
    static const char *const window_kinds[] = {"pytorch", "padded"};
    NZ_TRY(read_sizes(nz_find_key(entry, "kernel_size"), 1, &pool->kernel_size, error));
    NZ_TRY(read_sizes(nz_find_key(entry, "stride"), 1, &pool->stride, error));
    NZ_TRY(read_sizes(nz_find_key(entry, "padding"), 0, &pool->padding, error));
    NZ_TRY(read_sizes(nz_find_key(entry, "dilation"), 1, &pool->dilation, error));
    NZ_TRY(read_sizes(nz_find_key(entry, "output_size"), 0, &pool->output_size, error));
    NZ_TRY(nz_read_flag(nz_find_key(entry, "ceil_mode"), &pool->ceil_mode, error));
    bool include_pad = true;
    NZ_TRY(nz_read_flag(nz_find_key(entry, "count_include_pad"), &include_pad, error));
    pool->exclude_pad = !include_pad;
    const nz_node *divisor = nz_find_key(entry, "divisor_override");
    NZ_TRY(nz_read_integer(divisor, -INT32_MAX, INT32_MAX, &pool->divisor_override, error));
    if (divisor && pool->divisor_override == 0)
        return nz_reject_value(divisor, "a nonzero integer", error);
    int windows = 0;
    NZ_TRY(nz_read_choice(nz_find_key(entry, "windows"), window_kinds, 2, &windows, error));
    pool->padded_windows = windows == 1;
    return NZ_OK;
}

/* Rejects PyTorch's op and parameter names, with a hint that gives the equivalent. */
static nz_status reject_pytorch_names(const nz_node *entry, const nz_node *op, nz_error *error) {
    static const char *const conv_keys[][2] = {{"stride", "window_strides"},
                                               {"dilation", "rhs_dilation"},
                                               {"groups", "feature_group_count"}};
    if (strcasecmp(op->text, "matmul") == 0 || strcasecmp(op->text, "linear") == 0)
        return nz_reject_node(
            op, error, "unknown value '%s'; write op: einsum, equation: \"mk,kn->mn\"", op->text);
    for (int i = 0; i < NZ_COUNT(conv_keys) && strcasecmp(op->text, "conv") == 0; i++)
        if (nz_find_key(entry, conv_keys[i][0]))
            return nz_reject_node(nz_find_key(entry, conv_keys[i][0]), error,
                                  "a convolution takes JAX's names; write %s", conv_keys[i][1]);
    return NZ_OK;
}

static nz_status read_workload(const nz_node *entry, nz_workload *workload, nz_error *error) {
    static const char *const keys[] = {"name", "op", "input", "axis", nullptr};
    const nz_node *op_name, *equation, *axis = nz_find_key(entry, "axis");
    int op = 0;
    if (entry->kind != NZ_MAP_NODE)
        return nz_reject_value(entry, "a map, as in {name: a, op: relu, input: x}", error);
    NZ_TRY(nz_require_key(entry, "op", &op_name, error));
    NZ_TRY(reject_pytorch_names(entry, op_name, error));
    NZ_TRY(nz_read_choice(op_name, nz_op_names, NZ_COUNT(nz_op_names), &op, error));
    NZ_TRY(nz_check_keys(entry, keys, op_keys[op], error));
    workload->op = (nz_op)op;
    workload->has_axis = axis != nullptr;
    NZ_TRY(nz_read_axis(axis, &workload->axis, error));
    if (op == NZ_OP_CONV)
        return read_conv(entry, &workload->conv, error);
    if (op != NZ_OP_EINSUM)
        return read_pool(entry, &workload->pool, error);
    NZ_TRY(nz_require_key(entry, "equation", &equation, error));
    return nz_read_text(equation, &workload->equation, error);
}

static nz_status find_source(nz_experiment *experiment, const nz_node *node,
                             const nz_source **source, nz_error *error) {
    const char *name = "", **names;
    const int count = (int)experiment->tensors->count;
    NZ_TRY(nz_read_text(node, &name, error));
    for (int i = 0; i < count; i++)
        if (strcmp(name, experiment->tensors->items[i].key) == 0) {
            *source = &experiment->sources[i];
            return NZ_OK;
        }
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, names, count, error));
    for (int i = 0; i < count; i++)
        names[i] = experiment->tensors->items[i].key;
    return nz_add_node_context(node, nz_reject_unknown_name(error, "tensor", name, names, count),
                               error);
}

/* Fills `sources` in the order of a task's inputs. */
static nz_status read_operands(nz_experiment *experiment, const nz_node *entry, nz_task *task,
                               const nz_source **sources, nz_error *error) {
    const nz_node *input, *weights = nz_find_key(entry, "weight"),
                          *bias = nz_find_key(entry, "bias");
    NZ_TRY(nz_require_key(entry, "input", &input, error));
    NZ_TRY(find_source(experiment, input, sources, error));
    if (task->workload.op == NZ_OP_CONV)
        NZ_TRY(nz_require_key(entry, "weight", &weights, error));
    NZ_TRY(nz_check_item_count(weights, 0, NZ_MAX_OPERANDS - 1, error));
    task->operand_count = 1 + (int)nz_get_item_count(weights);
    for (int i = 1; i < task->operand_count; i++)
        NZ_TRY(find_source(experiment, nz_get_item(weights, i - 1), &sources[i], error));
    return bias ? find_source(experiment, bias, &sources[task->operand_count], error) : NZ_OK;
}

/* Finds the glob that repeats the workload, if any. Several globs advance together. */
static nz_status find_leading_glob(const nz_experiment *experiment, const nz_source **sources,
                                   const nz_source **leading_glob, nz_error *error) {
    const nz_node *entries = experiment->tensors->items;
    for (const nz_source *source; (source = *sources); sources++) {
        int64_t repeats = *leading_glob ? (*leading_glob)->count : 0;
        if (repeats > 1 && source->count > 1 && source->count != repeats)
            return nz_bad_input(error,
                                "globs are paired in order, but '%s' matches %" PRId64
                                " tensors and '%s' matches %" PRId64,
                                entries[*leading_glob - experiment->sources].key, repeats,
                                entries[source - experiment->sources].key, source->count);
        if (source->is_glob && source->count > repeats)
            *leading_glob = source;
    }
    return NZ_OK;
}

/* Resolves stream collisions by linear probing, as when one tensor is both input and weight. */
static uint64_t claim_stream(uint64_t stream, uint64_t *used_streams, int count) {
    for (int i = 0; i < count;) {
        bool collides = used_streams[i] == stream;
        stream += collides;
        i = collides ? 0 : i + 1;
    }
    return used_streams[count] = stream;
}

nz_operands nz_get_task_operands(const nz_task *task) {
    const int count = task->operand_count;
    const nz_input *bias = task->inputs[count];
    nz_operands operands = {.count = count, .bias = bias ? bias->layout : nullptr};
    uint64_t used_streams[NZ_MAX_OPERANDS + 2];
    for (int i = 0; i < count; i++) {
        operands.tensors[i] = task->inputs[i]->layout;
        operands.streams[i] = claim_stream(nz_stream_of(task->inputs[i]->name), used_streams, i);
    }
    operands.bias_stream = claim_stream(nz_stream_of(bias ? bias->name : ""), used_streams, count);
    operands.output_stream = claim_stream(task->output_stream, used_streams, count + 1);
    return operands;
}

/* A lone tensor from a file has the same axes as in every other command. */
static nz_status infer_weight_axes(nz_workload *workload, const nz_input *input, nz_error *error) {
    if (workload->op != NZ_OP_TENSOR || workload->has_axis || !input->file)
        return NZ_OK;
    nz_tensor_axes *axes = &workload->weight_axes;
    if (nz_infer_tensor_axes(input->file, input->index, nullptr, 0, axes, nullptr) != NZ_OK)
        return nz_bad_input(error,
                            "the reduction axis of its tensor, of shape %s, is ambiguous; "
                            "give the workload an `axis`",
                            nz_shape_to_text(input->layout).chars);
    workload->has_weight_axes = axes->placement.axis != -1 || axes->is_expert_stack;
    return NZ_OK;
}

/* Checks a task that has its name, workload and inputs, and fills in the rest. */
static nz_status add_task(nz_experiment *experiment, nz_task *task, nz_error *error) {
    const char *output_name;
    NZ_TRY(nz_arena_print(&experiment->arena, &output_name, error, "%s/output", task->name));
    task->output_stream = nz_stream_of(output_name);
    NZ_TRY(infer_weight_axes(&task->workload, task->inputs[0], error));
    nz_operands operands = nz_get_task_operands(task);
    nz_tensor output = {};
    NZ_TRY(nz_workload_check(&task->workload, &operands, &output, error));
    task->output_rank = output.rank;
    return NZ_APPEND(&experiment->arena, experiment->tasks, experiment->task_count, task, error);
}

static nz_status add_matching_tasks(nz_experiment *experiment, const nz_node *entry,
                                    const nz_task *pattern, const nz_source **sources,
                                    nz_error *error) {
    const nz_source *glob = nullptr;
    NZ_TRY(nz_add_node_context(entry, find_leading_glob(experiment, sources, &glob, error), error));
    const int64_t repeats = glob ? glob->count : 1;
    NZ_TRY(nz_check_point_count(
        (double)(experiment->task_count + repeats) * (double)experiment->seed_count, entry, error));
    for (int64_t match = 0; match < repeats; match++) {
        nz_task task = *pattern;
        for (int i = 0; sources[i]; i++)
            task.inputs[i] = &experiment->inputs[sources[i]->first + match % sources[i]->count];
        if (glob) {
            const nz_input *input = &experiment->inputs[glob->first + match];
            NZ_TRY(nz_arena_print(&experiment->arena, &task.name, error, "%s/%s", pattern->name,
                                  nz_tensor_file_name(input->file, input->index)));
        }
        NZ_TRY(nz_add_error_context(add_task(experiment, &task, error), error,
                                    "%s:%d: workload '%s'", entry->file, entry->line, task.name));
    }
    return NZ_OK;
}

nz_status nz_read_tasks(nz_experiment *experiment, const nz_node *workloads, nz_error *error) {
    const char **names;
    NZ_TRY(nz_check_item_count(workloads, 1, MAX_WORKLOAD_COUNT, error));
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, names, nz_get_item_count(workloads), error));
    for (int64_t i = 0; i < nz_get_item_count(workloads); i++) {
        const nz_node *entry = nz_get_item(workloads, i);
        nz_task pattern = {};
        const nz_source *sources[NZ_COUNT(pattern.inputs)] = {};
        NZ_TRY(read_workload(entry, &pattern.workload, error));
        NZ_TRY(read_operands(experiment, entry, &pattern, sources, error));
        pattern.name = nz_op_names[pattern.workload.op];
        NZ_TRY(nz_read_text(nz_find_key(entry, "name"), &pattern.name, error));
        names[i] = pattern.name;
        for (int64_t earlier = 0; earlier < i; earlier++)
            if (strcmp(names[earlier], names[i]) == 0)
                return nz_reject_node(
                    entry, error,
                    "name '%.80s' is repeated; expected a unique name for each workload", names[i]);
        NZ_TRY(add_matching_tasks(experiment, entry, &pattern, sources, error));
    }
    return NZ_OK;
}
