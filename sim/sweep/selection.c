#include "sweep/selection.h"

#include "base/memory.h"
#include "sweep/messages.h"
#include "tensor/checkpoint/axes.h"
#include "tensor/checkpoint/quantized.h"

#include <stdlib.h>
#include <string.h>

/* In order of preference: a comparison measures the first class that has a member. */
typedef enum {
    WEIGHTS,
    VECTOR,
    BIAS,
    SCALES,
    QUANTIZATION_PARAMETERS,
    TABLE,
    MASK,
    ALL_ZERO,
    INTEGERS,
    TIED,
    EMPTY,
    UNREADABLE,
    CLASS_COUNT
} tensor_class;

static const char *const skip_descriptions[CLASS_COUNT] = {
    [VECTOR] = "skipped for having fewer than two axes",
    [BIAS] = "skipped as biases",
    [SCALES] = "skipped as scales",
    [QUANTIZATION_PARAMETERS] = "skipped as zero points or other quantization parameters",
    [TABLE] = "skipped as rotary or other precomputed tables",
    [MASK] = "skipped as masks",
    [ALL_ZERO] = "skipped for being all zero",
    [INTEGERS] = "skipped as integers, such as counters and masks",
    [TIED] = "skipped for being tied to another weight",
    [EMPTY] = "skipped for being empty",
    [UNREADABLE] = "skipped for their type",
};

constexpr int64_t SAMPLE_COUNT = 4096;

/* The tensors that the comparison's glob matches. */
typedef struct {
    const nz_tensor_file *file;
    int64_t *indices, count;
    tensor_class *classes;
} match_list;

/* A mask holds only zeros and ones, or the large negative numbers that attention adds. */
static nz_status classify_prefix(const nz_tensor_file *file, int64_t index, int64_t max_count,
                                 tensor_class *class, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor stored = {};
    NZ_TRY(nz_tensor_file_load_prefix(file, index, max_count, &stored, error));
    int64_t count = nz_tensor_count(&stored);
    bool is_mask = true, is_zero = true;
    for (int64_t start = 0; start < count && is_mask; start += SAMPLE_COUNT) {
        int64_t length = NZ_MIN(SAMPLE_COUNT, count - start);
        nz_tensor segment = nz_tensor_view(nz_element(&stored, start), stored.type, 1, &length);
        NZ_SCOPED(nz_tensor_free) nz_tensor dense = {};
        NZ_TRY(nz_tensor_dense(&segment, &dense, error));
        for (int64_t i = 0; i < length; i++) {
            double value = nz_dense_at(&dense, i);
            is_zero &= value == 0;
            is_mask &= value == 0 || value == 1 || value <= -1e4;
        }
    }
    *class = is_zero ? ALL_ZERO : is_mask ? MASK : WEIGHTS;
    return NZ_OK;
}

/* The first values identify most weights, so the rest are read only if those do not. */
static nz_status classify_values(const nz_tensor_file *file, int64_t index, tensor_class *class,
                                 nz_error *error) {
    int64_t count = nz_tensor_count(&file->entries[index].layout);
    for (int64_t sample_count = SAMPLE_COUNT;; sample_count *= 16) {
        NZ_TRY(classify_prefix(file, index, sample_count, class, error));
        if (*class == WEIGHTS || sample_count >= count)
            return NZ_OK;
    }
}

