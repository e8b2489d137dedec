/* The `tensors` of an experiment: files and distributions. */
#include "base/memory.h"
#include "sweep/experiment.h"
#include "tensor/generate.h"

#include <math.h>
#include <string.h>

static const char *const kinds[] = {"normal",  "laplace",    "student_t", "lognormal",
                                    "uniform", "log_normal", "log-normal"};
static const char *const distribution_keys[][5] = {
    [NZ_NORMAL] = {"mean", "std"},
    [NZ_LAPLACE] = {"mean", "std", "scale"},
    [NZ_STUDENT_T] = {"df", "mean", "std", "scale"},
    [NZ_LOGNORMAL] = {"mean", "std"},
    [NZ_UNIFORM] = {"low", "high"},
};

static nz_status read_uniform(const nz_node *entry, nz_distribution *distribution,
                              nz_error *error) {
    double high = 1;
    NZ_TRY(nz_read_real(nz_find_key(entry, "low"), &distribution->location, error));
    NZ_TRY(nz_read_real(nz_find_key(entry, "high"), &high, error));
    if (high < distribution->location)
        return nz_reject_node(entry, error, "low=%g, high=%g: expected low <= high",
                              distribution->location, high);
    distribution->scale = high - distribution->location;
    return NZ_OK;
}

static nz_status read_location_and_scale(const nz_node *entry, nz_distribution *distribution,
                                         nz_error *error) {
    const nz_node *std = nz_find_key(entry, "std"), *scale = nz_find_key(entry, "scale");
    const nz_node *scale_node = std ? std : scale;
    if (std && scale)
        return nz_reject_node(entry, error, "std=%.80s, scale=%.80s: expected only one of them",
                              std->text, scale->text);
    NZ_TRY(nz_read_real(nz_find_key(entry, "mean"), &distribution->location, error));
    NZ_TRY(nz_read_real(nz_find_key(entry, "df"), &distribution->df, error));
    NZ_TRY(nz_read_real(scale_node, &distribution->scale, error));
    if (scale_node && distribution->scale < 0)
        return nz_reject_value(scale_node, "0 or more", error);
    if (std && distribution->kind == NZ_LAPLACE)
        distribution->scale *= M_SQRT1_2;
    if (std && distribution->kind == NZ_STUDENT_T) {
        if (distribution->df <= 2)
            return nz_reject_node(std, error, "needs df > 2, not df=%g; give scale instead",
                                  distribution->df);
        distribution->scale *= sqrt((distribution->df - 2) / distribution->df);
    }
    return NZ_OK;
}

static nz_status read_outliers(const nz_node *entry, nz_distribution *distribution,
                               nz_error *error) {
    const nz_node *scale = nz_find_key(entry, "outlier_scale"),
                  *axis = nz_find_key(entry, "outlier_axis");
    const nz_node *fraction = nz_find_key(entry, "outlier_share");
    if (!fraction && (scale || axis))
        return nz_require_key(entry, "outlier_share", &fraction, error);
    NZ_TRY(nz_read_real(fraction, &distribution->outlier_share, error));
    NZ_TRY(nz_read_real(scale, &distribution->outlier_scale, error));
    return nz_read_axis(axis, &distribution->outlier_axis, error);
}

static nz_status read_shape(const nz_node *entry, nz_tensor *layout, nz_error *error) {
    const nz_node *sizes;
    NZ_TRY(nz_require_key(entry, "shape", &sizes, error));
    int64_t shape[NZ_MAX_RANK] = {}, rank = nz_get_item_count(sizes);
    NZ_TRY(nz_check_item_count(sizes, 0, NZ_MAX_RANK, error));
    for (int64_t axis = 0; axis < rank; axis++)
        NZ_TRY(nz_read_integer(nz_get_item(sizes, axis), 0, INT64_C(1) << 48, &shape[axis], error));
    *layout = nz_tensor_view(nullptr, NZ_F32, (int)rank, shape);
    return nz_add_node_context(sizes, nz_tensor_check(layout, error), error);
}

static nz_status read_distribution(const nz_node *entry, nz_distribution *distribution,
                                   nz_tensor *layout, nz_error *error) {
    static const char *const keys[] = {"distribution",  "shape",         "rectified",
                                       "outlier_share", "outlier_scale", "outlier_axis",
                                       nullptr};
    int kind = 0;
    NZ_TRY(
        nz_read_choice(nz_find_key(entry, "distribution"), kinds, NZ_COUNT(kinds), &kind, error));
    *distribution =
        (nz_distribution){.kind = kind > NZ_UNIFORM ? NZ_LOGNORMAL : (nz_distribution_kind)kind,
                          .scale = 1,
                          .outlier_scale = 20,
                          .outlier_axis = -1};
    NZ_TRY(nz_check_keys(entry, keys, distribution_keys[distribution->kind], error));
    NZ_TRY(read_shape(entry, layout, error));
    NZ_TRY(distribution->kind == NZ_UNIFORM ? read_uniform(entry, distribution, error)
                                            : read_location_and_scale(entry, distribution, error));
    NZ_TRY(nz_read_flag(nz_find_key(entry, "rectified"), &distribution->rectified, error));
    NZ_TRY(read_outliers(entry, distribution, error));
    return nz_add_node_context(entry, nz_distribution_check(distribution, layout->rank, error),
                               error);
}

