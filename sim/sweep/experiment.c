/* Reading and freeing an experiment. */
#include "sweep/experiment.h"

#include "base/memory.h"
#include "base/scope.h"

#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_TEXT_SIZE = 4 << 20;

static nz_status read_seeds(nz_experiment *experiment, const nz_node *seeds, nz_error *error) {
    NZ_TRY(nz_check_item_count(seeds, 1, NZ_MAX_POINT_COUNT, error));
    experiment->seed_count = seeds ? nz_get_item_count(seeds) : 1;
    NZ_TRY(NZ_ALLOCATE(&experiment->arena, experiment->seeds, experiment->seed_count, error));
    for (int64_t i = 0; i < nz_get_item_count(seeds); i++)
        NZ_TRY(nz_read_integer(nz_get_item(seeds, i), 0, INT64_MAX, &experiment->seeds[i], error));
    return NZ_OK;
}

static nz_status read_experiment(nz_experiment *experiment, const char *path, const char *text,
                                 const char *directory, nz_error *error) {
    static const char *const keys[] = {"name", "seeds", "tensors", "workloads", "formats", nullptr};
    nz_arena *arena = &experiment->arena;
    NZ_TRY(nz_arena_print(arena, &experiment->text, error, "%s", text));
    if (path)
        NZ_TRY(nz_arena_print(arena, &experiment->path, error, "%s", path));
    if (directory)
        NZ_TRY(nz_arena_print(arena, &experiment->directory, error, "%s", directory));
    nz_node root;
    NZ_TRY(nz_parse_document(path ? experiment->path : "experiment", text, arena, &root, error));
    if (root.kind != NZ_MAP_NODE)
        return nz_reject_value(&root, "a map with tensors, workloads and formats", error);
    const nz_node *workloads, *formats;
    NZ_TRY(nz_check_keys(&root, keys, nullptr, error));
    NZ_TRY(nz_require_key(&root, "tensors", &experiment->tensors, error));
    NZ_TRY(nz_require_key(&root, "workloads", &workloads, error));
    NZ_TRY(nz_require_key(&root, "formats", &formats, error));
    experiment->name = "";
    NZ_TRY(nz_read_text(nz_find_key(&root, "name"), &experiment->name, error));
    NZ_TRY(read_seeds(experiment, nz_find_key(&root, "seeds"), error));
    NZ_TRY(nz_read_sources(experiment, error));
    NZ_TRY(nz_read_tasks(experiment, workloads, error));
    NZ_TRY(nz_read_choices(experiment, formats, error));
    return nz_watch_spec_files(experiment, error);
}

/* `path` is nullptr if `text` was not read from a file. */
static nz_status make_experiment(const char *path, const char *text, const char *directory,
                                 nz_experiment **result, nz_error *error) {
    if (strnlen(text, MAX_TEXT_SIZE + 1) > MAX_TEXT_SIZE)
        return nz_bad_input(error, "%s: too long; an experiment has at most %zu bytes",
                            path ? path : "text", MAX_TEXT_SIZE);
    nz_experiment *experiment = calloc(1, sizeof *experiment);
    if (!experiment)
        return nz_out_of_memory(error);
    nz_status status = read_experiment(experiment, path, text, directory, error);
    if (status == NZ_OK)
        *result = experiment;
    else
        nz_experiment_free(experiment);
    return status;
}

nz_status nz_experiment_parse(const char *text, const char *directory, nz_experiment **experiment,
                              nz_error *error) {
    NZ_ENTRY_SCOPE;
    return make_experiment(nullptr, text, directory, experiment, error);
}

nz_status nz_experiment_load(const char *path, nz_experiment **experiment, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
    const nz_status status = nz_read_text_file(path, MAX_TEXT_SIZE, &text, error);
    if (status == NZ_BAD_INPUT && text) /* it was read, and holds a NUL */
        return nz_bad_input(error, "%s: not an experiment; expected YAML, saved as UTF-8", path);
    NZ_TRY(status);
    const char *slash = strrchr(path, '/');
    const nz_path directory =
        nz_format_path("%.*s", slash ? (int)NZ_MAX(slash - path, 1) : 0, path);
    return make_experiment(path, text, slash ? directory.chars : nullptr, experiment, error);
}

void nz_experiment_free(nz_experiment *experiment) {
    if (!experiment)
        return;
    nz_format_list_free(&experiment->formats);
    nz_accumulator_list_free(&experiment->accumulators);
    for (int64_t i = 0; i < experiment->file_count; i++)
        nz_tensor_file_close((nz_tensor_file *)experiment->files[i]);
    nz_arena_free(&experiment->arena);
    free(experiment);
}