static int compare_indices(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool is_tied_to_match(const match_list *matches, const nz_file_entry *entry) {
    const nz_file_entry *original =
        entry->tied_to ? nz_find_entry(matches->file, entry->tied_to) : nullptr;
    return original && !original->tied_to && !entry->scale &&
           bsearch(&(int64_t){original - matches->file->entries}, matches->indices,
                   (size_t)matches->count, sizeof *matches->indices, compare_indices);
}

static tensor_class classify_entry(const match_list *matches, const nz_file_entry *entry) {
    nz_tensor_role role = nz_get_tensor_role(entry);
    if (entry->unreadable)
        return UNREADABLE;
    if (nz_tensor_count(&entry->layout) == 0)
        return EMPTY;
    if (is_tied_to_match(matches, entry))
        return TIED;
    if (role == NZ_ROLE_SCALE)
        return SCALES;
    if (role == NZ_ROLE_QUANTIZATION_PARAMETER)
        return QUANTIZATION_PARAMETERS;
    if (nz_is_integer(entry->layout.type) && !entry->scale)
        return INTEGERS;
    if (role == NZ_ROLE_TABLE)
        return TABLE;
    return entry->layout.rank < 2 ? VECTOR : role == NZ_ROLE_BIAS ? BIAS : WEIGHTS;
}

static nz_status classify_matches(match_list *matches, nz_error *error) {
    const nz_tensor_file *file = matches->file;
    for (int64_t i = 0; i < matches->count; i++) {
        const nz_file_entry *entry = &file->entries[matches->indices[i]];
        if (entry->has_unmatched_scale)
            return nz_tensor_file_check_type(file, matches->indices[i], error);
        tensor_class by_name = classify_entry(matches, entry), by_values = WEIGHTS;
        if (by_name == WEIGHTS || by_name == BIAS)
            NZ_TRY(classify_values(file, matches->indices[i], &by_values, error));
        /* Quantized codes are never a mask, and with zero points, code 0 need not mean the value
         * 0. */
        if (entry->scale && (by_values == MASK || entry->scale->parameter_count > 1))
            by_values = WEIGHTS;
        bool is_zero_bias = by_name == BIAS && by_values == ALL_ZERO;
        matches->classes[i] = by_values == WEIGHTS || is_zero_bias ? by_name : by_values;
    }
    return NZ_OK;
}

/* Fails on packed weights, because a ranking of the remaining tensors would not describe the
 * model. */
static nz_status refuse_packed_weights(const match_list *matches, tensor_class best_class,
                                       nz_error *error) {
    const nz_file_entry *example = nullptr;
    double packed_values = 0, readable_values = 0;
    int64_t packed_count = 0;
    for (int64_t i = 0; i < matches->count; i++) {
        const nz_file_entry *entry = &matches->file->entries[matches->indices[i]];
        double value_count = (double)nz_tensor_count(&entry->layout);
        if (matches->classes[i] == WEIGHTS)
            readable_values += value_count;
        if (!entry->packing && !(matches->classes[i] == INTEGERS && best_class < INTEGERS &&
                                 nz_is_integer_weight(matches->file, entry)))
            continue;
        packed_values += entry->packing ? (double)entry->packed_value_count : (double)entry->bytes;
        example = example ? example : entry;
        packed_count++;
    }
    if (!example)
        return NZ_OK;
    return nz_bad_input(
        error,
        "%s: %.1f%% of the weights are packed and cannot be read: %s in the layout of %s, such as "
        "'%.200s'; compare the unquantized model, or pick other tensors with --name",
        matches->file->path, 100 * packed_values / NZ_MAX(packed_values + readable_values, 1),
        nz_format_count(packed_count, "tensor").chars,
        example->packing ? example->packing : "an unknown packing of integer codes", example->name);
}

typedef struct {
    int64_t count;
    const char *example;
} tensor_group;

static void add_member(tensor_group *group, const nz_file_entry *entry) {
    if (group->count++ == 0)
        group->example = entry->name;
}

static void describe_group(const tensor_group *group, const char *description, nz_text *notices) {
    if (group->count > 0)
        nz_text_add(notices, "%s: %s (%s%s)\n", description,
                    nz_format_count(group->count, "tensor").chars, group->example,
                    group->count > 1 ? ", ..." : "");
}

static nz_status select_class(const match_list *matches, tensor_class best_class,
                              const nz_comparison *comparison, nz_experiment *experiment,
                              nz_text *notices, nz_error *error) {
    const nz_tensor_file *file = matches->file;
    const nz_axis_override *overrides = comparison->axis_overrides;
    const int64_t override_count = comparison->axis_override_count;
    NZ_TRY(nz_check_axis_overrides(file, overrides, override_count, error));
    tensor_group skipped[CLASS_COUNT] = {}, layouts[NZ_LAYOUT_COUNT] = {}, scaled = {};
    for (int64_t i = 0; i < matches->count; i++) {
        const nz_file_entry *entry = &file->entries[matches->indices[i]];
        tensor_class class = matches->classes[i];
        if (class != best_class && !(best_class == VECTOR && class == BIAS)) {
            add_member(&skipped[class], entry);
            continue;
        }
        /* The tensor of a .npy file is named after the file. */
        const char *name = *entry->name ? entry->name : basename(file->path);
        nz_input *input = &experiment->inputs[experiment->input_count++];
        *input = (nz_input){name, &entry->layout, .file = file, .index = matches->indices[i]};
        nz_task *task = &experiment->tasks[experiment->task_count++];
        *task = (nz_task){name, {.op = NZ_OP_TENSOR}, .operand_count = 1, .inputs = {input}};
        nz_tensor_axes *axes = &task->workload.weight_axes;
        nz_weight_layout layout;
        NZ_TRY(nz_resolve_tensor_axes(file, input->index, overrides, override_count, axes, &layout,
                                      error));
        axes->placement.seed = comparison->seed;
        if (file->count > 1 || (layout != NZ_LAYOUT_LAST_AXIS && layout != NZ_LAYOUT_OVERRIDDEN))
            add_member(&layouts[layout], entry);
        if (entry->scale)
            add_member(&scaled, entry);
    }
    describe_group(&scaled, "measured as code x scale", notices);
    for (tensor_class class = 0; class < CLASS_COUNT; class++)
        describe_group(&skipped[class], skip_descriptions[class], notices);
    for (nz_weight_layout layout = 0; layout < NZ_LAYOUT_COUNT; layout++)
        describe_group(&layouts[layout], nz_describe_weight_layout(layout), notices);
    return NZ_OK;
}

nz_status nz_select_tensors(const nz_comparison *comparison, nz_experiment *experiment,
                            nz_text *notices, nz_error *error) {
    const nz_tensor_file *file = experiment->files[0];
    NZ_SCOPED(nz_malloc_cleanup) int64_t *indices = nullptr;
    int64_t count;
    NZ_TRY(nz_tensor_file_match(file, comparison->name, &indices, &count, error));
    match_list matches = {file, indices, .count = count};
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, matches.classes, count, error));
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, experiment->inputs, count, error));
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, experiment->tasks, count, error));
    NZ_TRY(classify_matches(&matches, error));
    tensor_class best_class = UNREADABLE;
    for (int64_t i = 0; i < matches.count; i++)
        best_class = NZ_MIN(best_class, matches.classes[i]);
    NZ_TRY(refuse_packed_weights(&matches, best_class, error));
    if (best_class == UNREADABLE)
        return nz_tensor_file_check_type(file, matches.indices[0], error);
    if (best_class == EMPTY)
        return nz_bad_input(error,
                            "%s: there are no values to compare; every selected tensor is empty",
                            file->path);
    return select_class(&matches, best_class, comparison, experiment, notices, error);
}