static nz_status add_generated_input(nz_experiment *experiment, const nz_node *entry,
                                     nz_error *error) {
    nz_distribution *distribution;
    nz_tensor *layout;
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, distribution, 1, error));
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, layout, 1, error));
    NZ_TRY(read_distribution(entry, distribution, layout, error));
    const nz_input input = {entry->key, layout, .distribution = distribution};
    return NZ_APPEND(&experiment->arena, experiment->inputs, experiment->input_count, &input,
                     error);
}

static nz_status open_file(nz_experiment *experiment, const char *path, const nz_tensor_file **file,
                           nz_error *error) {
    if (experiment->directory && *path != '/')
        NZ_TRY(
            nz_arena_print(&experiment->arena, &path, error, "%s/%s", experiment->directory, path));
    for (int64_t i = 0; i < experiment->file_count; i++)
        if (strcmp((*file = experiment->files[i])->path, path) == 0)
            return NZ_OK;
    NZ_SCOPED(nz_tensor_file_cleanup) nz_tensor_file *opened = nullptr;
    NZ_TRY(nz_tensor_file_open(path, &opened, error));
    NZ_TRY(
        NZ_APPEND(&experiment->arena, experiment->files, experiment->file_count, &opened, error));
    *file = opened;
    opened = nullptr;
    return NZ_OK;
}

static nz_status add_stored_inputs(nz_experiment *experiment, const char *source_name,
                                   const char *path, const char *glob, bool *is_glob,
                                   nz_error *error) {
    const nz_tensor_file *file = nullptr;
    NZ_SCOPED(nz_malloc_cleanup) int64_t *matches = nullptr;
    int64_t index, match_count;
    NZ_TRY(open_file(experiment, path, &file, error));
    if (!glob)
        NZ_TRY(nz_tensor_file_find(file, nullptr, &index, error));
    NZ_TRY(nz_tensor_file_match(file, glob, &matches, &match_count, error));
    const char *first_name = nz_tensor_file_name(file, matches[0]);
    *is_glob = glob && *first_name && strcmp(glob, first_name) != 0;
    for (int64_t i = 0; i < match_count; i++) {
        const nz_file_entry *entry = &file->entries[matches[i]];
        nz_input input = {source_name, &entry->layout, .file = file, .index = matches[i]};
        NZ_TRY(nz_tensor_file_check_type(file, matches[i], error));
        if (*is_glob)
            NZ_TRY(nz_arena_print(&experiment->arena, &input.name, error, "%s/%s", source_name,
                                  entry->name));
        NZ_TRY(NZ_APPEND(&experiment->arena, experiment->inputs, experiment->input_count, &input,
                         error));
    }
    return NZ_OK;
}

static nz_status read_source(nz_experiment *experiment, const nz_node *entry, bool *is_glob,
                             nz_error *error) {
    static const char *const file_keys[] = {"file", "name", nullptr};
    static const char *const other_keys[] = {"distribution", "shape", nullptr};
    if (nz_find_key(entry, "distribution"))
        return add_generated_input(experiment, entry, error);
    const char *path = nullptr, *glob = nullptr;
    NZ_TRY(nz_read_text(nz_find_key(entry, "file"), &path, error));
    NZ_TRY(nz_check_keys(entry, file_keys, path ? nullptr : other_keys, error));
    if (!path)
        return nz_reject_node(entry, error, "needs the key 'file' or 'distribution'");
    NZ_TRY(nz_read_text(nz_find_key(entry, "name"), &glob, error));
    return nz_add_node_context(
        entry, add_stored_inputs(experiment, entry->key, path, glob, is_glob, error), error);
}

nz_status nz_read_sources(nz_experiment *experiment, nz_error *error) {
    const nz_node *tensors = experiment->tensors;
    if (tensors->kind != NZ_MAP_NODE)
        return nz_reject_value(tensors, "a map from names to tensors, as in x: {file: x.npy}",
                               error);
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, experiment->sources, tensors->count, error));
    for (int64_t i = 0; i < tensors->count; i++) {
        nz_source *source = &experiment->sources[i];
        source->first = experiment->input_count;
        NZ_TRY(read_source(experiment, &tensors->items[i], &source->is_glob, error));
        source->count = experiment->input_count - source->first;
    }
    return NZ_OK;
}
